import json
import lzma
from operator import itemgetter

import pytest
from frozen import FIXTURES, differences, frozen, moved, stored_predictor

from tokcast.models.resolve.observed import Observed

SPEEDS = json.loads((FIXTURES / "release-1" / "speeds.json").read_text())
# These are now other set-ups, which no field can undo.
SET_UP_DIFFERENTLY = {
    ("qwen3.5-9b", "rtx-3090", "ollama"),  # Ollama has no RPC split
    ("qwen3.5-9b", "rtx-3090", "lmstudio"),  # LM Studio runs MLX only on a Mac
    ("qwen3.5-27b", "rx-480-4gb", "lmstudio"),  # its vision projector pushes layers off the card
}


def as_release_1_ran_it(ask):
    """With the defaults of that time, and with no limits on what an engine runs on."""
    predictor, defaults = stored_predictor(), {}
    setup = predictor.resolver.resolve(Observed.parse(ask))
    if setup.rig.lead.vendor == "Intel" and setup.rig.lead.kind == "discrete":
        defaults["backend"] = "sycl"
    if setup.engine.rules.paged:
        defaults["ubatch"] = 2048 if setup.rig.memory_gb[0] < 70 else 8192
    if setup.work.fills_context and setup.work.context < ask["context"]:  # Ollama's context was not cut
        defaults["depth"] = ask["context"] - setup.work.prompt_tokens - setup.work.output_tokens
    return predictor.predict(Observed.parse(defaults | ask)).to_dict()


def test_release_1s_stored_predictor_means_what_it_meant():
    """Never rewrite these. A stored factor, trait or feature that changes its meaning needs a new format."""
    named = itemgetter("model", "device", "engine")
    kept = [(ask, then) for ask, then in SPEEDS if named(ask) not in SET_UP_DIFFERENTLY]
    assert len(kept) > 130
    assert [found for ask, then in kept for found in differences(as_release_1_ran_it(ask), then)] == []


def test_release_1s_stored_predictor_is_written_back_as_it_was():
    files = json.loads(lzma.decompress((FIXTURES / "release-1" / "predictor.json.xz").read_bytes()))
    assert stored_predictor().artifact.to_files() == files


@pytest.mark.parametrize("step", [10, pytest.param(1, marks=pytest.mark.slow)])
def test_no_answer_moved_unnoticed(step):
    assert moved(frozen()[::step]) == [], "If that is meant, run `python tests/support/frozen.py --write`."


def test_a_moved_answer_is_noticed():
    call, ask, then = next(row for row in frozen() if row[2].get("decode_tps"))
    slower = then["decode_tps"] | {"value": then["decode_tps"]["value"] * 0.999}
    for changed in (
        {"decode_tps": slower},
        {"command": "other"},
        {"assumptions": [*then["assumptions"], ""]},
    ):
        assert len(moved([(call, ask, then | changed)])) == 1
