"""The `Shrinkage` of a compiled model."""

from functools import partial

import numpy as np

from shapdist.kernel.layout import FACTOR
from shapdist.kernel.solver import Solver
from shapdist.kernel.sparse.solver import SparseSolver
from shapdist.model.shrinkage import Shrinkage

# The share of its squared residual that a solve leaves. A term of next to no variance needs so many digits.
_SHARE = 1e-14
# As a share of the diagonal, this settles what the rows leave open.
_RIDGE = 1e-11


def shrinkage_of(solver: Solver) -> Shrinkage:
    design, ridge = solver.design, solver.ridge
    assert ridge is not None
    if isinstance(solver, SparseSolver):
        information = solver.information.with_added(-ridge).matrix
        is_fitted = solver.ranks.span(np.ones(len(design.terms), bool)).active
        iterate = partial(solver.information.solve, share=_SHARE, ridge=_RIDGE)
    else:
        information = design.unpack_sparse(design.with_added(solver.hessian, -ridge))
        is_fitted, iterate = solver.roles.free > 0, None
    spans = {design.terms[block.term].name: block.span for block in design.shrunk}
    # In a Cox model the levels meet in the risk sets.
    factors = [] if solver.model.follow_up else [b.span for b in design.blocks if b.group == FACTOR]
    return Shrinkage(information, ridge, is_fitted, spans, factors, iterate)
