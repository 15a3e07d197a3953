"""A sweep in single precision, for the loss and the gradient of models with one linear predictor.

Rounding errors average out over many rows only if they are independent and have no bias. Three things see to
that. Each row's linear predictor starts from a small *dither*, which the loss takes back, so that equal rows
round differently. The data are rounded up or down at random. And the coefficients' rounding is taken back by
the gradient. Long sums are carried on in double precision. `rounding.py` measures what error is left.
"""

import math
import threading
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types

from shapdist.jit.decorators import callback, inner
from shapdist.kernel.compiling import digest_with
from shapdist.kernel.cursors import CURSOR_SIZE, close_cursors, open_cursors
from shapdist.kernel.lanes import (
    DOUBLE_LANES,
    LANES,
    SINGLE_LANES,
    SINGLE_VECTOR,
    VECTOR,
    Lanes,
    Pointer,
    call,
    doubles,
    integers,
    intrinsic,
    load,
    prefetch,
    shift,
    single_vectors,
    singles,
    splat,
    vectors,
)
from shapdist.kernel.layout import (
    FIRST,
    GRADIENT,
    KINDS,
    RESPONSES,
    ROWS,
    ROWS_A_CELL,
    SLOPES,
    SQUARED_ERROR,
    STATE,
    TILE,
    TOTAL_WEIGHT,
    VALUES,
    WEIGHTS,
    WIDTH,
    State,
)
from shapdist.kernel.sweep import add_products, next_tile, predict

# The words at ``state.single``. First come addresses, the intercept's place, and a count of the sweeps.
LOSS, DITHERS, JITTERS, SPREADS, EFFECTS, SUMS, NUMBERS, INTERCEPT, SWEPT = range(9)
# Then come doubles, as `rounding.Rounding` describes them.
LEVEL, REACH, BIAS_BY_WEIGHT, BIAS_BY_RESPONSE, NOISE_BY_WEIGHT, NOISE_BY_RESPONSE, LIMIT = range(9, 16)
# The rows after which a sum in single precision is handed on. Equal terms round alike, and soon add up.
SUMMED_ROWS = 2048
# With fewer rows, errors have not averaged out.
LEAST_ROWS = 1024
DITHER_COUNT, JITTER_COUNT = 2**13, 127
# The bits that a double has and a single lacks.
LOST_BITS = 29
# Adding this rounds an effect to a multiple of 2**-20. Its finer bits would be lost alike in all its rows.
_ROUNDER = 1.5 * 2.0**32


@intrinsic
def _narrow(typing: Any, vector: Any) -> Any:
    return SINGLE_LANES(DOUBLE_LANES), lambda _, builder, __, values: builder.fptrunc(
        values[0], SINGLE_VECTOR
    )


@intrinsic
def _widen(typing: Any, vector: Any) -> Any:
    return DOUBLE_LANES(SINGLE_LANES), lambda _, builder, __, values: builder.fpext(values[0], VECTOR)


@intrinsic
def _round_at_random(typing: Any, vector: Any, jitters: Any) -> Any:
    """Add random bits to those that are lost, and cut them off. A number that fits stays as it is."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(ir.IntType(64), LANES)
        added = builder.load(builder.bitcast(values[1], kind.as_pointer()), align=8)
        bits = builder.and_(
            builder.add(builder.bitcast(values[0], kind), added), kind([-1 << LOST_BITS] * LANES)
        )
        return builder.fptrunc(builder.bitcast(bits, VECTOR), SINGLE_VECTOR)

    return SINGLE_LANES(DOUBLE_LANES, jitters), generate


@inner
def _round_column(column: Pointer, scale: float, jitters: Pointer, rows: int, into: int) -> None:
    for row in range(0, rows, LANES):
        prefetch(shift(column, row + TILE))
        rounded = _round_at_random(load(shift(column, row)) * scale, shift(jitters, row))
        single_vectors(into + 4 * row)[0] = rounded


@inner
def _sum_lanes(vector: Lanes, room: Pointer) -> float:
    room[0], total = vector, 0.0
    for lane in range(LANES):
        total += doubles(room)[lane]
    return total


@inner
def _note_error(state: State, table: Pointer) -> None:
    """Note a table's total weight, and its squared error. Noise grows as rows merge, and bias does not."""
    y, weights, given = doubles(table[RESPONSES]), doubles(table[WEIGHTS]), doubles(state.single)
    total = responses = squares = response_squares = splat(0.0)
    for row in range(0, table[ROWS], LANES):
        start, kept = min(row, table[ROWS] - LANES), splat(1.0)
        if start < row:
            for lane in range(LANES):
                doubles(state.padded)[lane] = start + lane >= row
            kept = vectors(state.padded)[0]
        weight = load(shift(weights, start)) * kept
        response = weight * abs(load(shift(y, start)))
        total, squares = total + weight, squares + weight * weight
        responses, response_squares = responses + response, response_squares + response * response
    room, head = vectors(state.padded), doubles(table)
    head[TOTAL_WEIGHT] = _sum_lanes(total, room)
    bias = max(
        given[BIAS_BY_WEIGHT] * head[TOTAL_WEIGHT], given[BIAS_BY_RESPONSE] * _sum_lanes(responses, room)
    )
    head[SQUARED_ERROR] = bias * bias + max(
        given[NOISE_BY_WEIGHT] * _sum_lanes(squares, room),
        given[NOISE_BY_RESPONSE] * _sum_lanes(response_squares, room),
    )


@inner
def _expected_error(state: State, table: Pointer, beta: Pointer) -> float:
    """The loss's standard error. Larger terms than those that it was measured at round more coarsely."""
    if table[SQUARED_ERROR] == 0:
        _note_error(state, table)
    fields, given, reach = integers(state.single), doubles(state.single), splat(1.0)
    for column in range(state.columns):
        term = (beta[column] - given[LEVEL] * (column == fields[INTERCEPT])) * doubles(fields[SPREADS])[
            column
        ]
        reach += term * term
    vectors(state.padded)[0], most = reach, given[REACH]
    for lane in range(LANES):
        most = max(most, doubles(state.padded)[lane])
    return math.sqrt(doubles(table)[SQUARED_ERROR] * most / given[REACH])


@inner
def _hand_on(state: State) -> Lanes:
    """Add the sums to the gradient. Returns what the coefficients' rounding took off those rows' loss."""
    fields, cursors, lost = integers(state.single), integers(state.cursors), splat(0.0)
    rounded, sums = single_vectors(fields[EFFECTS]), single_vectors(fields[SUMS])
    for at in range(0, integers(state.bounds)[KINDS] * CURSOR_SIZE, CURSOR_SIZE):
        for cell in range(cursors[at + FIRST], cursors[at + FIRST] + cursors[at + WIDTH]):
            score, sums[cell] = _widen(sums[cell]), splat(np.float32(0))
            vectors(state.gradient)[cell] += score
            lost += score * (vectors(state.effects)[cell] - _widen(rounded[cell]))
    return lost


def _sweep(state: State, table: Pointer, coefficients: Pointer) -> None:
    """Leave the loss behind the tile's losses, and set ``sweep_error``; do nothing if that is too large."""
    fields, given, beta = integers(state.single), doubles(state.single), vectors(coefficients)
    if table[ROWS] < LEAST_ROWS:
        return
    error = _expected_error(state, table, beta)
    if not error <= given[LIMIT]:
        return
    cursors, bounds, etas = integers(state.cursors), integers(state.bounds), single_vectors(state.etas)
    effects, sums = single_vectors(fields[EFFECTS]), single_vectors(fields[SUMS])
    open_cursors(state, beta, min(state.most_cells, table[ROWS] // ROWS_A_CELL))
    vectors(state.effects)[fields[INTERCEPT]] -= given[LEVEL]
    for at in range(0, bounds[KINDS] * CURSOR_SIZE, CURSOR_SIZE):
        for cell in range(cursors[at + FIRST], cursors[at + FIRST] + cursors[at + WIDTH]):
            rounder = _ROUNDER if at < bounds[SLOPES] * CURSOR_SIZE or cell == fields[INTERCEPT] else 0.0
            effects[cell], sums[cell] = (
                _narrow(vectors(state.effects)[cell] + rounder - rounder),
                splat(np.float32(0)),
            )

    y, weights, unit = fields[NUMBERS], fields[NUMBERS] + 4 * TILE, math.exp(-given[LEVEL])
    total, start = splat(given[LEVEL] * doubles(table)[TOTAL_WEIGHT]), np.int64(0)
    # Each sweep rounds the data anew, or one chance error would pass for the table's bias.
    fields[SWEPT] += 1
    while start < table[ROWS]:
        start, rows, exact_weights = next_tile(state, table, start)
        jitters = shift(integers(fields[JITTERS]), (start // TILE + fields[SWEPT]) % JITTER_COUNT)
        dithers = shift(singles(fields[DITHERS]), start % DITHER_COUNT)
        _round_column(shift(doubles(table[RESPONSES]), start), unit, jitters, rows, y)
        _round_column(exact_weights, 1.0, jitters, rows, weights)
        for index in range(bounds[SLOPES], bounds[KINDS]):
            cursor, into = shift(cursors, index * CURSOR_SIZE), weights + 4 * TILE * (1 + index)
            _round_column(doubles(cursor[VALUES]), 1.0, jitters, rows, into)
            cursor[VALUES] = into
        predict(cursors, bounds, effects, etas, rows, dithers)
        losses = vectors(state.losses)
        call(
            fields[LOSS],
            (rows, GRADIENT, singles(y), singles(weights), doubles(state.settings), etas, dithers, losses),
        )
        total += losses[TILE]
        add_products(cursors, bounds, bounds[KINDS], etas, sums, rows)
        start += rows
        if start % SUMMED_ROWS == 0 or start == table[ROWS]:
            total += _hand_on(state)
    close_cursors(state)
    vectors(state.losses)[TILE], state.sweep_error = total, error


_compiling = threading.Lock()


@cache
def _compiled() -> Any:
    words = types.CPointer(types.int64)
    return callback(
        _sweep, types.void(numba.from_dtype(STATE), words, words), "single", digest_with("single")
    )


def sweep_address() -> int:
    """The address of the function that a sweep tries first, where single precision is allowed."""
    with _compiling:
        return _compiled().address
