"""Laying out a workbook: a summary with a chart and contents, and a sheet for each table."""

import io
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from textwrap import wrap

import pandas as pd
import xlsxwriter
from rich.cells import cell_len
from xlsxwriter.worksheet import Worksheet

from shapdist.report.excel_cells import FORMATS, Cells, format_for
from shapdist.report.excel_columns import Column, Kind
from shapdist.report.excel_tables import Filled
from shapdist.report.text import Format, aligned

BLUE = "#0072b2"
MOST_BARS = 20
_LAST_ROW = 1_048_575
# In characters: the widths of a table's columns, and those of the summary's two.
_NARROWEST, _LONG_NUMBER, _WIDEST, _NAMES, _SENTENCES = 13, 19, 60, 24, 100
# A line of text is 15 points high, or 20 pixels, and a row may have 409 points.
_LINE_POINTS, _LINE_PIXELS, _MOST_POINTS = 15, 20, 409
_HEADER = {"bold": True, "text_wrap": True, "bg_color": "#e8f1f8", "bottom": 1}
Lines = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Bars:
    """A chart of the first ``count`` rows of a table.

    Attributes
    ----------
    names : the key of the column that names the bars.
    series : XlsxWriter's options for each series, by the key of the column that it draws.
    """

    title: str
    table: Filled
    count: int
    names: str
    series: Mapping[str, Mapping[str, object]]
    has_legend: bool = False


@dataclass(frozen=True)
class Summary:
    """The first sheet. Each line is a heading and its text, and the ``notes`` follow the contents."""

    title: str
    findings: Lines
    bars: Bars | None
    notes: Lines


def book_of(
    summary: Summary, tables: Sequence[Filled], format_of: Callable[[Iterable[float]], Format] = aligned
) -> bytes:
    """The file. ``format_of`` gives the digits of values on the measure's scale."""
    file, tables = io.BytesIO(), [*tables, *_glossary(tables)]
    with xlsxwriter.Workbook(file, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        cells = Cells(book)
        _write_summary(cells, summary, tables)
        for table in tables:
            formats = FORMATS | {
                Kind.VALUE: format_for(_largest(table, Kind.VALUE), format_of),
                Kind.AMOUNT: format_for(_largest(table, Kind.AMOUNT)),
            }
            for page, start in enumerate(range(0, len(table.rows), _LAST_ROW), 1):
                name, rows = table.name + f" {page}" * (page > 1), table.rows[start : start + _LAST_ROW]
                _write_table(cells, replace(table, name=name, rows=rows), formats)
    return file.getvalue()


def _glossary(tables: Sequence[Filled]) -> list[Filled]:
    """The sheet that says what the others' columns mean, if they say."""
    headings = ["Sheet", "Column", "Meaning", "Key in result.json"]
    rows = [
        (table.name, table.columns[key].heading, meaning, key)
        for table in tables
        for key, meaning in table.meanings.items()
    ]
    columns = {heading: Column(heading) for heading in headings}
    glossary = Filled("Columns", "What each column means.", pd.DataFrame(rows, columns=headings), columns)
    return [glossary] if rows else []


def _largest(table: Filled, kind: Kind) -> float:
    values = table.rows[[key for key, column in table.columns.items() if column.kind is kind]]
    return float(values.astype(float).abs().fillna(0).to_numpy().max(initial=0))


def _new_sheet(cells: Cells, name: str) -> Worksheet:
    sheet = cells.book.add_worksheet(name)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.set_footer("&L&A&RPage &P of &N")
    return sheet


def _write_table(cells: Cells, table: Filled, formats: Mapping[Kind, str]) -> None:
    sheet, lines = _new_sheet(cells, table.name), 1
    for place, (key, (heading, kind)) in enumerate(table.columns.items()):
        own, shown = table.rows[key].tolist(), formats.get(kind)
        for row, value in enumerate(own, 1):
            cells.value(sheet, row, place, value, shown)
        texts = [cell_len(value) + 2 for value in own if isinstance(value, str)]
        is_long = kind is not Kind.COUNT and shown == "#,##0"
        width = min(max([_LONG_NUMBER if is_long else _NARROWEST, *texts]), _WIDEST)
        cells.text(sheet, 0, place, heading, **_HEADER, align="left" if texts else "right")
        sheet.set_column(place, place, width)
        lines = max(lines, len(wrap(heading, width - 1)))
    # The header's last line is left to the filter's buttons.
    sheet.set_row(0, min(_LINE_POINTS * (lines + 1), _MOST_POINTS))
    sheet.freeze_panes(1, 0)
    sheet.repeat_rows(0)
    sheet.autofilter(0, 0, len(table.rows), len(table.columns) - 1)


def _write_summary(cells: Cells, summary: Summary, tables: Sequence[Filled]) -> None:
    sheet = _new_sheet(cells, "Summary")
    sheet.hide_gridlines(2)
    sheet.set_column(0, 0, _NAMES)
    sheet.set_column(1, 1, _SENTENCES)
    cells.text(sheet, 0, 0, summary.title, bold=True, font_size=14)
    row = _write_lines(cells, sheet, 2, summary.findings)
    if summary.bars:
        row = _draw(cells, sheet, row, summary.bars)
    cells.text(sheet, row, 0, "Sheets", bold=True, font_size=12)
    link = cells.style(font_color=BLUE, underline=1)
    for table in tables:
        sheet.write_url(row := row + 1, 0, f"internal:'{table.name}'!A1", link, table.name)
        cells.text(sheet, row, 1, table.about)
    cells.text(sheet, row + 2, 0, "How it was computed", bold=True, font_size=12)
    _write_lines(cells, sheet, row + 3, summary.notes)


def _write_lines(cells: Cells, sheet: Worksheet, start: int, lines: Lines) -> int:
    """Write them from the row ``start`` on, and return the row for what follows."""
    for row, (name, text) in enumerate(lines, start):
        cells.text(sheet, row, 0, name, bold=True, text_wrap=True)
        cells.text(sheet, row, 1, text, text_wrap=True)
        # With a height of its own, a row does not grow under the chart when the file is opened.
        count = max(math.ceil(cell_len(text) / (0.9 * _SENTENCES)), math.ceil(cell_len(name) / _NAMES), 1)
        sheet.set_row(row, min(_LINE_POINTS * count + 4, _MOST_POINTS))
    return start + len(lines) + 1


def _draw(cells: Cells, sheet: Worksheet, row: int, bars: Bars) -> int:
    """Put the chart at that row, and return the row for what follows."""
    chart, table, keys = cells.book.add_chart({"type": "bar"}), bars.table, list(bars.table.columns)

    def area(key: str, first: int, last: int) -> list[str | int]:
        return [table.name, first, keys.index(key), last, keys.index(key)]

    for key, options in bars.series.items():
        # A name that is given as text would be taken for a formula if it looked like one.
        drawn = {"name": area(key, 0, 0), "values": area(key, 1, bars.count), "gap": 50}
        chart.add_series({**drawn, "categories": area(bars.names, 1, bars.count), **options})
    chart.set_title({"name": bars.title, "name_font": {"size": 11, "bold": False}})
    chart.set_y_axis({"reverse": True, "label_position": "low", "interval_unit": 1})
    grid = {"visible": True, "line": {"color": "#e3e6e9"}}
    chart.set_x_axis({"major_gridlines": grid, "label_position": "high"})
    chart.set_legend({"none": not bars.has_legend})
    lines = math.ceil(bars.count * (1 + len(bars.series)) / 2) + 7
    chart.set_size({"width": 7 * (_NAMES + _SENTENCES), "height": lines * _LINE_PIXELS})
    about = f"A bar chart of the sheet {table.name}"
    sheet.insert_chart(row, 0, chart, {"description": about, "object_position": 2})
    return row + lines + 1
