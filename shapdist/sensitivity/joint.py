"""Joint distributions of the inputs, and the points that keep some of A's values and draw the rest.

Points have shape (subsets, rows, d). They are made from ``uniform`` of shape (rows, 2d), whose halves give
the samples A and B.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri


@dataclass(frozen=True, eq=False)
class Joint(ABC):
    """The inputs' names and distribution. ``marginals`` have the ``ppf`` and ``cdf`` of scipy.stats."""

    names: tuple[str, ...]
    marginals: tuple[Any, ...]

    @abstractmethod
    def corners(self, uniform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A point for every subset, indexed by mask: B comes first and A last."""

    @abstractmethod
    def walks(self, uniform: np.ndarray, orders: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The d + 1 points from B to A along each row's order, then each input alone, then all but each."""

    @abstractmethod
    def seconds_per_point(self) -> float:
        """A rough cost of drawing one point."""


class Masked(Joint):
    """A distribution that draws any subset's point in the same way."""

    @abstractmethod
    def keeping(self, uniform: np.ndarray, keep: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The points with A's values where ``keep``, of shape (subsets, rows or 1, d), is true."""

    def corners(self, uniform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        d = len(self.names)
        keep = np.arange(2**d, dtype=np.uint32)[:, None, None] & (1 << np.arange(d, dtype=np.uint32)) > 0
        return self.keeping(uniform, keep, rng)

    def walks(self, uniform: np.ndarray, orders: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rows, d = orders.shape
        steps = np.argsort(orders) < np.arange(d + 1)[:, None, None]
        alone = np.broadcast_to(np.eye(d, dtype=bool)[:, None], (d, rows, d))
        return self.keeping(uniform, np.concatenate([steps, alone, ~alone]), rng)


class Independent(Masked):
    """Independent inputs: the rest of a point is B's."""

    def keeping(self, uniform: np.ndarray, keep: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        halves = np.stack(np.hsplit(uniform, 2))
        points = np.stack([each.ppf(halves[..., i]) for i, each in enumerate(self.marginals)], axis=-1)
        return np.where(keep, points[0], points[1])

    def seconds_per_point(self) -> float:
        return 4e-9 * len(self.names)


@dataclass(frozen=True, eq=False)
class Gaussian(Joint):
    """Marginals joined by a Gaussian copula.

    In normal scores, the point of subset u is ``B + R[:, u] R[u, u]⁻¹ (A - B)[u]``. Conditioning on one
    input at a time gives the same point without an inverse for each subset.
    """

    correlation: np.ndarray

    def corners(self, uniform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        a, b = self._samples(uniform)
        scores = np.empty((2 ** len(self.names), *b.shape))
        scores[0] = b
        for i, slopes in enumerate(self._slopes):
            without, within = scores[: 2**i], scores[2**i : 2 ** (i + 1)]
            np.multiply((a[:, i] - without[..., i])[..., None], slopes[:, None], out=within)
            within += without
        return self._values(scores, a)

    def walks(self, uniform: np.ndarray, orders: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        a, b = self._samples(uniform)
        gap = a - b
        # Column k of an order's Cholesky factor is the direction in which its step k moves the point.
        factors = np.linalg.cholesky(self.correlation[orders[:, :, None], orders[:, None, :]])
        lengths = np.linalg.solve(factors, np.take_along_axis(gap, orders, axis=1)[..., None])[..., 0]
        moves = (factors * lengths[:, None])[np.arange(len(a))[:, None], np.argsort(orders)]
        steps = b + np.cumsum(moves.transpose(2, 0, 1), axis=0)
        alone = b + gap.T[..., None] * self.correlation[:, None]
        surprise = gap @ self._precision / np.diag(self._precision)
        all_but = a - surprise * np.eye(len(self.names))[:, None]
        return self._values(np.concatenate([b[None], steps, alone, all_but]), a)

    def seconds_per_point(self) -> float:
        return 5e-8 * len(self.names)

    @cached_property
    def _precision(self) -> np.ndarray:
        return np.linalg.inv(self.correlation)

    @cached_property
    def _slopes(self) -> list[np.ndarray]:
        """For input i and each subset of the earlier inputs, all inputs' slopes on i given that subset."""
        slopes = []
        # For each subset, the conditional covariances of the inputs still to come with all inputs.
        covariances = self.correlation[None]
        for i in range(len(self.names)):
            slopes.append(covariances[:, 0] / covariances[:, 0, i, None])
            later = covariances[:, 1:]
            covariances = np.concatenate([later, later - later[..., i, None] * slopes[i][:, None]])
        return slopes

    @cached_property
    def _components(self) -> np.ndarray:
        return principal_components(self.correlation)

    def _samples(self, uniform: np.ndarray) -> np.ndarray:
        return np.stack(np.hsplit(ndtri(uniform), 2)) @ self._components

    def _values(self, scores: np.ndarray, a: np.ndarray) -> np.ndarray:
        """Turn normal scores into the inputs' values, in place."""
        for i, marginal in enumerate(self.marginals):
            column = scores[..., i]
            # Quantiles can take microseconds each, and half of the scores are A's but for rounding.
            moved = np.abs(column - a[:, i]) > 1e-12
            values = marginal.ppf(ndtr(np.concatenate([a[:, i], column[moved]]).clip(-8, 8)))
            column[...] = values[: len(a)]
            column[moved] = values[len(a) :]
        return scores


@dataclass(frozen=True, eq=False)
class Normal(Gaussian):
    """A multivariate normal, whose values need no quantiles."""

    mean: np.ndarray
    scale: np.ndarray

    def seconds_per_point(self) -> float:
        return 6e-9 * len(self.names)

    def _values(self, scores: np.ndarray, a: np.ndarray) -> np.ndarray:
        scores *= self.scale
        scores += self.mean
        return scores


def principal_components(correlation: np.ndarray) -> np.ndarray:
    """Rows that turn independent normals into correlated ones, largest first as Sobol's best columns are."""
    variances, vectors = np.linalg.eigh(correlation)
    # LAPACK builds differ in the signs that they give, and a run may resume on another machine.
    return (vectors * np.copysign(np.sqrt(variances), vectors[0])).T[::-1]
