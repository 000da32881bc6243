"""What the load generators share: many requests against a server, timed at the client."""

from tokcast.models.errors import InputError
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.reading import Run
from tokcast.training.readers.speculation import number, share, valid
from tokcast.training.readers.timing import compare, printed, printed_rate

# A closed loop runs a little under its limit, because its last requests finish alone.
_FULL_LOAD = 0.8
_UNLIMITED_RATE = 1e9


def assume_vllm(run: Run) -> None:
    run.default("The result does not say which engine served it, so vLLM is assumed.", engine="vllm")


def read_load_test(result: Fields, run: Run, edge_s: float | None = None) -> None:
    """Read figures that have `vllm bench serve`'s JSON names.

    TTFT includes queueing, so it gives no prefill rate. Output throughput includes prefill, so it is no
    decode rate. The time that it covers may be up to `edge_s` from the duration.
    """
    completed = result.count("completed")
    if completed == 0:
        raise InputError("completed", "No request succeeded.")
    for field, total in (("prompt_tokens", "total_input_tokens"), ("output_tokens", "total_output_tokens")):
        tokens = result.positive(total)
        run.set(**{field: round(tokens / completed) if tokens and completed else None})

    tpot_ms = result.positive("median_tpot_ms") or result.positive("mean_tpot_ms")
    step_ms = tpot_ms or result.positive("mean_itl_ms")
    run.default(depth=0)
    run.set(
        decode_tps=step_ms and 1000 / step_ms,
        e2e_total_tps=result.number("output_throughput"),
        ttft_ms=result.positive("median_ttft_ms") or result.positive("mean_ttft_ms"),
    )
    generated = result.positive("total_output_tokens") or result.positive("generated")
    duration_s = printed(result, "duration")
    window_s = duration_s and duration_s.widened(edge_s)
    compare(run, "e2e_total_tps", printed_rate(result, "output_throughput"), generated, window_s)
    _read_acceptance(result, run)
    latencies = ("mean_ttft_ms", "p99_ttft_ms", "mean_tpot_ms", "p99_tpot_ms", "median_itl_ms")
    run.keep(requests=completed, failed_requests=result.count("failed") or None)
    run.keep(**{name: result.positive(name) for name in latencies})
    _read_load(result, run, completed)


def _read_acceptance(result: Fields, run: Run) -> None:
    def figure(name: str) -> float | None:
        return number(result.values.get(name))

    length = figure("accept_length") or figure("spec_decode_acceptance_length")
    steps, drafted = figure("spec_decode_num_drafts"), figure("spec_decode_draft_tokens")
    if not (length or drafted):
        return
    run.set(speculative=True, accepted_length=valid("accepted_length", length))
    run.set(acceptance_rate=share(figure("spec_decode_acceptance_rate"), is_percent=True))
    if steps and drafted and "draft_tokens" not in run.stated:
        # The mean is a little under the limit, since a reply's last draft is cut short.
        run.set(draft_tokens=valid("draft_tokens", -(-drafted // steps)))


def _read_load(result: Fields, run: Run, completed: int | None) -> None:
    limit = result.count("max_concurrency") if result.text("max_concurrency") != "not set" else None
    if limit and completed:
        limit = min(limit, completed)
    is_paced = "inf" not in (result.text("request_rate") or "inf").lower() and _rate(result) < _UNLIMITED_RATE
    in_flight = result.positive("concurrency") or _mean_in_flight(result, run, completed)
    run.keep(max_concurrency=limit, request_rate=_rate(result) if is_paced else None)
    run.flag("saturated", limit != 1 and completed != 1 and (is_paced or not limit))
    if limit == 1 or completed == 1:
        run.set(batch=1)
    elif limit and (not in_flight or in_flight >= _FULL_LOAD * limit):
        run.set(batch=limit)
    elif in_flight:
        run.set(batch=max(1, round(in_flight, 2)))
        run.assume("No concurrency limit was reached, so the batch is the mean number of requests in flight.")


def _rate(result: Fields) -> float:
    value = result.values.get("request_rate")
    is_huge = isinstance(value, int | float) and value >= _UNLIMITED_RATE
    return _UNLIMITED_RATE if is_huge else result.positive("request_rate") or _UNLIMITED_RATE


def _mean_in_flight(result: Fields, run: Run, completed: int | None) -> float | None:
    """Little's law: arrivals per second times the seconds that each stays."""
    latency_ms = result.positive("mean_e2el_ms") or result.positive("mean_e2e_latency_ms")
    step_ms, output_tokens = result.positive("mean_tpot_ms"), run.stated.get("output_tokens")
    if not latency_ms and step_ms and output_tokens:
        latency_ms = (result.number("mean_ttft_ms") or 0) + step_ms * (output_tokens - 1)
    duration_s = result.positive("duration")
    return completed * latency_ms / 1000 / duration_s if completed and latency_ms and duration_s else None
