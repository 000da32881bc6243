import csv
import re

import pytest

from tokcast.models.catalogue import DATA_DIR, Device, entry_from_row, shipped_catalogue
from tokcast.models.errors import InputError

CATALOGUE = shipped_catalogue()


@pytest.mark.parametrize(("name", "key"), [("devices", "id"), ("models", "id"), ("quants", "name")])
def test_rows_are_whole_distinct_and_say_how_far_they_are_verified(name, key):
    with (DATA_DIR / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len({row[key].lower() for row in rows}) == len(rows) == len(getattr(CATALOGUE, name))
    for row in rows:
        assert None not in row, row[key]
        assert row["source"] or "unverified" in row["basis"], row[key]


def test_devices_are_consistent():
    for device in CATALOGUE.devices.values():
        assert re.fullmatch(r"[a-z0-9.-]+", device.id)
        assert device.kind in ("discrete", "unified", "cpu"), device.id
        assert bool(device.memory_gb) == (device.kind != "cpu"), device.id
        assert device.bandwidth_gbs is None or 10 < device.bandwidth_gbs < 20_000, device.id
        if device.fp16_tflops and device.fp32_tflops:
            assert device.fp16_tflops >= 0.99 * device.fp32_tflops, device.id
        if size := re.search(r"-(\d+)gb$", device.id):
            assert device.memory_gb == (int(size[1]),), device.id


def test_models_are_consistent():
    for shape in CATALOGUE.models.values():
        idle_b = (
            shape.routed_expert_params_b * (1 - shape.experts_active / shape.experts) if shape.experts else 0
        )
        active_b = shape.params_b - idle_b - shape.per_layer_embedding_params_b
        assert shape.active_params_b == pytest.approx(active_b, rel=0.02), shape.id
        assert shape.kv_heads <= shape.heads, shape.id
        assert shape.full_attn_layers + shape.swa_layers <= shape.layers, shape.id
        assert shape.kv_elems_per_token or shape.recurrent_layers or shape.swa_layers, shape.id
        assert shape.native_quant in CATALOGUE.quants, shape.id
        if shape.same_shape_as:
            twin = CATALOGUE.models[shape.same_shape_as]
            assert (twin.layers, twin.hidden) == (shape.layers, shape.hidden), shape.id


def test_one_short_line_makes_an_entry():
    device = entry_from_row(Device, {"id": "x", "name": "X", "memory_gb": "32|16", "bandwidth_gbs": "900"})
    assert (device.memory_gb, device.kind, device.basis) == ((16, 32), "discrete", "unverified")
    assert CATALOGUE.extended([device]).version != CATALOGUE.version
    with pytest.raises(InputError, match="bandwidth_gbs"):
        entry_from_row(Device, {"id": "x", "name": "X", "bandwidth_gbs": "fast"})
