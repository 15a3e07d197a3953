"""Minimise the loss of eight models, from a start, by Newton steps.

A step uses the Hessian that was last factored, perhaps an ancestor's, corrected by BFGS updates. The exact
one is built when progress is slow. A fit stops when the Newton decrement g' H^-1 g, which is the deviance
still to gain, is small, and reports the loss less that gain.
"""

import math

import numpy as np

from shapdist.jit.decorators import inner
from shapdist.kernel.lanes import (
    LANES,
    Lanes,
    Pointer,
    any_lane,
    call,
    doubles,
    integers,
    larger,
    shift,
    smaller,
    splat,
    vectors,
    where,
)
from shapdist.kernel.layout import (
    CONVERGED,
    DIVERGED,
    FAILED,
    GRADIENT,
    HESSIAN,
    LOSS,
    OUTCOME,
    ROWS,
    SECANT_PAIRS,
    SWEEPS,
    TILE,
    State,
)
from shapdist.kernel.linalg import cell, factorise, inner_product, solve
from shapdist.kernel.sweep import sweep

_MAX_SWEEPS = 600
# A bounded fit that is turned back this often is pressing on the edge, and needs the barrier.
_MAX_BOUNDED_RETREATS = 12
# The next four are decrements over the null deviance. A fit that starts this far off cannot trust an old
# Hessian to tell it when to stop, and builds its own once it is this near.
_FAR, _NEAR = 2e-3, 1e-4
# Under separation the decrement is only about half of what is left, so a careful fit goes on to here,
_CAREFUL = 1e-10
# and to here while its steps still move the linear predictor.
_STALLED = 1e-12
# A step under separation moves some row by about 1; a step that has converged moves all by nearly nothing.
_STILL = 1e-3
# A loss in single precision is off by at most this many of its standard errors.
_ERRORS = 6.0
# The share of the tolerance that a gain may be misjudged by, were the Hessian as bad as the worst one so far.
_TRUSTED = 0.4


@inner
def set_null_start(state: State, lanes: Lanes) -> None:
    trial, active, live = vectors(state.trial), vectors(state.active), integers(state.live)
    for i in range(state.live_count):
        trial[live[i]] = where(lanes * active[live[i]], doubles(state.null)[live[i]], trial[live[i]])


@inner
def _find_direction(state: State, pairs: int) -> Lanes:
    """The two-loop recursion of L-BFGS on top of the factored Hessian. Returns the decrement."""
    count, direction, gradient = state.live_count, vectors(state.direction), vectors(state.live_gradient)
    stride = 2 * count + 2
    for i in range(count):
        direction[i] = -gradient[i]
    for pair in range(pairs - 1, -1, -1):
        moved = shift(vectors(state.secants), pair * stride)
        weight = moved[2 * count + 1] = moved[2 * count] * inner_product(state, moved, direction)
        for i in range(count):
            direction[i] -= weight * moved[count + i]
    solve(state, direction)
    for pair in range(pairs):
        moved = shift(vectors(state.secants), pair * stride)
        weight = moved[2 * count + 1] - moved[2 * count] * inner_product(
            state, shift(moved, count), direction
        )
        for i in range(count):
            direction[i] += weight * moved[i]
    return -inner_product(state, gradient, direction)


@inner
def _accept(state: State, pair: int) -> None:
    """Move to the trial point, and keep the changes of point and gradient as that secant pair."""
    count, live, point, gradient = (
        state.live_count,
        integers(state.live),
        vectors(state.point),
        vectors(state.live_gradient),
    )
    moved = shift(vectors(state.secants), pair * (2 * count + 2))
    for i in range(count):
        new_point, new_gradient = vectors(state.trial)[live[i]], vectors(state.gradient)[live[i]]
        moved[i], moved[count + i] = new_point - point[i], new_gradient - gradient[i]
        point[i], gradient[i] = new_point, new_gradient
    curvature = inner_product(state, moved, shift(moved, count))
    moved[2 * count] = where(curvature > state.scale * 1e-15, 1.0 / curvature, 0.0)


@inner
def _movement(state: State) -> Lanes:
    """The sum over rows of the squared change of the linear predictor under a full step."""
    live, direction, total = integers(state.live), vectors(state.direction), splat(0.0)
    for i in range(state.live_count if state.unitless else 0):
        row = direction[i] * cell(state, vectors(state.gram), live[i], live[i])
        for j in range(i if i >= state.live_diagonal else 0):
            row += 2.0 * direction[j] * cell(state, vectors(state.gram), live[i], live[j])
        total += row * direction[i]
    return total


@inner
def _longest_step(state: State) -> Lanes:
    """The share of a full step that keeps it within ten times the size of the coefficients."""
    here, step = splat(1.0), splat(0.0)
    for i in range(state.live_count):
        spread = doubles(state.spreads)[integers(state.live)[i]]
        here = larger(here, abs(vectors(state.point)[i]) * spread)
        step = larger(step, abs(vectors(state.direction)[i]) * spread)
    return smaller(10.0 * here / step, 1.0)


@inner
def _step(state: State, size: Lanes) -> None:
    for i in range(state.live_count):
        move = where(size, size * vectors(state.direction)[i], 0.0)
        vectors(state.trial)[integers(state.live)[i]] = vectors(state.point)[i] + move


@inner
def _note_misjudgement(state: State, left: Lanes) -> None:
    """The share of the decrement that a first step has ``left`` is its Hessian's squared relative error."""
    vectors(state.padded)[0] = left
    for lane in range(LANES):
        state.misjudgement = max(state.misjudgement, doubles(state.padded)[lane])


@inner
def _enough(state: State) -> float:
    """The decrement at which a fit stops. The gain that is taken off its loss is as right as the Hessian."""
    if not state.misjudgement > 0:
        return state.tolerance
    return state.tolerance * max(1.0, min(state.leeway, _TRUSTED / math.sqrt(state.misjudgement)))


@inner
def _is_worth_a_sample(state: State, table: Pointer) -> bool:
    """Whether a sample of rows is at hand for the Hessians, and the table has not merged to about as few."""
    return state.hessian_rows != 0 and table[ROWS] > 2 * integers(state.hessian_rows)[ROWS]


@inner
def sweep_trial(state: State, table: Pointer, mode: int, hessian: Pointer) -> Lanes:
    """Sweep at ``trial``, and add any penalty to the loss and to its derivatives."""
    if state.shared_sweep:
        call(state.shared_sweep, (mode,))
        loss = vectors(state.losses)[TILE]
    else:
        loss = sweep(state, table, vectors(state.trial), mode, hessian)
    penalty = splat(0.0)
    for i in range(state.live_count if state.ridge else 0):
        column = integers(state.live)[i]
        ridge, effect = doubles(state.ridge)[column], vectors(state.trial)[column]
        if ridge > 0:
            penalty += effect * effect * ridge
            vectors(state.gradient)[column] += effect * ridge
            if mode == HESSIAN:
                hessian[integers(state.row_start)[column] + column] += ridge
    return loss + 0.5 * penalty


@inner
def minimise(
    state: State, table: Pointer, hessian: Pointer, exact: bool, wanted: bool, careful: bool, report: Pointer
) -> bool:
    """Fit from ``trial``, leave the coefficients there, and fill in the report's loss and outcome.

    The Hessian is built at the start if ``exact``, once the fit is near if ``wanted``, and at every step if
    ``careful``. Until then an older one must be factored already. Returns whether one was built.
    """
    best, previous, decrement = splat(state.null_loss), splat(np.inf), splat(np.inf)
    size = singular = diverged = splat(0.0)
    barrier = doubles(state.settings)[1] > 0
    if barrier:
        best = splat(np.inf)
    # A rough fit needs no Hessian of its own unless it starts many times its tolerance away.
    far = max(_FAR, 100 * state.tolerance)
    pairs = accepted = retreats = slow = 0
    built, best_error = False, 0.0
    for _ in range(_MAX_SWEEPS):
        exact = exact or careful
        built = built or exact
        # Where a fit has shown any trouble, its Hessians are those of all rows.
        is_sampled = exact and not careful and retreats == 0 and slow < 2 and _is_worth_a_sample(state, table)
        loss = best
        for last in range(1 - is_sampled, 2):
            mode = HESSIAN if exact and last != is_sampled else GRADIENT
            loss = sweep_trial(state, table if last else integers(state.hessian_rows), mode, hessian)
        report[SWEEPS] += 1.0
        noise = state.noise + _ERRORS * (state.sweep_error + best_error)
        worse = 1.0 - (loss <= best + noise) * (loss > -np.inf)
        if any_lane(worse):
            retreats += 1
            if accepted == 0:
                # A start that is worse than the null model is given up for it.
                if retreats > 1:
                    break
                set_null_start(state, worse)
                best, careful = splat(np.inf), True
            elif state.bounded and not barrier and retreats > _MAX_BOUNDED_RETREATS:
                break
            else:
                size = where(worse, where(size * decrement > state.noise * 0.01, size * 0.3, 0.0), size)
                _step(state, size)
                exact = True
            continue

        _accept(state, min(pairs, SECANT_PAIRS - 1))
        pairs = 0 if exact or accepted == 0 else min(pairs + 1, SECANT_PAIRS)
        if exact:
            singular = factorise(state, hessian, not exact)
        best, best_error, decrement = loss, state.sweep_error, _find_direction(state, pairs)
        accepted += 1
        crawling = decrement > previous * 0.1
        stalled = crawling * (decrement < state.scale * _STALLED)
        if accepted == 2 and not (built or wanted):
            _note_misjudgement(
                state, where(previous > state.scale * state.tolerance, decrement / previous, 0.0)
            )
        done = decrement < state.scale * (min(state.tolerance, _CAREFUL) if careful else _enough(state))
        if careful and not any_lane(1.0 - larger(done, stalled)):
            moving = _movement(state) > _STILL
            done, diverged = done * (1.0 - moving), larger(moving, singular * state.unitless)
        if careful:
            done = larger(done, stalled)
        near = not any_lane(decrement > state.scale * _NEAR)
        wanted = (wanted and not (exact and near)) or any_lane(decrement > state.scale * far)
        if not (wanted or any_lane(1.0 - done)):
            break

        is_slow = any_lane(crawling * (1.0 - done))
        slow += is_slow
        careful = careful or slow > 2
        exact = is_slow or pairs == SECANT_PAIRS or (wanted and near)
        size, previous = _longest_step(state) * (1.0 - stalled), decrement
        _step(state, size)

    # A fit that ran out of steps still stands if it has next to nothing left to gain.
    close = decrement < state.scale * max(state.tolerance if careful else _enough(state), 10 * _CAREFUL)
    if accepted:
        _step(state, close * (1.0 - diverged) * (1 - state.bounded))
    report[LOSS] = best - 0.5 * decrement
    report[OUTCOME] = where(close, where(diverged, DIVERGED, CONVERGED), FAILED)
    return built
