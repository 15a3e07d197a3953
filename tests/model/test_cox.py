import pytest

from tests.model.cohorts import Likelihood, draw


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
