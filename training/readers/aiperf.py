"""AIPerf's `profile_export_aiperf.json`. Its `inter_token_latency` is what others call TPOT."""

from tokcast.models.errors import InputError
from tokcast.training.readers.fields import MS_UNITS, Fields
from tokcast.training.readers.reading import Collector
from tokcast.training.readers.serving import read_load_test
from tokcast.training.readers.text import quoted

NAME = "aiperf"


def matches(item: Fields) -> bool:
    return "avg" in item.child("output_token_throughput")


def read_json(item: Fields, out: Collector) -> None:
    with out.run(item) as run:
        config = item.child("input_config")
        names = config.child("endpoint").array("model_names") or config.array("model_names")
        load = config.child("loadgen")
        run.set(model=Fields({"model": names[0]}, item.line).text("model") if len(names) == 1 else None)
        run.set(date=item.date("start_time"))
        run.default("The result does not say which engine served it, so vLLM is assumed.", engine="vllm")
        duration_ms = _ms(item, "benchmark_duration", "avg")
        result = {
            "completed": item.child("request_count").count("avg"),
            "failed": item.child("error_request_count").count("avg"),
            "duration": duration_ms and duration_ms / 1000,
            "output_throughput": item.child("output_token_throughput").number("avg"),
            "mean_e2el_ms": _ms(item, "request_latency", "avg"),
            "median_itl_ms": _ms(item, "inter_chunk_latency", "p50"),
            "max_concurrency": load.count("concurrency"),
            "request_rate": load.number("request_rate"),
        }
        for figure, metric in (("ttft", "time_to_first_token"), ("tpot", "inter_token_latency")):
            for statistic, key in (("mean", "avg"), ("median", "p50"), ("p99", "p99")):
                result[f"{statistic}_{figure}_ms"] = _ms(item, metric, key)
        run.set(prompt_tokens=item.child("input_sequence_length").count("avg"))
        run.set(output_tokens=item.child("output_sequence_length").count("avg"))
        read_load_test(Fields(result, item.line), run)


def _ms(item: Fields, metric: str, statistic: str) -> float | None:
    unit = (item.child(metric).text("unit") or "ms").lower()
    if unit not in MS_UNITS:
        raise InputError(metric, f"{quoted(unit)} is not a unit of time.")
    return item.child(metric).number(statistic, scale=MS_UNITS[unit])
