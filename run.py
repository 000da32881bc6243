"""Run tokcast from a clone with only Python and pip.

    python run.py serve        any tokcast command
    python run.py test         the fast tests; further arguments go to pytest
    python run.py test --slow  all the tests

The first run installs the locked dependencies into `.venv`.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
OLDEST_PYTHON = (3, 11)


def install(lock: Path) -> None:
    wanted = hashlib.sha256(
        lock.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    ).hexdigest()
    stamp = ENVIRONMENT / f"{lock.name}.installed"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {lock.name} into {ENVIRONMENT} ...", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    for arguments in (["-r", str(lock)], ["--no-deps", "-e", str(ROOT)]):
        if subprocess.call([str(PYTHON), "-m", "pip", "install", "--quiet", *arguments], stdout=sys.stderr):
            sys.exit("pip could not install the dependencies: see its message above.")
    stamp.write_text(wanted)


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("tokcast needs Python 3.11 or later.")
    testing = arguments[:1] == ["test"]
    install(ROOT / ("requirements-dev.lock" if testing else "requirements.lock"))
    command = [str(PYTHON), "-m", *(["pytest", *arguments[1:]] if testing else ["tokcast", *arguments])]
    if testing:
        os.chdir(ROOT)
    if os.name != "nt":
        os.execv(command[0], command)  # so that signals reach the service itself
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
