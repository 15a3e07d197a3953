"""L D L' factors of eight packed matrices at once, over the coefficients that each lane fits.

A packed matrix keeps its lower triangle by rows, but of the largest factor's block only the diagonal, so
that a factor of thousands of levels costs in proportion to its levels.
"""

from shapdist.jit.decorators import inner
from shapdist.kernel.lanes import (
    Lanes,
    Pointer,
    any_lane,
    doubles,
    integers,
    larger,
    shift,
    splat,
    vectors,
    where,
)
from shapdist.kernel.layout import State

# A column is aliased when the earlier ones leave less than this share of its sum of squares.
_ALIAS_TOLERANCE = 1e-12
# A Hessian's pivot is held above this share of its diagonal: below, it is rounding error.
_PIVOT_FLOOR = 1e-14
# So many rows of a factor are begun together.
_PANEL = 4


@inner
def cell(state: State, matrix: Pointer, a: int, b: int) -> Lanes:
    high, low = max(a, b), min(a, b)
    if high < state.diagonal and high != low:
        return splat(0.0)
    return matrix[integers(state.row_start)[high] + low]


@inner
def _dot(a: Pointer, b: Pointer, count: int) -> Lanes:
    even = odd = splat(0.0)
    for i in range(0, count - 1, 2):
        even += a[i] * b[i]
        odd += a[i + 1] * b[i + 1]
    if count & 1:
        even += a[count - 1] * b[count - 1]
    return even + odd


@inner
def _row(state: State, i: int) -> Pointer:
    return shift(vectors(state.factors), integers(state.live_start)[i])


@inner
def _forward(state: State, x: Pointer, solved: int, count: int) -> None:
    """Solve L z = x in place for the first ``count`` live coefficients, of which some are ``solved``."""
    for i in range(solved, count):
        x[i] -= _dot(_row(state, i), x, i)


@inner
def _begin_panel(state: State, matrix: Pointer, first: int) -> int:
    """Copy the next rows of a matrix into the factor, and return how many cells of each are then solved.

    A wide factor fits in no core's own cache, so it is read once for all rows of the panel.
    """
    live, last = integers(state.live), min(first + _PANEL, state.live_count)
    for i in range(first, last):
        row = _row(state, i)
        for j in range(i):
            row[j] = cell(state, matrix, live[i], live[j])
    if last - first < _PANEL:
        return state.live_diagonal
    a, b, c, d = _row(state, first), _row(state, first + 1), _row(state, first + 2), _row(state, first + 3)
    for i in range(state.live_diagonal, first):
        row, at_a, at_b, at_c, at_d = _row(state, i), a[i], b[i], c[i], d[i]
        for j in range(i):
            at_a -= row[j] * a[j]
            at_b -= row[j] * b[j]
            at_c -= row[j] * c[j]
            at_d -= row[j] * d[j]
        a[i], b[i], c[i], d[i] = at_a, at_b, at_c, at_d
    return first


@inner
def factorise(state: State, matrix: Pointer, drop_aliased: bool) -> Lanes:
    """Factor the active part of a matrix, and return 1 in the lanes where it is as good as singular.

    ``pivots`` takes the reciprocals of D, and 0 where a coefficient is not active. A negative pivot is
    turned over, so that a step goes downhill even where the loss is not convex.
    """
    live, active, pivots = integers(state.live), vectors(state.active), vectors(state.pivots)
    singular, roundings, solved = splat(0.0), vectors(state.point), 0
    for i in range(state.live_count):
        diagonal = pivot = rounding = cell(state, matrix, live[i], live[i])
        if i >= state.live_diagonal:
            if (i - state.live_diagonal) % _PANEL == 0:
                solved = _begin_panel(state, matrix, i)
            row = _row(state, i)
            _forward(state, row, solved, i)
            for j in range(i):
                ratio = row[j] * pivots[j]
                pivot -= ratio * row[j]
                row[j] = ratio
            for j in range(i if drop_aliased else 0):
                rounding += row[j] * row[j] * roundings[j]
        if drop_aliased:
            # Small pivots before this one magnify its rounding error.
            roundings[i] = rounding
            active[live[i]] *= pivot > larger(diagonal * _ALIAS_TOLERANCE, rounding * 2e-15)
        floor = abs(diagonal) * _PIVOT_FLOOR + doubles(state.floors)[live[i]]
        singular = larger(singular, active[live[i]] * (abs(pivot) < floor))
        pivots[i] = where(active[live[i]], 1.0 / larger(abs(pivot), floor), 0.0)
    return singular


@inner
def quadratic_form(state: State, x: Pointer) -> Lanes:
    """Return x' H^-1 x, and leave L^-1 x in ``x``."""
    _forward(state, x, state.live_diagonal, state.live_count)
    total = splat(0.0)
    for i in range(state.live_count):
        total += x[i] * x[i] * vectors(state.pivots)[i]
    return total


@inner
def solve(state: State, x: Pointer) -> None:
    """Replace ``x`` by H^-1 x."""
    _forward(state, x, state.live_diagonal, state.live_count)
    for i in range(state.live_count):
        x[i] *= vectors(state.pivots)[i]
    for i in range(state.live_count - 1, state.live_diagonal - 1, -1):
        row, value = _row(state, i), x[i]
        for j in range(i):
            x[j] -= row[j] * value


@inner
def inner_product(state: State, a: Pointer, b: Pointer) -> Lanes:
    return _dot(a, b, state.live_count)


@inner
def _list_live(state: State) -> None:
    order, live, starts = integers(state.order), integers(state.live), integers(state.live_start)
    count = size = state.live_diagonal = 0
    for index in range(state.columns):
        if any_lane(vectors(state.active)[order[index]]):
            live[count], starts[count] = order[index], size
            if order[index] < state.diagonal:
                state.live_diagonal += 1
            else:
                size += count
            count += 1
    state.live_count = count


@inner
def activate(state: State, active_sets: Pointer) -> Lanes:
    """Mark the coefficients that each lane fits, list those that any does, and return each lane's rank."""
    active, player_set_of, free = vectors(state.active), integers(state.player_set_of), doubles(state.free)
    for column in range(state.columns):
        active[column] = active_sets[player_set_of[column]] * abs(free[column])
    if state.aliased:
        _list_live(state)
        factorise(state, vectors(state.gram), state.aliased != 0)
    rank = splat(0.0)
    for column in range(state.columns):
        rank += active[column]
        active[column] *= max(free[column], 0.0)
    _list_live(state)
    return rank
