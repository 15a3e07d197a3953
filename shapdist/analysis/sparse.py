"""One GLM with many levels, fitted on sparse matrices: the second opinion where a dense one is too slow.

The family, the link and the deviance are those of statsmodels, and SciPy solves for each scoring step.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from shapdist.analysis import dense
from shapdist.data.sample import Term
from shapdist.families.model import Model

# A model of more columns than this keeps its factors of over so many levels as sparse indicators.
_MANY_COLUMNS, _MANY_LEVELS = 100, 10
_MOST_STEPS, _MOST_HALVINGS, _MOST_ITERATIONS = 60, 30, 1000
# The share of the null deviance that a last step may gain. A held-out deviance errs by its root.
_IN_SAMPLE, _HELD_OUT = 1e-11, 1e-19


def many_levelled(terms: Sequence[Term], model: Model) -> list[Term]:
    """The terms that are worth keeping sparse, and the credibility terms, which only this fit can shrink."""
    if model.family_name not in dense.FAMILIES:
        return []
    least = _MANY_LEVELS if dense.width_of(terms) > _MANY_COLUMNS else np.inf
    return [term for term in terms if term.is_shrunk or (not term.values and len(term.levels) > least)]


@dataclass(frozen=True)
class Matrix:
    """A design: a dense basis whose first column is the intercept, and then the indicators of all levels.

    ``ridge`` holds, for each column, what its squared coefficient adds to the deviance.
    """

    basis: np.ndarray
    indicators: sparse.csr_array
    ridge: np.ndarray

    @classmethod
    def of(cls, basis: np.ndarray, factors: Sequence[Term], ridges: Mapping[str, float]) -> Self:
        rows = np.arange(len(basis))
        blocks = [
            sparse.csr_array((np.ones(len(rows)), (rows, term.codes)), (len(rows), len(term.levels)))
            for term in factors
        ]
        of_levels = [np.full(len(term.levels), ridges.get(term.name, 0.0)) for term in factors]
        return cls(basis, sparse.hstack(blocks, format="csr"), np.r_[np.zeros(basis.shape[1]), *of_levels])

    @property
    def width(self) -> int:
        return self.basis.shape[1] + self.indicators.shape[1]

    def times(self, beta: np.ndarray) -> np.ndarray:
        return self.basis @ beta[: self.basis.shape[1]] + self.indicators @ beta[self.basis.shape[1] :]

    def products(self, by_row: np.ndarray) -> np.ndarray:
        return np.r_[by_row @ self.basis, by_row @ self.indicators]

    def regression(self, weights: np.ndarray, right: np.ndarray, share: float) -> tuple[np.ndarray, bool]:
        """One solution of (X'WX + ridge) b = ``right``, and whether only that ``share`` of it is left."""
        weighted = self.indicators.T @ sparse.diags_array(weights)
        border = weighted @ self.basis
        corner = self.basis.T @ (weights[:, None] * self.basis)
        matrix = sparse.block_array([[corner, border.T], [border, weighted @ self.indicators]], format="csr")
        matrix += sparse.diags_array(self.ridge)
        diagonal = matrix.diagonal()
        scales = sparse.diags_array(np.where(diagonal > 0, diagonal, np.inf) ** -0.5)
        found, failure = linalg.cg(
            scales @ matrix @ scales, scales @ right, rtol=share, maxiter=_MOST_ITERATIONS
        )
        return scales @ found, not failure

    def predicts_all(self, is_trained: np.ndarray) -> bool:
        """Whether the training rows settle the other rows' linear predictors, as they do a random one's."""
        eta = self.times(np.random.default_rng(0).normal(size=self.width) * (self.ridge == 0))
        found = self.regression(is_trained * 1.0, self.products(is_trained * eta), 1e-12)[0]
        return bool(np.abs(self.times(found) - eta).max() < 1e-6)


@np.errstate(all="ignore")
def refit(model: Model, matrix: Matrix, test: np.ndarray | None) -> dense.Refit:
    """With ``test``, the share of each row that is held out, the deviance is that of those shares."""
    fitted, scored = dense.weights_of(model, test)
    family, y = dense.family_of(model), model.response
    eta = np.zeros(len(y)) if model.offset is None else model.offset - model.offset.mean()
    eta = eta + family.link(np.average(y, weights=fitted))
    deviance = start = dense.deviance_at(model, family, eta, fitted)
    beta = np.zeros(matrix.width)

    def score() -> float:
        return deviance if test is None else dense.deviance_at(model, family, eta, scored)

    for _ in range(_MOST_STEPS if np.isfinite(start) else 0):
        mean = family.link.inverse(eta)
        weights = np.nan_to_num(fitted * family.weights(mean), posinf=0.0)
        scores = np.nan_to_num(weights * (y - mean) * family.link.deriv(mean))
        gradient = matrix.products(scores) - matrix.ridge * beta
        move, is_solved = matrix.regression(weights, gradient, 1e-5)
        step = matrix.times(move)
        if gradient @ move < start * (_IN_SAMPLE if test is None else _HELD_OUT):
            return dense.Refit(score(), is_solved, eta)
        for _ in range(_MOST_HALVINGS):
            lower = dense.deviance_at(model, family, eta + step, fitted) + matrix.ridge @ (beta + move) ** 2
            if lower <= deviance + 1e-13 * start:
                break
            step, move = step / 2, move / 2
        else:
            break
        eta, beta, deviance = eta + step, beta + move, lower
    return dense.Refit(score(), False, eta)
