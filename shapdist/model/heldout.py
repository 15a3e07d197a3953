"""Held-out fit: each subset is fitted on the training rows, and scored on the test rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from shapdist.config.model_spec import ModelSpec
from shapdist.errors import FitError, InputError
from shapdist.families.model import Model
from shapdist.model.compiled.backends import backend_of
from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.fitted import FittedModel
from shapdist.model.fitter import Columns
from shapdist.model.interface import COEFFICIENT_TOLERANCE, SubsetFits
from shapdist.model.parts import Part
from shapdist.model.rebasing import intercept_sums, rebased
from shapdist.model.recoding import Recoding
from shapdist.model.subsets import Listed, Subsets
from shapdist.model.variances import with_variances
from shapdist.partitions.pieces import Pieces, Whole


class Fold:
    """Some rows of a part, split into training rows and test rows.

    Attributes
    ----------
    trained : the model that fits the subsets.
    training_rows, test_rows : positions among the rows.
    test_share : how much of each test row is one.
    test, test_model : the test rows and their response, each weighted by its share in the fold.
    """

    def __init__(self, trained: CompiledGlm, model: Model, share: np.ndarray) -> None:
        """``model`` has all rows at their whole weights, and ``share`` how much of each is a test row."""
        self.trained = trained
        self.training_rows, self.test_rows = np.flatnonzero(share < 1), np.flatnonzero(share > 0)
        self.test_share = share[self.test_rows]
        tested = model.absorbed(trained.centre)[0].take(self.test_rows)
        self.test_model = replace(tested, weights=tested.weights * self.test_share)
        self.test = trained.rows_apart(self.test_rows, self.test_model)

    def full_model(self, part: Part) -> FittedModel:
        """The training rows' full model. It predicts any row of the part."""
        return FittedModel(part, self.trained)


def _constant_sums(unseen: np.ndarray, fold: Fold) -> tuple[float, int]:
    """The test rows' least loss, and how many of them have a level whose coefficient is ``unseen``."""
    saturated = float(fold.test.weights @ fold.test_model.saturated_losses(fold.trained.observed))
    return saturated, fold.trained.count_with_levels(unseen, fold.test_rows)


def _test_losses(fits: SubsetFits, fold: Fold) -> np.ndarray:
    return fold.test.losses(fits) if len(fold.test) else np.zeros(len(fits.members))


def _intercept_sums(fits: SubsetFits, fold: Fold) -> np.ndarray:
    return intercept_sums(fold.test, fits)


class HeldOut(Fold):
    """A `Scorer` that takes a model's fits to the training rows, and scores them on the test rows.

    Attributes
    ----------
    unseen_rows : how many test rows have a level that the training rows lack or separate.
    null : the null model, as it is scored.
    """

    def __init__(
        self, trained: CompiledGlm, model: Model, share: np.ndarray, pieces: Pieces[Fold] | None = None
    ) -> None:
        """Where ``model`` has only a sample of the rows, ``pieces`` has them all."""
        super().__init__(trained, model, share)
        self._pieces, self.order, cost = pieces, trained.order, trained.cost
        # Coefficients take more steps to converge than a deviance does.
        self.cost = replace(cost, seconds=3 * cost.seconds, ordering_seconds=3 * cost.ordering_seconds)
        self._unseen = trained.unseen_levels()
        self._saturated, self.unseen_rows = self.pieces.total(partial(_constant_sums, self._unseen.in_full))
        self.null = self._as_scored(trained.null)
        self.null_score = float(self._test_deviances(self.null)[0])

    @property
    def pieces(self) -> Pieces[Fold]:
        return self._pieces or Whole(self)

    def _test_deviances(self, fits: SubsetFits) -> np.ndarray:
        return 2 * (self.pieces.total(partial(_test_losses, fits)) - self._saturated)

    def _as_scored(self, fits: SubsetFits) -> SubsetFits:
        if not self.trained.spec.rebase:
            return fits
        parameters = self.trained.parameters
        (intercept,) = np.flatnonzero((parameters.term < 0) & parameters.is_estimated).tolist()

        def sums_at(shifted: SubsetFits) -> np.ndarray:
            return self.pieces.total(partial(_intercept_sums, shifted))

        return rebased(fits, intercept, sums_at, self.trained.null_deviance)

    def predicting(self, subsets: Subsets, tolerance: float = COEFFICIENT_TOLERANCE) -> SubsetFits:
        """The fits to the training rows, with a coefficient for each unseen level and before any rebasing."""
        fits = self.trained.fit(subsets, tolerance)
        self.trained.check_converged(fits)
        return self._unseen.at_mean_effects(fits)

    def score(
        self, subsets: Subsets, tolerance: float = COEFFICIENT_TOLERANCE
    ) -> tuple[SubsetFits, np.ndarray]:
        fits = self._as_scored(self.predicting(subsets, tolerance))
        deviances = self._test_deviances(fits)
        if not np.isfinite(deviances).all():
            raise FitError(
                "measure: heldout_kl has no value here: a test row's predicted mean is outside its range. "
                "Leave out link, or tame extreme predictors with log or clip."
            )
        return fits, deviances

    def evaluate(self, subsets: Subsets) -> Columns:
        return self.trained.columns_of(subsets, *self.score(subsets))

    def full_model(self, part: Part) -> FittedModel:
        """The training rows' full model. It predicts any row of the part."""
        coefficients = self.predicting(Listed(self.trained.full.members)).coefficients[0]
        return FittedModel(part, self.trained.with_coefficients(coefficients))


def check_fold(model: Model, share: np.ndarray, spec: ModelSpec) -> None:
    """Refuse a fold whose test rows, with that ``share`` of each row, leave nothing to fit or to score."""
    training = np.flatnonzero(share < 1)
    if model.follow_up and not (model.can_fit(training) and model.can_fit(share > 0)):
        raise InputError(
            "holdout: a fold's test rows or training rows have no event. Use fewer folds, or mark other test "
            "rows."
        )
    if spec.rebase and share.any() and not model.can_fit(share > 0):
        raise InputError(
            f'holdout: "{spec.response}" is the same in all of a fold\'s test rows, so rebase leaves '
            "nothing to explain. Use fewer folds, or mark other test rows."
        )
    if not share.any() or not model.can_fit(training):
        raise InputError(
            f'holdout: a fold has no test rows, or its training rows lack a kind of "{spec.response}". '
            "Use fewer folds, or mark other test rows."
        )


def training_model(model: Model, share: np.ndarray) -> tuple[Model, np.ndarray]:
    """The model with what is left of the training rows' weights, and those rows' positions."""
    return replace(model, weights=model.weights * np.where(share < 1, 1 - share, 1)), np.flatnonzero(
        share < 1
    )


def training_count(part: Part, share: np.ndarray) -> float:
    """The n of the training rows' likelihood."""
    return float(part.weights.counts @ (1 - share))


def hold_out(part: Part, share: np.ndarray, spec: ModelSpec) -> HeldOut:
    """Fit a part to a fold's training rows. ``share`` says how much of each of its rows is a test row."""
    check_fold(part.model, share, spec)
    terms = Recoding.learned(Whole(part)).of(part.sample.terms)
    weighted, training = training_model(part.model, share)
    fit = partial(backend_of(weighted).of, terms, names=part.sample.players, spec=spec, rows=training)
    trained = fit(weighted)
    if any(term.is_shrunk for term in terms):
        trained.check_converged(trained.full)
        trained = with_variances(trained, training_count(part, share))
        trained = trained if weighted.is_convex else fit(replace(weighted, penalty=trained.model.penalty))
    return HeldOut(trained, part.model, share)
