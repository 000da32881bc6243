"""Retakes docs/images/page.png. Start `tokcast serve`, then run `python docs/screenshot.py [URL]`.

It needs the `dev` extra, and `chromium` on PATH.
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

TARGET = Path(__file__).parent / "images" / "page.png"
WIDTH_PX = 1280
MARGIN_PX = 24


def capture(server_url: str) -> bytes:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH_PX, "height": 2000}, device_scale_factor=1.5)
        page.goto(server_url)
        page.get_by_role("link", name="what do I buy").click()
        page.locator("[data-fold=costs]").wait_for()
        page.mouse.move(0, 0)
        parts = page.locator(".answer > :last-child, .ask")
        bottom_px = max(parts.evaluate_all("nodes => nodes.map(node => node.getBoundingClientRect().bottom)"))
        for example in page.locator("#examples li").all():  # none is to be cut in half
            if example.evaluate("node => node.getBoundingClientRect().bottom") > bottom_px + MARGIN_PX:
                example.evaluate("node => node.style.visibility = 'hidden'")
        return page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH_PX, "height": bottom_px + MARGIN_PX})


def main(server_url: str = "http://127.0.0.1:8000") -> None:
    picture = Image.open(io.BytesIO(capture(server_url))).convert("RGB")
    # A palette makes the file a third of the size.
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1000, dither=Image.Dither.NONE).save(
        TARGET, optimize=True
    )
    print(f"{TARGET.name}: {TARGET.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main(*sys.argv[1:])
