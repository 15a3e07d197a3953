"""A solver whose sweeps are added up over other tables in its basis, as the partitioned route needs."""

import numpy as np
import pytest

from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.kernel import layout
from shapdist.kernel.laid_out import LaidOut
from shapdist.kernel.limits import role_sums
from shapdist.kernel.schedule import apart, in_batches
from shapdist.kernel.solver import Solver
from shapdist.kernel.systems import solve_for
from shapdist.partitions.pieces import add


@pytest.mark.parametrize(("family", "link"), [("poisson", "log"), ("gaussian", "identity")])
def test_sums_over_sorted_pieces_give_the_fit_of_all_rows(family, link):
    rng, count = np.random.default_rng(0), 6000
    year, level = np.sort(rng.integers(2000, 2020, count)).astype(float), np.arange(count) // 500
    flag, x = (np.arange(count) > 5000) * rng.integers(2, size=count) * 1.0, rng.normal(size=count)
    terms = [
        Term("year", (0,), (year,), ("year",)),
        Term("level", (1,), codes=level, levels=tuple("abcdefghijkl")),
        Term("flag", (2,), (flag,), ("flag",)),
        Term("x", (3,), (x,), ("x",)),
    ]
    y = rng.poisson(np.exp(0.03 * (year - 2010) + flag + 0.3 * x)) * (level != 3) * 1.0
    model = Model(family, link, y, np.ones(count))
    whole, sample = Solver(terms, model, 4), np.arange(0, count, 10)

    def rows_at(rows):
        return [term.take(rows) for term in terms], model.take(rows)

    basis = LaidOut(*rows_at(sample)).basis
    pieces = [LaidOut(*rows_at(rows), basis=basis) for rows in np.split(np.arange(count), [2500, 4800])]
    sums = None
    for piece in pieces:
        sums = add(sums, role_sums(piece.design, piece.table, piece.model, False))
    first = Solver(*rows_at(sample), 4, sums=sums)
    placed = [first.on(piece) for piece in pieces]

    def sweep(*arguments):
        return sum(each.passes.sums(each.table, *arguments) for each in placed)

    saturated = sum(each.model.weights @ each.model.saturated_losses() for each in placed)
    at_null = sweep(np.zeros((1, 8, 4), bool), first.null_coefficients[:, None], layout.GRADIENT)[0, 0]
    solver = first.of_all_rows(sweep, saturated, at_null)
    assert solver.rank == whole.rank
    assert solver.null_deviance == pytest.approx(whole.null_deviance, rel=1e-10)

    members = rng.random((8, 4)) < 0.5
    found, expected = (each.walk(apart(members), 1e-12) for each in (solver, whole))
    assert found.deviance == pytest.approx(expected.deviance, abs=1e-9 * whole.null_deviance)

    # A Newton step from near the minimum, by the added sums, leads back to it.
    near = found.betas[0] * np.where(solver.roles.free[:, None] > 0, 1.0001, 1)
    _, gradient, hessian = np.split(sweep(in_batches(members), near, layout.HESSIAN), [1, 1 + len(near)])
    steps, ranks = solve_for(solver, in_batches(members), gradient[None], hessian)
    assert near - steps[0] == pytest.approx(found.betas[0], abs=1e-5)
    assert (ranks == expected.rank).all()
