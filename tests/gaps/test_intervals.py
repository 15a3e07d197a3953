"""A gap's errors are those of refits, under every design, and are withheld where rows are too few."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.gaps.books import KINDS, PLAYERS, book, figures, gap_of

BOOK = book(1200)
MODELS = {
    "linear": {"response": "score", "family": "gaussian", "offset": "power"},
    "poisson": {"response": "claims", "family": "poisson", "exposure": "years"},
    "hurdle": {"response": "claims", "family": "hurdle_poisson", "exposure": "years"},
}


def errors(result, players=PLAYERS):
    return result.importance.se[players].to_numpy()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", MODELS)
def test_a_standard_error_is_how_far_refits_move_under_replicate_weights(name, kind):
    """Weights that barely change make the refits' spread a derivative, which first order must match."""
    changes = 1 + 1e-2 * np.random.default_rng(0).normal(size=(8, len(BOOK)))
    frame = BOOK.assign(**{f"rep{index}": BOOK.w * own for index, own in enumerate(changes)})
    design = {"sampling_weights": "w", "replicate_weights": {"columns": "rep*", "scale": 1e4 / 8, "df": 7}}
    result = gap_of(frame, kind, **MODELS[name], **design)
    refits = [
        figures(gap_of(frame, kind, sampling_weights=f"rep{index}", bootstrap=False, **MODELS[name]))
        for index in range(len(changes))
    ]
    spread = np.sqrt(1e4 * np.mean(np.square(refits - figures(result)), axis=0))
    assert_allclose(errors(result), spread[:2], rtol=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_a_frequency_counts_as_so_many_rows(kind):
    expanded = BOOK.loc[BOOK.index.repeat(BOOK["count"])]
    counted, written = gap_of(BOOK, kind, frequency="count"), gap_of(expanded, kind)
    assert_allclose(figures(counted), figures(written), atol=1e-7)
    assert_allclose(errors(counted), errors(written), rtol=0.08)


def test_copies_of_a_row_in_one_cluster_add_nothing():
    copied = pd.concat([BOOK.assign(person=np.arange(len(BOOK)))] * 3)
    assert_allclose(errors(gap_of(copied, cluster="person")), errors(gap_of(BOOK)), rtol=0.01)


def test_strata_take_their_own_differences_out_of_the_errors():
    frame = BOOK.assign(stratum=pd.qcut(BOOK.age, 8, labels=False))
    within, plain = (
        errors(gap_of(frame, "predicted", between="age > 41", **keys))
        for keys in ({"sampling_strata": "stratum"}, {})
    )
    assert np.isfinite(within).all()
    assert within[0] < plain[0]


def test_imputations_widen_the_interval_of_the_player_with_gaps():
    frame = BOOK.assign(age=BOOK.age.mask(BOOK.unit % 2 == 0))
    keys = MODELS["linear"] | {"missing": "multiple_imputation", "imputations": 5}
    imputed, whole = (gap_of(each, **keys).importance.loc["age"] for each in (frame, BOOK))
    assert imputed.upper - imputed.lower > 1.1 * (whole.upper - whole.lower)
    assert imputed.lower < whole.shapley < imputed.upper


def test_errors_from_some_orderings_are_near_those_of_the_players_as_one():
    rest = ["power", "idle", "years", "w", "trials", "count"]
    many = gap_of(BOOK, predictors=[*PLAYERS, *rest], groups={"rest": rest})
    few = gap_of(BOOK, predictors={"age": "age", "area": "area", "rest": rest})
    columns = ["shapley", "se", "last", "last_lower", "last_upper"]
    assert_allclose(many.groups.loc[few.importance.index, columns], few.importance[columns], rtol=0.03)


def test_the_overfit_of_many_idle_levels_is_no_finding():
    """They fit a part of any gap that the model leaves, here about a tenth."""
    rng = np.random.default_rng(0)
    frame = BOOK.assign(code=pd.Categorical(rng.integers(120, size=len(BOOK))))
    frame["score"] += 3 * (frame.sex == "M")
    keys = {"response": "score", "family": "gaussian", "predictors": ["age", "code"]}
    rows = gap_of(frame, "predicted", **keys).importance
    assert rows.shapley["code"] > 4 * rows.se["code"]
    assert rows.above_noise.to_dict() == {"age": True, "code": False}


@pytest.mark.parametrize("kind", KINDS)
def test_in_the_cells_of_a_rating_table_only_the_counts_vary(kind):
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(product("FM", range(6), "abcd"), columns=["sex", "age", "area"])
    cells["years"] = rng.uniform(500, 5000, len(cells)) * np.where(cells.sex == "M", 1 + cells.age, 3)
    cells["claims"] = (0.1 * cells.years * np.exp(0.2 * cells.age)).round()
    result = gap_of(cells, kind, **MODELS["poisson"])
    totals = cells.groupby("sex")[["claims", "years"]].sum()
    poisson = np.sqrt((totals.claims / totals.years**2).sum())
    assert result.gap.upper["observed"] - result.gap.value["observed"] == pytest.approx(
        1.96 * poisson, rel=0.01
    )
    # With no effect of the group, what is left is a comparison of like cells, and no better known than that.
    assert 0.9 < (result.gap.upper - result.gap.value)["unexplained"] / (1.96 * poisson) < 1.2
    assert 0 < result.importance.se["age"] < poisson / 2
    assert "fixed grid" in result.record.bootstrap.note


def test_there_are_no_shares_where_the_total_may_be_zero():
    sure, unsure = (gap_of(BOOK, predictors=players) for players in (["age", "idle"], ["idle", "w"]))
    assert sure.importance.share.sum() == pytest.approx(1)
    assert sure.importance.above_noise.to_dict() == {"age": True, "idle": False}
    assert unsure.record.gap.explained_lower < 0 < unsure.record.gap.explained_upper
    assert not [column for column in unsure.importance if "share" in column]


@pytest.mark.parametrize(
    ("between", "keys", "words"),
    [
        ("idle > 2.4", {}, "rows: too few"),
        ("idle > 2", {"response": "claims == 0"}, "rarer kind of response"),
        ("unit < 3", {"cluster": "unit"}, "lies in 3 clusters"),
    ],
)
def test_a_group_that_is_too_small_gets_no_intervals(between, keys, words):
    frame = BOOK.assign(claims=BOOK.claims + (BOOK.idle > 2))
    content = gap_of(frame, between=between, **keys).to_dict()
    assert words in content["bootstrap"]["withheld"]
    assert not {"lower", "above_noise", "share"} & content["importance"]["age"].keys()
