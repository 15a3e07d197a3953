"""Which players work differently from segment to segment.

Each segment's coefficients come from its own model, with its own intercept. So segments that differ only in
their averages do not seem to differ here, as they can where a segment is set against all other rows pooled.
"""

from collections.abc import Mapping

import numpy as np

from shapdist.drivers.columns import Column, levels_with_rows
from shapdist.drivers.estimates import Estimates, f_tail
from shapdist.drivers.model import Parameter
from shapdist.drivers.regression import Regression
from shapdist.schema.drivers import EffectBySegment, SegmentEffect

# Welch's test rejects too often where a variance is known less well than this.
_LEAST_DEGREES = 5


def welch_p(values: np.ndarray, variances: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The p-value of Welch's (1951) test that estimates share one mean, for each column of (groups, columns).

    A value of NaN is left out. A column with fewer than two others gets NaN.
    """
    is_given = ~np.isnan(values)
    count, weights = is_given.sum(axis=0), np.where(is_given, 1 / variances, 0.0)
    shares = weights / weights.sum(axis=0)
    deviations = values - np.nansum(shares * values, axis=0)
    doubt = np.where(is_given, (1 - shares) ** 2 / degrees, 0.0).sum(axis=0) / (count**2 - 1)
    ratio = np.nansum(weights * deviations**2, axis=0) / (count - 1) / (1 + 2 * (count - 2) * doubt)
    return np.where(count > 1, f_tail(ratio, count - 1, 1 / (3 * doubt)), np.nan)


def _with_direction(effect: EffectBySegment, column: Column, pooled: Regression) -> EffectBySegment:
    """Names the column's term, unless its player has other terms, interactions or a curve."""
    terms = pooled.part.sample.terms
    term = terms[column.term]
    sharing = [other for other in terms if set(other.players) & set(term.players)]
    if len(sharing) > 1 or len(term.values) > 1:
        return effect
    levels = [term.levels[column.level], term.levels[levels_with_rows(term)[0]]] if term.levels else None
    return effect.replace(term=term.name, levels=levels)


def effects_by_segment(
    segments: Mapping[str, Estimates[Parameter]], pooled: Regression
) -> dict[str, EffectBySegment] | None:
    """The test of each player that two segments can be compared in, or None if there is no such player.

    ``segments`` has each one's coefficients, in the columns of the ``pooled`` model.
    """
    sample = pooled.part.sample
    # A credibility term's levels are shrunk by each segment's own amount, so they cannot be compared.
    columns = {own.name: own for own in pooled.layout.listed[1:] if not sample.terms[own.term].is_shrunk}
    names = list(
        dict.fromkeys(name for own in segments.values() for name in own.names if name.name in columns)
    )
    each = [own.reindex(names) for own in segments.values()]
    values, variances, degrees, lower, upper = np.array(
        [[own.value, own.variance, own.df, *own.bounds()] for own in each]
    ).swapaxes(0, 1)
    values = np.where((variances > 0) & (degrees >= _LEAST_DEGREES), values, np.nan)
    p = welch_p(values, variances, degrees)
    tested: dict[str, list[int]] = {}
    for place in np.flatnonzero(~np.isnan(p)).tolist():
        for position in sample.terms[columns[names[place].name].term].players:
            tested.setdefault(sample.players[position], []).append(place)
    found = {}
    for player, places in tested.items():
        place = places[int(p[places].argmin())]
        rows = zip(segments, values[:, place], lower[:, place], upper[:, place], strict=True)
        effect = EffectBySegment(
            p=min(p[place] * len(places) * len(tested), 1.0),
            column=names[place].name,
            of_class=names[place].of_class,
            segments={
                level: SegmentEffect(estimate=value, lower=low, upper=high)
                for level, value, low, high in rows
                if not np.isnan(value)
            },
        )
        found[player] = _with_direction(effect, columns[effect.column], pooled)
    return found or None
