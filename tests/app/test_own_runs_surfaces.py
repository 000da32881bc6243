"""`own_runs` on every surface. What they do to a prediction is in tests/models/test_own_runs.py."""

import json

import pytest
from problems import fields_of

import tokcast
from tokcast.training.data.record import COLUMNS, Measurement

MACHINE = {"device": "RTX 4090"}
ASKED = MACHINE | {"model": "llama-3.1-8b"}


@pytest.fixture(scope="module")
def runs(predictor):
    """Of a machine at 60% of the typical speed."""
    return [
        {"model": model, "measured": {"decode_tps": round(0.6 * typical.decode_tps.value, 1)}}
        for model in ("qwen3-14b", "gemma-3-4b")
        for typical in [predictor.predict(MACHINE, model=model)]
    ]


def get(reader, path, fields, runs):
    return reader.get(path, params=fields | {"own_runs": json.dumps(runs)})


def test_every_surface_gives_the_same_answer(reader, cli, runs, tmp_path):
    body = ASKED | {"own_runs": runs}
    answer = reader.post("/predict", json=body).json()
    assert answer["own_runs"]["used"] == 2 and answer["own_runs"]["decode_ratio"] < 0.7
    assert get(reader, "/predict", ASKED, runs).json() == answer
    assert reader.post("/predict/batch", json={"requests": [ASKED, body]}).json()["results"][1] == answer
    assert tokcast.to_dict(tokcast.predict(tokcast.Request(**body), batch=None)) == answer
    (tmp_path / "runs.json").write_text(json.dumps(runs))
    for given in (json.dumps(runs), tmp_path / "runs.json"):
        words = ("predict", ASKED["model"], "--device", "RTX 4090", "--own-runs", given)
        assert json.loads(cli(*words, "--json").out) == answer
    assert "2 of 2 used" in cli(*words).out
    assert reader.post("/predict", json=ASKED | {"own_runs": []}).json()["own_runs"] is None


def test_the_command_line_takes_a_benchmark_file(cli, tmp_path):
    (path := tmp_path / "runs.csv").write_text("model,quant,decode tok/s\nqwen3-14b,Q4_K_M,60\n")
    words = ("predict", "llama-3.1-8b", "--device", "4090", "--own-runs", path, "--json")
    assert json.loads(cli(*words).out)["own_runs"]["decode_ratio"] < 0.8
    path.write_text("nothing here")
    status, _, err = cli(*words)
    assert status == 2 and "runs.csv" in err
    path.write_text("model,decode tok/s\n" + "".join(f"qwen3-14b,{60 + row}\n" for row in range(21)))
    assert "runs.csv holds 21 runs" in cli(*words).err
    path.write_text("model,decode tok/s\nzorblax,60\n")
    assert "`params_b`" in cli(*words).err  # the flag would describe the model that is asked about


@pytest.mark.parametrize("words", [("sweep", "qwen3-8b", "--over", "quant"), ("runnable", "--q", "llama-3")])
def test_a_table_says_that_it_is_for_the_machine(cli, runs, words):
    words += ("--device", "RTX 4090")
    assert "Own runs: 2 of 2 used, with decode -" in cli(*words, "--own-runs", json.dumps(runs)).out
    assert "Own runs" not in cli(*words).out


def test_a_bare_year_is_told_how_to_be_a_date(reader):
    assert "year-month-day" in reader.get("/predict", params=ASKED | {"as_of": 2029}).json()["detail"]


@pytest.mark.parametrize(
    ("path", "fields", "items"),
    [
        ("/sweep", ASKED | {"over": "quant"}, "points"),
        ("/capacity", ASKED, "points"),
        ("/runnable", MACHINE | {"q": "llama-3", "min_decode_tps": 30}, "options"),
    ],
)
def test_each_request_in_a_reply_gives_its_prediction(reader, runs, path, fields, items):
    found = get(reader, path, fields, runs).json()[items]
    assert len(found) > 2
    for item in found:
        assert item["prediction"]["own_runs"]["used"] == 2
        assert reader.post("/predict", json=item["request"]).json() == item["prediction"]


@pytest.mark.parametrize(
    ("path", "fields"), [("/sweep", ASKED), ("/capacity", ASKED), ("/runnable", MACHINE)]
)
def test_the_guide_reports_faulty_runs_and_those_set_aside(reader, runs, path, fields):
    assert fields_of(get(reader, path, fields, [runs[0] | {"model": "zorblax"}])) == ["own_runs.0.model"]
    warnings = get(reader, path, fields, [runs[0] | {"device": "3060"}]).json()["warnings"]
    assert any("set aside" in text for text in warnings)


def test_a_slower_machine_serves_fewer_users_and_runs_fewer_models(runs):
    for call, fields, count in ((tokcast.capacity, ASKED, "users"), (tokcast.runnable, MACHINE, "total")):
        typical, own = (call(fields, min_decode_tps=90, own_runs=given) for given in (None, runs))
        assert getattr(own, count) < getattr(typical, count)


def test_long_runs_do_not_make_a_long_list_huge(reader, runs):
    bulky = [run | {"model_path": "x" * 300, "ram": "64GB" + " " * 200 + "DDR5"} for run in runs] * 10
    answer = tokcast.runnable(MACHINE, own_runs=bulky)
    assert len(json.dumps([option.request for option in answer.options])) < 1.2 * 2**20
    assert len(answer.options) < answer.total and any("repeats `own_runs`" in w for w in answer.warnings)


def test_a_comparison_of_machines_refuses_them(reader, runs):
    assert fields_of(get(reader, "/recommend", {"model": "qwen3-8b"}, runs)) == ["own_runs"]
    assert fields_of(get(reader, "/sweep", ASKED | {"over": "device"}, runs)) == ["own_runs"]


def test_a_batch_limits_different_runs_and_not_repeated_ones(reader, runs):
    same = [ASKED | {"own_runs": runs * 10}] * 201
    assert len(reader.post("/predict/batch", json={"requests": same}).json()["results"]) == 201
    different = [item | {"threads": index + 1} for index, item in enumerate(same)]
    assert fields_of(reader.post("/predict/batch", json={"requests": different})) == ["requests"]


def test_the_badge_says_that_it_used_them(reader, runs):
    assert "own runs" in get(reader, "/badge.svg", ASKED, runs).text
    assert "own runs" not in reader.get("/badge.svg", params=ASKED).text


def test_a_check_takes_them_as_the_baseline(reader, predictor, runs):
    own_tps = predictor.predict(ASKED, own_runs=runs).decode_tps.value
    body = ASKED | {"measured": {"decode_tps": own_tps}}
    alone, based = (reader.post("/check", json=body | {"own_runs": given}).json() for given in (None, runs))
    assert alone["metrics"]["decode_tps"]["ratio"] < 0.7
    assert (based["metrics"]["decode_tps"]["ratio"], based["causes"]) == (1, [])

    sheet = f"model,decode tok/s\nllama-3.1-8b,{own_tps}\n"
    reply = reader.post("/check/file", params=MACHINE | {"own_runs": json.dumps(runs)}, content=sheet)
    (result,) = reply.json()["results"]
    assert result["prediction"]["own_runs"]["used"] == 2 and "own_runs" not in result["measurement"]


def test_they_stay_on_their_machine_when_the_checker_tries_another(predictor, runs):
    request = predictor.estimate_many([tokcast.Request(**ASKED, own_runs=runs)])[0].case.setup.request
    assert predictor.predict(request).own_runs.used == 2
    assert predictor.predict(request.replace(device="RTX 3060")).own_runs.used == 0


def test_no_record_holds_them(runs):
    assert "own_runs" not in COLUMNS
    with pytest.raises(tokcast.InputError, match="cannot hold `own_runs`"):
        Measurement.parse({"setup": ASKED | {"own_runs": runs}, "measured": {"decode_tps": 90}})


def test_openapi_describes_them(reader):
    document = reader.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    assert "measured" in schemas["OwnRun"]["required"] and "own_runs" not in schemas["OwnRun"]["properties"]
    (query,) = [p for p in document["paths"]["/predict"]["get"]["parameters"] if p["name"] == "own_runs"]
    assert query["schema"]["contentMediaType"] == "application/json"
