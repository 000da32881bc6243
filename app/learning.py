"""The learning loop: fit a candidate, compare it with the predictor in force, and promote it or not."""

import datetime
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace

from tokcast.app.store.predictors import SHIPPED, Recipe
from tokcast.app.store.store import Store
from tokcast.app.store.submissions import LOCAL, Filter, Submission
from tokcast.models.artifact import Artifact
from tokcast.models.catalogue import Catalogue, shipped_catalogue
from tokcast.models.predictor import Predictor, shipped_predictor
from tokcast.training.data.corpus_files import data_hash, shipped_corpus
from tokcast.training.data.dataset import Row, resolve_rows
from tokcast.training.data.record import CheckDetails, Measurement
from tokcast.training.data.senders import key_id_of
from tokcast.training.data.submitted import Accepted, select, sender_of
from tokcast.training.fit.device_changes import MOST_MOVE_UNNAMED, DeviceChange, strays, touched_devices
from tokcast.training.fit.promotion import (
    Comparison,
    Data,
    compare_on_corpus,
    compare_on_new_contributors,
    culprits,
)
from tokcast.training.fit.train import Progress, train, with_keys_runs
from tokcast.training.readers.text import quoted

_LARGE_MOVE = 0.1


@dataclass
class Training:
    """What a round of training did. `matches_shipped` is null unless the corpus alone was fitted.

    `devices` compares the candidate with the incumbent. `caused_by` has the senders that got it refused.
    """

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
    devices: list[DeviceChange] = field(default_factory=list)
    caused_by: list[str] = field(default_factory=list)


def _accepted(submission: Submission) -> Accepted:
    key = None if submission.sender == LOCAL else key_id_of(submission.sender)
    record = submission.record()
    record = record.replace(details=CheckDetails.of(record.details).as_details())
    received = min(submission.received_at.date(), datetime.date.today())  # an imported export may say any
    return Accepted(submission.id, key, record, received, from_site=submission.from_site)


def _readable(submissions: Iterable[Submission]) -> tuple[list[Accepted], list[str]]:
    """The runs, and a report of each damaged one."""
    runs, damage = [], []
    for each in submissions:
        if each.damage:
            damage.append(each.damage_report())
        else:
            runs.append(_accepted(each))
    return runs, damage


def _part(progress: Progress, start: float, end: float) -> Progress:
    return lambda doing, share: progress(doing, start + share * (end - start))


def _verdict(comparisons: Sequence[Comparison]) -> tuple[bool, str]:
    """Whether the candidate passes, and why."""
    labels = {"corpus": "held-out contributors of the corpus", "new contributors": "the new contributors"}
    if not comparisons:
        return False, "there were too few contributors to compare on"
    if worse := [labels[comparison.on] for comparison in comparisons if comparison.worse]:
        return False, f"it is worse than the incumbent on {' and on '.join(worse)}"
    return True, "it is no worse than the incumbent on " + " and on ".join(labels[c.on] for c in comparisons)


def _command(verb: str, sender: str) -> str:
    return f"`tokcast submissions {verb} --sender {shlex.quote(sender)}`"


class _Round:
    def __init__(self, store: Store, corpus: Sequence[Measurement] | None) -> None:
        self.store = store
        self.promoted_at_start = store.predictors.history()[0]
        self.incumbent_name, self.incumbent, refusals = store.predictors.in_force()
        self.catalogue: Catalogue = store.entries.all().catalogue()
        stored = store.submissions.each(Filter(status="accepted"))
        accepted, damage = _readable(stored)

        self.shipped_corpus = shipped_corpus()
        corpus = self.shipped_corpus if corpus is None else corpus
        runs, left_out = select(accepted, corpus, self.catalogue)
        self.data = Data(corpus, runs)
        self.shipped_recipe = self._recipe(Data(self.shipped_corpus, []), shipped_catalogue())
        self.recipe = self._recipe(self.data, self.catalogue)
        is_shipped = self.incumbent_name == SHIPPED
        self.old_recipe = self.shipped_recipe if is_shipped else store.predictors.recipe(self.incumbent_name)
        left_out |= {"damaged": len(damage)} if damage else {}
        counts = (len(corpus), len(accepted) + len(damage), len(runs))
        self.report = Training(
            self.incumbent.version, *counts, left_out, notes=[*map(str, refusals), *damage]
        )

    @staticmethod
    def _recipe(data: Data, catalogue: Catalogue) -> Recipe:
        ids, contributors = [run.id for run in data.submitted], sorted(data.contributors())
        release = shipped_predictor().version
        return Recipe(release, data_hash(data.corpus), catalogue.version, contributors, ids)

    def _incumbent_data(self) -> Data:
        """Runs that were rejected since it was fitted are still the incumbent's, and so are keys' scopes."""
        corpus = self.data.corpus
        if self.old_recipe.corpus_hash == self.shipped_recipe.corpus_hash:
            corpus = self.shipped_corpus
        elif self.old_recipe.corpus_hash != self.recipe.corpus_hash:
            self.report.notes.append(
                "The incumbent's corpus is not at hand, so its refit uses the candidate's."
            )
        ids = set(self.old_recipe.submissions)
        stored = self.store.submissions.each() if ids else ()
        fitted, _ = _readable(each for each in stored if each.id in ids)
        names = set(self.old_recipe.contributors)
        as_sites = (run._replace(from_site=bool(run.key)) for run in fitted)
        fitted = [run if run.contributor in names else run._replace(from_site=False) for run in as_sites]
        return Data(corpus, select(fitted, corpus, self.catalogue).runs)

    def fit_shared(self, progress: Progress) -> Artifact:
        """The fit before keys' runs. Where those are all that is added, the shipped predictor is that fit."""
        runs, shipped = self.data.shared(), shipped_predictor()
        has_its_data = shipped.artifact.data_hash == data_hash(runs)
        if self.data.submitted and has_its_data and self.catalogue.version == shipped.catalogue.version:
            return shipped.artifact
        return train(runs, self.catalogue, progress)

    def list_devices(self, candidate: Artifact) -> None:
        runs, old = self.data.submitted, set(self.old_recipe.submissions)
        rows, _ = resolve_rows([run.for_fit() for run in runs], self.catalogue, candidate.newest_software)
        new = [row for run, row in zip(runs, rows, strict=True) if run.id not in old]
        before, after = (Predictor(each, self.catalogue) for each in (self.incumbent, candidate))
        self.report.devices = touched_devices(before, after, rows, new)
        moved = [change.senders for change in self.report.devices if change.move > _LARGE_MOVE]
        alone = Counter(senders[0] for senders in moved if len(senders) == 1 and senders != [LOCAL])
        self.report.notes += [
            f"Only {self._named(sender)} sent runs on {count:,} of the devices that move by more than "
            f"{_LARGE_MOVE:.0%}. To review them: {_command('list', sender)}."
            for sender, count in alone.most_common()
        ]

    def _named(self, sender: str) -> str:
        """An imported export can name a key that this database never had."""
        key = next((key for key in self.store.keys.all() if key.sender == sender), None)
        return f"{sender} ({quoted(key.name)})" if key else sender

    def find_stray(self, shared: Artifact, candidate: Artifact, rows: Sequence[Row]) -> str | None:
        """The fit gives keys no way to move a device that they did not name. This checks that it held."""
        base = Predictor(shared, self.catalogue)
        if not rows or not (moved := strays(base, Predictor(candidate, self.catalogue), rows)):
            return None

        def harm(without: Collection[str]) -> float:
            rest = [row for row in rows if sender_of(row.measurement) not in without]
            trial = Predictor(with_keys_runs(shared, rest, self.catalogue), self.catalogue)
            return sum(change.move for change in strays(base, trial, rest, [c.device for c in moved]))

        self.report.caused_by = culprits({sender_of(row.measurement) for row in rows}, harm, 0.0)
        return (
            f"keys' runs move {moved[0].device}, which none of them names, by {moved[0].move:.0%}, and the "
            f"limit is {MOST_MOVE_UNNAMED:.0%}"
        )

    def compare(self, shared: Artifact, progress: Progress) -> list[Comparison]:
        on_corpus = compare_on_corpus(
            self._incumbent_data(), self.data, self.catalogue, self.incumbent, _part(progress, 0, 0.6)
        )
        seen = set(self.old_recipe.contributors)
        on_new = compare_on_new_contributors(
            self.incumbent, seen, self.data, self.catalogue, _part(progress, 0.6, 1), shared
        )
        if on_new is None:
            self.report.notes.append("Fewer than two contributors are new, so none was held out to score on.")
        comparisons = self.report.comparisons = [each for each in (on_new, on_corpus) if each]
        self.report.caused_by = list(dict.fromkeys(key for each in comparisons for key in each.caused_by))
        return comparisons

    def _advice(self) -> str:
        """Whose runs got the candidate refused, and what to do about it."""
        if senders := self.report.caused_by:
            whose = " and ".join(map(self._named, senders))
            commands = " and ".join(_command("reject", sender) for sender in senders)
            return f" The runs of {whose} cause this. Review them, or reject them all with {commands}."
        old = set(self.old_recipe.submissions)
        has_imports = any(not run.key and run.id not in old for run in self.data.submitted)
        if has_imports and any(comparison.worse for comparison in self.report.comparisons):
            return f" No key's runs account for this. Review the imported ones: {_command('list', LOCAL)}."
        return ""

    def refuse(self, candidate: Artifact, reason: str) -> Training:
        return self.keep(candidate, False, f"Not promoted: {reason}.{self._advice()}")

    def keep(self, candidate: Artifact, promote: bool, decision: str) -> Training:
        metrics = [asdict(comparison) for comparison in self.report.comparisons]
        devices = [asdict(change) for change in self.report.devices]
        over = self.promoted_at_start if promote else None
        promoted, decision = self.store.predictors.add(
            candidate, self.recipe, decision, metrics, over, devices
        )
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
    report, has_submissions = round_.report, bool(round_.data.submitted)
    same_recipe = round_.recipe == round_.old_recipe
    # An earlier release neither vetted nor confined submitted runs, so its fit of them is worth replacing.
    is_vetted = round_.incumbent.runs.is_vetted
    if same_recipe and has_submissions and is_vetted and not force:
        return replace(report, decision="Nothing is new since the predictor in force was trained.")

    shared = round_.fit_shared(_part(progress, 0.03, 0.55))
    keys_rows = round_.data.keys_rows(shared, round_.catalogue)
    candidate = with_keys_runs(shared, keys_rows, round_.catalogue)
    report.candidate = candidate.version
    if not has_submissions:
        report.matches_shipped = candidate.version == shipped_predictor().version
    if candidate.version == round_.incumbent.version:
        return replace(report, decision="Nothing to promote: this is the predictor in force.")
    round_.list_devices(candidate)
    if force:
        return round_.keep(candidate, True, "Promoted without a comparison, as asked.")
    if same_recipe and is_vetted == candidate.runs.is_vetted:
        report.notes.append("Another processor or library version can change a fit's last digits.")
        return round_.refuse(candidate, "it has the same measurements as the incumbent")
    if stray := round_.find_stray(shared, candidate, keys_rows):
        return round_.refuse(candidate, stray)
    passes, reason = _verdict(round_.compare(shared, _part(progress, 0.55, 1)))
    if not passes:
        return round_.refuse(candidate, reason)
    decision = f"Not promoted, as asked, though {reason}." if hold else f"Promoted: {reason}."
    return round_.keep(candidate, not hold, decision)
