"""Gini, lift and actual over expected on the test rows, and the Gini that each player's removal loses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from shapdist.attribution.steps import last_members
from shapdist.cached import cached_property
from shapdist.chunks import chunks
from shapdist.decisions import ranking
from shapdist.games.building import Game
from shapdist.games.constants import UnitsOf
from shapdist.inference.residuals import Residuals
from shapdist.model.fitted import FittedModel
from shapdist.model.heldout import Fold, HeldOut
from shapdist.model.interface import SubsetFits
from shapdist.model.parts import Part
from shapdist.model.subsets import Listed
from shapdist.partitions.pieces import Pieces
from shapdist.plan.validation import ValidationPlan
from shapdist.schema.validation import Lift, Validation

# Rows in partitions are tallied in at most this many steps, which moves a Gini by about 1e-8.
_MOST_STEPS = 2**14
_MODELS_A_PASS = 8
# Taking the log of the exposure off again leaves rounding error, which must not break ties.
_DECIMALS = 10
# A standard error is widened at most so much for the folds' sharing their training rows.
_MOST_WIDENING = 3.0


class _Rows:
    """A fold's test rows in one piece of a part."""

    def __init__(self, piece: tuple[Part, Fold]) -> None:
        self.part, self._fold = piece
        self.rows = self._fold.test_rows
        self._model = self.part.model.take(self.rows)
        self._weights = self._model.weights * self._fold.test_share
        exposure = self.part.sample.exposure if self.part.size_as == "offset" else None
        self._exposure = None if exposure is None else exposure[self.rows]
        self.sizes = self._weights if self._exposure is None else self._weights * self._exposure
        self.actual = self._weights * self._model.response

    def _eta(self, coefficients: np.ndarray) -> np.ndarray:
        if not len(self.rows):
            return np.empty(0)
        return FittedModel(self.part, self._fold.trained.with_coefficients(coefficients)).predictors(
            self.rows
        )[0]

    def expected(self, coefficients: np.ndarray) -> np.ndarray:
        return self._weights * self._model.mean(self._eta(coefficients))

    def risk(self, coefficients: np.ndarray) -> np.ndarray:
        """What rises with the predicted rate."""
        eta = self._eta(coefficients)
        if self._exposure is not None:
            return np.round(eta - np.log(self._exposure), _DECIMALS)
        return -eta if self._model.link.startswith("inverse") else eta

    def gap(self, full: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        """The ratio of two models' predictions; or their difference, where one may be negative."""
        ours, theirs = (self._model.mean(self._eta(each)) for each in (full, baseline))
        return ours - theirs if self._model.family.is_normal else np.round(ours / theirs, _DECIMALS)


class _Order(NamedTuple):
    """An order of the test rows: what they are sorted by, and the upper end of each step but the last."""

    key: Callable[[_Rows], np.ndarray]
    edges: np.ndarray

    def steps(self, rows: _Rows) -> np.ndarray:
        return np.searchsorted(self.edges, self.key(rows))


def _tallies(orders: Sequence[_Order], models: Sequence[np.ndarray], rows: _Rows) -> tuple[np.ndarray, ...]:
    """For each order, by step: the size, the response, and what each of the ``models`` expects."""
    values = [rows.sizes, rows.actual, *map(rows.expected, models)]
    steps = ((order.steps(rows), len(order.edges) + 1) for order in orders)
    return tuple(np.array([np.bincount(own, each, count) for each in values]) for own, count in steps)


def _influences(
    orders: Sequence[_Order], slopes: Sequence[np.ndarray], units_of: UnitsOf, count: int, rows: _Rows
) -> np.ndarray:
    """Each bucket's first-order part of each order's Gini."""
    units, found = units_of(rows.part).of_rows(rows.rows, rows.part.sample.rows), []
    for order, (of_size, of_response) in zip(orders, slopes, strict=True):
        steps = order.steps(rows)
        found.append(units.totals(rows.sizes * of_size[steps] + rows.actual * of_response[steps], count))
    return np.array(found)


def _count_negative(rows: _Rows) -> int:
    return int(np.count_nonzero(rows.actual < 0))


@dataclass(frozen=True)
class _Tested:
    """One fold of a ``full`` model, whose test rows are in ``pieces``."""

    full: FittedModel
    fold: HeldOut
    pieces: Pieces[_Rows]

    @cached_property
    def fits(self) -> SubsetFits:
        """The baseline, the model without each player, and the full model."""
        return self.fold.predicting(Listed(last_members(self.fold.trained.players, ())))

    @cached_property
    def _at_hand(self) -> _Rows:
        return _Rows((self.full.part, self.fold))

    def _order(self, key: Callable[[_Rows], np.ndarray]) -> _Order:
        edges = np.unique(key(self._at_hand))
        is_sample = self.full.size.rows > self.full.part.sample.rows
        return _Order(key, edges[:: len(edges) // _MOST_STEPS + 1] if is_sample else edges)

    def _by_risk(self, coefficients: np.ndarray) -> _Order:
        return self._order(partial(_Rows.risk, coefficients=coefficients))

    def summary(self) -> tuple[np.ndarray, np.ndarray]:
        """The sums of the lift's and the double lift's bands; and the full and the baseline model's AUC."""
        baseline, full = self.fits.coefficients[[0, -1]]
        gap = self._order(partial(_Rows.gap, full=full, baseline=baseline))
        orders = [self._by_risk(full), gap, self._by_risk(baseline)]
        sums = self.pieces.total(partial(_tallies, orders, [full, baseline]))
        bands = np.array([ranking.by_band(each) for each in sums[:2]])
        return bands, np.array([ranking.auc(*each[:2]) for each in sums[::2]])

    def ginis(self, units_of: UnitsOf | None, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The Gini of each of the `fits`, and its parts in so many buckets."""
        ginis, influences = [], []
        for some in chunks(len(self.fits.members), _MODELS_A_PASS):
            orders = list(map(self._by_risk, self.fits.coefficients[some]))
            sums = self.pieces.total(partial(_tallies, orders, []))
            ginis += [ranking.gini(*each) for each in sums]
            if units_of:
                slopes = [ranking.gini_slopes(*each) for each in sums]
                influences += list(self.pieces.total(partial(_influences, orders, slopes, units_of, count)))
        return np.array(ginis), np.array(influences)

    def concordances(self) -> list[float]:
        """Those of the full model and of the baseline."""
        etas = (self.fold.test.linear_predictors(self.fits.coefficients[index])[0] for index in (-1, 0))
        return [ranking.concordance(self.fold.test_model, eta) for eta in etas]


def _lift(sums: np.ndarray) -> Lift:
    actual, predicted, baseline = (sums[1:] / sums[0]).tolist()
    return Lift(actual=actual, predicted=predicted, baseline=baseline)


def _widening(folds: Sequence[_Tested]) -> np.ndarray | float:
    """By player, the factor on a standard error for the folds' being trained on each other's test rows.

    A row's noise then counts twice: in its own score, and in the coefficients that score the other folds.
    That doubles the part of the variance that is due to the share of the player's gain that is chance.
    """
    if len(folds) == 1:
        return 1.0
    gains = np.mean([each.fits.deviance[1:-1] - each.fits.deviance[-1] for each in folds], axis=0)
    ranks = [each.fits.rank + each.fold.trained.shrunk_degrees(each.fits.members) for each in folds]
    columns = np.mean([rank[-1] - rank[1:-1] for rank in ranks], axis=0)
    chance = columns * Residuals.of(folds[0].full).dispersion
    return np.sqrt(1 + chance / np.maximum(gains, 1e-300)).clip(max=_MOST_WIDENING)


# A figure that the test rows do not settle is NaN, and becomes null.
@np.errstate(all="ignore")
def validate(game: Game, index: int, own: list[int], replicates: int | None) -> ValidationPlan | None:
    """The validation of the game's part at that ``index``, averaged over the folds and the imputations.

    A response of several classes has no rate, and so no validation.
    """
    fulls = [each[index] for each in game.full_models]
    model, together = fulls[0].part.model, fulls[0].pieces.together
    if model.classes:
        return None
    tested = [
        _Tested(full, fold, game.tested(full, fold).each(_Rows))
        for full in fulls
        for fold in game.folds(full)
    ]
    if model.follow_up:
        ours, theirs = np.mean([each.concordances() for each in tested], axis=0)
        return ValidationPlan(summary=Validation(concordance=ours, baseline_concordance=theirs))
    by_fold, aucs = zip(*together([each.summary for each in tested]), strict=True)
    bands = np.sum(by_fold, axis=0)
    summary = Validation(lift=_lift(bands[0]), double_lift=_lift(bands[1]))
    if model.family.takes_trials:
        ours, theirs = np.mean(aucs, axis=0)
        summary = summary.replace(auc=ours, baseline_auc=theirs)
    # Shares of a total mean nothing where some of its terms are negative.
    if model.family.is_normal and any(
        together([partial(each.pieces.total, _count_negative) for each in tested])
    ):
        return ValidationPlan(summary=summary)
    summary = summary.replace(actual_over_expected=bands[0, 1].sum() / bands[0, 2].sum())

    buckets, units_of = game.resampling(replicates) if replicates else (None, None)
    found = together([partial(each.ginis, units_of, buckets.count if buckets else 0) for each in tested])
    ginis, influences = (np.array(each) for each in zip(*found, strict=True))
    if not np.isfinite(ginis).all():
        return ValidationPlan(summary=summary)
    by_imputation = ginis.reshape(len(fulls), -1, ginis.shape[1]).mean(axis=1)
    lost, errors = by_imputation[:, -1:] - by_imputation[:, 1:-1], None
    if buckets:
        parts = (influences[:, -1:] - influences[:, 1:-1]).reshape(
            len(fulls), -1, *lost.shape[1:], influences.shape[-1]
        )
        within = buckets.resampled(parts.mean(axis=1)).var(axis=-1, ddof=1).mean(axis=0)
        between = (1 + 1 / len(fulls)) * lost.var(axis=0, ddof=1) if len(fulls) > 1 else 0.0
        errors = (np.sqrt(within + between) * _widening(tested[: len(tested) // len(fulls)]))[own].tolist()
    # A model that ranks all rows alike has a Gini of 0, and not of its rounding error.
    baseline, full = by_imputation.mean(axis=0)[[0, -1]].round(14) + 0.0
    return ValidationPlan(
        summary=summary.replace(gini=full, baseline_gini=baseline),
        gini_lost=lost.mean(axis=0)[own].tolist(),
        errors=errors,
    )
