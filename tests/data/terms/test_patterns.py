import numpy as np
import pandas as pd
import pytest

import shapdist
from tests.data.samples import refusal, sample


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    names = ["dx_b1", "age", "dx_a1", "DX_a2", "rx1", "rx2", "q[1]", "sure?"]
    table = pd.DataFrame(rng.normal(size=(40, len(names))), columns=names)
    return table.assign(dx_visits=rng.poisson(2, 40))


def players(frame, **keys):
    return sample(frame, response="dx_visits", **keys).player_terms


def test_a_pattern_gives_a_player_a_column_in_the_files_order_without_the_response(frame):
    assert list(players(frame, predictors=["age", "dx_*"])) == ["age", "dx_b1", "dx_a1", "DX_a2"]
    assert list(players(frame, predictors=["q[?]", "rx?"])) == ["q[1]", "rx1", "rx2"]


def test_a_pattern_under_a_name_gives_one_player(frame):
    assert players(frame, predictors={"drugs": ["rx*", "rx1", "age"]}) == {"drugs": ["rx1", "rx2", "age"]}


def test_a_column_or_a_product_of_columns_is_no_pattern(frame):
    frame = frame.assign(surer=1.0, rx1_by_rx2=1.0)
    assert list(players(frame, predictors=["sure?", "rx1*rx2"])) == ["sure?", "rx1*rx2"]


def test_a_pattern_passes_over_controls_excluded_columns_and_players_that_are_spelt_out(frame):
    found = players(frame, predictors=["*", {"age": "abs(age)"}], controls="rx*", exclude=["dx_a*", "q*"])
    assert found == {"dx_b1": ["dx_b1"], "sure?": ["sure?"], "age": ["abs(age)"]}
    assert list(players(frame, exclude="?x*")) == ["age", "q[1]", "sure?"]


def test_groups_take_players_by_name_or_by_column(frame):
    keys = {"predictors": ["dx_*", "abs(rx1)", "rx2", "rx1*age"], "groups": {"a": "dx_a*", "drugs": "rx?"}}
    assert sample(frame, response="dx_visits", **keys).groups == {"a": (1, 2), "drugs": (3, 4)}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"predictors": "px_*"}, 'predictors: no column matches "px_*"'),
        ({"controls": "z?"}, 'controls: no column matches "z?"'),
        ({"exclude": "z*"}, 'exclude: no column matches "z*"'),
        ({"predictors": "age*rx3"}, 'there is no column "rx3"'),
        ({"predictors": "dx_v*"}, "matches only columns that"),
        ({"predictors": "age*rx1", "exclude": "rx2"}, "exclude: applies only to patterns"),
        ({"predictors": "rx*", "exclude": "rx3"}, 'exclude: there is no column "rx3"'),
        ({"groups": {"g": "z*"}}, 'groups: no player matches "z*"'),
        ({"groups": {"g": "dx*", "h": "*1"}}, '"dx_b1" is listed more than once'),
    ],
)
def test_a_wrong_pattern_is_refused(frame, keys, message):
    assert message in refusal(frame, response="dx_visits", **keys)


def test_the_result_is_that_of_the_columns_spelt_out_from_rows_and_from_a_matrix(frame):
    short = {"predictors": [{"drugs": "rx*"}, "dx_a*"], "controls": "a*", "groups": {"a": "dx_*"}}
    long = {
        "predictors": [{"drugs": ["rx1", "rx2"]}, "dx_a1", "DX_a2"],
        "controls": "age",
        "groups": {"a": ["dx_a1", "DX_a2"]},
    }
    for source in ({"data": frame, "family": "gaussian", "bootstrap": False}, {"covariance": frame.cov()}):
        found, expected = (
            shapdist.analyze(**source, response="dx_visits", **keys).to_dict() for keys in (short, long)
        )
        for key in ("importance", "groups", "terms", "controls"):
            assert found[key] == expected[key]
