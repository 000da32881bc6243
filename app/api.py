"""The calls in `tokcast.__all__`. Each takes its route's fields, as keywords, as a mapping or both."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import orjson

from tokcast.app.inputs import Fields
from tokcast.app.json_body import json_body
from tokcast.app.local_models import with_local_model
from tokcast.models.answer import Prediction
from tokcast.models.predictor import shipped_predictor
from tokcast.models.request import Request

if TYPE_CHECKING:  # each call imports its own part, so that `predict` does not wait for the rest
    from tokcast import (
        Capacity,
        CheckedFile,
        CheckResult,
        Reading,
        Recommendation,
        Runnable,
        Sweep,
        Tiers,
        Tuning,
    )

Given = Request | Mapping[str, Any] | None
Source = str | os.PathLike[str] | bytes


def _parse(schema: type[Fields], request: Given, fields: dict[str, Any]) -> Fields:
    stated = {k: v for k, v in request if v is not None} if isinstance(request, Request) else request
    given = {**(stated or {}), **fields}
    described = with_local_model(given, shipped_predictor().names)
    is_ready = not fields and described is given
    return request if is_ready and isinstance(request, schema) else schema.parse(described)


def predict(request: Given = None, /, **fields: Any) -> Prediction:
    """Decode speed, prefill speed and memory fit of a model on a device."""
    return shipped_predictor().predict(_parse(Request, request, fields))


def check(request: Given = None, /, **fields: Any) -> "CheckResult":
    """Whether the figures in `measured` are believable for the set-up, and if not, why."""
    from tokcast.models.check import CheckRequest, check

    return check(shipped_predictor(), _parse(CheckRequest, request, fields))


def read_measurements(source: Source, request: Given = None, /, **fields: Any) -> "Reading":
    """The runs in a benchmark file, given as a path or as bytes. Fields fill what the file leaves out."""
    from tokcast.app.checking import fill_of, read_path
    from tokcast.training.readers import read_measurements

    fill = fill_of(_parse(Request, request, fields))
    return read_measurements(source, fill) if isinstance(source, bytes) else read_path(source, fill)


def check_file(source: Source, request: Given = None, /, **fields: Any) -> "CheckedFile":
    """A verdict on each run in a benchmark file. Fields fill what the file leaves out."""
    from tokcast.app.checking import check_reading

    given = _parse(Request, request, fields)
    return check_reading(shipped_predictor(), read_measurements(source, given), given.own_runs)


def recommend(request: Given = None, /, **fields: Any) -> "Recommendation":
    """Hardware that runs a model within a budget and above speed floors."""
    from tokcast.models.guide import prices, recommend, shapes

    ask = _parse(shapes.RecommendRequest, request, fields)
    return recommend.recommend(shipped_predictor(), prices.shipped_prices(), ask)


def runnable(request: Given = None, /, **fields: Any) -> "Runnable":
    """The models that a machine runs, the best at a usable speed first."""
    from tokcast.models.guide import runnable, shapes

    return runnable.runnable(shipped_predictor(), _parse(shapes.RunnableRequest, request, fields))


def tiers(request: Given = None, /, **fields: Any) -> "Tiers":
    """The best model and machine that each of `budgets` buys."""
    from tokcast.models.guide import prices, shapes, tiers

    ask = _parse(shapes.TiersRequest, request, fields)
    return tiers.tiers(shipped_predictor(), prices.shipped_prices(), ask)


def sweep(request: Given = None, /, **fields: Any) -> "Sweep":
    """Predictions along the field that `over` names."""
    from tokcast.models.guide import prices, shapes, sweep

    ask = _parse(shapes.SweepRequest, request, fields)
    return sweep.sweep(shipped_predictor(), prices.shipped_prices(), ask)


def capacity(request: Given = None, /, **fields: Any) -> "Capacity":
    """The most concurrent users at a given speed for each."""
    from tokcast.models.guide import capacity, shapes

    return capacity.capacity(shipped_predictor(), _parse(shapes.CapacityRequest, request, fields))


def tune(request: Given = None, /, **fields: Any) -> "Tuning":
    """The fastest values of the settings that a request leaves open, each with its gain and its cost."""
    from tokcast.models.tune import question, tune

    return tune.tune(shipped_predictor(), _parse(question.TuneRequest, request, fields))


def to_dict(result: object) -> dict[str, Any]:
    """The JSON body of any result, as its route returns it."""
    return dict(orjson.loads(json_body(result)))
