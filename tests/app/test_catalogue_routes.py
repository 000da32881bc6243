import random

import pytest
from problems import fields_of

from tokcast.models.errors import InputError

KINDS = [("devices", "id"), ("models", "id"), ("quants", "name")]


@pytest.mark.parametrize(("kind", "key"), KINDS)
def test_pages_hold_every_entry_once_with_its_source(reader, predictor, kind, key):
    catalogue, items = getattr(predictor.catalogue, kind), []
    while page := reader.get(f"/{kind}", params={"limit": 70, "offset": len(items)}).json()["items"]:
        items += page
    assert sorted(item[key] for item in items) == sorted(catalogue)
    assert reader.get(f"/{kind}").json()["total"] == len(catalogue)
    for item in items:
        assert (item["source"], item["basis"]) == (catalogue[item[key]].source, catalogue[item[key]].basis)


@pytest.mark.parametrize(
    ("kind", "q", "first"),
    [("devices", "4090", "rtx-4090"), ("models", "Qwen/Qwen3-8B", "qwen3-8b"), ("quants", "q4km", "Q4_K_M")],
)
def test_the_best_match_is_first(reader, kind, q, first):
    assert reader.get(f"/{kind}", params={"q": q}).json()["items"][0][dict(KINDS)[kind]] == first


@pytest.mark.parametrize("q", ["%", "(((", "\u202e", "\U0001d7d2", "9" * 300, "1e999b", "0x 0", " "])
@pytest.mark.parametrize("kind", dict(KINDS))
def test_any_text_is_a_search(reader, kind, q):
    page = reader.get(f"/{kind}", params={"q": q, "limit": 1000}).json()
    assert len(page["items"]) == page["total"]


@pytest.mark.parametrize(
    "bad", [{"limit": 0}, {"limit": 1001}, {"offset": -1}, {"q": "x" * 301}, {"page": 2}]
)
def test_bad_paging_names_its_field(reader, bad):
    assert fields_of(reader.get("/devices", params=bad)) == list(bad)


def offered(reader, kind, q=""):
    """Each entry, with the text that the page puts in its input when the entry is chosen."""
    page = reader.get(f"/{kind}", params={"q": q, "limit": 1000}).json()
    assert page["total"] <= 1000
    return list(zip(page["items"], page["completions"], strict=True))


def meaning(resolve, text):
    try:
        return resolve(text)
    except InputError as error:
        return str(error)


@pytest.mark.parametrize(("q", "count"), [("", 1), ("2x", 2)])
def test_every_device_that_is_offered_comes_back_as_itself(reader, predictor, q, count):
    def units(text):
        return [unit.device.id for unit in predictor.names.devices(text).units]

    found = offered(reader, "devices", f"{q} RTX" if q else "")
    assert len(found) > 50
    assert [
        (text, meaning(units, text)) for item, text in found if meaning(units, text) != [item["id"]] * count
    ] == []
    assert [text for _, text in found if "," in text] == []  # a list of devices is split at commas


def test_every_cpu_that_is_offered_comes_back_as_itself(reader, predictor):
    def cpu(text):
        return predictor.names.cpu(text).units[0].device.id

    found = [(item["id"], text) for item, text in offered(reader, "devices") if item["kind"] == "cpu"]
    assert found
    assert [(text, meaning(cpu, text)) for wanted, text in found if meaning(cpu, text) != wanted] == []


def test_every_model_and_quant_that_is_offered_comes_back_as_itself(reader, predictor):
    names = predictor.names
    assert [
        text for item, text in offered(reader, "models") if names.model(text).shape.id != item["id"]
    ] == []
    quants = [item["name"] for item in reader.get("/quants", params={"limit": 1000}).json()["items"]]
    assert [name for name in quants if names.quant(name).quant.name != name] == []


@pytest.mark.parametrize("kind", ["devices", "models"])
def test_what_is_offered_for_a_name_being_typed_comes_back_as_itself(reader, predictor, kind):
    def entry(text):
        names = predictor.names
        return (
            [names.model(text).shape.id]
            if kind == "models"
            else [u.device.id for u in names.devices(text).units]
        )

    rng, wrong = random.Random(0), []
    for _, name in rng.sample(offered(reader, kind), 120):
        typed = name[: rng.randint(2, len(name))]
        for item, text in offered(reader, kind, typed)[:7]:
            if meaning(entry, text) != [item["id"]]:
                wrong.append((typed, text, item["id"], meaning(entry, text)))
    assert wrong == []
