"""Predict decode speed, prefill speed and memory fit.

>>> import tokcast
>>> tokcast.predict(model="llama-2-7b", quant="Q4_0", device="RTX 4090").fit.verdict
'fits'
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tokcast import _released  # noqa: F401  (importing it serves the module paths that have moved)

if TYPE_CHECKING:
    from tokcast.models.answer import Prediction
    from tokcast.models.errors import InputError
    from tokcast.models.predictor import Predictor, predict
    from tokcast.models.request import Request

__version__ = "0.1.0"
__all__ = ["InputError", "Prediction", "Predictor", "Request", "predict"]

_HOMES = {
    "InputError": "errors",
    "Prediction": "answer",
    "Predictor": "predictor",
    "Request": "request",
    "predict": "predictor",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that `tokcast --help` does not load numpy.
    if name in _HOMES:
        return getattr(import_module(f"tokcast.models.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tokcast' has no attribute {name!r}")
