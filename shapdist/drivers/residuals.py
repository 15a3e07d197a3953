"""What a fit says of each row: its mean, its residuals and its influence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from shapdist.drivers.regression import Regression
from shapdist.drivers.rows import Coding
from shapdist.families.model import Model
from shapdist.model.fitted import FittedModel
from shapdist.model.predicted import Predicted

_SURROGATE_STREAM = 11


def likeliest(probabilities: np.ndarray) -> np.ndarray:
    """Each row's likeliest class, from (classes, rows). A tie, up to rounding, goes to the later class."""
    return len(probabilities) - 1 - (probabilities[::-1] >= probabilities.max(axis=0) - 1e-10).argmax(axis=0)


def unit_residuals(model: Model, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The deviance and the Pearson residuals of rows of weight 1, at one linear predictor."""
    loss, gradient, _, information = model.loss(eta)
    pearson = np.where(gradient == 0, 0.0, -gradient / np.sqrt(information))
    if model.family.is_normal:
        return pearson, pearson
    return np.sign(-gradient) * np.sqrt(2 * np.maximum(loss - model.saturated_losses(), 0.0)), pearson


def joint_residuals(
    residuals: Sequence[np.ndarray], rows: Sequence[np.ndarray | None], dispersions: Sequence[float]
) -> np.ndarray:
    """The size of each row's deviance residual over all parts of a model, of which the first has all rows.

    Each argument has an entry a part. ``rows`` are the positions of its residuals, or None for all.
    """
    squares = np.zeros(len(residuals[0]))
    for own, positions, dispersion in zip(residuals, rows, dispersions, strict=True):
        squares[slice(None) if positions is None else positions] += own**2 / dispersion
    return np.sqrt(squares)


def class_residuals(probabilities: np.ndarray, y: np.ndarray, is_ordered: bool) -> np.ndarray:
    """Deviance residuals at weight 1. An ordered one is positive where the class is higher than expected."""
    own = np.arange(len(probabilities))[:, None] - y
    size = np.sqrt(-2 * np.log(np.minimum((probabilities * (own == 0)).sum(axis=0), 1.0)))
    return np.copysign(size, -(probabilities * np.sign(own)).sum(axis=0)) if is_ordered else size


def surrogate_residuals(rows: Predicted, seed: int) -> np.ndarray:
    """Continuous residuals of a binary or ordered response, by a random draw (Liu and Zhang 2018)."""
    model, eta = rows.model, rows.eta
    draws = np.random.default_rng([seed, _SURROGATE_STREAM]).random(eta.shape[1])
    if not model.classes:
        return model.response - model.mean(eta[0]) + draws - 0.5
    low, high = eta[1] - eta[0], eta[2] - eta[0]
    # An interval in the upper tail is mirrored into the lower, where probabilities keep their digits.
    side = np.where(low + high > 0, -1.0, 1.0)
    start, end = special.expit(side * low), special.expit(side * high)
    return side * special.logit(start + draws * (end - start))


@dataclass(frozen=True)
class Influence:
    """The residuals and influence of one observation in each row. ``residual`` is the deviance residual.

    A row of leverage 1 has no studentized residual or Cook's distance.
    """

    fitted: np.ndarray
    residual: np.ndarray
    pearson: np.ndarray
    studentized: np.ndarray
    leverage: np.ndarray
    cook: np.ndarray


def _residuals(piece: FittedModel, eta: np.ndarray) -> list[np.ndarray]:
    """The deviance and the Pearson residual of one observation in each row."""
    model = piece.part.model
    roots = np.sqrt(piece.part.sample.weights.per_observation(model.weights))
    return [roots * residuals for residuals in unit_residuals(model, eta)]


@np.errstate(all="ignore")
def _squared_residuals(piece: FittedModel) -> float:
    return piece.part.sample.weights.frequencies @ np.square(_residuals(piece, piece.predictors()[0])[0])


@np.errstate(all="ignore")
def _influence_of_piece(
    coding: Coding, inverse: np.ndarray, scale: float, noise: tuple[float, float] | None, piece: FittedModel
) -> Influence:
    """Cook's distance is over ``scale``. Without an exact variance, ``noise`` has the residuals' sum of
    squares and the degrees of freedom that are left without one row.
    """
    eta, h = piece.predictors()[0], coding.leverage(inverse, piece)
    (d, r), one_less_h = _residuals(piece, eta), np.where(h < 1, 1 - h, np.nan)
    studentized = np.sign(d) * np.sqrt(d * d + h * r * r / one_less_h)
    if noise:
        studentized /= np.sqrt(np.maximum(noise[0] - d * d / one_less_h, 0.0) / noise[1])
    return Influence(
        piece.part.model.mean(eta), d, r, studentized, h, r * r * h / (scale * one_less_h * one_less_h)
    )


def influence_function(fit: Regression) -> Callable[[FittedModel], Influence]:
    """What gives the residuals and influence, as in R, of any piece of a model of one linear predictor."""
    noise = None
    if not fit.model.family.has_exact_variance:
        has_noise = fit.residual_df > 1 and np.isfinite(fit.dispersion)
        noise = fit.pieces.total(_squared_residuals), fit.residual_df - 1 if has_noise else np.nan
    return partial(
        _influence_of_piece, fit.coding, fit.inverse, fit.dispersion * fit.full.backend.effective_rank, noise
    )


def _stacked(function: Callable[[FittedModel], Influence], piece: FittedModel) -> np.ndarray:
    return np.array(list(vars(function(piece)).values()))


def influence_of(fit: Regression) -> Influence:
    """That of each row of the full model's own part."""
    return Influence(*fit.by_row(partial(_stacked, influence_function(fit))))
