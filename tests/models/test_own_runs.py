"""What a machine's own runs do to an answer. The runs here are multiples of the typical prediction."""

import math
import random
import subprocess
import sys
from itertools import pairwise

import pytest

from tokcast.models.errors import InputError
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request

ROUNDING = 1e-4  # answers have five digits
MACHINE = {"device": "RTX 4090", "cpu": "Ryzen 9 7950X"}
ASKED = {"model": "llama-3.1-8b"}
SMALL, LARGE = ({"model": m, "quant": "Q4_K_M", "prompt_tokens": 512} for m in ("gemma-3-4b", "qwen3-14b"))
OFFLOADED = {"model": "qwen3-30b-a3b", "cpu_moe_layers": 48, "prompt_tokens": 512}
ON_CPU = SMALL | {"backend": "cpu"}
SERVED = {"model": "qwen3-8b", "quant": "FP8", "engine": "vllm", "prompt_tokens": 512}


@pytest.fixture
def run(predictor):
    def made(fields, decode=None, prefill=None, machine=MACHINE):
        typical = predictor.predict(machine | fields)
        measured = {
            "decode_tps": decode and decode * typical.decode_tps.value,
            "prefill_tps": prefill and prefill * typical.prefill_tps.value,
        }
        return fields | {"measured": measured}

    return made


@pytest.fixture
def ask(predictor):
    return lambda runs=None, question=ASKED: predictor.predict(MACHINE | question, own_runs=runs)


def width(speed):
    return math.log(speed.high / speed.low)


def speeds(answer):
    return answer.decode_tps, answer.prefill_tps


def test_a_slow_run_slows_another_model_narrows_it_and_says_so(run, ask):
    typical, own = ask(), ask([run(LARGE, 0.8, 0.8)])
    for before, after in zip(speeds(typical), speeds(own), strict=True):
        assert 0.75 < after.value / before.value < 0.92
        assert width(after) < width(before)
        assert after.ceiling == before.ceiling
    assert typical.own_runs is None and own.fit == typical.fit and not own.warnings
    assert own.own_runs.decode_ratio == pytest.approx(own.decode_tps.value / typical.decode_tps.value, 1e-3)
    assert own.own_runs.runs[0].decode_ratio == pytest.approx(0.8, 1e-3)
    assert f"decode is {1 - own.own_runs.decode_ratio:.0%} below" in " ".join(own.assumptions)


def test_runs_that_agree_add_up_and_runs_that_disagree_widen(run, ask):
    one, two = (ask([run(each, 0.7) for each in runs]).decode_tps for runs in ([LARGE], [LARGE, SMALL]))
    assert two.value / ask().decode_tps.value == pytest.approx(0.7, abs=0.04)
    assert width(two) < width(one) < width(ask([run(LARGE, 1.25), run(SMALL, 0.45)]).decode_tps)


def test_one_stray_among_good_runs_is_outvoted(run, ask):
    good = [run(SMALL | {"model": model}, 1) for model in ("qwen3-8b", "phi-4", "gemma-3-12b")]
    assert ask([*good, run(LARGE, 0.45)]).own_runs.decode_ratio > 0.95


def test_an_outvoted_run_is_named(run, ask):
    (warning,) = ask([run(SMALL, 1), run(LARGE, 1), run(ASKED, 0.5)]).warnings
    assert warning.startswith("own_runs.2: Decode") and "far from" in warning


def test_repeats_that_disagree_leave_a_wider_interval_and_a_warning(run, ask):
    apart, alike = (ask([run(ASKED, a), run(ASKED, b)]) for a, b in ((0.75, 1.15), (0.93, 0.93)))
    assert width(apart.decode_tps) > 2 * width(alike.decode_tps)
    assert apart.warnings and not alike.warnings


def test_runs_on_todays_software_do_not_narrow_the_drift_to_a_later_one(run, ask):
    runs, later = [run(ASKED, 0.9) | {"as_of": "2026-10-01"}], ASKED | {"as_of": "2029-01-01"}
    assert width(ask(runs).decode_tps) < 0.6 * width(ask().decode_tps)
    assert 0.8 < width(ask(runs, later).decode_tps) / width(ask(None, later).decode_tps) < 1
    assert not ask([run(LARGE, 1), run(ON_CPU, 0.6)]).warnings


def test_runs_with_the_same_remark_are_named_as_a_range(run, ask):
    unstated, stated = run(ASKED, 1), run(LARGE, 1)
    notes = ask([*[unstated] * 3, stated, *[unstated] * 2]).assumptions
    assert any(note.startswith("own_runs.0 to own_runs.2, own_runs.4, own_runs.5: ") for note in notes)


def test_an_answer_that_no_run_bears_on_is_not_called_the_machines_own(run, ask):
    assert "The engine is not stated" not in " ".join(ask([run(LARGE, 0.7)]).assumptions)
    said = " ".join(ask([run(LARGE, 0.7)], ASKED | {"quant": "AWQ"}).assumptions)
    assert "No own run bears on this set-up" in said and "the machine itself" not in said
    assert "own_runs.0: The engine is not stated, and is taken as llama.cpp." in said


@pytest.mark.parametrize(
    ("name", "asked", "own"), [("power_limit_w", 250, 450), ("as_of", "2029-01-01", "2026-06-01")]
)
def test_an_inherited_setting_is_said(run, ask, name, asked, own):
    for stated, is_said in (({}, True), ({name: own}, False)):
        notes = ask([run(LARGE, 0.8) | stated], ASKED | {name: asked}).assumptions
        assert any(note.startswith(f"own_runs.0: The request's `{name}`") for note in notes) == is_said


def test_copies_of_a_run_count_once(run, ask):
    assert speeds(ask([run(LARGE, 0.8, 0.8)] * 20)) == speeds(ask([run(LARGE, 0.8, 0.8)]))


def test_each_phase_learns_only_from_its_own_figure(run, ask):
    assert ask([run(LARGE, decode=0.6)]).prefill_tps == ask().prefill_tps
    assert ask([run(LARGE, prefill=0.6)]).decode_tps == ask().decode_tps


@pytest.mark.parametrize(
    ("made", "question"),
    [(OFFLOADED, ASKED), (ON_CPU, ASKED), (SERVED, ASKED), (LARGE | {"engine": "llama.cpp"}, SERVED)],
)
def test_a_run_leaves_alone_what_it_says_nothing_about(run, ask, made, question):
    own = ask([run(made, 0.6, 0.6)], question)
    assert own.own_runs.used == 1 and speeds(own) == speeds(ask(None, question))
    assert "No own run bears on this set-up" in " ".join(own.assumptions)


def test_an_offload_learns_its_host_from_the_cpu_and_not_from_the_gpu(run, ask):
    question = OFFLOADED | {"model": "gpt-oss-120b", "cpu_moe_layers": 36}
    by_gpu, by_cpu, by_offload = (
        ask([run(made, 0.7)], question).own_runs.decode_ratio for made in (LARGE, ON_CPU, OFFLOADED)
    )
    assert by_offload < 0.82 and by_offload < by_cpu < 0.97 and 0.85 < by_gpu < 1


def test_a_speculative_run_does_not_move_plain_decode(run, ask):
    assert ask([run(LARGE | {"speculative": True}, 0.7)]).decode_tps == ask().decode_tps


def test_a_short_prompt_says_little_about_a_long_one(run, ask):
    short, long = (ask([run(LARGE | {"prompt_tokens": n}, prefill=0.5)]).own_runs for n in (16, 512))
    assert long.prefill_ratio < 0.65 and short.prefill_ratio > 0.8


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"measured": {"decode_tps": 5000}}, "past the ceiling"),
        ({"measured": {"decode_tps": 4}}, "fallback to the CPU"),
        ({"measured": {"prefill_tps": 6}}, "times the typical"),
        ({"measured": {"peak_vram_gib": 9}}, "no speed"),
        ({"measured": {"ttft_ms": 90}, "prompt_tokens": None}, "needs `prompt_tokens`"),
        ({"device": "RTX 3060"}, "3060"),
        ({"cpu": "i5-12400"}, "12400"),
        ({"model": "llama-3.3-70b", "gpu_layers": -1}, "does not fit"),
    ],
)
def test_a_run_that_cannot_be_used_is_set_aside_with_a_warning(run, ask, changes, reason):
    good, bad = run(SMALL, 0.8), run(LARGE, 0.8) | changes
    assert speeds(ask([bad])) == speeds(ask())
    own = ask([good, bad])
    assert speeds(own) == speeds(ask([good]))
    assert [each.used for each in own.own_runs.runs] == [True, False]
    assert reason in own.own_runs.runs[1].set_aside[0]
    assert any(text.startswith("own_runs.1: ") and reason in text for text in own.warnings)


def test_figures_are_set_aside_one_by_one(run, ask):
    own = ask([run(LARGE, 0.8, 30)])
    assert own.prefill_tps == ask().prefill_tps and own.own_runs.decode_ratio < 0.95
    assert len(own.warnings) == 1 and "Prefill" in own.warnings[0]


@pytest.mark.parametrize(
    ("runs", "field"),
    [
        ("fast", "own_runs"),
        ([SMALL | {"measured": {"decode_tps": 9}}] * 21, "own_runs"),
        ([{"hf_config": {"text": "x" * 70_000}, "measured": {}}], "own_runs"),
        ([7], "own_runs.0"),
        ([SMALL], "own_runs.0.measured"),
        ([SMALL | {"decode_tps": 9}], "own_runs.0.decode_tps"),
        ([SMALL | {"measured": {"decode_tps": True}}], "own_runs.0.measured.decode_tps"),
        ([SMALL | {"measured": {}}, SMALL | {"measured": {}, "contxt": 9}], "own_runs.1.contxt"),
        ([{"model": "zorblax", "measured": {"decode_tps": 9}}], "own_runs.0.model"),
        ([SMALL | {"measured": {}, "own_runs": []}], "own_runs.0.own_runs"),
    ],
)
def test_a_faulty_run_is_an_error_that_names_it(ask, runs, field):
    with pytest.raises(InputError) as raised:
        ask(runs)
    assert raised.value.problems[0].field == field


@pytest.mark.parametrize(
    ("question", "short", "whole"),
    [
        ({"backend": "vulkan", "power_limit_w": 200}, {}, {"backend": "vulkan", "power_limit_w": 200}),
        ({"device_count": 2, "split": "layer"}, {}, {"device_count": 2}),
        ({"device_count": 2}, {"device": "4090"}, {}),
        ({"device": "2x 4090"}, {"device_count": 1}, {}),
        ({"gpu_layers": 10, "quant": "Q8_0", "depth": 3000, "kv_type": "q8_0"}, {}, {}),
        ({"engine": "llama.cpp", "as_of": "2024-06-01"}, {"engine": "ollama"}, {"engine": "ollama"}),
        ({"device": None, "gpu_layers": 0}, {}, {"backend": "cpu"}),
        ({"device": "4090, 7950X, 64GB DDR5-4800", "cpu": None}, {"device": "7950X"}, None),
    ],
)
def test_a_run_inherits_the_machine_and_the_engine_and_no_more(run, ask, question, short, whole):
    whole = {"backend": "cpu", "ram": "64GB DDR5-4800"} if whole is None else whole
    measured = run(SMALL | whole, 0.9)["measured"]
    (result,) = ask([SMALL | short | {"measured": measured}], ASKED | question).own_runs.runs
    assert result.used and result.decode_ratio == pytest.approx(0.9, 2e-3)


def test_a_batch_answers_as_each_request_does_alone(predictor, run):
    lists = [None, [run(LARGE, 0.8)], [run(SMALL, 1.1, 0.7)], [{"model": "zorblax", "measured": {}}]]
    questions = [ASKED, OFFLOADED, {"model": "deepseek-v3", "ram_gb": 16}, ASKED | {"device": "3090"}]
    requests = [Request.parse(MACHINE | q | {"own_runs": runs}) for q in questions for runs in lists]
    for request, together in zip(requests, predictor.predict_many(requests), strict=True):
        (alone,) = Predictor(predictor.artifact).predict_many([request])
        assert str(alone) == str(together)


def test_a_request_without_own_runs_does_not_load_their_code():
    script = "import sys, tokcast; tokcast.predict(model='qwen3-8b', device='4090'); print(list(sys.modules))"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "tokcast.models.predictor" in loaded and "own_runs" not in loaded


@pytest.fixture(scope="module")
def machines(predictor):
    """Questions on every kind of machine, each with up to four runs of random speed."""
    dice, found = random.Random(4), []
    kinds = [
        {"device": "RTX 5090"},
        {"device": "RX 7900 XTX", "backend": "vulkan"},
        {"device": "M4 Max 128GB"},
        {"device": "M3 Ultra 256GB", "engine": "mlx"},
        {"device": "H200", "engine": "vllm"},
        {"device": "H100", "device_count": 2, "engine": "sglang"},
        {"device": "Ryzen 9 7950X", "ram_gb": 128},
        {"device": "RTX 3090", "device_count": 2, "cpu": "Ryzen 9 7950X"},
    ]
    models = ["llama-3.2-1b", "gemma-3-4b", "qwen3-8b", "llama-3.1-8b", "gpt-oss-20b", "qwen3-30b-a3b"]
    for machine in kinds * 6:
        runs = []
        for _ in range(dice.randint(1, 4)):
            fields = machine | {"model": dice.choice(models), "batch": dice.choice([1, 1, 4])}
            fields |= {"depth": dice.choice([0, 2000]), "prompt_tokens": dice.choice([20, 512, 2048])}
            if "cpu" in machine:
                fields |= dice.choice([{}, {"gpu_layers": 0}, {"gpu_layers": 9}])
            runs.append((fields, predictor.predict(fields), dice.uniform(0.3, 1.3), dice.uniform(0.3, 1.8)))
        found.append((machine | {"model": dice.choice(models)}, runs))
    return found


def with_runs(question, runs, as_typical=False):
    def measured(typical, decode, prefill):
        decode, prefill = (1, 1) if as_typical else (decode, prefill)
        tps = decode * typical.decode_tps.value, prefill * typical.prefill_tps.value
        return {"decode_tps": tps[0], "prefill_tps": tps[1]}

    return question | {"own_runs": [fields | {"measured": measured(*rest)} for fields, *rest in runs]}


def test_runs_as_predicted_move_nothing_and_never_widen(predictor, machines):
    for question, runs in machines:
        for asked in (question, runs[0][0]):
            own, typical = predictor.predict(with_runs(asked, runs, True)), predictor.predict(asked)
            assert own.own_runs.used == len(runs)
            for before, after in zip(speeds(typical), speeds(own), strict=True):
                assert after.value == pytest.approx(before.value, 2e-3), asked
                assert width(after) <= width(before) + 10 * ROUNDING


@pytest.mark.parametrize(
    "steps",
    [
        [{"depth": depth} for depth in (0, 700, 5000, 20_000)],
        [{"batch": batch} for batch in (1, 2, 3, 16)],
        [{"bpw": bpw} for bpw in (3, 4.5, 4.6, 6)],
        [{"quant": quant} for quant in ("Q4_K_M", "Q8_0", "F16")],
    ],
)
def test_more_work_never_speeds_up_a_sequence(predictor, machines, steps):
    compared = 0
    for question, runs in machines:
        if "engine" in question and "quant" in steps[0]:
            continue
        answers = [predictor.predict(with_runs(question, runs) | step) for step in steps]
        held = [a for a in answers if a.fit.verdict == "fits" and a.fit.max_batch >= a.resolved.batch]
        for before, after in pairwise(held):
            assert after.decode_tps.value <= before.decode_tps.value * (1 + ROUNDING), question
            compared += 1
        for speed in (speed for answer in held for speed in speeds(answer)):
            assert 0 < speed.low <= speed.value <= speed.high <= speed.ceiling < math.inf
    assert compared > len(machines)


def test_a_second_card_in_a_layer_split_adds_no_decode_speed(run, ask):
    for ratio in (0.5, 1.2):
        runs = [run(LARGE | {"device": "RTX 4090"}, ratio)]
        one, two = (ask(runs, ASKED | {"device_count": count, "split": "layer"}) for count in (1, 2))
        assert two.own_runs.used and two.decode_tps.value <= one.decode_tps.value
