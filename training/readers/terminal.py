"""Whether a pasted terminal or log comes from Windows, where a full card spills into shared memory."""

import re

from tokcast.training.readers.llama_log import MAX_LOG_LINE_CHARS, Marks
from tokcast.training.readers.reading import Run
from tokcast.training.readers.text import Document

# Only what a shell or an engine prints: a model's answer may mention setup.exe on any system.
_WINDOWS = re.compile(
    r"^(?:\(\S{1,40}\) )?(?:PS )?[A-Za-z]:\\[^>|]{0,260}>|^PS>"
    r"|(?:(?<![\w/])[A-Za-z]:[\\/](?!/)|\.\\(?=\w))[^\"'|]{0,260}\.gguf"
    r"|(?:llama|kobold|ggml)[\w-]{0,40}\.(?:exe|dll)\b|with MSVC|-pc-windows-|\bWDDM +\||\bMINGW64\b"
)
_OTHER = re.compile(
    r"^\S{0,40} ?\[?\w{1,32}@[\w.-]{1,64}[: ][^$#%]{0,200}[$#%] |ggml[\w-]{0,40}\.so\b|-linux-gnu"
)
_HINT = re.compile(r"[:.]\\|:/|PS>|\.exe|\.dll|MSVC|windows-|WDDM|MINGW|@|\.so|linux-")


def shows_windows(text: str) -> bool:
    return bool(_WINDOWS.search(text[:MAX_LOG_LINE_CHARS]))


class Terminal:
    """The nearest clue above a result counts, since a Windows terminal may log in to another machine."""

    def __init__(self, document: Document) -> None:
        self._is_windows: Marks[bool] = Marks()
        for number, whole_line in enumerate(document.lines, 1):
            line = whole_line[:MAX_LOG_LINE_CHARS].strip()
            # A GGUF's metadata has paths from the machine that made it.
            if _HINT.search(line) and "- kv " not in line:
                if shows_windows(line):
                    self._is_windows.add(number, True)
                elif _OTHER.search(line):
                    self._is_windows.add(number, False)

    def read_system(self, run: Run, line: int) -> None:
        above = self._is_windows.before(line)
        is_windows = self._is_windows.after(line) if above is None else above
        if is_windows and run.stated.get("backend") != "metal":
            run.default(os="windows")
