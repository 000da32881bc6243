"""Quant names: alone, or inside a model's name."""

import re
from collections.abc import Mapping
from dataclasses import replace

from tokcast.models.catalogue import Quant
from tokcast.models.names.matches import QuantMatch
from tokcast.models.names.text import fold, quoted, taken_as

_START, _END = r"(?<![a-z0-9])", r"(?![a-z0-9])"
_GGUF = (
    r"(?P<dynamic>(?:ud|unsloth[-_ ]dynamic)[-_ ])?(?P<type>[itp]?q[1-8])"
    r"(?P<mix>(?:[-_ ]?(?:k(?:ss|[stl])?|nl)|[_.][01])?(?:_[48]_[48])?"
    r"(?:[-_ ]?(?:xxs|xs|xxl|xl|[smlp])(?![a-z0-9]))?(?:_r[48]|_g\d{2,3})?)"
    r"(?: mix| -? ?(?P<grade>small|medium|large))?(?: - [\d.]+ bpw(?: ternary)?)?(?!_[a-z]{1,2}\b)"
)
_MARK = (  # slow to compile, and a listed name never needs it
    rf"{_START}(?:{_GGUF}"
    r"|(?P<bpw>\d{1,2}(?:[._]\d{1,4})?) ?-?bpw|bpw[-_ ]?(?P<bpw_after>\d{1,2}(?:\.\d{1,4})?)"
    r"|(?P<bits>\d{1,2}(?:\.\d{1,2})?)[-_ ]?bits?|(?:sym_|u)?int(?P<int>[2-8])|w(?P<w>[2348])a(?:4|8|16|fp8)"
    r"|(?:g|gs|group[-_ ]?size[-_ ]?)(?P<group>32|64|128)"
    r"|(?P<word>exl[23]|awq|gptq|auto-?round|mlx-mixed|mlx-2bit-ternary|mlx|dwq|optiq|jangtq|bnb|bitsandbytes|nf4|rocmfp4|mq4r?|i2_s"
    r"|mxfp4[-_ ]moe|(?:mx|nv)?fp[48]|b?f16|fp16|b?float16|f(?:p|loat)?32)"
    rf"){_END}"
)
_TYPE_LIKE = re.compile(rf"{_START}i?q\d{{1,2}}_(?:\d|[a-z]{{1,2}})(?:_[a-z]{{1,2}})?(?![a-z0-9_])")
_BARE = re.compile(r"(?:q|int ?)(\d)|(\d{1,2})[-_ ]?bits?")
_MLX = re.compile(r"mlx-(\d(?:\.\d+)?)bit(?:-g(\d+))?")
_EXL = re.compile(r"(exl[23])-(\d(?:\.\d+)?)bpw")
_PACKED = re.compile(r"(awq|gptq|autoround)-([2-7])bit")
_GGUF_PARTS = re.compile(r"k(?:ss|[stl])(?![a-z])|xxs|xxl|xs|xl|nl|r[48]|g\d+|[a-z0-9]")

_GGUF_BY_BITS = {1: "IQ1_M", 2: "Q2_K", 3: "Q3_K_M", 4: "Q4_K_M", 5: "Q5_K_M", 6: "Q6_K", 8: "Q8_0"}
_SERVING_BY_BITS = {4: "INT4", 8: "W8A8"}
_FORMAT_ONLY = {"gguf": "Q4_K_M", "mlx": "MLX-4bit", "exl2": "EXL2-4.0bpw", "exl3": "EXL3-4.0bpw"}
# In a name that has several, the first of these is the format of most weights.
_NUMBER_FORMATS = ("rocmfp4", "mq4r", "mq4", "i2_s", "nvfp4", "mxfp4_moe", "mxfp4", "fp4")
_WIDE_FORMATS = ("mxfp8", "fp8", "bf16", "bfloat16", "f16", "fp16", "float16", "f32", "fp32", "float32")
_HARMLESS = re.compile(
    r"\b(?:i1|imatrix|imat|gguf|qat|dynamic|static|block|guessed|all|marlin|h[68]|e\dm\d)\b"
)


def split_quant(name: str) -> tuple[str | None, str]:
    """The quant that a folded name spells out, and the name without it."""
    found: dict[str, str] = {}
    words = set()

    def note(mark: re.Match[str]) -> str:
        kind = mark.lastgroup or ""
        if mark["type"]:
            found.setdefault("gguf", _gguf_name(mark))
        elif kind == "word":
            words.add(mark[0].replace("auto-", "auto").replace("-", "_").replace(" ", "_"))
        else:
            found.setdefault(kind.removesuffix("_after"), mark[0] if kind == "w" else mark[kind])
        return " "

    rest = re.sub(_MARK, note, name)
    return (_spell(found, words) if found or words else None), rest


def without_quant(name: str) -> str:
    """A name in its own capitals, without the quant that it spells out."""
    return re.sub(_MARK, "", name, flags=re.I)


def unknown_quant_in(name: str) -> str | None:
    """A mistyped GGUF type in a folded name, such as Q4_K_N or Q9_0."""
    for found in _TYPE_LIKE.finditer(name):
        quant, rest = split_quant(found[0])
        if quant is None or rest.strip(" _"):
            return found[0]
    return None


def gguf_types_in(name: str) -> list[str]:
    """Every whole GGUF type in a folded name. `split_quant` takes the first."""
    types = (_gguf_name(mark) for mark in re.finditer(_MARK, name) if mark["type"])
    return list(dict.fromkeys(each for each in types if "_" in each))


def is_bit_width(text: str) -> bool:
    """Whether a quant's name gives its bits, and leaves the format open."""
    return bool(_BARE.fullmatch(fold(text)))


def _gguf_name(mark: re.Match[str]) -> str:
    mix = mark["mix"]
    if mark["type"][0] == "q":  # KS is a type of its own only among the I-quants
        mix = re.sub(r"k(?=[sl])", "k_", mix)
    parts = [mark["type"], *_GGUF_PARTS.findall(mix), *(mark["grade"] or "")[:1]]
    name = "IQ3_M" if " mix" in mark[0] else "_".join(parts).upper()
    return f"UD-{name}" if mark["dynamic"] else name


def _spell(found: Mapping[str, str], words: set[str]) -> str | None:
    bpw = found.get("bpw", "").replace("_", ".")
    bits = found.get("bits") or found.get("int") or found.get("w", "")[1:2]
    gguf = found.get("gguf", "")
    if exl := next((word for word in ("exl3", "exl2") if word in words), None):
        return f"{exl.upper()}-{float(bpw or bits)}bpw" if bpw or bits else exl.upper()
    if "_" in gguf:
        return f"{gguf}-{bpw}bpw" if bpw else gguf
    if number_format := next((word for word in _NUMBER_FORMATS if word in words), None):
        return number_format.upper()
    bits = bits or gguf[-1:]
    if "mlx_2bit_ternary" in words:
        return "MLX-2bit-ternary"
    if words & {"optiq", "jangtq", "mlx_mixed"}:
        return "MLX-mixed"
    if words & {"bnb", "bitsandbytes", "nf4"}:
        return "BNB-INT8" if bits == "8" else "BNB-NF4"
    if (bits and words & {"mlx", "dwq"}) or ("bits" in found and "group" in found and not words):
        return f"MLX-{bits}bit" + (f"-g{found['group']}" if "group" in found else "")
    for word, label in (("autoround", "AutoRound"), ("awq", "AWQ"), ("gptq", "GPTQ")):
        if word in words:
            return "W8A16" if bits == "8" else f"{label}-{bits or 4}bit"
    if "w" in found and not (bits == "8" and "fp8" in words):
        return found["w"].upper() if bits == "8" else "INT4" if bits == "4" else f"GPTQ-{bits}bit"
    if gguf or ("w" not in found and bits):
        return gguf or (f"INT{bits}" if "int" in found else f"{bits}bit")
    if bpw:
        return f"{bpw}bpw"
    return next((word.upper() for word in (*_WIDE_FORMATS, "mlx") if word in words), None)


def _key(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


class QuantNames:
    def __init__(self, quants: Mapping[str, Quant]) -> None:
        self._quants = quants
        self._by_key = {_key(alias): quant for quant in quants.values() for alias in quant.aliases}
        self._by_key |= {_key(name): quant for name, quant in quants.items()}

    def match(self, text: str, family_hint: str | None) -> QuantMatch | None:
        name = fold(text)
        if direct := self._spelled(text, name, family_hint):
            return direct
        spelled, rest = split_quant(name)
        if spelled and rest.lstrip().startswith("_") and _BARE.fullmatch(spelled.lower()):
            return None  # a mistyped type, such as Q4_K_Z
        match = self._spelled(text, spelled.lower(), family_hint) if spelled else None
        has_other_words = re.search(r"[a-z0-9]", _HARMLESS.sub("", rest.replace("_", " ")))
        if match and not match.assumptions and has_other_words:
            return QuantMatch(match.quant, (taken_as(text, match.quant.name),))
        return match

    def _spelled(self, text: str, name: str, family_hint: str | None) -> QuantMatch | None:
        if bare := _BARE.fullmatch(name):
            return self._bare(text, name, int(bare[1] or bare[2]), family_hint)
        if quant := self._by_key.get(_key(name)):
            return QuantMatch(quant)
        if quant := self._quants.get(_FORMAT_ONLY.get(name, "")):
            return QuantMatch(quant, (taken_as(text, quant.name, why="since it does not give the bits"),))
        if found := re.fullmatch(r"(\d(?:\.\d+)?) ?bpw", name):
            match = self._spelled(text, f"exl2-{float(found[1])}bpw", None)
            return match and QuantMatch(match.quant, (taken_as(text, match.quant.name),))
        if quant := self._by_formula(name):
            return QuantMatch(quant)
        return self._unlisted_gguf(text, name)

    def _bare(self, text: str, name: str, bits: int, family_hint: str | None) -> QuantMatch | None:
        """A bit width alone, whose format depends on the engine."""
        if family_hint is None:
            is_integer = name.startswith("int") or name in ("4-bit", "8-bit")
            family_hint = "gguf" if name[0] == "q" else "serving" if is_integer else "mlx"
        choices = {
            "gguf": _GGUF_BY_BITS.get(bits),
            "mlx": f"MLX-{bits}bit",
            "serving": _SERVING_BY_BITS.get(bits),
            "": {16: "F16", 32: "F32"}.get(bits),
        }
        known = [choice for choice in (choices.get(family_hint), *choices.values()) if choice in self._quants]
        if not known:
            return None
        chosen, *others = dict.fromkeys(filter(None, known))
        is_plain = chosen.lower() == name
        return QuantMatch(self._quants[chosen], () if is_plain else (taken_as(text, chosen, others),))

    def _by_formula(self, name: str) -> Quant | None:
        """Formats whose size follows from the name, by the arithmetic of their listed rows."""
        if (found := _EXL.fullmatch(name)) and 1 <= (bits := float(found[2])) <= 8.5:
            label = f"{found[1].upper()}-{bits}bpw"
            return Quant(label, "exl", bits, round(0.952 * bits + 0.524, 2), basis="computed")
        if (found := _MLX.fullmatch(name)) and 1 <= (bits := float(found[1])) <= 8:
            group = int(found[2] or 64)
            if group in (32, 64, 128):  # a 16-bit scale and bias for each group
                label = f"MLX-{bits:g}bit" + ("" if group == 64 else f"-g{group}")
                return Quant(label, "mlx", bits, bits + 32 / group, basis="computed")
        if (found := _PACKED.fullmatch(name)) and (base := self._by_key.get(f"{found[1]}4bit")):
            bits = float(found[2])
            bpw = round((base.typical_bpw or 5.2) + 0.91 * (bits - 4), 2)  # 9% of weights stay at 16 bits
            return Quant(base.name.replace("4", found[2]), base.family, bits, bpw, basis="computed")
        return None

    def _unlisted_gguf(self, text: str, name: str) -> QuantMatch | None:
        """A regular GGUF name keeps its label, and borrows the size of the nearest listed type."""
        found = re.fullmatch(r"((?:ud-)?([it]?q)([1-8])(?:_[a-z0-9]+)*)(?:-(\d+(?:\.\d+)?)bpw)?", name)
        if not found or not (mark := re.fullmatch(_MARK, found[1])) or not mark["type"]:
            return None
        label = _gguf_name(mark)
        parts = label.removeprefix("UD-").split("_")
        stems = ["".join(parts[:end]) for end in range(len(parts), 1, -1)]
        if found[2] == "iq":
            stems += [f"{parts[0]}{grade}" for grade in (("K",) if "_K" in label else ("XS", "M"))]
        elif found[2] == "q" and (len(parts) == 1 or parts[1] == "K"):
            stems.append(_GGUF_BY_BITS.get(int(found[3]), ""))
        base = next(filter(None, (self._by_key.get(_key(stem)) for stem in (label, *stems))), None)
        if base is None:
            return None
        if found[4] and 1 <= float(found[4]) <= 16:
            return QuantMatch(replace(base, typical_bpw=float(found[4])))
        quant = replace(base, name=label, aliases=(), basis="unverified") if len(parts) > 1 else base
        note = f"{quoted(text)} is not in the catalogue, and was sized like {base.name}."
        return QuantMatch(quant, (note,))
