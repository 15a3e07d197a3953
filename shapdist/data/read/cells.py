"""What a column of text cells holds: numbers, dates, flags or levels. All of its cells decide."""

import re
import string
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shapdist.chunks import chunks
from shapdist.config.wording import counted, listed, quoted
from shapdist.data.column import (
    LARGEST_EXACT,
    MAX_LEVELS,
    Column,
    flag_column,
    looked_up,
    recoded,
    row_number,
)
from shapdist.data.read import notation

# Missing among numbers. Among words they may be meant: NA is also North America.
NA_WORDS = frozenset(
    (
        *("na", "n/a", "n.a.", "nan", "-nan", "null", "none", "<na>", "nat", "#n/a", "#na", "\\n"),
        *(".", "-", "–", "—"),
        # Stata and SAS have a missing value for each letter.
        *(f".{letter}" for letter in f"{string.ascii_lowercase}_"),
    )
)
_FOR_STRAYS = "Correct it, list it under data's na, or write C(…) for a factor."
_IF_MISSING = "If it means missing, list it under data's na."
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
    na : the cells that the user declared missing.
    is_code : the column's numbers serve as names.
    """

    typed: bool = True
    decimal: str | None = None
    marks: str = ""
    point_is_decimal: bool = True
    na: tuple[str, ...] = ()
    is_code: bool = False


def column_from_cells(cells: pa.Array, codes: np.ndarray, style: Style, rows: np.ndarray | None) -> Column:
    """Type the text ``cells[codes]`` as a column. Only ``rows`` are kept, and only they decide the type."""
    return typed_cells(cells, codes if rows is None else codes[rows], style, rows)


def typed_cells(
    cells: pa.Array,
    codes: np.ndarray,
    style: Style,
    rows: np.ndarray | None,
    counts: np.ndarray | None = None,
) -> Column:
    """Type the text ``cells[codes]``, whose places in the data are ``rows``.

    Where those are only some of the rows, ``counts`` says how many of all have each cell.
    """
    cells = pc.utf8_trim_whitespace(cells.fill_null("") if cells.null_count else cells)
    cells = cells if style.typed else notation.unquoted(cells)
    if style.typed and len(cells) <= 1000 and not any(map(_STARTS_AS_NUMBER.match, cells.to_pylist())):
        return _text_column(cells, codes, style)
    counts = cell_counts(codes, len(cells)) if counts is None else counts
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
    doubt = note = ""
    if is_ambiguous.any():
        doubt = (
            f"can be read in two ways: the mark of {example(is_ambiguous)} may or may not be the decimal "
            "mark. "
            'Give data a decimal, "." or ",", write all numbers with one mark, or write C(…) for a factor.'
        )
    elif not is_text.any() and len(units := notation.units_in(written)) > 1:
        doubt = f"mixes the units {listed(units)}. Convert them to one, or write C(…) for a factor."
    elif not is_text.any() and not style.typed and style.is_code and (twins := _twins(written, numbers)):
        note = f"has both {listed(twins)}, which are kept apart as codes. If they are one, write it times 1."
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
        is_date, is_time = notation.look_like_dates(written), notation.look_like_times(written)
        if is_time.all():
            return Column(spread(notation.read_times(written)))
        readings = notation.read_dates(written) if is_date.all() else []
        if len(readings) == 1 and not notation.lack_their_century(written, readings[0]).any():
            return Column(spread(readings[0]), "date")
        doubt = _doubt_of_dates(written, readings, is_date, counts[filled], example)
        if not doubt and is_time.any() and _are_strays(counts[filled], ~is_time):
            doubt = f"holds times, but also {example(~is_time)}. {_FOR_STRAYS}"
        doubt = doubt or _doubt_of_words(written)
    if is_text.any() and not doubt and (words := _words_among_numbers(written, is_text)):
        note = f"holds numbers and {listed(words)}, so it is a factor. {_IF_MISSING}"
        if all(re.fullmatch("[A-Z_]", word) for word in words) and not style.typed:
            doubt = f"holds numbers and {listed(words)}, as SAS writes missing values. {_FOR_STRAYS}"
    elif style.typed and len(filled) > 20 and is_text.all() and notation.look_like_dates(written[:100]).all():
        note = "holds dates as text, so it is a factor. For a slope, save it as dates."
    is_unordered = len(filled) > MAX_LEVELS
    column = _names_column(cells, codes, style) if is_unordered else _text_column(cells, codes, style)
    column.doubt, column.note = doubt, note or column.note
    if not doubt and not is_text.any() and len(filled):
        column.numbers = _numbers(pa.array(column.levels, pa.string()), style)[0]
        if style.typed and len(filled) > 20:
            column.note = "holds numbers as text, so it is a factor. For a slope, write it times 1."
    return column


def _twins(cells: pa.Array, numbers: np.ndarray) -> list[str]:
    """Two cells that are one number, such as the diagnoses 0389 and 389, or 250.0 and 250.00."""
    order = np.argsort(numbers, kind="stable")
    ties = np.flatnonzero((np.diff(numbers[order]) == 0) & (np.abs(numbers[order][1:]) < LARGEST_EXACT))
    differ = pc.not_equal(cells.take(order[ties]), cells.take(order[ties + 1])).to_numpy(zero_copy_only=False)
    return sorted(cells.take(order[ties[differ][0] :][:2]).to_pylist()) if differ.any() else []


def _words_among_numbers(cells: pa.Array, is_text: np.ndarray) -> list[str]:
    """The few words that make a factor of a scale. A band such as "5+" is no word."""
    if not is_text.sum() < (~is_text).sum() >= 3:
        return []
    words = cells.filter(is_text)
    return [] if notation.matches(words, r"\d").any() else sorted(words.to_pylist())


def _among(cells: pa.Array, words: tuple[str, ...]) -> np.ndarray:
    return pc.is_in(cells, pa.array(words, cells.type)).to_numpy(zero_copy_only=False)


def cell_counts(codes: np.ndarray, cells: int) -> np.ndarray:
    counts = np.zeros(cells + 1, np.int64)
    for rows in chunks(len(codes), max(1 << 20, cells)):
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
        is_list = only_point.any() or "." in style.marks
        if not (is_list or style.marks or style.typed) and len(cells) <= 1000:
            is_list = notation.look_like_ticks(cells.to_pylist(), any_order=style.point_is_decimal)
        return with_comma, only_comma if is_list else settled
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


def _doubt_of_dates(
    cells: pa.Array, readings: list, is_date: np.ndarray, counts: np.ndarray, example: Callable
) -> str:
    fix = "Save them as year-month-day, or write C(…) for a factor."
    if len(readings) == 1:
        cell = example(notation.lack_their_century(cells, readings[0]))
        return f"holds dates, such as {cell}, whose year has two digits and so no century. {fix}"
    if readings:
        return (
            f"holds dates, such as {example(is_date)}, whose day and month could be either way round. {fix}"
        )
    if is_date.all():
        return (
            f"holds dates, such as {example(is_date)}, but in several forms, in one that is not "
            f"read, or with an impossible one. {fix}"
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
        for word in _composed(words):
            plain = unicodedata.normalize("NFKC", word).casefold().removesuffix(".")
            if (other := spelling.setdefault(plain, word)) != word:
                return (
                    f"has both {quoted(other)} and {quoted(word)}, which differ only in letter case, "
                    "width, the kind of space or a full stop. Spell them alike, or write C(…) to keep them "
                    "apart."
                )
    return ""


def _composed(cells: pa.Array) -> list[str]:
    """The cells in Unicode's composed form, so that an accent stored apart makes no other word."""
    return [unicodedata.normalize("NFC", word) for word in cells.to_pylist()]


def _names_column(cells: pa.Array, codes: np.ndarray, style: Style) -> Column:
    """A factor with unsorted levels. They are too many for a predictor, and only tell rows apart."""
    names = pc.if_else(_among(cells, ("", *style.na)), None, cells).dictionary_encode()
    levels = names.dictionary.to_numpy(zero_copy_only=False).tolist()
    return Column(recoded(codes, names.indices.fill_null(-1).to_numpy()), "text", levels)


def _text_column(cells: pa.Array, codes: np.ndarray, style: Style) -> Column:
    words = _composed(cells)
    levels = sorted(sorted(set(words).difference(("", *style.na))), key=str.casefold)
    code_of = {level: code for code, level in enumerate(levels)}
    column = Column(recoded(codes, np.array([code_of.get(word, -1) for word in words], int)), "text", levels)
    # "None" is an everyday level, as in a kind of cover.
    if doubtful := [level for level in levels if level.lower() in NA_WORDS and level.lower() != "none"]:
        column.note = f"has {listed(doubtful)} as a level. {_IF_MISSING}"
    return column
