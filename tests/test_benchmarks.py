"""The benchmark still runs. Its figures are not judged here."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_one_round_fills_the_table():
    command, root = [sys.executable, "-m", "benchmarks", "--rounds", "1"], Path(__file__).parent.parent
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    for label in ("Bare", "POST /predict", "/predict/batch", "/recommend", "tokcast predict"):
        assert re.search(rf"{label}.*\| [\d.,]+ m?s \|", done.stdout), done.stdout + done.stderr
    assert done.returncode == ("missed" in done.stdout)
