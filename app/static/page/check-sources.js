// What the Check view checks beside typed figures: pasted output, and files.

import { h, show } from "../shared/dom.js";

// Made up, to show each verdict. It is not a measurement.
const SAMPLE = `model,quant,device,batch,decode_tps
Llama 3.1 8B,Q4_K_M,RTX 4090,1,135
Llama 3.1 8B,Q4_K_M,RTX 3060 12GB,1,6
Qwen3 32B,Q4_K_M,RTX 3090,1,160
Qwen3 8B,Q4_K_M,,1,60
`;

/** A browser refuses to read a file that has changed on disk since it was chosen. */
export function isReadable(file) {
  const start = file.slice(0, 1).arrayBuffer();
  return start.then(() => true).catch(() => false);
}

function isSameFile(a, b) {
  return ["name", "size", "lastModified"].every((key) => a[key] === b[key]);
}

/** Files from different folders may share a name, and are then numbered. */
export function fileLabels(files) {
  return files.map(({ name }, index) => {
    const earlier = files.slice(0, index).filter((file) => file.name === name).length;
    return earlier ? `${name} (${earlier + 1})` : name;
  });
}

/** A file that is chosen again takes the place of its earlier self, whether or not it was edited since. */
async function withAdded(files, added) {
  const readable = await Promise.all(files.map(isReadable));
  const isReplaced = (file, index) =>
    added.some((other) => other.name === file.name && (!readable[index] || isSameFile(file, other)));
  return [...files.filter((file, index) => !isReplaced(file, index)), ...added];
}

function onFilesDropped(node, take) {
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!(node.checkVisibility() && event.dataTransfer?.types.includes("Files"))) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") take([...event.dataTransfer.files]);
    });
  }
}

/**
 * The inputs for output and files. `values()` is {output, files}, as `fill` takes them. `submit(isNew)` is
 * called when they change: `isNew` if there is more to check, and not just less.
 */
export function sourceInputs(submit) {
  let files = [];
  const textarea = h("textarea", {
    id: "output",
    spellcheck: "false",
    placeholder: "llama-bench, Ollama, vLLM, a table…",
    onpaste: () => setTimeout(() => submit(true)),
  });
  const picker = h("input", { type: "file", multiple: true, hidden: true, "aria-label": "Choose a file" });
  const button = (onclick, ...text) => h("button", { type: "button", onclick }, text);
  const choose = button(() => picker.click(), "Choose files");
  const chosen = h("div.buttons.in-force");

  async function add(added) {
    if (!added.length) return;
    files = await withAdded(files, added);
    submit(true);
  }
  function keep(kept) {
    files = kept;
    choose.focus();
    submit(false);
  }
  function trySample() {
    [textarea.value, files] = [SAMPLE, []];
    submit(true);
  }
  function fill(state) {
    // Setting the same text would lose the caret and the undo history.
    if (textarea.value !== state.output) textarea.value = state.output;
    files = state.files;
    const remover = (label, index) =>
      button(() => keep(files.toSpliced(index, 1)), h("span.unseen", "Remove "), label);
    show(chosen, fileLabels(files).map(remover), files.length > 2 && button(() => keep([]), "Remove all"));
  }

  picker.addEventListener("change", () => {
    add([...picker.files]);
    picker.value = ""; // or choosing the same file again would be no change
  });
  const node = h(
    "div.drop.wide",
    h("div.field", h("label", { for: "output" }, "Or paste or drop benchmark output"), textarea),
    chosen,
    h("div.buttons", picker, choose, button(trySample, "Try a made-up sample")),
  );
  onFilesDropped(node, add);
  return { node, fill, values: () => ({ output: textarea.value, files }) };
}
