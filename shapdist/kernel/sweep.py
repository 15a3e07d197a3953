"""One pass over a table: the loss of eight models, with its gradient and perhaps its Hessian."""

import numpy as np

from shapdist.jit.decorators import inner
from shapdist.kernel.cursors import CURSOR_SIZE, close_cursors, move_cursors, open_cursors
from shapdist.kernel.lanes import (
    LANES,
    Lanes,
    Pointer,
    call,
    codes,
    doubles,
    integers,
    numbers_like,
    prefetch,
    registers,
    shift,
    splat,
    vectors,
)
from shapdist.kernel.layout import (
    BUCKETS,
    CODES,
    CURVATURES,
    FACTOR,
    FIRST,
    GRADIENT,
    HESSIAN,
    KINDS,
    NUMBER,
    PREDICTORS,
    RESPONSES,
    ROWS,
    ROWS_A_CELL,
    SLOPES,
    STRIDE,
    TILE,
    VALUES,
    WEIGHTS,
    State,
)


@inner
def predict(
    cursors: Pointer, bounds: Pointer, beta: Pointer, etas: Pointer, rows: int, starts: Pointer
) -> None:
    """Put X beta in ``etas``, added to each row's start. All numbers have the precision of ``beta``."""
    factors, slopes, numbers, end = bounds[FACTOR], bounds[SLOPES], bounds[NUMBER], bounds[KINDS]
    eta = registers(STRIDE, etas)
    for i in range(0, rows, STRIDE):
        for row in range(STRIDE):
            eta[row] = splat(starts[i + row])
        for at in range(factors * CURSOR_SIZE, slopes * CURSOR_SIZE, CURSOR_SIZE):
            level, effect = shift(codes(cursors[at + CODES]), i), shift(beta, cursors[at + FIRST])
            for row in range(STRIDE):
                eta[row] += effect[level[row]]
        for at in range(slopes * CURSOR_SIZE, numbers * CURSOR_SIZE, CURSOR_SIZE):
            level, effect = shift(codes(cursors[at + CODES]), i), shift(beta, cursors[at + FIRST])
            x = shift(numbers_like(etas, cursors[at + VALUES]), i)
            for row in range(STRIDE):
                eta[row] += effect[level[row]] * x[row]
        for at in range(numbers * CURSOR_SIZE, end * CURSOR_SIZE, CURSOR_SIZE):
            x, slope = shift(numbers_like(etas, cursors[at + VALUES]), i), beta[cursors[at + FIRST]]
            prefetch(shift(x, TILE))
            for row in range(STRIDE):
                eta[row] += slope * x[row]
        for row in range(STRIDE):
            etas[i + row] = eta[row]


@inner
def add_products(
    cursors: Pointer, bounds: Pointer, end: int, terms: Pointer, sums: Pointer, rows: int
) -> None:
    """Add X' terms to ``sums``, for one linear predictor's blocks before ``end``."""
    factors, slopes, numbers = bounds[FACTOR], min(bounds[SLOPES], end), min(bounds[NUMBER], end)
    term = registers(STRIDE, terms)
    for i in range(0, rows, STRIDE):
        for row in range(STRIDE):
            term[row] = terms[i + row]
        for at in range(factors * CURSOR_SIZE, slopes * CURSOR_SIZE, CURSOR_SIZE):
            level, into = shift(codes(cursors[at + CODES]), i), shift(sums, cursors[at + FIRST])
            for row in range(STRIDE):
                into[level[row]] += term[row]
        for at in range(slopes * CURSOR_SIZE, numbers * CURSOR_SIZE, CURSOR_SIZE):
            level, into = shift(codes(cursors[at + CODES]), i), shift(sums, cursors[at + FIRST])
            x = shift(numbers_like(terms, cursors[at + VALUES]), i)
            for row in range(STRIDE):
                into[level[row]] += term[row] * x[row]
        for at in range(numbers * CURSOR_SIZE, end * CURSOR_SIZE, CURSOR_SIZE):
            x = shift(numbers_like(terms, cursors[at + VALUES]), i)
            total = term[0] * x[0]
            for row in range(1, STRIDE):
                total += term[row] * x[row]
            sums[cursors[at + FIRST]] += total


@inner
def _add_to_levels(
    state: State, bounds: Pointer, end: int, own: Pointer, terms: Pointer, sums: Pointer, rows: int
) -> None:
    """As ``add_products``, but each row adds to the Hessian's row of its level of the block ``own``."""
    cursors, starts = integers(state.cursors), shift(integers(state.row_start), own[FIRST])
    factors, slopes = bounds[FACTOR], min(bounds[SLOPES], end)
    for i in range(0, rows, 4):
        level = shift(codes(own[CODES]), i)
        a, b = shift(sums, starts[level[0]]), shift(sums, starts[level[1]])
        c, d = shift(sums, starts[level[2]]), shift(sums, starts[level[3]])
        wa, wb, wc, wd = terms[i], terms[i + 1], terms[i + 2], terms[i + 3]
        for at in range(factors * CURSOR_SIZE, slopes * CURSOR_SIZE, CURSOR_SIZE):
            other, first = shift(codes(cursors[at + CODES]), i), cursors[at + FIRST]
            a[first + other[0]] += wa
            b[first + other[1]] += wb
            c[first + other[2]] += wc
            d[first + other[3]] += wd
        for block in range(slopes, end):
            cursor = shift(cursors, block * CURSOR_SIZE)
            for row in range(i, i + 4):
                column = cursor[FIRST] + (codes(cursor[CODES])[row] if block < bounds[NUMBER] else 0)
                sums[starts[codes(own[CODES])[row]] + column] += terms[row] * doubles(cursor[VALUES])[row]


@inner
def add_hessian(state: State, hessian: Pointer, rows: int) -> None:
    cursors, bounds, scaled = integers(state.cursors), integers(state.bounds), vectors(state.losses)
    curvature = vectors(state.curvatures)
    for predictor in range(state.predictor_count):
        mine = shift(bounds, predictor * KINDS)
        for other in range(predictor + 1):
            theirs = shift(bounds, other * KINDS)
            for block in range(mine[FACTOR], mine[KINDS]):
                own, terms = shift(cursors, block * CURSOR_SIZE), curvature
                end = min(theirs[KINDS], block + 1)
                if block >= mine[SLOPES]:
                    terms = scaled
                    for i in range(rows):
                        scaled[i] = curvature[i] * doubles(own[VALUES])[i]
                if block < mine[NUMBER]:
                    _add_to_levels(state, theirs, end, own, terms, hessian, rows)
                else:
                    row = shift(hessian, integers(state.row_start)[own[FIRST]])
                    add_products(cursors, theirs, end, terms, row, rows)
            curvature = shift(curvature, TILE)


@inner
def _add_to_buckets(state: State, buckets: Pointer, output: Pointer, rows: int) -> None:
    """Add a tile to each bucket's loss, to any of its scores, and to the squared scores and curvatures."""
    count, scores = state.bucket_count, vectors(state.etas)
    squares = curvature = splat(0.0)
    for i in range(rows):
        output[buckets[i]] += vectors(state.losses)[i]
        curvature += vectors(state.curvatures)[i]
    for predictor in range(state.equation_count):
        own, sums = shift(scores, predictor * TILE), shift(output, (1 + predictor) * count)
        # With the cross products, this is half the sum of squares over all classes, the first included.
        for other in range(predictor + 1):
            for i in range(rows):
                squares += own[i] * scores[other * TILE + i]
        if state.bucket_scores:
            for i in range(rows):
                sums[buckets[i]] += own[i]
    output[state.output_size - 2] += squares
    output[state.output_size - 1] += curvature


@inner
def next_tile(state: State, table: Pointer, done: int) -> tuple[int, int, Pointer]:
    """Move the cursors past the rows that are done. Returns the tile's first row, length and weights."""
    start, rows = done, min(TILE, (table[ROWS] - done) // STRIDE * STRIDE)
    weights = shift(doubles(table[WEIGHTS]), start)
    if rows == 0:
        # The last rows fill no stride, so it reaches back, with no weight on the rows that are done.
        start, rows, weights = table[ROWS] - STRIDE, STRIDE, doubles(state.padded)
        for i in range(STRIDE):
            weights[i] = doubles(table[WEIGHTS])[start + i] * (start + i >= done)
    move_cursors(state, table, start, rows)
    return start, rows, weights


@inner
def sweep(state: State, table: Pointer, beta: Pointer, mode: int, output: Pointer) -> Lanes:
    """Return the loss at ``beta``, over the blocks of the marked player sets.

    ``output`` takes the packed Hessian; or the sums of ``_add_to_buckets``; or the first lane's linear
    predictors, as numbers by linear predictor and row; or its curvatures, as numbers by row.
    """
    if state.own_sweep:
        call(state.own_sweep, (state, table, integers(beta), mode, integers(output)))
        return vectors(state.losses)[TILE]
    state.sweep_error = 0.0
    if state.single_sweep and mode == GRADIENT:
        call(state.single_sweep, (state, table, integers(beta)))
        if state.sweep_error:
            return vectors(state.losses)[TILE]
    cursors, bounds = integers(state.cursors), integers(state.bounds)
    effects, gradient = vectors(state.effects), vectors(state.gradient)
    etas, losses, total = vectors(state.etas), vectors(state.losses), splat(0.0)
    # The Hessian needs each factor apart.
    open_cursors(state, beta, 0 if mode == HESSIAN else min(state.most_cells, table[ROWS] // ROWS_A_CELL))
    for cell in range(state.hessian_size if mode == HESSIAN else state.output_size if mode == BUCKETS else 0):
        output[cell] = total

    start = np.int64(0)
    while start < table[ROWS]:
        done = start
        start, rows, weights = next_tile(state, table, done)
        for predictor in range(state.predictor_count):
            predict(
                cursors,
                shift(bounds, predictor * KINDS),
                effects,
                shift(etas, predictor * TILE),
                rows,
                doubles(state.zeros),
            )
            for i in range(rows if mode == PREDICTORS else 0):
                doubles(output)[predictor * table[ROWS] + start + i] = doubles(
                    shift(etas, predictor * TILE + i)
                )[0]

        if mode != PREDICTORS:
            y, curvatures = shift(doubles(table[RESPONSES]), start), vectors(state.curvatures)
            call(
                state.loss,
                (rows, mode - GRADIENT, y, weights, doubles(state.settings), etas, curvatures, losses),
            )
            total += losses[TILE]
        for i in range(done - start, rows if mode == CURVATURES else 0):
            doubles(output)[start + i] = doubles(state.curvatures)[i * LANES]
        if mode == BUCKETS:
            _add_to_buckets(state, shift(codes(state.buckets), start), output, rows)
        for predictor in range(state.predictor_count if mode <= HESSIAN else 0):
            mine = shift(bounds, predictor * KINDS)
            add_products(cursors, mine, mine[KINDS], shift(etas, predictor * TILE), gradient, rows)
        if mode == HESSIAN:
            add_hessian(state, output, rows)
        start += rows
    close_cursors(state)
    return total
