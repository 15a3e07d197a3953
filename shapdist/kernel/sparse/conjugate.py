"""Preconditioned conjugate gradients for eight systems at once. A vector is an array (coefficients, lanes).

A system may be singular, as where two factors both span the intercept, so long as it has a solution.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse

from shapdist.kernel.compiling import entry_point
from shapdist.kernel.design import Design
from shapdist.kernel.lanes import LANES, aligned, splat, vectors

# A matrix times a vector. The result need only last until the next call.
Product = Callable[[np.ndarray], np.ndarray]
_MOST_ITERATIONS = 20_000
# This share of the diagonal keeps the narrow columns' block regular, where columns are nearly aliased.
_RIDGE = 1e-12


def vector_of(values: np.ndarray | float, size: int) -> np.ndarray:
    """A new vector that holds those values, in memory that compiled code can read."""
    vector = aligned(size)
    vector[:] = values
    return vector


@entry_point
def _inner_product(a: np.ndarray, b: np.ndarray, result: np.ndarray) -> None:
    total = splat(0.0)
    for i in range(len(a)):
        total += vectors(a)[i] * vectors(b)[i]
    vectors(result)[0] = total


def inner_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    result = aligned(1)
    _inner_product(a, b, result)
    return result[0]


@entry_point
def _add_multiple(a: np.ndarray, multiple: np.ndarray, b: np.ndarray, result: np.ndarray) -> None:
    factor = vectors(multiple)[0]
    for i in range(len(a)):
        vectors(result)[i] = vectors(a)[i] + factor * vectors(b)[i]


@entry_point
def _multiply(
    starts: np.ndarray, columns: np.ndarray, cells: np.ndarray, x: np.ndarray, y: np.ndarray
) -> None:
    for row in range(len(y)):
        total = splat(0.0)
        for at in range(starts[row], starts[row + 1]):
            total += vectors(x)[columns[at]] * cells[at]
        vectors(y)[row] = total


def product_with(matrix: sparse.csr_array) -> Product:
    result = aligned(matrix.shape[0])
    # Arrays that have come from another process may be read-only, which numba would compile for again.
    starts, columns = (np.require(each, np.int32, ["C", "W"]) for each in (matrix.indptr, matrix.indices))
    cells = np.require(matrix.data, float, ["C", "W"])

    def product(x: np.ndarray) -> np.ndarray:
        _multiply(starts, columns, cells, x, result)
        return result

    return product


@entry_point
def _divide(residual: np.ndarray, inverses: np.ndarray, weight: np.ndarray, result: np.ndarray) -> None:
    """Divide by the diagonal, and take off the weighted mean. ``weight`` is 1 over the diagonal's sum."""
    total = splat(0.0)
    for i in range(len(result)):
        total += vectors(residual)[i] * (vectors(inverses)[i] > 0.0)
    mean = total * vectors(weight)[0]
    for i in range(len(result)):
        inverse = vectors(inverses)[i]
        vectors(result)[i] = vectors(residual)[i] * inverse - mean * (inverse > 0.0)


def positive(blocks: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Symmetric matrices with their negative eigenvalues turned over, as rounding error can leave some."""
    sizes = np.sqrt(np.abs(blocks.diagonal(axis1=1, axis2=2)) + floors)
    scales = sizes[:, None] * sizes[:, :, None]
    values, axes = np.linalg.eigh((blocks / scales).clip(-1, 1))
    return axes * np.abs(values)[:, None] @ axes.mT * scales


class Preconditioner:
    """The inverse of a matrix whose large factors were orthogonal to each other and to the narrow columns.

    A factor's effects are kept ``centred`` unless a penalty settles their mean, since the intercept is among
    the narrow columns. A coefficient that is not active gets 0, which takes it out of the system.
    """

    def __init__(
        self,
        spans: list[slice],
        diagonal: np.ndarray,
        active: np.ndarray,
        narrow: np.ndarray,
        corner: np.ndarray,
        centred: Sequence[bool],
    ) -> None:
        """``corner``, the ``narrow`` columns' block or one a lane, is rescaled to the ``diagonal``."""
        self._result, self._factors = vector_of(0.0, len(active)), []
        for span, is_centred in zip(spans, centred, strict=True):
            if active[span].any():
                own = diagonal[span] * active[span]
                inverses = vector_of(active[span] / np.maximum(own, 1e-300), len(own))
                weight = vector_of(is_centred / own.sum(axis=0).clip(1e-300), 1)
                self._factors.append((span, inverses, weight))
        used = active[narrow].any(axis=1)
        self._narrow, corner = narrow[used], corner[..., used, :][..., used]
        sizes = np.sqrt(corner.diagonal(axis1=-2, axis2=-1).clip(1e-300))
        held = active[self._narrow].T
        blocks = np.where(
            held[:, None] & held[:, :, None], corner / sizes[..., None, :] / sizes[..., None], 0
        )
        places = np.arange(len(self._narrow))
        blocks[:, places, places] = 1 + _RIDGE
        scales = held / np.sqrt(diagonal[self._narrow].T.clip(1e-300))
        self._inverses = np.linalg.inv(blocks) * scales[:, None] * scales[:, :, None]

    @classmethod
    def of(cls, design: Design, diagonal: np.ndarray, active: np.ndarray, corner: np.ndarray) -> Self:
        spans = [block.span for block in design.large]
        centred = [block not in design.shrunk for block in design.large]
        return cls(spans, diagonal, active, design.narrow, corner, centred)

    def __call__(self, residual: np.ndarray) -> np.ndarray:
        for span, inverses, weight in self._factors:
            _divide(residual[span], inverses, weight, self._result[span])
        self._result[self._narrow] = (self._inverses @ residual[self._narrow].T[:, :, None])[:, :, 0].T
        return self._result


@dataclass(frozen=True)
class Solution:
    """An approximate solution x of A x = b. All but ``x`` have an entry a lane.

    Attributes
    ----------
    form : b'x, which rises towards b'A⁻¹b.
    left : r'M⁻¹r for the residual r and the preconditioner M. What ``form`` still lacks is at most this over
        the least eigenvalue of M⁻¹A. It is infinite where A has shown a direction of negative curvature.
    has_converged : whether ``left`` has reached its target.
    steps, ratios : the lengths of the steps, and the ratios of successive ``left``, as (iterations, lanes).
    """

    x: np.ndarray
    form: np.ndarray
    left: np.ndarray
    has_converged: np.ndarray
    steps: np.ndarray
    ratios: np.ndarray

    def least_eigenvalue(self) -> float:
        """Of M⁻¹A in the first lane, by Lanczos's method. It is as small as the iterations have shown."""
        steps, ratios = (each[self.steps[:, 0] > 0, 0] for each in (self.steps, self.ratios))
        if not len(steps):
            return 1.0
        diagonal = 1 / steps + np.r_[0, ratios[:-1] / steps[:-1]]
        beside = np.sqrt(ratios[:-1]) / steps[:-1]
        return float(linalg.eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(0, 0))[0])


def solve(
    product: Product,
    preconditioner: Preconditioner,
    right: np.ndarray,
    target: Callable[[np.ndarray], np.ndarray],
    most: int = _MOST_ITERATIONS,
) -> Solution:
    """Iterate from 0 until each lane's `Solution.left` is under the ``target`` of its first value."""
    size = len(right)
    # Without rounding error, there would be no more iterations than coefficients.
    most = min(most, 100 + 10 * size)
    x, residual = vector_of(0.0, size), vector_of(right, size)
    direction = vector_of(preconditioner(residual), size)
    left, form = np.abs(inner_product(residual, direction)), np.zeros(LANES)
    enough, is_bent = target(left), np.zeros(LANES, bool)
    steps: list[np.ndarray] = []
    ratios: list[np.ndarray] = []
    while (going := (left > enough) & ~is_bent).any() and len(steps) < most:
        image = product(direction)
        curvature = inner_product(direction, image)
        is_bent |= going & ~(curvature > 0)
        # The first direction goes downhill whatever its curvature.
        step = np.divide(left, curvature, out=is_bent * float(not steps), where=going & ~is_bent)
        form += step * left
        _add_multiple(x, vector_of(step, 1), direction, x)
        _add_multiple(residual, vector_of(-step, 1), image, residual)
        preconditioned = preconditioner(residual)
        before, left = left, np.abs(inner_product(residual, preconditioned))
        ratio = np.divide(left, before, out=np.zeros(LANES), where=going)
        _add_multiple(preconditioned, vector_of(ratio, 1), direction, direction)
        steps.append(step)
        ratios.append(ratio)
    history = (np.reshape(each, (-1, LANES)) for each in (steps, ratios))
    left = np.where(is_bent, np.inf, left)
    return Solution(x, form, left, left <= enough, *history)
