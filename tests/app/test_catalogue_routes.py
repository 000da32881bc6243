import pytest
from problems import fields_of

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
