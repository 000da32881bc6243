import dataclasses
import json
import random

import pytest
from stores import NEW_DEVICE, SETUP, eventually

from tokcast.app.settings import Settings
from tokcast.app.snapshot import current_snapshot
from tokcast.app.store.entries import DeviceRequest, ModelRequest, try_out
from tokcast.app.store.entry_files import read_entries
from tokcast.models.catalogue import DATA_DIR, shipped_catalogue
from tokcast.models.errors import InputError
from tokcast.models.predictor import Predictor

CONFIG = {
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_attention_heads": 32,
    "num_hidden_layers": 32,
    "vocab_size": 32000,
}
DEVICE_FLAGS = ["--name", "Acme Falcon", "--bandwidth-gbs", 900, "--memory-gb", "32,16"]


def test_a_checked_file_keeps_an_added_device_beside_a_given_one(cli, tmp_path):
    assert cli("catalogue", "add-device", "acme-falcon", *DEVICE_FLAGS).status == 0
    (file := tmp_path / "runs.csv").write_text(
        "model,device,decode_tps\nqwen3-8b,Acme Falcon,90\nqwen3-8b,,90"
    )
    results = json.loads(cli("check", file, "--device", "RTX 3090", "--json").out)
    assert [each["prediction"]["resolved"]["device"] for each in results] == ["acme-falcon", "rtx-3090"]


def test_a_running_server_follows_an_added_and_removed_device(either_database, client, cli):
    def predict():
        return client.get("/predict", params=SETUP | {"device": "acme falcon"})

    etag = client.get("/predict", params=SETUP).headers["etag"]
    assert predict().status_code == 422
    outcome = cli("catalogue", "add-device", "acme-falcon", *DEVICE_FLAGS)
    assert "prefill speed is a guess" in outcome.err
    eventually(lambda: predict().status_code == 200)
    assert predict().json()["resolved"]["bandwidth_gbs"] == 900
    assert client.get("/predict", params=SETUP).headers["etag"] != etag
    assert "16 GB or 32 GB" in cli("catalogue", "list").out
    assert cli("predict", "llama-2-7b", "--device", "acme-falcon").status == 0

    assert cli("catalogue", "remove", "acme-falcon").status == 0
    eventually(lambda: predict().status_code == 422)
    assert client.get("/predict", params=SETUP).headers["etag"] == etag
    assert cli("catalogue", "remove", "acme-falcon").status == 2


def test_a_given_name_does_not_replace_an_added_model(client, admin, cli, tmp_path):
    client.post("/admin/models", json={"id": "acme-falcon", "params_b": 7}, headers=admin)
    table, given = "model,gpu,tok/s\nacme-falcon,RTX 4090,150\n", {"model": "qwen3-8b"}
    (checked,) = client.post("/check/file", content=table, params=given).json()["results"]
    assert checked["measurement"]["model"] == "acme-falcon"
    assert client.post("/submissions", content=table, params=given, headers=admin).json()["notices"] == []
    (tmp_path / "runs.csv").write_text(table)
    (imported,) = json.loads(cli("import", tmp_path / "runs.csv", "--model", "qwen3-8b", "--json").out)
    assert imported["notices"] == []


def test_a_name_that_means_another_device_is_pointed_out(store):
    added = store.entries.add(DeviceRequest.parse(NEW_DEVICE | {"name": "RTX 3090"}))
    assert '"RTX 3090" does not resolve to acme-falcon' in added.notes[-1]
    assert "resolve" not in " ".join(store.entries.add(DeviceRequest.parse(NEW_DEVICE)).notes)


def test_a_shipped_entry_can_be_replaced_and_comes_back(client, admin):
    def bandwidth_gbs():
        return client.post("/predict", json=SETUP).json()["resolved"]["bandwidth_gbs"]

    before = bandwidth_gbs()
    reply = client.post("/admin/devices", json=NEW_DEVICE | {"id": "rtx-4090"}, headers=admin).json()
    assert "replaces" in reply["notes"][-1]
    assert bandwidth_gbs() == 900
    assert client.delete("/admin/models/rtx-4090", headers=admin).status_code == 404
    assert client.delete("/admin/devices/rtx-4090", headers=admin).status_code == 200
    assert bandwidth_gbs() == before


def test_a_model_from_its_config(either_database, cli, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    cli(
        "catalogue",
        "add-model",
        "acme-7b",
        "--hf-config",
        tmp_path / "config.json",
        "--hf-id",
        "acme/Acme-7B",
    )
    predictor = current_snapshot(Settings()).predictor
    added, known = (predictor.predict(SETUP | {"model": name}) for name in ("acme/Acme-7B", "llama-2-7b"))
    assert added.resolved.model == "acme-7b"
    assert added.fit.kv_cache_gib == known.fit.kv_cache_gib
    assert added.resolved.params_b == pytest.approx(known.resolved.params_b, rel=1e-3)


@pytest.mark.parametrize(
    ("table", "body", "field"),
    [
        *(
            ("devices", NEW_DEVICE | {"id": bad}, "id")
            for bad in ("../x", "A", "a b", "<b>", "a\n", "a" * 81)
        ),
        *(
            ("devices", NEW_DEVICE | {"bandwidth_gbs": n}, "bandwidth_gbs")
            for n in (0, -1, "nan", "inf", True)
        ),
        ("devices", NEW_DEVICE | {"memory_gb": []}, "memory_gb"),
        ("devices", NEW_DEVICE | {"memory_gb": [8, "nan"]}, "memory_gb.1"),
        ("devices", NEW_DEVICE | {"architecture": "a|b"}, "architecture"),
        ("devices", NEW_DEVICE | {"name": "a\x1b[2J"}, "name"),
        ("models", {"id": "m"}, "hf_config"),
        ("models", {"id": "m", "hf_config": {"hidden_size": -1}}, "hf_config"),
        ("models", {"id": "m", "params_b": 7, "active_params_b": 8}, "active_params_b"),
        ("models", {"id": "m", "params_b": 7, "dimensions": {"layers": 0}}, "layers"),
        ("models", {"id": "m", "params_b": 7, "dimensions": {"layers": 2.5}}, "layers"),
        ("models", {"id": "m", "params_b": 7, "dimensions": {"swa_layers": 999}}, "swa_layers"),
        ("models", {"id": "m", "params_b": 7, "dimensions": {"legs": 4}}, "dimensions"),
        ("models", {"id": "m", "params_b": 7, "native_quant": "splendid"}, "id"),
    ],
)
def test_a_bad_entry_names_its_field(either_database, client, admin, table, body, field):
    reply = client.post(f"/admin/{table}", json=body, headers=admin)
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, field)
    assert client.get("/admin/catalogue", headers=admin).json() == {
        "devices": [],
        "models": [],
        "damaged": [],
    }


def test_whatever_is_let_in_can_be_predicted(predictor):
    rng, let_in = random.Random(0), 0
    dimensions = [
        "heads",
        "kv_heads",
        "head_dim",
        "experts",
        "experts_active",
        "swa_layers",
        "mla_kv_rank",
        "ffn",
    ]
    for _ in range(30):
        device = NEW_DEVICE | {
            "kind": rng.choice(["discrete", "unified", "cpu"]),
            "vendor": rng.choice(["Apple", "NVIDIA", "AMD", "Intel", None]),
            "name": rng.choice(["(", "M9", "4090", "GB"]),
            "bandwidth_gbs": rng.choice([1, 100_000]),
            "pcie_gen": rng.choice([1, 8]),
        }
        shape = {name: rng.choice([0, 1, 7]) for name in rng.sample(dimensions, 3)}
        try:
            entries = [
                DeviceRequest.parse(device).entry([]),
                ModelRequest.parse({"id": "m", "params_b": 3, "dimensions": shape}).entry([]),
            ]
            try_out(predictor, entries, [])
        except InputError:
            continue
        let_in += 1
        extended = Predictor(predictor.artifact, predictor.catalogue.extended(entries[:1], entries[1:]))
        for fields in ({}, {"engine": "vllm", "batch": 8}, {"device_count": 2}, {"cpu_moe_layers": 2}):
            try:
                answer = extended.predict(model="m", device="acme-falcon", **fields)
            except InputError:
                continue
            assert answer.decode_tps is None or 0 < answer.decode_tps.value <= answer.decode_tps.ceiling
        assert extended.names.search_devices("m4 max")
    assert let_in > 10


def test_the_shipped_models_are_valid_as_an_operators_file():
    def numbers(shape):
        return [value for value in dataclasses.astuple(shape) if not isinstance(value, str)]

    shipped = shipped_catalogue().models
    entries = read_entries((DATA_DIR / "models.csv").read_bytes(), [])
    assert [numbers(entry) for entry in entries] == [numbers(shape) for shape in shipped.values()]


def test_a_file_of_devices_is_taken_whole_or_not_at_all(client, admin, cli, tmp_path):
    text = "ID;bandwidth_gbs;memory_gb;colour\r\na1;500;8|16;red\r\n\r\na2;{};8;\r\n"
    (path := tmp_path / "devices.csv").write_bytes(text.format("-5").encode("utf-16"))
    assert "line 4: bandwidth_gbs" in cli("catalogue", "import", path).err
    assert json.loads(cli("catalogue", "list", "--json").out)["devices"] == []
    reply = client.post("/admin/catalogue", files={"file": text.format(5)}, headers=admin).json()
    assert [(device["id"], device["memory_gb"]) for device in reply["devices"]] == [
        ("a1", [8, 16]),
        ("a2", [8]),
    ]
    assert '"colour"' in reply["notes"][0]


def test_prices_are_added_replaced_and_cleared(either_database, client, admin, cli, tmp_path):
    live = client.app.state.context.live
    shipped_tag = live.snapshot.tag
    (path := tmp_path / "prices.csv").write_text(
        "device,price,date\nrtx-4090,$1500,2026-08-01\nrtx-3090,600 EUR,2026-08-01\n"
    )
    assert cli("prices", "import", path).out == "Stored 2 prices.\n"
    eventually(lambda: live.snapshot.tag != shipped_tag)

    client.post("/admin/prices", content="device,price,date\nrtx-4090,$1400,2026-08-02\n", headers=admin)
    assert [price.amount for price in live.snapshot.prices.prices if price.origin == "operator"] == [
        600,
        1400,
    ]
    assert "600 EUR" in cli("prices", "list").out
    bad = client.post(
        "/admin/prices?replace_all=1", content="device,price,date\nrtx-4090,-1,2026-08-02\n", headers=admin
    )
    assert bad.status_code == 422
    assert len(client.get("/admin/prices", headers=admin).json()["prices"]) == 2

    assert cli("prices", "clear").out == "Removed 2 prices.\n"
    eventually(lambda: live.snapshot.tag == shipped_tag)
