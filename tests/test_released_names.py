"""Programs written against release 1's Python names keep working."""

import dataclasses
import inspect
import json
import pickle
import subprocess
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest

NAMES = json.loads((Path(__file__).parent / "fixtures" / "release-1" / "names.json").read_text())


def old_calls(parameters):
    """The fullest calls that a signature allowed, by position and by keyword, and the shortest."""
    named = [(p.strip("/:="), p) for p in parameters if not p.startswith("*")]
    positional = [name for name, p in named if not p.startswith(":")]
    by_keyword_only = {name: None for name, p in named if p.startswith(":")}
    yield positional, by_keyword_only
    for kept in (named, [(name, p) for name, p in named if not p.endswith("=")]):
        yield [n for n, p in kept if p.startswith("/")], {n: None for n, p in kept if not p.startswith("/")}


@pytest.mark.parametrize("path", NAMES)
def test_every_name_imports_and_takes_its_old_arguments(path):
    module = import_module(path)
    for name, parameters in NAMES[path].items():
        value = reduce(getattr, name.split("."), module)
        if not parameters:
            continue
        signature = inspect.signature(value)
        for values, named in old_calls(parameters):
            bound = signature.bind(*values, **named).arguments
            assert all(bound[given] == given for given in values if given in bound), (name, "changed order")


def test_a_moved_module_is_the_same_module_under_both_paths():
    from tokcast.models import fit_notes

    assert fit_notes is import_module("tokcast.models.memory.fit_notes")
    assert pickle.loads(b"ctokcast.models.workload\nWorkload\n.").__module__.endswith("resolve.workload")
    with pytest.raises(ImportError):
        import_module("tokcast.models.no_such_module")
    with pytest.raises(ImportError):
        from tokcast.models.setup import no_such_name  # noqa: F401


def test_old_paths_import_first_and_with_a_star():
    program = (
        "from tokcast.models.guide.prices import *; from tokcast.models.budget import *; "
        "from tokcast.models.setup import *; read_prices, PriceBook, usable_bytes, Resolver, Setup"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.fixture(params=[{"device": "M3 Ultra", "engine": "mlx"}, {"device": "2x 3090"}, {"device": "7950X"}])
def staged(request, predictor):
    """A request taken through the stages by hand, as release 1 had them."""
    from tokcast.models.cases import build_case
    from tokcast.models.placement import place
    from tokcast.models.request import Request
    from tokcast.models.setup import Resolver

    asked = Request(model="gpt-oss-120b", quant="BF16", depth=200_000, **request.param)
    setup = Resolver(predictor.catalogue).resolve(asked)
    return (
        setup,
        build_case(setup, place(setup), predictor.artifact.newest_software),
        predictor.predict(asked),
    )


def test_the_old_stages_give_the_predictors_answer(staged, predictor):
    from tokcast.models.commands import command_line
    from tokcast.models.roofline import Factors, decode_terms, prefill_s, token_s
    from tokcast.models.timing import time_cases

    setup, case, answer = staged
    assert (case.placement.fit, command_line(setup, case.placement.fit)) == (answer.fit, answer.command)
    q, f = case.quantities, Factors(*predictor.artifact.efficiencies.factors_of_one(case.traits, case.scales))
    (timing,) = time_cases(predictor.artifact, [case])
    assert timing.token_s == token_s(q, f, decode_terms(q, f), prefill_s(q, f, q.depth, q.prompt_tokens))
    assert 1 / timing.token_s == pytest.approx(answer.decode_tps.value, rel=1e-4)


def test_the_old_array_forms_match_the_single_ones(staged, predictor):
    from tokcast.models.cases import tabulate
    from tokcast.models.correction import feature_table, setup_features

    case, artifact = staged[1], predictor.artifact
    table = tabulate([case])
    features = feature_table([setup_features(case.setup, case.traits)], table.scales, table.quantities)
    assert features.tolist() == table.features.tolist()
    one = artifact.correction.multiplier("prefill", features[0], case.regime)
    assert artifact.correction.multipliers("prefill", features, table.regimes).tolist() == [one]
    one = artifact.efficiencies.factors_of_one(case.traits, case.scales)
    assert artifact.efficiencies.factors([case.traits], table.scales).tolist() == [one]


def test_renamed_fields_are_read_and_given_by_their_old_names(staged):
    case = staged[1]
    for path, value in (
        ("quantities", case.quantities),
        ("efficiency", case.scales),
        ("weights", case.setup.weights),
    ):
        kind = type(value)
        fields = {name: getattr(value, name) for name in NAMES[f"tokcast.models.{path}"][kind.__name__]}
        assert repr(kind(**fields)) == repr(kind(*fields.values())) == repr(value)
    assert case.scales._replace(starvation=2).power_deficit == 2
    assert dataclasses.replace(case.setup.weights, lean_share=0.5).min_bytes_share == 0.5


def test_an_estimate_can_still_be_sent_to_another_process(staged, predictor):
    setup, case, answer = staged
    (estimate,) = pickle.loads(pickle.dumps(predictor.estimate_many([setup.request])))
    assert (estimate.prediction, estimate.case.quantities) == (answer, case.quantities)


def test_an_engine_built_the_old_way_has_its_familys_rules():
    from tokcast.models.engines import ENGINES, Engine

    assert Engine("fork", "ggml", "ggml", "Q4_K_M", 512).rules is ENGINES["llama.cpp"].rules
