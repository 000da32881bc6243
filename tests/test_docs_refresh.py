import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parent.parent / "docs" / "refresh.py"
PAGE = """```sh
exit 3
```

```text
not marked
```

```sh
{command}
```

<!-- output -->
```text
{output}```
"""


def refresh(page, *flags):
    return subprocess.run([sys.executable, SCRIPT, page, *flags], capture_output=True, text=True).returncode


def test_only_marked_blocks_are_rewritten(tmp_path):
    page, command = tmp_path / "page.md", r"echo $COLUMNS '\1  '"
    page.write_text(PAGE.format(command=command, output="old\n\nlines\n"))
    assert refresh(page, "--check") == 1 and "old" in page.read_text()
    assert refresh(page) == 0 and page.read_text() == PAGE.format(command=command, output="88 \\1\n")
    assert refresh(page, "--check") == 0


def test_a_failing_command_or_a_stray_mark_leaves_the_page_alone(tmp_path):
    page = tmp_path / "page.md"
    for text in (PAGE.format(command="false | cat", output="old\n"), "<!-- output -->\nprose\n"):
        page.write_text(text)
        assert refresh(page) == 2 and page.read_text() == text
