"""The page, as Chromium shows it."""

import os
import re
import shutil
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect, sync_playwright

from shapdist import Result
from shapdist.report.experiment_page import experiment_html
from tests.report.examples import ODD_NAMES, SHIPPED, example, experiment_of, page_of, shipped_page

PHONES, PAPER, TABLET = (320, 360, 375), 688, 770

# Every line of text must lie inside the window and inside its plot, and clear of every other line.
_FAULTS = """() => {
  const lines = [], faults = [];
  document.querySelectorAll("details").forEach(fold => fold.open = true);
  if (document.documentElement.scrollWidth > innerWidth) faults.push("cut off: the page scrolls sideways");
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
  while (walker.nextNode()) {
    const node = walker.currentNode, text = node.data.trim(), plot = node.parentElement.closest("svg");
    if (!text || node.parentElement.closest("style, pre")) continue;
    range.selectNodeContents(node);
    const frame = plot?.getBoundingClientRect() ?? {left: 0, right: innerWidth, top: -1e9, bottom: 1e9};
    for (const box of range.getClientRects()) {
      if (!box.width) continue;
      if (box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 1
          || box.bottom > frame.bottom + 1) faults.push(`cut off: ${text}`);
      lines.push({text, node, box});
    }
  }
  lines.sort((a, b) => a.box.top - b.box.top);
  lines.forEach((a, index) => {
    // A line's box is taller than its letters.
    for (let next = index + 1, b; (b = lines[next]) && b.box.top < a.box.bottom - a.box.height / 3; next++)
      if (a.node !== b.node && Math.min(a.box.right, b.box.right) - Math.max(a.box.left, b.box.left) > 1)
        faults.push(`overlap: ${a.text} | ${b.text}`);
  });
  return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path and not os.environ.get("CI"):
        pytest.skip("neither Chromium nor Chrome is on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    with browser.new_page() as opened:
        yield opened


def test_a_mailed_report_shows_the_numbers_and_asks_for_nothing(page, tmp_path):
    result, path = example("visits"), tmp_path / "report.html"
    result.to_html(path)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    page.goto(path.as_uri(), wait_until="networkidle")

    first = result.importance.iloc[0]
    assert (
        page.locator("tbody tr").first.inner_text().split()
        == (
            f"1 reduced {first.corrected:.1%} {first.lower:.1%} to {first.upper:.1%} "
            f"{first.corrected_share:.1%} 1"
        ).split()
    )
    exact = page.locator("details table").first
    assert not exact.is_visible()
    page.get_by_text("the exact figures").click()
    shown = exact.locator("tbody tr").all_inner_texts()
    assert [line.replace("\u00a0†", "").split() for line in shown[:-1]] == [
        f"{row.corrected_rank} {name} {row.corrected:z.4f} {row.corrected_share:.1%} "
        f"{row.lower:.4f} to {row.upper:.4f} {row.shapley:.4f}".split()
        for name, row in result.importance.iterrows()
    ]
    assert "explain 21.8% of the variation" in page.inner_text(".answer")
    assert requests == [path.as_uri()]
    assert errors == []


@pytest.mark.parametrize(
    "kind",
    [
        "hurdle",
        "postcode",
        "odd names",
        "sampled",
        "many segments",
        "surrogate",
        "drivers",
        "multinomial",
        "decisions",
    ],
)
def test_no_text_overlaps_or_is_cut_off(page, kind):
    page.set_content(page_of(kind))
    for media, width in [("screen", PHONES[0]), ("screen", TABLET), ("print", PAPER)]:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(_FAULTS) == [], f"{media}, {width} pixels"


@pytest.mark.parametrize("name", SHIPPED)
def test_every_example_fits_a_phone(page, name):
    page.set_content(shipped_page(name))
    for width in PHONES:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(_FAULTS) == [], f"{width} pixels"


def test_the_contents_lead_to_dominance_and_to_the_auditor(page, tmp_path):
    example("visits").to_html(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    for title in ("Dominance", "For the auditor"):
        page.get_by_role("navigation").get_by_role("link", name=title).click()
        expect(page.get_by_role("heading", name=title)).to_be_in_viewport()
    assert page.get_by_role("img", name=re.compile("Shapley values")).count() == 1


def test_a_printed_page_has_its_folds_open(page):
    page.set_content(page_of("one player"))
    folded = page.locator("details").first
    closed = folded.bounding_box()["height"]
    page.emulate_media(media="print")
    assert folded.bounding_box()["height"] > 3 * closed


def test_the_check_of_the_layout_sees_faults(page):
    page.set_content('<p style="margin-left:2000px">far</p><p>one</p><p style="margin-top:-2.1em">two</p>')
    assert {fault.split(":")[0] for fault in page.evaluate(_FAULTS)} == {"cut off", "overlap"}


@pytest.mark.parametrize(
    ("html", "footer"), [(Result.to_html, "all predictors"), (Result._repr_html_, "all players")]
)
def test_names_stay_text(page, html, footer):
    page.set_content(html(example("odd names")))
    assert page.locator("b, i, u").count() == 0
    names = page.locator("table").first.locator("tbody th").all_inner_texts()
    assert {name.removesuffix("\u00a0†") for name in names} == {*ODD_NAMES, footer}


def test_names_stay_text_in_the_plots(page):
    page.set_content(page_of("odd names"))
    drawn = "".join("".join(page.locator("svg").first.locator("text").all_text_contents()).split())
    assert [name for name in ODD_NAMES if "".join(name.split()) not in drawn] == []


def test_an_experiment_s_page_fits_and_links_to_each_analysis(page):
    results = {
        name: example(kind) for name, kind in zip(ODD_NAMES[4:], ["odd names", "visits"] * 2, strict=True)
    }
    experiment = experiment_of(results)
    page.set_content(experiment_html(experiment))
    for width in (PHONES[0], TABLET):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(_FAULTS) == [], f"{width} pixels"
    links = {link.inner_text(): unquote(link.get_attribute("href")) for link in page.locator("table a").all()}
    assert links == {member.analysis: f"{name}/report.html" for name, member in experiment.members.items()}
