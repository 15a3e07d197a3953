"""A result as an Excel workbook."""

import io
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd
import xlsxwriter
from rich.cells import cell_len

from shapdist.report import audit
from shapdist.report.driver_segments import segments_test
from shapdist.report.frames import Frames
from shapdist.report.reading import AnyReading, ModelReading, reading_of
from shapdist.report.sentences import answer
from shapdist.schema.model import ModelResult

_WIDEST = 60
_RAW = (
    "Rows are in the order of corrected_rank. The columns named corrected are net of chance. The columns "
    "shapley, share, rank, first, last, owen, difference and wins are raw, as are the scores and the "
    "conditional dominance: they include what a player gains by chance."
)
_SHEETS: dict[str, Callable[[Frames], pd.DataFrame]] = {
    "importance": lambda frames: frames.importance,
    "gap": lambda frames: frames.gap,
    "frontier": lambda frames: frames.frontier,
    "groups": lambda frames: frames.groups,
    "differences": lambda frames: frames.differences,
    "dominance": lambda frames: frames.dominance,
    "conditional dominance": lambda frames: frames.conditional_dominance,
    "interactions": lambda frames: frames.interactions,
    "best models": lambda frames: frames.best_models,
    "overlaps": lambda frames: frames.overlaps,
    "missing interactions": lambda frames: frames.missing_interactions,
    "validation": lambda frames: frames.validation,
    "lift": lambda frames: frames.lift,
    "scores": lambda frames: frames.scores,
    "coefficients": lambda frames: frames.coefficients,
    "relativities": lambda frames: frames.relativities,
    "thresholds": lambda frames: frames.thresholds,
    "anova": lambda frames: frames.anova,
    "diagnostics": lambda frames: frames.diagnostics,
    "proportional hazards": lambda frames: frames.proportional_hazards,
    # One row a cell, since a class may have the name of another column.
    "confusion": lambda frames: frames.confusion.stack().to_frame("rows"),
    "comparison": lambda frames: frames.comparison,
}
_LAST_ROW = 1_048_575
# Users' text stays text.
_OPTIONS = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}


def workbook(frames: Frames) -> bytes:
    """A summary, then a sheet for each table. Parts and segments follow the whole on the same sheet."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, _OPTIONS) as book:
        _write_summary(book, reading_of(frames.record))
        for name, table_of in _SHEETS.items():
            if tables := list(_tables(frames, table_of)):
                whole = pd.concat(tables, ignore_index=True)
                first = [key for key in ("segment", "part") if key in whole]
                whole = whole[[*first, *whole.columns.drop(first)]]
                for page, start in enumerate(range(0, len(whole), _LAST_ROW), 1):
                    _write_table(
                        book, f"{name} {page}" if page > 1 else name, whole[start : start + _LAST_ROW]
                    )
    return file.getvalue()


def workbook_of_tables(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """A sheet for each table, with its index as the first columns."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, _OPTIONS) as book:
        for name, table in tables.items():
            _write_table(book, name, table.reset_index(allow_duplicates=True))
    return file.getvalue()


def _tables(frames: Frames, table_of: Callable[[Frames], pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """One kind of table, from the whole result and then from each of its parts and segments."""
    record = frames.record
    try:
        table = table_of(frames).reset_index()
    except AttributeError:  # This kind of result has no such table.
        table = pd.DataFrame()
    if len(table):
        yield _labelled(table, record) if isinstance(record, ModelResult) else table
    if isinstance(record, ModelResult):
        for inner in (*record.whole_parts().values(), *record.whole_segments().values()):
            yield from _tables(Frames(inner), table_of)


def _labelled(table: pd.DataFrame, record: ModelResult) -> pd.DataFrame:
    """The table with its players' labels, and the segment and part that it is of."""
    if record.labels and "player" in table:
        table.insert(1, "label", table["player"].map(record.labels))
    place = {"segment": record.segment, "part": record.part}
    return table.assign(**{column: name for column, name in place.items() if name is not None})


def _write_summary(book: xlsxwriter.Workbook, reading: AnyReading) -> None:
    sheet = book.add_worksheet("summary")
    sheet.set_column(0, 0, 22, book.add_format({"bold": True, "valign": "top"}))
    sheet.set_column(1, 1, 110, book.add_format({"text_wrap": True, "valign": "top"}))
    rows = [("Analysis", reading.title), *(("Answer", paragraph) for paragraph in answer(reading))]
    if reading.corrected:
        rows.append(("Raw figures", _RAW))
    if reading.noisy:
        rows.append(("above_noise", f"FALSE means: {reading.noise_label}."))
    if isinstance(reading, ModelReading):
        tests = filter(None, map(segments_test, reading.fitted_models().values()))
        rows += [("Segments", test) for test in tests]
    rows += [
        *(("Warning", warning) for warning in reading.warnings),
        *audit.facts(reading, audit.Provenance()),
    ]
    for index, (name, text) in enumerate(rows):
        sheet.write_string(index, 0, name)
        sheet.write_string(index, 1, text)


def _write_table(book: xlsxwriter.Workbook, name: str, table: pd.DataFrame) -> None:
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True, "bottom": 1})
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    for column, (heading, values) in enumerate(table.items()):
        sheet.write_string(0, column, str(heading), bold)
        width = max(cell_len(str(heading)) + 3, 11)
        for row, value in enumerate(map(_cell, values.tolist()), 1):
            if isinstance(value, str):
                # The general `write` takes "{=…}" for an array formula, whatever the options say.
                sheet.write_string(row, column, value)
                width = max(width, cell_len(value) + 1)
            elif value is not None:
                sheet.write(row, column, value)
        sheet.set_column(column, column, min(width, _WIDEST))


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return ", ".join(value)
    return None if pd.isna(value) else value
