"""What keeps the learning in bounded memory and few passes, and what is refused for that."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from shapdist import InputError
from shapdist.data.lake import catalogue, quantiles, samples
from shapdist.data.read.keys import text_keys
from shapdist.errors import NeedsAllRows
from shapdist.partitions.passes import Partitioned, Passes
from tests.data.lakes import Remote, assert_as_in_memory, learned, pieces_of, policies, with_gaps, write_lake

FRAME = policies()


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    frame = FRAME.assign(name=[f"policy holder {n}" for n in FRAME["holder"]], long=2**60 + FRAME["holder"])
    frame["sparse"] = with_gaps(frame, ["age"], 0.9)["age"]
    return write_lake(tmp_path_factory.mktemp("lake"), frame)


@pytest.mark.parametrize(
    ("keys", "passes"),
    [
        ({"predictors": ["age", "log(value)", "urban"], "cluster": "holder"}, 1),
        ({"predictors": ["age", "region"], "by": "cover"}, 2),
        ({"predictors": ["bs(value, 5)", "bs(exposure, 6)", "cr(age, 4)", "poly(age, 2)"]}, 3),
    ],
)
def test_the_terms_share_few_passes(lake, keys, passes):
    learned(lake, workers := Remote(), **keys)
    assert workers.passes == passes


@pytest.mark.parametrize("keys", [{}, {"filter": "year == 2023"}, {"predictors": ["sparse"]}])
def test_the_outline_is_full_however_few_rows_stay(lake, monkeypatch, keys):
    monkeypatch.setattr(samples, "OUTLINE_ROWS", 40)
    partitioned = learned(lake, **keys)
    assert partitioned.outline.rows == 40
    everywhere = np.concatenate([piece.position for piece in pieces_of(partitioned)])
    assert (
        abs(np.searchsorted(everywhere, partitioned.outline.position).mean() / len(everywhere) - 0.5) < 0.14
    )


@pytest.mark.parametrize("cluster", ["holder", "name", "long", "holder / 7", "C(holder)"])
def test_too_many_clusters_are_joined_at_random_and_never_split(lake, monkeypatch, cluster):
    monkeypatch.setattr(catalogue, "MOST_VALUES", 32)
    partitioned = learned(lake, cluster=cluster)
    codes = pd.Series(np.concatenate([piece.cluster for piece in pieces_of(partitioned)]))
    assert codes.groupby(FRAME["holder"]).nunique().max() == 1
    assert 28 < codes.nunique() <= 32 > codes.max()
    assert_array_equal(partitioned.outline.cluster, codes[partitioned.outline.position])


def test_a_filter_may_use_names_that_are_too_many_to_list(lake, monkeypatch):
    monkeypatch.setattr(catalogue, "MOST_VALUES", 32)
    assert_as_in_memory(lake, filter="name not in ['policy holder 3', 'policy holder 77']")
    assert_as_in_memory(lake, filter="holder < 20", predictors=["C(name)"])


@pytest.mark.parametrize(
    "keys",
    [
        {"predictors": ["name"]},
        {"predictors": ["C(age)"]},
        {"by": "holder"},
        {"response": "age", "family": "ordered_logit", "predictors": ["value"]},
        {"predictors": {"a": "C(age // 8)", "b": "C(holder // 20)"}, "interactions": [["a", "b"]]},
    ],
    ids=str,
)
def test_levels_that_are_too_many_to_list_are_refused(lake, monkeypatch, keys):
    monkeypatch.setattr(catalogue, "MOST_VALUES", 32)
    with pytest.raises(InputError, match="has over 32 different values"):
        learned(lake, **keys)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"missing": "impute"}, "missing: impute needs all rows"),
        ({"missing": "multiple_imputation"}, "Use missing: category or drop"),
        ({"stack": {"over": ["e", "ue"], "columns": {"x": "val{}"}}}, "stack: needs all rows"),
        ({"offset": "poly(age, 1)"}, "Save it as a column"),
        ({"predictors": ["cr(value, df=4)"]}, "Give it knots, or use bs"),
        ({"predictors": ["name == 'policy holder 3'"]}, "Save the term as a column"),
    ],
    ids=str,
)
def test_what_needs_all_rows_is_refused_with_the_reason(lake, monkeypatch, keys, cause):
    monkeypatch.setattr(catalogue, "MOST_VALUES", 32)
    monkeypatch.setattr(quantiles, "DISTINCT_A_PASS", 50)
    monkeypatch.setattr(quantiles, "MOST_DISTINCT", 100)
    with pytest.raises(NeedsAllRows, match=cause):
        learned(lake, **keys)


@pytest.mark.parametrize("seed", range(12))
def test_quantiles_are_exact_whatever_the_sample_and_the_pieces(monkeypatch, seed):
    monkeypatch.setattr(quantiles, "MOST_GATHERED", 5)
    monkeypatch.setattr(quantiles, "DISTINCT_A_PASS", 60)
    rng = np.random.default_rng(seed)
    numbers = (rng.standard_cauchy(400) ** (1 + seed % 4)).round(seed % 3 * 4)
    numbers = np.sort(numbers) if seed % 2 else numbers
    pieces = Partitioned(Passes(np.split(numbers, np.sort(rng.integers(0, 400, 6))), Remote()))
    some, shares = np.r_[numbers.min(), numbers.max(), rng.choice(numbers, seed)], np.linspace(0, 1, 9)
    assert_array_equal(quantiles.quantiles(pieces, some, shares), np.quantile(numbers, shares))
    assert_array_equal(quantiles.distinct(pieces), np.unique(numbers))


def test_a_names_hash_depends_on_all_its_bytes_and_on_nothing_else():
    names = ["", "a", "a\0", "é", *(f"{'x' * size}{end}" for size in range(20) for end in "yz")]
    keys = text_keys(pa.array(names))
    assert len(set(keys)) == len(names)
    assert_array_equal(text_keys(pa.array(names[::-1])[3:]), keys[::-1][3:])
