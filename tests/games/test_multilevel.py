"""Long tables, whose sampled orderings have a pilot. The limits are lowered, so that short tables do."""

import pickle

import numpy as np
import pandas as pd
import pytest

import shapdist
from shapdist.analysis.models import prepare
from shapdist.config.schema import Config
from shapdist.games import long_tables
from shapdist.model import pilot
from shapdist.model.compiled.glm import CompiledGlm
from tests.analysis.lakes import as_if_large, policies, write_lake
from tests.games.portfolio import PLAYERS, analyse, correlated, portfolio


@pytest.fixture(autouse=True)
def short_tables_are_long(monkeypatch):
    monkeypatch.setattr(long_tables, "_LONG_ROWS", 3000)
    monkeypatch.setattr(long_tables, "_PILOT_COST", 1)
    monkeypatch.setattr(pilot, "_LEAST_ROWS", 800)


@pytest.fixture(scope="module")
def frame():
    frame = portfolio(0, 5000)
    return frame.assign(
        grade=pd.qcut(frame["score"], 3, labels=False), rate=1 / (1 + np.exp(-frame["score"]))
    )


def scores(result, exact, column="shapley", error="sampling_error"):
    return (result.importance[column] - exact.importance[column]) / result.importance[error]


def test_sampled_values_lie_within_their_stated_errors(frame):
    keys = {"bootstrap": False, "groups": {"first": PLAYERS[:3], "second": PLAYERS[3:5]}, "tolerance": 0.003}
    exact, found = analyse(frame, **keys), []
    for seed in range(10):
        result = analyse(frame, method="sampled", seed=seed, **keys)
        table = result.importance
        assert result.record.orderings < 64
        assert table[["shapley", "owen"]].sum().tolist() == pytest.approx([exact.record.total] * 2, abs=1e-8)
        assert table["sampling_error"].max() <= 0.003 * 1.01 * exact.record.total
        found += [scores(result, exact), scores(result, exact, "owen", "owen_sampling_error")]
    assert (pd.concat(found).abs() > 2).mean() < 0.1
    assert pd.concat(found).std() > 0.4


@pytest.mark.parametrize(
    "keys",
    [
        {"family": "gamma", "measure": "aic"},
        {"family": "gaussian", "link": "log", "response": "cost", "measure": "loglik"},
        {"family": "hurdle_poisson", "measure": "cox_snell"},
        {"family": "beta", "response": "rate"},
        {"family": "ordered_logit", "response": "grade"},
        {"family": "multinomial_logit", "response": "grade"},
        {"family": "binomial", "controls": ["score"], "interactions": [["region", "flag"]]},
    ],
    ids=lambda keys: keys["family"],
)
def test_every_kind_of_model_has_a_pilot_and_intervals(frame, keys):
    keys = keys | {"bootstrap": {"replicates": 200}}
    exact, result = analyse(frame, **keys), analyse(frame, method="sampled", tolerance=0.01, **keys)
    assert result.record.orderings < 64
    assert scores(result, exact).drop("noise").abs().max() < 4
    assert (result.importance["se"] / exact.importance["se"]).between(0.6, 1.6).all()


def test_a_pilot_serves_without_a_quadratic_approximation(frame, monkeypatch):
    monkeypatch.setattr("shapdist.model.gram._MOST_COLUMNS", 0)
    exact = analyse(frame, bootstrap=False)
    result = analyse(frame, method="sampled", tolerance=0.004, bootstrap=False)
    assert result.record.orderings < 64
    assert scores(result, exact).abs().max() < 4


def test_the_replicates_change_no_value_and_fit_no_subset_again(frame, monkeypatch):
    fitted, score = [], CompiledGlm.score

    def counted(self, subsets, *tolerance):
        fitted.append(len(subsets.members))
        return score(self, subsets, *tolerance)

    monkeypatch.setattr(CompiledGlm, "score", counted)
    for method in ("sampled", "exact"):
        plain, without = analyse(frame, method=method, bootstrap=False), sum(fitted)
        result = analyse(frame, method=method, bootstrap={"replicates": 100})
        assert sum(fitted) == 2 * without
        assert result.importance["shapley"].equals(plain.importance["shapley"])
        fitted.clear()


def test_a_shard_of_replicates_is_the_same_in_a_process_that_has_not_fitted_its_subsets(frame):
    config = Config(response="claims", family="poisson", predictors=PLAYERS, method="sampled")
    job = prepare(config, frame).job
    shards = job.plan(None, 0)
    other = pickle.loads(pickle.dumps(job))
    tables = {(shard.table, shard.name): job.evaluate(shard) for shard in shards}
    for shard in shards:
        if shard.table == "replicates" and shard.size:
            assert other.evaluate(shard).equals(tables[shard.table, shard.name])


def test_orderings_of_many_players_are_fitted_one_by_one():
    frame, players = correlated(5, 8000, 37)
    keys = {"response": "y", "family": "binomial", "bootstrap": False}
    result = shapdist.analyze(frame, tolerance=0.01, **keys)
    assert result.record.orderings == 8
    for _, row in result.subsets.iloc[[2, 50, 80, 200]].iterrows():
        held = [name for bit, name in enumerate(players) if row["mask"] >> bit & 1]
        refit = shapdist.analyze(frame, predictors={"all": held}, **keys).record.deviance
        assert row["deviance"] == pytest.approx(refit, abs=1e-8 * result.record.null_deviance)


def test_an_exact_game_too_long_for_replicates_of_every_subset_keeps_its_intervals(frame, monkeypatch):
    every = analyse(frame)
    monkeypatch.setattr(long_tables, "_MOST_SUMMED_IN_FULL", 0)
    some = analyse(frame)
    assert list(some.to_dict()["dominance"]["reproducibility"]) == ["general", "conditional"]
    assert (some.importance["se"] / every.importance["se"]).between(0.8, 1.25).all()


def test_rows_in_partitions_have_a_pilot_from_their_sample(tmp_path):
    lake = write_lake(policies(), tmp_path)
    keys = {"response": "cost", "family": "gamma", "predictors": ["x", "area", "flag", "year", "score"]}
    exact = shapdist.analyze(lake, **keys)
    with as_if_large():
        result = shapdist.analyze(lake, route="partitioned", method="sampled", tolerance=0.005, **keys)
    assert result.record.orderings < 64
    assert scores(result, exact).abs().max() < 4
    assert (result.importance["se"] / exact.importance["se"]).between(0.6, 1.6).all()


def test_dear_orderings_are_few_without_a_pilot_too(monkeypatch):
    monkeypatch.setattr(long_tables, "_DEAR_SECONDS", 0)
    frame, keys = correlated(6, 1000, 12)[0], {"response": "y", "family": "binomial", "bootstrap": False}
    exact = shapdist.analyze(frame, **keys)
    runs = [
        shapdist.analyze(frame, method="sampled", tolerance=0.003, seed=seed, **keys) for seed in range(8)
    ]
    assert max(run.record.orderings for run in runs) < 64
    assert (pd.concat([scores(run, exact) for run in runs]).abs() > 2).mean() < 0.1
