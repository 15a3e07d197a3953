"""Long tables are cut among the cores, and centred block by block, and their small factors are joined."""

import os
import signal
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.kernel import schedule
from shapdist.kernel.sharing import cut
from shapdist.kernel.solver import Solver
from shapdist.kernel.workspace import Workspace
from shapdist.model.interface import DEVIANCE_TOLERANCE
from shapdist.model.subsets import Subtree
from tests.games.portfolio import analyse, portfolio

ROWS = 140_003
LEVELS = (3, 2, 7, 2, 5, 11)
PLAYERS = len(LEVELS) + 1
RNG = np.random.default_rng(0)
X = RNG.normal(size=ROWS)
CODES = [np.digitize(X + RNG.normal(size=ROWS), np.linspace(-1, 1.5, size - 1)) for size in LEVELS]
TERMS = [Term("f", (i,), codes=CODES[i], levels=("",) * size) for i, size in enumerate(LEVELS)]
TERMS.append(Term("x", (PLAYERS - 1,), (X,)))
ETA = 0.3 * X + sum(RNG.normal(0, 0.3, size)[codes] for size, codes in zip(LEVELS, CODES, strict=True))
CLASS = np.digitize(ETA + RNG.logistic(size=ROWS), [0, 1]) * 1.0
WEIGHTS = RNG.uniform(0.5, 2, ROWS)
MODELS = {
    "logit": Model("binomial", "logit", CLASS // 2, WEIGHTS, 0.1 * CODES[0]),
    "on the edge": Model("poisson", "identity", RNG.poisson(np.maximum(X, 0)) * 1.0, WEIGHTS),
    "ordered": Model("ordered_logit", "logit", CLASS, WEIGHTS, classes=3),
    "multinomial": Model("multinomial_logit", "logit", CLASS, WEIGHTS, classes=3),
}


def solver_on(cores, model):
    with mock.patch("shapdist.threads.usable_cores", return_value=cores):
        return Solver(TERMS, model, PLAYERS, all_cores=True)


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_the_full_fit_is_the_same_on_any_number_of_cores(model):
    one, three, uncut = solver_on(1, model), solver_on(3, model), Solver(TERMS, model, PLAYERS)
    assert len(cut(three.design, three.table)) == 4
    assert_array_equal(three.beta, one.beta)
    assert_array_equal(three.hessian, one.hessian)
    assert three.full.outcome[0, 0] == uncut.full.outcome[0, 0]
    assert_allclose(three.null_deviance, uncut.null_deviance, rtol=1e-11)
    assert_allclose(three.full.deviance, uncut.full.deviance, rtol=1e-10)


def test_joined_factors_give_the_deviances_of_statsmodels():
    model = MODELS["logit"]
    solver = solver_on(2, model)
    plan = schedule.subtree(Subtree(range(PLAYERS), PLAYERS, 0).members)
    deviances, members = (
        solver.walk(plan, DEVIANCE_TOLERANCE).deviance.reshape(-1),
        plan.members.reshape(-1, PLAYERS),
    )
    columns = [*(pd.get_dummies(codes, drop_first=True) for codes in CODES), X]
    for subset in (0, 21, 42, 72, 127):
        held = [column for column, is_in in zip(columns, members[subset], strict=True) if is_in]
        design = np.column_stack([np.ones(ROWS), *held])
        refit = sm.GLM(model.response, design, sm.families.Binomial(), model.offset, var_weights=WEIGHTS)
        assert deviances[subset] == pytest.approx(refit.fit().deviance, abs=1e-8 * solver.null_deviance)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"family": "gaussian"},
        {"predictors": ["count", "region", "flag"]},
        {"predictors": ["strong", "region"], "interactions": [["strong", "region"]]},
        {"family": "multinomial_logit", "response": "region", "predictors": ["strong", "weak", "count"]},
        {"measure": "heldout_kl"},
    ],
    ids=str,
)
def test_numbers_that_are_centred_in_each_sweep_give_the_same_result(keys):
    near = portfolio(0, rows=1503)
    far = near.assign(strong=near["strong"] + 1e6, weak=near["weak"] * 1e100, count=near["count"] + 2e12)
    copied = analyse(far, **keys).importance
    with mock.patch("shapdist.kernel.design._MOST_COPIED", 0):
        in_place = analyse(far, **keys).importance
    pd.testing.assert_frame_equal(in_place, copied, check_exact=True)
    assert_allclose(in_place["shapley"], analyse(near, **keys).importance["shapley"], atol=1e-8)


def test_a_long_column_far_from_zero_is_held_once():
    year = Term("year", (0,), (X + 2000,))
    with mock.patch("shapdist.kernel.design._MOST_COPIED", ROWS - 1):
        solver = Solver([year], MODELS["multinomial"], 1)
    assert np.shares_memory(solver.table.columns[-1], year.values[0])


def lack_of_memory():
    raise MemoryError


def ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


@pytest.mark.parametrize(("mishap", "error"), [(lack_of_memory, MemoryError), (ctrl_c, KeyboardInterrupt)])
def test_a_mishap_in_a_shared_sweep_reaches_the_caller(mishap, error):
    mishaps, sums_at = [mishap], Workspace.sums_at

    def unlucky(space, beta, mode, *lanes, **output):
        if np.ndim(beta) and not lanes and mishaps:
            mishaps.pop()()
        return sums_at(space, beta, mode, *lanes, **output)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with mock.patch.object(Workspace, "sums_at", unlucky), pytest.raises(error):
            solver_on(1, MODELS["logit"])
    finally:
        signal.signal(signal.SIGINT, before)
