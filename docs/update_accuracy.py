"""Put an evaluation's figures into the package and the manual.

    python docs/update_accuracy.py [FOLDER]

FOLDER is the output of `tokcast evaluate --output`. Without it, the evaluation is run first.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tokcast.models.artifact import Artifact
from tokcast.models.catalogue import DATA_DIR
from tokcast.training.data.corpus_files import sources
from tokcast.training.evaluation.report import Table, headline

DOCS = Path(__file__).resolve().parent


def replace_block(page: Path, name: str, text: str) -> None:
    block = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)
    updated, count = block.subn(lambda _: text.strip() + "\n", page.read_text("utf-8"))
    if count != 1:
        sys.exit(f"{page.name} should have one <!-- {name} --> block.")
    page.write_text(updated, "utf-8", newline="\n")


def credits() -> Table:
    rows = [
        [
            f"`{name}`",
            f"[{each.credit}]({each.url})" if each.url.startswith("http") else each.credit,
            each.licence,
        ]
        for name, each in sorted(sources().items())
    ]
    return Table("Credits", ["File", "Credit", "Licence"], rows)


def publish(folder: Path) -> None:
    for plot in folder.glob("*.png"):
        shutil.copy(plot, DOCS / "images")
    report = json.loads((folder / "accuracy.json").read_text("utf-8"))
    stamped = {"predictor_version": Artifact.load().version, **report}
    (DATA_DIR / "accuracy.json").write_text(json.dumps(stamped, separators=(",", ":")) + "\n", "utf-8")
    replace_block(DOCS / "accuracy.md", "tables", (folder / "tables.md").read_text("utf-8"))
    replace_block(DOCS.parent / "README.md", "accuracy", headline(report).markdown())
    replace_block(DOCS / "data.md", "credits", credits().markdown(align="---"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if not sys.argv[1:]:
            subprocess.run([sys.executable, "-m", "tokcast", "evaluate", "--output", scratch], check=True)
        publish(Path([*sys.argv[1:], scratch][0]))
