"""The encoder of a lake. Its excerpt gives the levels and the ranges, and passes the knots and the means."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapdist.data.lake import quantiles
from shapdist.data.terms.bases import Basis, CombinedBasis, Numbers, PolynomialBasis
from shapdist.data.terms.effects import NumberEffect, TensorEffect
from shapdist.data.terms.encoder import Encoder, learn_encoder
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.roles import Roles
from shapdist.data.terms.rows import ModelFrame, Rows, known_sums
from shapdist.errors import NeedsAllRows
from shapdist.partitions.pieces import Pieces


def learn_lake_encoder(roles: Roles, excerpt: Rows, pieces: Pieces[Rows]) -> Encoder:
    """The encoder that `learn_encoder` would learn from all the pieces' rows. Terms share their passes."""
    # This refuses a wrong spline before any pass, and shows which need one.
    weights: dict[Expression, np.ndarray] = {}
    encoder = learn_encoder(roles, _LakeFrame(excerpt, pieces, weights))
    effects = [effect for effect in encoder.effects if isinstance(effect, NumberEffect)]
    effects += [
        each for effect in encoder.effects if isinstance(effect, TensorEffect) for each in effect.margins
    ]
    if not (terms := list(dict.fromkeys(each.expression for each in effects if each.basis or each.fills))):
        return encoder
    found = pieces.together([partial(_learn_term, term, excerpt, pieces) for term in terms], len(terms))
    return learn_encoder(roles, _LearnedFrame(excerpt, pieces, weights, dict(zip(terms, found, strict=True))))


@dataclass(frozen=True)
class _Learned:
    basis: Basis | None
    means: tuple[float, ...] = ()


class _LakeFrame(ModelFrame):
    """The excerpt's variables. The levels' weights are those of all rows, and are kept in ``weights``."""

    def __init__(self, excerpt: Rows, pieces: Pieces[Rows], weights: dict[Expression, np.ndarray]) -> None:
        super().__init__(excerpt)
        self._pieces, self._weights = pieces, weights

    def level_weights(self, expression: Expression, of_rows: Callable[[Rows], np.ndarray]) -> np.ndarray:
        if expression not in self._weights:
            self._weights[expression] = self._pieces.total(of_rows)
        return self._weights[expression]


class _LearnedFrame(_LakeFrame):
    """The excerpt's variables, with the bases and the means of all rows."""

    def __init__(
        self,
        excerpt: Rows,
        pieces: Pieces[Rows],
        weights: dict[Expression, np.ndarray],
        learned: dict[Expression, _Learned],
    ) -> None:
        super().__init__(excerpt, pieces, weights)
        self._learned = learned

    def basis(self, expression: Expression) -> Basis | None:
        return self._learned[expression].basis if expression in self._learned else None

    def means(self, expression: Expression, basis: Basis | None) -> tuple[float, ...]:
        return self._learned[expression].means


class _LakeNumbers(Numbers):
    """Numbers in ``pieces``, of which ``values`` are the excerpt's."""

    def __init__(self, pieces: Pieces[np.ndarray], values: np.ndarray) -> None:
        super().__init__(values)
        self.pieces = pieces

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        return quantiles.quantiles(self.pieces, self.values, shares)

    def distinct(self) -> np.ndarray:
        if (found := quantiles.distinct(self.pieces)) is None:
            raise NeedsAllRows(
                f"puts its knots at quantiles of the distinct values, of which there are "
                f"{quantiles.MOST_DISTINCT:,} or more, too many to hold. Give it knots, or use bs."
            )
        return found


def _learn_term(term: Expression, excerpt: Rows, pieces: Pieces[Rows]) -> _Learned:
    variable, numbers = excerpt.variable(term), pieces.each(partial(_known, term))
    basis = excerpt.basis(term, variable, partial(_LakeNumbers, numbers))
    if isinstance(basis, PolynomialBasis):
        basis = _orthonormal(basis, numbers.total(partial(_gram, basis)))
    if not variable.has_gaps:
        return _Learned(basis)
    sums, count = numbers.total(partial(known_sums, basis))
    return _Learned(basis, tuple((sums / count).tolist()))


def _known(term: Expression, rows: Rows) -> np.ndarray:
    return rows.unchecked(term).known().values


def _gram(basis: Basis, numbers: np.ndarray) -> np.ndarray:
    columns = np.vstack([np.ones(len(numbers)), basis.evaluate(numbers)])
    return columns @ columns.T


def _orthonormal(basis: PolynomialBasis, gram: np.ndarray) -> Basis:
    """The polynomials that are orthonormal in all rows, from those that are in the excerpt."""
    return CombinedBasis(basis, np.linalg.inv(np.linalg.cholesky(gram))[1:])
