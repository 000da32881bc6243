"""`tokcast check` with a typed speed or a sentence, and what it says of lines that it could not read."""

import json
import sys

import pytest
from workbooks import xlsx

from tokcast.app.cli.flags import with_flags
from tokcast.models.request import Measured

RIG = {"model": "qwen3-8b", "quant": "Q4_K_M", "device": "RTX 3060 12GB"}
FLAGS = [word for name, value in RIG.items() for word in (f"--{name}", value)]
NORMAL, SLOW, FAR_TOO_SLOW, IMPOSSIBLE = 60, 36, 12, 900  # made up, in tok/s


@pytest.fixture
def sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*speeds, name="runs.csv"):
        rows = [f"row-{at},{','.join(RIG.values())},{speed}" for at, speed in enumerate(speeds, 1)]
        (tmp_path / name).write_text("\n".join(["external_id,model,quant,device,decode_tps", *rows]))
        return name

    return write


def unwrapped(text):
    return " ".join(text.split())


class TestTyped:
    def test_every_figure_is_a_flag_and_the_json_is_the_routes(self, cli, reader, monkeypatch):
        monkeypatch.setattr(sys, "stdin", object())  # reading it would fail
        measured = dict(zip(Measured.model_fields, [60, 60, 50, 1800, 300, 5.5], strict=True))
        figures = [
            word for name, value in measured.items() for word in (f"--{name.replace('_', '-')}", value)
        ]
        status, out, _ = cli("check", *FLAGS, *figures, "--json")
        body = RIG | {"measured": measured}
        assert status == 0
        assert json.loads(out) == [
            reader.post("/check", json=body).json() | {"measurement": body, "line": None, "sheet": None}
        ]

    @pytest.mark.parametrize(
        ("speed", "last_line", "has_causes"),
        [
            (NORMAL, "1 plausible.", False),
            (SLOW, "1 plausible but slow.", True),
            (FAR_TOO_SLOW, "1 suspicious.", True),
        ],
    )
    def test_the_answer_comes_first_and_each_cause_has_its_fix(
        self, cli, reader, speed, last_line, has_causes
    ):
        reply = reader.post("/check", json=RIG | {"measured": {"decode_tps": speed}}).json()
        status, out, _ = cli("check", *FLAGS, "--decode-tps", speed)
        assert (status, out.splitlines()[-1], bool(reply["causes"])) == (0, last_line, has_causes)
        assert unwrapped(out).startswith(with_flags(reply["standing"]))
        fixes = [with_flags(cause["fix"]).replace("`", '"') for cause in reply["causes"]]
        assert all(f"Fix: {fix}" in unwrapped(out) for fix in fixes)
        assert max(map(len, out.splitlines())) <= 80

    def test_the_quant_is_named_once_and_a_command_never(self, cli):
        flags = ["--model", "llama 7B Q4_0", "--device", "RTX 4090", "--decode-tps", 150]
        assert "In the command" in cli("check", *flags, "--json").out
        out = cli("check", *flags).out
        assert "llama 7B Q4_0 on rtx-4090" in out
        assert "command" not in out
        assert " \n" not in out

    def test_reservations_are_printed(self, cli):
        out = cli("check", *FLAGS, "--peak-vram-gib", 6).out
        assert "Reservations:" in out
        assert out.endswith("1 plausible with reservations.\n")

    def test_own_runs_are_its_baseline(self, cli):
        own = '[{"model": "qwen3-8b", "measured": {"decode_tps": 45}}]'
        replies = [
            cli("check", *FLAGS, "--decode-tps", 45, "--json", *more).out
            for more in ([], ["--own-runs", own])
        ]
        usual, mine = (json.loads(reply)[0]["metrics"]["decode_tps"]["predicted"] for reply in replies)
        assert mine < 0.9 * usual

    @pytest.mark.parametrize("speed", ["fast", "0", "nan"])
    def test_a_bad_figure_is_named(self, cli, speed):
        status, out, err = cli("check", *FLAGS, "--decode-tps", speed)
        assert (status, out) == (2, "")
        assert err.startswith("error: decode_tps: ")

    def test_it_is_checked_beside_files(self, cli, sheet):
        out = cli("check", sheet(NORMAL, NORMAL), *FLAGS, "--decode-tps", IMPOSSIBLE).out
        assert out.endswith("2 plausible, 1 impossible.\n")


class TestSentence:
    @pytest.mark.parametrize(
        ("arguments", "verdict"),
        [
            (["I get 500 tok/s on Llama 3.1 70B Q4_K_M with a single RTX 3090"], "impossible"),
            (["60 tokens per second with Qwen3 8B on an RTX 3060 12GB, using llama.cpp"], "plausible"),
            (["60 t/s", *FLAGS], "plausible"),
        ],
    )
    def test_it_stands_for_a_file(self, cli, arguments, verdict):
        status, out, _ = cli("check", *arguments, "--json")
        assert (status, [run["verdict"] for run in json.loads(out)]) == (0, [verdict])

    @pytest.mark.parametrize(
        "path", ["my runs", "60 tps.csv", "old/60 tps", "./60 tps", "/no/60 tps", "60tps"]
    )
    def test_a_mistyped_path_is_reported_as_missing(self, cli, tmp_path, monkeypatch, path):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "old").mkdir()
        assert cli("check", path, *FLAGS) == (2, "", f"error: {path}: No such file or directory.\n")

    def test_a_file_of_that_name_is_read(self, cli, sheet):
        assert cli("check", sheet(IMPOSSIBLE, name="60 tps"), *FLAGS).out.endswith("1 impossible.\n")

    def test_without_quotes_it_asks_for_them(self, cli):
        status, _, err = cli("check", "I", "get", "60", "tok/s")
        assert (status, err.count("\n"), "in quotes" in err) == (2, 1, True)


class TestFiles:
    def test_the_last_line_counts_all_that_was_not_read(self, cli, sheet):
        files = [sheet(NORMAL, "fast", SLOW), "absent.csv", sheet(NORMAL, "quick", name="more.csv")]
        last_line = "2 plausible, 1 plausible but slow; 1 file and 2 lines could not be read."
        assert cli("check", *files).out.splitlines()[-1] == last_line
        assert cli("check", *files, "--json").err.splitlines()[-1] == last_line

    def test_each_run_names_its_line_and_id(self, cli, sheet, monkeypatch):
        monkeypatch.setenv("COLUMNS", "160")
        out = cli("check", sheet(*[NORMAL] * 5, IMPOSSIBLE)).out
        assert all(f"(line {at + 1}, id row-{at})" in out for at in range(1, 7))
        assert "#6 (line 7, id row-6) impossible" in out

    def test_a_workbooks_run_names_its_row_and_sheet(self, cli, tmp_path):
        path = tmp_path / "runs.xlsx"
        rows = {"May": NORMAL, "June": IMPOSSIBLE}.items()
        path.write_bytes(xlsx({name: [[*RIG, "decode_tps"], [*RIG.values(), tps]] for name, tps in rows}))
        assert '#2 (row 2 of "June") impossible' in cli("check", path).out

    def test_a_slow_run_is_called_slow_and_a_fix_is_given_once(self, cli, sheet):
        out = unwrapped(cli("check", sheet(*[NORMAL] * 5, SLOW, SLOW - 1)).out)
        assert "#6 (line 7, id row-6) plausible but slow: Decode is slow" in out
        fixes = [text[:60] for text in out.split("Fix: ")[1:]]
        assert len(fixes) == len(set(fixes)) > 0

    @pytest.mark.parametrize(
        ("speeds", "flags", "strict", "require_all"),
        [
            ([NORMAL, SLOW], [], 0, 0),
            ([NORMAL, "fast"], [], 0, 1),
            ([NORMAL], ["--backend", "metal"], 0, 1),
            ([NORMAL], [*FLAGS, "--peak-vram-gib", 6], 0, 1),
            ([NORMAL, IMPOSSIBLE], [], 1, 1),
            ([IMPOSSIBLE], ["absent.csv"], 2, 2),
        ],
    )
    def test_exit_statuses(self, cli, sheet, speeds, flags, strict, require_all):
        statuses = [
            cli("check", sheet(*speeds), *flags, gate).status for gate in ("--strict", "--require-all")
        ]
        assert statuses == [strict, require_all]
