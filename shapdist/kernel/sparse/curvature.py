"""The loss of eight models with its gradient, and its Hessian's products with vectors, by passes over rows.

The Hessian X'CX is never written out. Its product with v is the gradient of the loss ½ Σ η'Cη at η = Xv, so
the ordinary sweep computes it, given another function for a tile's loss. That function records the rows'
curvatures C on a tape while the true loss is evaluated, and plays them back for each product.
"""

from functools import cache
from typing import Any

import numpy as np

from shapdist.jit.decorators import callback
from shapdist.kernel import layout
from shapdist.kernel.compiling import DIGEST
from shapdist.kernel.design import RowTable
from shapdist.kernel.lanes import aligned, call, integers, shift, splat, vectors, where
from shapdist.kernel.layout import STRIDE, TILE
from shapdist.kernel.losses import SIGNATURE, loss_address
from shapdist.kernel.passes import Passes
from shapdist.kernel.workspace import address

# The words that follow the family's own settings.
_ACTION, _LOSS, _PREDICTORS, _TAPE, _TRACE, _SETTINGS_SIZE = range(3, 9)
_RECORD, _MULTIPLY, _DIAGONAL = range(3)


def _tile(
    rows: int, in_full: int, y: Any, weights: Any, settings: Any, etas: Any, curvatures: Any, losses: Any
) -> None:
    words, scores, cells = integers(settings), vectors(etas), vectors(curvatures)
    count, tape = words[_PREDICTORS], vectors(words[_TAPE])
    triangle = count * (count + 1) // 2
    words[_TAPE] += 64 * rows * triangle
    if words[_ACTION] == _RECORD:
        call(words[_LOSS], (rows, in_full + 1, y, weights, settings, etas, curvatures, losses))
        for cell in range(triangle):
            for i in range(rows):
                value = cells[cell * TILE + i]
                tape[cell * rows + i] = where(value > -settings[_TRACE] * weights[i], abs(value), value)
        return
    vectors(losses)[TILE] = splat(0.0)
    for a in range(count):
        own = shift(tape, (a * (a + 1) // 2 + a) * rows)
        for i in range(rows):
            cells[a * TILE + i] = scores[a * TILE + i]
            scores[a * TILE + i] = (
                abs(own[i]) if words[_ACTION] == _DIAGONAL else own[i] * scores[a * TILE + i]
            )
        for b in range(a if words[_ACTION] == _MULTIPLY else 0):
            shared = shift(tape, (a * (a + 1) // 2 + b) * rows)
            for i in range(rows):
                scores[a * TILE + i] += shared[i] * cells[b * TILE + i]
                scores[b * TILE + i] += shared[i] * cells[a * TILE + i]


@cache
def _compiled_tile() -> Any:
    return callback(_tile, SIGNATURE, "taped_loss", DIGEST)


class Objective:
    """The loss of one batch of subsets at a time. It belongs to one thread."""

    def __init__(
        self, passes: Passes, table: RowTable, members: np.ndarray, ridge: np.ndarray | None = None
    ) -> None:
        """``members`` is (lanes, players), and ``ridge`` the curvature of any penalty, by coefficient."""
        self.ridge = None if ridge is None else ridge[:, None]
        model, count = passes.model, passes.model.predictor_count
        self._design, self._space = passes.design, passes.workspace(table, members[None])
        self._tape = aligned((len(table) + STRIDE) * count * (count + 1) // 2)
        self._settings = np.zeros(_SETTINGS_SIZE)
        self._settings[:_ACTION] = self._space.given["settings"]
        # A row at its limit may keep a trace of negative curvature, which would stop conjugate gradients.
        self._settings[_TRACE] = 1e-9 * (count == 1 and model.is_convex)
        self._words = self._settings.view(np.int64)
        self._words[[_LOSS, _PREDICTORS]] = loss_address(model.family_name, model.link, count), count
        self._space.set(loss=_compiled_tile().address, settings=self._settings)

    def select(self, members: np.ndarray) -> None:
        """Turn to another batch."""
        self._space.vectors("active_sets", 2)[1] = self._design.active_sets(members).T

    def _sweep(self, action: int, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._words[[_ACTION, _TAPE]] = action, address(self._tape)
        loss = self._space.sweep(beta[None], layout.GRADIENT)[0].copy()
        gradient = self._space.vectors("gradient")[0, : self._design.columns]
        if self.ridge is not None and action != _DIAGONAL:
            pull = self.ridge * beta
            gradient += pull
            loss += np.einsum("cl,cl->l", pull, beta) / 2
        return loss, gradient

    def evaluate(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss and its gradient. The Hessian is from now on that at ``beta``."""
        loss, gradient = self._sweep(_RECORD, beta)
        return loss, gradient.copy()

    def product(self, vector: np.ndarray) -> np.ndarray:
        return self._sweep(_MULTIPLY, vector)[1]

    def block(self, columns: np.ndarray) -> np.ndarray:
        """The Hessian's block of some coefficients, as (lanes, columns, columns). Each takes a sweep."""
        units = (np.arange(self._design.columns)[:, None] == column for column in columns)
        return np.array([self.product(unit)[columns] for unit in units]).T

    def level_curvatures(self) -> np.ndarray:
        """The Hessian's diagonal, where a column is an indicator. Negative curvatures count by their size."""
        return self._sweep(_DIAGONAL, np.zeros((1, 1)))[1] + (0.0 if self.ridge is None else self.ridge)
