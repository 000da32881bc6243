import shutil

import pytest
from browsing import other_site
from playwright.sync_api import sync_playwright
from servers import require, serving


@pytest.fixture(scope="session")
def server(session_settings):
    with serving() as server:
        yield server


@pytest.fixture(scope="session")
def site():
    with other_site() as site:
        yield site


# Playwright runs an event loop in this thread while it is open, which would break other modules' tests.
@pytest.fixture(scope="module")
def context(server):
    """One for all of a module's tests, which then share the browser's cache."""
    chromium = shutil.which("chromium")
    require(chromium, "Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        yield browser.new_context(base_url=server.url, viewport={"width": 1280, "height": 900})


@pytest.fixture
def origins(server, site):
    """The only places that the browser may call."""
    return [server.url, site.url]


@pytest.fixture
def page(context, origins):
    """Every test also proves: no script error, no policy violation, no third party, nothing stored."""
    page = context.new_page()
    faults, urls = [], []

    def logged(message):
        # Chromium logs each refused or failed call, and several tests cause those.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    page.on("console", logged)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(f"alert: {dialog.message}"), dialog.dismiss()))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    stored = page.evaluate("localStorage.length + sessionStorage.length")
    cookies = context.cookies()
    page.close()
    assert faults == []
    assert urls
    assert [url for url in urls if not url.startswith(tuple(f"{origin}/" for origin in origins))] == []
    assert (cookies, stored) == ([], 0)


@pytest.fixture
def article(page, server, site):
    """Opens a page of the other site that holds `body` and loads the widget."""

    def open_article(body, head="", policy=None):
        page.goto(site.publish(body, f'<script src="{server.url}/widget.js" async></script>{head}', policy))
        return page.locator("tokcast-guide")

    return open_article
