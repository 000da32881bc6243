import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_has_every_package():
    """An editable install finds a package that is not listed, so no other test would notice."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join((name, *file.parent.relative_to(ROOT / folder).parts))
        for name, folder in settings["package-dir"].items()
        for file in (ROOT / folder).rglob("__init__.py")
    }
    assert found == set(settings["packages"])
