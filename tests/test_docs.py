"""The manual's examples run, and its links lead somewhere.

A page's blocks run in order, in one empty folder, with a database and a server of their own:
- `python` blocks share their variables.
- In `sh` blocks, every command that calls `tokcast` or `curl` runs, as do those that set variables or write
  files for them. A reply has to succeed, unless the command ends in a comment with its status: `# 422`.
- `tokcast serve`, `train` and `evaluate` are only parsed.
- A block after `<!-- not run: reason -->` is skipped.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from servers import require, serving

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_RUNS = re.compile(r"(?:^|[|&(;]\s*)(?:tokcast|curl)\s|^(?:cat|echo|printf|export|mkdir|sleep)\s|^\w+=")
_LOCAL_SERVICE = re.compile(r"http://(?:localhost|127\.0\.0\.1):8000")
_PARSE_ONLY = (
    "import sys, typer; from tokcast.app.cli import application; name, *words = sys.argv[1:]; "
    "typer.main.get_command(application(name)).commands[name].make_context(name, words)"
)
# Whatever host or database an example names, it reaches only the test's own.
_PRELUDE = """
set -aeo pipefail
tokcast() {{
  case $1 in
    serve | train | evaluate) {python} -c {parse_only} "$@" ;;
    *) TOKCAST_DATABASE_URL={database} {python} -m tokcast "$@" ;;
  esac
}}
curl() {{
  command curl -q --no-progress-meter --noproxy '*' --connect-to ::{address} "$@" \\
    --write-out '%{{stderr}}status=%{{http_code}} ' 2>> .statuses
}}
for program in pip pipx python python3 uv git docker pytest; do eval "$program() {{ :; }}"; done
"""


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def examples(page):
    found = tokens(page)
    for before, token in zip([None, *found], found, strict=False):
        is_marked = before and before.type == "html_block" and "<!-- not run: " in before.content
        if token.type == "fence" and token.info in ("sh", "bash", "python") and not is_marked:
            yield token.info, token.map[0] + 1, token.content


def statements(script):
    """Whole commands, with their continued lines and here-documents. bash says where each one ends."""
    text = ""
    for line in script.splitlines(keepends=True):
        text += line
        parsed = subprocess.run(["bash", "-n"], input=text, capture_output=True, text=True, check=False)
        if not line.endswith("\\\n") and not parsed.stderr:
            yield text.strip()
            text = ""
    assert not text, f"This is not a whole command: {text}"


def run_shell(statement, address):
    prelude = _PRELUDE.format(
        python=shlex.quote(sys.executable),
        parse_only=shlex.quote(_PARSE_ONLY),
        database=shlex.quote(os.environ["TOKCAST_DATABASE_URL"]),
        address=address,
    )
    Path(".variables").touch()
    Path(".statuses").write_text("")
    script = f". ./.variables\n{prelude}\n{statement}\nexport -p > .variables\n"
    done = subprocess.run(["bash", "-c", script], input="", capture_output=True, text=True, check=False)
    statuses = Path(".statuses").read_text()
    shown = f"{statement}\n{done.stdout[-2000:]}{done.stderr[-2000:]}{statuses}"
    assert done.returncode == 0, shown
    expected = re.search(r"# (\d{3})$", statement)
    for status in re.findall(r"status=(\d+)", statuses):
        assert status == expected[1] if expected else status.startswith("2"), shown


def run_page(page):
    blocks, variables = list(examples(page)), {"__name__": "__main__"}
    with ExitStack() as running:
        url = "http://127.0.0.1:0"
        if any("curl" in text or _LOCAL_SERVICE.search(text) for _, _, text in blocks):
            url = running.enter_context(serving(env={"TOKCAST_REFRESH_INTERVAL_S": 0.05})).url
        for language, line, text in blocks:
            if language == "python":
                exec(compile("\n" * line + _LOCAL_SERVICE.sub(url, text), str(page), "exec"), variables)
            else:
                for statement in filter(_RUNS.search, statements(text)):
                    run_shell(statement, urlsplit(url).netloc)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    require(shutil.which("bash") and shutil.which("curl"), "the examples need bash and curl")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_the_examples_run(folder, page):
    run_page(page)


@pytest.mark.parametrize(
    "command",
    ["tokcast predict --no-such-flag", "tokcast serve --prot 1", "curl localhost:8000/predict | cat"],
)
@pytest.mark.slow
def test_a_broken_example_fails(folder, command):
    (page := folder / "page.md").write_text(f"```sh\n{command}\n```\n")
    with pytest.raises(AssertionError, match=r"No such option|status=422"):
        run_page(page)


def anchors(page):
    found = tokens(page)
    titles = (found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    links = [
        urlsplit(link) for child in inline if (link := child.attrs.get("href") or child.attrs.get("src"))
    ]
    broken = []
    for link in (link for link in links if not link.scheme):
        target = page.parent / unquote(link.path) if link.path else page
        if not target.exists() or (
            link.fragment and target.suffix == ".md" and link.fragment not in anchors(target)
        ):
            broken.append(link.geturl())
    assert broken == []


def test_every_request_field_and_setting_is_documented():
    from tokcast.app.settings import Settings
    from tokcast.models.request import Request

    api, operations = (
        (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("api.md", "operations.md")
    )
    assert [name for name in Request.model_fields if f"`{name}`" not in api] == []
    assert [name for name in Settings.model_fields if f"`TOKCAST_{name.upper()}`" not in operations] == []
