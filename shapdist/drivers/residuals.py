"""What a fit says of each row: its mean, its residuals and its influence."""

from collections.abc import Sequence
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


@np.errstate(all="ignore")
def _influence_of_piece(coding: Coding, inverse: np.ndarray, scale: float, piece: FittedModel) -> np.ndarray:
    """The fields of `Influence` at an exact variance. Cook's distance is over ``scale``."""
    model, eta, h = piece.part.model, piece.predictors()[0], coding.leverage(inverse, piece)
    roots = np.sqrt(piece.part.sample.weights.per_observation(model.weights))
    d, r = (roots * residuals for residuals in unit_residuals(model, eta))
    one_less_h = np.where(h < 1, 1 - h, np.nan)
    studentized = np.sign(d) * np.sqrt(d * d + h * r * r / one_less_h)
    return np.array([model.mean(eta), d, r, studentized, h, r * r * h / (scale * one_less_h * one_less_h)])


def influence_of(fit: Regression) -> Influence:
    """Each row's residuals and influence, as in R, for a model of one linear predictor."""
    scale = fit.dispersion * fit.full.rank
    found = Influence(*fit.by_row(partial(_influence_of_piece, fit.coding, fit.inverse, scale)))
    if not fit.model.family.has_exact_variance:
        squares, h = np.square(found.residual), found.leverage
        deviance = fit.part.sample.weights.frequencies @ squares
        deleted = np.maximum(deviance - squares / np.where(h < 1, 1 - h, np.nan), 0.0)
        has_noise = fit.residual_df > 1 and np.isfinite(fit.dispersion)
        found.studentized[:] /= np.sqrt(deleted / (fit.residual_df - 1)) if has_noise else np.nan
    return found
