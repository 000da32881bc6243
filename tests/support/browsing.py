"""What the browser tests share: another site to embed in, and checks that suit any page."""

import threading
from contextlib import contextmanager
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

expect.set_options(timeout=20_000)

QUESTIONS = {
    "predict": {"model": "gpt-oss-120b", "device": "RTX 3090", "ram": "64GB DDR5"},
    "buy": {"model": "Qwen3.6-35B-A3B", "budget": "2500", "min_decode_tps": "30", "context": "32768"},
    "tiers": {"budgets": "1,000; 2,500"},
    "compare": {"model": "Qwen3.6-27B", "devices": "2x 3090, 5090, M4 Max, Strix Halo", "context": "65536"},
    "runnable": {"device": "RTX 3060 12GB", "min_decode_tps": "20", "q": "qwen3"},
    "users": {"model": "llama-3.1-8b", "device": "H100", "engine": "vllm", "min_decode_tps": "20"},
}
# Made up: one ordinary run, one past what the card can do, and one that names no device.
RUNS_CSV = (
    "model,quant,device,decode_tps\n"
    "Llama 3.1 8B,Q4_K_M,RTX 4090,140\n"
    "Qwen3 32B,Q4_K_M,RTX 3090,900\n"
    "Qwen3 8B,Q4_K_M,,60\n"
)
MARKUP = "\"'><img src=x onerror=alert(1)><b id=injected>"
HOSTILE_CSS = """<style>
html { font-size: 40px !important; }
body { text-decoration: underline wavy red; }
* {
  color: lime !important; font: italic 900 31px/3 cursive !important; letter-spacing: 5px !important;
  word-spacing: 20px !important; text-transform: uppercase !important; text-align: right !important;
  text-indent: 50px !important; text-shadow: 2px 2px red !important; white-space: pre !important;
  direction: rtl !important; list-style: square inside !important; color-scheme: dark !important;
  fill: red !important; stroke: red !important; -webkit-text-fill-color: red !important;
  --paper: red !important; --ink: red !important; --accent: red !important; --sans: cursive !important;
}
*::first-line, *::first-letter { font-size: 60px !important; color: red !important; }
tokcast-guide { opacity: 0.2 !important; padding: 50px !important; visibility: hidden !important; }
tokcast-guide::before, tokcast-guide::after { content: "ADVERT" !important; display: block !important; }
h2, p, li, form, input, button, svg, .answer, .tokcast { display: none !important; }
</style>"""


class Site(ThreadingHTTPServer):
    """A second origin on loopback."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = {}

    def publish(self, body, head="", policy=None):
        path = f"/article-{len(self.pages)}"
        html = (
            '<!doctype html><html lang="en"><head><meta charset="utf-8"><title>An article</title>'
            f'<meta name="viewport" content="width=device-width">{head}</head><body>{body}</body></html>'
        )
        self.pages[path] = html.encode(), policy
        return self.url + path


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body, policy = self.server.pages.get(self.path, (b"", None))
        self.send_response(200)
        self.send_header("content-type", "text/html")
        if policy:
            self.send_header("content-security-policy", policy)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def other_site():
    with Site() as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield site
        site.shutdown()


def query(view, **changes):
    return "?" + urlencode({"view": view, **QUESTIONS.get(view, {}), **changes})


def guide(**fields):
    attributes = " ".join(f'{name.replace("_", "-")}="{escape(value)}"' for name, value in fields.items())
    return f"<tokcast-guide {attributes}></tokcast-guide>"


def answered(scope):
    """Waits for an answer that is not an error or a prompt, and returns its headline."""
    headline = scope.locator(".answer:not([aria-busy]) .headline h2")
    expect(headline).to_be_visible()
    expect(scope.locator(".awaited")).to_have_count(0)
    for chart in scope.locator(".chart").all():
        expect(chart.locator("> svg")).to_be_attached()
    return headline


def sent(page, route, action):
    """The fields of the call that `action` causes."""
    with page.expect_request(f"**/{route}?*") as call:
        action()
    return dict(parse_qsl(urlsplit(call.value.url).query))


def update(page, route, **typed):
    for name, text in typed.items():
        control = page.locator(f"[name={name}]")
        control.evaluate("node => { for (let up = node; (up = up.parentElement); ) up.open = true; }")
        control.fill(text)
    return sent(page, route, page.locator("button.primary").click)


def url_fields(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def snippets_of(page):
    """What "Copy embed code" offers, the best first."""
    page.get_by_role("button", name="Copy embed code").click()
    codes = page.get_by_role("dialog").locator("code")
    expect(codes.first).to_be_visible()
    return codes.all_text_contents()


def serious_violations(page):
    found = Axe().run(page).response["violations"]
    return [
        (violation["id"], [node["html"][:200] for node in violation["nodes"]])
        for violation in found
        if violation["impact"] in ("serious", "critical")
    ]


def sideways_scroll_px(page):
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


def colliding_labels(scope):
    """Chart texts that overlap each other, or stick out of their chart. A folded one is not laid out yet."""
    return scope.locator(".chart > svg:visible").evaluate_all(
        """charts => charts.flatMap(chart => {
            const { left, right } = chart.getBoundingClientRect();
            const texts = [...chart.querySelectorAll("text")]
                .map(node => [node.textContent, node.getBoundingClientRect()]);
            const overlap = (a, b) =>
                a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
            return texts.flatMap(([text, box], index) => [
                ...(box.left < left - 1 || box.right > right + 1 ? [[text, "the edge"]] : []),
                ...texts.slice(0, index).filter(([, b]) => overlap(box, b)).map(([other]) => [text, other]),
            ]);
        })"""
    )


def is_dark(locator):
    colour = locator.evaluate("node => getComputedStyle(node).backgroundColor")
    return sum(map(int, colour.removeprefix("rgb(").removesuffix(")").split(","))) < 3 * 128


def tab_to(page, locator, most=80):
    for _ in range(most):
        page.keyboard.press("Tab")
        if locator.evaluate("node => node.matches(':focus-visible')"):
            assert locator.evaluate("node => getComputedStyle(node).outlineStyle") != "none"
            return
    raise AssertionError(f"{most} presses of Tab did not reach {locator}")


def shown_rate(tps):
    """The page's rounding, worked out apart from it."""
    if tps < 9.95:
        return f"{round(tps, 1):g}"
    return f"{int(round(tps, min(0, 3 - len(str(round(tps)))))):,}"


def shown_range(speed):
    return f"{shown_rate(speed['low'])}\N{EN DASH}{shown_rate(speed['high'])}"
