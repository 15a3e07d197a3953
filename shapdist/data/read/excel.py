"""Workbooks: Excel's and OpenDocument's."""

import datetime as dt
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

from shapdist.config.source import Source
from shapdist.config.wording import listed, quoted, suggestion
from shapdist.data.column import Column, number_label
from shapdist.data.read.arrow import text_from_arrow
from shapdist.data.read.cells import Style
from shapdist.data.read.file_reader import FileReader
from shapdist.data.read.layout import HEAD_ROWS, header_end, header_row, names_found, second_header
from shapdist.data.read.notation import decimal_marks
from shapdist.errors import InputError

# OpenDocument has one type for times and durations. The reader leaves those of over a day as text.
_LONG_TIME = re.compile(r"(-?)PT(\d+)H(\d+)M(\d+\.?\d*)S$")


class ExcelReader(FileReader):
    def __init__(self, path: str, source: Source, wanted: Collection[str]) -> None:
        try:
            # Given a path, the reader would go by its suffix.
            with open(path, "rb") as file:
                book = CalamineWorkbook.from_filelike(file)
            sheet, rivals = _sheet(book, source, wanted)
            grid = _grid(book, sheet)[source.skip_rows or 0 :]
        except CalamineError as error:
            raise InputError(f"cannot be read as a workbook: {error}. Save it again, as .xlsx.") from None
        head = [[_text(cell) for cell in row] for row in grid[:HEAD_ROWS]]
        header = header_row(head, wanted)
        self._book, self._source, self._chosen = book, source, (sheet, rivals)
        self._head, self._header = head, header
        body = grid[header_end(head, header) + 1 :]
        self.grid = [row for row in body if any(_text(cell).strip() for cell in row)]
        first = self.grid[:HEAD_ROWS]
        written = [[cell if isinstance(cell, str) else "" for cell in row] for row in first]
        style = Style(False, source.decimal, decimal_marks(written, any_order=True))
        super().__init__(head[header], source, style)
        self.second_header = second_header([[_text(cell) for cell in row] for row in first], self.na)
        if rivals or (sheet not in _visible(book) and sheet != source.sheet):
            which = "sheet" if sheet in _visible(book) else "hidden sheet"
            others = f", and not {listed(rivals)}" if rivals else ""
            self.warnings.append(
                f"The {which} {quoted(sheet)} was read{others}. To choose, give data a sheet."
            )

    def suits(self, wanted: Collection[str]) -> bool:
        is_same = _sheet(self._book, self._source, wanted) == self._chosen
        return is_same and header_row(self._head, wanted) == self._header

    def read(self, position: int, rows: np.ndarray | None) -> Column:
        cells, style = _times_as_numbers([row[position] for row in self.grid]), self.style_of(position)
        if all(type(cell) in (float, int) or cell == "" for cell in cells):
            return Column(np.array([np.nan if cell == "" else cell for cell in cells], float)).take(rows)
        # True numbers join the cells that hold numbers as text, in the same notation.
        mark = style.decimal or style.marks[:1] or "."
        texts = [_text(cell).replace(".", mark) if isinstance(cell, float) else _text(cell) for cell in cells]
        return text_from_arrow(pa.chunked_array([texts], pa.string()), style, rows)


def _grid(book: CalamineWorkbook, name: str) -> list[list[Any]]:
    """The sheet's cells from A1. A cell that is merged down over several rows is in each of them."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    grid = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    return grid


def _times_as_numbers(cells: list[Any]) -> list[Any]:
    """Durations as days, and times of day as hours. A workbook holds both as days, in another format."""
    kinds = set(map(type, cells))
    has_long_times = str in kinds and any(_LONG_TIME.match(cell) for cell in cells if type(cell) is str)
    if not kinds & {dt.time, dt.timedelta} and not has_long_times:
        return cells
    unit = dt.timedelta(days=1) if dt.timedelta in kinds else dt.timedelta(hours=1)
    day_zero = dt.datetime(1899, 12, 31)

    def converted(cell: Any) -> Any:
        if type(cell) in (float, int):
            return cell * (dt.timedelta(days=1) / unit)
        if isinstance(cell, str) and (parts := _LONG_TIME.match(cell)):
            length = dt.timedelta(hours=int(parts[2]), minutes=int(parts[3]), seconds=float(parts[4]))
            cell = -length if parts[1] else length
        elif isinstance(cell, dt.time):
            cell = dt.datetime.combine(day_zero, cell)
        elif type(cell) is dt.date:
            cell = dt.datetime.combine(cell, dt.time())
        # In the format of a time of day, 36 hours arrive as noon on 1 January 1900.
        if isinstance(cell, dt.datetime) and cell.year <= 1900:
            cell -= day_zero
        return cell / unit if isinstance(cell, dt.timedelta) else cell

    if any(isinstance(cell, dt.date) and cell.year > 1900 for cell in cells):
        return cells
    return list(map(converted, cells))


def _visible(book: CalamineWorkbook) -> list[str]:
    return [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]


def _text(cell: Any) -> str:
    return number_label(cell) if isinstance(cell, float) else str(cell)


def _sheet(book: CalamineWorkbook, source: Source, wanted: Collection[str]) -> tuple[str, list[str]]:
    """The sheet to read, and the others that would do as well."""
    names = book.sheet_names
    if source.sheet is not None:
        by_name = {name.strip().casefold(): name for name in names}
        if (name := by_name.get(str(source.sheet).strip().casefold())) is not None:
            return name, []
        if isinstance(source.sheet, int) and 0 <= source.sheet < len(names):
            return names[source.sheet], []
        raise InputError(
            f"sheet: there is no sheet {quoted(source.sheet)}. {suggestion(source.sheet, names)}"
        )
    if len(names) == 1:
        return names[0], []
    merits = {}
    for name in names:
        head = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROWS)
        merits[name] = max((names_found(row, wanted) for row in head), default=-1)
    # A hidden sheet is mostly an old draft. It is read only where no other has any of the columns.
    if any(merits[name] > 0 for name in _visible(book)):
        merits = {name: merits[name] for name in _visible(book)}
    best = [name for name in merits if merits[name] == max(merits.values())]
    return best[0], best[1:]
