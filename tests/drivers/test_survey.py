"""The coefficients' errors under a survey's design, against svyglm of R's survey 4.1-1."""

import numpy as np
import pytest
from scipy import stats

import shapdist
from benchmarks.designs import survey, with_replicates

JACKKNIFE = {"replicate_weights": {"columns": "rep*", "scale": 2 / 3}}
STRATA = {"sampling_strata": "stratum", "cluster": "unit"}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    rows = survey(rng, "poisson", strata=8, units=3, size=20, uneven=0.5, domain=0.6)
    return with_replicates(rng, rows, "stratified jackknife", calibrated=True)[0]


def model_of(frame, **keys):
    keys = {"response": "y", "family": "poisson", "predictors": ["strong", "area"], "bootstrap": False} | keys
    return shapdist.analyze(frame, sampling_weights="w", inference=True, **keys).to_dict()["model"]


@pytest.mark.parametrize(
    ("keys", "in_all", "in_domain"),
    [
        (STRATA, [0.09905738268, 0.05745115748, 0.1509687198], [0.2235271953, 0.13186855, 0.2093655561]),
        (JACKKNIFE, [0.1004776664, 0.05516267069, 0.1498913952], [0.2664092738, 0.1509674462, 0.2526464629]),
        (
            {"sampling_strata": "stratum"},
            [0.05961855226, 0.05649125262, 0.0630719992],
            [0.1474020727, 0.133410234, 0.1401424896],
        ),
        (
            {"cluster": "3 * stratum + unit"},
            [0.1349370613, 0.05306856303, 0.1497994215],
            [0.2271077835, 0.1240687247, 0.1979279169],
        ),
    ],
)
def test_errors_are_those_of_svyglm_in_all_rows_and_in_a_domain(frame, keys, in_all, in_domain):
    for condition, expected in [(None, in_all), ("in_domain", in_domain)]:
        found = model_of(frame, filter=condition, **keys)["coefficients"].values()
        assert [row["se"] for row in found] == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("keys", "degrees"),
    [(STRATA, 16), (JACKKNIFE, 16), ({"replicate_weights": JACKKNIFE["replicate_weights"] | {"df": 9}}, 9)],
)
def test_tests_have_the_designs_degrees_of_freedom(frame, keys, degrees):
    row = model_of(frame, **keys)["coefficients"]["area"]
    assert row["p"] == pytest.approx(2 * stats.t.sf(abs(row["estimate"] / row["se"]), degrees))


def test_a_replicate_that_loses_a_level_still_gives_finite_errors(frame):
    frame = frame.assign(rare=(frame["stratum"] == 0) & (frame["unit"] == 0) & (frame.index % 2 == 0))
    keys = {"predictors": ["strong", "rare"]}
    refitted, linearised = (
        model_of(frame, **keys | design)["coefficients"] for design in (JACKKNIFE, STRATA)
    )
    assert [row["se"] for row in refitted.values()] == pytest.approx(
        [row["se"] for row in linearised.values()], rel=0.2
    )
