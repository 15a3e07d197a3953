"""Columns from Arrow arrays, which most sources come down to."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import cycle

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shapdist.data.column import (
    LARGEST_EXACT,
    Column,
    code_type,
    date_column,
    flag_column,
    number_column,
    number_label,
)
from shapdist.data.read.cells import Style, column_from_cells
from shapdist.data.read.reader import UNEVEN, Unusable
from shapdist.errors import InputError

_MARGINS = cycle(range(0, 512, 64))
_TEXT_TYPES = {
    kind().id
    for kind in (pa.string, pa.large_string, pa.string_view, pa.binary, pa.large_binary, pa.binary_view)
}


def is_text(kind: pa.DataType) -> bool:
    """Whether the type is text or bytes, since Impala and pandas' reader of SAS files store text as bytes."""
    return kind.id in _TEXT_TYPES or pa.types.is_fixed_size_binary(kind)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def column_from_arrow(array: pa.ChunkedArray, style: Style, rows: np.ndarray | None = None) -> Column:
    """An array of any type as a column, in these rows or in all."""
    kind = array.type
    if is_text(kind):
        return text_from_arrow(array, style, rows)
    if pa.types.is_dictionary(kind):
        return _categorical(array).take(rows)
    if rows is not None:
        array = array.take(rows)
    if is_number(kind) or pa.types.is_null(kind):
        return _numbers(array)
    if pa.types.is_boolean(kind):
        return flag_column(array.cast(pa.int8()).fill_null(-1).to_numpy())
    if pa.types.is_timestamp(kind) and kind.tz:
        array = pc.local_timestamp(array)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return date_column(array.to_numpy())
    if pa.types.is_duration(kind):
        return Column(array.to_numpy() / np.timedelta64(1, "D"))
    if pa.types.is_time(kind):
        return Column(array.cast(pa.time64("ns")).cast(pa.int64()).to_numpy() / 3.6e12)
    raise Unusable(f"holds values of type {kind}. Convert it to numbers or text.")


def text_from_arrow(array: pa.ChunkedArray, style: Style, rows: np.ndarray | None = None) -> Column:
    """A column of text, whether or not it is stored as a dictionary."""
    if not pa.types.is_dictionary(array.type):
        is_view = array.type in (pa.string_view(), pa.binary_view())
        array = (array.cast(pa.large_binary()) if is_view else array).dictionary_encode()
    return column_from_cells(*cells_and_codes(array), style, rows)


def _categorical(array: pa.ChunkedArray) -> Column:
    entries, codes = cells_and_codes(array)
    column = category_column(codes, entries.to_pylist(), array.type.ordered)
    if not array.type.ordered or array.num_chunks < 2:
        return column
    return in_order(column, orders_in(array))


def orders_in(array: pa.ChunkedArray) -> frozenset[tuple]:
    """The lists of categories that the chunks have."""
    return frozenset(tuple(_decoded(chunk.dictionary).to_pylist()) for chunk in array.chunks)


def in_order(column: Column, orders: frozenset[tuple]) -> Column:
    """An ordered categorical of several files, each of which may list only its own categories.

    One that has them all gives their order.
    """
    whole = max(orders, key=len)
    if any(tuple(filter(set(order).__contains__, whole)) != order for order in orders):
        return unordered(column)
    levels = category_column(column.values[:0], list(whole), True).levels
    place = {level: index for index, level in enumerate(levels)}
    return column.with_levels(np.argsort([place[level] for level in column.levels]))


def unordered(column: Column) -> Column:
    """An ordered categorical whose order the file has not kept, with its levels sorted."""
    keys = column.numbers if column.numbers is not None else [level.casefold() for level in column.levels]
    doubt = (
        "is an ordered categorical, but its order was lost when it was saved. Save it as Feather, or as "
        "Parquet with text labels, a dictionary and the same categories in every file."
    )
    return replace(column.with_levels(np.argsort(keys, kind="stable")), ordered=False, order_doubt=doubt)


def category_column(codes: np.ndarray, categories: list, ordered: bool) -> Column:
    """A factor from a categorical's codes and categories. An empty category becomes a gap."""
    if all(isinstance(category, int | float) for category in categories):
        levels = [number_label(category) for category in categories]
        return Column(codes, "category", levels, ordered, np.array(categories, float))
    column = Column(codes, "category", [str(category) for category in categories], ordered)
    if None in categories or "" in categories:
        return column.with_levels(np.flatnonzero([category not in (None, "") for category in categories]))
    return column


def floats_from(chunks: Iterable[pa.Array], rows: int) -> np.ndarray:
    """The chunks end to end, with no more than one of them held twice."""
    # Long arrays all begin alike within a page, so a row's numbers would compete for one set of the cache.
    margin = next(_MARGINS)
    values, start = np.empty(margin + rows)[margin:], 0
    for chunk in chunks:
        if (end := start + len(chunk)) <= rows:
            values[start:end] = _floats(chunk)
        start = end
    if start != rows:
        raise InputError(UNEVEN)
    return values


def _floats(chunk: pa.Array) -> np.ndarray:
    floats = chunk.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if not pa.types.is_decimal(chunk.type) or chunk.type.scale <= 0:
        return floats
    # Arrow's cast can be a last bit off, and 0.70 would then differ from the 0.70 of a filter.
    if chunk.type.scale <= 22 and np.fmax.reduce(np.abs(floats), initial=0) * 10.0**chunk.type.scale < 1e14:
        return floats.round(chunk.type.scale)
    return chunk.cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)


def is_too_long(column: Column) -> bool:
    """Whether whole numbers may have lost digits as floats."""
    values = column.values
    return max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)) >= LARGEST_EXACT


def _numbers(array: pa.ChunkedArray) -> Column:
    if array.type == pa.float64() and array.num_chunks == 1:
        return number_column(array.to_numpy())
    column = Column(floats_from(array.chunks, len(array)))
    if pa.types.is_integer(array.type) and is_too_long(column):
        column.exact = array.fill_null(0).to_numpy()
    return column


def cells_and_codes(array: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct entries, and each row's position among them."""
    if pa.types.is_string_view(array.type.value_type):
        array = array.cast(pa.dictionary(pa.int32(), pa.large_string(), array.type.ordered))
    if not array.num_chunks:
        return _decoded(pa.array([], array.type.value_type)), np.empty(0, np.int8)
    chunks = array.unify_dictionaries().chunks
    entries = chunks[0].dictionary
    codes, start = np.empty(len(array), code_type(len(entries))), 0
    for chunk in chunks:
        indices = chunk.indices.cast(pa.int32()).fill_null(-1) if chunk.null_count else chunk.indices
        codes[start : start + len(chunk)] = indices.to_numpy()
        start += len(chunk)
    return _decoded(entries), codes


def _decoded(entries: pa.Array) -> pa.Array:
    try:
        return entries.cast(pa.large_string()) if is_text(entries.type) else entries
    except pa.ArrowInvalid:
        raise Unusable("holds bytes that are not UTF-8 text. Convert it to numbers or text.") from None
