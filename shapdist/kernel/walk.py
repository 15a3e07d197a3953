"""The walk: fit a tree of batches, each from its parent, whose subsets hold its own lane by lane."""

import numpy as np

from shapdist.jit.decorators import inner
from shapdist.kernel.compiling import entry_point
from shapdist.kernel.cursors import mark_player_sets
from shapdist.kernel.lanes import Pointer, any_lane, doubles, integers, larger, shift, splat, vectors, where
from shapdist.kernel.layout import (
    AT_EDGE,
    CONVERGED,
    DESCENDANTS,
    FAILED,
    FORMS,
    GRADIENT,
    HINTS,
    LOSS,
    MERGE,
    OUTCOME,
    PARENT,
    RANK,
    REPORT_SIZE,
    SLOT,
    SOLVE,
    STEP_SIZE,
    STEPS,
    SWEEP,
    SWEEPS,
    WALK,
    State,
)
from shapdist.kernel.linalg import activate, cell, factorise, quadratic_form, solve
from shapdist.kernel.merging import merge
from shapdist.kernel.newton import minimise, set_null_start, sweep_trial
from shapdist.kernel.sweep import sweep

# A batch with this many descendants builds its own Hessian for them.
_WORTH_A_HESSIAN = 255
# The barrier falls tenfold at a time, to where it moves the deviance by a like share.
_BARRIER_STEPS = 10


@inner
def _start_from_parent(state: State, parent: Pointer, hessian: Pointer, miss: Pointer) -> None:
    """Put in ``trial`` the point nearest the parent's fit, by its Hessian, without the dropped columns."""
    live, active, change = integers(state.live), vectors(state.active), vectors(state.change)
    factorise(state, hessian, state.columns < 0)
    for i in range(state.live_count):
        change[i] = splat(0.0)
    for column in range(state.columns):
        dropped = parent[column] * (1.0 - active[column])
        if doubles(state.free)[column] > 0 and any_lane(dropped):
            for i in range(state.live_count):
                change[i] += cell(state, hessian, live[i], column) * dropped
    solve(state, change)
    for i in range(state.live_count):
        miss[live[i]] = where(active[live[i]], parent[live[i]] + change[i], 0.0)


@inner
def _add_hints(state: State, miss: Pointer, hints: int) -> None:
    """Put in ``trial`` the start plus what such starts missed in larger models, extrapolated.

    Those models have back any of the players at the bits of ``hints``, and so lie that many batches earlier.
    Their alternating sum is a Möbius extrapolation: it takes the highest interaction of those players as 0.
    """
    trial = vectors(state.trial)
    for column in range(state.columns):
        trial[column] = miss[column]
    back = hints
    while back:
        sign, rest = -1.0, back
        while rest:
            sign, rest = -sign, rest & rest - 1
        earlier = shift(miss, -back * state.columns)
        for column in range(state.columns):
            trial[column] += sign * earlier[column]
        back = back - 1 & hints


@inner
def _fit(state: State, batch: int) -> None:
    columns, step = state.columns, shift(integers(state.steps), batch * STEP_SIZE)
    slot, above = step[SLOT], integers(state.steps)[step[PARENT] * STEP_SIZE + SLOT]
    active_sets = shift(vectors(state.active_sets), batch * state.player_set_count)
    report, hessian_of = shift(vectors(state.reports), batch * REPORT_SIZE), integers(state.hessian_of)
    table = shift(integers(state.tables), slot * state.table_size)
    trial, active, misses = vectors(state.trial), vectors(state.active), vectors(state.misses)
    miss, own_hessian = (
        shift(misses, batch * columns),
        shift(vectors(state.hessians), slot * state.hessian_size),
    )

    if slot != above:
        merge(state, shift(integers(state.tables), above * state.table_size), table, step[DESCENDANTS])
    report[RANK], report[SWEEPS] = activate(state, active_sets), splat(0.0)
    inherited = vectors(state.reports)[step[PARENT] * REPORT_SIZE + OUTCOME]
    cold = any_lane(inherited > AT_EDGE - 1)
    for column in range(columns):
        miss[column] = splat(0.0)
    if not cold:
        hessian = shift(vectors(state.hessians), hessian_of[above] * state.hessian_size)
        start = batch if state.given_starts else step[PARENT]
        _start_from_parent(state, shift(vectors(state.betas), start * columns), hessian, miss)
        _add_hints(state, miss, step[HINTS])
    for column in range(columns):
        fixed_value = active_sets[integers(state.player_set_of)[column]] * doubles(state.fixed_values)[column]
        trial[column] = where(active[column], trial[column], fixed_value)
    if cold:
        set_null_start(state, splat(1.0))

    careful = state.careful != 0 or any_lane(inherited > CONVERGED)
    wanted = step[DESCENDANTS] >= _WORTH_A_HESSIAN
    built = minimise(state, table, own_hessian, wanted and step[PARENT] > 0, wanted, careful, report)
    if state.bounded and any_lane(report[OUTCOME] > FAILED - 1):
        set_null_start(state, splat(1.0))
        for stage in range(_BARRIER_STEPS):
            doubles(state.settings)[1] = 0.1 ** (stage + 1.0)
            built = minimise(state, table, own_hessian, built, built, state.bounded != 0, report)
        doubles(state.settings)[1] = 0.0
        report[LOSS] = sweep_trial(state, table, np.int64(GRADIENT), own_hessian)
        report[OUTCOME] = larger(report[OUTCOME], AT_EDGE)
    hessian_of[slot] = slot if built else hessian_of[above]

    regular = (report[OUTCOME] + inherited) <= CONVERGED
    for column in range(columns):
        vectors(state.betas)[batch * columns + column] = trial[column]
        miss[column] = where(regular * active[column], trial[column] - miss[column], 0.0)


@inner
def _quadratic_forms(state: State, forms: Pointer) -> None:
    """For each vector g, g' H^-1 g over the columns of each lane's model, with H factored."""
    change = vectors(state.change)
    for index in range(state.bucket_count):
        vector = shift(doubles(state.buckets), index * state.columns)
        for i in range(state.live_count):
            change[i] = splat(vector[integers(state.live)[i]])
        forms[index] = quadratic_form(state, change)


@inner
def _solve_for_gradient(state: State, gradient: Pointer, steps: Pointer) -> None:
    """H^-1 g over the columns of each lane's model, for its gradient g, with H factored."""
    change, live = vectors(state.change), integers(state.live)
    for i in range(state.live_count):
        change[i] = gradient[live[i]]
    solve(state, change)
    for column in range(state.columns):
        steps[column] = splat(0.0)
    for i in range(state.live_count):
        steps[live[i]] = change[i]


@entry_point
def run(state: State, task: int) -> None:
    """Do one task for every batch. One entry point means that all is compiled and linked once."""
    tables, output = integers(state.tables), vectors(state.output)
    for batch in range(1, state.batches + 1):
        active_sets = shift(vectors(state.active_sets), batch * state.player_set_count)
        report = shift(vectors(state.reports), batch * REPORT_SIZE)
        mark_player_sets(state, active_sets)
        if task == WALK:
            _fit(state, batch)
        elif task == MERGE:
            merge(state, tables, shift(tables, state.table_size), state.columns + 100)
        if task in (SWEEP, STEPS):
            report[LOSS] = sweep(
                state, tables, shift(vectors(state.betas), batch * state.columns), state.mode, output
            )
        if task in (FORMS, STEPS, SOLVE):
            report[RANK] = activate(state, active_sets)
            factorise(state, vectors(state.hessians), state.columns < 0)
        if task == FORMS:
            _quadratic_forms(state, output)
        elif task in (STEPS, SOLVE):
            _solve_for_gradient(state, vectors(state.gradient) if task == STEPS else output, output)
        output = shift(output, state.output_size)
