"""The runs that a user saved as their machine's own. Only the command line may import this."""

import os
from pathlib import Path

from platformdirs import user_data_path


def runs_folder() -> Path:
    if given := os.environ.get("TOKCAST_RUNS_DIR"):
        return Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib raises on an unknown user)
    return user_data_path("tokcast", appauthor=False) / "runs"
