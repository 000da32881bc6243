"""Speeds that people claim in sentences. What cannot be read surely is reported, and never guessed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from tokcast.models.work import checkpoint
from tokcast.training.readers.claim_settings import settings_in
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import quant_in
from tokcast.training.readers.mentions import Mention, distinct, masked, names_in
from tokcast.training.readers.prose import MAX_LINE_CHARS, holds_speed, is_of_another, sentences_in
from tokcast.training.readers.reading import Collector, LeftOutError, Run
from tokcast.training.readers.speeds import NUMBER, Speed, speeds_in
from tokcast.training.readers.text import clean, quoted

NAME = "claim"

_CLAUSE_END = re.compile(r"[,;(]|\b(?:but|and|while|whereas|though|yet)\b", re.IGNORECASE)
_WISH = re.compile(
    r"\b(?:should(?:n't)?|would|could|might|will|expect\w*|hop\w+|want\w*|wish\w*|need\w*|aim\w*"
    r"|target\w*|goal|if|theor\w+|estimat\w+|predict\w+|suppos\w+|can(?:'?t|not)|not|never|at least"
    r"|less than|more than"
    r"|slower than|faster than|can (?:i|you|it|an?)|i'd|looking for|(?:do|does|did)n'?t)\b",
    re.IGNORECASE,
)
_DIFFERENCE_BEFORE = re.compile(
    r"(?:\b(?:by|extra|additional|another|gain\w*|los[et]\w*|add(?:s|ed)?)(?: about| around| me)? ~?| \+ ?)$",
    re.I,
)
_DIFFERENCE_AFTER = re.compile(
    r" (?:faster|slower|more|less|higher|lower|gain|boost|drop|improvement)\b", re.I
)
_FORMER = re.compile(
    r"\b(?:sold|returned|replaced|ditched|instead of|unlike|(?:upgrad|switch|mov|com)(?:ed|ing) from)"
    r" (?:(?:my|the|an?|old) ){0,2}$",
    re.IGNORECASE,
)
_SPACED_DASH = re.compile(r" [-\u2013\u2014] ")
_CHANGE = re.compile(r"\bfrom (?:about |around |~)?$", re.IGNORECASE)
_LIST = re.compile(
    rf"{NUMBER} ?(?:/|,? and |,? or | vs\.? |, |->|\u2192) ?~?$|(?<![\w.,])\d{{1,3}} $", re.IGNORECASE
)
_TOTAL = re.compile(r"\b(?:total|aggregated?|combined|overall|in all|across|throughput)\b", re.IGNORECASE)
_EACH = re.compile(r"\b(?:each|per[ -](?:user|request|stream|sequence|client|slot))\b", re.IGNORECASE)
_KEY = re.compile(r"\W{0,4}([\w /()-]{1,40}): ")
_NAME_KEYS = ("gpu", "card", "device", "hardware", "machine", "model")
_LASTING = ("device", "model", "quant", "engine", "engine_version", "backend")  # hold for later sentences
_WIDEST_RANGE = 1.5  # of its top over its bottom; the middle of a wider one says too little
_USUAL_PROMPT_TOKENS, _USUAL_OUTPUT_TOKENS = 512, 128
_MAX_SPEEDS = 12  # in one sentence
_CONTEXT_LINES = 40  # above and below a claim, in which its machine and its model may be named


@dataclass
class _Claim:
    line: int
    text: str
    speeds: list[Speed]
    setup: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, Speed] = field(default_factory=dict)
    doubt: LeftOutError | None = None
    is_anothers: bool = False
    more_lines: list[int] = field(default_factory=list)


def read_prose(lines: Sequence[tuple[int, str]], out: Collector, needs_names: bool) -> None:
    """Read the claims in a stretch of prose. Beside a tool's output, one `needs_names` of its own."""
    lines = list(_names_first(lines))
    claimed = [index for index, (_, line) in enumerate(lines) if holds_speed(line)]
    near = {at for index in claimed for at in range(index - _CONTEXT_LINES, index + _CONTEXT_LINES)}
    post = _Post()
    for index, (number, line) in enumerate(lines):
        if index in near:
            checkpoint()
            post.read_line(number, clean(line[:MAX_LINE_CHARS]))
    out.format = NAME
    for claim in post.finish():
        if claim.doubt is None and needs_names and not {"model", "device"} & claim.setup.keys():
            claim.doubt = _unsure(claim.text, "it does not say which model ran on which machine")
        if claim.doubt:
            out.notice(claim.line, claim.doubt.kind, claim.doubt.message)
            continue
        out.used(*claim.more_lines)
        with out.run(Fields({}, claim.line), claim.text) as run:
            _state(claim, run)
    for number, line in (lines[index] for index in claimed if lines[index][0] not in out.read_by):
        out.notice(number, "unreadable", _unsure(line, "its figure is unclear").message)


def _names_first(lines: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """A paragraph of `Key: value` lines is one run's, so a machine under its speed is not the next one's."""
    for _, group in groupby(enumerate(lines), lambda item: item[1][0] - item[0]):
        paragraph = [line for _, line in group]
        keys = {key[1].lower() for _, text in paragraph if (key := _KEY.match(text))}
        is_record = len(keys) == len(paragraph) and not keys.isdisjoint(_NAME_KEYS)
        yield from sorted(paragraph, key=lambda line: holds_speed(line[1])) if is_record else paragraph


class _Post:
    """What has been named so far holds for the claims that follow."""

    def __init__(self) -> None:
        self._claims: list[_Claim] = []
        self._named: dict[str, Any] = {}  # None, where a sentence had several
        self._all_named: dict[str, dict[str, Any]] = {}

    def read_line(self, number: int, line: str) -> None:
        for sentence in sentences_in(line):
            mentions, speeds = _parts(sentence)
            is_anothers = is_of_another(sentence)
            if holds_speed(sentence):
                for claim in _claims(number, sentence, mentions, speeds):
                    claim.is_anothers = is_anothers
                    self._add(claim)
            if not (is_anothers or (_WISH.search(sentence) and not speeds)):
                self._remember(mentions, is_claim=bool(speeds))

    def finish(self) -> list[_Claim]:
        """A post that names just one machine or model may do so after its claim."""
        only = {
            kind: next(iter(values.values())) for kind, values in self._all_named.items() if len(values) == 1
        }
        is_one_claim = sum(claim.doubt is None for claim in self._claims) == 1
        for claim in self._claims:
            _inherit(
                claim, {kind: only[kind] for kind in only if is_one_claim or kind in ("device", "model")}
            )
        return self._claims

    def _add(self, claim: _Claim) -> None:
        _inherit(claim, self._named)
        last = self._claims[-1] if self._claims else None
        is_sound = last and not (last.doubt or claim.doubt) and last.figures.keys().isdisjoint(claim.figures)
        if last and is_sound and _names(last) == _names(claim) and claim.line - last.line <= 2:
            last.figures |= claim.figures  # "Prompt: 900 t/s", and under it "Generation: 40 t/s"
            last.setup, last.text = claim.setup | last.setup, f"{last.text}\n{claim.text}"
            last.more_lines.append(claim.line)
        else:
            self._claims.append(claim)

    def _remember(self, mentions: Sequence[Mention], is_claim: bool) -> None:
        by_kind = _by_kind(mentions)
        if "model" in by_kind:
            self._named.pop("quant", None)
        for kind, values in by_kind.items():
            if kind in _LASTING or not is_claim:
                self._named[kind] = values[0].value if len(distinct(values)) == 1 else None
            if not is_claim:
                self._all_named.setdefault(kind, {}).update(distinct(values))


def _names(claim: _Claim) -> list[object]:
    return [claim.setup.get(kind) for kind in _LASTING]


def _inherit(claim: _Claim, named: dict[str, Any]) -> None:
    is_other_model = "model" in claim.setup and "model" in named and claim.setup["model"] != named["model"]
    for kind, value in named.items():
        is_own = (kind == "device" and claim.is_anothers) or (kind == "quant" and is_other_model)
        if value is not None and not is_own:
            claim.setup.setdefault(kind, value)


def _parts(sentence: str) -> tuple[list[Mention], list[Speed]]:
    """Each phrase is masked once it is read, so that 4090 t/s is no card, and 4096 tokens no speed."""
    hidden = []
    for speed in speeds_in(sentence):
        dash = _SPACED_DASH.search(sentence, speed.start, speed.end)  # "Llama 3 - 45 t/s" has no range
        if speed.has_unit:
            hidden.append(Mention(dash.end() if dash else speed.start, speed.end, "", None))
    mentions = settings_in(masked(sentence, hidden))
    mentions += names_in(masked(sentence, hidden + mentions))
    speeds = speeds_in(masked(sentence, mentions))
    if len(speeds) < 2:  # with two, the former one may have a speed of its own
        mentions = [each for each in mentions if not _FORMER.search(sentence[: each.start][-40:])]
    return sorted(mentions, key=lambda mention: mention.start), speeds


def _by_kind(mentions: Sequence[Mention]) -> dict[str, list[Mention]]:
    by_kind: dict[str, list[Mention]] = {}
    for mention in mentions:
        by_kind.setdefault(mention.kind, []).append(mention)
    return by_kind


def _unsure(text: str, why: str) -> LeftOutError:
    return LeftOutError("unreadable", f"The speed in {quoted(text)} was not read: {why}.")


def _claims(line: int, sentence: str, mentions: list[Mention], speeds: list[Speed]) -> list[_Claim]:
    text = masked(sentence, mentions)
    if not 0 < len(speeds) <= _MAX_SPEEDS:
        return [
            _Claim(line, sentence, [], doubt=_unsure(sentence, "write one speed for each model and machine"))
        ]
    left_out = []
    groups: list[list[Speed]] = []
    for index, speed in enumerate(speeds):
        if doubt := _doubt(sentence, text, speeds[index - 1].end if index else 0, speed):
            left_out.append(_Claim(line, sentence, [speed], doubt=doubt))
        elif groups and _goes_with(groups[-1], speed, mentions):
            groups[-1].append(speed)
        else:
            groups.append([speed])
    claims = [_Claim(line, sentence, group) for group in groups]
    try:
        _share_out(claims, [claim.speeds[0] for claim in left_out], mentions, text)
        for claim in claims:
            claim.figures = dict(_figures(claim, text))
    except LeftOutError as error:
        return [_Claim(line, sentence, [], doubt=_unsure(sentence, error.message))]
    return claims + left_out


def _doubt(sentence: str, text: str, start: int, speed: Speed) -> LeftOutError | None:
    """Why a speed is not that of one run."""
    before, shown = text[start : speed.start], quoted(sentence[speed.start : speed.end])
    if _WISH.search(_CLAUSE_END.split(before)[-1]):
        return LeftOutError("skipped", f"{shown} is a hope or a guess, and not a measured speed.")
    if _DIFFERENCE_BEFORE.search(before[-40:]) or _DIFFERENCE_AFTER.match(text, speed.end):
        return LeftOutError("skipped", f"{shown} is a difference between speeds, and not a speed.")
    is_change = speed.low != speed.high and _CHANGE.search(before[-40:])
    if is_change or _LIST.search(before[-40:]):
        return _unsure(sentence, "it has several figures for one unit. Give each run its own sentence")
    if not 0 < speed.low <= speed.high <= _WIDEST_RANGE * speed.low:
        return _unsure(sentence, "its range is too wide" if 0 < speed.low < speed.high else "it is no speed")
    return None


def _goes_with(group: list[Speed], speed: Speed, mentions: list[Mention]) -> bool:
    """Prefill and decode are one run's, unless a second model or machine is named between them."""
    if len(group) > 1 or (group[0].figure == "prefill_tps") == (speed.figure == "prefill_tps"):
        return False
    between = {mention.kind for mention in mentions if group[0].end <= mention.start < speed.start}
    return not any(mention.kind in between and mention.end <= group[0].start for mention in mentions)


def _share_out(claims: list[_Claim], others: list[Speed], mentions: list[Mention], text: str) -> None:
    """Give each claim its names: one that all share, or one for each, in order."""
    starts = sorted([claim.speeds[0].start for claim in claims] + [speed.start for speed in others])
    places = [starts.index(claim.speeds[0].start) for claim in claims]
    by_kind, is_told_apart = _by_kind(mentions), False
    several_models = len(by_kind.get("model", ())) > 1
    for kind, named in by_kind.items() if claims else ():
        slots = [sum(start < mention.start for start in starts) for mention in named]
        alternates = slots in (list(range(len(starts))), list(range(1, len(starts) + 1)))
        owners = places if len(starts) == 1 else [_owner(text, starts, mention) for mention in named]
        is_shared = kind in _LASTING and not (kind == "quant" and several_models and "both" not in text)
        if len(distinct(named)) == 1 and (is_shared or len(starts) == 1 or owners[0] is None):
            values = [named[0].value] * len(claims)
        elif len(starts) > 1 and alternates:
            values, is_told_apart = [named[place].value for place in places], True
        elif len(starts) > 1 and not is_shared and len(set(owners) - {None}) == len(named):
            by_owner = {owner: mention.value for owner, mention in zip(owners, named, strict=True)}
            values, is_told_apart = [by_owner.get(place) for place in places], True
        else:
            raise LeftOutError("unreadable", f"it is unclear which {kind.replace('_', ' ')} goes with it")
        for claim, value in zip(claims, values, strict=True):
            claim.setup |= {} if value is None else {kind: value}
    if len(claims) > 1 and not is_told_apart:
        raise LeftOutError("unreadable", "nothing says how its runs differ. Give each its own sentence")


def _owner(text: str, starts: list[int], mention: Mention) -> int | None:
    """The one speed whose clause holds a phrase."""
    spans = (text[min(start, mention.start) : max(start, mention.start)] for start in starts)
    owners = [index for index, span in enumerate(spans) if not _CLAUSE_END.search(span.replace("(", " "))]
    return owners[0] if len(owners) == 1 else None


def _figures(claim: _Claim, text: str) -> Iterator[tuple[str, Speed]]:
    slowest = min(claim.speeds, key=lambda speed: speed.value)
    if slowest.figure == "prefill_tps" and any(speed.figure is None for speed in claim.speeds):
        raise LeftOutError("unreadable", "it is unclear which speed is the prompt's. Mark them pp and tg")
    for speed in claim.speeds:
        figure = speed.figure or "decode_tps"
        around = text[max(0, speed.start - 30) : speed.end + 30]
        if figure == "decode_tps" and claim.setup.get("batch", 1) > 1:
            if bool(_TOTAL.search(around)) == bool(_EACH.search(around)):
                raise LeftOutError("unreadable", 'say whether it is "total" or "per user"')
            figure = "decode_total_tps" if _TOTAL.search(around) else figure
        elif (
            figure == "decode_tps"
            and "batch" not in claim.setup
            and re.search("(?i)aggregate|concurren|batch(?:ed|ing)", text)
        ):
            raise LeftOutError("unreadable", "say how many requests ran at once")
        yield figure, speed


def _state(claim: _Claim, run: Run) -> None:
    setup = dict(claim.setup)
    if re.fullmatch(r"(?i)(\d[\d.]*)b(?: a([\d.]+)b)?", setup.get("model", "")):
        sizes = [float(size) for size in re.findall(r"[\d.]+", setup["model"])]
        run.default(**dict(zip(("params_b", "active_params_b"), sizes, strict=False)))
    if quant_in(setup.get("model")):
        setup.pop("quant", None)
    full = setup.pop("full_context", None)
    run.set(**{"context": full} | setup)
    if full:
        depth = max(0, full - setup.get("prompt_tokens", _USUAL_PROMPT_TOKENS) - _USUAL_OUTPUT_TOKENS)
        run.default(f'"At" a context of {full:,} tokens is taken to mean that it was full.', depth=depth)
    elif "context" in setup:
        run.default("The context is taken as the tokens allocated, and as nearly empty.", depth=0)
    for figure, speed in claim.figures.items():
        run.set(**{figure: speed.value})
        if speed.low != speed.high:
            run.assume(f"The range from {speed.low:g} to {speed.high:g} tok/s is taken at its middle.")
        if speed.tokens:
            run.default(
                **{"prompt_tokens" if figure == "prefill_tps" else "output_tokens": speed.tokens}, depth=0
            )
            run.decodes_without_prompt |= figure != "prefill_tps"
    if setup:
        fields = (
            f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in run.stated.items()
        )
        run.assume(f"The sentence was read as: {', '.join(fields)}.")
