"""What a machine can run: each model at the quant that suits it there, and the best of them first."""

from collections.abc import Iterator
from typing import NamedTuple

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import ModelShape
from tokcast.models.engines.support import Refusal
from tokcast.models.errors import InputError
from tokcast.models.explain import Predicted
from tokcast.models.guide import quality, terms
from tokcast.models.guide.bounds import Needs, room_bytes
from tokcast.models.guide.quality import wording
from tokcast.models.guide.quality.choice import Choice, Wants, cannot_beat
from tokcast.models.guide.quality.lineage import lineage_of
from tokcast.models.guide.quality.ranking import Entry, Ranking, rank
from tokcast.models.guide.shapes import ASSUMED_RAM_GB, Runnable, RunnableOption, RunnableRequest
from tokcast.models.memory.fit_notes import sizes_sold
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import repeats_allowed, shortened
from tokcast.models.resolve.draft import is_speculative
from tokcast.models.resolve.setup import Setup
from tokcast.models.resolve.weights import weigh
from tokcast.models.units import GIB

_OFFLOAD_BITS = 4  # every further bit in host RAM costs speed
_STAND_INS = {"AWQ-4bit": "GPTQ-4bit"}  # for cards that lack the usual quant's kernels


class _Attempt(NamedTuple):
    quant: str
    may_offload: bool


class _Machine:
    def __init__(self, predictor: Predictor, ask: RunnableRequest) -> None:
        self.predictor, self.ask, self.request = predictor, ask, ask.request()
        if ask.use == "vision" and ask.vision is None:
            self.request = self.request.replace(vision=True)
        self.setup = setup = self._reference()
        ram_is_stated = setup.host.ram_gb is not None
        if setup.backend == "cpu":
            ram_is_stated = setup.rig.memory_gb[0] != float("inf") or ask.usable_memory_gb is not None
        self.wants = Wants.of(ask, ram_is_stated)
        self.notes = [note for note in setup.assumptions if terms.holds_for_any_model(note)]
        if ask.min_prefill_tps and not setup.work.prompt_tokens:
            raise InputError("min_prefill_tps", "There is no prefill speed without a prompt.")
        # The predictor would choose a size for each model, and the answer has to be about one machine.
        if setup.larger_rigs:
            size_gb = setup.rig.memory_gb[0]
            self.request = self.request.replace(device_memory_gb=size_gb)
            sold = sizes_sold(setup.rig.lead, (size_gb, *setup.larger_rigs))
            self.notes.append(Caveat(f"{sold}: {size_gb:g} is assumed. `device_memory_gb` sets it."))
        elif setup.rig.memory_gb[0] == float("inf"):
            self.request = self.request.replace(ram_gb=terms.small_ram_gb(setup.rig.lead) or ASSUMED_RAM_GB)
        self.setup = setup = self._reference()
        self.notes += self._own_run_warnings()
        self.refusals: list[Refusal] = []  # over the models and quants tried
        self.is_supported = False  # for any of them
        self.quants = [ask.quant] if ask.quant else self._usual_quants()
        self.most_ram_gb = 0 if ask.offload is False else setup.host.ram_gb or ASSUMED_RAM_GB
        self.forced = ask.gpu_layers is not None or ask.cpu_moe_layers is not None
        sizes = zip(setup.rig.devices, setup.rig.memory_gb, strict=True)
        self.room_bytes = sum(room_bytes(device, size_gb, 1) for device, size_gb in sizes)

    def _reference(self, **changes: str) -> Setup:
        request = self.request.replace(model=terms.REFERENCE_MODEL, split=None, **changes)
        return self.predictor.resolver.resolve(request)

    def _own_run_warnings(self) -> list[Caveat]:
        """A faulty run is raised here, where it cannot pass for a model that does not suit the machine."""
        if not self.ask.own_runs:
            return []
        warnings = self.predictor.predict(self.setup.request).warnings
        return [Caveat(warning) for warning in warnings if warning.startswith("own_runs.")]

    def _usual_quants(self) -> list[str]:
        """Those of the engine that this machine can run, best first."""
        names = []
        for name in terms.usual_quants(self.setup.engine):
            if (refusal := self._reference(quant=name).refusal) is None:
                names.append(name)
                continue
            self.refusals.append(refusal)
            if name in _STAND_INS and not self._reference(quant=_STAND_INS[name]).refusal:
                names.append(_STAND_INS[name])
        return names

    def _quants_for(self, shape: ModelShape) -> list[str]:
        if self.ask.quant:
            return self.quants
        if shape.native_quant == "MXFP4":
            return ["MXFP4"]
        return [name for name in self.quants if (name, shape.native_quant) != ("BF16", "FP8")]

    def attempts(self, shape: ModelShape) -> Iterator[_Attempt]:
        """Best quant first with the whole model on the device, and then with experts in host RAM."""
        if not (names := self._quants_for(shape)):
            return
        best = self.request.replace(model=shape.id, quant=names[0])
        try:
            setup = self.predictor.resolver.resolve(best)
        except InputError:  # such as heads that do not divide among the devices
            return
        if setup.refusal:
            self.refusals.append(setup.refusal)
            return
        self.is_supported, offloads = True, []
        # The other quants differ only in their weights, which saves resolving each.
        is_gguf, quants = setup.engine.rules.quant_family == "gguf", self.predictor.catalogue.quants
        for name in names:
            weights = setup.weights if name == names[0] else weigh(shape, quants[name], is_gguf, None)
            needs = Needs.of(setup, weights)
            if not self._may_be_fast_enough(needs):
                continue
            if self._may_fit(needs, 0):
                yield _Attempt(name, self.forced)
            small = len(names) == 1 or (weights.quant.nominal_bits or 0) <= _OFFLOAD_BITS
            if small and needs.offloads and self._may_fit(needs, self.most_ram_gb):
                offloads.append(name)
        if self.most_ram_gb and not self.forced:
            yield from (_Attempt(name, True) for name in offloads)

    def reason(self) -> str | None:
        """Why the engine runs nothing here, if that is so of everything that was tried."""
        if self.is_supported or not self.refusals:
            return None
        return (self.setup.refusal or self.refusals[0]).text

    def _may_fit(self, needs: Needs, ram_gb: float) -> bool:
        if self.forced:
            return True
        if self.setup.backend == "cpu":
            return needs.may_fit(max(self.setup.rig.memory_gb[0], self.ask.usable_memory_gb or 0) * GIB)
        stated_gb = self.ask.usable_memory_gb
        return needs.may_fit(stated_gb * GIB * self.setup.rig.count if stated_gb else self.room_bytes, ram_gb)

    def _may_be_fast_enough(self, needs: Needs) -> bool:
        ask, rig = self.ask, self.setup.rig
        is_one_gpu_kind = self.setup.backend != "cpu" and not rig.mixed
        as_rated = is_one_gpu_kind and rig.bandwidth_gbs == rig.lead.bandwidth_gbs
        if not (ask.min_decode_tps and as_rated) or self.forced or is_speculative(ask):
            return True
        return needs.most_decode_tps(rig.lead, rig.count, self.setup.host.bandwidth_gbs) >= ask.min_decode_tps

    def accepts(self, shape: ModelShape, attempt: _Attempt, prediction: Predicted) -> bool:
        if not (terms.holds_batch(prediction) and terms.meets_floors(self.ask, prediction)):
            return False
        if terms.holds_whole(prediction):
            return True
        ram_gb = terms.host_ram_gb(prediction) or 0
        allowed = self.forced or prediction.fit.gpu_layers > shape.layers
        return attempt.may_offload and allowed and ram_gb < self.most_ram_gb + 1

    def choose(self, shapes: list[ModelShape]) -> list[Choice]:
        """Each model's best attempt. Every round predicts one more attempt of each, as one batch."""
        best: dict[ModelShape, Choice] = {}

        def promising(shape: ModelShape) -> Iterator[_Attempt]:
            for attempt in self.attempts(shape):
                offloads = attempt.may_offload and not self.forced
                if not cannot_beat(best.get(shape), attempt.quant, offloads):
                    yield attempt

        pending = {shape: promising(shape) for shape in shapes}
        while tries := {shape: attempt for shape, rest in pending.items() if (attempt := next(rest, None))}:
            pending = {shape: pending[shape] for shape in tries}
            requests = [self.request.replace(model=shape.id, quant=one.quant) for shape, one in tries.items()]
            answers = self.predictor.forecast_many(requests)
            for (shape, attempt), request, answer in zip(tries.items(), requests, answers, strict=True):
                if isinstance(answer, InputError):
                    if self.forced and answer.problems[0].field in ("gpu_layers", "cpu_moe_layers"):
                        raise answer
                elif self.accepts(shape, attempt, answer):
                    choice = self.wants.judge(shape, request, answer)
                    if choice.beats(best.get(shape)):
                        best[shape] = choice
        return list(best.values())


def ranked(predictor: Predictor, ask: RunnableRequest, shapes: list[ModelShape]) -> tuple[Ranking, Wants]:
    """These models on the machine, as `runnable` orders them. Raises `InputError`."""
    machine = _Machine(predictor, ask)
    return rank(machine.choose(shapes), ask.use), machine.wants


def runnable(predictor: Predictor, ask: RunnableRequest) -> Runnable:
    """Raises `InputError`."""
    ask = shortened(ask)
    machine = _Machine(predictor, ask)
    rig, notes, wants = machine.setup.rig, machine.notes, machine.wants
    is_size_assumed = machine.setup.backend == "cpu" and not wants.ram_is_stated
    size_gb = None if is_size_assumed else rig.memory_gb[0]
    name = rig.name if rig.mixed else terms.rig_name(rig.lead, size_gb, rig.count)
    known_as = terms.machine_name(rig, not is_size_assumed)
    matching = predictor.names.search_models(ask.q) if ask.q else list(predictor.catalogue.models.values())
    suited = [shape for shape in matching if ask.use != "vision" or lineage_of(shape).sees]
    context = max(ask.context or 0, machine.setup.work.used_tokens)
    shapes = [shape for shape in suited if (shape.max_context or context) >= context]
    if blind := len(matching) - len(suited):
        notes.append(f"Left out: {blind} of the models, which are not known to take images.")
    if short := len(suited) - len(shapes):
        notes.append(f"Left out: {short} of the models, trained for a context under {context:,} tokens.")

    ranking = rank(machine.choose(shapes), ask.use)
    entries = _sorted(ranking, ask.sort)
    if reason := machine.reason():
        notes.append(Caveat(reason))
    else:
        notes += dict.fromkeys(f"Not tried: {refusal.reason}" for refusal in machine.refusals)
    if not wants.ram_is_stated:
        notes += wording.assumed_ram(ranking, rig.memory_gb[0] if is_size_assumed else None)
    if entries:
        notes += wording.defaults(ask, wants)
    elif not reason:
        reason = wording.why_none(ask, known_as, context, len(matching), len(suited), len(shapes))
    limit = min(ask.limit or len(entries), len(entries))
    if (most := repeats_allowed(ask, limit)) < limit:
        limit = most
        notes.append(Caveat(f"{terms.fewer_listed(ask, 'models')} `q` finds others."))
    return Runnable(
        options=[_option(entry, ranking, wants, ask) for entry in entries[:limit]],
        total=len(entries),
        considered=len(matching),
        device_name=name,
        assumptions=list(map(str, notes)),
        warnings=terms.warnings_among(notes),
        reason=reason,
        summary=reason or wording.summary(ranking, wants, ask, known_as),
        use=ask.use,
        usable_decode_tps=wants.usable_tps,
        credits=quality.credits() if entries else [],
    )


def _sorted(ranking: Ranking, sort: str) -> list[Entry]:
    def order(entry: Entry) -> tuple[float, float, str]:
        size, tps = -entry.choice.forecast.resolved.params_b, -entry.choice.tps
        return (size, tps, entry.model.shape.id) if sort == "size" else (tps, size, entry.model.shape.id)

    return ranking.entries if sort == "quality" else sorted(ranking.entries, key=order)


def _option(entry: Entry, ranking: Ranking, wants: Wants, ask: RunnableRequest) -> RunnableOption:
    forecast = entry.choice.forecast
    return RunnableOption(
        request=entry.choice.request.stated(),
        prediction=forecast.explain(),
        host_ram_gb=terms.host_ram_gb(forecast),
        marginal=terms.marginal_floors(ask, forecast),
        quality=entry.quality,
        name=entry.model.name,
        lead=ranking.is_lead(entry),
        why=wording.why(entry, ranking, wants, ask),
        family=entry.model.family,
        new=entry.is_newcomer,
    )
