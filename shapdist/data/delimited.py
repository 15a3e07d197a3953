"""Delimited text. Its first rows give the layout, and Arrow reads the used columns in one pass."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from shapdist.config.schema import Source
from shapdist.config.wording import counted, quoted
from shapdist.data.arrow import column_from_arrow, is_too_long, text_from_arrow
from shapdist.data.cells import NA_WORDS, Style
from shapdist.data.column import Column, row_number
from shapdist.data.layout import HEAD_ROWS, header_row, names_found, refuse_totals
from shapdist.data.notation import decimal_marks, matches, unquoted
from shapdist.data.table import Table
from shapdist.errors import InputError

# In order of preference: a comma also stands inside numbers, and a space inside anything.
_SEPARATORS = "\t;|, "
_TEXT = pa.dictionary(pa.int32(), pa.string())
# Columns that are converted at once, each with a copy in memory.
_MOST_THREADS = 4
_NA_SPELLINGS = ["", *{case(word) for word, case in product(NA_WORDS, (str.lower, str.upper, str.title))}]


class DelimitedTable(Table):
    def __init__(self, opened: Callable[[], IO[bytes]], source: Source, wanted: Collection[str]) -> None:
        self.opened, self.encoding = opened, source.encoding or "utf-8"
        skipped = source.skip_rows or 0
        with io.TextIOWrapper(opened(), "utf-8-sig" if self.encoding == "utf-8" else self.encoding) as text:
            lines = list(islice(text, skipped, skipped + HEAD_ROWS))
        if any("\0" in line for line in lines):
            raise InputError(
                "holds NUL bytes, which text does not. If it is Excel's Unicode text, give data "
                "encoding: utf-16; otherwise it is damaged or no text file, so export it again."
            )
        self.separator = source.separator or _separator(lines, wanted)
        head, ends = _split(lines, self.separator)
        header = header_row(head, wanted)
        super().__init__(unquoted(pa.array([name.strip() for name in head[header]])).to_pylist())
        self.skipped_lines = skipped + ends[header]
        self.head = [row for row in head[header + 1 :] if any(map(str.strip, row))]
        # R writes row names without a header, and some programs end each row with a separator.
        if self.head and all(len(row) == len(self.names) + 1 for row in self.head):
            is_trailing = not any(row[-1].strip() for row in self.head)
            if is_trailing or [row[0] for row in self.head] == [str(n + 1) for n in range(len(self.head))]:
                super().__init__([*self.names, ""] if is_trailing else ["", *self.names])
        elif self.head and not self.names[-1] and all(len(row) == len(self.names) - 1 for row in self.head):
            super().__init__(self.names[:-1])
        cells = pa.array({cell.strip() for row in self.head for cell in row}, pa.string())
        marks = source.decimal or decimal_marks(cells)
        self.style = Style(False, source.decimal, marks, self.separator == ",", tuple(source.na or ()))
        self.decimal = marks if len(marks) == 1 else "." if self.separator == "," else None
        self.arrays: dict[int, pa.ChunkedArray] = {}
        self.columns: dict[int, Column] = {}

    def load(self, positions: Sequence[int]) -> None:
        kinds = {position: self._likely_type(position) for position in positions}
        table = self._read(kinds)
        self._refuse_open_quote(table.num_rows)
        if (is_blank := _blank_rows(table)).any():
            # A row that only lacks the used columns is no empty row: it counts as dropped.
            is_blank &= np.concatenate([matches(block, r"^[\s\x00]*$") for block in self._whole_rows()])
            table = table.filter(~is_blank)
        self.arrays = dict(zip(kinds, table.columns, strict=True))
        del table

        def convert(position: int) -> None:
            if self.arrays[position].type != _TEXT:
                self.columns[position] = column_from_arrow(self.arrays.pop(position), self.style)
                if is_too_long(self.columns[position]):
                    del self.columns[position]
                    self.arrays[position] = self._read({position: _TEXT}).column(0).filter(~is_blank)
            self.column(position)

        with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
            list(pool.map(convert, kinds))
        refuse_totals((self.names[position], self.column(position)) for position in kinds)
        pa.default_memory_pool().release_unused()

    def column(self, position: int, rows: np.ndarray | None = None) -> Column:
        if position not in self.columns:
            self.columns[position] = text_from_arrow(self.arrays[position], self.style)
        if rows is not None and self.columns[position].doubt:
            return text_from_arrow(self.arrays[position], self.style, rows)
        return self.columns[position].take(rows)

    def _likely_type(self, position: int) -> pa.DataType:
        """Numbers where the first rows are plain ones. A later cell that is not sends the column to text."""
        mark = re.escape(self.decimal or "")
        plain = re.compile(rf"-?\d+({mark}\d+)?([eE][+-]?\d+)?")
        cells = {row[position].strip() for row in self.head if position < len(row)}
        cells = cells.difference(_NA_SPELLINGS, self.style.na)
        if not cells or not all(map(plain.fullmatch, cells)):
            return _TEXT
        return pa.float64() if self.decimal else pa.int64()

    def _options(self, kinds: dict[int, pa.DataType], refused: list[Any]) -> dict[str, Any]:
        def on_ragged(row: Any) -> str:
            if not row.text.strip(f'{self.separator} \t"\xa0\x1a'):
                return "skip"
            refused.append(row)
            return "error"

        return {
            "read_options": arrow_csv.ReadOptions(
                column_names=[str(position) for position in range(len(self.names))],
                skip_rows=self.skipped_lines,
                encoding=self.encoding,
                block_size=1 << 22,
            ),
            "parse_options": arrow_csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            "convert_options": arrow_csv.ConvertOptions(
                column_types={str(position): kind for position, kind in kinds.items()},
                include_columns=[str(position) for position in kinds],
                null_values=[*_NA_SPELLINGS, *self.style.na],
                decimal_point=self.decimal or ".",
            ),
        }

    def _read(self, kinds: dict[int, pa.DataType]) -> pa.Table:
        if not self.head:
            raise InputError("has a header but no rows. Export it again, with its rows.")
        refused: list[Any] = []
        try:
            with self.opened() as file:
                return arrow_csv.read_csv(file, **self._options(kinds, refused))
        except pa.ArrowInvalid as error:
            if refused:
                raise InputError(
                    f"the row {quoted(refused[0].text)} has {counted(refused[0].actual_columns, 'cell')}, "
                    f"but the header has {len(self.names)}. Delete the row if it is a note; else put a cell "
                    "that holds the separator in quotes, or give data a separator or skip_rows."
                ) from None
            if "invalid UTF8" in str(error):
                raise UnicodeError from None
            failed = re.match(r"In CSV column #(\d+)", str(error))
            if not failed or kinds.get(int(failed[1]), _TEXT) == _TEXT:
                raise
        return self._read(kinds | {int(failed[1]): _TEXT})

    def _whole_rows(self) -> Iterator[pa.Array]:
        """Each row's cells joined by NUL, a block at a time."""
        options = self._options(dict.fromkeys(range(len(self.names)), pa.binary()), [])
        with self.opened() as file:
            for batch in arrow_csv.open_csv(file, **options):
                yield pc.binary_join_element_wise(*batch.columns, b"\0")

    def _blocks(self) -> Iterator[bytes]:
        with self.opened() as file:
            yield from iter(lambda: file.read(1 << 20), b"")

    def _refuse_open_quote(self, rows: int) -> None:
        """A quote that is never closed swallows the rows below it, and the parser takes them for one cell."""
        if not any(b'"' in block for block in self._blocks()):
            return
        lines = sum(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")) for block in self._blocks())
        if lines <= self.skipped_lines + rows:
            return
        # A note may well span lines, but none of them has all the cells of a row and a number among them.
        mark, start = rf"\x{ord(self.separator):02x}", 0
        like_a_row = rf"\n(?:[^{mark}\n\x00]*{mark}){{{min(len(self.names) - 1, 1000)}}}"
        with_number = rf"\n(?:[^\n\x00]*{mark})?-?[\d.,]+(?:{mark}|\r?\n)"
        for block in self._whole_rows():
            if (is_open := matches(block, like_a_row) & matches(block, with_number)).any():
                raise InputError(
                    f'a cell in {row_number(start + int(is_open.argmax()), None)} opens a quote (") that '
                    "takes in the rows below it. Close the quote, or remove it."
                )
            start += len(block)


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the number of lines up to the end of each."""
    reader = csv.reader(lines, delimiter=separator)
    pairs = [(row, reader.line_num) for row in reader]
    return [row for row, _ in pairs], [end for _, end in pairs]


def _separator(lines: list[str], wanted: Collection[str]) -> str:
    """The one that shows the wanted names, and then cuts the most rows into the same number of cells."""

    def merit(separator: str) -> tuple[bool, int]:
        rows = _split(lines, separator)[0]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        alike = max(widths.values(), default=0)
        return any(len(row) > 1 and names_found(row, wanted) for row in rows), alike

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    if any(2 * merits[separator][1] > len(lines) for separator in _SEPARATORS[:-1]) or not merits[" "][0]:
        del merits[" "]
    best = max(merits, key=lambda separator: merits[separator])
    return best if merits[best][1] else ","


def _blank_rows(table: pa.Table) -> np.ndarray:
    is_blank = np.ones(table.num_rows, bool)
    for array in sorted(table.columns, key=lambda array: array.type == _TEXT):
        if not is_blank.any():
            break
        if array.type == _TEXT:
            empty = [
                pc.equal(pc.utf8_trim_whitespace(c.dictionary), "").take(c.indices) for c in array.chunks
            ]
            is_blank &= pa.chunked_array(empty, pa.bool_()).to_numpy()
        else:
            is_blank &= array.is_null().to_numpy() if array.null_count else False
    return is_blank
