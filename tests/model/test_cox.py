import numpy as np
import pytest

from shapdist.config.data_spec import data_spec
from shapdist.config.load import config_from_keys
from shapdist.config.model_spec import model_spec
from shapdist.data.prepare.samples import prepare_samples
from shapdist.model.fitted import fit_full_model
from shapdist.model.parts import parts_of
from tests.model.cohorts import Cohort, Likelihood, draw


def players_of(result, row):
    return [player for bit, player in enumerate(result.record.players) if row["mask"] >> bit & 1]


def assert_matches_refits(cohort):
    result, plain = cohort.run(), cohort.expanded()
    likelihood = Likelihood(plain)
    events = likelihood.events.sum()
    assert result.record.events == pytest.approx(events)
    assert result.record.null_deviance == pytest.approx(likelihood.fit(plain.design([])[:, :0])[0], rel=1e-11)
    for row in result.subsets.to_dict("records"):
        x = plain.design(players_of(result, row))
        assert row["deviance"] == pytest.approx(likelihood.fit(x)[0], abs=1e-8 * events, rel=0), row
        assert row["rank"] == likelihood.basis(x).shape[1], row


@pytest.mark.parametrize("seed", range(20))
def test_every_subset_of_a_random_design_matches_a_refit(seed):
    assert_matches_refits(draw(seed))


@pytest.mark.parametrize("seed", [18, 40, 68])
def test_events_that_are_nearly_in_order_are_fitted_at_their_limit(seed):
    """Their log hazards lie thousands apart, far beyond what exp can hold."""
    assert_matches_refits(draw(seed, rows=18))


def test_more_ties_than_are_summed_one_by_one():
    cohort = draw(1, 60)
    frame = cohort.frame.assign(
        time=np.minimum(np.ceil(cohort.frame.time), 3), count=cohort.frame["count"] ** 2
    )
    assert_matches_refits(Cohort(frame, {"predictors": ["x", "kind"], "frequency": "count"}))


def test_late_entry_keeps_its_digits_where_a_level_dies_first():
    """That level's hazard goes to infinity, and its rows leave the running sums before the others do."""
    frame = draw(2, 80).frame.assign(start=0.0)
    frame.loc[:9, "kind"], frame.loc[:9, "died"] = "first", True
    frame.loc[:9, "time"] = frame.time[10:].median() + np.arange(1, 11) * 1e-6
    frame.loc[:9, "start"] = frame.time[10:].median()
    assert_matches_refits(Cohort(frame, {"predictors": ["x", "kind", "year"], "entry": "start"}))


@pytest.mark.parametrize("seed", [0, 7])
def test_held_out_fit_is_the_test_rows_own_partial_likelihood(seed):
    cohort = draw(seed, 200).expanded()
    test = cohort.frame["test"] = np.arange(len(cohort.frame)) % 3 == 0
    keys = {key: value for key, value in cohort.keys.items() if key in ("entry", "strata", "ties", "offset")}
    cohort = Cohort(cohort.frame, keys | {"predictors": ["x", "year", "flag"]})
    result = cohort.run(measure="heldout_kl", holdout={"column": "test"})
    trained, tested = Likelihood(cohort.take(~test)), Likelihood(cohort.take(test))
    expected = {}
    for row in result.subsets.to_dict("records"):
        x = cohort.design(players_of(result, row))
        expected[row["mask"]] = tested.at(x[test], trained.fit(x[~test])[1])[0]
        assert row["deviance"] == pytest.approx(expected[row["mask"]], abs=1e-6)
    assert result.total == pytest.approx(-np.expm1((expected[7] - expected[0]) / tested.events.sum()))


def test_a_rows_part_of_the_loss_is_the_derivative_in_its_weight():
    cohort = draw(3, 40)
    keys = {
        "response": "time",
        "event": "died",
        "family": "cox",
        "predictors": ["x", "flag"],
        "ties": "breslow",
    }
    config = config_from_keys(keys | {"entry": "start", "strata": "site", "sampling_weights": "w"})
    (part,) = parts_of(prepare_samples(data_spec(config), cohort.frame)[0], model_spec(config))
    fitted = fit_full_model(part, model_spec(config)).refined().backend
    parts = fitted.rows.bucket_sums(fitted.full, np.arange(40, dtype=np.uint16), 40).losses[0]
    for row in range(0, 40, 4):
        up, down = (
            fitted.reweighted(part.model.weights * (1 + step * (np.arange(40) == row))).deviance
            for step in (1e-4, -1e-4)
        )
        assert parts[row] == pytest.approx((up - down) / 4e-4, abs=1e-6)


def test_sampled_orderings_agree_with_all_subsets():
    cohort = draw(4, 300)
    exact, sampled = cohort.run().importance, cohort.run(method="sampled", tolerance=0.01).importance
    assert (abs(sampled.shapley - exact.shapley) <= 4 * sampled.sampling_error + 1e-9).all()


def test_a_column_that_is_constant_within_strata_has_a_value_and_an_interval_of_0():
    frame = draw(128, 300).frame.assign(twin=lambda frame: 0.1 + 0.7 * frame.site)
    result = Cohort(frame, {"predictors": ["x", "kind", "twin"], "strata": "site"}).run(bootstrap=50)
    assert result.importance.loc["twin", ["shapley", "lower", "upper"]].tolist() == pytest.approx(
        [0] * 3, abs=1e-6
    )
    assert any("aliased" in warning for warning in result.warnings)
