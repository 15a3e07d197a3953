"""What terms of many sparse columns gain by chance, measured on shuffled copies of them.

Where a few observations carry each column, as with postcodes on heavy-tailed amounts or rare events, the mean
gain is not that of a χ². This is Bartlett's correction of it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.inference.residuals import Residuals, has_free_scale
from shapdist.model.interface import Convergence, SubsetModel
from shapdist.model.subsets import Listed

COPIES = 10
SHUFFLE_STREAM = 5
_MANY_COLUMNS = 4
# A term is sparse with fewer effective observations than this for each column.
_SPARSE_ROWS = 30
# It is so too where the root of its columns, times the rank over those observations, is above this.
_MOST_CROWDING = 4.0
# Shuffling moves rows, so frequencies are written out: up to this many observations.
_MOST_EXPANDED = 10**6
# A level that is fixed at its limit must not overflow when it becomes part of an offset.
_OFFSET_RANGES = {"log": (-100, 100), "logit": (-30, 30), "probit": (-8, 8), "cloglog": (-30, 4)}
# For each shuffled copy of some players' terms, its fit on top of each of some offsets.
Copies = Iterable[Sequence[SubsetModel]]
# From those players, the offsets' coefficients and a seed to the copies.
Copier = Callable[[tuple[int, ...], Sequence[np.ndarray | None], int], Copies]


def sparse_player_sets(fitted: SubsetModel, residuals: Residuals, rows: int) -> list[tuple[int, ...]]:
    """The single players with sparse columns, and the empty set where the controls have them."""
    # A linear model's mean gain is that of its χ², whatever its errors.
    if fitted.model.is_linear or residuals.count > max(_MOST_EXPANDED, 2 * rows):
        return []
    # The χ²'s mean errs by a share of the rank over the rows, and its spread by the root of the columns.
    sparse = min(
        residuals.effective / _SPARSE_ROWS, (_MOST_CROWDING * residuals.effective / fitted.rank) ** 2
    )
    least = max(_MANY_COLUMNS * fitted.model.equation_count, sparse)
    parameters = fitted.parameters
    return [
        players
        for players in parameters.player_sets
        if len(players) < 2 and parameters.degrees_of_freedom(players) >= least
    ]


def own_terms(terms: Sequence[Term], players: tuple[int, ...]) -> list[Term]:
    """Those players' terms that count in the rank, as the one player of a model."""
    return [replace(term, players=(0,)) for term in terms if term.players == players and not term.is_shrunk]


def with_offset(fitted: SubsetModel, coefficients: np.ndarray | None) -> Model:
    """The model of its rows, whose offset is the linear predictor at any given coefficients."""
    if coefficients is None:
        return fitted.model
    limits = _OFFSET_RANGES.get(fitted.model.link, (-np.inf, np.inf))
    return replace(fitted.model, offset=fitted.rows.linear_predictors(coefficients)[0].clip(*limits))


def copies_in_memory(
    fitted: SubsetModel,
    frequency: np.ndarray | None,
    players: tuple[int, ...],
    offsets: Sequence[np.ndarray | None],
    seed: int,
    beside: Sequence[Term] = (),
) -> Copies:
    """All offsets take the same copies, which keeps chance out of their difference.

    The terms ``beside`` them are fitted too, as they are.
    """
    rows, models = np.arange(len(fitted.rows)), [with_offset(fitted, each) for each in offsets]
    if frequency is not None:
        copies = np.ceil(frequency).astype(np.intp)
        rows = np.repeat(rows, copies)
        models = [replace(model, weights=model.weights / copies).take(rows) for model in models]
    rng, terms = np.random.default_rng([seed, SHUFFLE_STREAM, *players]), own_terms(fitted.terms, players)
    for _ in range(COPIES):
        order = rows[rng.permutation(len(rows))]
        shuffled = [term.take(order) for term in terms]
        shuffled += [replace(term.take(rows), players=(0,)) for term in beside]
        yield [fitted.refit(shuffled, model, players=1) for model in models]


def copies_of_players(
    copier: Copier, players: tuple[int, ...], offsets: Sequence[np.ndarray | None], seed: int
) -> Copies:
    """That copier's copies of a player, and none of the controls."""
    return copier(players, offsets, seed) if players else ()


def _gain(copy: SubsetModel) -> tuple[float, float]:
    """The deviance that the terms gain for each column, and that which they leave; NaN where they fail."""
    columns = copy.rank - copy.model.null_rank
    if not copy.has_deviance or copy.status == Convergence.FAILED or columns <= 0:
        return np.nan, np.nan
    return (copy.null_deviance - copy.deviance) / columns, max(copy.deviance, 0.01 * copy.null_deviance)


def offsets_of(fitted: SubsetModel, players: tuple[int, ...]) -> tuple[list[np.ndarray], np.ndarray]:
    """The coefficients of two models that stand in for all that those players join, and the deviances once
    they have joined. They are the model of no player, and that of all the others.
    """
    members = np.repeat([[False], [True], [False], [True]], fitted.players, axis=1)
    members[:, players] = np.array([[False], [False], [True], [True]])
    fits = fitted.fit(Listed(members))
    # Every subset has the controls, so these are taken out of the fit where they are what is shuffled.
    is_shuffled = fitted.parameters.of(players) & ~fitted.parameters.is_shrunk
    return list(np.where(is_shuffled, 0.0, fits.coefficients[:2])), fits.deviance[2:]


def shuffled_gain(
    fitted: SubsetModel, copier: Copier, players: tuple[int, ...], seed: int
) -> tuple[float, float]:
    """What a column of those players gains on average in the full model, and the slope in the deviance."""
    without, deviances = offsets_of(fitted, players)
    copies = copier(players, without if fitted.model.family.has_order else [None], seed)
    found = [pair for fits in copies if np.isfinite(pair := list(map(_gain, fits))).all()]
    if not found:
        return np.nan, 0.0
    gains, left = np.mean(found, axis=0).T
    if has_free_scale(fitted):
        # Chance takes its share of what the real effect leaves, not of all that was there.
        gains = gains * deviances / left
    fall = deviances[0] - deviances[1]
    return float(gains[-1]), float((gains[0] - gains[-1]) / fall) if fall > 1e-6 * abs(deviances[0]) else 0.0
