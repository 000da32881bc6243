"""Every tag of Ollama's library, against what its own name and its listed size say.

The checks use arithmetic and regular expressions of their own, and nothing of the resolver's.
`pytest -s` shows how many tags resolve.
"""

import csv
import re
from pathlib import Path

import pytest

from tokcast import InputError, predict
from tokcast.models.catalogue import DATA_DIR

SCRAPED = Path(__file__).parents[4] / "shared" / "facts" / "ollama_tags.csv"
POPULAR_PULLS = 500_000
# Over a whole file, from llama.cpp's table for an 8B model.
BITS = {
    "Q4_0": 4.6,
    "Q4_K_M": 4.9,
    "Q5_K_M": 5.7,
    "Q6_K": 6.6,
    "Q8_0": 8.5,
    "F16": 16,
    "BF16": 16,
    "MXFP4": 4.8,
}
# These keep their per-layer embeddings at 16 bits, or a small model's tied table twice.
WIDE_TABLES = re.compile(
    r"gemma3n:|gemma4:(e|latest)|qwen3:(0.6|1.7)b|qwen:0.5b|gemma:2b|phi4-(mini-)?reasoning|llama-guard3:1b"
)
# Rows that are no multiple of 256 take a wider type than the quant's own.
ODD_ROWS = re.compile(r"nemotron-?(3|cascade)|opencoder:1.5b")
# The maker's line and version, where a tag starts with them.
LINE = re.compile(
    r"(llama|qwen|gemma|phi|olmo|falcon|starcoder|granite|exaone|lfm|glm)-?(\d(?:\.\d)?)(?![\d.])"
)


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def answers():
    found = []
    for row in rows(DATA_DIR / "ollama_tags.csv"):
        try:
            found.append((row, predict(model=row["tag"], device="8x H200", engine="ollama")))
        except InputError:
            found.append((row, None))
    return found


def faults_of(row, answer):
    tag, resolved = row["tag"], answer.resolved
    if resolved.model_name != tag:
        yield "name"
    if answer.command and not re.search(rf"ollama run {re.escape(tag)}(;|$|-tokcast)", answer.command):
        yield "command"
    weights_gb = float(row["size_gb"]) - float(row["projector_gb"] or 0)
    if not 0.92 < resolved.model_bytes / 1e9 / weights_gb < 1.08:
        yield "bytes"
    share = weights_gb / (resolved.params_b * BITS[resolved.quant] / 8)
    is_wider = resolved.params_b < 1 or ODD_ROWS.match(tag)
    if not 0.9 < share < (2.25 if WIDE_TABLES.match(tag) else 1.36 if is_wider else 1.17):
        yield f"parameters or quant ({share:.2f})"
    if (size := re.search(r":([\d.]+)([bm])\b", tag)) and tag != "internlm2:1m":
        named_b = float(size[1]) / (1000 if size[2] == "m" else 1)
        with_tower_b = resolved.params_b + float(row["projector_gb"] or 0) / 2
        if not 0.84 * resolved.params_b - 0.5 < named_b < 1.1 * with_tower_b + 0.3:
            yield "size"
    if line := LINE.match(tag):
        # Granite 3.0 to 3.3 share their dimensions and so one entry, as do Olmo 3 and 3.1.
        version = "3" if re.match("granite3|olmo-3", tag) else re.escape(line[2])
        if not re.match(rf"{line[1]}-?{version}(\.0)?(?![\d.])", resolved.model):
            yield "line"


def test_every_tag_is_answered_as_itself(answers):
    popular = [answer for row, answer in answers if int(row["pulls"]) >= POPULAR_PULLS]
    resolved = [(row, answer) for row, answer in answers if answer]
    print(
        f"\n{len(resolved)} of {len(answers)} tags; {sum(map(bool, popular))} of {len(popular)} popular ones"
    )
    assert len(resolved) == len(answers) > 600
    assert [
        (row["tag"], *faults) for row, answer in resolved if (faults := list(faults_of(row, answer)))
    ] == []


@pytest.mark.parametrize(
    ("tag", "other"),
    [
        ("devstral:latest", "devstral-2:123b"),
        ("llama3.2:1b", "llama3.2:1b-q4_K_M"),
        ("qwen2:7b", "qwen2.5:7b"),
    ],
)
def test_the_checks_notice_another_model(answers, tag, other):
    row = next(row for row, _ in answers if row["tag"] == tag)
    faults = set(faults_of(row, predict(model=other, device="8x H200", engine="ollama")))
    assert faults - {"name", "command"}


@pytest.mark.skipif(not SCRAPED.is_file(), reason="The scraped table is absent.")
def test_the_table_keeps_the_scraped_figures():
    def figures(path):
        return {row["tag"]: (float(row["size_gb"]), int(row["pulls"])) for row in rows(path)}

    assert figures(DATA_DIR / "ollama_tags.csv") == figures(SCRAPED)


def test_a_bare_name_on_ollama_is_its_latest_tag(answers):
    for row, answer in answers:
        name, _, variant = row["tag"].partition(":")
        if variant == "latest":
            bare = predict(model=name, device="8x H200", engine="ollama")
            is_same = (bare.resolved.model, bare.resolved.quant) == (
                answer.resolved.model,
                answer.resolved.quant,
            )
            assert is_same or any(row["tag"] in warning for warning in bare.warnings), name
