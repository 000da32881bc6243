// The reader's place in an answer, which has to be found again in the next drawing of it.

const ROWS = ".option, tbody tr";
const ROW_IN_SIGHT_PX = 120;

/** An answer's folds, controls and rows, each under a name that does not depend on how many rows there are. */
function landmarks(answer) {
  const found = new Map();
  for (const node of answer.querySelectorAll(`details, summary, a, button, ${ROWS}`)) {
    const row = node.closest(ROWS)?.querySelector("h4, th, td")?.textContent;
    const fold = node.matches("details, summary") && node.closest("details");
    const words = fold ? (fold.dataset.fold ?? fold.firstChild.textContent) : !node.matches(ROWS) && node.text;
    let name = `${node.tagName} ${row} ${words}`;
    while (found.has(name)) name += "+";
    found.set(name, node);
  }
  return found;
}

const topOf = (node) => node.getBoundingClientRect().top;

/** Which folds are open, and where on the screen `used` is: the control that the reader used last, if any. */
export function placeIn(answer, used) {
  const marks = [...landmarks(answer)];
  const namesOf = (test) => marks.filter(([, node]) => test(node)).map(([name]) => name);
  return {
    open: namesOf((node) => node.open),
    rows: namesOf((node) => node.matches(ROWS)),
    used: namesOf((node) => node === used)[0],
    top: topOf(answer.contains(used) ? used : answer),
  };
}

/** With `onwards`, the reader has asked for more rows, and the first of those takes the place of their button. */
export function returnTo(answer, { open, rows, used, top }, onwards) {
  const marks = landmarks(answer);
  for (const [name, node] of marks) if (node.matches("details")) node.open = open.includes(name);
  const isNew = ([name, node]) => node.matches(ROWS) && !rows.includes(name) && node.checkVisibility();
  const target = (onwards && [...marks].find(isNew)?.[1]) || marks.get(used);
  if (target?.matches(ROWS)) target.tabIndex = -1;
  target?.focus({ preventScroll: true });
  if (used && !target) return;
  const wanted = onwards ? Math.min(top, innerHeight - ROW_IN_SIGHT_PX) : top;
  const align = () => scrollBy({ top: topOf(target ?? answer) - wanted, behavior: "instant" });
  align();
  // Charts take their height once they have been laid out.
  requestAnimationFrame(() => setTimeout(() => answer.contains(target ?? answer) && align()));
}
