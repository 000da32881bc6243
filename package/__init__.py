"""Predict decode speed, prefill speed and memory fit.

>>> import tokcast
>>> tokcast.predict(model="llama-2-7b", quant="Q4_0", device="RTX 4090").fit.verdict
'fits'
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tokcast import _released  # noqa: F401  (importing it serves the module paths that have moved)

__version__ = "0.1.0"
__all__ = ["Prediction", "Predictor", "Request", "predict"]
__all__ += ["CheckResult", "CheckedFile", "Reading", "check", "check_file", "read_measurements"]
__all__ += ["Capacity", "Recommendation", "Runnable", "Sweep", "capacity", "recommend", "runnable", "sweep"]
__all__ += ["Tiers", "Tuning", "tiers", "tune"]
__all__ += ["InputError", "UnknownNameError", "to_dict"]

# A name comes from the first of these that has it, so that it loads no more than it needs.
_HOMES = (
    "models.errors",
    "app.api",
    "models.predictor",
    "models.guide.shapes",
    "models.tune.shapes",
    "app.checking",
)

if TYPE_CHECKING:
    from tokcast.app.api import (
        capacity,
        check,
        check_file,
        predict,
        read_measurements,
        recommend,
        runnable,
        sweep,
        tiers,
        to_dict,
        tune,
    )
    from tokcast.app.checking import CheckedFile
    from tokcast.models.answer import Prediction
    from tokcast.models.check import CheckResult
    from tokcast.models.errors import InputError, UnknownNameError
    from tokcast.models.guide.shapes import Capacity, Recommendation, Runnable, Sweep, Tiers
    from tokcast.models.predictor import Predictor
    from tokcast.models.request import Request
    from tokcast.models.tune.shapes import Tuning
    from tokcast.training.readers import Reading
else:

    def __getattr__(name: str) -> Any:
        # Lazy, so that `tokcast --help` loads none of them.
        for home in _HOMES:
            if name in __all__ and (value := getattr(import_module(f"tokcast.{home}"), name, None)):
                return globals().setdefault(name, value)
        raise AttributeError(f"module 'tokcast' has no attribute {name!r}")
