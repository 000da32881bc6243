"""What holds for every catalogue model, however its name is changed."""

import random
import re
import string

import pytest

from tokcast.models.answer import Caveat
from tokcast.models.errors import UnknownNameError


def suggestions(names, text):
    with pytest.raises(UnknownNameError) as caught:
        names.model(text)
    return caught.value.problems[0].suggestions


def slipped(word, generator):
    at, letter = generator.randrange(len(word)), generator.choice(string.ascii_lowercase)
    before, after = word[:at], word[at + 1 :]
    swapped = before + after[:1] + word[at] + after[1:]
    return generator.choice((before + after, before + letter + after, before + letter + word[at:], swapped))


def test_a_slip_gives_the_model_or_a_refusal_that_suggests_it(names):
    generator, faults, refused, tried = random.Random(0), [], 0, 0
    models = names.catalogue.models
    known = {word for key in models for word in re.findall("[a-z]+", key)}
    for shape in models.values():
        for found in 2 * list(re.finditer("[a-z]{3,}", shape.id)):
            typed = slipped(found[0], generator)
            if typed in known:
                continue
            text, tried = shape.id[: found.start()] + typed + shape.id[found.end() :], tried + 1
            if match := names.find_model(text):
                is_right = match.shape.same_shape_as == shape.same_shape_as and match.assumptions
            else:
                refused += 1
                is_right = shape in [names.model(offer).shape for offer in suggestions(names, text)]
            if not is_right:
                faults.append((text, match and match.shape.id))
    assert faults == []
    assert 0 < refused < tried


def test_an_unknown_version_is_refused(names):
    faults, tried = [], 0
    for shape in names.catalogue.models.values():
        for name in (shape.id, shape.hf_id):
            # The first number, where it is no size or date.
            version = re.search(r"(?<![\d.])\d(?:\.\d)?(?![\d.]|[bmtx]\b|x\d|b\d|ai)", name, re.I)
            if not version or "/" in name[version.end() :] or re.search(r"\d", name[: version.start()]):
                continue
            for unknown in (f"{version[0][0]}.9", "9"):
                text, tried = name[: version.start()] + unknown + name[version.end() :], tried + 1
                if match := names.find_model(text):
                    faults.append((text, match.shape.id, match.assumptions))
    assert faults == []
    assert tried > 700


def test_an_added_word_is_reported_by_name(names):
    generator, faults = random.Random(1), []
    for shape in names.catalogue.models.values():
        word = generator.choice(("zebra", "turbo", "ultra", "creative", "quokka"))
        match = names.find_model(f"{shape.id}-{word}")
        if match and word not in shape.id:
            notes = [note for note in match.assumptions if f'"{word}"' in note]
            is_tier = word in ("turbo", "ultra")
            if not notes or (is_tier and not isinstance(notes[0], Caveat)):
                faults.append((shape.id, word, match.assumptions))
    assert faults == []


def test_every_model_is_found_by_its_id_and_completes_to_itself(names):
    for shape in names.catalogue.models.values():
        for query in (shape.id, shape.hf_id):
            assert names.search_models(query)[0] is shape, query
            assert names.model(names.complete_model(query, shape)).shape is shape, query


@pytest.mark.parametrize(
    ("query", "quant"),
    [
        *(("", None), ("deepseek-r1:14b", None), ("qwen3:8b-q8_0", "Q8_0"), ("qwen3 Q6_K", "Q6_K")),
        *(
            ("llama 3 awq", "AWQ-4bit"),
            ("gemma-3-27b-it-UD-Q4_K_XL.gguf", "UD-Q4_K_XL"),
            ("glm 4bit", "4bit"),
        ),
        *(("mlx-community/Qwen3-8B-8bit", "MLX-8bit"), ("phi-4-mni Q8_0", "Q8_0"), ("mistrall fp8", "FP8")),
        *(("gemma3:27b-it-qat", "Q4_0"), ("llama 6.0bpw", "6.0bpw"), ("gpt-oss mxfp4", "MXFP4")),
        *(("qwen3 int4", "INT4"), ("qwen3 mlx", "MLX"), ("llama W8A8", "W8A8")),
    ],
)
def test_a_completion_is_its_entry_and_keeps_the_quant(names, query, quant):
    found = names.search_models(query)
    assert found
    for shape in found:
        match = names.model(names.complete_model(query, shape))
        assert match.shape is shape
        assert match.quant == quant


def test_every_quant_is_itself_alone_and_after_a_model(names):
    faults = []
    for quant in names.catalogue.quants.values():
        assert names.quant(quant.name).quant is quant
        assert names.search_quants(quant.name)[0] is quant
        match = names.find_model(f"qwen3-8b {quant.name}")
        if not (match and match.quant and names.quant(match.quant).quant == quant) or match.assumptions:
            faults.append((quant.name, match and match.quant))
    assert faults == []


def test_every_suggestion_resolves_without_a_correction(names, labelled):
    refused = [text for text, (model_id, *_) in labelled("model_names.txt") if model_id == "-"]
    offers = [offer for text in refused for offer in suggestions(names, text)]
    assert len(offers) > 300
    for offer in offers:
        match = names.model(offer)
        assert not match.corrected, offer
        if (name := offer.split()[0]) in names.catalogue.models:
            assert match.shape.id == name
