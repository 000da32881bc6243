"""Where the database is. `tokcast predict` asks this first, and loads no more if there is none."""

import os
from pathlib import Path
from urllib.parse import unquote

from platformdirs import user_data_path


def configured_url() -> str:
    variables = {name.upper(): value for name, value in os.environ.items()}  # as `Settings` reads them
    default = f"sqlite:///{user_data_path('tokcast', appauthor=False) / 'tokcast.db'}"
    return variables.get("TOKCAST_DATABASE_URL") or default


def may_exist(url: str) -> bool:
    scheme, _, rest = url.partition("://")
    if not scheme.startswith("sqlite") or rest.startswith("/file:"):
        return True
    path = rest[1:].partition("?")[0]
    return Path(path).is_file() or Path(unquote(path)).is_file()
