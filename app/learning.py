"""The learning loop: fit a candidate, compare it with the predictor in force, and promote it or not."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from tokcast.app.store.predictors import SHIPPED, Recipe
from tokcast.app.store.store import Store
from tokcast.app.store.submissions import LOCAL, Filter, Submission
from tokcast.models.artifact import Artifact
from tokcast.models.catalogue import Catalogue, shipped_catalogue
from tokcast.models.predictor import shipped_predictor
from tokcast.training.data.corpus_files import data_hash, shipped_corpus
from tokcast.training.data.record import Measurement
from tokcast.training.data.submitted import Accepted, select
from tokcast.training.fit.promotion import Comparison, Data, compare_on_corpus, compare_on_new_contributors
from tokcast.training.fit.train import Progress, train


@dataclass
class Training:
    """What a round of training did. `matches_shipped` is null unless the corpus alone was fitted."""

    incumbent: str
    corpus_runs: int
    accepted: int
    fitted_submissions: int
    left_out: dict[str, int]
    candidate: str | None = None
    matches_shipped: bool | None = None
    comparisons: list[Comparison] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    promoted: bool = False
    decision: str = ""


def _accepted(submission: Submission) -> Accepted:
    key = None if submission.sender == LOCAL else submission.sender.removeprefix("key:")
    record = submission.record().replace(details={})
    return Accepted(submission.id, key, record, submission.received_at.date())


def _part(progress: Progress, start: float, end: float) -> Progress:
    return lambda doing, share: progress(doing, start + share * (end - start))


def _decision(comparisons: Sequence[Comparison], hold: bool) -> tuple[bool, str]:
    labels = {"corpus": "held-out contributors of the corpus", "new contributors": "the new contributors"}
    if not comparisons:
        return False, "Not promoted: there were too few contributors to compare on."
    if worse := [labels[comparison.on] for comparison in comparisons if comparison.worse]:
        return False, f"Not promoted: it is worse than the incumbent on {' and on '.join(worse)}."
    reason = "it is no worse than the incumbent on " + " and on ".join(labels[c.on] for c in comparisons)
    return (False, f"Not promoted, as asked, though {reason}.") if hold else (True, f"Promoted: {reason}.")


class _Round:
    def __init__(self, store: Store, corpus: Sequence[Measurement] | None) -> None:
        self.store = store
        self.promoted_at_start = store.predictors.history()[0]
        self.incumbent_name, self.incumbent, refusals = store.predictors.in_force()
        self.catalogue: Catalogue = store.entries.all().catalogue()
        accepted = [_accepted(each) for each in store.submissions.each(Filter(status="accepted"))]

        self.shipped_corpus = shipped_corpus()
        corpus = self.shipped_corpus if corpus is None else corpus
        runs, left_out = select(accepted, corpus, self.catalogue)
        self.data = Data(corpus, runs)
        self.shipped_recipe = self._recipe(Data(self.shipped_corpus, []), shipped_catalogue())
        self.recipe = self._recipe(self.data, self.catalogue)
        is_shipped = self.incumbent_name == SHIPPED
        self.old_recipe = self.shipped_recipe if is_shipped else store.predictors.recipe(self.incumbent_name)
        self.report = Training(self.incumbent.version, len(corpus), len(accepted), len(runs), left_out)
        self.report.notes += map(str, refusals)

    @staticmethod
    def _recipe(data: Data, catalogue: Catalogue) -> Recipe:
        ids, contributors = [run.id for run in data.submitted], sorted(data.contributors())
        release = shipped_predictor().version
        return Recipe(release, data_hash(data.corpus), catalogue.version, contributors, ids)

    def _incumbent_data(self) -> Data:
        """Runs that were rejected since it was fitted are still the incumbent's."""
        corpus = self.data.corpus
        if self.old_recipe.corpus_hash == self.shipped_recipe.corpus_hash:
            corpus = self.shipped_corpus
        elif self.old_recipe.corpus_hash != self.recipe.corpus_hash:
            self.report.notes.append(
                "The incumbent's corpus is not at hand, so its refit uses the candidate's."
            )
        ids = set(self.old_recipe.submissions)
        stored = self.store.submissions.each() if ids else ()
        fitted = [_accepted(each) for each in stored if each.id in ids]
        return Data(corpus, select(fitted, corpus, self.catalogue).runs)

    def compare(self, progress: Progress) -> list[Comparison]:
        on_corpus = compare_on_corpus(
            self._incumbent_data(), self.data, self.catalogue, self.incumbent, _part(progress, 0, 0.4)
        )
        seen = set(self.old_recipe.contributors)
        on_new = compare_on_new_contributors(
            self.incumbent, seen, self.data, self.catalogue, _part(progress, 0.4, 1)
        )
        if on_new is None:
            self.report.notes.append("Fewer than two contributors are new, so none was held out to score on.")
        self.report.comparisons = [each for each in (on_new, on_corpus) if each]
        return self.report.comparisons

    def keep(self, candidate: Artifact, promote: bool, decision: str) -> Training:
        metrics = [asdict(comparison) for comparison in self.report.comparisons]
        over = self.promoted_at_start if promote else None
        promoted, decision = self.store.predictors.add(candidate, self.recipe, decision, metrics, over)
        return replace(self.report, promoted=promoted, decision=decision)


def learn(
    store: Store,
    corpus: Sequence[Measurement] | None = None,
    progress: Progress = lambda *_: None,
    force: bool = False,
    hold: bool = False,
) -> Training:
    """`corpus` defaults to the shipped one. `force` promotes without comparing, and `hold` never promotes."""
    progress("Reading measurements", 0.0)
    round_ = _Round(store, corpus)
    report, same_recipe = round_.report, round_.recipe == round_.old_recipe
    if same_recipe and round_.data.submitted and not force:
        return replace(report, decision="Nothing is new since the predictor in force was trained.")

    candidate = train(round_.data.measurements(), round_.catalogue, _part(progress, 0.03, 0.55))
    report.candidate = candidate.version
    if not round_.data.submitted:
        report.matches_shipped = candidate.version == shipped_predictor().version
    if candidate.version == round_.incumbent.version:
        return replace(report, decision="Nothing to promote: this is the predictor in force.")
    if force:
        return round_.keep(candidate, True, "Promoted without a comparison, as asked.")
    if same_recipe:
        report.notes.append("Another processor or library version can change a fit's last digits.")
        return round_.keep(candidate, False, "Not promoted: it has the same measurements as the incumbent.")
    return round_.keep(candidate, *_decision(round_.compare(_part(progress, 0.55, 1)), hold))
