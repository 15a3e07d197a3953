import numpy as np
import pandas as pd
import pytest

import shapdist
from shapdist.config.data_spec import data_spec
from shapdist.config.load import config_from_keys
from shapdist.config.model_spec import fold_spec
from shapdist.data.prepare.samples import prepare_samples
from shapdist.families.catalog import NAMES, family_of
from shapdist.model.folds import fold_shares
from tests.model import refit
from tests.model.draws import Analysis, draw
from tests.model.portfolio import portfolio

FRAME = portfolio(600).astype({"f": "category"})
KEYS = {
    "response": "claims",
    "family": "poisson",
    "link": "log",
    "predictors": ["x", "f"],
    "measure": "heldout_kl",
}


def held_out_deviance(analysis, part, columns, test):
    problem, rows, _ = analysis.problem(part)
    basis, test = refit.basis_of(columns[rows]), test[rows]
    return refit.deviance_at(problem.take(test), basis[test], refit.fit(problem.take(~test), basis[~test]))


def folds_of(analysis):
    config = config_from_keys(analysis.keys)
    return fold_shares(prepare_samples(data_spec(config), analysis.frame)[0], fold_spec(config))


@pytest.mark.parametrize("family", NAMES)
def test_every_family_predicts_as_a_refit_on_the_training_rows(family):
    analysis = draw(5, family, family_of(family).default_link, "duplicated", 2000, 3)
    test = analysis.frame["test"] = np.arange(2000) % 3 == 0
    result = analysis.run(measure="heldout_kl", holdout={"column": "test"})
    for name, own in (result.parts or {None: result}).items():
        controls = analysis.problem(name)[2]
        null = held_out_deviance(analysis, name, np.empty((2000, 0)), test)
        assert own.record.null_deviance == pytest.approx(null, rel=1e-8)
        for row in own.subsets.to_dict("records"):
            players = [player for bit, player in enumerate(result.record.players) if row["mask"] >> bit & 1]
            columns = analysis.design([player for player in players if player in own.record.players])
            expected = held_out_deviance(analysis, name, np.column_stack([controls, columns]), test)
            assert row["deviance"] == pytest.approx(expected, abs=1e-8 * null)


def test_folds_add_up_their_test_deviances():
    analysis = Analysis(FRAME, KEYS | {"holdout": {"folds": 4}, "exposure": "years"})
    folds = [share == 1 for share in folds_of(analysis)]
    assert (np.sum(folds, axis=0) == 1).all()
    null, full = (
        sum(held_out_deviance(analysis, None, analysis.design(players), test) for test in folds)
        for players in ([], ["x", "f"])
    )
    assert analysis.run().total == pytest.approx(1 - full / null, abs=1e-8)


def test_folds_keep_a_cluster_together():
    for share in folds_of(Analysis(FRAME, KEYS | {"cluster": "site"})):
        by_site = pd.Series(share).groupby(FRAME.site)
        assert (by_site.nunique() == 1).all()
        assert by_site.first().sum() == 8


def test_rows_that_stand_for_several_are_split_like_those_rows():
    analysis = Analysis(FRAME, KEYS | {"frequency": "n"})
    held = np.rint(folds_of(analysis)[0] * FRAME.n).astype(int)
    both = [
        FRAME.loc[FRAME.index.repeat(count)].assign(test=test)
        for count, test in ((held, 1), (FRAME.n - held, 0))
    ]
    expected = Analysis(pd.concat(both), KEYS).run(holdout={"column": "test"}).subsets
    found = analysis.run().subsets.query("fold == 0")
    assert found.sort_values("mask").deviance.tolist() == pytest.approx(
        expected.sort_values("mask").deviance.tolist()
    )


@pytest.mark.parametrize("trained", [0, 3])
def test_a_level_that_training_lacks_or_separates_has_the_mean_effect(trained):
    frame = FRAME.assign(test=FRAME.index >= 400, f=FRAME.f.astype(str))
    frame.loc[400 - trained : 404, "f"] = "rare"
    frame.loc[400 - trained : 399, "claims"] = 0
    result = Analysis(frame, KEYS | {"predictors": ["f"]}).run(holdout={"column": "test"})

    known, test = frame[~frame.test & (frame.f != "rare")], frame[frame.test]
    effects = np.log(known.groupby("f").claims.mean())
    problem = Analysis(test, KEYS).problem()[0]
    eta = test.f.map(effects).fillna(known.f.map(effects).mean()).to_numpy()
    assert result.record.deviance == pytest.approx(refit.deviance_at(problem, eta[:, None], np.ones(1)))
    assert any("In 5 test rows" in warning for warning in result.warnings)


@pytest.mark.parametrize("interactions", [[], [["f", "rare"]], [["x", "rare"]]], ids=str)
@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("score", "gaussian"),
        ("event", "binomial"),
        ("claims", "poisson"),
        ("claims", "hurdle_poisson"),
        ("cost", "tweedie"),
        ("grade", "ordered_logit"),
        ("grade", "multinomial_logit"),
    ],
)
def test_folds_survive_rare_levels(response, family, interactions):
    rare = np.maximum(np.arange(600) - 570, 0) ** 0.7 // 1
    frame = FRAME.assign(rare=pd.Categorical(rare), flag=1.0 * (FRAME.index == 3))
    keys = {"response": response, "family": family, "interactions": interactions, "measure": "heldout_kl"}
    result = shapdist.analyze(frame, predictors=["x", "f", "rare", "flag"], bootstrap=False, **keys)
    assert result.importance.loc["rare", "shapley"] < 0
    assert np.isfinite(result.total)


@pytest.mark.parametrize("predictors", [["edge"], ["f", "other"]])
def test_a_response_that_is_really_separated_is_refused(predictors):
    other = pd.Categorical(FRAME.choice % 3)
    # No level is pure, and yet the two factors together foretell every row in which they differ.
    event = np.where(FRAME.f.cat.codes == other.codes, FRAME.event, FRAME.f.cat.codes > other.codes)
    frame = FRAME.assign(event=event, other=other, edge=event + FRAME.years / 3)
    with pytest.raises(shapdist.FitError, match="separate the response"):
        shapdist.analyze(
            frame, response="event", family="binomial", predictors=predictors, measure="heldout_kl"
        )


def test_rare_levels_that_separate_together_move_only_their_own_rows():
    frame = FRAME.assign(test=FRAME.index >= 400, f=FRAME.f.astype(str), other="g" + FRAME.g.astype(str))
    # Level b is pure, and leaves level a with one event to fit.
    frame.loc[:2, ["f", "other", "event"]] = [["a", "g0", 1], ["a", "b", 0], ["west", "b", 0]]
    keys = {
        "response": "event",
        "family": "binomial",
        "predictors": ["f", "other"],
        "holdout": {"column": "test"},
    }
    without = Analysis(frame.iloc[3:], KEYS | keys | {"link": "logit"}).run().record.deviance
    frame.loc[600] = frame.loc[0].to_dict() | {"test": True, "event": 0}
    result = Analysis(frame, KEYS | keys | {"link": "logit"}).run()
    assert 0 < result.record.deviance - without < 4
    assert any("In 1 test row " in warning for warning in result.warnings)
