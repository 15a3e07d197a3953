"""What a column of text cells holds: numbers, dates, flags or levels. All of its cells decide."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shapdist.config.wording import counted, listed, quoted
from shapdist.data import notation
from shapdist.data.column import (
    LARGEST_EXACT,
    MAX_LEVELS,
    Column,
    flag_column,
    looked_up,
    recoded,
    row_number,
)
from shapdist.data.runs import runs

# Missing among numbers. Among words they may be meant: NA is also North America.
NA_WORDS = frozenset(
    {
        "na",
        "n/a",
        "n.a.",
        "nan",
        "-nan",
        "null",
        "none",
        "<na>",
        "nat",
        "#n/a",
        "#na",
        "\\n",
        ".",
        "-",
        "–",
        "—",
    }
)
_FOR_STRAYS = "Correct it, list it under data's na, or write C(…) for a factor."
_STARTS_AS_NUMBER = re.compile(r"[-+−(.,$€£¥₹ ]*\d")


@dataclass(frozen=True)
class Style:
    """How a source writes its cells.

    Attributes
    ----------
    typed : the source has types of its own, so that its text is meant as text.
    decimal : the mark that the user declared.
    marks : the decimal marks that the source's first rows show, in any column.
    point_is_decimal : with nothing else to go by, 1.234 is not a thousand and more.
    """

    typed: bool = True
    decimal: str | None = None
    marks: str = ""
    point_is_decimal: bool = True
    na: tuple[str, ...] = ()


def column_from_cells(cells: pa.Array, codes: np.ndarray, style: Style, rows: np.ndarray | None) -> Column:
    """The column whose rows hold ``cells[codes]``. Only ``rows`` are kept, and only they decide."""
    codes = codes if rows is None else codes[rows]
    cells = pc.utf8_trim_whitespace(cells.fill_null("") if cells.null_count else cells)
    cells = cells if style.typed else notation.unquoted(cells)
    if style.typed and len(cells) <= 1000 and not any(map(_STARTS_AS_NUMBER.match, cells.to_pylist())):
        return _text_column(cells, codes, style)
    counts = _counts(codes, len(cells))
    is_blank = _among(cells, ("", *style.na)) | _among(pc.utf8_lower(cells), tuple(NA_WORDS))
    filled = np.flatnonzero((counts > 0) & ~is_blank)
    written = cells.take(filled)

    def spread(values: np.ndarray, for_gap: float = np.nan) -> np.ndarray:
        by_cell = np.full(len(cells), for_gap, values.dtype)
        by_cell[filled] = values
        return looked_up(codes, by_cell, for_gap)

    def example(is_meant: np.ndarray) -> str:
        index = int(spread(is_meant, False).argmax())
        return f"{quoted(cells[codes[index]].as_py())} in {row_number(index, rows)}"

    numbers, is_ambiguous = _numbers(written, style)
    is_text = np.isnan(numbers)
    doubt = ""
    if is_ambiguous.any():
        doubt = (
            f"can be read in two ways: the mark of {example(is_ambiguous)} may or may not be the decimal "
            "mark. "
            'Give data a decimal, "." or ",", write all numbers with one mark, or write C(…) for a factor.'
        )
    elif not is_text.any() and len(units := notation.units_in(written)) > 1:
        doubt = f"mixes the units {listed(units)}. Convert them to one, or write C(…) for a factor."
    elif not is_text.any() and not style.typed:
        column = Column(spread(numbers))
        if (
            np.abs(numbers).max(initial=0) >= LARGEST_EXACT
            and notation.matches(written, r"^-?\d{1,99}$").all()
        ):
            column.exact = spread(np.array([int(cell) for cell in written.to_pylist()], object), 0)
        return column
    elif is_text.any() and _are_strays(counts[filled], is_text):
        doubt = (
            f"holds numbers, but also text in {counted(counts[filled][is_text].sum())}, such as "
            f"{example(is_text)}. {_FOR_STRAYS}"
        )
    elif is_text.any() and not style.typed:
        lowered = pc.utf8_lower(written)
        if _among(lowered, ("true", "false")).all():
            return flag_column(spread(_among(lowered, ("true",)).astype(np.int8), -1))
        is_date = notation.look_like_dates(written)
        readings = notation.read_dates(written) if is_date.all() else []
        if len(readings) == 1:
            return Column(spread(readings[0]), "date")
        doubt = _doubt_of_dates(readings, is_date, counts[filled], example) or _doubt_of_words(written)
    is_unordered = len(filled) > MAX_LEVELS
    column = _names_column(cells, codes, style) if is_unordered else _text_column(cells, codes, style)
    column.doubt = doubt
    if style.typed and not doubt and not is_text.any() and len(filled):
        column.numbers = _numbers(pa.array(column.levels, pa.string()), style)[0]
        if len(filled) > 20:
            column.note = "holds numbers as text, so it is a factor. For a slope, write it times 1."
    return column


def _among(cells: pa.Array, words: tuple[str, ...]) -> np.ndarray:
    return pc.is_in(cells, pa.array(words, cells.type)).to_numpy(zero_copy_only=False)


def _counts(codes: np.ndarray, cells: int) -> np.ndarray:
    counts = np.zeros(cells + 1, np.int64)
    for rows in runs(len(codes), max(1 << 20, cells)):
        counts += np.bincount(codes[rows].astype(np.intp) + 1, minlength=cells + 1)
    return counts[1:]


def _numbers(cells: pa.Array, style: Style) -> tuple[np.ndarray, np.ndarray]:
    """The cells' numbers under the mark that reads most of them, and the cells that nothing settles."""
    settled = np.zeros(len(cells), bool)
    if style.decimal or not notation.matches(cells, "[.,]").any():
        return notation.read_numbers(cells, style.decimal or "."), settled
    with_point, with_comma = (notation.read_numbers(cells, mark) for mark in ".,")
    only_point, only_comma = (
        np.isnan(with_comma) & ~np.isnan(with_point),
        np.isnan(with_point) & ~np.isnan(with_comma),
    )
    is_text = np.isnan(with_point) & np.isnan(with_comma)
    if is_text.any():
        # Strays or a factor, whichever the mark.
        return np.where(np.isnan(with_point), with_comma, with_point), settled
    if only_comma.any():
        # Beside numbers with points, 1,2 may as well be a list of answers.
        return with_comma, only_comma if only_point.any() or "." in style.marks else settled
    if only_point.any() or style.marks == ".":
        return with_point, settled
    if style.marks == ",":
        return with_comma, settled
    if style.point_is_decimal and not notation.matches(cells, ",").any():
        return with_point, settled
    return with_point, with_point != with_comma


def _are_strays(counts: np.ndarray, is_text: np.ndarray) -> bool:
    """Whether the text is a few cells among numbers, or a few words among many different numbers."""
    text_cells, number_cells = counts[is_text].sum(), counts[~is_text].sum()
    if text_cells < number_cells and text_cells <= max(1, 0.1 * counts.sum()):
        return True
    return (~is_text).sum() > max(10, 2 * is_text.sum())


def _doubt_of_dates(readings: list, is_date: np.ndarray, counts: np.ndarray, example: Callable) -> str:
    fix = "Save them as year-month-day, or write C(…) for a factor."
    if readings:
        return (
            f"holds dates, such as {example(is_date)}, whose day and month could be either way round. {fix}"
        )
    if is_date.all():
        return (
            f"holds dates, such as {example(is_date)}, but in several forms or with an impossible one. {fix}"
        )
    if _are_strays(counts, ~is_date):
        return f"holds dates, but also {example(~is_date)}. {_FOR_STRAYS}"
    return ""


def _doubt_of_words(words: pa.Array) -> str:
    if len(words) > 20 and notation.have_one_unit(words):
        return (
            f"holds numbers with a unit, such as {quoted(words[0].as_py())}. "
            "Move the unit to the header, or write C(…) for a factor."
        )
    if len(words) <= 1000:
        spelling: dict[str, str] = {}
        for word in words.to_pylist():
            if (other := spelling.setdefault(word.casefold(), word)) != word:
                return (
                    f"has both {quoted(other)} and {quoted(word)}, which differ only in letter case. "
                    "Spell them alike, or write C(…) to keep them apart."
                )
    return ""


def _names_column(cells: pa.Array, codes: np.ndarray, style: Style) -> Column:
    """Too many levels for a predictor: they can only tell rows or clusters apart, and need no sorting."""
    names = pc.if_else(_among(cells, ("", *style.na)), None, cells).dictionary_encode()
    levels = names.dictionary.to_numpy(zero_copy_only=False).tolist()
    return Column(recoded(codes, names.indices.fill_null(-1).to_numpy()), "text", levels)


def _text_column(cells: pa.Array, codes: np.ndarray, style: Style) -> Column:
    words = [unicodedata.normalize("NFC", word) for word in cells.to_pylist()]
    levels = sorted(sorted(set(words).difference(("", *style.na))), key=str.casefold)
    code_of = {level: code for code, level in enumerate(levels)}
    column = Column(recoded(codes, np.array([code_of.get(word, -1) for word in words], int)), "text", levels)
    # "None" is an everyday level, as in a kind of cover.
    if doubtful := [level for level in levels if level.lower() in NA_WORDS and level.lower() != "none"]:
        column.note = f"has {listed(doubtful)} as a level. If it means missing, list it under data's na."
    return column
