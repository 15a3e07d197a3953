"""Scores of importance beside the Shapley values: relative weights, correlations and Jaccard's index."""

from collections.abc import Sequence

import numpy as np

from shapdist.config.driver_spec import DriverSpec
from shapdist.config.wording import listed, quoted
from shapdist.data.sample import Term
from shapdist.drivers.columns import MAX_COEFFICIENTS, levels_with_rows
from shapdist.drivers.covariance import Covariance, independent_units, variance_of_mean
from shapdist.drivers.estimates import Estimates, adjusted_p, f_tail, table_of, two_sided
from shapdist.drivers.regression import Regression
from shapdist.errors import InputError
from shapdist.model.parts import Part
from shapdist.schema.drivers import Score, ScoreTable

# The scores whose raw values are parts of the fit, and never negative.
SHARES = ("relative_weights", "shapley")
# With fewer columns, a relative weight's t is cautious enough to allow for what it gains by chance.
_MANY_COLUMNS = 6


class NoScore(InputError):
    """A score has no meaning for these rows."""


class Separated(NoScore):
    """A score needs coefficients that are infinite."""


def _varies(term: Term) -> bool:
    if term.codes is not None:
        return len(levels_with_rows(term)) > 1
    return any(values.min() < values.max() for values in term.values)


def relative_weights(fit: Regression, covariance: Covariance, players: list[int]) -> Estimates[str]:
    """Johnson's (2000) relative weights of the players, scaled to add up to what they explain under kl.

    The model on the orthogonalised columns is a linear transformation of the full model, so it needs no fit
    of its own.
    """
    terms, full, kept = fit.part.sample.terms, fit.full, set(fit.columns.each)
    if fit.layout.absorbed:
        large = listed([terms[index].name for index in fit.layout.absorbed])
        raise NoScore(
            f"needs a column for every level, and those of {large} make over {MAX_COEFFICIENTS:,}. "
            "Merge rare levels, or leave out this score."
        )
    if shrunk := [term.name for term in terms if term.is_shrunk]:
        raise NoScore(
            f"needs coefficients that are not shrunk, as those of {listed(shrunk)} are. Use lump(…), or "
            "leave out this score."
        )
    aliased = [terms[column.term] for column in fit.layout.listed if column not in kept]
    if names := [term.name for term in aliased if term.players and _varies(term)]:
        raise NoScore(
            f"needs columns that are not aliased, but other predictors already hold those of "
            f"{listed(list(dict.fromkeys(names)))}. Leave one of them out."
        )
    owned = [fit.columns_of(player) for player in players]
    columns = [column for own in owned for column in own]
    places = fit.places(columns)
    picks = np.eye(fit.size)[places]
    beta = fit.contrasts(picks)
    if np.isnan(beta).any():
        raise Separated("needs finite coefficients, and there is separation. Merge the levels that cause it.")

    moments = fit.layout.moments
    column_covariance = (moments - np.outer(moments[0], moments[0]))[np.ix_(columns, columns)]
    deviations = np.sqrt(column_covariance.diagonal())
    eigenvalues, vectors = np.linalg.eigh(column_covariance / deviations / deviations[:, None])
    root = vectors * np.sqrt(np.maximum(eigenvalues, 0.0)) @ vectors.T
    rotation = root * deviations
    squares, (variances, degrees) = (rotation @ beta) ** 2, covariance.variances(rotation @ picks)
    membership = np.repeat(np.eye(len(players)), [len(own) for own in owned], axis=1)
    loadings = membership @ root**2
    raw = loadings @ squares

    controls = full.fit_subsets(np.zeros((1, len(fit.part.sample.players)), bool)).deviance[0]
    explained = max(controls - full.deviance, 0.0) / full.null_deviance
    scale = explained / raw.sum() if raw.any() else 0.0
    variance = scale**2 * loadings**2 @ (2 * variances**2 + 4 * squares * variances)
    direction = np.where(membership.sum(axis=1) == 1, membership @ beta, 1.0)
    # A player's degrees of freedom are the harmonic mean of those of the slopes that it loads on.
    df = loadings.sum(axis=1) / (loadings @ (1 / degrees))
    # Squares are positive by chance too, so t alone would call an idle factor of 25 levels significant.
    null_mean = loadings @ variances
    null_p = f_tail(raw / null_mean, null_mean**2 / (loadings**2 @ variances**2), df)
    p_floor = np.where(membership.sum(axis=1) >= _MANY_COLUMNS, null_p, 0.0)
    return Estimates(
        [fit.part.sample.players[p] for p in players], scale * raw, variance, df, direction, p_floor
    )


def _single_column(part: Part, player: int) -> np.ndarray:
    """A player's one column of numbers, with two levels as 0 and 1. Raises NoScore if it has more."""
    terms = [term for term in part.sample.terms if term.players == (player,) and _varies(term)]
    if not terms:
        return np.zeros(part.sample.rows)
    term = terms[0]
    if len(terms) > 1 or len(term.values) > 1 or (term.codes is not None and len(levels_with_rows(term)) > 2):
        raise NoScore(
            f"needs players of one column or two levels, and {quoted(part.sample.players[player])} has more. "
            "Use relative_weights, or make a player of each column."
        )
    return term.values[0] if term.codes is None else (term.codes == term.codes.max()).astype(float)


def _standardised(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = (values - np.average(values, weights=weights)) / np.ptp(values)
    return centred / np.sqrt(np.average(centred * centred, weights=weights))


def correlations(part: Part, players: list[int], spec: DriverSpec) -> Estimates[str]:
    """Each player's weighted Pearson correlation with the response, with its linearised variance."""
    weights, found = part.model.weights, []
    y = _standardised(part.model.response, weights)
    for player in players:
        z = y * _standardised(_single_column(part, player), weights)
        found.append((np.average(z, weights=weights), variance_of_mean(z, part, spec.errors)))
    r, variance = np.array(found).T
    return Estimates(
        [part.sample.players[p] for p in players], r, variance, independent_units(part, spec.errors) - 2, r
    )


def _events(values: np.ndarray, name: str) -> np.ndarray:
    """Where a column of two values has the higher one. Raises NoScore if it has more values."""
    events = values == values.max()
    if not (events | (values == values.min())).all():
        raise NoScore(
            f"needs a response and players of two values each, and {quoted(name)} has more. "
            "Use correlation, or a condition such as x >= 4."
        )
    return events


def jaccard_indices(part: Part, players: list[int], spec: DriverSpec) -> Estimates[str]:
    """Each player's Jaccard index with the response. Its direction is the excess over independence."""
    weights, frequency = part.model.weights, part.sample.weights.frequency
    y, found = _events(part.model.response, spec.model.response), []
    squares = weights @ (weights if frequency is None else weights / frequency) / weights.sum() ** 2
    for player in players:
        x = _events(_single_column(part, player), part.sample.players[player])
        a, b, both, either = (np.average(z, weights=weights) for z in (x, y, x & y, x | y))
        index, null_index = both / either, a * b / (a + b - a * b)
        if 0 < index < 1:
            variance = variance_of_mean((x & y) - index * (x | y), part, spec.errors) / either**2
        else:
            variance = null_index**2 * squares * (a + b - 2 * a * b) / (a * b * (a + b - a * b))
        found.append((np.nan,) * 3 if x.all() else (index, variance, index - null_index))
    raw, variance, direction = np.array(found).T
    return Estimates(
        [part.sample.players[p] for p in players],
        raw,
        variance,
        independent_units(part, spec.errors) - 1,
        direction,
    )


def _percentages(sizes: np.ndarray) -> np.ndarray:
    """The absolute sizes, scaled to add up to 100. One that does not exist counts as 0."""
    sizes = np.where(np.isfinite(sizes), np.abs(sizes), 0.0)
    return 100 * sizes / (sizes.sum() or np.nan)


def score_table(name: str, found: Estimates[str], spec: DriverSpec) -> ScoreTable:
    """The table of the score ``name``: each player's estimate, with its importance, sign and test."""
    is_share = name in SHARES
    sign = np.where((np.asarray(found.direction) < 0) & (not (is_share and spec.absolute)), -1, 1)
    t = (sign * found.value if is_share else found.direction) / found.se
    importance = _percentages(t if name == "jaccard" else found.value)
    p = adjusted_p(np.maximum(two_sided(t, found.df), found.p_floor), spec.correction)
    return table_of(
        Score, found.names, raw=found.value, importance=importance, sign=sign, se=found.se, t=t, p=p
    )


def shapley_table(values: Sequence[float], weights: ScoreTable) -> ScoreTable:
    """Shapley values, with the signs, tests and relative errors of the relative weights."""
    # A sampled value can fall a little below 0.
    raw = np.maximum(values, 0.0)
    weight, weight_se = np.array([(row.raw, row.se) for row in weights.values()], float).T
    columns = zip(weights.items(), raw, _percentages(raw), raw * weight_se / weight, strict=True)
    return {
        player: row.replace(raw=value, importance=importance, se=se)
        for (player, row), value, importance, se in columns
    }
