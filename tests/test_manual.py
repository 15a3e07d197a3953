"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import matplotlib
import pytest

import shapdist
from shapdist.cli import main
from tests.manual.worked import ILLUSTRATED, WORKED

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# tests/manual runs the worked pages from top to bottom.
OTHERS = [page for page in PAGES if page not in WORKED + ILLUSTRATED]
# The pipeline's tests run the commands that start servers or need a stored run.
QUICK_COMMANDS = ("shapdist analyze", "shapdist init", "shapdist plan")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith(QUICK_COMMANDS)]


@pytest.fixture
def project(tmp_path, monkeypatch):
    for folder in ("data", "configs"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")


@pytest.mark.parametrize(
    "page", [page for page in OTHERS if blocks(page, "python")], ids=lambda page: page.name
)
@pytest.mark.usefixtures("project")
def test_python_examples_run(page):
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), names)
    assert names["shapdist"] is shapdist


@pytest.mark.parametrize("words", [words for page in OTHERS for words in commands(page)], ids=" ".join)
@pytest.mark.usefixtures("project")
def test_commands_run(words):
    assert main(words) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
