"""What a gap refuses, and what it warns of."""

import numpy as np
import pytest

import shapdist
from shapdist import InputError
from tests.gaps.books import book, gap_of

BOOK = book(300).assign(
    year=lambda frame: 2022 + frame.unit % 3,
    region=lambda frame: np.array(["East", "North", "West"])[frame.unit % 3],
    ward=lambda frame: frame.sex + (frame.unit % 3).astype(str),
)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"between": "year"}, r'more than two values.*levels: \["2023", "2024"\].*between: year > 2023'),
        ({"between": "region"}, r'levels: \["North", "West"\].*between: region == "West"'),
        ({"between": "idle"}, "more than two values"),
        ({"filter": "sex == 'F'"}, r'is "F" in every analysed row.*levels: \['),
        ({"between": "region", "levels": ["East", "Wset"]}, 'is "Wset" in none.*Did you mean "West"'),
        ({"between": "year", "levels": [2022, 2031]}, 'is "2031" in none'),
        ({"between": "year", "levels": [1990, 1991]}, "gap: .* keeps none"),
        ({"between": "year", "levels": [2022]}, "levels needs two values"),
        ({"between": "gender"}, "gap: .*gender"),
        ({"between": "lapsed"}, 'gap: "lapsed" is the response itself'),
        ({"predictors": ["age", "sex"]}, "already has in every model"),
        ({"predictors": ["age", "power * (sex == 'M')"]}, "is made from"),
        ({"predictors": ["age", "ward"]}, 'follows exactly from "ward"'),
        ({"controls": ["ward"]}, "follows exactly from the controls"),
        ({"family": "cox", "response": "years", "event": "lapsed"}, "Cox model predicts none"),
        ({"family": "ordered_logit", "response": "trials"}, "a probability for each class"),
        ({"measure": "heldout_kl"}, "Leave out measure"),
        ({"find": "overlaps"}, "find: is about the model's fit"),
        ({"inference": True}, "inference: describes the full model"),
        ({"outliers": 0.05}, "change the gap itself"),
        ({"by": "sex"}, "no segment would hold both"),
        ({"bootstrap": {"refit": True}}, "Leave out refit"),
        ({"missing": "impute"}, "multiple_imputation"),
    ],
    ids=lambda value: None if isinstance(value, dict) else value[:25],
)
def test_refusals_name_the_cause(keys, words):
    with pytest.raises(InputError, match=words):
        gap_of(BOOK, **keys)


def test_the_measure_needs_its_groups():
    with pytest.raises(InputError, match="gap needs the two groups"):
        shapdist.analyze(BOOK, response="score", family="gaussian", measure="gap")


def test_aliased_players_that_leave_the_group_free_share_their_part():
    rows = gap_of(BOOK.assign(twin=2 * BOOK.age), predictors=["age", "twin"]).importance
    alone = gap_of(BOOK, predictors=["age"]).importance
    assert rows.shapley.tolist() == pytest.approx([alone.shapley["age"] / 2] * 2, rel=1e-5)
    assert rows.se.tolist() == pytest.approx([alone.se["age"] / 2] * 2, rel=1e-3)


@pytest.mark.parametrize("term", ["height", "bs(height, df=4)", "cut(height, [1, 2, 3])", "1 * (height > 2)"])
def test_a_warning_names_the_player_in_which_the_groups_hardly_overlap(term):
    frame = BOOK.assign(height=BOOK.idle + 3.5 * (BOOK.sex == "M"))
    warnings = gap_of(frame, predictors=["age", "area", term], bootstrap=False).warnings
    assert [text.partition(":")[0] for text in warnings if "overlap" in text] == [
        f'The groups hardly overlap in "{term}"'
    ]
