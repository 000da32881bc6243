"""Model names. A name matches on family, version and size, and never across sizes or generations."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from tokcast.models.catalogue import ModelShape
from tokcast.models.names import lineage
from tokcast.models.names.matches import ModelMatch
from tokcast.models.names.model_words import Token, billions, path_parts, tokenise, version_at
from tokcast.models.names.quants import split_quant
from tokcast.models.names.text import fold, quoted, taken_as

_SIZE_TOLERANCE = 0.06  # makers round, and count vision towers and MTP layers that the catalogue leaves out
_ACTIVE_TOLERANCE = 0.35  # they also differ on whether embeddings are active
_MAX_FOLDERS = 4
_LONGEST_BRAND = 4  # tokens


@dataclass(frozen=True, slots=True)
class _Reading:
    """A name as seen from one family word in it."""

    family: str
    version: str | None
    size: str | None
    active: str | None
    words: frozenset[str]


@dataclass(frozen=True, slots=True)
class _Release:
    shape: ModelShape
    reading: _Reading
    order: int


@dataclass(frozen=True, slots=True)
class _Choice:
    release: _Release
    is_sure: bool  # the name gave all that tells this release from the others
    has_version: bool
    others: tuple[str, ...] = ()


class ModelNames:
    def __init__(self, models: Mapping[str, ModelShape]) -> None:
        self._models = models
        self._exact = {shape.hf_id.lower(): shape for shape in models.values() if shape.hf_id}
        self._exact |= {name.rpartition("/")[2]: shape for name, shape in self._exact.items()}
        self._exact |= {name.lower(): shape for name, shape in models.items()}
        self._releases: dict[str, list[_Release]] = defaultdict(list)
        self._own_words: dict[str, set[str]] = {}
        for order, shape in enumerate(models.values()):
            self._add(shape, order)
        self._family_words = {
            family: frozenset().union(*(release.reading.words for release in releases))
            for family, releases in self._releases.items()
        }
        self._brands = {brand.split()[0] for brand in lineage.BASES}

    def _add(self, shape: ModelShape, order: int) -> None:
        tokens, hf_tokens = _tokens(shape.id.lower()), _tokens(shape.hf_id.lower())
        self._own_words[shape.id] = {token.text for token in tokens + hf_tokens}
        if not tokens:
            return
        words = frozenset(text for kind, text in tokens[1:] if kind == "word")
        reading = _read(tokens, 0, words)
        versions = {reading.version}
        # The repository may give a version that the id leaves out: granite-3 is granite-3.3.
        for at, token in enumerate(hf_tokens):
            if token == tokens[0] and (version := _read(hf_tokens, at, words).version):
                versions.add(version)
        for version in versions:
            self._releases[reading.family].append(_Release(shape, replace(reading, version=version), order))

    def match(self, text: str) -> ModelMatch | None:
        name = fold(text)
        parts = path_parts(name)
        quant = None
        # A file such as ggml-model-q4_0.gguf takes its model from its folder. An owner is not a model.
        for part in parts[: 1 if len(parts) == 2 and "." not in parts[0][-12:] else _MAX_FOLDERS]:
            spelled, rest = split_quant(part)
            quant = quant or spelled
            tokens = _tokens(rest)
            if match := self._match_part(text, part, tokens):
                return replace(match, quant=_quant_in_context(quant, name))
            if any(kind == "size" or word in self._releases for kind, word in tokens):
                break
        return None

    def _match_part(self, text: str, part: str, tokens: list[Token]) -> ModelMatch | None:
        if shape := self._exact.get(part):
            return ModelMatch(shape)
        tag, _, rest = part.partition(":")
        if rest == "latest" and (shape := self._models.get(lineage.OLLAMA_LATEST.get(tag, ""))):
            return ModelMatch(shape, assumptions=(taken_as(text, shape.id, why="as in Ollama's library"),))
        words = {word for kind, word in tokens if kind == "word"}
        if words & lineage.OTHER_NETWORKS:
            return None
        readings = self._readings(tokens)
        choices = list(filter(None, map(self._choose, readings)))
        choice = min(choices, key=lambda c: (not c.has_version, not c.is_sure), default=None)
        if not (choice and choice.has_version) and (base := self._by_lineage(tokens, choice)):
            choice = base
        if choice is None and not readings:
            choice = self._by_signature(tokens)
        if choice is None:
            return None
        shape = choice.release.shape
        assumptions: tuple[str, ...] = ()
        if choice.others:
            assumptions = (taken_as(text, shape.id, choice.others),)
        elif not choice.is_sure or words - self._own_words[shape.id] - lineage.PLAIN:
            assumptions = (f"{quoted(text)} was taken to have the shape of {shape.id}.",)
        return ModelMatch(shape, None, _longer_context(tokens, shape), assumptions)

    def _readings(self, tokens: list[Token]) -> list[_Reading]:
        """One for each family that the name mentions. Owners repeat it, as in Qwen_Qwen3-8B."""
        readings: dict[str, _Reading] = {}
        for at, (_, word) in enumerate(tokens):
            if word in self._family_words and not (word in readings and readings[word].version):
                readings[word] = _read(tokens, at, self._family_words[word] | lineage.TIERS)
        return list(readings.values())

    def _choose(self, asked: _Reading) -> _Choice | None:
        releases = self._releases.get(asked.family, [])
        if asked.version:
            spellings = (asked.version, ".".join(asked.version))  # qwen35 is Qwen3.5
            releases = [release for release in releases if release.reading.version in spellings]
        telling = asked.words & (self._family_words.get(asked.family, frozenset()) | lineage.TIERS)
        ranked = sorted(
            ((misfit, release) for release in releases if (misfit := _misfit(asked, telling, release))),
            key=lambda item: (item[0], item[1].shape.id not in lineage.USUAL, -item[1].order),
        )
        if not ranked:
            return None
        (misfit, best), *_ = ranked
        rivals = [other for fit, other in ranked if fit[:2] == misfit[:2] and other.shape is not best.shape]
        if asked.size is None and (best.reading.size or misfit[2]):
            rivals = [other for other in rivals if _misfit(asked, telling, other)[2] <= misfit[2] + 1]  # type: ignore[index]
            is_named = (
                asked.version or telling or asked.family not in ("llama", "qwen", "gemma", "phi", "gpt")
            )
            tied = {other.shape.same_shape_as or other.shape.id for fit, other in ranked if fit == misfit}
            if not is_named or (len(tied) > 1 and best.shape.id not in lineage.USUAL):
                return None
        else:
            rivals = [other for fit, other in ranked if fit == misfit and other.shape is not best.shape]
        is_sure = not misfit[0] and not misfit[3]
        others = tuple(dict.fromkeys(other.shape.id for other in rivals))
        return _Choice(best, is_sure, asked.version is not None, others)

    def _by_lineage(self, tokens: list[Token], direct: _Choice | None) -> _Choice | None:
        """The base of a brand that the name mentions, unless the name plainly is a catalogue model."""
        if direct and direct.is_sure and not direct.others:
            return None
        stated = _read(tokens, -1, frozenset())
        for brand in sorted(self._brands_in(tokens), key=lambda brand: -brand.count(" ")):
            for base in lineage.BASES[brand]:
                base_tokens = _tokens(base)
                asked = _read(base_tokens, 0, self._family_words.get(base_tokens[0].text, frozenset()))
                tiers = stated.words & self._family_words.get(asked.family, frozenset()) - asked.words
                if stated.size is None and (brand in self._releases or stated.words & {"medium", "large"}):
                    continue
                choice = self._choose(replace(asked, words=asked.words | tiers)) if asked.size else None
                if asked.size and not (choice and (not stated.size or _size_fit(stated, choice.release) < 2)):
                    continue
                size = asked.size or stated.size
                asked = replace(asked, size=size, active=stated.active, words=asked.words | tiers)
                if choice := self._choose(asked):
                    return _Choice(choice.release, False, True)
        return None

    def _brands_in(self, tokens: list[Token]) -> Iterator[str]:
        for at, token in enumerate(tokens):
            if token.text in self._brands:
                for end in range(min(at + _LONGEST_BRAND, len(tokens)), at, -1):
                    brand = " ".join(text.removesuffix(".0") for _, text in tokens[at:end])
                    is_other_version = token.text in self._releases and version_at(
                        tokens, end - 1, frozenset()
                    )
                    if brand in lineage.BASES and not (is_other_version and end == at + 1):
                        yield brand

    def _by_signature(self, tokens: list[Token]) -> _Choice | None:
        """Fine-tunes often swap the family's word and keep the rest: Qwopus3.6-27B, L3.3-70B."""
        stated = _read(tokens, -1, frozenset())
        versions = {text for kind, text in tokens if kind == "number" and text[:2] == "3." and text != "3.0"}
        found = [
            release
            for family in ("qwen", "llama")
            for release in self._releases.get(family, ())
            if release.reading.version in versions and stated.size and not _size_fit(stated, release)
        ]
        is_marked = any(
            tokens[at].text == "v" and tokens[at + 1].text in versions for at in range(len(tokens) - 1)
        )
        return _Choice(found[0], False, True) if found and not is_marked else None


def _tokens(name: str) -> list[Token]:
    tokens: list[Token] = []
    for token in tokenise(name):
        if tokens and (tokens[-1].text, token.text) in lineage.JOINED:
            tokens[-1] = Token("word", tokens[-1].text + token.text)
        elif token.text in lineage.SPELLINGS:
            tokens += (Token("word", word) for word in lineage.SPELLINGS[token.text])
        else:
            tokens.append(token)
    return tokens


def _read(tokens: list[Token], at: int, skippable: frozenset[str]) -> _Reading:
    """Read from the family word at `at`, or from no family at -1."""
    where = version_at(tokens, at, skippable) if at >= 0 else None
    version = tokens[where].text.removesuffix(".0") if where else None
    sizes = [text for kind, text in (*tokens[at + 1 :], *tokens[: at + 1]) if kind == "size" and text != "1m"]
    active = next((text for kind, text in tokens if kind == "active"), None)
    words = {text for kind, text in tokens if kind == "word"}
    words |= {f"v{text}" for kind, text in tokens if kind == "number" and text.startswith("0.")}
    family = tokens[at].text if at >= 0 else ""
    return _Reading(family, version, sizes[0] if sizes else None, active, frozenset(words - {family, "v"}))


def _size_fit(asked: _Reading, release: _Release) -> int:
    """0 for the size that the release is sold under, 1 for one near its true count, 2 for another."""
    shape, sold = release.shape, release.reading
    if asked.active and asked.active != sold.active:
        stated = billions(asked.active) or 0
        if not shape.experts or abs(stated / shape.active_params_b - 1) > _ACTIVE_TOLERANCE:
            return 2
    if asked.size is None or asked.size == sold.size:
        return 0
    count = billions(asked.size)
    if count is None:
        return 0 if asked.size == f"{shape.experts}x{sold.size}" else 2
    if abs(count / shape.params_b - 1) <= _SIZE_TOLERANCE:
        return 1 if sold.size or abs(count - shape.params_b) >= 1 else 0
    return 1 if sold.size == f"e{asked.size}" else 2


def _misfit(asked: _Reading, telling: frozenset[str], release: _Release) -> tuple[int, ...] | None:
    """How badly a release suits a name, worst faults first. None rules it out."""
    size_fit = _size_fit(asked, release)
    own = release.reading.words
    pruned = {word for word in own if word.startswith("reap")}
    asked_pruned = {word for word in asked.words if word.startswith("reap")}
    if size_fit == 2 or (asked_pruned and (not pruned or (asked_pruned != pruned and "reap" not in pruned))):
        return None
    if pruned and not asked_pruned and (asked.size is None or size_fit or pruned != {"reap"}):
        return None
    is_moe = release.shape.experts > 0
    if "moe" in telling and not is_moe:
        return None
    foreign = telling - own - {"moe"}
    if asked.size is None and foreign - {"code", "coder", "vl", "plus" * ("reasoning" in asked.words)}:
        return None
    unsaid = {word for word in own - asked.words if len(word) > 1 or word in "hnj"}
    unsaid = {word for word in unsaid if not word[-1].isdigit() and not word[0].isdigit()}
    is_version_guessed = asked.version is None and release.reading.version is not None
    return size_fit, len(foreign), len(unsaid), is_version_guessed


def _quant_in_context(quant: str | None, name: str) -> str | None:
    """The owner or the tag may say what a bare bit width means."""
    if quant and quant.endswith("bit") and quant[0].isdigit() and "mlx" in name:
        return f"MLX-{quant}"
    return "Q4_0" if quant is None and ":" in name and name.endswith("-qat") else quant


def _longer_context(tokens: list[Token], shape: ModelShape) -> int | None:
    texts = {token.text for token in tokens}
    lengths = [int(text[:-1]) * 1024 for kind, text in tokens if kind == "context"]
    if "1m" in texts:
        lengths.append(2**20)
    if "2507" in texts and shape.family == "qwen3":
        lengths.append(262_144)
    if "qwq" in texts or {"deepseek", "r"} <= texts:
        lengths.append(131_072)
    longest = max(lengths, default=0)
    return longest if longest > (shape.max_context or longest) else None
