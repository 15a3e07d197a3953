"""Linear systems over each subset's columns of the full model's Hessian, or of a Gram matrix.

``members`` is (batches, lanes, players), and each result starts with (batches, lanes).
"""

from typing import TYPE_CHECKING

import numpy as np

from shapdist.kernel import layout
from shapdist.kernel.design import RowTable
from shapdist.kernel.lanes import aligned
from shapdist.kernel.losses import CROSS_PRODUCTS, loss_address
from shapdist.kernel.workspace import Workspace

if TYPE_CHECKING:
    from shapdist.kernel.solver import Solver


def _workspace(
    solver: "Solver",
    table: RowTable,
    members: np.ndarray,
    gram: np.ndarray | None,
    size: int,
    only_null: bool,
) -> Workspace:
    """Memory to solve with ``gram``, or else with the Hessian, for ``size`` vectors of output a batch."""
    space = solver.workspace(table, members, only_null=only_null)
    space.vectors("hessians")[0] = (solver.hessian if gram is None else gram)[:, None]
    space.vectors("gram")[0] = solver.roles.gram[:, None]
    space.set(output=aligned(len(members), size), output_size=size)
    if gram is not None:
        space.set(floors=np.full(solver.design.columns, 1e-200))
    return space


def quadratic_forms(
    solver: "Solver", members: np.ndarray, vectors: np.ndarray, gram: np.ndarray | None, only_null: bool
) -> tuple[np.ndarray, np.ndarray]:
    """g' H^-1 g for each vector g, and the ranks.

    H is the full model's Hessian, which lacks the levels at a limit, or else ``gram``, which has them. The
    columns of credibility terms are left out of both.
    """
    space = _workspace(solver, solver.table, members, gram, len(vectors), only_null)
    free = space.given["free"] * ~solver.design.is_shrunk
    space.set(free=free if gram is None else np.abs(free))
    space.set(buckets=np.ascontiguousarray(vectors, float), bucket_count=len(vectors))
    space.run(layout.FORMS)
    ranks = space.vectors("reports", len(members) + 1)[1:, layout.RANK]
    return space.given["output"].swapaxes(1, 2), ranks


def newton_steps(
    solver: "Solver", table: RowTable, members: np.ndarray, betas: np.ndarray, only_null: bool
) -> np.ndarray:
    """H^-1 g for each subset's gradient g on any table, where H is the full model's Hessian."""
    space = _workspace(solver, table, members, None, solver.design.columns, only_null)
    space.sweep(betas, layout.GRADIENT, layout.STEPS)
    return space.given["output"].swapaxes(1, 2)


def solve_for(
    solver: "Solver",
    members: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray | None = None,
    only_null: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """H^-1 g for given gradients, in their own shape of (batches, coefficients, lanes), and the ranks.

    H is the full model's Hessian, or else each lane's own of the packed ``hessians``, (cells, lanes).
    """
    space = _workspace(solver, solver.table, members, None, solver.design.columns, only_null)
    if hessians is not None:
        space.vectors("hessians")[0] = hessians
    space.given["output"][:] = gradients
    space.run(layout.SOLVE)
    return space.given["output"], space.vectors("reports", len(members) + 1)[1:, layout.RANK]


def indicator_fits(solver: "Solver", row: RowTable, members: np.ndarray) -> np.ndarray:
    """(X'X)^-1 x for a table of one row x."""
    table = RowTable(np.ones(1), np.ones(1), row.columns)
    space = _workspace(solver, table, members, solver.roles.gram, solver.design.columns, only_null=False)
    space.set(loss=loss_address(CROSS_PRODUCTS, "identity", 1))
    space.sweep(np.zeros((len(members), 1, 1)), layout.GRADIENT, layout.STEPS)
    return space.given["output"].swapaxes(1, 2)
