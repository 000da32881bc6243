"""The names that contributors typed, against the ids that the corpus gives them."""

import csv
import json
from functools import cache
from pathlib import Path

import tokcast.training
from tokcast.models.errors import UnknownNameError
from tokcast.models.names import Ram, parse_ram

TARGET = 0.95


@cache
def corpus_rows():
    rows = []
    for path in sorted((Path(tokcast.training.__file__).parent / "corpus").glob("*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            rows += [
                row | json.loads(row["details"] or "{}") for row in csv.DictReader(file) if "details" in row
            ]
    return rows


def report(kind, outcomes):
    """A name is right only where every row that uses it is. `pytest -s` shows the figures."""
    refused = {name for name, outcome in outcomes if outcome is None}
    wrong = {name for name, outcome in outcomes if outcome is False}
    total = len({name for name, _ in outcomes})
    print(f"\n{kind}: {total} names\n{len(refused)} refused: {sorted(refused)}")
    print(f"{len(wrong)} wrong: {sorted(wrong)}")
    assert total > 500
    assert 1 - len(refused | wrong) / total >= TARGET
    assert len(wrong) / total <= 0.01


def test_model_names(names):
    models, outcomes = names.catalogue.models, []
    for text, label in {(row.get("model_label"), row["model"]) for row in corpus_rows()}:
        if text and label in models:
            try:
                outcomes.append((text, names.model(text).shape.same_shape_as == models[label].same_shape_as))
            except UnknownNameError:
                outcomes.append((text, None))
    report("models", outcomes)


def test_device_names(names):
    outcomes = []
    for text, label, memory in {
        (row.get("device_label"), row["device"], row.get("device_memory_gb")) for row in corpus_rows()
    }:
        if text and label in names.catalogue.devices:
            try:
                units = names.devices(text, float(memory) if memory else None).units
                outcomes.append((text, [unit.device.id for unit in units] == [label]))
            except UnknownNameError:
                outcomes.append((text, None))
    report("devices", outcomes)


def test_every_ram_description_is_understood():
    texts = {row["ram"] for row in corpus_rows() if row.get("ram")}
    assert len(texts) > 100
    for text in texts:
        ram = parse_ram(text)
        assert ram != Ram(), text
        assert (ram.size_gb is not None, ram.generation is not None) == ("B" in text, "DDR" in text), text
