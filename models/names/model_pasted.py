"""The model's name in a pasted text: a command, a row of `ollama list`, a quotation, a name with a size."""

import re
from typing import NamedTuple

from tokcast.models.names.text import quoted

_MARKS = " \t\r\n`*\"'\u201c\u201d\u2018\u2019"
_ARGUMENT = r"""(?P<name>"[^"]+"|'[^']+'|[^\s-]\S*)"""
_COMMANDS = (
    re.compile(rf"(?:\$ )?(?P<ollama>ollama +(?:run|pull|show)) +(?:--\S+ +)*{_ARGUMENT}", re.I),
    re.compile(rf"\S.*? (?:-hfr?|--hf-repo|--model(?:-path)?|-m(?! [\w.]+ ))[ =]+{_ARGUMENT}", re.S),
    re.compile(rf".*?\b(?:(?:vllm|trtllm)[ -]serve|lms (?:get|load)|hf download|model run) +{_ARGUMENT}"),
)
_HUB_FILE = re.compile(rf" (?:-hff|--hf-file)[ =]+{_ARGUMENT}")
_LINK = re.compile(r"(?:<|\[[^\]]*\]\()(https?://[^\s<>()]+)[>)]")
_PAGE_TITLE = re.compile(r" [\u00b7|-] Hugging Face$")
_OLLAMA_ROW = re.compile(r"(\S+:\S+)\s+[0-9a-f]{12}(?:\s.*)?", re.S)
_SIZE = re.compile(r"[\s(\[,~-]*(?<=[\s(\[~])(\d{1,4}(?:\.\d{1,3})?) ?(GB|GiB)\b[)\]]?", re.I)
_REST_OF_PATH = re.compile(r"[/\\]|\.gguf", re.I)
_UNIT_BYTES = {"gb": 1e9, "gib": 2.0**30}


class Pasted(NamedTuple):
    name: str
    size_bytes: float | None = None
    notes: tuple[str, ...] = ()


def read_pasted(text: str) -> Pasted:
    text = _PAGE_TITLE.sub("", text.strip())
    if link := _LINK.fullmatch(text):
        text = link[1]
    elif text[:1] in _MARKS:
        text = text.strip(_MARKS)
    if row := _OLLAMA_ROW.fullmatch(text):
        return Pasted(row[1])
    if command := next(filter(None, (pattern.match(text) for pattern in _COMMANDS)), None):
        name = command["name"].strip(_MARKS)
        if (file := _HUB_FILE.search(text)) and name.count("/") == 1:
            name = f"hf.co/{name.partition(':')[0]}/{file['name'].strip(_MARKS)}"
        has_settings = text[command.end() :].strip() or text[: command.start("name")].count(" -") > 1
        note = f"Only the model, {quoted(name)}, was read from the command, and none of its settings."
        is_tag = command.groupdict().get("ollama")
        return Pasted(f"ollama run {name}" if is_tag else name, None, (note,) if has_settings else ())
    size = _SIZE.search(text)
    if size and not _REST_OF_PATH.search(text, size.end()):
        name = f"{text[: size.start()]} {text[size.end() :]}".strip()
        return Pasted(name, float(size[1]) * _UNIT_BYTES[size[2].lower()] or None)
    return Pasted(text)
