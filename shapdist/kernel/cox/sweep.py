"""The partial likelihood of eight Cox models, with its gradient and perhaps its Hessian.

Given the cumulative baseline hazard Λ, a row's score is that of a Poisson model with mean exp(η) Λ. So one
pass over the rows finds the risks, a pass over the risk sets finds Λ, and a second pass adds up the scores.
"""

import threading
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from shapdist.jit.decorators import callback, inner
from shapdist.kernel.compiling import digest_with
from shapdist.kernel.cox.curvature import start_hessian
from shapdist.kernel.cox.direct import is_too_wide, sum_set_by_set
from shapdist.kernel.cox.layout import (
    CARRIES,
    ERRORS,
    ETAS,
    HAS_LEAVERS,
    JOINS,
    LEAVES,
    LOGS,
    RISKS,
    TOTALS,
    UNIT_ENDS,
    UNIT_SHARES,
)
from shapdist.kernel.cox.totals import cumulate_hazards, sum_with_leavers
from shapdist.kernel.cursors import close_cursors, move_cursors, open_cursors
from shapdist.kernel.lanes import (
    Lanes,
    Pointer,
    codes,
    doubles,
    halves,
    integers,
    shift,
    splat,
    vectors,
)
from shapdist.kernel.layout import (
    BUCKETS,
    HESSIAN,
    KINDS,
    RESPONSES,
    ROWS,
    ROWS_A_CELL,
    STATE,
    TILE,
    WEIGHTS,
    State,
)
from shapdist.kernel.sweep import add_hessian, add_products, predict


@inner
def _find_risks(state: State, fields: Pointer, table: Pointer, start: int, rows: int, total: Lanes) -> tuple:
    """Store a tile's risks, and carry on the running ``total``. Returns that, and the events' Σ w η."""
    etas, risks = vectors(state.etas), shift(vectors(fields[RISKS]), start)
    weights, events = shift(doubles(table[WEIGHTS]), start), shift(doubles(table[RESPONSES]), start)
    joins, carries = shift(halves(fields[JOINS]), start), shift(doubles(fields[CARRIES]), start)
    totals, linear = vectors(fields[TOTALS]), splat(0.0)
    for i in range(rows if fields[ETAS] else 0):
        vectors(fields[ETAS])[start + i] = etas[i]
    for i in range(rows):
        eta = etas[i]
        risks[i] = risk = weights[i] * np.exp(eta)
        linear += events[i] * eta
        # A set's last row has the last word, which spares a branch that no processor could foretell.
        total = total * carries[i] + risk
        totals[joins[i]] = total
    return total, linear


@inner
def _expect_events(state: State, fields: Pointer, start: int, rows: int, are_known: bool) -> None:
    """Put a tile's expected events, w exp(η) Λ, in ``curvatures``."""
    expected, risks = vectors(state.curvatures), shift(vectors(fields[RISKS]), start)
    hazards, joins = vectors(fields[TOTALS]), shift(halves(fields[JOINS]), start)
    if are_known:
        for i in range(rows):
            expected[i] = risks[i]
    elif fields[HAS_LEAVERS]:
        errors, leaves = vectors(fields[ERRORS]), shift(halves(fields[LEAVES]), start)
        for i in range(rows):
            hazard = (hazards[joins[i]] - hazards[leaves[i]]) + (errors[joins[i]] - errors[leaves[i]])
            expected[i] = risks[i] * hazard
    else:
        for i in range(rows):
            expected[i] = risks[i] * hazards[joins[i]]


@inner
def _add_to_buckets(
    state: State, fields: Pointer, table: Pointer, start: int, rows: int, output: Pointer
) -> None:
    """Add a tile to the sums of a GLM's sweep. A row's loss is the derivative of the whole in its weight."""
    ends, shares = shift(integers(fields[UNIT_ENDS]), start), doubles(fields[UNIT_SHARES])
    logs, joins = vectors(fields[LOGS]), shift(halves(fields[JOINS]), start)
    squares = curvature = splat(0.0)
    for i in range(rows):
        event, expected = doubles(table[RESPONSES])[start + i], vectors(state.curvatures)[i]
        loss = event * (logs[joins[i]] - vectors(state.etas)[i]) + expected
        for unit in range(ends[i], ends[i + 1]):
            bucket, score = codes(state.buckets)[unit], shares[unit] * (expected - event)
            output[bucket] += shares[unit] * loss
            squares += score * score
            curvature += shares[unit] * expected
            if state.bucket_scores:
                output[state.bucket_count + bucket] += score
    output[state.output_size - 2] += squares
    output[state.output_size - 1] += curvature


def _sweep(state: State, table: Pointer, coefficients: Pointer, mode: int, out: Pointer) -> None:
    """As a GLM's sweep, with the loss left behind the tile's losses.

    The table's rows are in the order of the risk sets and fill their last stride. Its response is w δ.
    """
    fields, output = integers(state.risk_sets), vectors(out)
    cursors, bounds, etas = integers(state.cursors), integers(state.bounds), vectors(state.etas)
    effects, count = vectors(state.effects), table[ROWS]
    most_cells = 0 if mode == HESSIAN else min(state.most_cells, count // ROWS_A_CELL)
    open_cursors(state, vectors(coefficients), most_cells)
    total = loss = splat(0.0)
    for start in range(0, count, TILE):
        rows = min(TILE, count - start)
        move_cursors(state, table, start, rows)
        predict(cursors, bounds, effects, etas, rows, doubles(state.zeros))
        total, linear = _find_risks(state, fields, table, start, rows, total)
        loss -= linear
    is_direct = fields[ETAS] != 0 and is_too_wide(fields, table)
    if is_direct:
        loss = sum_set_by_set(state, fields, table, mode, output)
    else:
        if fields[HAS_LEAVERS]:
            sum_with_leavers(fields)
        if mode == HESSIAN:
            start_hessian(state, fields, table, output)
        loss += cumulate_hazards(fields, mode == BUCKETS)
    vectors(state.losses)[TILE] = loss

    for cell in range(state.output_size if mode == BUCKETS else 0):
        output[cell] = splat(0.0)
    for start in range(0, count, TILE):
        rows = min(TILE, count - start)
        move_cursors(state, table, start, rows)
        _expect_events(state, fields, start, rows, is_direct)
        if mode == BUCKETS:
            predict(cursors, bounds, effects, etas, rows, doubles(state.zeros))
            _add_to_buckets(state, fields, table, start, rows, output)
            continue
        for i in range(rows):
            etas[i] = vectors(state.curvatures)[i] - doubles(table[RESPONSES])[start + i]
        add_products(cursors, bounds, bounds[KINDS], etas, vectors(state.gradient), rows)
        if mode == HESSIAN:
            add_hessian(state, output, rows)
    close_cursors(state)


_compiling = threading.Lock()


@cache
def _compiled() -> Any:
    words = types.CPointer(types.int64)
    signature = types.void(numba.from_dtype(STATE), words, words, types.int64, words)
    version = digest_with(
        "cox/layout",
        "cox/totals",
        "cox/curvature",
        "cox/direct",
        "cox/sweep",
        "../families/survival/risk_sets",
    )
    return callback(_sweep, signature, "cox_sweep", version)


def sweep_address() -> int:
    """The address of the function that the walk calls in place of its own sweep."""
    with _compiling:
        return _compiled().address
