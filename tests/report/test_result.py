"""A Result's tables."""

import pytest

from shapdist import Result
from tests.report.examples import example


def test_conditional_gains_average_to_the_shapley_values():
    result = example("visits")
    assert list(result.conditional_dominance.columns) == list(range(1, 10))
    assert list(result.conditional_dominance.mean(axis=1)) == pytest.approx(list(result.importance.shapley))


def test_pairs_are_read_from_row_to_column():
    result = example("visits")
    values = result.importance.shapley
    assert result.differences.loc[("reduced", "age"), "difference"] == pytest.approx(
        values.reduced - values.age
    )
    assert result.complete_dominance.loc["reduced", "age"] == 1
    assert result.complete_dominance.loc["age", "reduced"] == 0
    assert result.dominance.loc[("reduced", "age"), "level"] == "complete"
    assert len(result.dominance) == 9 * 8 / 2


def test_a_sampled_result_has_general_dominance_alone():
    result = example("sampled")
    assert set(result.dominance.level) == {"general"}
    with pytest.raises(AttributeError, match=r"no dominance\.conditional"):
        _ = result.conditional_dominance


def test_groups_add_up_to_the_total():
    result = example("odd names")
    assert result.groups.shapley.sum() == pytest.approx(result.total - result.baseline)


def test_a_part_of_a_segment_is_a_result_with_its_own_fits():
    level, segment = next(iter(example("hurdle").segments.items()))
    part = segment.parts["zero"]
    assert f"zero part, gender = {level}" in repr(part)
    assert len(part.subsets) == 2**3
    assert 1 - part.subsets.deviance.min() / part.subsets.deviance.max() == pytest.approx(part.total)


def test_warnings_of_segments_are_said_once():
    segments = {"a": {"warnings": ["All.", "Two."]}, "b": {"warnings": ["Two."]}}
    assert Result({"warnings": ["All."], "segments": segments}).warnings == [
        "All.",
        'In segments "a", "b": Two.',
    ]
