"""The JSON Lines of `sglang.bench_serving`, which include the server's own settings."""

from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import backend_name, engine_name
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.serving import read_load_test
from tokcast.training.readers.speculation import sglang_drafting

NAME = "sglang-bench-serving"

_SPLITS = {"tp_size": "tensor", "pp_size": "pipeline", "dp_size": "data"}
_GRAPHS_OFF = ("disable_cuda_graph", "disable_decode_cuda_graph")


def matches(item: Fields) -> bool:
    return "output_throughput" in item and ("server_info" in item or "mean_e2e_latency_ms" in item)


def read_json(item: Fields, out: Collector) -> None:
    with out.run(item) as run:
        run.set(engine=engine_name(item.text("backend")))
        run.default(engine="sglang")
        if (server := item.child("server_info")).values:
            _read_server(server, run)
        # The totals are used, since a random data set's nominal lengths are only upper limits.
        read_load_test(item, run)


def _read_server(server: Fields, run: Run) -> None:
    kv_type = server.text("kv_cache_dtype")
    run.set(
        model=server.text("model_path") or server.text("served_model_name"),
        quant=server.text("quantization"),
        engine_version=server.text("version"),
        kv_type=None if kv_type == "auto" else kv_type,
        context=server.count("context_length"),
        eager=any(server.values.get(name) is True for name in _GRAPHS_OFF) or None,
    )
    if algorithm := server.text("speculative_algorithm"):
        models = server.text("speculative_draft_model_path"), server.text("model_path")
        counts = server.values.get("speculative_num_draft_tokens"), server.values.get("speculative_num_steps")
        run.set(**sglang_drafting(algorithm, *models, *counts))
    if server.text("device") != "cuda":  # PyTorch calls ROCm that too
        run.set(backend=backend_name(server.text("device")))
    sizes = {name: server.count(name) or 1 for name in _SPLITS}
    if server.flag("enable_dp_attention"):
        sizes["dp_size"] = 1  # these replicas share the tensor-parallel devices
    run.set(device_count=sizes["tp_size"] * sizes["pp_size"] * sizes["dp_size"])
    run.set(split=next((split for name, split in _SPLITS.items() if sizes[name] > 1), None))
    run.keep(**sizes, kv_capacity_tokens=server.count("max_total_num_tokens"))
