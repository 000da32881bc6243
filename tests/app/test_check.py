"""The checker over HTTP and on the command line."""

import io
import json
import sys
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[3] / "shared" / "samples"
RUN = {"model": "llama-3.1-8b", "quant": "Q4_K_M", "device": "RTX 4090"}
FAST = RUN | {"measured": {"decode_tps": 400}}
SHEET = (
    "model,quant,decode tok/s\nllama-3.1-8b,Q4_K_M,140\nllama-3.1-8b,Q4_K_M,fast\nllama-3.1-8b,Q4_K_M,400\n"
)


@pytest.fixture
def sheet(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text(SHEET)
    return path


def verdicts(results):
    return [result["verdict"] for result in results]


class TestRoutes:
    def test_one_run(self, reader):
        body = reader.post("/check", json=FAST).json()
        assert body["verdict"] == "impossible"
        assert body["causes"][0].keys() == {"code", "message", "fix"}
        assert body["metrics"]["decode_tps"]["measured"] == 400
        assert body["prediction"] == reader.post("/predict", json=RUN).json()

    def test_a_localmaxxing_body_is_read_alone_and_in_a_batch(self, reader):
        hardware = {"hwClass": "DISCRETE_GPU", "gpuName": "RTX 4090"}
        body = {"hfId": "meta-llama/Llama-3.1-8B", "hardware": hardware, "tokSOut": 400}
        body |= {"engineName": "llama.cpp", "quantization": "Q4_K_M"}
        alone = reader.post("/check", json=body).json()
        assert (alone["verdict"], alone["prediction"]["resolved"]["device"]) == ("impossible", "rtx-4090")
        batch = reader.post("/check/batch", json={"requests": [body | {"tokSOut": "fast"}, body]}).json()
        assert "error" in batch["results"][0] and batch["results"][1] == alone

    def test_unknown_hardware_is_an_answer(self, reader):
        reply = reader.post("/check", json=FAST | {"device": "Zork 9000"})
        assert (reply.status_code, reply.json()["verdict"]) == (200, "unverifiable")

    @pytest.mark.parametrize("measured", [None, {}, {"decode_tps": -1}, {"decode_tps": True}, {"speed": 3}])
    def test_bad_figures_are_refused_by_name(self, reader, measured):
        reply = reader.post("/check", json=RUN | {"measured": measured})
        assert reply.status_code == 422
        assert reply.json()["errors"][0]["field"].startswith("measured")

    def test_a_batch_answers_around_its_bad_items(self, reader):
        requests = [FAST, RUN, RUN | {"measured": {}}, {"measured": {"ttft_ms": 9}}]
        good, unparsed, empty, unnamed = reader.post("/check/batch", json={"requests": requests}).json()[
            "results"
        ]
        assert good == reader.post("/check", json=FAST).json()
        assert unparsed.keys() == empty.keys() == {"error"}
        assert unnamed["verdict"] == "unverifiable"

    @pytest.mark.parametrize(
        "sent",
        [
            {"content": SHEET, "params": {"device": "RTX 4090"}},
            {"content": SHEET.encode("utf-16"), "params": {"gpu": "RTX 4090"}},
            {"files": {"file": ("runs.csv", SHEET)}, "params": {"device": "RTX 4090"}},
            {"files": {"file": (None, SHEET)}, "data": {"device": "RTX 4090"}},
        ],
    )
    def test_a_file(self, reader, sent):
        body = reader.post("/check/file", **sent).json()
        assert verdicts(body["results"]) == ["plausible", "impossible"]
        assert [(n["line"], n["kind"]) for n in body["notices"] if n["kind"] != "assumed"] == [
            (3, "unreadable")
        ]
        assert [(r.pop("line"), r.pop("sheet")) for r in body["results"]] == [(2, None), (4, None)]
        result = body["results"][1]
        assert reader.post("/check", json=result.pop("measurement")).json() == result

    @pytest.mark.parametrize(
        ("sent", "field"),
        [
            ({"content": ""}, "file"),
            ({"content": "Dear diary"}, "file"),
            ({"files": {"upload": ("runs.csv", SHEET)}}, "file"),
            ({"files": [("file", ("a", SHEET)), ("file", ("b", SHEET))]}, "file"),
            ({"content": SHEET, "params": {"devise": "RTX 4090"}}, "devise"),
        ],
    )
    def test_a_bad_upload_is_refused_by_name(self, reader, sent, field):
        reply = reader.post("/check/file", **sent)
        assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, field)

    @pytest.mark.parametrize("media_type", ["multipart/form-data", "multipart/form-data; boundary=x"])
    def test_a_broken_form_is_the_caller_s_error(self, reader, media_type):
        reply = reader.post("/check/file", content=SHEET, headers={"content-type": media_type})
        assert 400 <= reply.status_code < 500
        assert reply.json()["errors"]

    def test_a_run_that_cannot_be_predicted_keeps_its_place(self, reader):
        reply = reader.post("/check/file", content=SHEET, params={"device": "RTX 4090", "backend": "metal"})
        assert verdicts(reply.json()["results"]) == ["unverifiable"] * 2
        assert "metal runs on Apple" in reply.json()["results"][0]["message"]


class TestCommand:
    def test_json_is_the_route_s_results(self, cli, reader, sheet):
        status, out, err = cli("check", sheet, "--device", "RTX 4090", "--json")
        assert status == 0
        assert json.loads(out) == reader.post("/check/file?device=RTX 4090", content=SHEET).json()["results"]
        assert "line 3" in err

    def test_the_table_gives_verdicts_and_questions(self, cli, sheet):
        status, out, _ = cli("check", sheet, "--device", "RTX 4090")
        assert status == 0
        assert all(
            text in out for text in ("#2 (line 4) impossible", "speculative_decoding", "1 plausible, 1 imp")
        )
        assert max(map(len, out.splitlines())) <= 80

    def test_strict_fails_only_on_a_flagged_run(self, cli, sheet):
        assert cli("check", sheet, "--device", "RTX 4090", "--strict").status == 1
        status, out, _ = cli("check", sheet, "--strict")
        assert status == 0
        assert "--device" in out

    @pytest.mark.parametrize("names", [["-"], []])
    def test_standard_input(self, cli, monkeypatch, names):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(FAST).encode())))
        assert verdicts(json.loads(cli("check", *names, "--json").out)) == ["impossible"]

    def test_an_unreadable_file_exits_2_and_the_others_are_checked(self, cli, sheet, tmp_path):
        (tmp_path / "note.txt").write_text("Dear diary")
        paths = [tmp_path / "absent", tmp_path / "note.txt", tmp_path, sheet]
        status, out, err = cli("check", *paths, "--device", "RTX 4090", "--json", "--strict")
        assert (status, len(json.loads(out)), err.count("error: ")) == (2, 2, 3)
        assert cli("check", paths[0], "--json")[:2] == (2, "")

    def test_a_bad_flag_is_reported_once(self, cli, sheet):
        status, _, err = cli("check", sheet, sheet, "--batch", "0")
        assert (status, err.count("batch")) == (2, 1)

    def test_a_submitter_s_text_stays_text(self, cli, tmp_path):
        path = tmp_path / "run.json"
        path.write_text(json.dumps(FAST | {"model": "[red]x\x1b]0;title\x07[/y]"}))
        status, out, _ = cli("check", path)
        assert status == 0
        assert "[red]x" in out
        assert not {"\x1b", "\x07"} & set(out)

    @pytest.mark.skipif(not SAMPLES.exists(), reason="The sample files are not part of the project.")
    def test_no_sample_run_is_called_impossible(self, cli):
        skipped = ("ORIGIN.txt", "FIELDS.md")
        tools = ("aiperf", "llama", "llmfit", "local", "mlx", "ollama", "primary", "sglang", "vllm")
        paths = [p for tool in tools for p in SAMPLES.glob(f"{tool}*/*") if p.name not in skipped]
        status, out, _ = cli("check", *paths, "--json")
        found = verdicts(json.loads(out))
        assert status == 0
        assert "impossible" not in found
        assert found.count("plausible") > 10 * found.count("suspicious")
