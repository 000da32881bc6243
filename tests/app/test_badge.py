import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokcast.app.badge import Badge

SVG = "{http://www.w3.org/2000/svg}"


def texts(document):
    """The label and the message. In a stacked badge, the label's lines are those on its dark part."""
    root = ElementTree.fromstring(document)
    tags = [node.tag.removeprefix(SVG) for node in root.iter()]
    assert (tags[:5], set(tags[5:])) == (["svg", "title", "rect", "path", "g"], {"text"})
    lines = [node.text or "" for node in root.iter(f"{SVG}text")]
    rows = 1 if root.get("height") == "20" else int(re.search(r"V(\d+)", root[2].get("d"))[1]) // 20
    return [" · ".join(lines[:rows]), " ".join(lines[rows:])]


def badge(reader, **fields):
    reply = reader.get("/badge.svg", params=fields)
    assert (reply.status_code, reply.headers["content-type"]) == (200, "image/svg+xml")
    assert reply.headers["content-security-policy"] == "default-src 'none'"
    return texts(reply.content)


def test_it_shows_the_speed_and_range_that_predict_gives(reader):
    fields = {"model": "qwen3-32b", "device": "RTX 4090", "context": 8192}
    label, message = badge(reader, **fields)
    speed = reader.get("/predict", params=fields).json()["decode_tps"]
    assert label == "qwen3-32b Q4_K_M · RTX 4090 · 8k"
    assert re.findall(r"\d+", message) == [str(round(speed[key])) for key in ("value", "low", "high")]


@pytest.mark.parametrize("rig", ["2x RTX 4090", "RTX 4090 + RTX 3090"])
def test_it_names_every_device_of_a_rig(reader, rig):
    assert badge(reader, model="qwen3-32b", device=rig)[0] == f"qwen3-32b Q4_K_M · {rig}"


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({"model": "gpt-oss-120b", "device": "3090"}, r"~.* with \d+ GiB in RAM"),
        ({"model": "qwen3-8b", "device": "4090", "batch": 4}, r"~\d+ tok/s each of 4 .*"),
        ({"model": "llama-3.1-405b", "device": "3060", "ram_gb": 16}, "does not fit"),
        ({"model": "qwen3-8b", "device": "P40", "engine": "vllm"}, "vllm cannot run here"),
        ({"model": "qwen3-8b", "device": "GTX 1650", "gpu_layers": 999}, "overflows; ~.* if it fitted"),
        ({"model": "gemma-2-9b", "device": "4090", "context": 16384}, "~.*, 1 warning"),
        ({"model": "frobnicator", "device": "4090"}, "unknown model: frobnicator"),
        ({"model": "qwen3-8b", "device": "Voodoo"}, "unknown device: Voodoo"),
        ({"model": "qwen3-8b"}, "no device given"),
        ({"model": "qwen3-8b", "device": "4090", "context": "many"}, "context: .*integer.*"),
        ({"model": "qwen3-8b", "devise": "4090"}, "devise: Unknown field. Did you mean: device.*"),
        ({"model": '"><script>alert(1)</script>', "device": "4090"}, 'unknown model: "><script>.*'),
    ],
)
def test_every_outcome_is_a_readable_image(reader, fields, wanted):
    assert re.fullmatch(wanted, badge(reader, **fields)[1])


def test_it_says_what_the_names_were_taken_to_mean(reader):
    assert re.fullmatch(
        "deepseek-r1:14b Q4_K_M · M4 .* 24 GB",
        badge(reader, model="deepseek-r1:14b", device="Mac mini M4 24/512")[0],
    )
    fields = {"model": "gemma-2-9b", "device": "RTX 4090, 64GB DDR5", "context": 16384}
    title = ElementTree.fromstring(reader.get("/badge.svg", params=fields).content).findtext(f"{SVG}title")
    prediction = reader.get("/predict", params=fields).json()
    assert prediction["warnings"]
    assert [
        text for text in (prediction["resolved"]["machine"], *prediction["warnings"]) if text not in title
    ] == []


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text(st.characters() | st.sampled_from("<>&\"'\0\ud800\uffff"), max_size=200))
def test_any_text_gives_well_formed_svg_of_bounded_width(text):
    document = Badge(text, text, "#000").svg()
    label, message = texts(document.encode())
    assert re.sub("[ ·]", "", label) == re.sub("[ ·]", "", message)
    assert int(ElementTree.fromstring(document).get("width")) <= 320


def test_a_badge_too_wide_for_a_phone_is_stacked_and_loses_no_word(reader):
    assert 'height="20"' in Badge("qwen3-8b · RTX 4090", "~130 tok/s", "#000").svg()
    label, message = badge(reader, model="gpt-oss-120b", device="Strix Halo 128GB", context=32768)
    assert re.fullmatch(r"gpt-oss-120b MXFP4 · Ryzen AI Max\+ 395 .*128 GB · 32k", label)
    assert re.match(r"~\d+ tok/s \(\d+.\d+\)", message)
