"""Hessians from a sample of rows change no deviance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shapdist.attribution.orderings import random_orderings
from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.kernel import hessian_rows
from shapdist.kernel.solver import Solver
from shapdist.model.compiled.batches import schedule_of
from shapdist.model.interface import DEVIANCE_TOLERANCE
from shapdist.model.subsets import Orderings
from tests.kernel.awkward import awkward_solver

PLAYERS = 8


@pytest.fixture(autouse=True)
def short_tables_are_long(monkeypatch):
    monkeypatch.setattr(hessian_rows, "_LEAST_ROWS", 1500)


def deviances(solver, tolerance):
    positions = random_orderings(np.random.default_rng(0), 4, [[player] for player in range(PLAYERS)])
    return solver.walk(schedule_of(Orderings(positions)), tolerance).deviance / solver.null_deviance


def test_the_deviances_keep_their_eighth_digit():
    sampled = 0
    for seed in range(6):
        solver = awkward_solver(seed, 24_000, PLAYERS)
        if solver._hessian_rows:
            found, sampled = deviances(solver, DEVIANCE_TOLERANCE), sampled + 1
            solver._hessian_rows = None
            assert_allclose(found, deviances(solver, 1e-13), rtol=0, atol=1e-8)
    assert sampled >= 3


@pytest.mark.parametrize(("kind", "has_sample"), [("flag", True), ("level", True), ("difference", False)])
def test_a_sample_must_hold_what_rests_on_a_few_rows(kind, has_sample):
    rng = np.random.default_rng(0)
    x, is_rare = rng.normal(size=(PLAYERS - 1, 30_000)), np.arange(30_000) < 2
    rare = {
        "flag": Term("flag", (PLAYERS - 1,), (is_rare * 1.0,)),
        "level": Term("level", (PLAYERS - 1,), codes=is_rare * 1, levels=("common", "rare")),
        "difference": Term("copy", (PLAYERS - 1,), (x[0] + is_rare,)),
    }
    terms = [*(Term("x", (player,), (values,)) for player, values in enumerate(x)), rare[kind]]
    y = rng.gamma(2, np.exp(0.3 * x.sum(axis=0)))
    solver = Solver(terms, Model("gamma", "log", y, np.ones(len(y))), PLAYERS)
    assert (solver._hessian_rows is not None) == has_sample
