"""Which of the saved runs go into a question about this machine, and why the others do not."""

import datetime
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from tokcast.app.saved_runs.files import Computer, SavedRun
from tokcast.models.engines import find_engine
from tokcast.models.engines.support import OS_NAMES
from tokcast.models.errors import InputError
from tokcast.models.explain import Forecast
from tokcast.models.field_values import json_size
from tokcast.models.names import Names, parse_ram
from tokcast.models.own_runs_screen import screen
from tokcast.models.predictor import Predictor
from tokcast.models.request import MAX_OWN_RUNS, MAX_OWN_RUNS_BYTES, OwnRun, Request
from tokcast.models.resolve.observed import observed
from tokcast.models.resolve.own_runs import INHERITED, whole_run
from tokcast.models.resolve.setup import Setup
from tokcast.models.speed.timed import PREFILL
from tokcast.training.data.record import Measurement

_PROMPT_FIGURES = ("prefill_tps", "ttft_ms")
# A run that differs from a newer one only in these is a repeat of it.
_INCIDENTAL = ("engine_version", "as_of", "output_tokens", "acceptance_rate", "accepted_length", "ram")
_LENGTHS = ("prompt_tokens", "depth", "decode_depth")
_WHAT_IFS = ("power_limit_w", "threads", "device_memory_gb")
_SOFTWARE_LASTS = datetime.timedelta(days=90)
_ANY_MODEL = {"params_b": 1.0}


class Choice(NamedTuple):
    own_runs: list[dict[str, Any]]  # newest first, each with its id as `external_id`
    left_out: dict[str, str]  # by id, why
    in_part: dict[str, str]  # why some of a run's figures are left out


class _Usable(NamedTuple):
    id: str
    body: dict[str, Any]
    setup: Setup
    set_aside: tuple[str, ...]


def kind_of(run: Measurement) -> str:
    """Equal for repeats of one set-up. A server's prompts vary in length, so lengths count in octaves."""
    setup = run.setup.replace(**dict.fromkeys((*_INCIDENTAL, *_LENGTHS)))
    octaves = [(3 * (getattr(run.setup, name) or 0) // 2).bit_length() for name in _LENGTHS]
    return f"{setup.model_dump_json()}{octaves}"


def _why_elsewhere(saved: Computer, here: Computer) -> str | None:
    if saved.is_another(here):
        return f"It was saved on another computer, {saved.name}."
    if saved.os and here.os and saved.os != here.os:
        return f"It was saved under {OS_NAMES.get(saved.os, saved.os)}."
    return None


def _on_present_software(runs: Sequence[SavedRun]) -> list[SavedRun]:
    """An engine's version that was measured last, and lately, is taken to be the one that is still installed.

    Its runs lose their dates, or the answer would be for a newer build than the machine has.
    """
    installed: dict[str | None, str | None] = {}
    since, undated = datetime.date.today() - _SOFTWARE_LASTS, []
    for saved in runs:
        setup = saved.run.setup
        is_installed = installed.setdefault(setup.engine, setup.engine_version) == setup.engine_version
        if is_installed and (setup.as_of or saved.recency[0]) >= since:
            setup = setup.replace(engine_version=None, as_of=None)
        undated.append(saved._replace(run=saved.run.replace(setup=setup)))
    return undated


def _body(saved: SavedRun, question: Request, predictor: Predictor) -> dict[str, Any]:
    """A run inherits what it leaves out. It should inherit a better fact, and not a what-if."""
    body = saved.run.as_own_run() | {"external_id": saved.id}
    if question.bandwidth_gbs:
        body.pop("bandwidth_gbs", None)
    ram, asked = parse_ram(body.get("ram", "")), parse_ram(question.ram or "")
    if asked.size_gb == ram.size_gb and not all(each.generation or each.speed_mts for each in (ram, asked)):
        body.pop("ram", None)  # the same RAM, of which one of the two knows less
    if what_ifs := [name for name in _WHAT_IFS if getattr(question, name) and name not in body]:
        usual = _usual(predictor.resolver.resolve(observed(saved.run.setup)))
        body |= {name: usual[name] for name in what_ifs if usual.get(name)}
    return body


def _usual(setup: Setup) -> dict[str, float | None]:
    """What held for a run that leaves these out."""
    rig = setup.rig
    usual: dict[str, float | None] = {"threads": setup.host.threads}
    if setup.on_cards and not rig.mixed:
        usual |= {"power_limit_w": rig.lead.tdp_w, "device_memory_gb": rig.memory_gb[0]}
    return usual


def _screened(saved: SavedRun, question: Setup | None, predictor: Predictor) -> _Usable | str:
    """The run without any figure that every answer would warn of, or else why it has none left."""
    try:
        question = question or predictor.resolver.resolve(observed(saved.run.setup))
        body = _body(saved, question.request, predictor)
        run = whole_run(OwnRun.parse(body), question, predictor.names)
    except InputError as error:
        return str(error)
    (forecast,) = predictor.forecast_many([run])
    if not isinstance(forecast, Forecast):
        return str(forecast)
    # A request may name a processor and leave out the card beside it. A detected machine has no such card.
    if forecast.case.setup.on_cards and question.rig.lead.kind == "cpu":
        return f"It ran on {forecast.case.setup.rig.name}, which was not found in this machine."
    screened = screen(run, forecast, question)
    if not screened.timed:
        return " ".join(screened.result.set_aside)
    phases = {each.kind == PREFILL for each in screened.timed}
    figures = {name: value for name, value in body["measured"].items() if (name in _PROMPT_FIGURES) in phases}
    return _Usable(saved.id, body | {"measured": figures}, forecast.case.setup, screened.result.set_aside)


def _by_worth(usable: Sequence[_Usable], fields: Mapping[str, Any], names: Names) -> list[_Usable]:
    """Those on the question's engine and model first, and the newest of each model before a second of any."""
    model, engine = None, None
    with suppress(InputError):
        asked = Request.parse({name: fields[name] for name in ("model", "engine") if name in fields})
        engine = find_engine(asked.engine) if asked.engine else None
        model = names.find_model(asked.model) if asked.model else None
    seen: Counter[tuple[object, ...]] = Counter()
    ranks = {}
    for each in usable:
        setup = each.setup
        seen[group := (setup.engine.name, setup.backend, setup.shape.id, setup.shape.params_b)] += 1
        is_other_engine = engine is not None and engine.rules.regime != setup.engine.rules.regime
        is_asked = model is not None and model.shape.id == setup.shape.id
        ranks[each.id] = (is_other_engine, not is_asked, seen[group])
    return sorted(usable, key=lambda each: ranks[each.id])


def choose(
    runs: Sequence[SavedRun], here: Computer, fields: Mapping[str, Any], predictor: Predictor
) -> Choice:
    """`runs` are newest first, and `fields` are the question's. Without those, any hardware will do."""
    question = None
    with suppress(InputError):  # the command reports what is wrong with its fields
        launch = {name: fields[name] for name in INHERITED if name in fields}
        question = predictor.resolver.resolve(Request.parse(launch | _ANY_MODEL))
    left_out = {saved.id: why for saved in runs if (why := _why_elsewhere(saved.computer, here))}
    runs = [saved for saved in runs if saved.id not in left_out]
    if not fields.keys() & {"engine_version", "as_of"}:
        runs = _on_present_software(runs)
    usable, in_part = [], dict[str, str]()
    newest: dict[tuple[str, bool], str] = {}  # by kind of run, for its prompt and for its reply
    for saved in runs:
        screened = _screened(saved, question, predictor)
        if isinstance(screened, str):
            left_out[saved.id] = screened
            continue
        kind, figures = kind_of(saved.run), screened.body["measured"]
        owners = {name: newest.setdefault((kind, name in _PROMPT_FIGURES), saved.id) for name in figures}
        if own := {name: figures[name] for name, owner in owners.items() if owner == saved.id}:
            usable.append(screened._replace(body=screened.body | {"measured": own}))
        reasons = [
            f"The newer run {each} has the same set-up." for each in owners.values() if each != saved.id
        ]
        if why := " ".join([*screened.set_aside, *reasons[:1]]):
            (in_part if own else left_out)[saved.id] = why

    bodies: list[dict[str, Any]] = []
    for each in _by_worth(usable, fields, predictor.names):
        if len(bodies) < MAX_OWN_RUNS and json_size([*bodies, each.body]) <= MAX_OWN_RUNS_BYTES:
            bodies.append(each.body)
        else:
            in_part.pop(each.id, None)
            left_out[each.id] = "A question has no room for it, beside newer runs and those more like it."
    return Choice([each.body for each in usable if each.id not in left_out], left_out, in_part)
