import doctest
import json

import lightgbm
import numpy as np
import pytest

import tokcast
from tokcast.models.artifact import FORMAT_VERSION, Artifact
from tokcast.models.engines import release_date
from tokcast.models.errors import ArtifactError
from tokcast.models.speed.correction import FEATURES
from tokcast.models.speed.trees import Forest


def test_the_python_call_is_as_documented():
    assert doctest.testmod(tokcast) == (0, 2)


def test_llama_2_on_a_4090_is_near_its_public_runs(predictor):
    answer = predictor.predict(model="llama-2-7b", quant="Q4_0", device="RTX 4090", prompt_tokens=0)
    assert answer.decode_tps.value == pytest.approx(185, rel=0.1)
    assert answer.bottleneck == "memory_bandwidth"
    nearest = answer.evidence.runs[0]
    assert (answer.evidence.level, nearest.device, nearest.quant) == ("measured", "rtx-4090", "Q4_0")
    assert "llama.cpp discussion" in nearest.credit


@pytest.mark.parametrize(
    ("fields", "bottleneck"),
    [
        ({"model": "smollm-135m", "device": "rtx-5090"}, "overhead"),
        ({"model": "llama-3.3-70b", "device": "rtx-3090"}, "host_memory"),
        ({"model": "llama-3.1-8b", "device": "h100-sxm", "engine": "vllm", "batch": 512}, "compute"),
    ],
)
def test_the_bottleneck_is_the_largest_term(predictor, fields, bottleneck):
    assert predictor.predict(fields).bottleneck == bottleneck


def test_a_batch_touches_more_experts(predictor):
    def slowdown(model):
        one, many = (
            predictor.predict(
                model=model, device="gb10", engine="vllm", prompt_tokens=0, batch=batch
            ).decode_tps.value
            for batch in (1, 16)
        )
        return one / many

    assert slowdown("qwen3-30b-a3b") > 2 * slowdown("qwen3-32b")


def test_other_requests_prompts_slow_a_serving_engines_decode(predictor):
    fields = {"model": "llama-3.1-8b", "device": "h100-sxm", "engine": "vllm", "batch": 32}
    cached = predictor.predict(fields, depth=4000, prompt_tokens=0)
    fresh = predictor.predict(fields, depth=0, prompt_tokens=4000)
    assert fresh.decode_tps.value < 0.7 * cached.decode_tps.value


def test_older_software_is_slower_and_a_datable_build_wins(predictor):
    fields = {"model": "llama-3.1-8b", "device": "rtx-4090"}
    current, old = predictor.predict(fields), predictor.predict(fields, engine_version="b2824")
    assert old.decode_tps.value < current.decode_tps.value
    assert predictor.predict(fields, engine_version="b2824", as_of="2026-09-01").decode_tps == old.decode_tps


@pytest.mark.parametrize(
    ("engine", "version", "month"),
    [
        ("llama.cpp", "b4753", "2025-02"),
        ("llama.cpp", "build: 3fc4e1052 (9601)", "2026-06"),
        ("llama.cpp", "8178 (3e6ab244a)", "2026-02"),
        ("llama.cpp", "8e672ef", "2023-11"),
        ("llama.cpp", "b43556e", None),  # a commit that starts like a build
        ("llama.cpp", "2241453", None),
        ("llama.cpp", "b1-6217b49", None),
        ("lmstudio", "0.4.21", None),
        ("vllm", "v0.6.3", "2024-10"),
        ("vllm", "0.17.0rc1", "2026-03"),
        ("vllm", "0.1.dev1+g075d645af", None),
        ("vllm", "nightly", None),
        ("transformers", "4.51.3", "2025-04"),
    ],
)
def test_builds_are_dated(engine, version, month):
    date = release_date(engine, version)
    assert (date and date.isoformat()[:7]) == month


@pytest.mark.parametrize("phase", ["decode", "prefill"])
def test_the_trees_give_what_lightgbm_gives(predictor, phase):
    text = predictor.artifact.correction.texts[phase]
    booster = lightgbm.Booster(model_str=text)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, len(FEATURES))) * 10.0 ** rng.integers(0, 5, size=(500, len(FEATURES)))
    expected = booster.predict(rows[:, [FEATURES.index(name) for name in booster.feature_name()]])
    assert expected.std() > 0
    forest = Forest(text, FEATURES)
    np.testing.assert_allclose(forest.predict(rows), expected, atol=1e-12)
    np.testing.assert_allclose([forest.predict_one(row) for row in rows.tolist()], expected, atol=1e-12)


def test_an_artifact_reads_back_as_written(predictor, tmp_path):
    predictor.artifact.save(tmp_path)
    again = Artifact.load(tmp_path)
    assert again.to_files() == predictor.artifact.to_files()
    assert json.loads(again.to_files()["manifest.json"])["version"] == predictor.version


def test_any_damaged_or_missing_file_is_refused(predictor):
    files = predictor.artifact.to_files()
    for name, text in files.items():
        for damaged in (
            files | {name: text[: len(text) // 2]},
            {k: v for k, v in files.items() if k != name},
        ):
            with pytest.raises(ArtifactError, match="corrupt"):
                Artifact.from_files(damaged)


def test_a_newer_format_is_refused(predictor):
    files = predictor.artifact.to_files()
    manifest = json.loads(files["manifest.json"]) | {"format_version": FORMAT_VERSION + 1}
    with pytest.raises(ArtifactError, match="upgrade tokcast"):
        Artifact.from_files(files | {"manifest.json": json.dumps(manifest)})
