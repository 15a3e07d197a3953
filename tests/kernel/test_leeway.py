"""Fits stop sooner where inherited Hessians have proved good, and stay right."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.kernel.solver import Solver
from shapdist.model.interface import DEVIANCE_TOLERANCE
from tests.kernel.awkward import all_deviances, awkward_solver


def sweeps_with_and_without_leeway(rare_rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(9, 4000)) + 0.5 * rng.normal(size=4000)
    x[0] = np.arange(4000) < rare_rows
    y = rng.poisson(np.exp(0.05 * 1.25 ** np.arange(9) @ x)) * 1.0
    terms = [Term("x", (player,), (values,)) for player, values in enumerate(x)]

    def sweeps():
        solver = Solver(terms, Model("poisson", "log", y, np.ones(4000)), 9)
        return all_deviances(solver, DEVIANCE_TOLERANCE)[1].sum()

    with mock.patch("shapdist.kernel.leeway._LEEWAY", 1.0):
        without = sweeps()
    return sweeps(), without


def test_leeway_saves_sweeps_unless_a_flag_is_rare():
    common, rare = sweeps_with_and_without_leeway(1000), sweeps_with_and_without_leeway(2)
    assert common[0] < common[1]
    assert rare[0] == rare[1]


@pytest.mark.parametrize("seed", range(12))
def test_deep_walks_of_awkward_tables_keep_their_eighth_digit(seed):
    solver = awkward_solver(seed, 1_500, 9)
    exact = all_deviances(solver, 1e-12)[0]
    assert_allclose(all_deviances(solver, DEVIANCE_TOLERANCE)[0], exact, rtol=0, atol=1e-8)
