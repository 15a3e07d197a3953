"""With `id`, the replicates go by each row's or cluster's own hash."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shapdist
from shapdist.data.lake import catalogue
from shapdist.inference.buckets import MOST_BUCKETS
from shapdist.inference.pairing import Places
from tests.analysis.lakes import both_routes, write_lake
from tests.monitoring.books import KEYS, analysed, book, window

FORMS = {
    "numbers": lambda policy: policy,
    "text": lambda policy: "P-" + policy.astype(str),
    "categories": lambda policy: policy.astype("category"),
    "long numbers": lambda policy: policy + 2**60,
}


def ends(result):
    return result.importance[["corrected", "lower", "upper"]]


@pytest.mark.parametrize("form", FORMS)
def test_the_order_of_the_rows_changes_no_interval(form):
    frame = book(rows=50).assign(policy=lambda rows: FORMS[form](rows.policy))
    first, second = analysed(frame), analysed(frame.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(ends(first), ends(second), atol=1e-6)
    assert not first.warnings


def test_digits_too_long_for_any_integer_stay_apart(tmp_path):
    frame = window(book(rows=50), 0)
    frame.assign(policy=[f"1{policy:024}" for policy in frame.policy]).to_csv(tmp_path / "a.csv", index=False)
    assert shapdist.analyze(tmp_path / "a.csv", **KEYS).record.pairing


@pytest.mark.parametrize(
    "keys", [{}, {"cluster": "hospital"}, {"bootstrap": {"replicates": 200, "refit": True}}]
)
def test_an_id_leaves_the_values_and_about_the_intervals(keys):
    keys = {"bootstrap": 1000} | keys
    named, plain = (analysed(book(rows=40), **keys, id=column).importance for column in ("policy", None))
    assert_allclose(named.shapley, plain.shapley, atol=1e-12)
    assert_allclose(named.se[:2], plain.se[:2], rtol=0.2)


@pytest.mark.parametrize("count", [10, 40, 3000])
def test_the_replicates_of_a_sum_have_its_variance_however_few_the_units(count):
    rng = np.random.default_rng(count)
    sample = type("Sample", (), {"unit_hash": rng.choice(2**16, count).astype(np.uint16)})
    buckets = Places.of(np.bincount(sample.unit_hash)).buckets(sample, 4000, 0)
    totals = buckets.units.totals(rng.normal(size=count), buckets.count)
    assert buckets.resampled(totals).var() == pytest.approx(buckets.count * totals.var(ddof=1), rel=0.08)
    assert buckets.extra_draws.min() >= -1


def test_a_wide_model_folds_the_places_into_a_power_of_two():
    places = Places.of(np.ones(2**16), most=700)
    assert places.filled == tuple(range(512))
    assert (places.bucket_of == np.arange(MOST_BUCKETS) % 512).all()


@pytest.mark.parametrize(
    ("keys", "most_values"),
    [({"by": "side"}, 2**16), ({"cluster": "hospital"}, 2**16), ({}, 100), ({"cluster": "household"}, 100)],
)
def test_both_routes_give_the_same_replicates(tmp_path, monkeypatch, keys, most_values):
    monkeypatch.setattr(catalogue, "MOST_VALUES", most_values)
    frame = book(rows=1500, months=3).assign(
        year=lambda rows: rows.month,
        household=lambda rows: "H" + (rows.policy // 3).astype(str),
        policy=lambda rows: "P" + rows.policy.astype(str),
        age=lambda rows: rows.age.mask(rows.idle > 1.5),
    )
    parted, whole = both_routes(write_lake(frame, tmp_path), **KEYS | {"bootstrap": 100} | keys)
    for first, second in [
        (parted, whole),
        *zip(parted.segments.values(), whole.segments.values(), strict=True),
    ]:
        assert first.compare(second).table.correlation.min() > 0.999
        assert first.record.mean_response == pytest.approx(second.record.mean_response)
    assert parted.record.feeds.missing == whole.record.feeds.missing
    assert whole.record.feeds.missing["age"] == frame.age.isna().mean()


def test_the_result_holds_no_id():
    frame = book(rows=50).assign(policy=lambda rows: "secret" + rows.policy.astype(str))
    result = analysed(frame.drop(columns=["hospital", "side"]), predictors=None, exclude="month")
    assert result.record.players == ["score", "age", "idle"]
    assert "secret" not in json.dumps(result.to_dict())


def test_stacked_rows_go_by_their_respondent():
    frame = book(rows=30).assign(y1=lambda rows: rows.y, y2=lambda rows: rows.y + rows.idle).drop(columns="y")
    stack = {"over": ["1", "2"], "columns": {"y": "y{}"}}
    before, after = (analysed(frame, first, stack=stack) for first in (0, 1))
    assert before.compare(after).table.correlation["score"] > 0.8


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"id": "hospital"}, "too many rows to tell them apart"),
        ({"frequency": "hospital + 1"}, "behind a frequency"),
        ({"sampling_strata": "side"}, "follow the survey's design"),
        ({"id": "polcy"}, 'Did you mean "policy"'),
    ],
)
def test_an_id_that_cannot_pair_is_refused(keys, message):
    with pytest.raises(shapdist.InputError, match=message):
        analysed(book(rows=20), **keys)
