"""The part of a Cox model's Hessian that a GLM's lacks: the outer products of the risk sets' means."""

import numpy as np

from shapdist.jit.decorators import inner
from shapdist.kernel.cox.layout import (
    DENOMINATORS,
    DENOMINATORS_END,
    HELD_COLUMNS,
    LEAVERS,
    LEAVERS_END,
    MEANS_AT_ONCE,
    MOMENT_VECTORS,
    MOMENTS,
    OPENS,
    RISKS,
    ROWS_END,
    SET_COUNT,
    SET_SIZE,
    SETS,
    TOTALS,
)
from shapdist.kernel.cox.totals import rounding_error
from shapdist.kernel.lanes import (
    Lanes,
    Pointer,
    any_lane,
    codes,
    doubles,
    halves,
    integers,
    registers,
    shift,
    splat,
    vectors,
)
from shapdist.kernel.layout import BLOCK_SIZE, CODES, FIRST, PLAYER_SET, TABLE_HEAD, VALUES, WIDTH, State

# A column's vectors.
_SUM, _ERROR, _BEFORE, _MEANS = range(4)
# Denominators are pooled while the rows that join and leave hold under this share of their risk. The Hessian
# is then too large by under a thousandth, and singular in the same directions.
_MOST_MOVED = 0.05


@inner
def list_columns(state: State, fields: Pointer) -> int:
    """List the coefficients of the blocks that some lane holds, and return their number."""
    held, count = integers(fields[HELD_COLUMNS]), 0
    for index in range(state.block_count):
        block = shift(integers(state.blocks), index * BLOCK_SIZE)
        for level in range(block[WIDTH] * integers(state.present)[block[PLAYER_SET]]):
            held[count] = block[FIRST] + level
            count += 1
    return count


@inner
def clear_moments(state: State, fields: Pointer) -> None:
    for cell in range(state.columns * MOMENT_VECTORS):
        vectors(fields[MOMENTS])[cell] = splat(0.0)


@inner
def add_row(state: State, table: Pointer, row: int, risk: Lanes, moments: Pointer) -> None:
    for index in range(state.block_count):
        block = shift(integers(state.blocks), index * BLOCK_SIZE)
        if integers(state.present)[block[PLAYER_SET]]:
            column, term = block[FIRST], risk
            if block[CODES] >= 0:
                column += codes(table[TABLE_HEAD + block[CODES]])[row]
            if block[VALUES] >= 0:
                scaling = shift(doubles(state.scalings), 2 * index)
                term *= (doubles(table[TABLE_HEAD + block[VALUES]])[row] - scaling[0]) * scaling[1]
            own = shift(moments, column * MOMENT_VECTORS)
            own[_ERROR] += rounding_error(own[_SUM], term)
            own[_SUM] += term


@inner
def _subtract(state: State, fields: Pointer, count: int, weights: Pointer, hessian: Pointer) -> None:
    """Take the waiting means' weighted outer products off the Hessian."""
    means, held = shift(vectors(fields[MOMENTS]), _MEANS), integers(fields[HELD_COLUMNS])
    scaled = registers(MEANS_AT_ONCE, hessian)
    for i in range(count):
        row = shift(hessian, integers(state.row_start)[held[i]])
        for k in range(MEANS_AT_ONCE):
            scaled[k] = means[held[i] * MOMENT_VECTORS + k] * weights[k]
        for j in range(i + 1):
            other = shift(means, held[j] * MOMENT_VECTORS)
            total = scaled[0] * other[0]
            for k in range(1, MEANS_AT_ONCE):
                total += scaled[k] * other[k]
            row[held[j]] -= total


@inner
def subtract_mean(state: State, fields: Pointer, count: int, weight: float, hessian: Pointer) -> None:
    """Take one outer product off the Hessian: of the columns' sums, where they are a mean already."""
    weights = registers(MEANS_AT_ONCE, hessian)
    for k in range(MEANS_AT_ONCE):
        weights[k] = splat(weight * (k == 0))
    for column in range(state.columns):
        own = shift(vectors(fields[MOMENTS]), column * MOMENT_VECTORS)
        own[_MEANS] = own[_SUM] + own[_ERROR]
    _subtract(state, fields, count, weights, hessian)


@inner
def _move_rows(state: State, fields: Pointer, table: Pointer, before: Pointer, count: int) -> Lanes:
    """Carry the columns' sums on from the set of that record to the next. Returns the risk that has moved."""
    moments, held = vectors(fields[MOMENTS]), integers(fields[HELD_COLUMNS])
    risks, leavers = vectors(fields[RISKS]), halves(fields[LEAVERS])
    own, moved = shift(before, SET_SIZE), splat(0.0)
    for i in range(count):
        column = shift(moments, held[i] * MOMENT_VECTORS)
        if own[OPENS]:
            column[_SUM] = column[_ERROR] = splat(0.0)
        column[_BEFORE] = column[_SUM] + column[_ERROR]
    for row in range(np.int64(before[ROWS_END]), own[ROWS_END]):
        add_row(state, table, row, risks[row], moments)
        moved += risks[row]
    for place in range(np.int64(before[LEAVERS_END]), own[LEAVERS_END]):
        add_row(state, table, np.int64(leavers[place]), -risks[leavers[place]], moments)
        moved += risks[leavers[place]]
    return moved


@inner
def start_hessian(state: State, fields: Pointer, table: Pointer, hessian: Pointer) -> None:
    """Set a dense packed Hessian to minus the sum over the denominators of weight × mean × mean'.

    Neighbouring denominators of nearly the same rows are pooled, and take one outer product.
    """
    moments, held, totals = vectors(fields[MOMENTS]), integers(fields[HELD_COLUMNS]), vectors(fields[TOTALS])
    count, weights = list_columns(state, fields), registers(MEANS_AT_ONCE, hessian)
    waiting, pooled, moved = 0, 0.0, splat(0.0)
    for cell in range(state.hessian_size):
        hessian[cell] = splat(0.0)
    clear_moments(state, fields)
    for index in range(fields[SET_COUNT]):
        before = shift(halves(fields[SETS]), index * SET_SIZE)
        own, step = shift(before, SET_SIZE), _move_rows(state, fields, table, before, count)
        rest = totals[fields[SET_COUNT] if own[OPENS] else index - 1]
        moved += step
        for place in range(np.int64(before[DENOMINATORS_END]), own[DENOMINATORS_END]):
            pair = shift(doubles(fields[DENOMINATORS]), 2 * place)
            fraction, weight = pair[0], pair[1]
            denominator = (1.0 - fraction) * totals[index] + fraction * rest
            if pooled and any_lane(moved > _MOST_MOVED * denominator):
                waiting, pooled, moved = (waiting + 1) % MEANS_AT_ONCE, 0.0, step
                if waiting == 0:
                    _subtract(state, fields, count, weights, hessian)
            share = weight / denominator
            of_own, of_rest = (1.0 - fraction) * share, fraction * share
            for i in range(count):
                column = shift(moments, held[i] * MOMENT_VECTORS)
                mean = of_own * (column[_SUM] + column[_ERROR]) + of_rest * column[_BEFORE]
                column[_MEANS + waiting] = column[_MEANS + waiting] + mean if pooled else mean
            pooled += weight
            weights[waiting] = splat(1.0 / pooled)
    for k in range(waiting + 1, MEANS_AT_ONCE):
        weights[k] = splat(0.0)
    _subtract(state, fields, count, weights, hessian)
