"""Whole numbers that stand for values, and are the same in any partition and process."""

import numpy as np
import pyarrow as pa

from shapdist.data.column import Column
from shapdist.partitions.hashing import scrambled


def number_keys(column: Column) -> np.ndarray:
    """An int64 for each number: itself if it is whole, and else its bits."""
    if column.exact is not None and column.exact.dtype != object:
        return column.exact.astype(np.int64)
    with np.errstate(invalid="ignore"):
        whole = column.values.astype(np.int64)
    is_whole = whole == column.values
    return whole if is_whole.all() else np.where(is_whole, whole, column.values.view(np.int64))


def name_keys(cells: pa.Array) -> np.ndarray:
    """A hash of each cell that is short enough for a double to hold it exactly."""
    return text_keys(cells) >> np.uint64(12)


def text_keys(cells: pa.Array) -> np.ndarray:
    """A hash of each cell, taken from its bytes eight at a time."""
    cells = cells.cast(pa.large_binary())
    _, offsets, data = cells.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(cells) + 1, 8 * cells.offset)
    padded = np.append(np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], np.zeros(8, np.uint8))
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    places, left = bounds[:-1] - bounds[0], np.diff(bounds)
    keys = scrambled(left)
    masks = np.array([256**count - 1 for count in range(9)], np.uint64)
    rows = np.arange(len(cells))
    while len(rows):
        keys[rows] = scrambled(keys[rows] ^ (words[places] & masks[np.minimum(left, 8)]))
        goes_on = left > 8
        rows, places, left = rows[goes_on], places[goes_on] + 8, left[goes_on] - 8
    return keys
