"""The README, the tutorial and the studies show what really comes out."""

import shutil

import matplotlib
import pytest
from matplotlib import pyplot

from tests.manual import pictures
from tests.manual.worked import ILLUSTRATED, ROOT, WORKED, Reader, agree, numbers_without_a_formula
from tests.pipeline.conftest import prefect, prefect_home, prefect_server  # noqa: F401

RENEW = "is out of date. Run `pytest tests/manual --renew`, and read the sentences around what changes."


@pytest.fixture
def project(tmp_path, monkeypatch):
    # A copy, since a config's ".." would lead through a link into the repository.
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    for folder in ("data", "docs"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    matplotlib.use("agg")
    pyplot.close("all")


@pytest.mark.parametrize("page", WORKED + ILLUSTRATED, ids=lambda page: page.stem)
@pytest.mark.usefixtures("project", "prefect")
def test_a_page_shows_its_real_output(page, request):
    reader, shown = Reader(page), page.read_text(encoding="utf-8")
    real = reader.read(shown)
    if request.config.getoption("--renew"):
        page.write_text(shown := real, encoding="utf-8")
        for path, figure in reader.figures.items():
            pictures.save(figure, path)
    if not agree(shown, real):
        assert shown == real, f"{page.name} {RENEW}"
    for path, figure in reader.figures.items():
        assert agree(pictures.noted_contents(path), pictures.contents(figure)), f"{path.name} {RENEW}"


# The README also quotes benchmarks, which are measured by hand.
@pytest.mark.parametrize("page", WORKED[1:], ids=lambda page: page.stem)
def test_every_figure_in_a_sentence_has_a_formula(page):
    assert numbers_without_a_formula(page.read_text(encoding="utf-8")) == []


def test_no_picture_is_left_over():
    text = "".join(page.read_text(encoding="utf-8") for page in WORKED)
    assert [path.name for path in (ROOT / "docs/pictures").iterdir() if f"/{path.name})" not in text] == []


@pytest.mark.usefixtures("project")
def test_stale_output_and_numbers_are_replaced_and_a_false_claim_fails(tmp_path):
    page = "```python\nx = -1 / 8\nprint(x)\n```\n\n```text\n{}\n```\n\nIt is {}<!--{{x:.1%}}-->.\n"
    reader = Reader(tmp_path / "page.md")
    assert reader.read(page.format("0.5", "50%")) == page.format("-0.125", "−12.5%")
    with pytest.raises(AssertionError):
        reader.read("<!-- python assert x > 0 -->")


@pytest.mark.parametrize(
    ("real", "expected"),
    [("age  0.1249 3", True), ("age 0.1250 3", False), ("age 0.1248 4", False), ("sex 0.1248 3", False)],
)
def test_only_spacing_and_the_last_decimal_may_differ(real, expected):
    assert agree("age 0.1248 3", real) is expected


@pytest.mark.usefixtures("project")
def test_a_pictures_contents_change_with_its_numbers_and_words(tmp_path):
    def drawn(height, name):
        figure, ax = pyplot.subplots()
        ax.bar([name, "sex"], [height, 1.0])
        pyplot.close(figure)
        return figure

    pictures.save(drawn(2.0, "age"), tmp_path / "bars.png")
    noted = pictures.noted_contents(tmp_path / "bars.png")
    others = [drawn(2 + 1e-7, "age"), drawn(2.02, "age"), drawn(2.0, "income")]
    assert [agree(noted, pictures.contents(figure)) for figure in others] == [True, False, False]
