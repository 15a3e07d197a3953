"""Linear systems in each subset's own Hessian, which say how its coefficients answer a change in the rows."""

from functools import partial

import numpy as np

from shapdist.chunks import chunks
from shapdist.kernel import layout
from shapdist.kernel.lanes import LANES
from shapdist.kernel.schedule import in_batches
from shapdist.kernel.sparse.matrix import SparseProducts
from shapdist.kernel.sparse.solver import SparseSolver
from shapdist.kernel.systems import solve_for
from shapdist.model.compiled.batches import batches_of, by_subset
from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.interface import SubsetFits
from shapdist.partitions.pieces import Pieces

# Cells of the packed Hessians that one pass returns, each of 64 bytes.
_CELLS_AT_ONCE = 2**19
# The ridge settles the differences of levels that the rows leave open.
_RIDGE, _SHARE_LEFT = 1e-6, 1e-10


def _hessians(members: np.ndarray, betas: np.ndarray, piece: CompiledGlm) -> np.ndarray:
    """The packed Hessians of some batches on one piece's rows, as (batches, cells, lanes)."""
    solver, found = piece.solver, []
    for own, beta in zip(members, betas, strict=True):
        cells = solver.passes.sums(solver.table, own[None], beta, layout.HESSIAN)[1 + len(beta) :]
        found.append(np.broadcast_to(cells, (len(cells), LANES)))
    return np.array(found)


@np.errstate(all="ignore")
def _solved_sparsely(
    solver: SparseSolver, members: np.ndarray, beta: np.ndarray, vector: np.ndarray
) -> np.ndarray:
    curvatures = np.nan_to_num(solver.passes.derivatives(solver.table, beta)[1], posinf=0.0, neginf=0.0)
    # A row at its limit has no curvature.
    curvatures *= np.abs(curvatures) > 1e-20 * np.abs(curvatures).mean()
    active = solver.ranks.span(solver.design.terms_of(members)).active
    products = SparseProducts.of(solver.design, solver.table, {(0, 0): curvatures})
    products = products if solver.ridge is None else products.with_added(solver.ridge)
    return products.solve(active, (vector * active)[:, None], _SHARE_LEFT, _RIDGE)[:, 0]


def solved(
    glm: CompiledGlm, pieces: Pieces[CompiledGlm], fits: SubsetFits, vectors: np.ndarray
) -> np.ndarray:
    """H⁻¹v for each subset's vector v, (subsets, coefficients), and its Hessian H over all ``pieces``.

    H includes the penalty on any credibility terms.
    """
    solver = glm.solver
    if isinstance(solver, SparseSolver):
        solve = partial(_solved_sparsely, solver)
        return np.array(list(map(solve, fits.members, fits.coefficients, vectors)))
    (members, betas), right = batches_of(fits), in_batches(vectors).swapaxes(1, 2)
    found = []
    for some in chunks(len(members), max(_CELLS_AT_ONCE // solver.design.hessian_size, 1)):
        hessians = pieces.total(partial(_hessians, members[some], betas[some]))
        for own, vector, hessian in zip(members[some], right[some], hessians, strict=True):
            whole = (
                hessian if solver.ridge is None else solver.design.with_added(hessian, solver.ridge[:, None])
            )
            found.append(solve_for(solver, own[None], vector[None], whole)[0][0].T)
    return by_subset(np.array(found), len(vectors))
