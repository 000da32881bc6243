"""What keys' runs can do to a predictor. The runs are invented, to test the limits."""

import random

import pytest
from stores import accepted, run, runs_around, small_corpus

from tokcast.models.errors import InputError
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.training.data.submitted import select
from tokcast.training.fit import device_votes
from tokcast.training.fit.device_changes import strays
from tokcast.training.fit.promotion import Data, culprits
from tokcast.training.fit.train import train, with_keys_runs

MODELS = ("llama-3.2-1b", "qwen3-4b", "llama-3.1-8b", "gpt-oss-20b", "qwen3-30b-a3b", "gemma-3-27b")
# Each reaches other shared effects: of an engine, a backend, a quant, a split, software age, the host.
SETTINGS = (
    *({}, {"engine": "ollama"}, {"engine": "vllm"}, {"engine": "mlx"}, {"backend": "vulkan"}),
    *({"backend": "cpu"}, {"gpu_layers": 8}, {"gpu_layers": 0}, {"device_count": 2}, {"quant": "IQ2_XXS"}),
    *({"depth": 8000, "kv_type": "q8_0"}, {"batch": 8}, {"as_of": "2024-01-01"}, {"as_of": "2099-01-01"}),
    *({"power_limit_w": 30}, {"bandwidth_gbs": 5000}, {"fp16_tflops": 5000}, {"bpw": 2}, {"ubatch": 16}),
)
FIGURES = ("decode_tps", "prefill_tps")


def taught(predictor, runs):
    """The shipped predictor with these runs. Without a corpus to select against, the most are kept."""
    data = Data([], select(runs, [], predictor.catalogue).runs)
    rows = data.keys_rows(predictor.artifact, predictor.catalogue)
    return Predictor(with_keys_runs(predictor.artifact, rows, predictor.catalogue))


def moves(before, after, **fields):
    old, new = (each.predict({"model": "qwen3-8b"} | fields) for each in (before, after))
    return [getattr(new, name).value / getattr(old, name).value for name in FIGURES]


def some_setups(predictor, rng, devices, each):
    """Requests that get speeds, with their forecasts."""
    requests = [
        Request.parse({"model": rng.choice(MODELS), "device": device, "prompt_tokens": 512} | settings)
        for device in devices
        for settings in rng.sample(SETTINGS, each)
    ]
    pairs = zip(requests, predictor.forecast_many(requests), strict=True)
    return [(request, f) for request, f in pairs if not isinstance(f, InputError) and f.decode_tps]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "chooses", "factors"),
    [
        ("one vendor, too fast", lambda device: device.vendor == "Intel", (1.5, 3)),
        ("one architecture, too slow", lambda device: device.architecture == "Ampere", (0.1, 0.6)),
        ("chips and processors, at random", lambda device: device.kind != "discrete", (0.3, 3)),
    ],
)
def test_false_runs_move_no_device_that_they_do_not_name(kind, chooses, factors, predictor):
    rng, devices = random.Random(kind), predictor.catalogue.devices
    named = rng.sample([name for name, device in devices.items() if chooses(device)], 25)
    bodies = [
        request.stated()
        | {"measured": {name: getattr(f, name).value * rng.uniform(*factors) for name in FIGURES}}
        | {"contributor": f"user {rng.randrange(50)}"}
        for request, f in some_setups(predictor, rng, named, len(SETTINGS))
    ]
    after = taught(predictor, accepted(bodies))

    def changes(names, each):
        requests, before = zip(*some_setups(predictor, rng, names, each), strict=True)
        return [
            (abs(getattr(getattr(new, name), end) / getattr(getattr(old, name), end) - 1), request.device)
            for request, old, new in zip(requests, before, after.forecast_many(requests), strict=True)
            for name in FIGURES
            for end in ("value", "low", "high")
        ]

    others = changes([name for name in devices if name not in named], 6)
    assert len({device for _, device in others}) > 0.95 * (len(devices) - len(named))
    assert max(others)[0] <= 0.03, max(others)
    assert max(changes(named, 6))[0] > 0.05


@pytest.mark.slow
def test_keys_runs_leave_everything_that_devices_share_as_it_was(predictor):
    corpus = small_corpus()[::6]
    runs = accepted(runs_around(predictor, 0.5, 40, ["rtx-4090", "arc-a580"], 8))
    runs += accepted(runs_around(predictor, 1.4, 40, ["rtx-3090"], 8), "site", from_site=True)
    before, after = (train(Data(corpus, some).measurements()) for some in ([], runs))
    old, new = before.to_files(), after.to_files()
    assert {name for name in old if old[name] != new[name]} == {
        "manifest.json",
        "efficiencies.json",
        "runs.json",
    }
    *shared, own = after.efficiencies.groups
    assert shared == before.efficiencies.groups
    assert {level.split("|")[0] for level in own["levels"]} == {"rtx-4090", "arc-a580", "rtx-3090"}


def test_a_site_teaches_a_measured_device_and_a_submit_key_hardly_does(predictor):
    bodies = runs_around(predictor, 0.75, 120, ["rtx-3060-12gb"], contributors=12)
    by_key, by_site = (taught(predictor, accepted(bodies, from_site=site)) for site in (False, True))
    assert all(0.98 < move < 1 for move in moves(predictor, by_key, device="rtx-3060-12gb"))
    assert all(0.85 < move < 0.93 for move in moves(predictor, by_site, device="rtx-3060-12gb"))
    assert moves(predictor, by_site, device="rtx-3060-12gb", engine="ollama")[0] < 0.93
    assert moves(predictor, by_site, device="rtx-3060-12gb", engine="vllm", quant="AWQ") == [1, 1]


def test_a_site_has_a_limit_however_many_contributors_it_has(predictor):
    def move(contributors):
        bodies = runs_around(predictor, 0.75, contributors, ["rtx-3090"], contributors)
        return moves(predictor, taught(predictor, accepted(bodies, from_site=True)), device="rtx-3090")[0]

    enough = 2 * device_votes.MOST_VOTES_PER_SITE  # one run is half a vote
    assert move(4 * enough) == pytest.approx(move(enough), rel=0.002)
    assert move(enough) < move(enough // 2) - 0.02


@pytest.mark.parametrize("factor", [0.05, 0.5, 1.2])
def test_one_key_moves_a_device_with_one_contributor_by_three_percent(factor, predictor):
    support = predictor.artifact.intervals.support
    device = next(
        key.split()[2] for key, n in support.items() if key.startswith("device cuda rtx-4") and n == 1
    )
    after = taught(predictor, accepted([run(factor, device=device, depth=depth) for depth in (0, 99, 999)]))
    decode, prefill = moves(predictor, after, device=device, model="qwen3-4b")
    assert 0.025 < (decode - 1 if factor > 1 else 1 - decode) <= 0.03
    assert prefill == 1


def test_an_honest_key_teaches_a_device_that_the_corpus_lacks(predictor):
    assert "device cuda rtx-pro-6000d" not in predictor.artifact.intervals.support
    bodies = runs_around(predictor, 0.8, 24, ["rtx-pro-6000d"], 1)
    after = taught(predictor, accepted([*bodies, run(0.01, device="rtx-pro-6000d")]))  # one was misread
    assert all(0.87 < move < 0.91 for move in moves(predictor, after, device="rtx-pro-6000d"))


@pytest.mark.parametrize("fields", [{"gpu_layers": 8}, {"device": "rtx-4090 + rtx-3060-12gb"}])
def test_a_run_that_times_other_hardware_too_has_no_vote(fields, predictor):
    after = taught(predictor, accepted([run(0.5, **fields)]))
    assert after.artifact.rows == predictor.artifact.rows + 1
    assert after.artifact.efficiencies.groups == predictor.artifact.efficiencies.groups


def test_the_gate_can_time_every_device(predictor, monkeypatch):
    monkeypatch.setattr("tokcast.training.fit.device_changes.MOST_MOVE_UNNAMED", -1)
    assert {change.device for change in strays(predictor, predictor, [])} == set(predictor.catalogue.devices)


def test_the_fewest_keys_that_account_for_the_harm_are_named():
    shares = {"helps": -1, "little": 1, "much": 5, "some": 3, "idle": 0}

    def harm(without):
        return 2 + sum(share for key, share in shares.items() if key not in without)

    assert [culprits(shares, harm, most) for most in (6, 2, 0)] == [["much"], ["much", "some"], []]
