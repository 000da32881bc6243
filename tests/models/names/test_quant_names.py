import pytest

from tokcast.models.errors import UnknownNameError


def test_every_name_and_alias_in_any_case(names):
    for quant in names.catalogue.quants.values():
        assert names.quant(quant.name).assumptions == ()
        for text in (quant.name, *quant.aliases):
            if text != "Q4":
                assert names.quant(text.swapcase()).quant is quant, text


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Q4_K - Medium", "Q4_K_M"),
        ("Q3_K - Large", "Q3_K_L"),
        ("Q2_K - Medium", "Q2_K"),
        ("IQ3_S mix - 3.66 bpw", "IQ3_M"),
        ("IQ4_XS - 4.25 bpw", "IQ4_XS"),
        ("i1-Q4_K_S", "Q4_K_S"),
        ("q4ks", "Q4_K_S"),
        ("Unsloth-Dynamic-IQ4_XS", "UD-IQ4_XS"),
        ("EXL2 4.65bpw", "EXL2-4.65bpw"),
        ("exl2 4bpw", "EXL2-4.0bpw"),
        ("fp8_e4m3", "FP8"),
        ("int4 AutoRound", "AutoRound-4bit"),
    ],
)
def test_other_spellings_need_no_assumption(names, text, name):
    match = names.quant(text)
    assert (match.quant.name, match.assumptions) == (name, ())


@pytest.mark.parametrize(
    ("text", "name", "family", "bpw"),
    [
        ("EXL3 3.1bpw", "EXL3-3.1bpw", "exl", 3.48),
        ("MLX 4bit g128", "MLX-4bit-g128", "mlx", 4.25),
        ("mlx-8bit-gs32", "MLX-8bit-g32", "mlx", 9),
        ("GPTQ-Int3", "GPTQ-3bit", "gptq", 4.3),
        ("UD-Q5_K_L", "UD-Q5_K_L", "gguf", 6.03),
        ("IQ4_XS_R4", "IQ4_XS_R4", "gguf", 4.46),
        ("IQ4_XS-3.60bpw", "IQ4_XS", "gguf", 3.6),
    ],
)
def test_regular_names_are_sized_by_rule(names, text, name, family, bpw):
    quant = names.quant(text).quant
    assert (quant.name, quant.family, quant.typical_bpw) == (name, family, bpw)


def test_the_exl_rule_agrees_with_the_listed_rows(names):
    for quant in names.catalogue.quants.values():
        if quant.family == "exl":
            near = names.quant(f"EXL2 {quant.nominal_bits + 0.001:.3f}bpw").quant
            assert near.typical_bpw == pytest.approx(quant.typical_bpw, abs=0.02)


@pytest.mark.parametrize(
    ("text", "by_family"),
    [
        ("4bit", ("Q4_K_M", "MLX-4bit", "INT4")),
        ("4-bit", ("Q4_K_M", "MLX-4bit", "INT4")),
        ("Q4", ("Q4_K_M", "MLX-4bit", "INT4")),
        ("int8", ("Q8_0", "MLX-8bit", "W8A8")),
    ],
)
def test_the_engine_decides_a_bare_width(names, text, by_family):
    for family, name in zip(("gguf", "mlx", "serving"), by_family, strict=True):
        match = names.quant(text, family)
        assert match.quant.name == name
        assert f'"{text}"' in match.assumptions[0]


@pytest.mark.parametrize("text", ["banana", "Q9_K", "Q7_K", "Q4_K_Z", "EXL2 40bpw", "99bit", "0bit", ""])
def test_unknown_quants_are_refused_with_suggestions(names, text):
    with pytest.raises(UnknownNameError) as caught:
        names.quant(text)
    assert caught.value.problems[0].field == "quant"
    assert caught.value.problems[0].suggestions
