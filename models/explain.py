"""The last stage: a forecast's figures with their assumptions, the nearest measured runs and a command."""

from typing import Any, NamedTuple

from tokcast.models.answer import Caveat, Duration, Evidence, Fit, OwnRuns, Prediction, Resolved, Speed
from tokcast.models.artifact import Artifact
from tokcast.models.command import command
from tokcast.models.memory.variants import variant_warnings
from tokcast.models.resolve.setup import Setup
from tokcast.models.resolve.wording import machine_text
from tokcast.models.speed.bounds import Speeds
from tokcast.models.speed.cases import Case

_NO_EVIDENCE = Evidence("extrapolated", ())
LEAVES_OUT_QUEUEING = (
    "The time to the first token is for one prompt alone, and leaves out queueing behind the others. "
    "For the wait under load, ask for the capacity at a request rate."
)


class Forecast(NamedTuple):
    """Every figure of an answer. A search makes many of these, and explains the few that it shows."""

    resolved: Resolved
    case: Case
    speeds: Speeds
    artifact: Artifact
    own_runs: OwnRuns | None = None

    @property
    def fit(self) -> Fit:
        return self.case.placement.fit

    @property
    def decode_tps(self) -> Speed | None:
        return self.speeds.decode_tps

    @property
    def decode_total_tps(self) -> Speed | None:
        return self.speeds.decode_total_tps

    @property
    def cold_ttft_ms(self) -> Duration | None:
        return self.speeds.cold_ttft_ms

    @property
    def prefill_tps(self) -> Speed | None:
        return self.speeds.prefill_tps

    def explain(self) -> Prediction:
        resolved, case, speeds, artifact, own_runs = self
        setup, placement = case.setup, case.placement
        command_line, command_notes = command(setup, placement.fit)
        fit_notes = [*placement.assumptions, *variant_warnings(setup, placement.fit)]
        assumptions = [*setup.assumptions, *fit_notes, *command_notes, *speeds.assumptions]
        if setup.work.batch > 1 and (speeds.ttft_ms or speeds.cold_ttft_ms):
            assumptions.append(LEAVES_OUT_QUEUEING)
        return Prediction(
            resolved=resolved,
            fit=placement.fit,
            decode_tps=speeds.decode_tps,
            decode_total_tps=speeds.decode_total_tps,
            prefill_tps=speeds.prefill_tps,
            ttft_ms=speeds.ttft_ms,
            cold_ttft_ms=speeds.cold_ttft_ms,
            bottleneck=speeds.bottleneck,
            evidence=artifact.runs.nearest(case.run_key()) if speeds.decode_tps else _NO_EVIDENCE,
            assumptions=list(map(str, assumptions)),
            command=command_line,
            predictor_version=artifact.version,
            warnings=[str(note) for note in assumptions if isinstance(note, Caveat)],
            own_runs=own_runs,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled as its prediction, without the whole predictor."""
        return explained, (self.explain(),)


Predicted = Prediction | Forecast  # either has `resolved`, `fit` and the speeds


def explained(predicted: Predicted) -> Prediction:
    return predicted.explain() if isinstance(predicted, Forecast) else predicted


def resolved(setup: Setup) -> Resolved:
    shape, weights, rig, work = setup.shape, setup.weights, setup.rig, setup.work
    host, on_cpu = setup.host, setup.backend == "cpu"
    uses_host = on_cpu or rig.lead.kind == "discrete"
    return Resolved(
        model=shape.id,
        params_b=shape.params_b,
        active_params_b=shape.active_params_b,
        quant=weights.quant.name,
        bpw=round(weights.file_bytes * 8 / (shape.params_b * 1e9), 3),
        model_bytes=round(weights.file_bytes),
        device=rig.id,
        device_name=rig.name,
        device_count=rig.count,
        device_memory_gb=None if rig.mixed and not on_cpu else rig.memory_gb[0],
        bandwidth_gbs=round(rig.bandwidth_gbs, 1),
        ram_bandwidth_gbs=round(host.bandwidth_gbs, 1) if uses_host else None,
        engine=setup.engine.name,
        backend=setup.backend,
        split=setup.split,
        context=work.context,
        depth=work.depth,
        prompt_tokens=work.prompt_tokens,
        output_tokens=work.output_tokens,
        batch=int(work.batch) if work.batch == int(work.batch) else work.batch,
        kv_type=setup.kv_type,
        flash_attention=setup.flash_attention,
        ubatch=setup.ubatch,
        speculative=setup.speculative,
        model_name=setup.checkpoint.name or shape.id,
        machine=machine_text(rig, host, on_cpu),
        cpu=host.cpu.id if host.cpu and host.cpu.kind == "cpu" else None,
        ram_gb=host.ram_gb if rig.lead.kind == "discrete" and not on_cpu else float(rig.memory_gb[0]),
        os=setup.os,
        vision=bool(setup.projector_bytes),
        speculative_method=setup.draft.method if setup.draft else None,
        draft_tokens=setup.draft.tokens if setup.draft else None,
        eager=setup.eager,
    )
