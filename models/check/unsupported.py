"""The verdict on a run whose engine, as published, does not support its machine or its quant."""

from dataclasses import replace

from tokcast.models.check.judge import unpredicted
from tokcast.models.check.run import Run
from tokcast.models.check.verdict import FLAGGED, CheckResult, Verdict
from tokcast.models.predictor import Predictor
from tokcast.models.resolve.observed import as_asked


def against_engine(predictor: Predictor, run: Run, result: CheckResult) -> CheckResult:
    """`result` judges the figures as if the engine ran there, which some build of it may."""
    setup = run.estimate.case.setup
    if setup.refusal is None:
        return result
    # A run may name any drafter and give figures that clash, which a question may not.
    asked = as_asked(setup.request).replace(
        draft_model=None, accepted_length=None, speculative=setup.speculative
    )
    reason, prediction = setup.refusal.reason, predictor.predict(asked)
    if setup.request.engine and not setup.refusal.has_forks:
        return CheckResult("impossible", reason, [], unpredicted(run.figures, "impossible"), prediction)
    doubt = "Only an old release, a plugin or a patched build could have made this run."
    message = f"{reason} {doubt} Supposing that one did: {result.message}"
    metrics = {name: replace(each, verdict=_doubted(each.verdict)) for name, each in result.metrics.items()}
    verdict = _doubted(result.verdict)
    return replace(
        result, verdict=verdict, message=message, metrics=metrics, prediction=prediction, reservations=[]
    )


def _doubted(verdict: Verdict) -> Verdict:
    return verdict if verdict in FLAGGED else "suspicious"
