"""The files in app/static, and the one script that the widget is served as."""

import gzip
import hashlib
import json
import posixpath
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from rcssmin import cssmin
from rjsmin import jsmin

STATIC_DIR = Path(__file__).parent / "static"

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_WIDGET_ENTRY = "widget/element.js"
_WIDGET_STYLES = ("css/base.css", "css/answer.css", "css/memory.css", "css/options.css", "css/widget.css")

# The widget's modules keep to these two forms, which is what lets them be joined without a parser.
_IMPORT = re.compile(r'^import (\{[\w\s,]+\}) from "(\.[\w./-]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async )?(?:function|const|class) )", re.MULTILINE)
_DECLARATION = re.compile(r"^(?:async )?(?:function|const|let|class) (\w+)", re.MULTILINE)
_PAGE_SCRIPT = re.compile(r'<script type="module" src="static/([\w./-]+)"></script>')


@dataclass(frozen=True)
class Asset:
    text: str
    media_type: str

    @cached_property
    def digest(self) -> str:
        return _digest(self.text)

    @cached_property
    def gzipped(self) -> bytes:
        """Done once, and so harder than the middleware can afford for each reply."""
        return gzip.compress(self.text.encode(), 9, mtime=0)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def static_files() -> dict[str, Asset]:
    """By path under app/static. Requests look names up here, and never touch the file system."""
    return {
        path.relative_to(STATIC_DIR).as_posix(): Asset(path.read_text("utf-8"), _MEDIA_TYPES[path.suffix])
        for path in sorted(STATIC_DIR.rglob("*"))
        if path.suffix in _MEDIA_TYPES
    }


@cache
def static_version() -> str:
    """Part of every asset's URL, so that a browser can keep them for good and never mixes two releases."""
    return _digest("".join(name + asset.digest for name, asset in static_files().items()))


def _imported(importer: str, relative: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(importer), relative))


def _modules(name: str) -> list[str]:
    """`name` and all that it imports, each after its own imports."""
    imports = [_imported(name, relative) for _, relative in _IMPORT.findall(static_files()[name].text)]
    return list(dict.fromkeys([*(module for first in imports for module in _modules(first)), name]))


@cache
def document(name: str) -> Asset:
    """An HTML file with versioned links. Its modules are preloaded, which saves a round trip per level."""

    def preloaded(script: re.Match[str]) -> str:
        links = (f'<link rel="modulepreload" href="static/{module}">' for module in _modules(script[1])[:-1])
        return "\n    ".join([*links, script[0]])

    html = _PAGE_SCRIPT.sub(preloaded, static_files()[name].text)
    return Asset(html.replace('="static/', f'="static/{static_version()}/'), "text/html")


def _joined(entry: str) -> str:
    """A module and all that it imports, in one scope, which is a twentieth smaller than a scope for each."""
    source = "\n".join(static_files()[name].text for name in _modules(entry))
    source = _EXPORT.sub("", _IMPORT.sub("", source))
    # JavaScript would let the later of two functions replace the earlier, silently.
    if twice := [name for name, count in Counter(_DECLARATION.findall(source)).items() if count > 1]:
        raise ValueError(f"More than one of the widget's modules declares {', '.join(twice)}.")
    return source


@cache
def widget_script() -> Asset:
    css = cssmin("\n".join(static_files()[name].text for name in _WIDGET_STYLES))
    start = f'start(document.currentScript.src, "static/{static_version()}/", {json.dumps(css)});'
    # The minifier misreads a template inside a template, so a test forbids them.
    script = jsmin(f'(() => {{\n"use strict";\n{_joined(_WIDGET_ENTRY)}\n{start}\n}})();')
    return Asset(f"/* tokcast widget, MIT licence */\n{script}\n", "text/javascript")
