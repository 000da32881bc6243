"""The stages keep to themselves, and an engine family or a roofline term is one file."""

import dataclasses
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from frozen import frozen

from tokcast.models.explain import Forecast
from tokcast.models.guide.prices import shipped_prices
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.shapes import RecommendRequest
from tokcast.models.memory.placement import place
from tokcast.models.request import Request
from tokcast.models.speed.terms import declare_factors

ROOT = Path(__file__).parents[2]
STAGES = ("catalogue", "engines", "resolve", "memory", "speed")


@pytest.fixture(scope="module")
def requests():
    return [Request.parse(ask) for call, ask, then in frozen()[:600] if "fit" in then]


def test_placing_leaves_the_set_up_as_it_was(predictor, requests):
    resized = 0
    for setup in map(predictor.resolver.resolve, requests):
        before = dataclasses.replace(setup)
        placement = place(setup)
        assert setup == before and place(setup).fit == placement.fit
        resized += placement.resized is not None
    assert resized > 20
    for value in (setup, placement):
        with pytest.raises(dataclasses.FrozenInstanceError):
            value.assumptions = ()


def test_no_stage_rereads_the_request():
    later = [ROOT / "models/explain.py", *ROOT.glob("models/engines/*.py"), *ROOT.glob("models/memory/*.py")]
    later += ROOT.glob("models/speed/*.py")
    assert [path.name for path in later if "setup.request" in path.read_text()] == []


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_imports_no_later_stage(stage):
    later = "|".join([*STAGES[STAGES.index(stage) + 1 :], "explain", "predictor", "check", "guide"])
    imports = re.compile(rf"^from tokcast\.(models\.({later})|training|app)\b", re.MULTILINE)
    paths = list((ROOT / "models" / stage).glob("*.py"))
    assert paths and [path.name for path in paths if imports.search(path.read_text())] == []


def test_changing_an_answer_changes_no_later_one(predictor):
    fields = {"model": "llama-3.3-70b", "device": "rtx-3090"}
    first = predictor.predict(fields)
    expected = first.to_dict()
    first.assumptions.clear()
    first.fit.max_context = first.decode_tps.value = 0
    assert predictor.predict(fields).to_dict() == expected


def test_a_forecast_builds_no_evidence_until_it_is_explained(predictor, monkeypatch):
    asked = []
    monkeypatch.setattr(predictor.artifact.runs, "nearest", asked.append)
    (forecast,) = predictor.forecast_many([Request(model="llama-2-7b", device="rtx-4090")])
    assert isinstance(forecast, Forecast) and forecast.decode_tps and not asked
    assert forecast.explain().command and len(asked) == 1


def test_an_option_that_is_also_a_pick_is_explained_once(predictor):
    answer = recommend(predictor, shipped_prices(), RecommendRequest(model="qwen3-8b"))
    (cheapest,) = (pick.option for pick in answer.picks if "cheapest" in pick.reasons)
    assert any(cheapest.prediction is option.prediction for option in answer.options)


def test_two_terms_cannot_declare_one_factor():
    with pytest.raises(ValueError, match="already declares stream"):
        declare_factors("prefill", stream=1.0)


def extended(tmp_path, file, program):
    """Run a program on a copy of the package in which docs/architecture.md's example for a file was added."""
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    (example,) = re.findall(rf"```python\n# {file}\n(.*?)```", page, re.DOTALL)
    skip = shutil.ignore_patterns("__pycache__")
    for folder, target in (
        ("package", "tokcast"),
        ("models", "tokcast/models"),
        ("training", "tokcast/training"),
    ):
        shutil.copytree(ROOT / folder, tmp_path / target, ignore=skip)
    with (tmp_path / "tokcast" / file).open("a", encoding="utf-8") as source:
        source.write(f"\n\n{example}")
    program = f"from tokcast.models.predictor import predict\n{program}"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_an_engine_family_is_one_file(tmp_path):
    program = """
from tokcast.models.check import check
from tokcast.models.guide import runnable, shapes
from tokcast.models.predictor import shipped_predictor

fields = dict(device="rtx-4090", engine="ONNX Runtime")
answer = predict(model="llama-3.1-8b", **fields)
assert answer.fit.verdict == "fits" and answer.fit.max_context % 128 == 0 and answer.decode_tps.value > 0
assert check(shipped_predictor(), model="llama-3.1-8b", measured={"decode_tps": 9e3}, **fields).causes
assert runnable.runnable(shipped_predictor(), shapes.RunnableRequest(q="qwen3", **fields)).options
print(answer.resolved.engine, answer.command, sep=": ")
"""
    printed = extended(tmp_path, "models/engines/onnx.py", program)
    assert printed == "onnxruntime: onnx-serve /path/to/llama-3.1-8b-AWQ-4bit --max-length 4096"


def test_a_roofline_term_is_one_declaration_and_is_fitted(tmp_path, predictor):
    program = """
from tokcast.training.data.record import Measurement
from tokcast.training.fit.train import train

runs = [
    Measurement.parse({"setup": {"model": model, "device": "rtx-4090"}, "measured": {"decode_tps": 90}})
    for model in ("gemma-3-1b", "llama-2-7b", "qwen3-8b")
]
assert "sample_s" in train(runs).to_files()["efficiencies.json"]
print(predict(model="gemma-3-1b", device="rtx-4090").decode_tps.value)
"""
    without = predictor.predict(model="gemma-3-1b", device="rtx-4090").decode_tps.value
    assert float(extended(tmp_path, "models/speed/decode.py", program)) == without, (
        "a stored fit lacks the term"
    )
