"""The partitions of a lake hold what its rows in memory do, with the same warnings and errors."""

import numpy as np
import pytest

from shapdist import InputError
from tests.data.lakes import assert_as_in_memory, assert_refused_as_in_memory, policies, with_gaps, write_lake


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    frame = policies()
    gapped = with_gaps(frame, ["claims", "age", "region", "cover", "value", "exposure"])
    frame = frame.join(gapped[["claims", "age", "region", "cover", "value", "exposure"]].add_prefix("some_"))
    frame["weight"] = np.where(frame.index % 97 == 50, 0, frame["grade"] + 1)
    frame["idle"] = frame["exposure"].mask((frame["claims"] == 0) & (frame.index % 7 == 3), 0)
    frame["owed"] = frame["value"].mask(frame.index % 200 == 170, -1)
    frame["size"] = frame["value"].mask(frame["claims"] == 0)
    frame["nearly"] = frame["claims"].astype(float).mask(frame.index % 250 == 222, 1.5)
    frame["huge"] = frame["value"].mask(frame.index % 250 == 111, np.inf)
    return write_lake(tmp_path_factory.mktemp("lake"), frame)


@pytest.mark.parametrize(
    "keys",
    [
        {"predictors": ["age", "value", "region", "cover", "urban", "year", "start"], "exposure": "exposure"},
        {"cluster": "holder", "by": "region", "predictors": ["age", "cover"], "weights": "weight"},
        {"cluster": "region", "by": "cut(age, [30, 60])", "frequency": "weight", "offset": "log(exposure)"},
        {"filter": "year >= 2022 and region != 'South'", "by": "year", "controls": ["C(year)"]},
        {"filter": "some_age > 40 or some_region in ['Aland', 'Nowhere']"},
        {"filter": "region == 'north'", "labels": {"age": "Age"}, "groups": {"who": ["age", "cover"]}},
        {"response": "grade", "family": "ordered_logit"},
        {"response": "region", "family": "multinomial_logit", "predictors": ["age", "C(grade)"]},
        {
            "response": "cover",
            "family": "ordered_logit",
            "levels": ["full", "part", "none"],
            "predictors": ["age"],
        },
        {"response": "claims > 0", "family": "binomial", "sampling_weights": "value"},
        {"response": "claims", "family": "binomial", "trials": "claims + grade"},
        {"response": "some_claims", "predictors": ["some_age", "some_region"], "exposure": "idle"},
        {"predictors": ["some_region", "some_cover", "C(some_age)"], "missing": "category"},
        {"predictors": ["log(value)", "cut(value, [1, 50, 1e9])", "C(start)", "age > 88"]},
        {
            "predictors": ["age", "region", "C(grade)", "urban"],
            "interactions": [["region", "C(grade)", "urban"], ["age", "region"]],
        },
        {"predictors": ["bs(value, df=7)", "cr(exposure, df=4)", "poly(value, 4)", "bs(age, 5, degree=2)"]},
        {"predictors": ["bs(age, knots=[19, 88])", "cr(age, 5)", "poly(grade, 3)"], "filter": "year > 2020"},
        {
            "predictors": {"a": "bs(log(some_value), df=5)", "b": "some_age", "c": "poly(some_exposure, 2)"},
            "interactions": [["a", "b"]],
            "missing": "category",
        },
        {"measure": "heldout_kl", "holdout": {"column": "year == 2023"}},
        {"family": "hurdle_poisson", "zero_predictors": ["age", "urban"]},
    ],
    ids=str,
)
def test_the_pieces_are_the_rows_in_memory(lake, keys):
    assert_as_in_memory(lake, **keys)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"weights": "owed"}, "is negative in 3 rows, from data row 171"),
        ({"exposure": "weight"}, "is 0 in"),
        ({"response": "nearly", "family": "hurdle_poisson"}, "a fraction in 2 rows, from data row 223"),
        ({"response": "owed", "family": "gamma"}, "negative in 3 rows"),
        ({"response": "claims", "family": "binomial", "trials": "grade + 1"}, "above"),
        ({"predictors": ["huge"], "filter": "year > 2020"}, "is infinite in data row 362"),
        ({"predictors": ["log(grade)"]}, "is not finite in 2 rows, from data row 599"),
        ({"predictors": ["log(region)"]}, "needs numbers"),
        ({"predictors": ["some_age", "some_cover"], "missing": "error"}, "values are missing"),
        ({"predictors": ["size", "some_age"]}, "would remove every row where"),
        ({"frequency": "nearly + 1"}, "is not a whole number in 2 rows"),
        ({"filter": "some_age > 100"}, "keeps none of the 600 rows"),
        ({"filter": "grade"}, "must be true or false"),
        ({"filter": "claims == 1"}, "is 1 in every row"),
        ({"filter": "year == 2021", "by": "year"}, "nothing to compare"),
        ({"response": "grade", "family": "binomial"}, "has 4 values"),
        ({"predictors": ["poly(grade, 4)"]}, "under its 4 distinct values"),
        ({"predictors": ["cr(value, knots=[1000])"]}, "a knot outside the data"),
        ({"predictors": ["agee"]}, "Did you mean"),
    ],
    ids=str,
)
def test_the_errors_are_those_in_memory(lake, keys, cause):
    assert cause in assert_refused_as_in_memory(lake, **keys)


def random_case(seed):
    """Rows with a few stray values in any column, and a config that may or may not suit them."""
    rng, frame = np.random.default_rng(seed), policies(240, seed)
    strays = {"region": [None, "", "north ", "NA"], "cover": [None]}
    strays |= dict.fromkeys(
        ["claims", "age", "value", "grade", "exposure"], (np.nan, np.nan, 0, 0, 0.5, -1, 9)
    )
    frame = frame.astype({"claims": float, "age": float, "grade": float})
    for name in rng.choice(list(strays), 4):
        frame.loc[rng.choice(240, rng.choice([1, 3, 60])), name] = strays[name][
            rng.integers(len(strays[name]))
        ]
    terms = [
        "age",
        "region",
        "cover",
        "C(grade)",
        "sqrt(value)",
        "bs(value, 4)",
        "cut(age, [20, 88])",
        "year",
    ]
    predictors = rng.choice(terms, 3, replace=False).tolist()
    options = {
        "family": ["poisson", "hurdle_poisson", "ordered_logit", "tweedie", "negative_binomial"],
        "missing": ["drop", "drop", "category", "error"],
        "filter": [None, None, "age > 30", "region != 'South' and value > 0"],
        "weights": [None, "exposure"],
        "frequency": [None, None, "grade"],
        "by": [None, "urban", "cover"],
        "cluster": [None, "holder"],
        "interactions": [None, [predictors[:2]], [predictors]],
    }
    keys = {key: choices[rng.integers(len(choices))] for key, choices in options.items()}
    return frame, keys | {"predictors": predictors}


@pytest.mark.parametrize("seed", range(30))
def test_stray_values_anywhere_have_the_outcome_that_they_have_in_memory(tmp_path, seed):
    frame, keys = random_case(seed)
    try:
        assert_as_in_memory(write_lake(tmp_path, frame), **keys)
    except InputError:
        assert_refused_as_in_memory(tmp_path, **keys)
