"""What llama.cpp's tools, and the people who paste their output, write around the results."""

import bisect
import re
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tokcast.models.request import MAX_DEVICES
from tokcast.training.readers.labels import build_version, file_name
from tokcast.training.readers.text import Document, clean

MAX_LOG_LINE_CHARS = 1_000  # a longer line is a prompt or a template, and only its start is searched

_DEVICE_LINES = (
    ("rocm", re.compile(r"Device (\d{1,3}): ([^,]{1,100}), gfx")),
    ("cuda", re.compile(r"Device (\d{1,3}): ([^,]{1,100}), compute capability")),
    ("vulkan", re.compile(r"(?:ggml_vulkan: |Vulkan)(\d{1,3})(?: =|:) ([^|]{1,150})\| uma")),
    ("sycl", re.compile(r"\| ?(\d{1,3})\| {0,30}\[\w{1,20}:gpu:\d{1,3}\]\|([^|]{1,100})\|")),
    (
        "metal",
        re.compile(r"ggml_metal\w{0,30}: ()(?:GPU name|picking default device):.{0,20}?(Apple [\w ]{1,30})"),
    ),
)
_NAMED_DEVICE = re.compile(
    r"(?:using device|-) (CUDA|ROCm|Vulkan|SYCL|MTL|Metal)(\d{0,3})"
    r"(?: \((.{1,150}?)\)(?: \([\w:. ]{1,20}\))? - \d| {0,9}: (.{1,150}?) \(\d{1,9} MiB,)"
)
_NVIDIA_SMI = re.compile(r"^\| {1,4}(\d{1,3})  (\S.{1,40}?) {2,40}(?:On|Off|WDDM|TCC) {1,3}\|")
_INTEGRATED = re.compile(
    r"-Core Processor|RAPHAEL|llvmpipe|U?HD Graphics|Iris|^Intel\(R\) Graphics"
    r"|^AMD Radeon(?:\(TM\))? Graphics(?!.*VEGA20)"
)
_MODEL_LINES = (
    re.compile(r"""(?<!\S)(?:-m|--model)[ =](?:"([^"]{1,300})"|'([^']{1,300})'|(\S{1,300}\.gguf))"""),
    re.compile(r"loading model '([^']{1,300})'"),
    re.compile(r"tensors from (.{1,300}?\.gguf)"),
)
_MODEL_PAGE = re.compile(
    r"(?:^\W{0,4}Model\W{1,4}https://huggingface\.co/| -hf )([\w.-]{1,100}/[\w.:-]{1,150})"
)
_BUILD_LINES = (
    re.compile(r"\bbuild: (?P<commit>[0-9a-f]{7,12}) \((?P<number>\d{1,6})\)"),
    re.compile(r"\b(?:build|version):? (?P<number>\d{1,6}) \((?P<commit>[0-9a-f]{7,12})\)"),
    re.compile(r"\bbuild(?:_info)? {0,9}: b(?P<number>\d{1,6})-(?P<commit>[0-9a-f]{7,12})"),
)
_RELEVANT = re.compile(
    r"evice|ulkan|gpu:|ggml_metal|gguf|hugging|-hf |build|version|MiB,|loading|O(?:n|ff) +\||WDDM"
)

_T = TypeVar("_T")


@dataclass(frozen=True)
class Gpu:
    name: str
    backend: str | None = None
    index: int = 0
    integrated: bool = False

    @classmethod
    def named(cls, name: str, backend: str | None, index: int, integrated: bool = False) -> "Gpu":
        return cls(clean(name), backend, index, integrated or bool(_INTEGRATED.search(name[:200])))


class Marks(Generic[_T]):
    """Values by the line on which they stand."""

    def __init__(self) -> None:
        self._lines: list[int] = []
        self._values: list[_T] = []

    def add(self, line: int, value: _T) -> None:
        self._lines.append(line)
        self._values.append(value)

    def between(self, first: int, last: int) -> list[_T]:
        return self._values[bisect.bisect_left(self._lines, first) : bisect.bisect_right(self._lines, last)]

    def before(self, line: int) -> _T | None:
        index = bisect.bisect_right(self._lines, line)
        return self._values[index - 1] if index else None

    def after(self, line: int) -> _T | None:
        index = bisect.bisect_right(self._lines, line)
        return self._values[index] if index < len(self._values) else None


class LlamaLog:
    """The device lists, model names and builds in a text. A model of "" is a wildcard or a variable."""

    def __init__(self, document: Document) -> None:
        self.models: Marks[str] = Marks()
        self.builds: Marks[str | None] = Marks()
        self._banners: Marks[dict[tuple[str | None, int], Gpu]] = Marks()
        self._listed: dict[int, Gpu] = {}
        self._banner: dict[tuple[str | None, int], Gpu] = {}
        for number, whole_line in enumerate(document.lines, 1):
            line = whole_line[:MAX_LOG_LINE_CHARS]
            if _RELEVANT.search(line):
                self._read_device(number, line)
                self._read_model(number, line)
                if build := next(filter(None, (pattern.search(line) for pattern in _BUILD_LINES)), None):
                    self.builds.add(number, build_version(int(build["number"]), build["commit"]))

    def gpus(self, line: int) -> list[Gpu]:
        """The devices that the engine last announced, else those in a pasted nvidia-smi."""
        banner = self._banners.before(line) or self._banners.after(line)
        return list((banner or self._listed).values())

    def _read_device(self, number: int, line: str) -> None:
        for backend, pattern in _DEVICE_LINES:
            if match := pattern.search(line):
                # Early ROCm builds printed CUDA's wording.
                actual = "rocm" if backend == "cuda" and re.search("AMD|Radeon", match[2]) else backend
                gpu = Gpu.named(match[2], actual, int(match[1] or 0), "uma: 1" in line)
                self._announce(number, gpu, replaces=True)
                return
        if match := _NAMED_DEVICE.search(line):
            backend = match[1].lower().replace("mtl", "metal")
            gpu = Gpu.named(match[3] or match[4], backend, int(match[2] or 0))
            self._announce(number, gpu, replaces=False)
        elif (match := _NVIDIA_SMI.search(line)) and int(match[1]) < MAX_DEVICES:
            self._listed[int(match[1])] = Gpu.named(match[2], "cuda", int(match[1]))

    def _announce(self, number: int, gpu: Gpu, replaces: bool) -> None:
        key = (gpu.backend, gpu.index)
        known = self._banner.get(key)
        if known and not replaces and known.name.startswith(gpu.name):
            return
        if known or not self._banner:  # a device that is listed again starts another run's list
            self._banner = {}
            self._banners.add(number, self._banner)
        if len(self._banner) < MAX_DEVICES:
            self._banner[key] = gpu

    def _read_model(self, number: int, line: str) -> None:
        if page := _MODEL_PAGE.search(line):
            self.models.add(number, page[1])
        for pattern in _MODEL_LINES:
            for match in pattern.finditer(line):
                name = clean(file_name(next(filter(None, match.groups()))) or "")
                self.models.add(number, "" if re.search("[*$,]", name) else name)


def gpus_in_use(gpus: list[Gpu], backend: str | None, options: dict[str, Any]) -> list[Gpu]:
    """The devices that hold the model, by the options `devices`, `split`, `main_gpu` and `tensor_split`."""
    gpus = [gpu for gpu in gpus if gpu.backend in (backend, None)] or gpus
    chosen = {int(index) for index in re.findall(r"[A-Za-z](\d{1,3})\b", options.get("devices") or "")}
    if chosen:
        gpus = [gpu for gpu in gpus if gpu.index in chosen]
    else:
        gpus = [gpu for gpu in gpus if not gpu.integrated] or gpus  # the engine prefers discrete cards too
    if options.get("split") == "none":
        main = options.get("main_gpu") or 0
        return gpus[main : main + 1] or gpus[:1]
    shares = [bool(share.strip("0. ")) for share in re.split("[/;,]", options.get("tensor_split") or "")]
    return [gpu for gpu, share in zip(gpus, shares, strict=False) if share] or gpus
