import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.designs import survey, with_replicates
from shapdist.data.design import ReplicateWeights
from shapdist.data.prepare.hidden_units import hidden_units
from tests.data.samples import refusal, sample

KEYS = {"response": "y", "family": "gaussian", "sampling_weights": "w", "predictors": ["strong"]}
STRATA = KEYS | {"sampling_strata": "stratum", "cluster": "unit"}


def fay(**keys):
    return KEYS | {"replicate_weights": {"columns": "rep*", "method": "fay", "rho": 0.3} | keys}


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return with_replicates(rng, survey(rng, "gaussian", strata=6, size=4), "fay")[0]


def test_units_without_rows_stay_in_the_design(frame):
    frame.loc[(frame["stratum"] == 1) & (frame["unit"] == 0), "y"] = np.nan
    frame.loc[(frame["stratum"] == 2) & (frame["unit"] == 0), "w"] = 0
    found = sample(frame, **STRATA, filter="stratum > 0 or unit == 1")
    assert found.design.units.tolist() == [2] * 6
    assert len(np.unique(found.cluster)) == 9
    assert not any("stratum of one unit" in warning for warning in found.warnings)


def test_a_stratum_of_one_unit_is_joined_to_its_neighbour(frame):
    found = sample(frame[~frame["stratum"].isin([1, 5]) | (frame["unit"] == 0)], **STRATA)
    assert found.design.units.tolist() == [2, 3, 2, 3]
    assert '2 values of sampling_strata: "1", "5"' in found.warnings[0]


def test_stacked_rows_are_one_unit_within_their_stratum(frame):
    wide = frame.assign(y_a=frame["y"], y_b=frame["weak"]).drop(columns="y")
    stack = {"over": ["a", "b"], "columns": {"y": "y_{}"}}
    assert sample(wide, **STRATA | {"cluster": None}, stack=stack).design.units.tolist() == [8] * 6


def test_the_columns_of_a_design_are_no_default_predictors(frame):
    columns = frame.filter(regex="^(y|strong|w|rep.*)$")
    assert sample(columns, **fay() | {"predictors": None}).players == ("strong",)
    assert sample(columns, **fay() | {"predictors": ["*r*"]}).players == ("strong",)


def test_replicates_may_be_weights_on_any_scale_or_factors_or_flags(frame):
    def changes(replicates):
        design = sample(frame.assign(**replicates), **fay()).design
        return design.changes[design.patterns]

    given = frame.filter(like="rep")
    factors = given.div(frame["w"], axis=0)
    for other in (given, 1000 * given, factors, 1 * (factors > 1)):
        assert_allclose(changes(other), factors - 1, atol=1e-12)


def test_a_method_that_does_not_fit_the_weights_gets_a_warning(frame):
    assert not sample(frame, **fay()).warnings
    assert "0.49 times its variance" in sample(frame, **fay(method="brr", rho=None)).warnings[0]


def test_thousands_of_units_are_told_by_the_replicates_that_leave_them_out():
    rng = np.random.default_rng(1)
    units = np.repeat(np.arange(5000), 2)
    changes = rng.poisson(size=(5000, 60))[units] * rng.uniform(0.9, 1.1, (len(units), 60)) - 1
    assert (hidden_units(ReplicateWeights(np.arange(len(units)), changes, np.ones(60))) == units).all()
    assert hidden_units(ReplicateWeights(np.arange(5000), changes[::2], np.ones(60))) is None


def test_replicates_of_another_weight_are_refused():
    rng = np.random.default_rng(2)
    frame = with_replicates(rng, survey(rng, "gaussian", strata=40, size=4), "fay")[0]
    frame["w"] *= rng.lognormal(0, 0.4, len(frame))
    assert "replicate another one" in refusal(frame, **fay())


def test_a_gap_is_refused_only_in_a_row_that_is_analysed(frame):
    frame.loc[9, "rep3"] = np.nan
    assert 'replicate_weights: "rep3" is missing in data row 10' in refusal(frame, **fay())
    assert sample(frame, **fay(), filter="stratum != 1").rows == 40


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (fay(columns="wt*"), 'replicate_weights: no column matches "wt*"'),
        (fay(columns="rep1"), "names 1 column"),
        (fay(columns=["rep1", "word"]), '"word" needs numbers'),
        (fay(columns=["rep1", "endless"]), '"endless" is infinite'),
        (fay(columns=["rep1", "1 * rep1"]), "the columns are all the same"),
        (fay(rho=None), "fay needs rho"),
        (fay(method="brr"), "rho belongs to method: fay"),
        (fay(method=None, rho=None), "needs a method"),
        (fay(scale=[1, 2]), "scale has 2 numbers for 8 columns"),
        (fay() | {"sampling_weights": None}, "needs sampling_weights"),
        (fay() | {"cluster": "unit"}, "cluster: cannot be used with replicate_weights"),
        (fay() | {"bootstrap": {"refit": True}}, "Leave out refit"),
        (
            STRATA | {"filter": "unit < 9", "cluster": "0 * unit", "sampling_strata": "word"},
            "same in every row",
        ),
    ],
)
def test_a_wrong_design_is_refused(frame, keys, message):
    assert message in refusal(frame.assign(word="a", endless=np.inf), **keys)
