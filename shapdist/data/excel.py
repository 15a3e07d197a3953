"""Workbooks: Excel's and OpenDocument's."""

from collections.abc import Collection, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

from shapdist.config.schema import Source
from shapdist.config.wording import listed, quoted, suggestion
from shapdist.data.arrow import text_from_arrow
from shapdist.data.cells import Style
from shapdist.data.column import Column, number_label
from shapdist.data.layout import HEAD_ROWS, header_row, names_found, refuse_totals
from shapdist.data.notation import decimal_marks
from shapdist.data.table import Table
from shapdist.errors import InputError


class ExcelTable(Table):
    def __init__(self, file: IO[bytes], source: Source, wanted: Collection[str]) -> None:
        try:
            book = CalamineWorkbook.from_filelike(file)
            sheet, rivals = _sheet(book, source, wanted)
            grid = _grid(book, sheet)[source.skip_rows or 0 :]
        except CalamineError as error:
            raise InputError(f"cannot be read as a workbook: {error}. Save it again, as .xlsx.") from None
        head = [[_text(cell) for cell in row] for row in grid[:HEAD_ROWS]]
        header = header_row(head, wanted)
        super().__init__(head[header])
        if rivals:
            self.warnings.append(
                f"The sheet {quoted(sheet)} was read, and not {listed(rivals)}. To choose, give data a sheet."
            )
        self.grid = [row for row in grid[header + 1 :] if any(_text(cell).strip() for cell in row)]
        written = {cell.strip() for row in self.grid[:HEAD_ROWS] for cell in row if isinstance(cell, str)}
        marks = decimal_marks(pa.array(written, pa.string()))
        self.style = Style(False, source.decimal, marks, na=tuple(source.na or ()))

    def load(self, positions: Sequence[int]) -> None:
        refuse_totals((self.names[position], self.column(position)) for position in positions)

    def column(self, position: int, rows: np.ndarray | None = None) -> Column:
        cells = [row[position] for row in self.grid]
        if all(type(cell) in (float, int) or cell == "" for cell in cells):
            return Column(np.array([np.nan if cell == "" else cell for cell in cells], float)).take(rows)
        # True numbers join the cells that hold numbers as text, in the same notation.
        mark = self.style.decimal or self.style.marks[:1] or "."
        texts = [_text(cell).replace(".", mark) if isinstance(cell, float) else _text(cell) for cell in cells]
        return text_from_arrow(pa.chunked_array([texts], pa.string()), self.style, rows)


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
    best = [name for name in names if merits[name] == max(merits.values())]
    return best[0], best[1:]
