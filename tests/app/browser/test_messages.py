"""Messages use the form's words and lead to its controls, and what qualifies a verdict stands beside it."""

import ast
import re
from pathlib import Path
from urllib.parse import urlencode

import pytest
from browsing import QUESTIONS, answered, guide, query, serious_violations, sideways_scroll_px
from playwright.sync_api import expect

from tokcast.models.guide.shapes import (
    CapacityRequest,
    RecommendRequest,
    RunnableRequest,
    SweepRequest,
    TiersRequest,
)
from tokcast.models.request import Measured, Request

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
SCHEMAS = (Request, RecommendRequest, RunnableRequest, CapacityRequest, SweepRequest, TiersRequest)
# The page fills these two itself, and always gives /sweep its values.
FIELDS = {name for schema in SCHEMAS for name in schema.model_fields} - {"over", "values"}
PLACES = ["/", "/embed"]


def server_sentences():
    """Every text of several words that the server can send, which leaves out docstrings and descriptions."""
    for path in [*(ROOT / "models").rglob("*.py"), *(ROOT / "training" / "readers").rglob("*.py")]:
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        unsaid = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Call) and ast.unparse(node.func) in ("Field", "bounded", "re.compile"):
                unsaid.update(ast.walk(node))
            is_said = isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in unsaid
            if is_said and re.search("[a-z]+ [a-z]+ |`", node.value):
                yield re.sub(r"(`\w+=)$", r"\1x`", node.value)  # an f-string may fill in the value


def mentioned(text):
    return set(re.findall(r"`(\w+)[`=]", text) + re.findall(r"(?<![\w.-])(\w+)=\w", text)) & FIELDS


def test_every_field_that_a_message_can_name_has_a_label_and_a_control(page):
    sentences = [text for text in server_sentences() if mentioned(text)]
    named = set().union(*map(mentioned, sentences))
    assert named >= {"segment", "usable_memory_gb", "params_b", "hf_config", "split"}

    page.goto("/?view=check")
    drawn = page.evaluate(
        """async texts => {
            const { sentence } = await import("/static/any/shared/messages.js");
            const { h } = await import("/static/any/shared/dom.js");
            return texts.map(text => [...h("p", sentence(text)).querySelectorAll("a")])
                .map(links => links.map(link => [link.dataset.field, link.textContent]));
        }""",
        [*sentences, *(f"Give `{name}`." for name in FIELDS)],
    )
    labels = {}
    for view in [*QUESTIONS, "check"]:
        page.goto(f"/?view={view}")
        expect(page.locator(".primary")).to_be_visible()
        controls = page.locator("form [name]")
        labels |= dict(controls.evaluate_all("all => all.map(one => [one.name, one.labels[0].textContent])"))
    assert set(labels) == FIELDS | set(Measured.model_fields)
    assert len(set(labels.values())) == len(labels)
    for text, links in zip(sentences, drawn, strict=False):
        assert mentioned(re.sub('"[^"]*"', "", text)) <= {name for name, _ in links}, text
    for links in drawn:
        assert all(words.startswith(f"“{labels[name]}") for name, words in links)
    assert all(drawn[len(sentences) :])


@pytest.mark.parametrize("place", PLACES)
def test_a_proposed_value_is_one_click_away(page, place):
    page.goto(place + query("buy"))
    answered(page)
    assert "segment=" not in page.locator(".answer").text_content()
    page.get_by_text("What this assumes").click()
    with page.expect_request("**/recommend?*segment=all*"):
        page.get_by_role("link", name="Segment: all").click()
    expect(page.get_by_label("Segment")).to_have_value("all")
    expect(page.get_by_label("Segment")).to_be_focused()


@pytest.mark.parametrize("place", PLACES)
def test_what_a_message_asks_for_can_be_set(page, place):
    page.goto(place + query("predict", model="qwen3-32b", device="M4 Pro 24GB", ram="", context="2k"))
    answered(page)
    assert "usable_memory_gb" not in page.locator(".answer").text_content()
    page.get_by_role("link", name="Usable memory, GB").first.click()
    page.keyboard.type("22 GB")
    page.keyboard.press("Enter")
    expect(page.locator(".usage")).to_contain_text("of 22 GiB usable")

    page.get_by_label("Model", exact=True).fill("frobnicator")
    page.get_by_label("Model", exact=True).press("Enter")
    page.get_by_role("link", name="Billion parameters").click()
    assert serious_violations(page) == []
    page.keyboard.type("7B")
    page.keyboard.press("Enter")
    expect(answered(page)).to_contain_text("frobnicator on M4 Pro")


def test_a_field_that_the_view_lacks_is_set_in_the_rows_full_prediction(page):
    page.goto(query("compare", model="qwen3-32b", devices="RTX 5090, M4 Pro 24GB", context="2k"))
    page.get_by_text("What this assumes").click()
    page.get_by_role("link", name="Usable memory, GB").last.click()
    expect(page.get_by_label("Usable memory, GB")).to_be_focused()
    expect(page.get_by_label("Device")).to_have_value("M4 Pro 24GB")


@pytest.mark.parametrize("place", PLACES)
def test_a_check_asks_for_the_device_in_the_forms_words(page, place):
    page.goto(f"{place}?view=check#" + urlencode({"output": "model,decode_tps\n" + "Qwen3 8B,60\n" * 51}))
    page.get_by_role("button", name="Show more").click()
    assert "--device" not in page.locator(".answer").text_content()
    page.locator(".verdicts > li").last.get_by_role("link", name="Device").click()
    expect(page.get_by_label("Device")).to_be_focused()


def test_a_widget_without_a_form_leads_to_the_page(article):
    link = article(guide(model="frobnicator", device="4090", controls="false")).get_by_role(
        "link", name="Billion p"
    )
    expect(link).to_have_attribute("href", re.compile("view=predict.*focus=params_b"))


def test_a_users_own_words_are_not_taken_for_fields(page):
    page.goto(query("predict", model="constructor params_b=3"))
    expect(page.locator(".state.problem")).to_contain_text('"constructor params_b=3"')


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("view", ["predict", "users", "runnable"])
def test_the_machine_that_was_understood_is_beside_the_headline(page, place, view):
    page.goto(place + query(view, device="RTX 4090 24GB, Ryzen 9 7950X, 64GB DDR5-6000", ram=""))
    answered(page)
    expect(page.locator(".headline .taken")).to_contain_text(re.compile(r"RTX 4090.*24 ?GB.*7950X.*64 ?GB"))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("view", ["predict", "buy", "compare", "users"])
def test_the_model_is_named_as_asked_with_the_shape_that_it_shares(page, place, view):
    page.goto(place + query(view, model="deepseek-r1:14b"))
    answered(page)
    expect(page.locator(".headline :is(h2, .kicker)").filter(has_text="deepseek-r1")).to_have_count(1)
    expect(page.locator(".headline .taken")).to_contain_text("has the shape of qwen2.5-14b")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("view", ["predict", "buy", "compare", "users"])
def test_a_warning_stands_beside_the_verdict_and_not_among_the_assumptions(page, place, view):
    page.goto(place + query(view, model="gemma-2-9b", context="16k", min_decode_tps="5"))
    answered(page)
    expect(page.locator(".headline .warnings li").filter(has_text="8,192")).to_have_count(1)
    warnings = page.locator(".warnings li").all_text_contents()
    assert not set(warnings) & set(page.locator(".bullets li").all_text_contents())


def test_a_comparison_says_beside_its_headline_which_entry_it_left_out(page):
    page.goto(query("compare", devices="RTX 5090, RTX 5091, RTX 3090 with 32GB DDR4"))
    expect(page.locator(".headline .warnings")).to_contain_text('"RTX 5091" is left out')
    expect(page.locator(".option .what").last).to_contain_text("32 GB of")


def test_a_checked_run_says_what_its_machine_was_taken_to_be(page):
    output = 'model,device,context,decode_tps\ngemma-2-9b,"RTX 4090, 64GB DDR5",16384,80\n'
    page.goto("/?view=check#" + urlencode({"output": output}))
    expect(page.locator(".verdicts .taken")).to_contain_text(re.compile("RTX 4090.*64 ?GB"))
    expect(page.locator(".verdicts .warnings")).to_contain_text("8,192")


@pytest.mark.parametrize(("place", "scheme"), [("/", "light"), ("/embed", "dark")])
def test_an_overflow_keeps_its_speeds_and_says_when_they_hold(page, place, scheme):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(place + query("predict", model="qwen3-8b", device="GTX 1650", gpu_layers="999", os="windows"))
    expect(answered(page)).to_contain_text(re.compile(r"overflows GTX 1650.*tokens a second, if it fitted"))
    expect(page.locator(".usage .tag")).to_contain_text("Overflows")
    expect(page.locator(".stats")).to_be_visible()
    assert "to spare" not in page.locator(".headline").inner_text()
    assert (sideways_scroll_px(page), serious_violations(page)) == (0, [])


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("view", ["predict", "users", "runnable", "compare"])
def test_an_engine_that_cannot_run_there_is_not_said_to_lack_memory(page, server, place, view):
    asked = {"model": "qwen3-8b", "device": "Tesla P40", "engine": "vllm"}
    with server.client() as client:
        reason = client.get("/predict", params=asked).json()["fit"]["reason"]
    page.goto(place + query(view, **asked, devices="Tesla P40"))
    answered(page)
    text = page.locator(".answer").inner_text()
    assert text.count(reason.split("`")[0]) == 1
    assert not re.search("(?i)does not fit|more memory|shorter|would run it|usable", text)
    expect(page.locator(".memory, .stats")).to_have_count(0)


def test_a_projector_and_a_draft_have_their_place_in_the_memory_bar(page):
    with page.expect_response("**/predict?*") as call:
        page.goto(query("predict", model="gemma-3-12b", vision="true", speculative="true"))
    fit = call.value.json()["fit"]
    for name, key in (("Vision projector", "projector_gib"), ("Draft", "draft_gib")):
        expect(page.locator(".legend li").filter(has_text=name)).to_contain_text(
            f"{round(fit[key], 1):g} GiB"
        )
    widths = page.locator(".memory i:not(.capacity)").evaluate_all("all => all.map(one => one.style.width)")
    assert sum(float(width.rstrip("%")) for width in widths) == pytest.approx(100, abs=0.5)


def test_a_command_is_copied_as_it_is_and_no_line_breaks_inside_a_flag(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.set_viewport_size({"width": 360, "height": 740})
    with page.expect_response("**/predict?*") as call:
        page.goto(query("predict"))
    command = call.value.json()["command"]
    code = page.locator(".code code")
    assert code.inner_text() == command
    flags = code.locator("span", has_text=re.compile("^-"))
    assert len(set(flags.evaluate_all("all => all.map(one => one.offsetHeight)"))) == 1
    page.get_by_role("button", name="Copy the command").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == command
