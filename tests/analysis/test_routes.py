"""The partitioned route gives what the rows in memory give."""

from unittest import mock

import numpy as np
import pytest

import shapdist
from shapdist.analysis import models, routes
from shapdist.errors import NeedsAllRows
from shapdist.inference import shuffling
from shapdist.model.compiled import wide
from shapdist.model.compiled.surrogate import Surrogate
from tests.analysis.lakes import PLAYERS, as_if_large, both_routes, policies, write_lake

CLAIMS = {"response": "claims", "family": "poisson", "exposure": "exposure"}
CASES = {
    "poisson": CLAIMS,
    "controls and interactions": CLAIMS
    | {
        "controls": ["year"],
        "predictors": ["x", "area", "kind"],
        "interactions": [["x", "kind"], ["area", "kind"]],
    },
    "clusters": CLAIMS | {"cluster": "hospital", "filter": "kind != 'c'"},
    "frequency": CLAIMS | {"frequency": "count", "measure": "mcfadden"},
    "sampling weights": {"response": "event", "family": "binomial", "sampling_weights": "weight"},
    "trials": {"response": "successes", "family": "binomial", "trials": "trials", "link": "cloglog"},
    "linear": {"response": "score", "family": "gaussian", "weights": "weight", "measure": "bic"},
    "gamma": {"response": "cost", "family": "gamma", "measure": "lr"},
    "not convex": {"response": "cost", "family": "inverse_gaussian"},
    "bounded": {"response": "visits", "family": "poisson", "link": "identity"},
    "negative binomial": CLAIMS | {"family": "negative_binomial"},
    "tweedie": {
        "response": "amount",
        "family": "tweedie",
        "exposure": "exposure",
        "predictors": ["x", "area"],
    },
    "beta": {"response": "share", "family": "beta", "predictors": ["x", "area"]},
    "truncated": {"response": "visits", "family": "truncated_poisson", "saturated": "observed"},
    "hurdle": {"response": "amount", "family": "hurdle_gamma", "exposure": "exposure"},
    "ordered": {"response": "grade", "family": "ordered_logit"},
    "multinomial": {"response": "grade", "family": "multinomial_logit", "predictors": ["x", "kind", "noise"]},
    "separated number": CLAIMS | {"predictors": ["x", "kind", "1 * (area == 'area 12')"]},
    "test rows": CLAIMS | {"measure": "heldout_kl", "holdout": {"column": "year > 2022"}},
    "folds": CLAIMS | {"measure": "heldout_kl", "holdout": {"folds": 2}, "frequency": "count"},
    "folds of clusters": {
        "response": "event",
        "family": "binomial",
        "measure": "heldout_kl",
        "holdout": {"folds": 2},
        "cluster": "hospital",
    },
}


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return write_lake(policies(), tmp_path_factory.mktemp("lake"))


@pytest.mark.parametrize("case", CASES)
def test_the_routes_agree(lake, case):
    partitioned, in_memory = both_routes(lake, **CASES[case])
    found, expected = partitioned.to_dict(), in_memory.to_dict()
    assert found.keys() == expected.keys()
    for key in ("rows", "rows_read", "rows_filtered", "rows_test", "warnings", "power"):
        assert found.get(key) == expected.get(key)
    assert found["total"] == pytest.approx(expected["total"], rel=1e-6)

    ours, theirs = partitioned.subsets, in_memory.subsets
    order = [name for name in ("part", "fold", "mask") if name in ours]
    ours, theirs = (table.sort_values(order, ignore_index=True) for table in (ours, theirs))
    assert ours.drop(columns="deviance").equals(theirs.drop(columns="deviance"))
    # The accuracy is a share of the likelihood's own null deviance, whatever the fits are measured from.
    unit = theirs.deviance.max()
    if "saturated" in CASES[case]:
        keys = CASES[case] | {"saturated": "likelihood", "predictors": ["x"], "bootstrap": False}
        unit = shapdist.analyze(lake, **keys).to_dict()["null_deviance"]
    assert np.abs(ours.deviance - theirs.deviance).max() < 1e-8 * unit

    ours, theirs = partitioned.importance, in_memory.importance
    assert list(ours) == list(theirs)
    is_clear = theirs.shapley > 3 * theirs.se
    assert ours.se[is_clear].to_numpy() == pytest.approx(theirs.se[is_clear].to_numpy(), rel=0.15)
    if "corrected" in ours:
        chance = (theirs.shapley - theirs.corrected).abs()
        assert ((ours.corrected - theirs.corrected).abs() <= 0.25 * chance + 0.01 * theirs.se).all()


@pytest.mark.parametrize("keys", [CLAIMS, {"response": "cost", "family": "gamma", "method": "sampled"}])
def test_a_wide_model_is_fitted_without_hessians(lake, keys, monkeypatch):
    monkeypatch.setattr(wide, "_LEAST_CELLS", 0)
    with mock.patch.object(wide.optimize, "minimize", wraps=wide.optimize.minimize) as minimize:
        results = both_routes(lake, bootstrap=False, tolerance=0.5, **keys)
    assert minimize.called
    ours, theirs = (result.subsets.groupby("mask")[["deviance", "rank"]].max() for result in results)
    assert ours["rank"].equals(theirs["rank"])
    assert np.abs(ours.deviance - theirs.deviance).max() < 1e-8 * theirs.deviance.max()


def test_replicates_on_orderings_take_the_fits_of_the_exact_run(lake, monkeypatch):
    monkeypatch.setattr(models, "has_room_in_full", lambda *size: False)
    with mock.patch.object(Surrogate, "start", autospec=True, side_effect=Surrogate.start) as start:
        ours, theirs = (result.importance for result in both_routes(lake, **CLAIMS))
    assert start.call_count == 2 ** len(PLAYERS) / 8
    assert ours.se["x"] == pytest.approx(theirs.se["x"], rel=0.15)


def test_sparse_levels_are_shuffled_on_both_routes(lake):
    keys = {"response": "cost > 2500", "family": "binomial", "predictors": ["x", "C(hospital)"]}
    with mock.patch.object(shuffling, "shuffled_gain", wraps=shuffling.shuffled_gain) as shuffled_gain:
        results = both_routes(lake, **keys)
    assert shuffled_gain.call_count == 2
    ours, theirs = (result.importance.loc["C(hospital)"] for result in results)
    assert ours.shapley - ours.corrected == pytest.approx(theirs.shapley - theirs.corrected, rel=0.15)


def test_the_size_chooses_the_route(lake):
    config = shapdist.config.load.config_from_keys({"data": str(lake), "predictors": PLAYERS} | CLAIMS)
    assert routes.lake_of(config, None) is None
    with mock.patch.object(routes, "MOST_BYTES_IN_MEMORY", 500_000):
        assert routes.lake_of(config, None).rows == 12_000


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"missing": "impute"}, "missing: impute"),
        ({"outliers": 0.01}, "outliers"),
        ({"predictions": True}, "predictions as a frame"),
        ({"bootstrap": {"refit": True}}, "refit"),
        ({"response": "cost", "family": "cox", "event": "event", "exposure": None}, "cox"),
    ],
)
def test_what_needs_all_rows_is_refused_unless_they_fit(lake, keys, named):
    keys = CLAIMS | {"predictors": ["x"]} | keys
    with pytest.raises(shapdist.InputError, match=f"{named}.*needs all rows"):
        shapdist.analyze(lake, route="partitioned", **keys)


def test_rows_that_fall_back_to_memory_keep_their_folds(lake):
    keys = CLAIMS | {"predictors": ["x", "kind"], "measure": "heldout_kl", "holdout": {"folds": 2}}
    with as_if_large(), mock.patch.object(routes, "MOST_BYTES_IN_MEMORY", 0):
        partitioned = shapdist.analyze(lake, bootstrap=False, **keys)
        with mock.patch.object(routes, "refuse_unbounded", side_effect=NeedsAllRows):
            in_memory = shapdist.analyze(lake, bootstrap=False, **keys)
    assert in_memory.to_dict()["total"] == pytest.approx(partitioned.to_dict()["total"], abs=1e-8)


def test_a_frame_has_no_partitions():
    with pytest.raises(shapdist.InputError, match="needs a Parquet file"):
        shapdist.analyze(policies(100), route="partitioned", predictors=["x"], **CLAIMS)
