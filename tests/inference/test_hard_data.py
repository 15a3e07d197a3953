"""Verdicts on hospitals, rare flags, rating cells and heavy tails. The long simulations are benchmarks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shapdist
from benchmarks import populations
from benchmarks.coverage import SETTINGS, analysed
from benchmarks.populations import setting


def sampled(name, samples, **keys):
    """The players' rows and the total's, over seeded samples of a setting or of one that is named."""
    chosen, rows = SETTINGS[name] if isinstance(name, str) else name, []
    for seed in range(samples):
        frame = chosen.frame(np.random.default_rng(seed))
        content = analysed(chosen, frame, seed=seed, bootstrap={"replicates": 200}, **keys)
        own = content["importance"] | {"total": content["bootstrap"].get("total", {})}
        rows += [row | {"player": player} for player, row in own.items()]
    return pd.DataFrame(rows).set_index("player").astype(float)


def alarms(found, prefix="idle"):
    idle = found[found.index.str.startswith(prefix)]
    return ((idle["above_noise"] == 1) | (idle["lower"] > 0)).mean()


def coverage(rows, truth):
    return ((rows["lower"] <= truth) & (truth <= rows["upper"])).mean()


@pytest.mark.parametrize("name", ["hospital as control", "idle hospital as player"])
def test_a_cluster_that_is_also_a_term_hides_no_signal(name):
    found = sampled(name, 10)
    assert (found.loc["strong", "noise_p"] < 1e-6).all()
    assert ((found["shapley"] - found["corrected"]).abs().dropna() < 0.01).all()
    assert alarms(found) < 0.2


def test_a_real_factor_keeps_its_value_beside_a_strong_player_of_the_clusters():
    rng, hospital = np.random.default_rng(0), np.repeat(np.arange(30), 300)
    ward, wage = rng.integers(20, size=9000), rng.normal(size=30)[hospital]
    frame = pd.DataFrame({"hospital": hospital, "wage": wage, "ward": pd.Categorical(ward)})
    frame["y"] = wage + np.linspace(-0.3, 0.3, 20)[ward] + rng.normal(size=9000)
    ward = analysed(setting(populations.plain, "gaussian"), frame, cluster="hospital")["importance"]["ward"]
    assert ward["above_noise"]
    assert ward["corrected"] == pytest.approx(np.linspace(-0.3, 0.3, 20).var() / frame["y"].var(), rel=0.3)


def test_a_player_of_the_clusters_is_covered_beside_many_controls_of_theirs():
    hospital, found = np.repeat(np.arange(40), 20), []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(40, 19))[hospital]).add_prefix("c").assign(hospital=hospital)
        frame["y"] = 0.7 * frame.c0 + 0.5 * rng.normal(size=40)[hospital] + rng.normal(size=800)
        keys = {"predictors": ["c0"], "controls": list(frame)[1:19], "cluster": "hospital"}
        result = shapdist.analyze(
            frame, response="y", family="gaussian", bootstrap={"replicates": 200}, **keys
        )
        found.append(result.importance)
    assert coverage(pd.concat(found), 0.49 / 1.74) >= 0.85


def test_rating_cells_gain_by_chance_what_their_counts_vary():
    chosen = SETTINGS["48 cells"]
    content = analysed(chosen, chosen.frame(np.random.default_rng(0)))
    strong = content["importance"]["strong"]
    assert "fixed grid" in content["bootstrap"]["note"]
    assert strong["noise_p"] < 1e-10
    assert (strong["shapley"] - strong["corrected"]) * content["null_deviance"] == pytest.approx(5, rel=0.5)
    assert alarms(sampled("48 cells", 40)) < 0.13


def test_a_sample_of_policies_is_no_grid():
    chosen = SETTINGS["postcodes on rare claims"]
    assert "note" not in analysed(chosen, chosen.frame(np.random.default_rng(0)))["bootstrap"]


def test_a_rare_flag_without_events_is_no_evidence():
    chosen = SETTINGS["flags on 3% events"]
    frame = chosen.frame(np.random.default_rng(0))
    frame["y"] *= 1 - frame["idle_flag"] * (frame["idle_flag"].cumsum() <= 25)
    frame["idle_flag"] *= frame["idle_flag"].cumsum() <= 25
    flag = analysed(chosen, frame)["importance"]["idle_flag"]
    assert flag["shapley"] > 0 == flag["lower"]
    assert flag["noise_p"] > 0.1


@pytest.mark.parametrize(
    "name",
    ["flags on costs", "60 unequal hospitals", "five imputations, binary", "one imputation", "20% outliers"],
)
def test_idle_players_seldom_pass(name):
    found = sampled(name, 30)
    assert alarms(found) < 0.1
    assert found.loc["strong", "above_noise"].all()


def test_three_clusters_give_neither_an_interval_nor_a_test():
    chosen = setting(populations.hospitals, "gaussian", {"cluster": "hospital"}, count=3, size=300)
    content = analysed(chosen, chosen.frame(np.random.default_rng(0)), predictors=["strong", "wage"])
    assert "3 clusters" in content["bootstrap"]["withheld"]
    assert "controls" in content["bootstrap"]["withheld"]
    assert not {"lower", "noise_p", "above_noise"} & content["importance"]["wage"].keys()


def test_a_short_panel_is_covered():
    found, variance = sampled("4 rows a level", 80), 0.36 + 0.0225 + 0.49 + 1
    assert coverage(found.loc["strong"], 0.36 / variance) >= 0.9
    assert found.loc["strong", "corrected"].mean() == pytest.approx(0.36 / variance, rel=0.03)


def test_one_costly_patient_leaves_a_two_part_value_within_its_interval():
    chosen = SETTINGS["two-part costs"]
    frame = chosen.frame(np.random.default_rng(0))
    before = analysed(chosen, frame)["importance"]["weak"]
    frame.loc[frame["y"].idxmax(), "y"] *= 5
    after = analysed(chosen, frame)["importance"]["weak"]
    assert before["lower"] < after["corrected"] < before["upper"]


def test_a_linear_model_of_heavy_costs_has_intervals_of_shares_alone():
    chosen = SETTINGS["linear, tail 1.5"]
    content = analysed(chosen, chosen.frame(np.random.default_rng(0)))
    assert "gamma" in content["bootstrap"]["values_withheld"]
    assert content["importance"]["strong"].keys() & {"lower", "share_lower"} == {"share_lower"}


def test_a_drifting_column_seldom_seems_useful_in_a_later_year():
    assert alarms(sampled("a later year, linear", 60)) < 0.1


def test_the_order_of_the_classes_changes_no_interval():
    chosen = SETTINGS["three classes"]
    frame = chosen.frame(np.random.default_rng(0))
    first, second = (
        pd.DataFrame(analysed(chosen, frame, levels=levels)["importance"]).loc[["se", "upper"]].astype(float)
        for levels in (["0", "1", "2"], ["2", "0", "1"])
    )
    assert_allclose(first, second, rtol=1e-3)


def test_a_class_of_nine_rows_is_too_rare():
    chosen = SETTINGS["three classes"]
    frame = chosen.frame(np.random.default_rng(0))
    frame.loc[:8, "y"] = 3
    assert "occurs 9 times" in analysed(chosen, frame)["bootstrap"]["withheld"]


def test_the_leader_of_many_near_equals_may_rank_first():
    chosen = setting(
        populations.many, "gaussian", {"method": "sampled", "tolerance": 0.01}, players=30, rows=1000
    )
    assert (sampled(chosen, 15).loc["strong", "rank_lower"] == 1).mean() > 0.9


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_the_errors_of_forty_rows_are_near_the_true_spread(family):
    chosen = setting(populations.costs, family, rows=40, tail=0.1 if family == "gaussian" else 0.8)
    strong = sampled(chosen, 100).loc["strong"]
    assert strong["se"].median() == pytest.approx(strong["corrected"].std(), rel=0.3)
