"""The widget and the iframe in Firefox. Playwright cannot drive Debian's build, so these use WebDriver."""

import shutil

import pytest
from browsing import HOSTILE_CSS, MARKUP, QUESTIONS, guide, query
from selenium import webdriver
from selenium.common.exceptions import NoSuchShadowRootException, StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait
from servers import require, serving

pytestmark = pytest.mark.slow

CSS = "css selector"
TITLE = ".answer:not([aria-busy]) .headline h2"
SMALL = {"model": "qwen3-8b", "device": "RTX 4090"}
PHONE_PX = 360


class Article:
    """A page of the other site, with one widget."""

    def __init__(self, driver, site, server):
        self.driver, self.site, self.server = driver, site, server

    def open(self, body, head="", policy=None, width_px=760):
        script = f'<script src="{self.server.url}/widget.js" async></script>'
        box = f'<div style="position:absolute;top:0;left:0;width:{width_px}px;background:white">{body}</div>'
        self.driver.get(self.site.publish(body if policy else box, script + head, policy))

    def until(self, condition):
        passing = [NoSuchShadowRootException, StaleElementReferenceException]
        return WebDriverWait(self.driver, 30, 0.1, passing).until(lambda _: condition())

    @property
    def widget(self):
        return self.driver.find_element(CSS, "tokcast-guide")

    def all(self, selector):
        return self.widget.shadow_root.find_elements(CSS, selector)

    def find(self, selector, text=""):
        """Waits for the first that shows `text`."""
        return self.until(
            lambda: next((one for one in self.all(selector) if one.is_displayed() and text in one.text), None)
        )

    def answered(self):
        title = self.find(TITLE)
        self.until(lambda: not self.all(".awaited"))
        return title

    def type(self, name, *keys):
        control = self.find(f"[name={name}]")
        control.clear()
        control.send_keys(*keys)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def is_on_screen(self, element):
        return self.run(
            "const b = arguments[0].getBoundingClientRect(); return b.top >= 0 && b.bottom <= innerHeight",
            element,
        )


@pytest.fixture(scope="module")
def driver():
    firefox, geckodriver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    require(firefox and geckodriver, "Firefox and geckodriver are not both on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = firefox, True
    options.add_argument("-headless")
    # With both paths given, Selenium downloads nothing.
    with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
        driver.set_window_size(1000, 800)
        yield driver


@pytest.fixture
def story(driver, site, server):
    """Every test also proves that no script failed."""
    faults = []
    handler = driver.script.add_javascript_error_handler(lambda error: faults.append(str(error)))
    yield Article(driver, site, server)
    driver.script.remove_javascript_error_handler(handler)
    assert faults == []


@pytest.mark.parametrize(("theme", "width_px"), [("light", PHONE_PX), ("dark", 900)])
@pytest.mark.parametrize("view", QUESTIONS)
def test_every_view_is_answered_themed_and_fits(story, view, theme, width_px):
    story.open(guide(view=view, theme=theme, **QUESTIONS[view]), width_px=width_px)
    story.answered()
    frame = story.find(".tokcast")
    paper = {"light": "rgb(255, 254, 251)", "dark": "rgb(23, 25, 27)"}[theme]
    assert frame.value_of_css_property("background-color") == paper
    assert frame.rect["width"] == width_px
    assert frame.get_property("scrollWidth") == frame.get_property("clientWidth")


def test_hostile_css_changes_no_pixel_and_an_indented_first_line_does_not_move_the_frame(story):
    # Given both an indent and a ::first-line rule, Firefox adds the indent to the width of short texts.
    pictures, boxes = [], []
    for head in ("", HOSTILE_CSS.replace("*::first-line, ", ""), HOSTILE_CSS):
        story.open(guide(**SMALL), head)
        story.until(lambda: story.all(TITLE))
        pictures.append(story.widget.screenshot_as_png)
        boxes.append([story.all(".tokcast")[0].rect[key] for key in ("x", "width")])
    assert pictures[0] == pictures[1]
    assert boxes == [[0, 760]] * 3


def test_a_strict_policy_allows_the_styles_and_the_late_chart(story, server):
    policy = f"default-src 'none'; img-src 'self'; script-src {server.url}; connect-src {server.url}; "
    story.open(guide(**QUESTIONS["compare"]), policy=f"{policy}require-trusted-types-for 'script'")
    story.answered()
    assert story.find(".tokcast").value_of_css_property("border-top-left-radius") == "12px"
    assert story.until(lambda: story.all(".chart svg"))


def test_amounts_menus_and_the_keyboard(story):
    story.open(guide(model="qwen3-8b", prices="RTX 3090=700 €; RTX 4090=1.299,00 €"))
    story.answered()
    story.type("budget", "1.500 €", Keys.ENTER)
    story.find(".kicker", "up to €1,500")
    ActionChains(story.driver).send_keys(Keys.TAB, "2 s", Keys.ENTER).perform()
    story.find(".fault", "Write a number")

    story.open(guide(view="tiers", budgets="1k"))
    story.find(".kicker", "whole systems")
    Select(story.find("[name=whole_system]")).select_by_visible_text("Yes, I have one")
    story.find(".kicker", "a PC that you have")


def test_attributes_ask_again_and_markup_stays_text(story):
    story.open(guide(**SMALL))
    story.answered()
    story.run("arguments[0].setAttribute('model', 'qwen3-4b')", story.widget)
    story.find(TITLE, "qwen3-4b on RTX 4090")
    story.type("model", MARKUP, Keys.ENTER)
    story.find(".state.problem", "<b id=injected>")
    assert story.all("#injected, img") == []


def test_show_more_keeps_the_typed_text_and_the_place(story):
    story.open(guide(model="qwen3-8b", limit="5"), width_px=PHONE_PX)
    story.answered()
    story.type("budget", "700")
    story.find(".answer button", "Show more").click()
    story.until(lambda: story.all("[data-fold=options] .option")[5:])
    focused = story.run("return arguments[0].shadowRoot.activeElement", story.widget)
    assert focused == story.all("[data-fold=options] .option")[5]
    assert story.is_on_screen(focused.find_element(CSS, "h4"))
    assert story.find("[name=budget]").get_property("value") == "700"


def test_make_this_change_shows_the_new_headline(story):
    story.open(guide(model="llama-3.3-70b", budget="100", min_decode_tps="50"), width_px=PHONE_PX)
    story.answered()
    story.all(".relax button")[-1].click()
    story.until(lambda: story.is_on_screen(story.find(TITLE, "tokens a second")))


def test_the_snippets_sentence_shows_once_the_server_has_stopped(story, driver, site):
    with serving() as second:
        driver.get(f"{second.url}/{query('predict')}")
        driver.find_element(CSS, "#embed").click()
        snippet = story.until(lambda: driver.find_elements(CSS, "dialog code"))[0].get_property("textContent")
    driver.get(site.publish(snippet))
    assert "gpt-oss-120b on RTX 3090: about" in story.widget.text
    assert story.widget.find_element(CSS, "a").is_displayed()


def test_the_iframe_works_in_a_sandbox_that_allows_only_scripts(story, driver, site, server):
    source = f"{server.url}/embed?model=qwen3-8b&budget=900"
    driver.get(
        site.publish(f'<iframe sandbox="allow-scripts" width="360" height="700" src="{source}"></iframe>')
    )
    driver.switch_to.frame(0)
    story.answered()
    story.type("budget", "800", Keys.ENTER)
    story.find(".kicker", "up to $800")
