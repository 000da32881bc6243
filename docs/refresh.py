"""Rewrite the command output shown in README.md and docs/*.md: `python docs/refresh.py [--check] [FILE...]`.

A `text` block that follows the line `<!-- output -->` gets the output of the `sh` block before that line.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COLUMNS = 88
TODAY = "2026-12-15"  # answers show the age of their prices
MARK = "<!-- output -->"

_BODY = r"(?:(?!```).*\n)*"
_EXAMPLE = re.compile(rf"^(```sh\n({_BODY})```\s*{MARK}\s*```text\n){_BODY}```", re.MULTILINE)


def output_of(commands: str) -> str:
    """With default settings and an empty database, so that only the shipped data answers."""
    with tempfile.TemporaryDirectory() as folder:
        env = {name: value for name, value in os.environ.items() if not name.startswith("TOKCAST_")}
        env.pop("FORCE_COLOR", None)
        env |= {
            "COLUMNS": str(COLUMNS),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", "")]),
            "PYTHONUTF8": "1",
            "TOKCAST_DATABASE_URL": f"sqlite:///{Path(folder, 'tokcast.db')}",
            "TOKCAST_RUNS_DIR": str(Path(folder, "runs")),
            "TOKCAST_TODAY": TODAY,
        }
        script = ["bash", "-eo", "pipefail", "-c", commands]
        done = subprocess.run(script, cwd=ROOT, env=env, input="", capture_output=True, encoding="utf-8")
    if done.returncode:
        raise ValueError(f"{commands.strip()!r} exited with {done.returncode}: {done.stderr.strip()}")
    return "".join(f"{line.rstrip()}\n" for line in done.stdout.rstrip().splitlines())


def refreshed(page: str) -> str:
    if len(_EXAMPLE.findall(page)) != len(re.findall(f"^{MARK}", page, re.MULTILINE)):
        raise ValueError(f"Each {MARK} must stand between an sh block and a text block.")
    return _EXAMPLE.sub(lambda found: f"{found[1]}{output_of(found[2])}```", page)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--check", action="store_true", help="write nothing, and exit 1 if a page is stale")
    arguments = parser.parse_args()
    status = 0
    for path in arguments.files or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        try:
            old = path.read_text(encoding="utf-8")
            new = refreshed(old)
        except (OSError, ValueError) as error:
            print(f"{path.name}: {error}", file=sys.stderr)
            status = 2
            continue
        if new != old and arguments.check:
            print(f"{path.name} is stale")
            status = max(status, 1)
        elif new != old:
            path.write_text(new, encoding="utf-8", newline="\n")
            print(f"{path.name} was rewritten")
    return status


if __name__ == "__main__":
    sys.exit(main())
