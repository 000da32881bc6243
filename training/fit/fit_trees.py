"""Fits the LightGBM models: a correction to what the roofline leaves, and one to the spread of errors."""

import lightgbm
import numpy as np
from numpy.typing import NDArray

from tokcast.models.speed.correction import FEATURES
from tokcast.models.speed.doubts import TREE_FEATURES
from tokcast.training.fit.fit_spread import COVERAGE

# Time may only grow with these, which keeps the corrected prediction monotonic.
_SLOWS = ("batch", "decode_depth", "depth", "starvation", "age_years")
_HIDDEN_FROM = {
    "decode": ("one", "depth", "prompt_tokens", "stages"),
    "prefill": ("one", "decode_depth", "batch"),
}
_ROUNDS = 80
_PARAMETERS = {
    "objective": "huber",
    "alpha": 0.1,
    "learning_rate": 0.08,
    "max_depth": 4,
    "num_leaves": 12,
    "min_data_in_leaf": 30,
    "min_sum_hessian_in_leaf": 15,
    "lambda_l2": 20,
    "feature_fraction": 0.6,
    "boost_from_average": False,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "seed": 0,
    "verbose": -1,
}
_SPREAD_ROUNDS = 40
# A weight is a machine, so a leaf holds about this many of them.
_SPREAD_PARAMETERS = _PARAMETERS | {
    "objective": "quantile",
    "alpha": COVERAGE,
    "learning_rate": 0.1,
    "max_depth": 3,
    "num_leaves": 8,
    "min_sum_hessian_in_leaf": 25,
    "feature_fraction": 0.5,
}


def fit_trees(
    phase: str, features: NDArray[np.float64], log_excess: NDArray[np.float64], weights: NDArray[np.float64]
) -> str:
    """A LightGBM text model of the logarithm of measured over roofline time."""
    names = [name for name in FEATURES if name not in _HIDDEN_FROM[phase]]
    table = features[:, [FEATURES.index(name) for name in names]]
    if not len(table):  # no observation of this phase: one leaf that changes nothing
        table, log_excess, weights = np.zeros((1, len(names))), np.zeros(1), np.ones(1)
    parameters = {**_PARAMETERS, "monotone_constraints": [int(name in _SLOWS) for name in names]}
    data = lightgbm.Dataset(table, log_excess, weight=weights, feature_name=names)
    return lightgbm.train(parameters, data, _ROUNDS).model_to_string()


def fit_spread_trees(
    features: NDArray[np.float64], size_ratios: NDArray[np.float64], weights: NDArray[np.float64]
) -> str:
    """A LightGBM text model of the logarithm of an error's size over its spread, as a quantile."""
    data = lightgbm.Dataset(features, np.log(size_ratios), weight=weights, feature_name=list(TREE_FEATURES))
    return lightgbm.train(_SPREAD_PARAMETERS, data, _SPREAD_ROUNDS).model_to_string()
