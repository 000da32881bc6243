import gzip
import re

import pytest

from tokcast.app import assets
from tokcast.app.assets import static_files, widget_script
from tokcast.app.routes import pages
from tokcast.training.data.corpus_files import sources

MOST_WIDGET_BYTES = 30_000


def test_the_widget_is_at_most_30_kb_gzipped_as_served(reader):
    with reader.stream("GET", "/widget.js", headers={"accept-encoding": "gzip"}) as reply:
        sent = b"".join(reply.iter_raw())
    assert reply.headers["content-type"].startswith("text/javascript")
    assert len(sent) <= MOST_WIDGET_BYTES
    script = gzip.decompress(sent).decode()
    assert script == reader.get("/widget.js", headers={"accept-encoding": "identity"}).text
    assert "customElements.define" in script
    assert not re.search(r"^(import|export)\b", script, re.MULTILINE)


def test_two_of_the_widgets_modules_may_not_declare_one_name(monkeypatch):
    files = {
        "widget/element.js": 'import { start } from "./other.js";\nfunction draw() {}\n',
        "widget/other.js": "function draw() {}\nexport function start() {}\n",
    }
    made = {name: assets.Asset(text, "text/javascript") for name, text in files.items()}
    real = assets.static_files()
    monkeypatch.setattr(assets, "static_files", lambda: real | made)
    with pytest.raises(ValueError, match="declares draw"):
        assets.widget_script.__wrapped__()


def test_the_widget_has_no_template_inside_a_template():
    """The minifier would take the inner one's text for code, and drop its spaces."""
    templates = re.findall(r"`[^`]*`", widget_script().text)
    assert templates
    assert [text for text in templates if text.count("{") != text.count("}")] == []


@pytest.mark.parametrize("route", ["/", "/embed"])
def test_a_document_has_a_strict_policy_and_its_assets_are_kept_for_good(reader, route):
    reply = reader.get(route)
    policy = reply.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert ("frame-ancestors 'none'" in policy) == (route == "/")
    assert "x-frame-options" not in reply.headers or route == "/"
    assert reply.headers["cache-control"] == "no-cache"
    linked = re.findall(r'="(static/[^"]+)"', reply.text)
    assert len(linked) > 5
    for asset in linked:
        assert "immutable" in reader.get(asset).headers["cache-control"], asset


@pytest.mark.parametrize(
    "route",
    ["/", "/embed", "/widget.js", "/accuracy", "/badge.svg?model=qwen3-8b&gpu=4090", "/static/x/icon.svg"],
)
def test_a_held_copy_is_revalidated_and_no_cookie_is_set(reader, route):
    first = reader.get(route)
    assert first.status_code == 200
    assert "set-cookie" not in first.headers
    again = reader.get(route, headers={"if-none-match": first.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")
    assert reader.get(route, headers={"if-none-match": 'W/"other"'}).status_code == 200


def test_a_file_under_another_releases_address_is_not_kept(reader):
    assert reader.get("/static/older/css/base.css").headers["cache-control"] == "no-cache"


@pytest.mark.parametrize("name", ["missing.js", "index.html", "%2e%2e/assets.py", "css", "%00"])
def test_only_assets_are_served(reader, name):
    assert reader.get(f"/static/x/{name}").status_code == 404


def test_no_asset_names_another_host_or_parses_markup():
    for name, asset in static_files().items():
        assert set(re.findall(r"https?://[\w.-]+", asset.text)) <= {"http://www.w3.org"}, name
        assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write", asset.text), name


@pytest.mark.parametrize("report", [None, '{"slices": [{"id": "a"}], "points": [["a", 10, 12]]}'])
def test_accuracy_has_the_evaluation_if_any_and_every_credit(
    reader, predictor, monkeypatch, tmp_path, report
):
    monkeypatch.setattr(pages, "ACCURACY_PATH", tmp_path / "accuracy.json")
    monkeypatch.setattr(pages, "_evaluation", pages._evaluation.__wrapped__)
    if report:
        pages.ACCURACY_PATH.write_text(report)
    reply = reader.get("/accuracy").json()
    assert [source["credit"] for source in reply["credits"]] == [each.credit for each in sources().values()]
    assert reply["serving_version"] == reply["predictor_version"] == predictor.version
    assert reply["points"] == ([["a", 10, 12]] if report else [])
