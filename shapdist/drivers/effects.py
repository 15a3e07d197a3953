"""Effects: the predicted mean and its band along each term, with the other columns at their means.

The exposure stands at 1, so that a mean is a rate.
"""

import math
from functools import cache

import numpy as np
from scipy import special

from shapdist.data.sample import Term
from shapdist.data.terms.members import members_of
from shapdist.drivers.columns import Column, levels_with_rows, member_levels
from shapdist.drivers.covariance import Covariance
from shapdist.drivers.estimates import Estimates, pooled, significant
from shapdist.drivers.model import Imputations
from shapdist.drivers.regression import Regression
from shapdist.model.parts import Part
from shapdist.schema.effects import Band, Effect

_GRID, _MOST_LEVELS, _SUBSAMPLE = 40, 60, 100_000


def _along(term: Term) -> np.ndarray | None:
    """Each row's value on the term's axis: its level's code, its number, or the one behind its basis."""
    if term.codes is not None:
        return term.codes
    return term.values[0] if len(term.values) == 1 else term.along


def _nearest_rows(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """For each point of the grid, the row of the nearest value, among a subsample and the two extremes."""
    rows = np.append(
        np.arange(0, len(values), len(values) // _SUBSAMPLE + 1), [np.nanargmin(values), np.nanargmax(values)]
    )
    rows = rows[np.argsort(values[rows])][: np.isfinite(values[rows]).sum()]
    return rows[np.searchsorted(values[rows[:-1]] / 2 + values[rows[1:]] / 2, grid)]


def _grid(term: Term, along: np.ndarray) -> np.ndarray:
    """The points at which a term's effect is drawn: its commonest levels, or values across its range."""
    if term.codes is not None:
        present = levels_with_rows(term)
        return np.sort(present[np.argsort(-np.bincount(along)[present], kind="stable")[:_MOST_LEVELS]])
    even = np.linspace(np.nanmin(along), np.nanmax(along), _GRID)
    # A basis is known only at the rows, and a column of two values has nothing between them.
    at_rows = np.unique(along[_nearest_rows(along, even)])
    return at_rows if len(term.values) > 1 or len(at_rows) < 3 else even


def _at_grid(term: Term, place: int, grid: np.ndarray) -> np.ndarray:
    """One of a term's columns at each point of the grid. ``place`` is that of its level or its number."""
    if term.codes is not None:
        return grid == place
    along = _along(term)
    assert along is not None
    return grid if len(term.values) == 1 else term.values[place][_nearest_rows(along, grid)]


class _Designs:
    """Builds design matrices in which one term, the focus, varies and the others stand at their means."""

    def __init__(self, fit: Regression) -> None:
        self._fit, self._terms = fit, fit.part.sample.terms
        self._members, self._means = cache(self._find_members), cache(self._find_means)

    def _find_members(self, index: int) -> dict[int, np.ndarray | None]:
        """An interaction's members, and each factor's level in each of its cells."""
        term = self._terms[index]
        members = {member: self._terms[member] for member in members_of(term, self._terms)}
        return {m: member_levels(term, own) if own.levels else None for m, own in members.items()}

    def _find_means(self, index: int) -> np.ndarray:
        """The weighted mean of each of a term's numbers, or the weighted share of each of its levels."""
        term, shares = self._terms[index], self._fit.model.weights / self._fit.model.weights.sum()
        if term.codes is None:
            return np.array([shares @ values for values in term.values])
        return np.bincount(term.codes, shares, len(term.levels))

    def _product(self, column: Column, focus: int, grid: np.ndarray) -> np.ndarray | float:
        """An interaction's column along the grid: the product of its members, the others at their means."""
        terms, members = self._terms, self._members(column.term)
        numeric = [member for member, levels in members.items() if levels is None]
        places = {member: levels[column.level] for member, levels in members.items() if levels is not None}
        if numeric:
            values = np.unravel_index(column.value, [len(terms[member].values) for member in numeric])
            places |= dict(zip(numeric, values, strict=True))
            if terms[column.term].columns[column.value] != ":".join(
                terms[m].columns[places[m]] for m in numeric
            ):
                # Its members were moved towards 0 before they were multiplied.
                return np.nan
        return math.prod(
            _at_grid(terms[member], place, grid) if member == focus else self._means(member)[place]
            for member, place in places.items()
        )

    def along(self, focus: int, grid: np.ndarray) -> np.ndarray:
        """The design matrix, (points, columns), as the term at position ``focus`` runs over the grid."""
        design = np.tile(self._fit.means, (len(grid), 1))
        for place, column in enumerate(self._fit.columns.each[1:], 1):
            values: np.ndarray | float
            if column.term == focus:
                values = _at_grid(self._terms[focus], max(column.value, column.level), grid)
            elif column.term == 0 and self._fit.part.size_as == "control":
                values = np.zeros(len(grid))
            elif len(self._terms[column.term].players) > 1:
                values = self._product(column, focus, grid)
            else:
                continue
            design[:, place] = (values - column.centre) / column.unit
        return design


def _held_offset(part: Part) -> float:
    """The offset that effects are predicted at: its mean, but with an exposure of 1."""
    offset = part.model.offset
    if part.size_as == "offset":
        offset = None if part.sample.exposure is None else part.sample.offset
    return 0.0 if offset is None else float(np.average(offset, weights=part.model.weights))


def _predictions(fit: Regression, covariance: Covariance, design: np.ndarray) -> Estimates[int]:
    """The linear predictor at each row of the design, with its variance.

    In a model of classes it is, class by class, the logit of the class's probability, and its variance is by
    the delta method.
    """
    model, count = fit.model, max(fit.model.classes - 1, 1)
    offset = _held_offset(fit.part)
    if model.follow_up:
        # A Cox model predicts only a ratio: to the hazard where all columns stand at their means.
        design, offset = design - fit.means, 0.0
    matrix = np.zeros((count, len(design), fit.size))
    for index, rows in enumerate(matrix):
        if fit.is_ordered:
            rows[:, index], rows[:, count:] = 1.0, -design[:, 1:]
        else:
            rows[:, index * fit.width : (index + 1) * fit.width] = design
    value = fit.contrasts(matrix.reshape(-1, fit.size)).reshape(count, -1)
    value += -offset if fit.is_ordered else offset
    if model.classes:
        zeros = np.zeros_like(matrix[:1])
        if fit.is_ordered:
            cumulative = special.expit(value)
            probabilities = np.diff(cumulative, axis=0, prepend=0.0, append=1.0)
            gradients = np.diff(
                (cumulative * (1 - cumulative))[..., None] * matrix, axis=0, prepend=zeros, append=zeros
            )
        else:
            probabilities, matrix = fit.full.class_chances(value), np.concatenate([zeros, matrix])
            gradients = probabilities[..., None] * (matrix - (probabilities[..., None] * matrix).sum(axis=0))
        value, matrix = (
            special.logit(probabilities),
            gradients / (probabilities * (1 - probabilities))[..., None],
        )
    return Estimates(range(value.size), value.ravel(), *covariance.variances(matrix.reshape(-1, fit.size)))


def _band(lines: np.ndarray) -> Band:
    """From three rows: the mean, the lower end and the upper end."""
    mean, lower, upper = (significant(line, 7) for line in lines)
    return Band(mean=mean, lower=lower, upper=upper)


def _exposure_name(fit: Regression) -> str | None:
    """The exposure that the predictions are for one unit of, if they are rates."""
    # Where all rows have the same exposure, a control cannot tell what another would give.
    if fit.part.size_as == "control" and not any(column.term == 0 for column in fit.columns.each):
        return None
    return fit.part.size_name or None


def _curve(fits: Imputations, designs: list[_Designs], focus: int) -> Effect | None:
    """The effect of the term at position ``focus``, pooled over the imputations; None if it has none."""
    first = fits[0][0]
    term, model = first.part.sample.terms[focus], first.model
    if (along := _along(term)) is None or len(grid := _grid(term, along)) < 2:
        return None
    found = pooled(
        [_predictions(*pair, own.along(focus, grid)) for pair, own in zip(fits, designs, strict=True)]
    )
    if np.isnan(found.value).all():
        return None
    band = np.array([found.value, *found.bounds()])
    if model.link in ("inverse", "inverse_squared", "sqrt"):
        # These links turn at 0, so a band that crosses it is cut there.
        band = np.where(band * found.value < 0, np.copysign(0.0, found.value), band)
    band = special.expit(band) if model.classes else np.exp(band) if model.follow_up else model.mean(band)
    band = band[[0, 2, 1]] if model.link.startswith("inverse") else band
    effect = Effect(
        term=term.name,
        levels=[term.levels[code] for code in grid] if term.levels else None,
        x=None if term.levels else significant(grid, 12),
        per=_exposure_name(first),
    )
    if not model.classes:
        return effect.replace(**_band(band).given())
    by_class = band.reshape(3, model.classes, -1).swapaxes(0, 1)
    return effect.replace(classes=dict(zip(first.part.sample.classes, map(_band, by_class), strict=True)))


def effects_of(fits: Imputations, players: list[int]) -> dict[str, list[Effect]]:
    """By player's name, the effect of each of its terms. A player without any is left out."""
    sample, designs, found = fits[0][0].part.sample, [_Designs(fit) for fit, _ in fits], {}
    # An absorbed term has no coefficients, and an absorbed interaction holds its members' too.
    absorbed = {player for index in fits[0][0].layout.absorbed for player in sample.terms[index].players}
    for player in players:
        own = [
            index
            for index, term in enumerate(sample.terms)
            if term.players == (player,) and player not in absorbed
        ]
        if curves := [curve for index in own if (curve := _curve(fits, designs, index))]:
            found[sample.players[player]] = curves
    return found
