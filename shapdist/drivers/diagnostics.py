"""Checks of the full model: collinearity, tests of its residuals, influence and accuracy."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from shapdist.drivers.regression import Regression
from shapdist.drivers.residuals import Influence, influence_function, likeliest
from shapdist.model.fitted import FittedModel
from shapdist.model.predicted import Predicted
from shapdist.partitions.tallies import Least
from shapdist.schema.diagnostics import Diagnostics, LargestInfluence, ResidualTest

_MOST_TESTED, _PERMUTATIONS = 5_000, 1_000
_ORDER_STREAM, _NORMALITY_STREAM = 12, 13


def variance_inflation(fit: Regression, players: list[int]) -> dict[str, float | None]:
    """Fox and Monette's generalised variance inflation factor, by player's name.

    With V the slopes' covariance and block 1 the player's columns, it is det(V11) det(V22) / det(V), which
    equals det(V11) times the determinant of block 11 of V's inverse. An aliased player's is NaN.
    """
    information, lead = fit.information, fit.intercepts
    terms, kept = fit.part.sample.terms, set(fit.columns.each)
    aliased = {p for column in fit.layout.listed if column not in kept for p in terms[column.term].players}
    found: dict[str, float | None] = {}
    for player in players:
        own = fit.places(fit.columns_of(player))
        own, value = own[fit.identified[own]], np.nan
        if len(own) and player not in aliased and not fit.at_edge:
            cells, shared = np.ix_(own, own), information[:lead, own]
            centred = information[cells] - shared.T @ np.linalg.pinv(information[:lead, :lead]) @ shared
            value = np.exp(np.linalg.slogdet(fit.inverse[cells])[1] + np.linalg.slogdet(centred)[1])
        found[fit.part.sample.players[player]] = value
    return found


class _CheckSums(NamedTuple):
    """Sums over some rows' influence.

    Attributes
    ----------
    smallest : minus the largest leverage, Cook's distance and size of a studentized residual.
    serial : the number of deviance residuals, their sum, their squares, and their squared differences.
    ends : the first and the last of them, in each piece.
    variance : by observation, the sums of 1, f, f², r² and f r², for the fitted value f less some centre and
        the Pearson residual r.
    """

    smallest: Least
    serial: np.ndarray
    ends: list[float]
    variance: np.ndarray


def _serial_sums(d: np.ndarray) -> np.ndarray:
    return np.array([len(d), d.sum(), d @ d, np.square(np.diff(d)).sum()])


def _check_sums(rows: Influence, counts: np.ndarray, centre: float) -> _CheckSums:
    largest = [np.fmax.reduce(each) for each in (rows.leverage, rows.cook, np.abs(rows.studentized))]
    d, f, squares = rows.residual, rows.fitted - centre, rows.pearson**2
    variance = counts.sum(), *(counts @ each for each in (f, f * f, squares, f * squares))
    return _CheckSums(Least(-np.array(largest)), _serial_sums(d), [d[0], d[-1]], np.array(variance))


@np.errstate(all="ignore")
def _check_sums_of_piece(
    influence: Callable[[FittedModel], Influence], centre: float, piece: FittedModel
) -> _CheckSums:
    return _check_sums(influence(piece), piece.part.sample.weights.frequencies, centre)


def _normal_durbin_watson(serial: np.ndarray, ends: list[float]) -> ResidualTest:
    """The Durbin–Watson test of many rows, from those fields of their `_CheckSums`."""
    count, total, squares, differences = serial
    found = (differences + np.square(np.diff(ends)[1::2]).sum()) / squares
    # The permutations' mean is 2 only for residuals of mean 0, which deviance residuals are not.
    mean = 2 * (1 - total * total / count / squares)
    return ResidualTest(statistic=float(found), p=2 * special.ndtr(-abs(found / mean - 1) * np.sqrt(count)))


def durbin_watson(d: np.ndarray, seed: int) -> ResidualTest:
    """The Durbin–Watson test of the residuals ``d``: by permutations, or for many rows as normal."""
    if len(d) > _MOST_TESTED:
        return _normal_durbin_watson(_serial_sums(d), [])
    total = d @ d

    def statistic(ordered: np.ndarray, axis: int = -1) -> np.ndarray:
        return np.square(np.diff(ordered, axis=axis)).sum(axis=axis) / total

    result = stats.permutation_test(
        (d,),
        statistic,
        permutation_type="pairings",
        vectorized=True,
        n_resamples=_PERMUTATIONS,
        batch=100,
        rng=np.random.default_rng([seed, _ORDER_STREAM]),
    )
    return ResidualTest(statistic=result.statistic, p=result.pvalue)


def _shapiro_wilk(d: np.ndarray, frequency: np.ndarray | None, seed: int) -> ResidualTest:
    """The Shapiro–Wilk test of the residuals ``d``, or of a random sample of the observations."""
    count = len(d) if frequency is None else int(frequency.sum())
    picks = np.arange(min(count, _MOST_TESTED))
    if count > _MOST_TESTED:
        picks = np.random.default_rng([seed, _NORMALITY_STREAM]).choice(count, _MOST_TESTED, replace=False)
    tested = d[picks if frequency is None else np.searchsorted(np.cumsum(frequency), picks + 0.5)]
    if len(tested) < 3 or not np.ptp(tested) > 0:
        return ResidualTest(statistic=None, p=None)
    statistic, p = stats.shapiro(tested / np.ptp(tested))
    return ResidualTest(statistic=statistic, p=p)


def _heteroscedasticity(sums: _CheckSums) -> ResidualTest:
    """Breusch and Pagan's score test against a variance that changes with the fitted value."""
    count, fitted, fitted_squares, squares, products = sums.variance
    score = products * count / squares - fitted
    statistic = score**2 / (fitted_squares - fitted**2 / count) / 2
    return ResidualTest(statistic=statistic, p=special.chdtrc(1, statistic))


def residual_checks(fit: Regression, rows: Influence, seed: int) -> Diagnostics:
    """The tests of the residuals, and the largest influence, in a model of one linear predictor.

    ``rows`` are those of the full model's own part.
    """
    weights, centre = fit.full.part.sample.weights, float(rows.fitted.mean())
    if fit.full.has_all_rows:
        sums = _check_sums(rows, weights.frequencies, centre)
    else:
        sums = fit.pieces.total(partial(_check_sums_of_piece, influence_function(fit), centre))
    leverage, cook, studentized = -sums.smallest.values
    influence = LargestInfluence(max_leverage=leverage, max_cook=cook, max_studentized=studentized)
    # The residuals of a perfect fit are rounding error.
    if not (np.isfinite(fit.dispersion) and fit.residual_df > 0 and rows.residual.any()):
        return Diagnostics(influence=influence)
    frequency, serial = weights.frequency, None
    if frequency is None and fit.full.has_all_rows:
        serial = durbin_watson(rows.residual, seed)
    elif frequency is None:
        serial = _normal_durbin_watson(sums.serial, sums.ends)
    return Diagnostics(
        durbin_watson=serial,
        shapiro_wilk=_shapiro_wilk(rows.residual, frequency, seed),
        heteroscedasticity=_heteroscedasticity(sums) if fit.model.family.is_normal else None,
        influence=influence,
    )


def confusion_of(rows: Predicted) -> np.ndarray:
    """The confusion matrix: the number of observations by observed (down) and predicted class."""
    model, count = rows.model, len(rows.part.sample.classes)
    probabilities = rows.chances if model.classes else np.array([1 - (mean := model.mean(rows.eta[0])), mean])
    cells = model.response.astype(np.intp) * count + likeliest(probabilities)
    return np.bincount(cells, rows.scaled(rows.part.weights.given_counts), count * count).reshape(
        count, count
    )


def accuracy_checks(confusion: np.ndarray, classes: tuple[str, ...]) -> Diagnostics:
    """The confusion matrix under its classes' names, and the fraction on its diagonal."""
    rows = (dict(zip(classes, row, strict=True)) for row in confusion.tolist())
    return Diagnostics(
        accuracy=confusion.trace() / confusion.sum(), confusion=dict(zip(classes, rows, strict=True))
    )
