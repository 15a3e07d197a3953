import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shapdist.data.prepare import imputation
from tests.data.samples import assert_holds, cells, refusal, sample, samples, survey, term

FRAME = survey()
GAPPED = FRAME.assign(
    visits=FRAME.visits.mask(FRAME.index == 0),
    tenure=FRAME.tenure.mask(FRAME.index.isin([1, 2, 3])),
    region=FRAME.region.mask(FRAME.index.isin([3, 4])),
)


def test_drop_counts_the_rows_and_names_their_columns():
    prepared = sample(GAPPED.assign(unused=np.nan), predictors=["log(tenure)", "region"])
    assert (prepared.position.tolist(), prepared.rows_dropped) == (list(range(5, 60)), 5)
    assert prepared.warnings == (
        'Missing values cost 5 of 60 rows: "tenure" is missing in 3, '
        '"region" is missing in 2, "visits" is missing in 1.',
    )


def test_error_names_each_column_and_a_row():
    message = refusal(GAPPED, missing="error")
    assert '"tenure" in 3 rows, from data row 2' in message
    assert '"visits" in data row 1' in message


@pytest.mark.parametrize(("family", "response"), [("poisson", "visits"), ("binomial", "visits > 0")])
def test_dropping_a_whole_kind_of_response_is_refused(family, response):
    frame = FRAME.assign(size=FRAME.income.where(FRAME.visits > 0))
    assert '"size" is missing' in refusal(frame, family=family, response=response)


def test_an_empty_column_and_no_complete_row_are_refused():
    assert '"x" is empty' in refusal(FRAME.assign(x=np.nan), predictors=["x"])
    assert "every row lacks" in refusal(FRAME.assign(a=[1, np.nan] * 30, b=[np.nan, 1] * 30))


def test_category_gives_gaps_a_level_or_an_indicator():
    prepared = sample(
        GAPPED,
        missing="category",
        predictors=["log(tenure)", "region", "bs(tenure, df=4)", "cut(tenure, [5])"],
    )
    assert prepared.rows_dropped == 1
    logs = np.log(GAPPED.tenure[1:])
    assert_allclose(cells(prepared, "log(tenure)"), logs.fillna(logs.mean()))
    assert_array_equal(cells(prepared, "log(tenure) (missing)"), logs.isna())
    assert term(prepared, "log(tenure) (missing)").players == (0,)
    assert cells(prepared, "region").tolist() == GAPPED.region[1:].fillna("(missing)").tolist()
    assert_array_equal(cells(prepared, "cut(tenure, [5])") == "(missing)", logs.isna())
    assert np.isfinite(term(prepared, "bs(tenure, df=4)").values).all()


@pytest.mark.parametrize("missing", ["impute", "multiple_imputation"])
def test_complete_data_need_no_imputation(missing):
    assert_holds(sample(FRAME, missing=missing), FRAME)


def test_imputations_differ_keep_what_is_known_and_follow_the_seed():
    def drawn(seed):
        found = samples(GAPPED, missing="multiple_imputation", imputations=3, seed=seed)
        assert all(prepared.rows_dropped == 1 for prepared in found)
        assert all(cells(prepared, "region")[4:].tolist() == FRAME.region[5:].tolist() for prepared in found)
        return np.array([cells(prepared, "tenure") for prepared in found])

    tenure = drawn(1)
    assert (tenure[:, 3:] == FRAME.tenure[4:].to_numpy()).all()
    assert set(tenure[:, :3].ravel()) <= set(FRAME.tenure[4:])
    assert len(np.unique(tenure, axis=0)) == 3
    assert_array_equal(drawn(1), tenure)
    assert (drawn(2) != tenure).any()


def coefficients(prepared):
    group = cells(prepared, "group")
    design = np.column_stack([np.ones(prepared.rows), cells(prepared, "x"), group == "b", group == "c"])
    return np.linalg.lstsq(design, prepared.response)[0]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(imputation, "_KNOWN_IN_BLOCK", 500)
    monkeypatch.setattr(imputation, "_KNOWN_A_COEFFICIENT", 1)


def test_blocks_put_each_draw_in_its_own_row(small_blocks):
    rng = np.random.default_rng(0)
    twin = rng.integers(20, size=3000).astype(float)
    frame = pd.DataFrame({"visits": rng.poisson(1, 3000), "twin": twin, "x": twin, "lone": twin % 3})
    # Most blocks have no gap in lone, and no row of any level of rare but the first.
    frame["rare"] = ["b", "c", *["a"] * 2997, None]
    frame.loc[rng.random(3000) < 0.2, "x"], frame.loc[7, "lone"] = np.nan, np.nan
    for prepared in samples(frame, missing="multiple_imputation", imputations=2):
        assert_array_equal(cells(prepared, "x"), twin)
        assert cells(prepared, "rare")[-1] == "a"


def test_blocks_vary_between_imputations_as_much_as_all_rows_do(monkeypatch):
    """With the sample held, the mean of m gaps that are filled from k known values varies by 1/m + 1/k."""
    monkeypatch.setattr(imputation, "_KNOWN_IN_BLOCK", 250)
    monkeypatch.setattr(imputation, "_KNOWN_A_COEFFICIENT", 1)
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(size=1000), np.full(3000, np.nan)]
    frame = pd.DataFrame({"visits": rng.normal(size=4000), "x": x})
    found = samples(frame, family="gaussian", missing="multiple_imputation", imputations=150)
    variance = np.var([cells(prepared, "x")[1000:].mean() for prepared in found], ddof=1)
    # The variance of 150 draws has a relative error of 12%.
    assert variance == pytest.approx(1 / 3000 + 1 / 1000, rel=0.35)


@pytest.mark.parametrize("in_blocks", [False, True])
def test_imputation_recovers_the_complete_answer_where_dropping_does_not(in_blocks, request):
    if in_blocks:
        request.getfixturevalue("small_blocks")
    rng = np.random.default_rng(0)
    group, x = rng.choice(["a", "b", "c"], 4000), rng.normal(size=4000)
    # The middle level has the highest mean, so its code says nothing of its effect.
    y = x + 1.5 * (group == "b") - (group == "c") + rng.normal(size=4000)
    whole = pd.DataFrame({"visits": y, "x": x, "group": group})
    is_lost = rng.random((2, 4000)) < 0.6 / (1 + np.exp(-2 * y))
    gapped = whole.assign(x=whole.x.mask(is_lost[0]), group=whole.group.mask(is_lost[1]))
    truth = coefficients(sample(whole, family="gaussian"))
    imputations = samples(gapped, family="gaussian", missing="multiple_imputation", imputations=5)
    # About two and a half standard errors of the widest coefficient.
    assert_allclose(np.mean([coefficients(prepared) for prepared in imputations], axis=0), truth, atol=0.1)
    assert np.abs(coefficients(sample(gapped, family="gaussian")) - truth).max() > 0.25


def test_an_auxiliary_column_helps_and_is_no_player():
    rng = np.random.default_rng(0)
    frame = survey(400).assign(twin=lambda f: f.tenure + rng.normal(0, 0.1, 400))
    prepared = sample(
        frame.assign(tenure=frame.tenure.mask(frame.index < 100)), missing="impute", auxiliary="twin"
    )
    assert "twin" not in prepared.players
    assert np.corrcoef(cells(prepared, "tenure")[:100], frame.tenure[:100])[0, 1] > 0.99


def test_rows_that_look_alike_draw_from_all_donors():
    frame = pd.DataFrame({"visits": [0, 1] * 500, "x": np.r_[np.arange(600) / 600, [np.nan] * 400]})
    drawn = cells(sample(frame, missing="impute"), "x")[600:]
    assert len(set(drawn)) > 200
    assert drawn.mean() == pytest.approx(0.5, abs=0.06)


def test_held_out_fit_imputes_without_the_response():
    rng = np.random.default_rng(0)
    y = rng.normal(size=600)
    frame = pd.DataFrame({"visits": y, "x": np.where(np.arange(600) < 300, np.nan, y)})
    for measure, expected in (("kl", 1), ("heldout_kl", 0)):
        drawn = cells(sample(frame, family="gaussian", missing="impute", measure=measure), "x")
        assert np.corrcoef(drawn[:300], y[:300])[0, 1] == pytest.approx(expected, abs=0.2)
