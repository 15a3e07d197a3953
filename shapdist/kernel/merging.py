"""Merging the rows that a batch's models cannot tell apart."""

import numpy as np

from shapdist.jit.decorators import inner
from shapdist.kernel.lanes import Pointer, codes, doubles, halves, integers, prefetch, shift
from shapdist.kernel.layout import (
    ARENA_TOP,
    KEY_CHUNK,
    RESPONSES,
    ROWS,
    SQUARED_ERROR,
    STRIDE,
    TABLE_HEAD,
    TILE,
    WEIGHTS,
    State,
)

# The words of a merged row.
_KEY, _SOURCE, _WEIGHT, _TOTAL, GROUP_SIZE = range(5)
# A table is merged if that leaves at most this share of its rows.
_SHRINK = 0.85
# This many groups, with their slots, fit in a core's own cache.
_CACHED_GROUPS = 2**14
_REGISTERS = 256
# A smaller whole number that is added to this one stands in the low bits of the sum.
_MOST_CELLS = 2**52
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inner
def _count_cells(state: State) -> float:
    """Mark the columns that the batch reads, and return how many different rows they allow; 0 for any."""
    wanted, present = integers(state.wanted), integers(state.present)
    columns, cells = state.table_size - TABLE_HEAD, 1.0
    for column in range(columns):
        wanted[column] = 0
        for player_set in range(state.player_set_count):
            wanted[column] |= present[player_set] & integers(state.needs)[player_set * columns + column]
        if wanted[column]:
            cells *= integers(state.radices)[column]
    return cells


@inner
def _read_keys(state: State, table: Pointer, start: int) -> int:
    """Number the next rows by their codes, in ``keys``, and return how many there are."""
    keys, rows = doubles(state.keys), min(KEY_CHUNK, table[ROWS] - start)
    # As doubles, since most processors cannot multiply vectors of long integers.
    for i in range(rows):
        keys[i] = 0.0
    for column in range(state.code_columns):
        if integers(state.wanted)[column]:
            radix, levels = (
                float(integers(state.radices)[column]),
                shift(codes(table[TABLE_HEAD + column]), start),
            )
            for i in range(rows):
                keys[i] = keys[i] * radix + levels[i]
    for i in range(rows):
        keys[i] += _MOST_CELLS
    for i in range(rows):
        integers(keys)[i] &= _MOST_CELLS - 1
    return rows


@inner
def _count_distinct(state: State, table: Pointer) -> float:
    """Estimate the number of different rows from the highest hashes, as HyperLogLog does."""
    keys, highest = integers(state.keys), integers(state.groups)
    for register in range(_REGISTERS):
        highest[register] = 0
    for start in range(0, table[ROWS], KEY_CHUNK):
        rows = _read_keys(state, table, start)
        for i in range(rows):
            mixed = np.uint64(keys[i] + 1) * _GOLDEN
            keys[i] = (mixed ^ mixed >> np.uint64(32)) * _GOLDEN >> np.uint64(1)
        for i in range(rows):
            register = keys[i] >> 55
            highest[register] = max(highest[register], keys[i] & 2**55 - 1)
    gaps = 0.0
    for register in range(_REGISTERS):
        gaps += 1 - highest[register] / 2.0**55
    return _REGISTERS * (_REGISTERS / gaps - 1)


@inner
def _group(state: State, table: Pointer, cells: float, expected: float) -> int:
    """Sum rows by key, and return the number of groups, or 0 if there is no room for them.

    A slot of the hash table remembers the last key only. A clash then splits a group in two, which costs
    a row and no accuracy, and the loop needs neither probing, nor a branch, nor a cleared table.
    """
    keys, slots = integers(state.keys), halves(state.slots)
    words, sums = integers(state.groups), doubles(state.groups)
    y, weights = doubles(table[RESPONSES]), doubles(table[WEIGHTS])
    bits = 4
    while 1 << bits < 4 * min(expected, state.merge_limit):
        bits += 1
    multiplier, drop = (np.uint64(1), np.uint64(0)) if cells <= 2 << bits else (_GOLDEN, np.uint64(63 - bits))
    count, words[_KEY], sums[_WEIGHT], sums[_TOTAL] = 0, -1, 0.0, 0.0
    for start in range(0, table[ROWS], KEY_CHUNK):
        rows = _read_keys(state, table, start)
        if expected > _CACHED_GROUPS:
            for i in range(rows):
                prefetch(shift(slots, np.int64(np.uint64(keys[i]) * multiplier >> drop)))
            for i in range(rows):
                prefetch(
                    shift(words, min(slots[np.uint64(keys[i]) * multiplier >> drop], count) * GROUP_SIZE)
                )
        for i in range(rows):
            slot = np.uint64(keys[i]) * multiplier >> drop
            found = np.int64(slots[slot])
            found *= found <= count
            found *= words[found * GROUP_SIZE + _KEY] == keys[i]
            count += found == 0
            group = found + count * (found == 0)
            slots[slot] = group
            old, new = found * GROUP_SIZE, group * GROUP_SIZE
            words[new + _KEY], words[new + _SOURCE] = keys[i], start + i
            sums[new + _WEIGHT] = sums[old + _WEIGHT] + weights[start + i]
            sums[new + _TOTAL] = sums[old + _TOTAL] + weights[start + i] * y[start + i]
        if count > state.merge_limit:
            return 0
    return count


@inner
def merge(state: State, table: Pointer, merged: Pointer, descendants: int) -> None:
    """Fill in ``merged``: the table with equal rows merged, or the table itself where that does not pay."""
    for word in range(state.table_size):
        merged[word] = table[word]
    cells = expected = _count_cells(state)
    if not 0 < cells < _MOST_CELLS or table[ROWS] <= TILE or state.merge_limit == 0:
        return
    if 4 * cells > table[ROWS]:
        if cells > table[ROWS] * 10.0 * (1 + descendants) ** 2:
            return
        expected = min(cells, _count_distinct(state, table))
    # The cost of grouping a row and of copying one, in sweeps of it, against the sweeps that are saved.
    cost = table[ROWS] * (0.45 if expected < _CACHED_GROUPS else 1.3) + 3 * expected
    saved = (table[ROWS] - expected) * 1.5 * state.predictor_count * (1 + descendants)
    if cost > saved or expected > min(_SHRINK * table[ROWS], state.merge_limit):
        return
    count = _group(state, table, cells, expected)
    rows, top = (count + STRIDE - 1) // STRIDE * STRIDE, table[ARENA_TOP]
    size = rows * (16 + 2 * state.code_columns + 8 * (state.table_size - TABLE_HEAD - state.code_columns))
    if count == 0 or top + size > state.arena_end:
        return

    words, sums = shift(integers(state.groups), GROUP_SIZE), shift(doubles(state.groups), GROUP_SIZE)
    sources = halves(state.slots)
    merged[ROWS], merged[RESPONSES], merged[WEIGHTS], merged[SQUARED_ERROR] = rows, top, top + 8 * rows, 0
    for row in range(rows):
        # The padding repeats the last row, without weight.
        group = min(row, count - 1) * GROUP_SIZE
        sources[row] = words[group + _SOURCE]
        mean = sums[group + _TOTAL] / sums[group + _WEIGHT]
        doubles(top)[row] = doubles(table[RESPONSES])[sources[row]] if state.has_classes else mean
        doubles(top)[rows + row] = sums[group + _WEIGHT] * (row < count)
    top += 16 * rows
    for column in range(state.table_size - TABLE_HEAD):
        if integers(state.wanted)[column]:
            source, merged[TABLE_HEAD + column] = table[TABLE_HEAD + column], top
            if column < state.code_columns:
                for row in range(rows):
                    codes(top)[row] = codes(source)[sources[row]]
                top += 2 * rows
            else:
                for row in range(rows):
                    doubles(top)[row] = doubles(source)[sources[row]]
                top += 8 * rows
    merged[ARENA_TOP] = top
