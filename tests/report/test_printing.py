"""The terminal and Markdown, and what all printed forms share."""

import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

import shapdist
from shapdist.report.markup import markdown
from shapdist.report.reading import reading_of
from shapdist.report.table import Table
from shapdist.report.text import aligned, plain
from tests.report.examples import KINDS, ODD_NAMES, example


@pytest.mark.parametrize("kind", KINDS)
def test_eighty_columns_hold_every_value_whole(kind):
    result = example(kind)
    printed = repr(result)
    assert max(map(cell_len, printed.splitlines())) <= 80
    assert "…" not in printed
    shown = reading_of(result.record).number
    assert {shown(value) for value in result.importance.shapley} <= set(printed.split())


def test_the_table_has_the_papers_values_and_marks_noise():
    lines = [line.split() for line in repr(example("visits")).splitlines()]
    assert lines[0] == ["visits:", "poisson,", "Kullback-Leibler", "R²"]
    assert lines[1][-2:] == ["raw", "shapley"]
    assert [*lines[3][:2], lines[3][-1]] == ["2", "illness", "0.0415"]
    assert lines[10][:3] == ["9", "private", "†"]
    assert [*lines[11][:2], lines[11][-1]] == ["all", "players", "0.2211"]


def test_rows_come_in_the_corrected_order():
    rows = re.findall(r"^ +(\d) +(\w+)", repr(example("postcode")), re.MULTILINE)
    assert rows[0] == ("1", "a")


def test_every_segment_is_printed():
    assert {f"x{index}" for index in range(50)} <= set(repr(example("many segments")).split())


def test_names_cannot_steer_the_terminal():
    printed = repr(shapdist.dominance(len, ["[red]a", ":smile:", "b\x1b[2J\nc"]))
    assert all(name in printed for name in ["[red]a", ":smile:", "b [2J c"])


def test_warnings_are_printed_in_every_form():
    result = example("nothing")
    assert result.warnings
    for text in (repr(result), result.to_markdown(), result.to_latex(), result._repr_html_()):
        assert text.count("Warning:") == len(result.warnings)


def test_printing_loads_no_plotting_library():
    code = "import sys, shapdist; r = shapdist.dominance(len, 'a'); repr(r), r.to_markdown(), r._repr_html_()"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'matplotlib' not in sys.modules"], check=True)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("ab_*`\\|<>[]()!&#;~$ \n:/", max_size=12) | st.sampled_from(ODD_NAMES))
def test_markdown_gives_any_name_back(name):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    tokens = parser.parse(markdown([Table("title", ["player", "value"], [[name, "1"]])]))
    *_, cell, value = [token.children for token in tokens if token.type == "inline"]
    assert {piece.type for piece in cell} <= {"text"}
    assert "".join(piece.content for piece in cell) == plain(name).strip()
    assert value[0].content == "1"


@given(st.floats(1e-300, 1e300))
@settings(derandomize=True)
def test_the_largest_number_of_a_column_keeps_three_digits(value):
    assert float(aligned([value, 0, None])(value).replace(",", "")) == pytest.approx(value, rel=5e-3, abs=0)
