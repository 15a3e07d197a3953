"""What a fitted model's rows give in the users' columns: scores, information and leverage."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shapdist.drivers.columns import Columns
from shapdist.drivers.matrices import Block, dense, row_blocks, scaled
from shapdist.model.fitted import FittedModel

Rows = slice | np.ndarray


def row_information(piece: FittedModel, rows: Rows, at_edge: bool, least: float) -> np.ndarray:
    """The lower triangle of each row's information on its linear predictors, with 0 at a limit."""
    # On the edge it is infinite, and the weights serve only to tell which columns are identified.
    information = piece.part.model.weights[None, rows] if at_edge else piece.information(rows)
    return np.where(np.abs(information) <= least, 0.0, information)


@dataclass(frozen=True)
class Coding:
    """How a `Regression` reads rows. It holds none, so its methods serve as tasks on any ``piece`` of them.

    Attributes
    ----------
    intercepts, width, size : the numbers of intercepts or thresholds, of coefficients in one class, and of
        all coefficients.
    at_edge : the fit puts some means on the edge of their range.
    least : a row with no more information than this lies at a limit of separation.
    """

    columns: Columns
    intercepts: int
    width: int
    size: int
    at_edge: bool
    least: float

    def _designs(self, piece: FittedModel, rows: Rows) -> list[tuple[Block, slice]]:
        """Each linear predictor's design, and the coefficients that it multiplies."""
        model = piece.part.model
        y = model.response[rows]
        block = self.columns.block(piece.part.sample.terms, rows, len(y))
        if not model.family.has_thresholds:
            return [(block, slice(first, first + self.width)) for first in range(0, self.size, self.width)]
        cuts = [np.eye(model.classes, self.intercepts, k)[y.astype(np.intp)] for k in (-1, 0)]
        return [(block[:, 1:], slice(self.intercepts, None)), *((c, slice(self.intercepts)) for c in cuts)]

    def _row_information(self, piece: FittedModel, rows: Rows) -> np.ndarray:
        return row_information(piece, rows, self.at_edge, self.least)

    @np.errstate(all="ignore")
    def information(self, piece: FittedModel) -> np.ndarray:
        """The sum of the rows' information, at unit dispersion."""
        matrix = np.zeros((self.size, self.size))
        pairs = list(zip(*np.tril_indices(piece.part.model.predictor_count), strict=True))
        for rows in row_blocks(piece.part.sample.rows, self.columns.cells_a_row + len(pairs)):
            designs = self._designs(piece, rows)
            for (a, b), information in zip(pairs, self._row_information(piece, rows), strict=True):
                (left, down), (right, across) = designs[a], designs[b]
                product = dense(left.T @ scaled(right, information))
                matrix[down, across] += product
                if a != b:
                    matrix[across, down] += product.T
        return matrix

    def scores(self, piece: FittedModel, rows: Rows) -> Block:
        """The gradient of each row's weighted loss in each coefficient."""
        designs, gradients = self._designs(piece, rows), piece.scores(rows)
        if len(designs) == 1:
            return scaled(designs[0][0], gradients[0])
        scores = np.zeros((gradients.shape[1], self.size))
        for (block, span), gradient in zip(designs, gradients, strict=True):
            scores[:, span] += dense(scaled(block, gradient))
        return scores

    def information_roots(self, piece: FittedModel, rows: Rows) -> Block:
        """R such that R'R is the rows' information. Each has one row of R for each linear predictor."""
        designs, information = self._designs(piece, rows), self._row_information(piece, rows)
        if (count := len(designs)) == 1:
            return scaled(designs[0][0], np.sqrt(np.maximum(information[0], 0.0)))
        hessians, stacked = (
            np.zeros((information.shape[1], count, count)),
            np.zeros((information.shape[1], count, self.size)),
        )
        hessians[:, *np.tril_indices(count)] = information.T
        for predictor, (block, span) in enumerate(designs):
            stacked[:, predictor, span] = dense(block)
        values, vectors = np.linalg.eigh(hessians)
        return (np.sqrt(np.maximum(values, 0.0))[..., None] * vectors.mT @ stacked).reshape(-1, self.size)

    def _informed(self, piece: FittedModel) -> Iterator[tuple[slice, np.ndarray]]:
        for rows in row_blocks(piece.part.sample.rows, self.columns.cells_a_row):
            yield rows, self._row_information(piece, rows)[0]

    def products(self, piece: FittedModel, values: np.ndarray) -> np.ndarray:
        """X'Wv for a value v in each row, where W is the information on one linear predictor."""
        terms, sums = piece.part.sample.terms, np.zeros(len(self.columns))
        for rows, information in self._informed(piece):
            sums += self.columns.block(terms, rows, len(information)).T @ (information * values[rows])
        return sums

    def leverage(self, inverse: np.ndarray, piece: FittedModel) -> np.ndarray:
        """Of one observation in each row, under one linear predictor and that ``inverse`` information."""
        part = piece.part
        leverage = np.full(part.sample.rows, np.nan)
        if self.at_edge:
            return leverage
        for rows, information in self._informed(piece):
            forms = self.columns.quadratic_forms(inverse, part.sample.terms, rows, len(information))
            leverage[rows] = information * forms
        leverage = part.weights.per_observation(leverage)
        return np.where(leverage > 1 - 1e-9, 1.0, np.maximum(leverage, 0.0))

    @np.errstate(all="ignore")
    def column_sums(self, piece: FittedModel) -> np.ndarray:
        """Each column's weighted sum, over the rows that are not at a limit."""
        part, sums = piece.part, np.zeros(len(self.columns))
        for rows, information in self._informed(piece):
            block = self.columns.block(part.sample.terms, rows, len(information))
            sums += block.T @ (part.model.weights[rows] * (information > 0))
        return sums
