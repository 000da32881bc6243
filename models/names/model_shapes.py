"""From a name's words to a shape: by family, version and size, and never across sizes or generations."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from tokcast.models.catalogue import ModelShape
from tokcast.models.names import lineage
from tokcast.models.names.model_fit import OTHER_SIZE, Release, misfit, size_fit
from tokcast.models.names.model_words import Reading, Token, path_parts, read, tokenise, version_at
from tokcast.models.names.quants import split_quant
from tokcast.models.names.text import fold, word_set

_EXL_BRANCH = re.compile(r"(exl[23])[\w.-]{0,40}/tree/(\d(?:[._]\d{1,3})?)(?:bpw|\b)")  # one for each size
_BRANCH = re.compile(r"(\.co/[^/]+/[^/]+)/(?:tree|blob|resolve)/[^/]+")
_MAX_FOLDERS = 4
_MAX_BRAND_TOKENS = 4
_BRAND_STARTS = {brand.split()[0] for brand in lineage.BASES}
# These have too many generations and sizes for the word alone to mean any one.
BROAD_FAMILIES = word_set("llama qwen gemma phi gpt deepseek glm granite nemotron falcon")


class Choice(NamedTuple):
    release: Release
    is_sure: bool  # the name gave all that tells this release from the others
    has_version: bool = True
    others: tuple[str, ...] = ()
    brand: str = ""  # where the release was found as what this renamed model is built on

    @property
    def is_base(self) -> bool:
        return bool(self.brand)


class Found(NamedTuple):
    choice: Choice
    tokens: list[Token]  # of the part of the name that gave the model
    is_exact: bool  # but for its quant, that part is the entry's id or the name of its repository


class ShapeFinder:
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

    def find(self, text: str) -> Found | None:
        name = _BRANCH.sub(r"\1", fold(text))  # which may be called step-2000
        for part in _named_parts(name):
            rest = split_quant(part)[1]
            tokens = tokenise(rest)
            shape = self._exact.get(part) or self._exact.get(rest.strip(" -_.:@"))
            if shape and shape.id in self._by_id:
                return Found(Choice(self._by_id[shape.id], True), tokens, True)
            if choice := self._by_words(tokens):
                return Found(choice, tokens, False)
            if any(kind == "size" or word in self._by_family for kind, word in tokens):
                break
        return None

    def vocabulary(self, text: str) -> tuple[int, frozenset[str]]:
        """Where the name's first family word ends, and the words in the ids of its families."""
        name = text.lower()
        owner_end = name.index("/") if len(_named_parts(name)) == 1 and "/" in name else 0
        tokens = tokenise(split_quant(fold(name[owner_end:]))[1])
        families = [word for _, word in tokens if word in self._by_family]
        if not families:
            return 0, frozenset()
        start = max(name.find(families[0], owner_end), 0) + len(families[0])
        releases = (release for family in set(families) for release in self._by_family[family])
        return start, frozenset(families).union(*(release.reading.words for release in releases))

    def _by_words(self, tokens: list[Token]) -> Choice | None:
        words = " ".join(word for _, word in tokens)
        if any(f" {other} " in f" {words} " for other in lineage.OTHER_NETWORKS):
            return None
        tokens = self._before_teacher(tokens)
        readings = self._readings(tokens)
        choices = filter(None, map(self._choose, readings))
        choice = min(choices, key=lambda choice: (not choice.has_version, not choice.is_sure), default=None)
        choice = self._by_lineage(tokens, choice) or choice
        if choice and readings and self._is_unknown_version(readings[0], choice):
            return None
        return choice if choice or readings else self._by_signature(tokens)

    def _before_teacher(self, tokens: list[Token]) -> list[Token]:
        """Qwen3-30B-A3B-GLM-4.7-Flash-Distill is a Qwen: its base is named in full before its teacher."""
        for at, (_, word) in enumerate(tokens):
            if word in lineage.TEACHERS and word in self._by_family:
                base = self._readings(tokens[:at])
                if base and base[0].version and base[0].size and base[0].family != word:
                    return tokens[:at]
        return tokens

    def _is_unknown_version(self, first: Reading, choice: Choice) -> bool:
        """Llama-5-Nemotron-Super-49B is not the known one, though the rest of its name fits."""
        if first.version is None or first.version in choice.brand.split():
            return False
        spellings = {first.version, ".".join(first.version)}
        return not any(release.versions & spellings for release in self._by_family[first.family])

    def _readings(self, tokens: list[Token]) -> list[Reading]:
        """One for each family that the name mentions. Owners repeat it, as in Qwen_Qwen3-8B."""
        readings: dict[str, Reading] = {}
        for at, (_, word) in enumerate(tokens):
            if word in self._by_family and not (word in readings and readings[word].version):
                readings[word] = read(tokens, at, self._telling_words[word])
        return list(readings.values())

    def _choose(self, asked: Reading) -> Choice | None:
        releases = self._by_family[asked.family]
        if asked.version:
            spellings = {asked.version, ".".join(asked.version)}  # qwen35 is Qwen3.5
            releases = [release for release in releases if release.versions & spellings]
        telling = asked.words & self._telling_words[asked.family]
        ranked = [(faults, release) for release in releases if (faults := misfit(asked, telling, release))]
        ranked = [item for item in ranked if asked.date in item[1].dates] or ranked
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
            is_bare = not asked.version and not telling and asked.family in BROAD_FAMILIES
            # Qwen3 alone is the usual model, but Qwen3-Reranker could be any size.
            is_vague = (rivals or any(least)) and asked.words - best.tokens - lineage.PLAIN - lineage.TUNINGS
            # A version that is known only as its Flash or Mini may well have a larger model of that name.
            is_sibling = asked.version and not usual and (best.qualifiers & lineage.TIERS) - asked.words
            if is_bare or is_vague or (is_sibling and not asked.active) or (len(shapes) > 1 and not usual):
                return None
        return Choice(best, not any(least), asked.version is not None, tuple(shape.id for shape in rivals))

    def _by_lineage(self, tokens: list[Token], direct: Choice | None) -> Choice | None:
        """The base of a brand that the name mentions, where that says more than the direct match did."""
        for brand in sorted(self._brands_in(tokens), key=lambda brand: -brand.count(" ")):
            words = brand.split()
            bases = self._bases_of(brand)
            if direct:
                family = direct.release.reading.family
                if set(words) <= direct.release.tokens or (direct.has_version and words[0] != family):
                    continue
                if family not in words:
                    bases = [base for base in bases if base[0].reading.family == family]
            stated = read(tokens, -1, frozenset())
            if stated.size in words:
                stated = stated._replace(size=None)
            others: list[Release] = []
            if stated.size:
                fits = [(size_fit(stated, base), at) for at, (base, _) in enumerate(bases)]
                fit, at = min(fits, default=(OTHER_SIZE, 0))
                found = None if fit == OTHER_SIZE else bases[at][0]
            else:
                tiers = (stated.words & lineage.TIERS).difference(words)
                whole = (base for base, is_whole in bases if is_whole or stated.active)
                suited = (base for base in whole if size_fit(stated, base) != OTHER_SIZE)
                others = [base for base in suited if tiers <= base.tokens]
                found = others.pop(0) if others else None
            if found and not any(word.startswith("reap") for word in stated.words):
                return Choice(found, False, others=tuple(base.shape.id for base in others), brand=brand)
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
                has_own_version = word in self._by_family or word in lineage.ONE_GENERATION
                has_own_version &= version_at(tokens, at, lineage.TIERS) is not None
                for end in range(at + (2 if has_own_version else 1), at + _MAX_BRAND_TOKENS + 1):
                    brand = " ".join(text.removesuffix(".0") for _, text in tokens[at:end])
                    if end <= len(tokens) and brand in lineage.BASES:
                        yield brand

    def _by_signature(self, tokens: list[Token]) -> Choice | None:
        """Qwen's fine-tunes often swap its name and keep the version and size: Qwopus3.6-27B."""
        stated = read(tokens, -1, frozenset())
        versions = {
            text
            for before, (kind, text) in pairwise(tokens)
            if kind == "number" and before.text != "v" and "3.5" <= text < "4" and len(text) == 3
        }
        for release in self._by_family.get("qwen", ()):
            is_pruned = bool(release.pruning) != any(word.startswith("reap") for word in stated.words)
            if stated.size and release.versions & versions and not (is_pruned or size_fit(stated, release)):
                return Choice(release, False)
        return None


def _named_parts(name: str) -> list[str]:
    """A file such as ggml-model-q4_0.gguf takes its model from its folder. An owner is not a model."""
    parts = path_parts(name)
    is_repository = len(parts) == 2 and not name.endswith((".gguf", ".safetensors", ".bin", ".json"))
    return parts[: 1 if is_repository else _MAX_FOLDERS]


def quant_in(text: str) -> str | None:
    """The quant that a model's name spells out. The owner or the tag may say what a bare bit width means."""
    name = fold(text)
    if branch := _EXL_BRANCH.search(name):
        return f"{branch[1].upper()}-{float(branch[2].replace('_', '.'))}bpw"
    quant = next(filter(None, (split_quant(part)[0] for part in _named_parts(name))), None)
    if quant and quant.endswith("bit") and quant[0].isdigit() and "mlx" in name:
        return f"MLX-{quant}"
    return "Q4_0" if quant is None and ":" in name and name.endswith("-qat") else quant
