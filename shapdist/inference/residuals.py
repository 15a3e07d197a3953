"""A fitted model's rows as observations: how many there are, and how its residuals vary."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shapdist.chunks import chunks
from shapdist.model.fitted import FittedModel
from shapdist.model.interface import Mixtures, Rows, SubsetModel, Vectors


@dataclass(frozen=True)
class Residuals:
    """Sums over the full model's score residuals: the gradients r of the observations' weighted losses.

    Attributes
    ----------
    count : the number of observations, which is that of the rows or the sum of their frequencies.
    dispersion : Σr² over the sum of the curvatures. It is about 1 where the family's variance is right.
    effective : (Σr²)² / Σr⁴, the number of equal observations that would spread the squares as evenly. It is
        a third of ``count`` for normal errors, and far less for rare events or heavy tails.
    """

    count: float
    squares: float
    dispersion: float
    effective: float

    @classmethod
    def of(cls, full: FittedModel) -> Self:
        unit, count = full.null_deviance, full.size.observations
        second, fourth, curvature, weight_squares, weight = full.pieces.total(_residual_sums)
        # One draw of a class cannot vary more than its probabilities say, so only weights add to it.
        dispersion = (
            weight_squares / weight if full.part.model.classes else second * unit**2 / max(curvature, 1e-300)
        )
        effective = second * second / fourth if fourth > 0 else 1.0
        return cls(float(count), float(second * unit**2), float(dispersion), float(effective))

    @property
    def kurtosis(self) -> float:
        return self.count / self.effective


def _residual_sums(piece: FittedModel) -> tuple[float, ...]:
    """Σr² and Σr⁴ in units of the null deviance, the curvature, and the weights' squares and sum."""
    fitted, frequency = piece.backend, piece.part.sample.weights.frequency
    model, unit = fitted.model, fitted.null_deviance
    second = fourth = curvature = weight_squares = 0.0
    for rows in chunks(len(fitted.rows)):
        some = fitted.rows.take(rows)
        scores, curvatures = some.derivatives(fitted.coefficients)
        squares = score_squares(scores[: model.equation_count] / unit)
        counts = 1.0 if frequency is None else frequency[rows]
        second += np.sum(squares / counts)
        fourth += np.sum(squares * squares / counts**3)
        curvature += np.sum(curvatures)
        weight_squares += np.sum(some.weights**2 / counts) if model.classes else 0.0
    return second, fourth, curvature, weight_squares, model.weights.sum()


def score_squares(scores: np.ndarray, axis: int = 0) -> np.ndarray:
    """The squared size of scores whose classes lie along ``axis``. It ignores their order."""
    if scores.shape[axis] == 1:
        return np.square(scores).squeeze(axis)
    return (np.square(scores).sum(axis) + np.square(scores.sum(axis))) / 2


def has_free_scale(fitted: SubsetModel) -> bool:
    """Whether the residuals shrink with the deviance. Those of a class always match its probability."""
    return fitted.model.family.has_free_scale(fitted.model.response)


def bucket_scores(fitted: SubsetModel, rows: Rows, buckets: np.ndarray, count: int) -> Vectors:
    """Each bucket's score at the full model, as (buckets, coefficients)."""
    sums: Vectors = 0 if len(rows) else np.zeros((len(fitted.coefficients), count))
    # A chunk must be long enough to be worth an array of coefficients by buckets.
    for chunk in chunks(len(rows), 2**20):
        sums += rows.take(chunk).score_sums(fitted.coefficients, buckets[chunk], count)
    return sums.T


def square_root(vectors: Vectors) -> Vectors:
    """Vectors with the same sum of outer products, and fewer of them where that pays."""
    pays = isinstance(vectors, np.ndarray) and 3 * vectors.shape[1] < len(vectors)
    return np.linalg.qr(vectors, mode="r") if pays else vectors


def mixed(multipliers: np.ndarray, vectors: Vectors) -> Vectors:
    """``multipliers @ vectors``. Mixtures of sparse vectors would be dense, and are not written out."""
    return multipliers @ vectors if isinstance(vectors, np.ndarray) else Mixtures(multipliers, vectors)
