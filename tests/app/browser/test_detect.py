"""Pasting hardware output on the page."""

import subprocess
import sys
from urllib.parse import parse_qsl, urlsplit

import pytest
from browsing import MARKUP, answered, query, serious_violations, sideways_scroll_px
from hardware_outputs import MAC, TWO_CHANNELS, WORKSTATION, dmidecode
from playwright.sync_api import expect

pytestmark = pytest.mark.slow
PASTE = """(input, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text", text);
    return input.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
}"""


def fields(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def offer(page, text):
    page.get_by_role("button", name="Detect mine").click()
    page.get_by_label("Paste what it prints").fill(text)
    return page.get_by_role("button", name="Use this machine")


@pytest.mark.parametrize("width", [360, 1280])
def test_pasted_output_becomes_the_question(page, width):
    page.set_viewport_size({"width": width, "height": 740})
    page.goto(query("predict", power_limit_w="200"))
    use = offer(page, WORKSTATION)
    expect(page.locator("dialog .machine")).to_contain_text("2x NVIDIA GeForce RTX 3090")
    expect(use).to_be_in_viewport()
    assert (serious_violations(page), sideways_scroll_px(page)) == ([], 0)
    use.click()
    expect(page.locator(".answer")).to_contain_text("7950X")
    machine = {
        "device": "2x NVIDIA GeForce RTX 3090",
        "cpu": "AMD Ryzen 9 7950X",
        "ram": "64GB DDR5-6000 2ch",
    }
    assert fields(page).items() >= (machine | {"model": "gpt-oss-120b"}).items()
    assert not fields(page).keys() & {"power_limit_w", "os"} and "marlowe" not in page.url


def test_the_device_field_takes_output_but_keeps_a_parts_list(page):
    page.goto(query("runnable", cpu="Ryzen 7950X"))
    device = page.locator("#field-device")
    assert device.evaluate(PASTE, "GPU: RTX 4090\nRAM: 64GB DDR5")
    assert not device.evaluate(PASTE, MAC)
    page.get_by_role("button", name="Use this machine").click()
    expect(answered(page)).to_contain_text("M3 Max")
    assert fields(page)["ram"] == "36GB" and "cpu" not in fields(page)


def test_ram_alone_keeps_the_device(page):
    page.goto(query("predict"))
    offer(page, dmidecode(*TWO_CHANNELS)).click()
    assert (fields(page)["device"], fields(page)["ram"]) == ("RTX 3090", "64GB DDR5-6000 2ch")


def test_a_refusal_says_why_and_a_name_stays_text(page):
    page.goto(query("predict"))
    use = offer(page, "hello")
    expect(page.locator("dialog .fault")).to_contain_text("This names no GPU")
    expect(use).to_be_disabled()
    page.get_by_label("Paste what it prints").fill(f"GPU 0: NVIDIA {MARKUP}")
    expect(page.locator("dialog .warnings")).to_contain_text("<img")
    expect(page.locator("#injected")).to_have_count(0)


@pytest.mark.skipif(sys.platform != "linux", reason="It runs the command for Linux.")
def test_the_command_that_the_page_gives_describes_this_machine(page):
    page.goto(query("predict"))
    use = offer(page, "")
    for system, word in (("Windows", "gcim"), ("macOS", "sysctl"), ("Linux", "lscpu")):
        page.get_by_role("button", name=system).click()
        expect(page.locator("dialog .code")).to_contain_text(word)
    command = page.locator("dialog .code code").text_content()
    printed = subprocess.run(
        ["sh", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    page.get_by_label("Paste what it prints").fill(f"$ {command}\n{printed.stdout}")
    use.click()
    answered(page)
    assert fields(page)["device"] != "RTX 3090"
