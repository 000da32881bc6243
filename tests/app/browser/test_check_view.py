"""The Check view: typed speeds, pasted output and files. Every figure here is made up."""

import os
import re
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from browsing import MARKUP, RUNS_CSV, answered, query, serious_violations, sideways_scroll_px, tab_to
from playwright.sync_api import expect
from workbooks import ods, xlsx

from tokcast.models.request import Measured

pytestmark = pytest.mark.slow

PHONE = {"width": 360, "height": 740}
RIG = {"model": "Qwen3 8B", "quant": "Q4_K_M", "device": "RTX 3060 12GB"}
NORMAL, SLOW, FAR_TOO_SLOW = "60", "36", "12"


def table(*speeds):
    rows = (f"row-{number},{','.join(RIG.values())},{speed}\n" for number, speed in enumerate(speeds, 1))
    return "external_id,model,quant,device,decode_tps\n" + "".join(rows)


def pasted(output):
    return "/?view=check#" + urlencode({"output": output})


def start(page):
    page.goto("/?view=check")
    expect(page.locator(".state.empty")).to_contain_text("Is my speed normal?")


def add_files(page, way, **files):
    """Files by name, with `_` for the dot."""
    named = {
        name.replace("_", "."): data.encode() if isinstance(data, str) else data
        for name, data in files.items()
    }
    if way == "picker":
        chosen = [{"name": name, "mimeType": "", "buffer": data} for name, data in named.items()]
        return page.get_by_label("Choose a file").set_input_files(chosen)
    held = page.evaluate_handle(
        """files => {
            const held = new DataTransfer();
            for (const [name, bytes] of files) held.items.add(new File([new Uint8Array(bytes)], name));
            return held;
        }""",
        [[name, list(data)] for name, data in named.items()],
    )
    return page.dispatch_event("#output", "drop", {"dataTransfer": held})


def typed(page, speed, **fields):
    """Opens a typed check, and returns the reply that the page drew."""
    with page.expect_response("**/check") as call:
        page.goto(query("check", **RIG | fields, decode_tps=speed))
    answered(page)
    return call.value.json()


def press_check(page):
    page.get_by_role("button", name="Check", exact=True).click()


def places(page):
    return page.locator(".verdicts .where")


def plain_start(text):
    """A sentence up to the first field that it names, which the page words as a label."""
    return text.split("`")[0]


def test_a_typed_speed_is_answered_by_keyboard_and_travels_in_the_link(page):
    start(page)
    for label, text in [("Model", RIG["model"]), ("Device", RIG["device"]), ("Your speed", "60 tok/s")]:
        tab_to(
            page, page.get_by_label(re.compile(f"^{label}(, tok/s)?$")), most=12 if label == "Model" else 2
        )
        page.keyboard.type(text)
    with page.expect_response("**/check") as call:
        page.keyboard.press("Enter")
    expect(answered(page)).to_have_text("Decode is normal")
    assert call.value.json()["standing"] == f"Decode is normal: {page.locator('.summary').inner_text()}"
    expect(page.locator("main > [role=status]")).to_have_text("Decode is normal")
    expect(page.get_by_label("Your speed")).to_be_focused()
    expect(page.locator(".metric")).to_contain_text(re.compile(r"Decode 60 tok/s .* percentile \d+"))
    expect(page.locator(".causes")).to_have_count(0)

    shared = page.url
    assert dict(parse_qsl(urlsplit(shared).query))["decode_tps"] == "60 tok/s"
    page.goto("/?view=accuracy")
    page.goto(shared)
    expect(answered(page)).to_have_text("Decode is normal")


def test_every_figure_can_be_typed_as_people_write_it(page):
    figures = {
        "prefill_tps": ("1,800 t/s", 1800),
        "ttft_ms": ("1.2 s", 1200),
        "peak_vram_gib": ("5,5 GB", 5.5),
        "decode_total_tps": ("60", 60),
        "e2e_total_tps": ("50 tokens per second", 50),
    }
    reply = typed(page, "59,5", **{name: text for name, (text, _) in figures.items()})
    measured = {name: metric["measured"] for name, metric in reply["metrics"].items()}
    assert measured == {"decode_tps": 59.5} | {name: value for name, (_, value) in figures.items()}
    assert set(measured) == set(Measured.model_fields)
    page.get_by_role("button", name="Remove First token, ms: 1.2 s").click()
    expect(page.locator(".metric")).to_have_count(len(figures))


def test_a_typed_speed_is_set_against_own_runs(page):
    own = '[{"model": "qwen3-8b", "measured": {"decode_tps": 45}}]'
    predicted = [
        typed(page, NORMAL, own_runs=runs)["metrics"]["decode_tps"]["predicted"] for runs in (own, "")
    ]
    assert predicted[0] < 0.9 * predicted[1]


@pytest.mark.parametrize("speed", ["fast", "0", "-5", "45 GB", MARKUP])
def test_a_speed_that_cannot_be_read_is_marked(page, speed):
    page.goto(query("check", **RIG, decode_tps=speed))
    expect(page.locator(".state.problem")).to_contain_text("cannot be read. Write a number above 0")
    expect(page.get_by_label("Your speed")).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#injected")).to_have_count(0)


def test_a_typed_speed_asks_for_its_machine_and_corrects_its_name(page):
    page.goto(query("check", decode_tps=NORMAL))
    expect(page.locator(".state.empty")).to_contain_text("Name a model and a device")
    page.goto(query("check", **RIG | {"device": "RTX 3900"}, decode_tps="110"))
    page.locator(".state.problem").get_by_role("button", name="3090").first.click()
    expect(page.locator(".verdicts h4")).to_contain_text("RTX 3090")


def test_a_slow_run_leads_with_its_standing_and_offers_its_causes_on_request(page):
    reply = typed(page, SLOW)
    assert reply["verdict"] == "plausible"
    expect(answered(page)).to_have_text("Decode is slow")
    expect(page.locator(".verdicts .tag")).to_have_text("Plausible, but slow")
    fixes = page.locator(".causes .fix")
    expect(fixes.first).to_be_hidden()
    tab_to(page, page.locator("summary", has_text="What to look at"))
    page.keyboard.press("Enter")
    expect(fixes).to_contain_text([plain_start(cause["fix"]) for cause in reply["causes"]])
    expect(fixes.first).to_be_visible()


@pytest.mark.parametrize(("scheme", "size"), [("light", {"width": 1280, "height": 900}), ("dark", PHONE)])
def test_a_flagged_run_shows_its_causes_and_their_fixes(page, scheme, size):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size(size)
    reply = typed(page, FAR_TOO_SLOW)
    expect(page.locator(".headline")).to_contain_text(plain_start(reply["message"]))
    expect(page.locator(".causes .fix:visible")).to_have_count(len(reply["causes"]))
    assert reply["causes"]
    assert (serious_violations(page), sideways_scroll_px(page)) == ([], 0)


def test_a_normal_speed_does_not_headline_a_run_with_another_fault(page):
    reply = typed(page, NORMAL, peak_vram_gib="0.5")
    assert (reply["verdict"], reply["pace"]) == ("suspicious", "normal")
    expect(answered(page)).to_have_text("This run is suspicious")


def test_notes_about_a_launch_command_are_left_out(page):
    reply = typed(page, "75", model="llama 7B Q4_0", quant="")
    assert "In the command" in " ".join(reply["prediction"]["assumptions"])
    expect(page.locator(".answer")).not_to_contain_text("command")


def test_reservations_stand_beside_a_plausible_verdict(page):
    reply = typed(page, "", peak_vram_gib="6")
    expect(answered(page)).to_contain_text("with reservations")
    expect(page.locator(".verdicts .warnings")).to_contain_text(plain_start(reply["reservations"][0]))


@pytest.mark.parametrize(
    ("speeds", "headline"),
    [
        ([NORMAL] * 4, "All 4 runs look plausible"),
        ([NORMAL] * 4 + ["fast"], "4 runs look plausible, but 1 line could not be read"),
        ([NORMAL, "fast", "n.a.?"], "1 run looks plausible, but 2 lines could not be read"),
        ([NORMAL, SLOW], "1 of 2 runs is slow for its machine"),
        ([NORMAL, SLOW, "900", "fast"], "1 of 3 runs needs a second look, and 1 line could not be read"),
    ],
)
def test_the_headline_counts_what_is_slow_and_what_was_not_read(page, speeds, headline):
    page.goto(pasted(table(*speeds)))
    expect(answered(page)).to_have_text(headline)
    unread = [f"Line {line}: " for line, speed in enumerate(speeds, 2) if not speed.isdigit()]
    expect(page.locator(".unread b")).to_have_text(unread)


def test_a_verdict_names_its_line_and_id_and_only_a_doubtful_one_has_causes(page):
    page.goto(pasted(table(NORMAL, "70", "900").replace("row-1", "<b id=injected>")))
    expect(places(page)).to_have_text(
        ["Line 4 · id row-3", "Line 2 · id <b id=injected>", "Line 3 · id row-2"]
    )
    assert [run.locator(".causes").count() for run in page.locator(".verdicts > li").all()] == [1, 0, 0]


def test_a_long_file_is_shown_a_page_at_a_time_and_the_focus_follows(page):
    start(page)
    add_files(page, "picker", board_csv=table(*[NORMAL] * 30, *["fast"] * 5))
    expect(answered(page)).to_contain_text("5 lines could not be read")
    for items, first, total in [(page.locator(".unread li"), 3, 5), (page.locator(".verdicts > li"), 20, 30)]:
        expect(items).to_have_count(first)
        page.get_by_role("button", name=f"Show more ({total - first} left)").press("Enter")
        expect(items).to_have_count(total)
        expect(items.nth(first)).to_be_focused()
    expect(page.get_by_role("button", name="Show more")).to_have_count(0)
    assert serious_violations(page) == []


def test_pasted_output_is_checked_and_the_form_fills_its_gaps(page):
    page.goto("/?view=check")
    page.get_by_label("Paste or drop").fill(RUNS_CSV)
    page.get_by_role("button", name="Check", exact=True).click()
    verdicts = page.locator(".verdicts .tag")
    expect(verdicts).to_have_text(["Impossible", "Unverifiable", "Plausible"])
    page.get_by_label("Device").fill("RTX 3060 12GB")
    page.get_by_label("Device").press("Enter")
    expect(verdicts).to_have_text(["Impossible", "Plausible", "Plausible"])
    shared = page.url
    page.goto("/?view=accuracy")
    page.goto(shared)
    expect(verdicts).to_have_text(["Impossible", "Plausible", "Plausible"])


def test_unreadable_output_is_explained(page):
    page.goto("/?view=check#output=hello+there")
    expect(page.locator(".state.problem")).to_contain_text("cannot be answered")
    expect(page.get_by_label("Paste or drop")).to_have_value("hello there")


@pytest.mark.parametrize("way", ["drop", "picker"])
def test_files_are_read_in_their_own_encodings_at_once_and_one_after_another(page, way):
    start(page)
    add_files(page, way, a_csv=table(NORMAL).encode("utf-16"), b_csv=table("900"))
    both = ["b.csv, line 2 · id row-1", "a.csv, line 2 · id row-1"]
    expect(places(page)).to_have_text(both)
    add_files(page, way, c_csv=table("61"))
    expect(places(page)).to_have_text([*both, "c.csv, line 2 · id row-1"])
    page.get_by_role("button", name="Remove b.csv").click()
    expect(answered(page)).to_have_text("All 2 runs look plausible")
    expect(page.get_by_role("button", name="Choose files")).to_be_focused()
    page.go_back()
    expect(places(page)).to_have_count(3)


@pytest.mark.parametrize(("way", "book"), [("drop", xlsx), ("picker", ods)])
def test_a_workbooks_verdicts_name_their_rows_and_sheets(page, way, book):
    def rows(*speeds):
        return [[*RIG, "decode_tps"], *([*RIG.values(), speed] for speed in speeds)]

    start(page)
    add_files(page, way, **{f"runs_{book.__name__}": book({"May": rows(60, "fast"), "June": rows(900)})})
    expect(answered(page)).to_have_text("1 of 2 runs needs a second look, and 1 row could not be read")
    expect(places(page)).to_have_text(["Row 2 of “June”", "Row 2 of “May”"])


def test_a_pasted_sentence_is_answered_and_says_how_it_was_read(page):
    page.goto(pasted("I get 500 tok/s on Llama 3.1 70B Q4_K_M with a single RTX 3090"))
    expect(answered(page)).to_have_text("This run is impossible")
    expect(page.locator(".notes li", has_text="RTX 3090")).to_be_visible()


def test_a_file_that_cannot_be_read_is_counted_and_the_rest_is_checked(page):
    typed(page, NORMAL)
    page.get_by_label("Paste or drop").fill(table("61"))
    add_files(page, "drop", diary_txt="Dear diary", a_csv=table("59", "fast"))
    expect(answered(page)).to_have_text("3 runs look plausible, but 1 file and 1 line could not be read")
    expect(page.locator(".unread b")).to_have_text(["diary.txt: ", "a.csv, line 3: "])
    expect(places(page)).to_contain_text(["Typed speed", "Pasted output, line 2", "a.csv, line 2"])


def test_a_busy_server_costs_only_the_file_that_it_refused(page):
    busy = {"status": 429, "json": {"detail": "Too many requests."}}
    start(page)
    page.route("**/check/file*", lambda route: route.fulfill(**busy), times=2)
    add_files(page, "drop", a_csv=table(NORMAL))
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    add_files(page, "drop", b_csv=table(NORMAL))
    expect(answered(page)).to_have_text("1 run looks plausible, but 1 file could not be read")
    expect(page.locator(".unread")).to_have_text("a.csv: Too many requests.")


def test_a_file_that_is_too_large_is_called_so(page, tmp_path):
    path = tmp_path / "model.gguf"
    with path.open("wb") as file:
        file.truncate(200 * 2**20)
    start(page)
    page.get_by_label("Choose a file").set_input_files(path)
    expect(page.locator(".state.problem")).to_contain_text(re.compile("model.gguf.*(large|at most)"))


def test_a_file_edited_after_it_was_chosen_says_so_and_can_be_chosen_again(page, tmp_path):
    path, namesake = tmp_path / "runs.csv", tmp_path / "other" / "runs.csv"
    path.write_text(table(NORMAL))
    start(page)
    picker = page.get_by_label("Choose a file")
    picker.set_input_files(path)
    answered(page)
    path.write_text(table(NORMAL, "900"))
    os.utime(path, (0, path.stat().st_mtime + 60))
    press_check(page)
    expect(page.locator(".state.problem")).to_contain_text(re.compile("runs.csv.*edited or moved"))

    for _ in range(2):
        with page.expect_response("**/check/file*"):
            picker.set_input_files(path)
        expect(answered(page)).to_have_text("1 of 2 runs needs a second look")
    namesake.parent.mkdir()
    namesake.write_text(table("61"))
    picker.set_input_files(namesake)
    expect(places(page)).to_contain_text(["runs.csv, line 3", "runs.csv, line 2", "runs.csv (2), line 2"])


@pytest.mark.parametrize("place", ["/", "/embed"])
@pytest.mark.parametrize("way", ["button", "enter", "file", "sample", "link"])
def test_on_a_phone_the_answer_starts_on_the_screen(page, place, way):
    page.set_viewport_size({"width": 360, "height": 560})
    page.goto(place + query("check", **RIG, decode_tps=NORMAL if way == "link" else ""))
    if way in ("button", "enter"):
        page.get_by_label("Your speed").fill(NORMAL)
        press_check(page) if way == "button" else page.keyboard.press("Enter")
    elif way == "file":
        add_files(page, "picker", runs_csv=RUNS_CSV)
    elif way == "sample":
        page.get_by_role("button", name="sample").click()
    expect(answered(page)).to_be_in_viewport(ratio=1)
    if way != "link":
        expect(page.locator(".answer")).to_be_focused()


def test_a_menu_leaves_a_phones_reader_in_the_form(page):
    page.set_viewport_size(PHONE)
    typed(page, NORMAL)
    page.get_by_text("More options").click()
    menu = page.get_by_label("Speculative", exact=True)
    menu.focus()
    with page.expect_response("**/check"):
        menu.select_option("false")
    answered(page)
    expect(menu).to_be_focused()
    expect(menu).to_be_in_viewport()


@pytest.mark.parametrize("sandbox", ["", 'sandbox="allow-scripts" '])
@pytest.mark.parametrize(
    "address", [query("check", **RIG, decode_tps=SLOW), pasted(RUNS_CSV)], ids=["typed", "pasted"]
)
def test_the_embed_code_of_a_result_shows_that_result(page, site, address, sandbox):
    page.goto(address)
    headline = answered(page).inner_text()
    page.get_by_role("button", name="Copy embed code").click()
    snippet = page.get_by_role("dialog").locator("code").inner_text()
    page.goto(site.publish(snippet.replace("<iframe ", f"<iframe {sandbox}")))
    embedded = answered(page.frame_locator("iframe"))
    expect(embedded).to_have_text(headline)
    assert embedded.bounding_box()["y"] < 100


@pytest.mark.parametrize("why", ["a file", "this much output"])
def test_a_result_that_no_link_can_carry_is_not_offered_for_embedding(page, why):
    start(page)
    if why == "a file":
        add_files(page, "picker", runs_csv=RUNS_CSV)
    else:
        page.get_by_label("Paste or drop").fill(table(*[NORMAL] * 120))
        press_check(page)
    answered(page)
    page.get_by_role("button", name="Copy embed code").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_have_accessible_description(re.compile(f"cannot be embedded.*{why} does not fit"))
    expect(dialog.locator("code")).to_have_count(0)
