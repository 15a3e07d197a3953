"""The manual builds into a site without a warning, and the site works from a disk with no network."""

import subprocess
import sys

import shapdist
from tests.manual.worked import ROOT
from tests.report.test_browser import browser  # noqa: F401


def build(source, site):
    command = [sys.executable, "-m", "sphinx", "-q", "-W", "-c", ROOT / "docs", source, site]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_site_has_the_reference_formulas_and_a_search_and_asks_no_host(browser, tmp_path):  # noqa: F811
    built = build(ROOT, tmp_path)
    assert built.returncode == 0, built.stderr
    with browser.new_page() as page:
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "index.html").as_uri())
        page.get_by_role("search").get_by_role("textbox").fill("Tweedie")
        page.keyboard.press("Enter")
        page.locator("#search-results a[href^='docs/config.html']").first.wait_for()

        page.goto((tmp_path / "docs/reference.html").as_uri())
        entries = page.locator("dt[id]").evaluate_all("terms => terms.map(term => term.id)")
        assert {f"shapdist.{name}" for name in shapdist.__all__} <= set(entries)
        assert not page.locator("dt.field-odd", has_text="Type").count()
        page.goto((tmp_path / "docs/tutorial.html").as_uri())
        assert page.locator("math mfrac").first.is_visible()
    assert errors == []
    assert [url for url in requests if not url.startswith(("file:", "data:"))] == []


def test_broken_links_and_formulas_and_unlisted_pages_fail_the_build(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/unlisted.md").write_text("# Unlisted\n")
    links = "[a](docs/gone.md), [b](docs/unlisted.md#nowhere), [c](gone.yaml)"
    (tmp_path / "README.md").write_text(f"# Start\n\n{links}, $\\unheard x$\n")
    built = build(tmp_path, tmp_path / "site")
    assert built.returncode != 0
    for fault in ("docs/gone", "nowhere", "gone.yaml", "unheard", "isn't included in any toctree"):
        assert fault in built.stderr
