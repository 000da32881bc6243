import json

import pytest
from frozen import FIXTURES, answer, differences, frozen, moved

SPEEDS = json.loads((FIXTURES / "release-1" / "speeds.json").read_text())


def test_release_1s_stored_predictor_means_what_it_meant():
    """Never rewrite these. A stored factor, trait or feature that changes its meaning needs a new format."""
    assert len(SPEEDS) > 100
    assert [found for ask, then in SPEEDS for found in differences(answer("predict", ask), then)] == []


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
