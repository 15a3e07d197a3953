"""Coefficients, errors, tests and effects, against dense fits by statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special, stats
from statsmodels.discrete.truncated_model import TruncatedLFPoisson
from statsmodels.miscmodels.ordinal_model import OrderedModel

from shapdist import InputError
from tests.drivers.surveys import assert_alike, assert_coefficients, column, glm, infer, survey

pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
FRAME = survey()
DESIGN = pd.get_dummies(FRAME[["x", "z", "f"]], drop_first=True, dtype=float)
MODELS = [
    ("gaussian", None),
    ("binomial", "probit"),
    ("poisson", None),
    ("quasipoisson", None),
    ("geometric", None),
    ("gamma", None),
    ("gamma", "inverse"),
    ("inverse_gaussian", None),
    ("tweedie", None),
]


def sandwich(fit, factors=1.0, clusters=None):
    scores = pd.DataFrame(fit.model.score_obs(fit.params, scale=1))
    scores = (scores if clusters is None else scores.groupby(clusters.to_numpy()).sum()).to_numpy()
    bread = fit.normalized_cov_params.to_numpy()
    return bread @ (scores.T * factors) @ scores @ bread


@pytest.mark.parametrize(("family", "link"), MODELS)
def test_every_family_has_the_coefficients_tests_and_effects_of_a_plain_fit(family, link):
    keys = {"power": 1.5} if family == "tweedie" else {}
    model = infer(FRAME, family, link=link, weights="w", offset="0.02 * times", **keys)["model"]
    given = {"link": link, "var_weights": FRAME.w, "offset": 0.02 * FRAME.times}
    fit, without = glm(FRAME, family, **given), glm(FRAME, family, "x + z", **given)
    assert_coefficients(model["coefficients"], fit.params, fit.bse)

    lr, is_estimated = (without.deviance - fit.deviance) / fit.scale, fit.scale != 1
    p = stats.f.sf(lr / 2, 2, 295) if is_estimated else stats.chi2.sf(lr, 2)
    assert model["anova"]["f"] == pytest.approx({"lr": lr, "df": 2, "p": p}, rel=1e-6)

    (curve,) = model["effects"]["x"]
    design = np.tile(np.average(fit.model.exog, axis=0, weights=FRAME.w), (len(curve["x"]), 1))
    design[:, fit.model.exog_names.index("x")] = curve["x"]
    eta = design @ fit.params + np.average(given["offset"], weights=FRAME.w)
    reach = np.sqrt((design @ fit.cov_params().to_numpy() * design).sum(axis=1))
    reach *= (stats.t(295) if is_estimated else stats.norm).ppf(0.975)
    band = np.sort(fit.family.link.inverse(np.array([eta - reach, eta, eta + reach])), axis=0)
    assert_allclose([curve["lower"], curve["mean"], curve["upper"]], band, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("kind", ["hc0", "hc1", "hc2", "hc3"])
def test_robust_errors_are_those_of_least_squares(kind):
    fit = smf.wls("number ~ x + z + f", FRAME, weights=FRAME.w).fit(cov_type=kind.upper())
    model = infer(FRAME, weights="w", robust_se=kind)["model"]
    assert_coefficients(model["coefficients"], fit.params, fit.bse)
    wald = fit.wald_test(np.eye(5)[1:3], use_f=False, scalar=True).statistic
    assert model["anova"]["f"]["wald"] == pytest.approx(wald)


def test_clusters_are_summed_whole_across_blocks_of_rows(monkeypatch):
    monkeypatch.setattr("shapdist.drivers.matrices._BLOCK_CELLS", 1)
    monkeypatch.setattr("shapdist.drivers.matrices._LEAST_ROWS", 7)
    fit, count = glm(FRAME, "gamma"), FRAME.home.nunique()
    errors = np.sqrt(sandwich(fit, count / (count - 1), FRAME.home).diagonal())
    model = infer(FRAME, "gamma", cluster="home", robust_se="hc1")["model"]
    assert_coefficients(model["coefficients"], fit.params, errors)


def test_sampling_weights_give_linearised_errors_whatever_their_scale():
    fit = glm(FRAME, "binomial", link="probit", var_weights=FRAME.w)
    keys = {"link": "probit", "scores": ["relative_weights"], "by": "g"}
    one, other = (infer(FRAME, "binomial", sampling_weights=w, **keys) for w in ("w", "1000 * w"))
    errors = np.sqrt(sandwich(fit, 300 / 299).diagonal())
    assert_coefficients(one["model"]["coefficients"], fit.params, errors)
    for key in ("model", "scores", "comparison"):
        assert_alike(other[key], one[key])


@pytest.mark.parametrize(
    ("family", "keys"),
    [
        ("gaussian", {"robust_se": "hc3", "scores": ["relative_weights", "shapley", "correlation"]}),
        ("quasipoisson", {"robust_se": True, "cluster": "home", "scores": ["correlation"]}),
        ("binomial", {"scores": ["jaccard"], "predictors": ["g", "x > 0"]}),
        ("hurdle_poisson", {"scores": ["shapley"], "outliers": 0.03}),
        ("ordered_logit", {"scores": ["relative_weights"]}),
    ],
)
def test_a_frequency_is_as_good_as_repeating_the_rows(family, keys):
    def tables(result):
        for part in result.get("parts", {"": result}).values():
            for key in ("points", "heat_map", "durbin_watson"):
                part["diagnostics"].pop(key, None)
            yield {key: part[key] for key in ("model", "scores", "diagnostics", "comparison")}

    keys = {"predictors": ["x", "z", "g"], "by": "region"} | keys
    counted = infer(FRAME, family, frequency="times", **keys)
    repeated = infer(FRAME.loc[FRAME.index.repeat(FRAME.times)], family, **keys)
    for actual, expected in zip(tables(counted), tables(repeated), strict=True):
        assert_alike(actual, expected, 1e-5)


def test_interactions_are_measured_against_the_first_levels():
    interactions = [["f", "g"], ["z", "f"], ["x", "z"]]
    model = infer(FRAME, "poisson", predictors=["x", "z", "f", "g"], interactions=interactions)["model"]
    fit = glm(FRAME, "poisson", "x + z + f + g + f:g + z:f + x:z")
    names = {f"f:g[{level}:v]": f"f[T.{level}]:g[T.v]" for level in "bc"}
    assert_coefficients(model["coefficients"], fit.params, fit.bse, names)
    lr = glm(FRAME, "poisson", "x + z + g + x:z").deviance - fit.deviance
    assert (model["anova"]["f"]["lr"], model["anova"]["f"]["df"]) == (pytest.approx(lr), 6)

    # At the means of the other columns, a linear predictor is the mean of those of all their levels.
    cells = FRAME[["f"]].merge(FRAME[["g"]], how="cross").value_counts(normalize=True).reset_index()
    (curve,) = model["effects"]["z"]
    for z, mean in zip(curve["x"][::13], curve["mean"][::13], strict=True):
        eta = np.log(fit.predict(cells.assign(x=FRAME.x.mean(), z=z)))
        assert mean == pytest.approx(np.exp(eta @ cells.proportion), rel=1e-5)


def test_an_interaction_without_its_margins_keeps_the_cells_that_it_needs():
    model = infer(FRAME, predictors=["f", "g", "region"], interactions=[["f", "g", "region"]])["model"]
    assert np.isfinite(column(model["coefficients"], "se")).sum() == 3 * 2 * 3 == len(model["coefficients"])


def test_a_curved_term_is_drawn_along_its_own_numbers():
    model = infer(FRAME.assign(number=FRAME.x**2 + 1e-4 * FRAME.w), predictors=["poly(x, 2)", "f"])["model"]
    (curve,) = model["effects"]["poly(x, 2)"]
    assert len(curve["x"]) > 20
    assert_allclose(curve["mean"], np.square(curve["x"]), atol=1e-3)


def test_a_curved_term_with_gaps_is_drawn_where_it_is_known():
    frame = FRAME.assign(number=FRAME.x**2 + 1e-4 * FRAME.w, x=FRAME.x.mask(FRAME.x.abs() < 0.1))
    curve, gaps = infer(frame, predictors=["bs(x, df=4)"], missing="category")["model"]["effects"][
        "bs(x, df=4)"
    ]
    assert np.ptp(curve["mean"] - np.square(curve["x"])) < 0.01
    assert gaps["x"] == [0, 1]


def test_a_factor_of_many_levels_gives_the_same_through_sparse_blocks():
    frame = survey(1200).assign(place=lambda frame: (frame.home % 70).map("p{:02}".format))
    fit = smf.ols("number ~ x + place", frame).fit(cov_type="HC3")
    model = infer(frame, predictors=["x", "place"], robust_se=True)["model"]
    assert_coefficients(model["coefficients"], fit.params, fit.bse)


def test_numbers_far_from_zero_keep_their_digits():
    near, far = infer(FRAME), infer(FRAME.assign(x=FRAME.x * 1e3 + 1.7e9, number=FRAME.number + 1e7))
    assert_alike(far["model"]["anova"], near["model"]["anova"])
    assert_alike(far["diagnostics"]["influence"], near["diagnostics"]["influence"])
    assert far["model"]["coefficients"]["x"]["t"] == pytest.approx(near["model"]["coefficients"]["x"]["t"])


def test_an_ordered_model_has_thresholds_and_chances_with_bands():
    fit = OrderedModel(FRAME.rating, DESIGN, offset=0.1 * FRAME.w, distr="logit").fit(method="newton", disp=0)
    model = infer(FRAME, "ordered_logit", offset="0.1 * w")["model"]
    table = model["coefficients"] | model["thresholds"]
    assert list(table) == ["x", "z", "f[b]", "f[c]", "0|1", "1|2", "2|3"]

    def natural(params):
        return np.append(params[:4], fit.model.transform_threshold_params(params)[1:-1])

    def logits(params):
        at = DESIGN.mean().to_frame().T.assign(f_b=0.0, f_c=1.0).to_numpy()
        return special.logit(fit.model.predict(params, at, offset=0.1 * FRAME.w.mean())[0])

    def errors(function):
        slopes = sm.tools.numdiff.approx_fprime(fit.params.to_numpy(), function, centered=True)
        return np.sqrt((slopes @ fit.cov_params().to_numpy() @ slopes.T).diagonal())

    assert_allclose(column(table, "estimate"), natural(fit.params.to_numpy()), rtol=1e-5)
    # The reference's Hessian is a numerical one.
    assert_allclose(column(table, "se"), errors(natural), rtol=1e-3)
    upper = [lines["upper"][2] for lines in model["effects"]["f"][0]["classes"].values()]
    assert_allclose(
        upper, special.expit(logits(fit.params.to_numpy()) + 1.959964 * errors(logits)), rtol=1e-3
    )


def test_a_multinomial_model_has_linearised_errors_and_chances():
    design = sm.add_constant(DESIGN)
    fit = sm.MNLogit(FRAME.rating, design).fit(disp=0, cov_type="HC0")
    model = infer(FRAME.assign(w=2.0), "multinomial_logit", sampling_weights="w")["model"]
    errors = [column(table, "se") for table in model["classes"].values()]
    assert_allclose(errors, fit.bse.T * np.sqrt(300 / 299), rtol=1e-6)
    means = [lines["mean"][0] for lines in model["effects"]["f"][0]["classes"].values()]
    assert_allclose(
        means, fit.predict(design.mean().to_frame().T.assign(f_b=0.0, f_c=0.0)).iloc[0], rtol=1e-5
    )


def test_a_hurdle_has_the_model_of_each_part():
    parts = infer(FRAME, "hurdle_poisson", zero_predictors=["x"], exposure="w")["parts"]
    zero = glm(FRAME.assign(event=np.sign(FRAME["count"])), "binomial", "np.log(w) + x")
    assert_coefficients(
        parts["zero"]["model"]["coefficients"], zero.params, zero.bse, {"log(w)": "np.log(w)"}
    )
    assert list(parts["zero"]["model"]["anova"]) == ["x"]
    rows = FRAME["count"] > 0
    positive = TruncatedLFPoisson(
        FRAME["count"][rows], sm.add_constant(DESIGN[rows]), offset=np.log(FRAME.w[rows])
    )
    fit, table = positive.fit(method="newton", disp=0), parts["positive"]["model"]["coefficients"]
    assert_allclose(column(table, "estimate"), fit.params, rtol=1e-5)
    # The reference's Hessian is a numerical one.
    assert_allclose(column(table, "se"), fit.bse, rtol=1e-3)


def test_an_aliased_column_has_no_estimate_and_changes_no_other():
    plain, result = infer(FRAME), infer(FRAME, predictors=["x", "z", "f", "x + 2 * z"], robust_se=False)
    assert set(result["model"]["coefficients"].pop("x + 2 * z").values()) == {None}
    assert_alike(result["model"]["coefficients"], plain["model"]["coefficients"])
    assert result["model"]["anova"]["x"] == {"lr": None, "df": 0, "p": None}
    assert result["diagnostics"]["vif"]["x + 2 * z"] is None


@pytest.mark.parametrize(
    ("family", "response", "level", "cause", "infinite"),
    [
        ("poisson", "count", "c", "f", ["f[c]"]),
        ("poisson", "count", "a", "f", ["Intercept", "f[b]", "f[c]"]),
        ("binomial", "event", "c", "flag", ["flag"]),
        ("ordered_logit", "rating", "c", "flag", ["flag"]),
    ],
)
def test_separation_leaves_the_finite_coefficients_of_the_other_rows(
    family, response, level, cause, infinite
):
    frame = FRAME.assign(
        flag=(FRAME.f == level) * FRAME.w, **{response: FRAME[response] * (FRAME.f != level)}
    )
    table = infer(frame, family, predictors=["x", "z", cause])["model"]["coefficients"]
    assert [name for name, row in table.items() if set(row.values()) == {None}] == infinite
    others = infer(frame[frame.f != level], family, predictors=["x", "z", cause])["model"]["coefficients"]
    assert_alike({name: table[name] for name in "xz"}, {name: others[name] for name in "xz"}, 1e-5)


def test_a_level_whose_truncated_counts_are_all_one_has_no_estimate():
    frame = FRAME.assign(visits=FRAME.visits.mask(FRAME.f == "c", 1))
    table = infer(frame, "truncated_poisson")["model"]["coefficients"]
    assert [name for name, row in table.items() if row["estimate"] is None] == ["f[c]"]


@pytest.mark.parametrize("family", ["binomial", "ordered_logit", "multinomial_logit"])
def test_complete_separation_shows_no_number(family):
    frame = FRAME.assign(event=1 * (FRAME.x > 0), rating=np.digitize(FRAME.x, [-0.5, 0.5]))
    model = infer(frame, family)["model"]
    for table in model.get("classes", {"": model.get("coefficients")}).values():
        assert np.isnan(column(table, "estimate")).all()


def test_a_class_that_a_level_lacks_leaves_the_other_classes_finite():
    frame = FRAME[(FRAME.f != "c") | (FRAME.rating != 2)]
    classes = infer(frame, "multinomial_logit")["model"]["classes"]
    lost = [
        (label, name) for label, rows in classes.items() for name, row in rows.items() if row["se"] is None
    ]
    assert lost == [("2", "f[c]")]


def test_a_perfect_fit_has_estimates_and_no_errors():
    result = infer(FRAME.assign(number=2 * FRAME.x + 1))
    assert result["model"]["coefficients"]["x"] == {
        "estimate": pytest.approx(2),
        "se": None,
        "t": None,
        "p": None,
    }
    assert any("no standard errors" in text for text in result["warnings"])


@pytest.mark.parametrize(
    ("correction", "expected"),
    [
        ("hochberg", lambda p: np.minimum.accumulate(p[::-1] * np.arange(1, 5))[::-1]),
        ("by", lambda p: stats.false_discovery_control(p, method="by")),
    ],
)
def test_a_correction_spares_the_intercept(correction, expected):
    before, after = (
        column(infer(FRAME, correction=c)["model"]["coefficients"], "p") for c in ("none", correction)
    )
    assert after[0] == before[0]
    assert_allclose(np.sort(after[1:]), expected(np.sort(before[1:])))


def test_too_many_coefficients_are_refused_where_they_cannot_be_absorbed():
    frame = survey(11_000).assign(place=np.arange(11_000) // 4, grade=np.arange(11_000) % 3)
    with pytest.raises(InputError, match="5,502 coefficients, and the limit"):
        infer(frame, response="grade", family="multinomial_logit", predictors=["x", "C(place)"])


@pytest.mark.parametrize("noise", [1e-4, 1e-6, 1e-7])
def test_a_nearly_exact_fit_has_the_errors_and_tests_of_least_squares(noise):
    frame = FRAME.assign(number=2 * FRAME.x + noise * np.random.default_rng(1).normal(size=300))
    fit, model = smf.ols("number ~ x + z + f", frame).fit(), infer(frame)["model"]
    assert_allclose(column(model["coefficients"], "se"), fit.bse.iloc[[0, 3, 4, 1, 2]], rtol=1e-4)
    assert model["anova"]["z"]["p"] == pytest.approx(fit.pvalues.z, rel=1e-3)
