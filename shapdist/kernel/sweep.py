"""One pass over a table: the loss of eight models, with its gradient and perhaps its Hessian."""

from shapdist.kernel.compiling import inner
from shapdist.kernel.lanes import Lanes, Pointer, call, codes, doubles, integers, shift, splat, vectors
from shapdist.kernel.layout import (
    BLOCK,
    BUCKETS,
    CODES,
    ENTRY_SIZE,
    FACTOR,
    FIRST,
    GRADIENT,
    GROUP,
    HESSIAN,
    KINDS,
    NUMBER,
    OWNER,
    PREDICTORS,
    QUAD,
    RESPONSES,
    ROWS,
    SLOPES,
    TABLE_HEAD,
    VALUES,
    WEIGHTS,
    State,
)

# A cursor is a chosen entry's codes and values at the block's first row, and its first coefficient.
CURSOR_SIZE = 3


@inner
def choose_entries(state: State, inside: Pointer) -> None:
    """List the entries that some lane holds, and where each group of them starts."""
    entries, chosen, bounds = integers(state.entries), integers(state.chosen), integers(state.bounds)
    present = integers(state.present)
    for owner in range(state.owner_count):
        present[owner] = 0
        for lane in range(8):
            present[owner] |= doubles(shift(inside, owner))[lane] > 0
    count = group = bounds[0] = 0
    for entry in range(state.entry_count):
        while group < entries[entry * ENTRY_SIZE + GROUP]:
            group += 1
            bounds[group] = count
        chosen[count] = entry * ENTRY_SIZE
        count += present[entries[entry * ENTRY_SIZE + OWNER]]
    for rest in range(group + 1, state.channels * KINDS + 1):
        bounds[rest] = count


@inner
def _predict(cursors: Pointer, bounds: Pointer, beta: Pointer, etas: Pointer, rows: int) -> None:
    factors, slopes, numbers, end = bounds[FACTOR], bounds[SLOPES], bounds[NUMBER], bounds[KINDS]
    for i in range(0, rows, QUAD):
        a = b = c = d = splat(0.0)
        for at in range(factors * CURSOR_SIZE, slopes * CURSOR_SIZE, CURSOR_SIZE):
            level, effect = shift(codes(cursors[at + CODES]), i), shift(beta, cursors[at + FIRST])
            a += effect[level[0]]
            b += effect[level[1]]
            c += effect[level[2]]
            d += effect[level[3]]
        for at in range(slopes * CURSOR_SIZE, numbers * CURSOR_SIZE, CURSOR_SIZE):
            level, effect = shift(codes(cursors[at + CODES]), i), shift(beta, cursors[at + FIRST])
            x = shift(doubles(cursors[at + VALUES]), i)
            a += effect[level[0]] * x[0]
            b += effect[level[1]] * x[1]
            c += effect[level[2]] * x[2]
            d += effect[level[3]] * x[3]
        for at in range(numbers * CURSOR_SIZE, end * CURSOR_SIZE, CURSOR_SIZE):
            x, slope = shift(doubles(cursors[at + VALUES]), i), beta[cursors[at + FIRST]]
            a += slope * x[0]
            b += slope * x[1]
            c += slope * x[2]
            d += slope * x[3]
        etas[i], etas[i + 1], etas[i + 2], etas[i + 3] = a, b, c, d


@inner
def _add_products(
    cursors: Pointer, bounds: Pointer, end: int, terms: Pointer, sums: Pointer, rows: int
) -> None:
    """Add X' terms to ``sums``, for one channel's entries before ``end``."""
    factors, slopes, numbers = bounds[FACTOR], min(bounds[SLOPES], end), min(bounds[NUMBER], end)
    for i in range(0, rows, QUAD):
        a, b, c, d = terms[i], terms[i + 1], terms[i + 2], terms[i + 3]
        for at in range(factors * CURSOR_SIZE, slopes * CURSOR_SIZE, CURSOR_SIZE):
            level, into = shift(codes(cursors[at + CODES]), i), shift(sums, cursors[at + FIRST])
            into[level[0]] += a
            into[level[1]] += b
            into[level[2]] += c
            into[level[3]] += d
        for at in range(slopes * CURSOR_SIZE, numbers * CURSOR_SIZE, CURSOR_SIZE):
            level, into = shift(codes(cursors[at + CODES]), i), shift(sums, cursors[at + FIRST])
            for row in range(QUAD):
                into[level[row]] += terms[i + row] * doubles(cursors[at + VALUES])[i + row]
        for at in range(numbers * CURSOR_SIZE, end * CURSOR_SIZE, CURSOR_SIZE):
            x = shift(doubles(cursors[at + VALUES]), i)
            sums[cursors[at + FIRST]] += a * x[0] + b * x[1] + c * x[2] + d * x[3]


@inner
def _add_to_levels(
    state: State, bounds: Pointer, end: int, own: Pointer, terms: Pointer, sums: Pointer, rows: int
) -> None:
    """As ``_add_products``, but each row adds to the Hessian's row of its level of the entry ``own``."""
    cursors, starts = integers(state.cursors), shift(integers(state.row_start), own[FIRST])
    factors, slopes = bounds[FACTOR], min(bounds[SLOPES], end)
    for i in range(0, rows, QUAD):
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
        for entry in range(slopes, end):
            cursor = shift(cursors, entry * CURSOR_SIZE)
            for row in range(i, i + QUAD):
                column = cursor[FIRST] + (codes(cursor[CODES])[row] if entry < bounds[NUMBER] else 0)
                sums[starts[codes(own[CODES])[row]] + column] += terms[row] * doubles(cursor[VALUES])[row]


@inner
def _add_hessian(state: State, hessian: Pointer, rows: int) -> None:
    cursors, bounds, scaled = integers(state.cursors), integers(state.bounds), vectors(state.losses)
    curvature = vectors(state.curvatures)
    for channel in range(state.channels):
        mine = shift(bounds, channel * KINDS)
        for other in range(channel + 1):
            theirs = shift(bounds, other * KINDS)
            for entry in range(mine[FACTOR], mine[KINDS]):
                own, terms = shift(cursors, entry * CURSOR_SIZE), curvature
                end = min(theirs[KINDS], entry + 1)
                if entry >= mine[SLOPES]:
                    terms = scaled
                    for i in range(rows):
                        scaled[i] = curvature[i] * doubles(own[VALUES])[i]
                if entry < mine[NUMBER]:
                    _add_to_levels(state, theirs, end, own, terms, hessian, rows)
                else:
                    row = shift(hessian, integers(state.row_start)[own[FIRST]])
                    _add_products(cursors, theirs, end, terms, row, rows)
            curvature = shift(curvature, BLOCK)


@inner
def sweep(state: State, table: Pointer, beta: Pointer, mode: int, output: Pointer) -> Lanes:
    """Return the loss at ``beta``, over the chosen entries.

    ``output`` takes the packed Hessian; or each bucket's loss and slope, then the sum of the
    curvatures; or the first lane's linear predictors, as numbers by channel and row.
    """
    entries, chosen, bounds = integers(state.entries), integers(state.chosen), integers(state.bounds)
    cursors, gradient = integers(state.cursors), vectors(state.gradient)
    etas, losses, total = vectors(state.etas), vectors(state.losses), splat(0.0)
    for column in range(state.columns):
        gradient[column] = total
    for cell in range(
        state.hessian_size if mode == HESSIAN else 2 * state.bucket_count + 1 if mode == BUCKETS else 0
    ):
        output[cell] = total

    start = 0
    while start < table[ROWS]:
        rows = min(BLOCK, (table[ROWS] - start) // QUAD * QUAD)
        weights = shift(doubles(table[WEIGHTS]), start)
        if rows == 0:
            # The last rows fill no quad, so it reaches back, with no weight on the rows that are done.
            rows, done = QUAD, start
            start, weights = table[ROWS] - QUAD, doubles(state.padded)
            for i in range(QUAD):
                weights[i] = doubles(table[WEIGHTS])[start + i] * (start + i >= done)
        for index in range(bounds[state.channels * KINDS]):
            entry, cursor = shift(entries, chosen[index]), shift(cursors, index * CURSOR_SIZE)
            cursor[FIRST] = entry[FIRST]
            cursor[CODES] = table[TABLE_HEAD + entry[CODES]] + 2 * start
            cursor[VALUES] = (
                table[TABLE_HEAD + entry[VALUES]] + 8 * start if entry[VALUES] >= 0 else state.ones
            )
        for channel in range(state.channels):
            _predict(cursors, shift(bounds, channel * KINDS), beta, shift(etas, channel * BLOCK), rows)
            for i in range(rows if mode == PREDICTORS else 0):
                doubles(output)[channel * table[ROWS] + start + i] = doubles(
                    shift(etas, channel * BLOCK + i)
                )[0]

        if mode != PREDICTORS:
            y, curvatures = shift(doubles(table[RESPONSES]), start), vectors(state.curvatures)
            call(
                state.loss,
                (rows, mode - GRADIENT, y, weights, doubles(state.settings), etas, curvatures, losses),
            )
            total += losses[BLOCK]
        if mode == BUCKETS:
            bends = splat(0.0)
            for i in range(rows):
                sums = shift(output, 2 * codes(state.buckets)[start + i])
                sums[0] += losses[i]
                sums[1] += etas[i]
                bends += vectors(state.curvatures)[i]
            output[2 * state.bucket_count] += bends
        for channel in range(state.channels if mode <= HESSIAN else 0):
            mine = shift(bounds, channel * KINDS)
            _add_products(cursors, mine, mine[KINDS], shift(etas, channel * BLOCK), gradient, rows)
        if mode == HESSIAN:
            _add_hessian(state, output, rows)
        start += rows
    return total
