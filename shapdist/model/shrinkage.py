"""The information of a model with credibility terms, and linear systems in it and in their penalty.

H is the Hessian of the rows' loss, and Λ the diagonal matrix of the penalty's curvatures. A vector has an
entry for each of the model's coefficients, and several vectors are the columns of a matrix.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import linalg, sparse

from shapdist.cached import cached_property
from shapdist.cholesky import cholesky_in_order

# A variance counts as 0 where a level of typical size keeps only this share of its effect.
VANISHING = 1e-5
# Beyond so many operations a system is solved by conjugate gradients, where the model has those.
_MOST_OPERATIONS = 1e9
# A column is left out where the others leave less than this share of its information.
_ALIASED = 1e-12
# The error of a trace from so many probes has under a sixteenth of the variance of the data's own noise.
_PROBES = 16
# From the coefficients that are solved for, and some vectors, to (H + Λ)⁻¹ times those vectors.
Iterate = Callable[[np.ndarray, np.ndarray], np.ndarray]


def typical_size(sizes: np.ndarray) -> float:
    """From each level's information to that of the level that a row lies in, on average."""
    sizes = sizes.clip(0)
    return float(sizes @ sizes / sizes.sum()) if sizes.any() else 1.0


def probes(levels: np.ndarray, size: int, most: int) -> sparse.csc_array:
    """Vectors v over some of ``size`` coefficients, for which Σv'Av estimates the trace of A's block there.

    Each coefficient is in one vector, with a random sign. So only cells off the diagonal add any error, and
    up to ``most`` coefficients none do.
    """
    rng, count = np.random.default_rng(0), min(len(levels), most)
    places = levels, rng.permutation(len(levels)) % count
    return sparse.csc_array((rng.choice([-1.0, 1.0], len(levels)), places), (size, count))


class System(Protocol):
    """H + Λ over some coefficients. The others are held, and get 0 in every result."""

    def solve(self, right: np.ndarray) -> np.ndarray: ...

    def degrees(self) -> np.ndarray:
        """Each penalised coefficient's effective degrees of freedom: the diagonal of (H + Λ)⁻¹H."""


class _Factored:
    """A `System` from which one factor's ``levels``, whose block is diagonal, are eliminated first."""

    def __init__(self, of: "Shrinkage", levels: np.ndarray, rest: np.ndarray) -> None:
        self._ridge, diagonal, rows = of.ridge, of.sizes + of.ridge, of.information[rest].toarray()
        slopes = rows[:, levels] / diagonal[levels]
        left, lengths = rows[:, rest] + np.diag(of.ridge[rest]), np.sqrt(diagonal[rest])
        left -= slopes @ rows[:, levels].T
        kept, root = cholesky_in_order(left / lengths / lengths[:, None], _ALIASED)
        self._levels, self._rest, self._inverses = levels, rest[kept], 1 / diagonal[levels]
        self._slopes, self._root = slopes[kept], root * lengths[kept, None]

    def _whitened(self, vectors: np.ndarray, back: bool = False) -> np.ndarray:
        if not len(vectors):
            return vectors
        return linalg.solve_triangular(self._root, vectors, trans=int(back), lower=True, check_finite=False)

    def solve(self, right: np.ndarray) -> np.ndarray:
        result, own = np.zeros(right.shape), right[self._levels]
        result[self._rest] = rest = self._whitened(
            self._whitened(right[self._rest] - self._slopes @ own), True
        )
        result[self._levels] = (own.T * self._inverses).T - self._slopes.T @ rest
        return result

    def degrees(self) -> np.ndarray:
        inverse = np.full(len(self._ridge), np.nan)
        inverse[self._rest] = np.square(self._whitened(np.eye(len(self._rest)))).sum(axis=0)
        inverse[self._levels] = self._inverses + np.square(self._whitened(self._slopes)).sum(axis=0)
        return np.nan_to_num(1 - self._ridge * inverse).clip(0) * (self._ridge > 0)


@dataclass(frozen=True)
class _Iterated:
    """A `System` that is too large to factor. Its degrees of freedom are right only in their sums."""

    of: "Shrinkage"
    active: np.ndarray

    def solve(self, right: np.ndarray) -> np.ndarray:
        assert self.of.iterate
        return self.of.iterate(self.active, right.reshape(len(right), -1)).reshape(right.shape)

    def degrees(self) -> np.ndarray:
        result = np.zeros(len(self.active))
        for levels in self.of.levels.values():
            if self.active[levels].any():
                vectors = probes(levels, len(result), _PROBES).toarray()
                result += (vectors * self.solve(self.of.information @ vectors)).sum(axis=1)
        return result


@dataclass(frozen=True)
class Shrinkage:
    """H and Λ at the full model.

    Attributes
    ----------
    is_fitted : by coefficient, whether the fit moves it.
    spans : by the name of each credibility term, the coefficients of its levels.
    diagonal_blocks : the factors whose own block of H is diagonal.
    """

    information: sparse.csr_array
    ridge: np.ndarray
    is_fitted: np.ndarray
    spans: Mapping[str, slice]
    diagonal_blocks: Sequence[slice]
    iterate: Iterate | None

    @cached_property
    def levels(self) -> dict[str, np.ndarray]:
        """By term, the coefficients of the levels that have rows."""
        return {name: np.r_[span][self.is_fitted[span]] for name, span in self.spans.items()}

    @cached_property
    def sizes(self) -> np.ndarray:
        """The diagonal of H. A level's entry is the information that its own rows hold on it."""
        return self.information.diagonal()

    def system(self, active: np.ndarray | bool = True) -> System:
        """Over those of the fitted coefficients that are ``active``."""
        active = active & self.is_fitted & (self.sizes + self.ridge > 0)
        widest = max(self.diagonal_blocks, key=lambda span: int(active[span].sum()), default=slice(0))
        levels, rest = np.arange(len(active))[widest][active[widest]], active.copy()
        rest[widest] = False
        if self.iterate and float(rest.sum()) ** 2 * active.sum() > _MOST_OPERATIONS:
            return _Iterated(self, active)
        return _Factored(self, levels, np.flatnonzero(rest))
