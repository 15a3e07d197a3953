"""Delimited text. Its first rows give the layout, and Arrow reads the used columns in one pass."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product
from typing import IO, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from shapdist.config.source import Source
from shapdist.config.wording import counted, quoted
from shapdist.data.column import Column, row_number
from shapdist.data.read.arrow import column_from_arrow, is_too_long, text_from_arrow
from shapdist.data.read.cells import NA_WORDS, Style
from shapdist.data.read.file_reader import FileReader
from shapdist.data.read.layout import HEAD_ROWS, header_end, header_row, names_found, second_header
from shapdist.data.read.notation import decimal_marks, matches, unquoted
from shapdist.errors import InputError

# In order of preference: a comma also stands inside numbers, and a space inside anything.
_SEPARATORS = "\t;|, "
_TEXT = pa.dictionary(pa.int32(), pa.string())
# Columns that are converted at once, each with a copy in memory.
_MOST_THREADS = 4
_NA_SPELLINGS = ["", *{case(word) for word, case in product(NA_WORDS, (str.lower, str.upper, str.title))}]
_ALIGNED = (
    "has columns that are lined up with runs of spaces, in which an empty cell cannot be seen. "
    "Save it with commas or tabs between the cells."
)


class _CsvOptions(TypedDict):
    read_options: arrow_csv.ReadOptions
    parse_options: arrow_csv.ParseOptions
    convert_options: arrow_csv.ConvertOptions


class DelimitedReader(FileReader):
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
        self._lines, self._header, self._has_given_separator = lines, header, bool(source.separator)
        if self.separator == " " and "  " in re.sub(r'"[^"]*"', '""', lines[ends[header] - 1].rstrip()):
            raise InputError(_ALIGNED)
        names = unquoted(pa.array([name.strip() for name in head[header]])).to_pylist()
        last = header_end(head, header)
        self.skipped_lines = skipped + ends[last]
        self.head = [row for row in head[last + 1 :] if any(map(str.strip, row))]
        is_quoted = "".join(lines[ends[last] :]).lstrip("\r\n").startswith('"')
        marks = source.decimal or decimal_marks(self.head, any_order=self.separator == ",")
        style = Style(False, source.decimal, marks, self.separator == ",")
        super().__init__(_header_for_rows(names, self.head, is_quoted), source, style)
        self.second_header = second_header(self.head, self.na)
        self.decimal = marks if len(marks) == 1 else "." if self.separator == "," else None
        self.arrays: dict[int, pa.ChunkedArray] = {}

    def suits(self, wanted: Collection[str]) -> bool:
        is_same = self._has_given_separator or _separator(self._lines, wanted) == self.separator
        return is_same and header_row(_split(self._lines, self.separator)[0], wanted) == self._header

    def fetch(self, positions: Sequence[int]) -> None:
        kinds = {position: self._likely_type(position) for position in positions}
        table = self._read(kinds)
        table = pa.table(list(map(_codes_as_numbers, table.columns)), table.column_names)
        self._refuse_open_quote(table.num_rows)
        if (is_blank := _blank_rows(table)).any():
            # A row that only lacks the used columns is no empty row: it counts as dropped.
            is_blank &= np.concatenate([matches(block, r"^[\s\x00]*$") for block in self._whole_rows()])
            table = table.filter(~is_blank)
        self.arrays = dict(zip(kinds, table.columns, strict=True))
        del table

        def convert(position: int) -> None:
            column = self.column(position)
            if self.arrays[position].type != _TEXT:
                if is_too_long(column):
                    self.arrays[position] = self._read({position: _TEXT}).column(0).filter(~is_blank)
                    column = self.column(position)
                else:
                    del self.arrays[position]
            self.columns[position] = column

        with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
            list(pool.map(convert, kinds))
        pa.default_memory_pool().release_unused()

    def read(self, position: int, rows: np.ndarray | None) -> Column:
        array = self.arrays[position]
        convert = text_from_arrow if array.type == _TEXT else column_from_arrow
        return convert(array, self.style_of(position), rows)

    def _likely_type(self, position: int) -> pa.DataType:
        """The type to read a column as: numbers if its first rows are plain numbers, else text."""
        mark = re.escape(self.decimal or "")
        plain = re.compile(rf"-?\d+({mark}\d+)?([eE][+-]?\d+)?")
        cells = {row[position].strip() for row in self.head if position < len(row)}
        cells = cells.difference(_NA_SPELLINGS, self.na[position])
        if not cells or not all(map(plain.fullmatch, cells)):
            return _TEXT
        if position in self.codes:
            return pa.string()
        return pa.float64() if self.decimal else pa.int64()

    def _options(self, kinds: dict[int, pa.DataType], refused: list[arrow_csv.InvalidRow]) -> _CsvOptions:
        def on_ragged(row: arrow_csv.InvalidRow) -> str:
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
                null_values=[*_NA_SPELLINGS, *set(self.na[0]).intersection(*self.na)],
                decimal_point=self.decimal or ".",
            ),
        }

    def _read(self, kinds: dict[int, pa.DataType]) -> pa.Table:
        if not self.head:
            raise InputError("has a header but no rows. Export it again, with its rows.")
        refused: list[arrow_csv.InvalidRow] = []
        try:
            with self.opened() as file:
                return arrow_csv.read_csv(file, **self._options(kinds, refused))
        except pa.ArrowInvalid as error:
            if refused:
                raise InputError(self._ragged(refused[0])) from None
            if "invalid UTF8" in str(error):
                raise UnicodeError from None
            failed = re.match(r"In CSV column #(\d+)", str(error))
            if not failed or kinds.get(int(failed[1]), _TEXT) == _TEXT:
                raise
        return self._read(kinds | {int(failed[1]): _TEXT})

    def _ragged(self, row: arrow_csv.InvalidRow) -> str:
        if self.separator == " " and "  " in row.text:
            return _ALIGNED
        cause = (
            f"the row {quoted(row.text)} has {counted(row.actual_columns, 'cell')}, but the header has "
            f"{len(self.names)}."
        )
        if all(len(cells) == len(self.names) + 1 for cells in self.head):
            return (
                f"{cause} If the first cells are row names, give that column a header; else put a cell that "
                "holds the separator in quotes."
            )
        return (
            f"{cause} Delete the row if it is a note or a total; else put a cell that holds the separator in "
            "quotes, or give data a separator or skip_rows."
        )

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
        """Refuse a quote that is never closed, which makes the parser take the rows below it for one cell."""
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


def _header_for_rows(names: list[str], rows: list[list[str]], is_quoted: bool) -> list[str]:
    """The header, with or without the one cell by which it differs from every row."""
    widths = {len(row) for row in rows}
    if widths == {len(names) - 1} and not names[-1]:
        return names[:-1]
    if widths != {len(names) + 1}:
        return names
    # Some programs end each row with a separator.
    if not any(row[-1].strip() for row in rows):
        return [*names, ""]
    # R writes row names without a header: in quotes, unless it is told not to, and all different.
    first = [row[0] for row in rows]
    is_counter = first == [str(n + 1) for n in range(len(rows))]
    return ["", *names] if is_counter or (is_quoted and len(set(first)) == len(first)) else names


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the number of lines up to the end of each."""
    reader = csv.reader(lines, delimiter=separator)
    pairs = [(row, reader.line_num) for row in reader]
    return [row for row, _ in pairs], [end for _, end in pairs]


def _separator(lines: list[str], wanted: Collection[str]) -> str:
    """The separator that shows the wanted names, and then cuts the most rows into equally many cells."""

    def merit(separator: str) -> tuple[bool, int]:
        rows = _split(lines, separator)[0] if any(separator in line for line in lines) else []
        widths = Counter(len(row) for row in rows if len(row) > 1)
        alike = max(widths.values(), default=0)
        return any(len(row) > 1 and names_found(row, wanted) for row in rows), alike

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    if any(2 * merits[separator][1] > len(lines) for separator in _SEPARATORS[:-1]) or not merits[" "][0]:
        del merits[" "]
    best = max(merits, key=lambda separator: merits[separator])
    return best if merits[best][1] else ","


def _codes_as_numbers(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """Codes that were read as strings, as numbers if no two could be the same one. Numbers are faster."""
    if array.type != pa.string():
        return array
    is_padded = pc.and_(pc.starts_with(array, "0"), pc.not_equal(array, "0"))
    is_plain = pc.and_(pc.ascii_is_decimal(array), pc.less(pc.binary_length(array), 16))
    return (
        array.cast(pa.int64())
        if pc.all(pc.and_not(is_plain, is_padded)).as_py()
        else array.dictionary_encode()
    )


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
