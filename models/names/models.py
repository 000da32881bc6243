"""Model names. A name matches on family, version and size, and never across sizes or generations."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from tokcast.models.catalogue import ModelShape
from tokcast.models.names import lineage
from tokcast.models.names.matches import ModelMatch
from tokcast.models.names.model_fit import OTHER_SIZE, Release, misfit, size_fit
from tokcast.models.names.model_words import Reading, Token, path_parts, read, tokenise, version_at
from tokcast.models.names.quants import split_quant
from tokcast.models.names.text import fold, quoted, taken_as, word_set

_MAX_FOLDERS = 4
_MAX_BRAND_TOKENS = 4
_BRAND_STARTS = {brand.split()[0] for brand in lineage.BASES}
# These have too many generations and sizes for the word alone to mean any one.
_BROAD_FAMILIES = word_set("llama qwen gemma phi gpt deepseek glm granite nemotron falcon")


class _Choice(NamedTuple):
    release: Release
    is_sure: bool  # the name gave all that tells this release from the others
    has_version: bool = True
    others: tuple[str, ...] = ()


class ModelNames:
    def __init__(self, models: Mapping[str, ModelShape]) -> None:
        self._exact = {shape.hf_id.lower().rpartition("/")[2]: shape for shape in models.values()}
        self._exact |= {name.lower(): shape for name, shape in models.items()}
        self._exact.pop("", None)
        self._by_id: dict[str, Release] = {}
        self._by_family: dict[str, list[Release]] = defaultdict(list)
        for order, shape in enumerate(models.values()):
            if release := Release.of(shape, order):
                self._by_id[shape.id] = release
                self._by_family[release.reading.family].append(release)
        self._telling_words = {
            family: lineage.TIERS.union(*(release.reading.words for release in releases))
            for family, releases in self._by_family.items()
        }
        self._bases_of = cache(self._find_bases)

    def match(self, text: str) -> ModelMatch | None:
        name = fold(text)
        parts = path_parts(name)
        quant = None
        # A file such as ggml-model-q4_0.gguf takes its model from its folder. An owner is not a model.
        is_repository = len(parts) == 2 and not name.endswith((".gguf", ".safetensors", ".bin", ".json"))
        for part in parts[: 1 if is_repository else _MAX_FOLDERS]:
            spelled, rest = split_quant(part)
            quant = quant or spelled
            tokens = tokenise(rest)
            if match := self._match_part(text, part, tokens):
                return replace(match, quant=_quant_in_context(quant, name))
            if any(kind == "size" or word in self._by_family for kind, word in tokens):
                break
        return None

    def _match_part(self, text: str, part: str, tokens: list[Token]) -> ModelMatch | None:
        if shape := self._exact.get(part):
            return ModelMatch(shape)
        name, _, tag = part.partition(":")
        if tag == "latest" and (release := self._by_id.get(lineage.OLLAMA_LATEST.get(name, ""))):
            guess = taken_as(text, release.shape.id, why="as in Ollama's library")
            return ModelMatch(release.shape, None, _longer_context(tokens, release.shape), (guess,))
        words = {word for kind, word in tokens if kind == "word"}
        if words & lineage.OTHER_NETWORKS:
            return None
        readings = self._readings(tokens)
        choices = filter(None, map(self._choose, readings))
        choice = min(choices, key=lambda choice: (not choice.has_version, not choice.is_sure), default=None)
        choice = self._by_lineage(tokens, choice) or choice
        if choice is None and not readings:
            choice = self._by_signature(tokens)
        if choice is None:
            return None
        shape = choice.release.shape
        assumptions: tuple[str, ...] = ()
        if choice.others:
            assumptions = (taken_as(text, shape.id, choice.others),)
        elif not choice.is_sure or words - choice.release.tokens - lineage.PLAIN:
            assumptions = (f"{quoted(text)} was taken to have the shape of {shape.id}.",)
        return ModelMatch(shape, None, _longer_context(tokens, shape), assumptions)

    def _readings(self, tokens: list[Token]) -> list[Reading]:
        """One for each family that the name mentions. Owners repeat it, as in Qwen_Qwen3-8B."""
        readings: dict[str, Reading] = {}
        for at, (_, word) in enumerate(tokens):
            if word in self._by_family and not (word in readings and readings[word].version):
                readings[word] = read(tokens, at, self._telling_words[word])
        return list(readings.values())

    def _choose(self, asked: Reading) -> _Choice | None:
        releases = self._by_family[asked.family]
        if asked.version:
            spellings = {asked.version, ".".join(asked.version)}  # qwen35 is Qwen3.5
            releases = [release for release in releases if release.versions & spellings]
        telling = asked.words & self._telling_words[asked.family]
        ranked = [(faults, release) for release in releases if (faults := misfit(asked, telling, release))]
        if not ranked:
            return None
        ranked.sort(key=lambda item: (item[0], item[1].shape.id not in lineage.USUAL, -item[1].order))
        least, best = ranked[0]
        rivals = [release.shape for faults, release in ranked[1:] if faults == least]
        if asked.size is None:
            usual = [
                item for item in ranked if item[1].shape.id in lineage.USUAL and item[0][:2] == least[:2]
            ]
            if usual and any(least):  # a name with nothing missing stays itself
                least, best = usual[0]
                rivals = [other.shape for faults, other in ranked if faults <= least and other is not best]
            shapes = {shape.same_shape_as or shape.id for shape in (best.shape, *rivals)}
            is_bare = not asked.version and not telling and asked.family in _BROAD_FAMILIES
            # Qwen3 alone is the usual model, but Qwen3-Reranker could be any size.
            is_vague = (rivals or any(least)) and asked.words - best.tokens - lineage.PLAIN - lineage.TUNINGS
            if is_bare or is_vague or (len(shapes) > 1 and not usual):
                return None
        return _Choice(best, not any(least), asked.version is not None, tuple(shape.id for shape in rivals))

    def _by_lineage(self, tokens: list[Token], direct: _Choice | None) -> _Choice | None:
        """The base of a brand that the name mentions, where that says more than the direct match did."""
        for brand in sorted(self._brands_in(tokens), key=lambda brand: -brand.count(" ")):
            words = brand.split()
            bases = self._bases_of(brand)
            if direct and words[0] == direct.release.reading.family:
                if set(words) <= direct.release.tokens:
                    continue
            elif direct and direct.has_version:
                continue
            elif direct and direct.release.reading.family not in words:
                bases = [base for base in bases if base[0].reading.family == direct.release.reading.family]
            stated = read(tokens, -1, frozenset())
            if stated.size in words:
                stated = stated._replace(size=None)
            if stated.size:
                fits = [(size_fit(stated, base), at) for at, (base, _) in enumerate(bases)]
                fit, at = min(fits, default=(OTHER_SIZE, 0))
                found = None if fit == OTHER_SIZE else bases[at][0]
            else:
                tiers = (stated.words & lineage.TIERS).difference(words)
                whole = (base for base, is_whole in bases if is_whole or stated.active)
                suited = (base for base in whole if size_fit(stated, base) != OTHER_SIZE)
                found = next((base for base in suited if tiers <= base.tokens), None)
            if found and not any(word.startswith("reap") for word in stated.words):
                return _Choice(found, False)
        return None

    def _find_bases(self, brand: str) -> list[tuple[Release, bool]]:
        """Each base, and whether the table gives its whole id."""
        return [
            (release, name == base)
            for base in lineage.BASES[brand].split()
            for name, release in self._by_id.items()
            if name == base or (base[-1] == "-" and name.startswith(base) and "reap" not in name)
        ]

    def _brands_in(self, tokens: list[Token]) -> Iterator[str]:
        for at, (_, word) in enumerate(tokens):
            if word in _BRAND_STARTS:
                has_own_version = word in self._by_family and version_at(tokens, at, lineage.TIERS)
                for end in range(at + (2 if has_own_version else 1), at + _MAX_BRAND_TOKENS + 1):
                    brand = " ".join(text.removesuffix(".0") for _, text in tokens[at:end])
                    if end <= len(tokens) and brand in lineage.BASES:
                        yield brand

    def _by_signature(self, tokens: list[Token]) -> _Choice | None:
        """Qwen's fine-tunes often swap its name and keep the version and size: Qwopus3.6-27B."""
        stated = read(tokens, -1, frozenset())
        versions = {
            text
            for before, (kind, text) in pairwise(tokens)
            if kind == "number" and before.text != "v" and "3.5" <= text < "4" and len(text) == 3
        }
        for release in self._by_family.get("qwen", ()):
            if stated.size and release.versions & versions and not size_fit(stated, release):
                return _Choice(release, False)
        return None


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
