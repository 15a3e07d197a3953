"""From the rows' risks w exp(η) to the sets' totals, and from those to the loss and the cumulative hazard."""

import numpy as np

from shapdist.jit.decorators import inner
from shapdist.kernel.cox.layout import (
    DENOMINATORS,
    DENOMINATORS_END,
    ERRORS,
    HAS_LEAVERS,
    LEAVERS,
    LEAVERS_END,
    LOGS,
    OPENS,
    RISKS,
    ROWS_END,
    SET_COUNT,
    SET_SIZE,
    SETS,
    TOTALS,
)
from shapdist.kernel.lanes import Lanes, Pointer, any_lane, doubles, halves, prefetch, shift, splat, vectors

# Denominators of equal weight share one log, until their product leaves this range.
_LEAST_PRODUCT, _MOST_PRODUCT = 1e-100, 1e100
_ROWS_AHEAD = 16


@inner
def rounding_error(a: Lanes, b: Lanes) -> Lanes:
    """What rounding takes from a + b, exactly (Knuth's two-sum).

    Under separation, rows that leave can outweigh those that stay by more than a double has digits.
    """
    total = a + b
    part = total - a
    return (a - (total - part)) + (b - part)


@inner
def sum_with_leavers(fields: Pointer) -> None:
    """Fill in each set's total."""
    risks, leavers = vectors(fields[RISKS]), halves(fields[LEAVERS])
    total = error = splat(0.0)
    for index in range(fields[SET_COUNT]):
        before = shift(halves(fields[SETS]), index * SET_SIZE)
        own = shift(before, SET_SIZE)
        if own[OPENS]:
            total = error = splat(0.0)
        for row in range(before[ROWS_END], own[ROWS_END]):
            total, error = total + risks[row], error + rounding_error(total, risks[row])
        for place in range(np.int64(before[LEAVERS_END]), own[LEAVERS_END]):
            prefetch(shift(risks, leavers[place + _ROWS_AHEAD]))
            risk = -risks[leavers[place]]
            total, error = total + risk, error + rounding_error(total, risk)
        vectors(fields[TOTALS])[index] = total + error


@inner
def cumulate_hazards(fields: Pointer, with_logs: bool) -> Lanes:
    """Replace each set's total by the hazard of the rows that join it, and return the weighted logs' sum.

    That hazard is counted from the earliest time before the sets open anew.
    """
    totals, denominators = vectors(fields[TOTALS]), doubles(fields[DENOMINATORS])
    count, has_leavers = fields[SET_COUNT], fields[HAS_LEAVERS]
    logs = hazard = error = carried = splat(0.0)
    product, held_weight = splat(1.0), 0.0
    for index in range(count - 1, -1, -1):
        before = shift(halves(fields[SETS]), index * SET_SIZE)
        own = shift(before, SET_SIZE)
        total, rest = totals[index], totals[count if own[OPENS] else index - 1]
        step, carried, own_logs, own_weight = carried, splat(0.0), splat(0.0), 0.0
        for place in range(np.int64(before[DENOMINATORS_END]), own[DENOMINATORS_END]):
            fraction, weight = denominators[2 * place], denominators[2 * place + 1]
            denominator = (1.0 - fraction) * total + fraction * rest
            rise = weight / denominator
            step += (1.0 - fraction) * rise
            carried += fraction * rise
            if weight != held_weight or any_lane((product > _MOST_PRODUCT) + (product < _LEAST_PRODUCT)):
                logs += held_weight * np.log(product)
                product, held_weight = splat(1.0), weight
            product *= denominator
            if with_logs:
                own_logs += weight * np.log(denominator)
                own_weight += weight
        if has_leavers:
            error += rounding_error(hazard, step)
            vectors(fields[ERRORS])[index] = error
        if with_logs:
            vectors(fields[LOGS])[index] = own_logs / max(own_weight, 1e-300)
        hazard += step
        totals[index] = hazard
        if own[OPENS]:
            hazard = error = carried = splat(0.0)
    return logs + held_weight * np.log(product)
