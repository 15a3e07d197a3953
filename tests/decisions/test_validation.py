"""Validation agrees with plain computations on the test rows, on both routes."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import shapdist
from shapdist.decisions import ranking
from shapdist.families.model import Model
from shapdist.families.survival.follow_up import FollowUp
from tests.analysis.lakes import as_if_large, policies, write_lake

LATER = {"measure": "heldout_kl", "holdout": {"column": "year > 2021"}, "predictors": ["x", "kind"]}
CLAIMS = {"response": "claims", "family": "poisson", "exposure": "exposure"}


@pytest.fixture(scope="module")
def frame():
    return policies(2000)


def test_concordance_counts_the_pairs_at_risk():
    rng = np.random.default_rng(0)
    entry, eta, strata = rng.integers(4, size=(3, 200))
    time, events, weights = entry + rng.integers(1, 6, 200), rng.random(200) < 0.6, rng.random(200)
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & ~events)
    pairs = (
        np.outer(weights * events, weights) * outlasts * (entry < time[:, None]) * (strata == strata[:, None])
    )
    model = Model(
        "cox", "log", events * 1.0, weights, follow_up=FollowUp(time, entry, strata, "efron", False)
    )
    expected = np.average((1 + np.sign(eta[:, None] - eta)) / 2, weights=pairs)
    assert ranking.concordance(model, eta) == pytest.approx(expected)


def test_the_ginis_slopes_are_its_derivatives():
    sums, change = np.random.default_rng(0).random((2, 2, 9))
    moved = ranking.gini(*sums + 1e-7 * change) - ranking.gini(*sums)
    assert (ranking.gini_slopes(*sums) * change).sum() == pytest.approx(moved / 1e-7, rel=1e-4)


def test_auc_lift_and_rebasing_follow_from_a_plain_fit(frame):
    rows = frame.assign(event=frame.event * 1)
    test, keys = rows[rows.year > 2021], LATER | {"response": "event", "family": "binomial"}
    chances = smf.logit("event ~ x + kind", rows[rows.year <= 2021]).fit(disp=0).predict(test).to_numpy()
    result = shapdist.analyze(rows, **keys | {"holdout": {"column": "year > 2021", "rebase": True}})
    found, is_event = result.validation.value, test.event.to_numpy() > 0
    assert found.auc == pytest.approx((chances[is_event, None] > chances[~is_event]).mean())
    assert found.actual_over_expected == pytest.approx(is_event.sum() / chances.sum())
    highest = is_event[np.argsort(chances)[-len(test) // 10 :]].mean()
    assert result.lift.actual["lift", 10] == pytest.approx(highest, abs=0.02)
    assert result.lift.predicted["double_lift"].mean() == pytest.approx(chances.mean())

    def deviance(offset):
        return sm.GLM(test.event, np.ones(len(test)), sm.families.Binomial(), offset=offset).fit().deviance

    assert result.total == pytest.approx(1 - deviance(np.log(chances / (1 - chances))) / deviance(None))
    assert result.importance.gini_lost_lower["x"] > 0
    assert "Double lift" in result.to_html()


def test_a_frequency_is_that_many_rows(frame):
    keys = LATER | CLAIMS | {"family": "negative_binomial", "theta": 2, "predictors": ["area", "kind"]}
    counted = shapdist.analyze(frame, frequency="count", **keys)
    repeated = shapdist.analyze(frame.loc[frame.index.repeat(frame["count"])], **keys)
    assert counted.lift.to_numpy() == pytest.approx(repeated.lift.to_numpy())
    ours, theirs = (each.importance.filter(like="gini_lost").sort_index() for each in (counted, repeated))
    assert list(ours.gini_lost) == pytest.approx(list(theirs.gini_lost))
    assert list(ours.gini_lost_upper - ours.gini_lost) == pytest.approx(
        list(theirs.gini_lost_upper - theirs.gini_lost), rel=0.15
    )


def test_the_routes_agree(frame, tmp_path):
    keys = LATER | CLAIMS | {"holdout": {"column": "year > 2019", "rebase": True}}
    with as_if_large(1000):
        partitioned = shapdist.analyze(write_lake(frame, tmp_path), route="partitioned", **keys)
    in_memory = shapdist.analyze(frame, **keys)
    assert partitioned.total == pytest.approx(in_memory.total, abs=1e-7)
    assert list(partitioned.validation.value) == pytest.approx(list(in_memory.validation.value), abs=1e-3)
    ours, theirs = (each.importance.gini_lost_upper["x"] for each in (partitioned, in_memory))
    assert ours == pytest.approx(theirs, rel=0.05)


@pytest.mark.parametrize(
    ("keys", "figures"),
    [
        ({"response": "cost", "family": "gamma", "link": "inverse"}, {"gini", "actual_over_expected"}),
        ({"response": "score - 1000", "family": "gaussian"}, set()),
        ({"response": "1 / cost", "family": "cox", "event": "event"}, {"concordance"}),
    ],
)
def test_each_response_gets_the_figures_that_suit_it(frame, keys, figures):
    keys = keys | {"predictors": ["cut(x, [-1, 0, 1])"], "measure": "heldout_kl", "holdout": {"folds": 2}}
    found = shapdist.analyze(frame, **keys).to_dict()["validation"]
    assert {key for key in found if "lift" not in key and "baseline" not in key} == figures
    assert all(found[key] > found.get(f"baseline_{key}", 0.9) for key in figures)


def test_rebasing_needs_one_intercept(frame):
    with pytest.raises(shapdist.InputError, match="rebase refits one intercept"):
        shapdist.analyze(
            frame, response="grade", family="ordered_logit", **LATER | {"holdout": {"rebase": True}}
        )
