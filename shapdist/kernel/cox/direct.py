"""The partial likelihood one risk set at a time, for fits whose linear predictors lie too far apart.

Where a few events can be put nearly in order, the limit of the fit has hazard ratios that no double holds, so
running sums fail. Here each set is scaled by its own highest hazard, at a cost of rows times sets.
"""

import numpy as np

from shapdist.families.survival.risk_sets import WIDEST_LOG_RATIO
from shapdist.jit.decorators import inner
from shapdist.kernel.cox.curvature import add_row, clear_moments, list_columns, subtract_mean
from shapdist.kernel.cox.layout import (
    DENOMINATORS,
    DENOMINATORS_END,
    ETAS,
    JOINS,
    LEAVES,
    LOGS,
    MOMENTS,
    OPENS,
    RISKS,
    ROWS_END,
    SET_COUNT,
    SET_SIZE,
    SETS,
)
from shapdist.kernel.lanes import (
    Lanes,
    Pointer,
    any_lane,
    doubles,
    halves,
    larger,
    shift,
    smaller,
    splat,
    vectors,
)
from shapdist.kernel.layout import HESSIAN, RESPONSES, ROWS, WEIGHTS, State

# Beyond this log hazard, products of the running sums could overflow.
_FURTHEST = 150.0


@inner
def is_too_wide(fields: Pointer, table: Pointer) -> bool:
    etas, highest, lowest = vectors(fields[ETAS]), splat(-np.inf), splat(np.inf)
    for row in range(table[ROWS]):
        highest = larger(highest, etas[row])
        if doubles(table[RESPONSES])[row] > 0:
            lowest = smaller(lowest, etas[row])
    return any_lane((highest - lowest > WIDEST_LOG_RATIO) + (abs(highest) > _FURTHEST))


@inner
def _risk(fields: Pointer, table: Pointer, row: int, index: int, fraction: float, highest: Lanes) -> Lanes:
    """A row's part in a denominator of the set at that index."""
    if halves(fields[LEAVES])[row] <= index:
        return splat(0.0)
    part = 1.0 - fraction * (halves(fields[JOINS])[row] == index)
    return part * doubles(table[WEIGHTS])[row] * np.exp(vectors(fields[ETAS])[row] - highest)


@inner
def sum_set_by_set(state: State, fields: Pointer, table: Pointer, mode: int, hessian: Pointer) -> Lanes:
    """Return the loss, and put each row's expected events in the place of its risk.

    It fills in the sets' logs too, and if the mode asks for it, starts the Hessian.
    """
    etas, expected, denominators = (
        vectors(fields[ETAS]),
        vectors(fields[RISKS]),
        doubles(fields[DENOMINATORS]),
    )
    loss, first, count = splat(0.0), np.int64(0), list_columns(state, fields)
    for row in range(table[ROWS]):
        expected[row] = splat(0.0)
    for cell in range(state.hessian_size if mode == HESSIAN else 0):
        hessian[cell] = splat(0.0)
    for index in range(fields[SET_COUNT]):
        before = shift(halves(fields[SETS]), index * SET_SIZE)
        own = shift(before, SET_SIZE)
        first, end = np.int64(before[ROWS_END]) if own[OPENS] else first, np.int64(own[ROWS_END])
        highest, logs, died = splat(-np.inf), splat(0.0), 1e-300
        for row in range(first, end):
            if halves(fields[LEAVES])[row] > index:
                highest = larger(highest, etas[row])
        for row in range(np.int64(before[ROWS_END]), end):
            loss += doubles(table[RESPONSES])[row] * (highest - etas[row])
        for place in range(np.int64(before[DENOMINATORS_END]), own[DENOMINATORS_END]):
            fraction, weight, total = denominators[2 * place], denominators[2 * place + 1], splat(0.0)
            for row in range(first, end):
                total += _risk(fields, table, row, index, fraction, highest)
            logs, died = logs + weight * np.log(total), died + weight
            clear_moments(state, fields)
            for row in range(first, end):
                chance = _risk(fields, table, row, index, fraction, highest) / total
                expected[row] += weight * chance
                if mode == HESSIAN:
                    add_row(state, table, row, chance, vectors(fields[MOMENTS]))
            if mode == HESSIAN:
                subtract_mean(state, fields, count, weight, hessian)
        loss += logs
        vectors(fields[LOGS])[index] = highest + logs / died
    return loss
