// Fills the form's hardware fields from what the reader's own tools print.

import { copyable, h, show } from "../shared/dom.js";
import { HANGS_ON } from "../shared/fields.js";

const PAUSE_MS = 300;
const MOST_NAME_CHARS = 300;
// A parts list has several lines too, and the device field reads that itself.
const TOOL_WORDS = /\dMiB|\d MiB|GiB|deviceName|machdep|sppci|AdapterRAM|GPU\[\d|Model name|controller:|UUID/;
const DISPLAY_KEYS = String.raw`HKLM:\SYSTEM\CurrentControlSet\Control\Class\{4d36e968-*}\0*`;
// None prints a serial number or a name.
const SYSTEMS = {
  Linux: [
    "a terminal",
    "nvidia-smi --query-gpu=name,memory.total,power.limit --format=csv",
    "lspci | grep -E 'VGA|3D|Display|accel'",
    "find /sys/devices -name 'mem_info_*_total' -exec grep -H . {} +",
    "lscpu | grep -v Vuln",
    "free -h",
    "udevadm info -e | grep -E 'MEMORY_DEVICE.*(SIZE|TYPE|LOCATOR|MTS|WIDTH)='",
  ],
  macOS: [
    "Terminal",
    "sysctl machdep.cpu.brand_string hw.memsize hw.ncpu",
    "system_profiler SPDisplaysDataType | grep -E 'Chipset|Cores|VRAM'",
  ],
  Windows: [
    "PowerShell",
    "gcim Win32_VideoController | fl Name,AdapterRAM",
    `gp '${DISPLAY_KEYS}' -ea 0 | fl DriverDesc,*qwMemorySize`,
    "gcim Win32_PhysicalMemory | fl *Label,*Locator,Capacity,*Speed,SMBIOS*,DataWidth",
    "gcim Win32_Processor | fl Name,NumberOfCores",
  ],
};

function usualSystem() {
  return /Windows/.test(navigator.userAgent) ? "Windows" : /Mac OS/.test(navigator.userAgent) ? "macOS" : "Linux";
}

/** A new device takes the place of the whole machine. The usual system goes unsaid, so that it binds no later one. */
function changesFor({ os, ...request }) {
  const old = request.device ? [...HANGS_ON.device, "cpu", "ram", "os"] : HANGS_ON.ram;
  const isUsual = os === (request.device?.startsWith("Apple") ? "macos" : "linux");
  const stated = Object.entries({ ...request, ...(os && !isUsual && { os }) });
  return Object.fromEntries([
    ...old.map((name) => [name, ""]),
    ...stated.map(([name, value]) => [name, `${value}`]),
  ]);
}

/** The server names fields in backticks. */
function sentence(text) {
  return h(
    "li",
    text.split("`").map((part, index) => (index % 2 ? h("code", part) : part)),
  );
}

function findings({ machine, assumptions, warnings }) {
  const others = assumptions.filter((line) => !warnings.includes(line));
  return [
    h("p.machine", machine),
    warnings.length && h("ul.warnings", warnings.map(sentence)),
    others.length && h("ul.note", others.map(sentence)),
  ];
}

function commandChooser() {
  const command = h("div");
  const buttons = Object.keys(SYSTEMS).map((name) =>
    h("button", { type: "button", onclick: () => choose(name) }, name),
  );
  function choose(name) {
    const [shell, ...parts] = SYSTEMS[name];
    for (const button of buttons) button.setAttribute("aria-pressed", button.textContent === name);
    show(
      command,
      h("p.note", `Run this in ${shell}. It needs no special rights.`),
      copyable(parts.join("; "), "the command"),
    );
  }
  choose(usualSystem());
  return h("div.systems", h("div.buttons", { role: "group", "aria-label": "System" }, buttons), command);
}

function detectDialog(call, apply) {
  let [found, turn, timer] = [undefined, 0, 0];
  const result = h("div.found", { "aria-live": "polite" });
  const output = h("textarea", { id: "hardware", spellcheck: "false", oninput: () => read(PAUSE_MS) });
  const use = h("button.primary", { type: "button", disabled: true, onclick: useIt }, "Use this machine");
  const node = h(
    "dialog.detect",
    { "aria-labelledby": "detect-title" },
    h(
      "header",
      h("h2", { id: "detect-title" }, "Detect my machine"),
      h("button", { type: "button", onclick: () => node.close() }, "Close"),
    ),
    commandChooser(),
    h(
      "div.field",
      h("label", { for: "hardware" }, "Paste what it prints"),
      output,
      h("p.note", "Output of nvidia-smi, rocm-smi, fastfetch and the like works too. It is read, and not stored."),
    ),
    result,
    use,
  );

  function useIt() {
    node.close();
    apply(changesFor(found.request));
  }
  async function ask(mine) {
    try {
      const reply = await call("detect", {}, new Blob([output.value]));
      if (mine !== turn) return;
      [found, use.disabled] = [reply, !(reply.request.device || reply.request.ram)];
      show(result, findings(reply));
    } catch (error) {
      if (mine !== turn) return;
      show(result, h("ul.fault", sentence(error.problems?.[0]?.message ?? error.message)));
    }
    use.scrollIntoView({ block: "nearest" });
  }
  function read(pauseMs) {
    const mine = ++turn;
    clearTimeout(timer);
    use.disabled = true;
    if (output.value.trim()) timer = setTimeout(() => ask(mine), pauseMs);
    else show(result);
  }

  document.body.append(node);
  return (text) => {
    node.showModal();
    output.focus({ preventScroll: true });
    if (text === undefined) return;
    output.value = text;
    read(0);
  };
}

/** Returns a function that adds its button, and pasting, to a form's device field. `apply(changes)` asks again. */
export function detector(call, apply) {
  let openDialog;
  function open(text) {
    openDialog ??= detectDialog(call, apply);
    openDialog(text);
  }
  function onpaste(event) {
    const text = event.clipboardData.getData("text");
    if (!(text.trim().includes("\n") && (text.length > MOST_NAME_CHARS || TOOL_WORDS.test(text)))) return;
    event.preventDefault();
    open(text);
  }
  const button = h("button.detect", { type: "button", onclick: () => open() }, "Detect mine");
  return ({ elements: { device } }) => {
    if (!device || device.parentNode === button.parentNode) return;
    device.addEventListener("paste", onpaste);
    device.parentNode.append(button);
  };
}
