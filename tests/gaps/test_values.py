"""A gap's values are those of plain refits, and have the properties that define them."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from shapdist.gaps.frontier import frontier_of
from tests.gaps.books import KINDS, PLAYERS, book, figures, gap_of, glm, hurdle, refitted, truncated_poisson

BOOK, F, L = book(), sm.families, sm.families.links
LOG_YEARS, CLAIMED = np.log(BOOK.years.to_numpy()), (BOOK.claims > 0).to_numpy()
PER_YEAR = {"sizes": BOOK.years}
_COUNTS = truncated_poisson(BOOK.claims, LOG_YEARS, CLAIMED)


def _counts_without_control(x):
    predict = _COUNTS(x[:, :-1])
    return lambda new: predict(new[:, :-1])


# The keys, how statsmodels fits the model, and the rates' sizes and weights.
MODELS = {
    "linear with an offset": (
        {"response": "score", "family": "gaussian", "offset": "power", "weights": "w"},
        glm(F.Gaussian(), BOOK.score, BOOK.power, BOOK.w),
        {"weights": BOOK.w},
    ),
    "probit of trials": (
        {"response": "successes", "link": "probit", "trials": "trials", "frequency": "count"},
        glm(
            F.Binomial(L.Probit()), BOOK.successes / BOOK.trials, 0, BOOK.trials * BOOK["count"], BOOK.trials
        ),
        {"sizes": BOOK.trials, "weights": BOOK["count"]},
    ),
    "poisson with a control": (
        {"response": "claims", "family": "poisson", "exposure": "years", "controls": ["power"]},
        glm(F.Poisson(), BOOK.claims, LOG_YEARS),
        PER_YEAR | {"controls": [BOOK.power]},
    ),
    "negative binomial": (
        {"response": "claims", "family": "negative_binomial", "theta": 2, "exposure": "years"},
        glm(F.NegativeBinomial(alpha=0.5), BOOK.claims, LOG_YEARS),
        PER_YEAR,
    ),
    "gamma per unit": (
        {"response": "cost", "family": "gamma", "exposure": "trials", "sampling_weights": "w"},
        glm(F.Gamma(L.Log()), BOOK.cost / BOOK.trials, 0, BOOK.trials * BOOK.w, BOOK.trials),
        {"sizes": BOOK.trials, "weights": BOOK.w},
    ),
    "hurdle of counts": (
        {"response": "claims", "family": "hurdle_poisson", "exposure": "years"},
        hurdle(BOOK, "claims", _counts_without_control),
        PER_YEAR | {"controls": [LOG_YEARS]},
    ),
    "hurdle of amounts": (
        {"response": "amount", "family": "hurdle_gamma", "exposure": "years"},
        hurdle(BOOK, "amount", glm(F.Gamma(L.Log()), BOOK.amount, rows=CLAIMED)),
        PER_YEAR | {"controls": [LOG_YEARS]},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", MODELS)
def test_values_are_those_of_plain_refits(name, kind):
    keys, fit, rates = MODELS[name]
    expected = refitted(BOOK, kind, fit, keys["response"], **rates)
    found = figures(gap_of(BOOK, kind, bootstrap=False, **keys))
    assert_allclose(found, expected, rtol=0, atol=1e-6 * np.abs(expected).max())


def _ridge(x):
    """A Poisson model whose last 40 columns have a normal prior of variance 0.05."""
    y, beta = BOOK.claims.to_numpy(), np.zeros(x.shape[1])
    ridge = (np.arange(x.shape[1]) >= x.shape[1] - 40) / 0.05
    for _ in range(20):
        mean = np.exp(x @ beta + LOG_YEARS)
        beta += np.linalg.solve(x.T * mean @ x + np.diag(ridge), x.T @ (y - mean) - ridge * beta)
    return lambda new: np.exp(new @ beta + LOG_YEARS)


@pytest.mark.parametrize("kind", KINDS)
def test_a_credibility_term_is_shrunk_in_every_subset(kind):
    levels = pd.get_dummies(BOOK.unit).to_numpy(float)
    expected = refitted(BOOK, kind, _ridge, "claims", controls=[levels], **PER_YEAR)
    keys = {"response": "claims", "family": "poisson", "exposure": "years"}
    found = gap_of(BOOK, kind, controls=["credibility(unit, variance=0.05)"], **keys)
    assert_allclose(figures(found), expected, atol=1e-6)


def test_a_linear_models_total_is_gelbachs_explained_part():
    result = gap_of(BOOK, response="score", family="gaussian", predictors=["age", "power", "idle"])
    full = smf.ols("score ~ sex + age + power + idle", BOOK).fit().params
    # Gelbach's part of a predictor is its own gap times its coefficient in the full model.
    parts = [
        full[name] * smf.ols(f"{name} ~ sex", BOOK).fit().params.iloc[1] for name in result.importance.index
    ]
    assert result.total == pytest.approx(sum(parts), rel=1e-9)
    assert result.record.gap.unexplained == pytest.approx(full["sex[T.M]"], rel=1e-9)


@pytest.mark.parametrize(("kind", "method"), [*product(KINDS, ["exact", "sampled"])])
def test_explained_and_unexplained_add_up_to_observed(kind, method):
    keys = {"predictors": [*PLAYERS, "idle"], "controls": ["power"], "groups": {"pair": PLAYERS}}
    result = gap_of(BOOK, kind, method=method, **keys)
    gap, means = result.record.gap, BOOK.groupby("sex").lapsed.mean()
    assert gap.observed == pytest.approx(means["M"] - means["F"])
    assert gap.explained + gap.unexplained == pytest.approx(gap.observed)
    for parts in (result.importance.shapley, result.importance.owen, result.groups.shapley):
        assert result.baseline + parts.sum() == pytest.approx(gap.explained, abs=1e-6)
    assert gap.explained == result.total
    assert result.importance.corrected.equals(result.importance.shapley)
    assert result.importance.shapley.abs().is_monotonic_decreasing
    assert "dominance" not in result.to_dict()
    assert ("frontier" in result.to_dict()) == (method == "exact")


@pytest.mark.parametrize("kind", KINDS)
def test_swapping_the_groups_flips_every_sign(kind):
    keys = {"response": "amount", "family": "hurdle_gamma", "controls": ["power"]}
    one, other = (gap_of(BOOK, kind, levels=levels, **keys) for levels in (["F", "M"], ["M", "F"]))
    signed = ["shapley", "first", "last", "lower", "upper"]
    assert_allclose(one.importance[signed], -other.importance[[*signed[:3], "upper", "lower"]], rtol=1e-5)
    assert_allclose(one.gap, -other.gap[["value", "upper", "lower"]], rtol=1e-5)
    unsigned = ["rank", "se", "noise_p", "rank_lower", "rank_upper"]
    assert_allclose(one.importance[unsigned], other.importance[unsigned], rtol=1e-4)
    assert other.record.gap.levels == ["M", "F"]


@pytest.mark.parametrize("kind", KINDS)
def test_sampled_values_lie_within_their_errors_of_the_exact_ones(kind):
    keys = {"predictors": [*PLAYERS, "power", "idle", "years", "w", "trials"], "bootstrap": False}
    exact, sampled = (gap_of(BOOK, kind, method=method, **keys) for method in ("exact", "sampled"))
    errors = sampled.importance.sampling_error
    assert ((sampled.importance.shapley - exact.importance.shapley).abs() / errors).max() < 4
    assert errors.max() <= 0.001 * max(sampled.importance.shapley.abs().sum(), exact.record.gap.observed)


def test_merging_rows_changes_no_value():
    rng, frame = np.random.default_rng(0), book(6000)
    names = [f"f{index}" for index in range(8)]
    frame[names] = rng.binomial(2, np.where(frame.sex == "M", 0.55, 0.45)[:, None], (len(frame), 8))
    keys = {"response": "claims", "family": "poisson", "exposure": "years", "bootstrap": False}
    # A trace of noise tells all rows apart.
    apart = frame.assign(**{name: frame[name] + 1e-9 * rng.random(len(frame)) for name in names})
    merged, unmerged = (gap_of(each, predictors=names, **keys) for each in (frame, apart))
    assert_allclose(figures(merged, names), figures(unmerged, names), atol=1e-6)


def test_levels_pick_two_values_as_a_filter_does():
    frame = BOOK.assign(year=np.where(BOOK.sex == "M", 2024, 2022 + BOOK.unit % 2))
    keys = {"between": "year", "predictors": ["bs(age, df=4)", "area"], "filter": "idle < 2"}
    picked = gap_of(frame, levels=[2022, 2024], **keys)
    pd.testing.assert_frame_equal(picked.importance, gap_of(frame[frame.year != 2023], **keys).importance)
    assert picked.record.rows_filtered == ((frame.year == 2023) | (frame.idle >= 2)).sum()


def test_the_group_is_no_default_player_and_keeps_its_categorical_order():
    frame = BOOK[["lapsed", "age"]].assign(sex=pd.Categorical(BOOK.sex, ["M", "F"]))
    for predictors in (None, "*"):
        content = gap_of(frame, "predicted", predictors=predictors, bootstrap=False).to_dict()
        assert (content["players"], content["gap"]["levels"]) == (["age"], ["M", "F"])


def test_a_tariff_that_uses_the_group_predicts_the_whole_gap():
    gap = gap_of(BOOK, "predicted", predictors=["sex", "age"]).record.gap
    assert gap.explained == pytest.approx(gap.observed)
    assert gap.unexplained_lower <= 0 <= gap.unexplained_upper


def test_each_segment_has_the_gap_of_its_own_rows():
    frame = BOOK.assign(place=np.where((BOOK.sex == "F") & (BOOK.unit < 8), "only F", BOOK.unit % 2))
    result = gap_of(frame, by="place")
    assert_allclose(figures(result.segments["1"]), figures(gap_of(frame[frame.place == "1"])), atol=1e-7)
    assert list(result.segments) == ["0", "1"]
    assert 'Segment "only F" has no analysis of its own. No row is of the group "M".' in result.warnings


@pytest.mark.parametrize("count", [64, 8192])
def test_the_frontier_is_the_subsets_that_no_other_beats(count):
    rng = np.random.default_rng(count)
    gaps = rng.normal(size=count).round(2)
    fits = (np.abs(gaps) + rng.normal(size=count)).round(2)
    points = np.column_stack([np.abs(gaps), fits])
    unbeaten = {
        (size, fit)
        for size, fit in points
        if not ((points[:, 0] <= size) & (fits >= fit) & ((points[:, 0] < size) | (fits > fit))).any()
    }
    assert list(map(tuple, points[frontier_of(fits, gaps, 1e-9)])) == sorted(unbeaten)
