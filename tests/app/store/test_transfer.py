import csv
import io
import json
import random
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import Engine, event
from stores import distinct_runs, run

from tokcast.app.store.keys import ScopeRequest
from tokcast.app.store.store import Store
from tokcast.app.store.submissions import Filter, Review

PRIMARY = Path(__file__).parents[4] / "shared" / "samples" / "primary"
PIECES = [
    "=1+1",
    "+cmd",
    "-2",
    "@SUM(A1)",
    ";=2",
    '"',
    "'",
    ",",
    "\n",
    "\r\n",
    "\t",
    "\x1b[0m",
    "é",
    "🙂",
    "\\",
    " ",
]
HEADER = {
    **{"general.architecture": "llama", "llama.block_count": 32, "llama.embedding_length": 4096},
    **{"llama.feed_forward_length": 11008, "llama.attention.head_count": 32, "llama.vocab_size": 32000},
}
MAMBA = {
    "model_type": "mamba",
    "hidden_size": 768,
    "num_hidden_layers": 24,
    "vocab_size": 50280,
    "state_size": 16,
}
CORRECTIONS = [{"measured": {"decode_tps": 150}, "reason": "=1+1"}, {"note": "No part of an id."}]


def write_runs(path, bodies):
    path.write_text("".join(json.dumps(body) + "\n" for body in bodies))
    return path


@pytest.fixture
def filled(client, submitter, store):
    """Submissions in each state, with awkward text wherever text can go."""
    rng = random.Random(0)

    def text():
        return "".join(rng.choices(PIECES, k=3)) + "x"

    bodies = [run(rng.choice([1, 30]), contributor=text(), machine=text(), note=text()) for _ in range(40)]
    bodies += [run(machine=name, external_id=name) for name in ("007", "1e3", "-2", text())]
    bodies += [run() | {"model": text(), "device": text()} for _ in range(10)]
    bodies += [run() | {"hf_config": MAMBA | {"time_step_limit": [0, float("inf")]}, "batch": 2}]
    bodies += [run() | {"model": "Zorb", "gguf_metadata": HEADER}]
    reply = client.post("/submissions", content=json.dumps({"requests": bodies}), headers=submitter).json()
    assert reply["stored"] == len(bodies)
    for result in reply["results"][::3]:
        store.submissions.review([result["id"]], "rejected", Review(reason=text()), "local")
    sender = store.submissions.get(reply["results"][0]["id"]).sender
    store.keys.set_scope(sender, ScopeRequest(scope="site"))
    for each, change in zip([*store.submissions.each(Filter(status="pending"))], CORRECTIONS, strict=False):
        client.post(f"/submissions/{each.id}/correct", json=change, headers=submitter).raise_for_status()
    return list(store.submissions.each())


@pytest.mark.parametrize("format", ["jsonl", "json", "csv"])
def test_an_export_reads_back_whole(either_database, filled, cli, tmp_path, monkeypatch, format):
    path = tmp_path / f"export.{format}"
    assert cli("export", path).status == 0
    assert cli("export", "--format", format).out == path.read_text(encoding="utf-8")
    assert json.loads(cli("import", path, "--json").out)[0]["duplicates"] == len(filled)

    monkeypatch.setenv("TOKCAST_DATABASE_URL", other := f"sqlite:///{tmp_path}/other.db")
    assert cli("import", path).status == 0
    with closing(Store(other)) as restored:
        assert list(restored.submissions.each()) == filled
    assert {each.status for each in filled} == {"accepted", "pending", "rejected", "corrected"}


def test_exported_csv_holds_no_formula(filled, client, admin, cli):
    text = client.get("/admin/export?format=csv", headers=admin).text
    assert text == cli("export", "--format", "csv").out
    assert "=1+1" in text
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]


@pytest.mark.parametrize("format", ["jsonl", "json", "csv"])
def test_an_empty_export_reads_back(cli, tmp_path, format):
    cli("export", "-o", path := tmp_path / f"export.{format}")
    outcome = cli("import", path)
    assert (outcome.status, "stored 0 runs" in outcome.out) == (0, True)


def test_recheck_ignores_the_reviews_in_a_file(filled, cli, tmp_path, monkeypatch):
    cli("export", path := tmp_path / "export.jsonl", "--status", "rejected")
    path.write_text(path.read_text().replace('"status":"rejected"', '"status":"splendid"'))
    monkeypatch.setenv("TOKCAST_DATABASE_URL", f"sqlite:///{tmp_path}/other.db")
    assert "line 1 is damaged" in cli("import", path).err
    (intake,) = json.loads(cli("import", path, "--recheck", "--json").out)
    assert {result["status"] for result in intake["results"]} == {"accepted", "pending"}


def test_a_run_judged_afresh_does_not_come_back_beside_its_correction(filled, cli, tmp_path, monkeypatch):
    cli("export", path := tmp_path / "export.jsonl")
    monkeypatch.setenv("TOKCAST_DATABASE_URL", f"sqlite:///{tmp_path}/other.db")
    (intake,) = json.loads(cli("import", path, "--recheck", "--json").out)
    corrected = [line for line, each in enumerate(filled, 1) if each.status == "corrected"]
    assert [notice["line"] for notice in intake["notices"] if notice["kind"] == "skipped"] == corrected
    others = [line for line in range(1, len(filled) + 1) if line not in corrected]
    assert [result["line"] for result in intake["results"]] == others


def test_one_unreadable_file_stores_none_of_them(cli, store, tmp_path):
    good = write_runs(tmp_path / "good.jsonl", [run()])
    (tmp_path / "poem.txt").write_text("No benchmark here.")
    for name in ("poem.txt", "missing.txt", ""):
        outcome = cli("import", good, tmp_path / name)
        assert (outcome.status, "Nothing was stored" in outcome.err) == (2, True)
    assert not list(store.submissions.each())


def test_flags_fill_only_what_a_file_leaves_out(cli, store, tmp_path):
    bare = {name: value for name, value in run().items() if name != "device"}
    bodies = [bare, run(contributor="own", device="rtx-3090"), bare | {"contributor": "x" * 400}]
    outcome = cli(
        "import", write_runs(tmp_path / "runs", bodies), "--device", "4090", "--contributor", "given"
    )
    assert "stored 2 runs (2 accepted); 1 unreadable row" in outcome.out
    assert "line 3: contributor" in outcome.err
    stored = [(each.contributor, each.device) for each in store.submissions.each()]
    assert stored == [("given", "rtx-4090"), ("own", "rtx-3090")]


def test_a_row_that_contradicts_itself_is_kept_for_review(cli, store, tmp_path):
    cli("import", write_runs(tmp_path / "runs", [run() | {"device": "2x 3090", "device_count": 3}]))
    (stored,) = store.submissions.each()
    assert (stored.status, stored.verdict) == ("pending", "unverifiable")
    assert "device_count" in stored.message


def test_a_large_import_is_a_few_statements_in_one_transaction(either_database, cli, store, tmp_path):
    store.keys.all()
    statements, commits = [], []
    listeners = {"before_cursor_execute": lambda *call: statements.append(call[2]), "commit": commits.append}
    for name, listener in listeners.items():
        event.listen(Engine, name, listener)
    try:
        runs = distinct_runs(1200)
        outcome = cli("import", write_runs(tmp_path / "runs", runs + runs[:10]))
    finally:
        for name, listener in listeners.items():
            event.remove(Engine, name, listener)
    assert "stored 1,200 runs (1,200 accepted); 10 duplicates" in outcome.out
    assert len(commits) == 1
    assert sum("submissions" in statement for statement in statements) == 6


def test_a_failed_export_keeps_the_earlier_file(cli, tmp_path, monkeypatch):
    (path := tmp_path / "export.csv").write_text("earlier")
    monkeypatch.setenv("TOKCAST_DATABASE_URL", f"sqlite:///{path}/impossible.db")
    assert cli("export", path).status == 2
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "earlier")]


@pytest.mark.skipif(not PRIMARY.is_dir(), reason="The sample files are not here.")
def test_real_files_import_and_read_back(either_database, cli, store, tmp_path, monkeypatch):
    intakes = json.loads(cli("import", *sorted(PRIMARY.iterdir()), "--json").out)
    assert all(intake["stored"] for intake in intakes)
    cli("export", path := tmp_path / "export.csv")
    monkeypatch.setenv("TOKCAST_DATABASE_URL", other := f"sqlite:///{tmp_path}/other.db")
    cli("import", path)
    with closing(Store(other)) as restored:
        assert list(restored.submissions.each()) == list(store.submissions.each())
