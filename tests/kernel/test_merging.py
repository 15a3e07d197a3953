"""Merging rows changes the work, and no deviance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shapdist.data.sample import Term
from shapdist.kernel import schedule
from shapdist.kernel.design import Design
from shapdist.kernel.model import Model
from shapdist.kernel.solver import Solver


@pytest.mark.parametrize("levels", [(2, 3, 4, 5, 6), (2, 3, 40, 90, 300, 7)])
@pytest.mark.parametrize("family", ["poisson", "binomial", "ordered_logit"])
def test_merged_rows_give_the_deviances_of_the_rows_as_they_are(family, levels):
    rng, rows = np.random.default_rng(0), 90_001
    codes = [np.minimum(rng.geometric(min(4 / size, 0.6), rows), size) - 1 for size in levels]
    terms = [Term("f", (i,), codes=codes[i], levels=("",) * size) for i, size in enumerate(levels)]
    terms[1] = Term("x", (1,), (codes[1] * 0.5,))
    eta = sum(rng.normal(0, 0.3, size)[column] for size, column in zip(levels, codes, strict=True))
    y = np.digitize(eta + rng.logistic(size=rows), [0] if family == "binomial" else [0, 1]) * 1.0
    link, classes = "log" if family == "poisson" else "logit", 3 * (family == "ordered_logit")
    model = Model(family, link, y, rng.uniform(0.5, 2, rows), 0.1 * codes[0], classes=classes)
    players = len(levels)
    merging, plain = Solver(terms, model, players), Design(terms, model.absorbed()[0])
    plain.radices[:] = 0
    assert len(merging.table) < rows or players == 6
    plan = schedule.subtree(schedule.subtree_masks(range(players), players, 0), players)
    expected = Solver(terms, model, players, design=plain).walk(plan).deviance
    assert_allclose(merging.walk(plan).deviance, expected, rtol=0, atol=1e-8 * merging.null_deviance)
