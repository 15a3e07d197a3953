"""A gap of rows in partitions, or of a model with large factors, is that of the plain route."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from shapdist.kernel import design
from tests.analysis.lakes import both_routes, policies, write_lake
from tests.gaps.books import KINDS, book, gap_of

CLUSTERED = {"exposure": "exposure", "cluster": "hospital"}
CASES = {
    # Most partitions hold one group only, and some hold neither.
    "years": CLUSTERED
    | {"response": "claims", "family": "poisson", "gap": {"between": "year", "levels": [2023, 2016]}},
    "credibility": CLUSTERED
    | {"response": "claims", "family": "poisson", "gap": "year > 2019"}
    | {"predictors": ["x", "credibility(area, variance=0.1)"]},
    "hurdle": CLUSTERED
    | {
        "response": "amount",
        "family": "hurdle_gamma",
        "gap": {"between": "year > 2019", "kind": "predicted"},
    },
    "linear": {"response": "score", "family": "gaussian", "sampling_weights": "weight", "offset": "flag"}
    | {"cluster": "hospital", "gap": {"between": "kind", "levels": ["c", "a"], "kind": "predicted"}},
}


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return write_lake(policies(), tmp_path_factory.mktemp("lake"))


@pytest.mark.parametrize("case", CASES)
def test_the_routes_agree(lake, case):
    partitioned, in_memory = both_routes(lake, **{"predictors": ["x", "area"]} | CASES[case])
    unit = in_memory.gap.value.abs().max()
    assert partitioned.warnings == in_memory.warnings
    assert partitioned.record.gap.rows == in_memory.record.gap.rows
    assert_allclose(partitioned.gap.value, in_memory.gap.value, atol=2e-6 * unit)
    assert_allclose(partitioned.importance.shapley, in_memory.importance.shapley, atol=2e-6 * unit)
    # Both routes resample the same clusters.
    assert_allclose(partitioned.importance.se, in_memory.importance.se, rtol=2e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_large_factors_have_the_same_gap_without_a_packed_hessian(kind):
    frame, rng = book(2500), np.random.default_rng(0)
    for name in ("make", "town"):
        frame[name] = pd.Categorical(rng.integers(105, size=len(frame)))
    keys = {
        "response": "claims",
        "family": "poisson",
        "predictors": ["age", "make", "credibility(town, variance=0.1)"],
    }
    packed = gap_of(frame, kind, **keys).importance
    with mock.patch.object(design, "_SPARSE_COLUMNS", 0):
        sparse = gap_of(frame, kind, **keys).importance
    assert_allclose(sparse.shapley, packed.shapley, atol=2e-6)
    assert_allclose(sparse.se, packed.se, rtol=2e-3)
