// The Check view's answer: one headline for all that was given, what was not read, and then each run.

import { h, section, show } from "../shared/dom.js";
import { count, dotted, plural } from "../shared/format.js";
import { legend } from "../shared/legend.js";
import { sentence } from "../shared/messages.js";
import { headline } from "../shared/parts.js";
import { verdictSheet } from "./answer-sheets.js";
import { KINDS, kindOf, runEntry, sayings } from "./check-run.js";

const FIRST_RUNS = 20;
const FIRST_NOTICES = 3;
const MORE_AT_ONCE = 100;
const MOST_NAMED_FILES = 3;
const ALONE = {
  impossible: ["This run is ", "impossible"],
  suspicious: ["This run is ", "suspicious"],
  slow: ["This run is plausible, but ", "slow for its machine"],
  unverifiable: ["This run ", "cannot be verified"],
  reserved: ["This run looks plausible, ", "with reservations"],
  plausible: ["This run looks ", "plausible"],
};

const lineWord = ({ label }) => (/\.(xlsx|ods)( \(\d+\))?$/i.test(label) ? "row" : "line");

/** Every part's runs or notices, each with `where` it is: "Line 7", or among several "runs.csv, line 7". */
function placed(parts, key) {
  function where(part, { line, sheet }) {
    const text = line && `${lineWord(part)} ${line}${sheet ? ` of “${sheet}”` : ""}`;
    if (parts.length > 1) return text ? `${part.label}, ${text}` : part.label;
    return text && text[0].toUpperCase() + text.slice(1);
  }
  return parts.flatMap((part) => part[key].map((item) => ({ ...item, where: where(part, item) })));
}

/** A leaderboard can have thousands of rows: they are drawn a page at a time. */
function paged(list, items, draw, first, linkLabels) {
  const button = h("button", { type: "button", onclick: () => extend(MORE_AT_ONCE).focus() });
  const footer = h("div.buttons", button);
  function extend(more) {
    const drawn = list.children.length;
    list.append(...items.slice(drawn, drawn + more).map(draw));
    linkLabels();
    const left = items.length - list.children.length;
    show(button, `Show more (${count(left)} left)`);
    footer.hidden = !left;
    return list.children[drawn];
  }
  extend(first);
  return [list, footer];
}

function noticeEntry({ where, message }) {
  return h("li", { tabindex: -1 }, where && h("b", `${where}: `), sentence(message));
}

/** The gravest thing that there is to say of the runs. "All" needs all to have been read. */
function runsTitle(tally, total, isComplete) {
  const some = (number, one, several) => [
    h("em.warn", `${count(number)} of ${plural(total, "run")}`),
    ` ${number > 1 ? several : one}`,
  ];
  const flagged = tally.impossible + tally.suspicious;
  if (!total) return "No measurements were found";
  if (flagged) return some(flagged, "needs a second look", "need a second look");
  if (tally.slow) return some(tally.slow, "is slow for its machine", "are slow for their machines");
  if (tally.unverifiable) return some(tally.unverifiable, "cannot be verified", "cannot be verified");
  return [
    `${isComplete ? "All " : ""}${plural(total, "run")} look${total > 1 ? "" : "s"} `,
    isComplete && !tally.reserved ? h("em", "plausible") : "plausible",
    tally.reserved > 0 && `, ${count(tally.reserved)} with reservations`,
  ];
}

function severalHeadline(kicker, runs, unread) {
  const kinds = Object.keys(KINDS);
  const tally = Object.fromEntries(
    kinds.map((kind) => [kind, runs.filter((run) => run.kind === kind).length]),
  );
  const counts = kinds.filter((kind) => tally[kind]).map((kind) => `${count(tally[kind])} ${KINDS[kind][2]}`);
  const joint = runs.length && tally.plausible + tally.reserved === runs.length ? ", but " : ", and ";
  const title = [
    runsTitle(tally, runs.length, !unread),
    unread && [joint, h("em.bad", `${unread} could not be read`)],
  ];
  return headline({ kicker, title }, counts.length > 1 && `${counts.join(", ")}.`);
}

/** A standing such as "Decode is slow: 36 tok/s against…" is parted at its colon into title and summary. */
function aloneHeadline(kicker, run) {
  const [first, second] = sayings(run);
  const standing = first === run.standing && /^(.+? is )([^:]+): (.+)/.exec(first)?.slice(1);
  const [start, stressed, summary = first] = standing || ALONE[run.kind];
  const title = [start, h(`em.${KINDS[run.kind][0]}`, stressed)];
  return headline({ kicker, title }, sentence(summary), second && h("span.note", sentence(second)));
}

function kickerOf(parts) {
  const [{ label, format }] = parts;
  if (parts.length === 1) return dotted(label, format && `Read as ${format}`);
  if (parts.length > MOST_NAMED_FILES) return `${label} and ${count(parts.length - 1)} more`;
  return dotted(...parts.map((part) => part.label));
}

/** "2 files and 5 lines", or "" if all was read. */
function unreadCount(parts, faults, lines) {
  const word = parts.every((part) => lineWord(part) === "row") ? "row" : "line";
  const whole = faults.every(({ isFile }) => isFile) ? "file" : "input";
  const counts = [faults.length && plural(faults.length, whole), lines.length && plural(lines.length, word)];
  return counts.filter(Boolean).join(" and ");
}

const runsOf = (parts) => placed(parts, "results").map((run) => ({ ...run, kind: kindOf(run) }));

/** In a file, the runs keep the order in which they were given. */
export function checkSheets({ parts }) {
  const runs = runsOf(parts);
  return runs.length ? [verdictSheet(runs)] : [];
}

export function checkAnswer({ parts }, { linkLabels }) {
  const order = Object.keys(KINDS);
  const runs = runsOf(parts).sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind));
  const notices = placed(parts, "notices");
  const lines = notices.filter(({ kind }) => kind === "unreadable");
  const notes = notices.filter(({ kind }) => kind !== "unreadable");
  const faults = parts
    .filter(({ fault }) => fault)
    .map((part) => ({ ...part, where: part.label, message: part.fault }));
  const unread = unreadCount(parts, faults, lines);
  const isAlone = runs.length === 1 && !unread;
  const marks = [
    ["measured", "Measured"],
    ["line", "Predicted"],
    ["band", "Likely range"],
  ];
  return [
    isAlone ? aloneHeadline(kickerOf(parts), runs[0]) : severalHeadline(kickerOf(parts), runs, unread),
    unread &&
      section(
        "Not read",
        paged(h("ul.bullets.unread"), [...faults, ...lines], noticeEntry, FIRST_NOTICES, linkLabels),
      ),
    runs.length > 0 &&
      section(
        runs.length > 1 ? "Verdicts, gravest first" : "Against the prediction",
        runs.some(({ prediction }) => prediction?.decode_tps) && legend(marks),
        paged(h("ol.entries.verdicts"), runs, (run) => runEntry(run, isAlone), FIRST_RUNS, linkLabels),
      ),
    notes.length > 0 &&
      h(
        "details.notes",
        { open: notes.length <= FIRST_NOTICES },
        h("summary", `${plural(notes.length, "note")} from reading it`),
        paged(h("ul.bullets"), notes, noticeEntry, FIRST_RUNS, linkLabels),
      ),
  ];
}
