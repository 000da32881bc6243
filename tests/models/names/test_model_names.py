import pytest

from tokcast.models.catalogue import ModelShape
from tokcast.models.errors import UnknownNameError
from tokcast.models.names import Names, lineage


def resolved(names, text):
    try:
        return names.model(text)
    except UnknownNameError:
        return None


def test_listed_names_resolve_or_are_refused(names, labelled):
    faults = []
    for text, (model_id, *quant) in labelled("model_names.txt"):
        match = resolved(names, text)
        expected = None if model_id == "-" else names.catalogue.models[model_id].same_shape_as
        if (match and match.shape.same_shape_as) != expected:
            faults.append((text, match and match.shape.id))
        elif quant and [names.quant(match.quant).quant.name] != quant:
            faults.append((text, match.quant))
    assert faults == []


def test_every_id_and_repository_is_itself_with_no_assumption(names):
    for shape in names.catalogue.models.values():
        for text in (shape.id, shape.id.upper(), shape.hf_id):
            match = names.model(text)
            assert (match.shape.id, match.assumptions) == (shape.id, ()), text


def test_every_model_resolves_as_a_file_name(names):
    for shape in names.catalogue.models.values():
        for stem in (shape.id, shape.hf_id.partition("/")[2]):
            match = names.model(f"/models/{stem}-Q5_K_M-00001-of-00002.gguf")
            assert match.shape.same_shape_as == shape.same_shape_as, stem


@pytest.mark.parametrize(
    "text", ["Qwen3.6-35B-A3B", "Llama 3.1 8B", "gemma3:27b", "google_gemma-3-1b-it-Q4_K_M.gguf"]
)
def test_plain_names_need_no_assumption(names, text):
    assert names.model(text).assumptions == ()


@pytest.mark.parametrize(
    "text",
    ["llama3.2", "llama 7B Q4_0", "deepseek-r1:14b", "Qwen3-31B", "Hermes-3-Llama-3.1-8B", "GLM-4.5V", "QwQ"],
)
def test_guesses_quote_the_name(names, text):
    (assumption,) = names.model(text).assumptions
    assert f'"{text}"' in assumption
    assert names.model(text).shape.id in assumption


def test_another_size_or_generation_never_matches_silently(names):
    for family, version, size_b in (("Llama", "3.1", 8), ("Qwen", "3", 32), ("gemma", "3", 27)):
        assert not names.model(f"{family}-{version}-{size_b}B").assumptions
        for other in ("6", "3.9", "12"):
            assert resolved(names, f"{family}-{other}-{size_b}B") is None
        for other_b in range(1, 130):
            match = resolved(names, f"{family}-{version}-{other_b}B")
            if match:
                is_sold_so = match.shape.id.endswith((f"-{other_b}b", f"-e{other_b}b")) or (
                    f"-{other_b}b-" in match.shape.id
                )
                assert is_sold_so or match.shape.params_b == pytest.approx(other_b, rel=0.07)
                assert is_sold_so or match.assumptions


@pytest.mark.parametrize(
    ("text", "context"),
    [
        ("Qwen3-30B-A3B-Instruct-2507", 262_144),
        ("Qwen2.5-7B-Instruct-1M", 2**20),
        ("Phi-3-mini-128k-instruct", 131_072),
        ("deepseek-r1:32b", 131_072),
        ("Qwen3-30B-A3B", None),
    ],
)
def test_releases_with_a_longer_context(names, text, context):
    assert names.model(text).max_context == context


@pytest.mark.parametrize(
    ("text", "suggested"),
    [("Foo-13B", "llama-2-13b"), ("Bar-40B-A4B", "qwen3.5-35b-a3b"), ("lama 3.1 8b", "llama-3.1-8b")],
)
def test_unknown_models_suggest_and_say_how_to_describe(names, text, suggested):
    with pytest.raises(UnknownNameError) as caught:
        names.model(text)
    (problem,) = caught.value.problems
    assert problem.field == "model"
    assert suggested in problem.suggestions
    assert "`params_b`" in problem.message
    assert "`hf_config`" in problem.message


def test_the_tables_name_only_catalogue_models(names):
    ids = names.catalogue.models
    for base in " ".join(lineage.BASES.values()).split():
        assert any(key.startswith(base) for key in ids) if base.endswith("-") else base in ids, base
    assert set(lineage.USUAL) <= set(ids)


def test_a_new_row_needs_no_rule(names):
    added = ModelShape("zorb-2-13b", 13, 13, 40, 5120, 40, 8, 128, 32_000, 40, 81_920)
    extended = Names(names.catalogue.extended(models=[added]))
    assert extended.model("acme/Zorb2-13B-Chat-GGUF:Q8_0").shape is added
