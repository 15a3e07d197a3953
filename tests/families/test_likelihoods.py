"""Nuisance parameters, log-likelihoods and measures, against statsmodels and SciPy."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, special, stats
from statsmodels.discrete.truncated_model import TruncatedLFNegativeBinomialP
from statsmodels.miscmodels.ordinal_model import OrderedModel

import shapdist
from shapdist.families.catalog import NAMES
from shapdist.families.measures import MEASURES, measures_of
from tests.model.portfolio import portfolio

FRAME, LOG = portfolio(), sm.families.links.Log()
SEARCH = {"method": "bfgs", "gtol": 1e-9, "maxiter": 1000, "disp": 0}
pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")


def analyze(frame=FRAME, **keys):
    return shapdist.analyze(frame, **{"predictors": ["x", "f"], "bootstrap": False} | keys)


def test_scotland():
    frame = sm.datasets.scotland.load_pandas().data
    content = analyze(
        frame, response="YES", predictors=None, family="gamma", link="inverse", measure="cox_snell"
    ).to_dict()
    assert content["loglik"] == pytest.approx(-83.017, abs=5e-4)
    assert content["total"] == pytest.approx(0.9800, abs=5e-5)


@pytest.mark.parametrize("repeated", [False, True])
def test_theta_is_its_maximum_likelihood_estimate(repeated):
    rows = FRAME.loc[FRAME.index.repeat(FRAME.n if repeated else 1)].reset_index()
    fitted = smf.negativebinomial("claims ~ x + f", rows, exposure=rows.years).fit(**SEARCH)
    frequency = "n" if repeated else None
    content = analyze(
        response="claims", family="negative_binomial", exposure="years", frequency=frequency
    ).to_dict()
    assert content["theta"] == pytest.approx(1 / fitted.params["alpha"], rel=1e-5)
    assert content["loglik"] == pytest.approx(fitted.llf, rel=1e-9)


def test_theta_without_overdispersion_gives_the_poisson_model():
    found, poisson = (analyze(response="n", family=family) for family in ("negative_binomial", "poisson"))
    assert found.total == pytest.approx(poisson.total, abs=1e-6)
    assert "end of its range" in found.warnings[0]


def tweedie_loglik(y, mean, dispersion, power):
    """By its definition: a Poisson number of gamma amounts."""
    rate, size = mean ** (2 - power) / (dispersion * (2 - power)), (2 - power) / (power - 1)
    counts, some = np.arange(1, 80)[:, None], y > 0
    scale = (dispersion * (power - 1) * mean ** (power - 1))[some]
    terms = stats.poisson.logpmf(counts, rate[some]) + stats.gamma.logpdf(y[some], counts * size, scale=scale)
    return special.logsumexp(terms, axis=0).sum() - rate[~some].sum()


@pytest.mark.parametrize(("rows", "exposure"), [(500, None), (500, "years"), (5000, "years")])
def test_power_is_its_maximum_likelihood_estimate(rows, exposure):
    """Past 2,000 positive amounts, the product sums the density's series on some of them only."""
    frame = portfolio(rows)
    weights = frame[exposure].to_numpy() if exposure else np.ones(rows)
    frame["y"] = frame.cost / weights

    def loss(power):
        family = sm.families.Tweedie(var_power=power)
        mean = smf.glm("y ~ x + f", frame, family=family, var_weights=weights).fit().mu
        return optimize.minimize_scalar(
            lambda dispersion: -tweedie_loglik(frame.y.to_numpy(), mean, dispersion / weights, power),
            bounds=(1, 9),
        ).fun

    expected = optimize.minimize_scalar(loss, bounds=(1.1, 1.9), options={"xatol": 1e-4}).x
    assert analyze(frame, response="cost", family="tweedie", exposure=exposure).to_dict()[
        "power"
    ] == pytest.approx(expected, abs=1e-3)


def test_a_perfect_fit_has_the_middle_power_in_any_order_of_the_rows():
    frame = FRAME[FRAME.cost > 0].head(6).assign(f=list("abcdef"))
    for rows in (frame, frame[::-1]):
        assert analyze(rows, response="cost", family="tweedie").to_dict()["power"] == 1.5


def glm_logliks(response, family, frame=FRAME, scale=None, **options):
    """Of the null, the one-player and the full model, with the full model's dispersion."""
    options = {key: frame[name] for key, name in options.items()}
    fits = [
        smf.glm(f"{response} ~ {right}", frame, family=family, **options).fit(tol=1e-12, scale=scale)
        for right in RIGHTS
    ]
    return [(fit.model.loglike(fit.params, fits[-1].scale), len(fit.params)) for fit in fits]


def own_logliks(model, response, search=SEARCH, **options):
    fits = [model.from_formula(f"{response} ~ {right}", FRAME, **options).fit(**search) for right in RIGHTS]
    return [(fit.llf, np.size(fit.params)) for fit in fits]


def ordered_logliks():
    fits = [
        OrderedModel.from_formula(f"grade ~ {right}", FRAME, distr="logit").fit(**SEARCH)
        for right in RIGHTS[1:]
    ]
    return [(fits[0].llnull, 3), *((fit.llf, len(fit.params)) for fit in fits)]


RIGHTS = ("1", "x", "x + f")
REPEATED = FRAME.loc[FRAME.index.repeat(FRAME.n)].reset_index()
LIKELIHOODS = [
    (
        {"response": "score", "family": "gaussian", "weights": "w"},
        lambda: own_logliks(sm.WLS, "score", {}, weights=FRAME.w),
    ),
    ({"response": "event", "family": "binomial", "link": "probit"}, lambda: own_logliks(sm.Probit, "event")),
    (
        {"response": "wins", "family": "binomial", "trials": "trials"},
        lambda: glm_logliks("wins + losses", sm.families.Binomial()),
    ),
    (
        {"response": "claims", "family": "poisson", "exposure": "years", "frequency": "n"},
        lambda: glm_logliks("claims", sm.families.Poisson(), REPEATED, exposure="years"),
    ),
    (
        {"response": "claims", "family": "geometric"},
        lambda: own_logliks(sm.NegativeBinomial, "claims", loglike_method="geometric"),
    ),
    (
        {"response": "claims", "family": "negative_binomial", "theta": 2.5},
        lambda: glm_logliks("claims", sm.families.NegativeBinomial(alpha=0.4)),
    ),
    (
        {"response": "size", "family": "gamma", "weights": "w", "frequency": "n"},
        lambda: glm_logliks("size", sm.families.Gamma(LOG), REPEATED, var_weights="w"),
    ),
    (
        {"response": "size", "family": "inverse_gaussian", "weights": "w", "offset": "log(years)"},
        lambda: glm_logliks("size", sm.families.InverseGaussian(LOG), var_weights="w", exposure="years"),
    ),
    ({"response": "grade", "family": "ordered_logit"}, ordered_logliks),
    ({"response": "choice", "family": "multinomial_logit"}, lambda: own_logliks(sm.MNLogit, "choice")),
]


def measured(loglik, rank, null, rows):
    cox_snell = 1 - np.exp(2 * (null - loglik) / rows)
    return {
        "mcfadden": 1 - loglik / null,
        "cox_snell": cox_snell,
        "nagelkerke": cox_snell / (1 - np.exp(2 * null / rows)),
        "estrella": 1 - (loglik / null) ** (-2 * null / rows),
        "loglik": loglik,
        "loglik_gain": loglik - null,
        "lr": 2 * (loglik - null),
        "aic": 2 * loglik - 2 * rank,
        "bic": 2 * loglik - rank * np.log(rows),
    }


def assert_measures(keys, logliks):
    rows = len(REPEATED if "frequency" in keys else FRAME)
    empty, alone, full = (measured(*fit, logliks[0][0], rows) for fit in logliks)
    assert set(full) == set(MEASURES) - {"kl", "heldout_kl", "oquigley"}
    for measure in set(full).intersection(measures_of(keys["family"])):
        result = analyze(measure=measure, **keys)
        found = result.baseline, result.importance.loc["x", "first"], result.total
        expected = empty[measure], alone[measure] - empty[measure], full[measure]
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-8), measure


@pytest.mark.parametrize(("keys", "logliks"), LIKELIHOODS, ids=[keys["family"] for keys, _ in LIKELIHOODS])
def test_every_measure_follows_from_statsmodels_likelihoods(keys, logliks):
    assert_measures(keys, logliks())


def zero_logliks(frame):
    frame = frame.assign(some=1 * (frame.claims > 0))
    fits = [smf.logit(f"some ~ {right}", frame).fit(disp=0) for right in RIGHTS]
    return [(fit.llf, len(fit.params)) for fit in fits]


def test_a_hurdles_likelihood_is_that_of_both_parts():
    amounts = glm_logliks("cost", sm.families.Gamma(LOG), FRAME[FRAME.cost > 0], scale="dev")
    assert_measures({"response": "cost", "family": "hurdle_gamma"}, np.add(zero_logliks(FRAME), amounts))


def test_a_hurdle_with_its_own_zero_predictors_and_an_exposure():
    frame = FRAME.assign(some=1 * (FRAME.claims > 0))
    zero = smf.logit("some ~ x + g + np.log(years)", frame).fit(disp=0)
    counts = TruncatedLFNegativeBinomialP.from_formula(
        "claims ~ x + f", frame, offset=np.log(frame.years)
    ).fit(**SEARCH)
    result = analyze(
        response="claims", family="hurdle_negative_binomial", zero_predictors=["x", "g"], exposure="years"
    )
    parts = [result.parts[name].to_dict() for name in ("zero", "positive")]
    assert [part["players"] for part in parts] == [["x", "g"], ["x", "f"]]
    assert result.record.theta == pytest.approx(1 / counts.params["alpha"], rel=1e-5)
    assert result.record.loglik == pytest.approx(zero.llf + counts.llf, rel=1e-9)
    # The game on added deviances is the sum of the parts' games, each in proportion to its null deviance.
    for player in ("x", "f", "g"):
        gains = [
            part["null_deviance"] * part["importance"].get(player, {}).get("shapley", 0) for part in parts
        ]
        expected = sum(gains) / sum(part["null_deviance"] for part in parts)
        assert result.importance.loc[player, "shapley"] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("family", ["hurdle_poisson", "hurdle_gamma"])
def test_a_hurdle_weighs_a_row_alike_in_both_parts(family):
    frame = FRAME.assign(n=FRAME.n + 5 * (FRAME.claims == 0))
    found, expected = (
        analyze(frame, response="claims", family=family, **{key: "n"})
        for key in ("sampling_weights", "frequency")
    )
    # A gamma part's dispersion has other residual degrees of freedom under the two kinds of weights.
    assert found.total == pytest.approx(expected.total, rel=1e-7 if family == "hurdle_poisson" else 0.02)


@pytest.mark.parametrize("family", NAMES)
def test_a_measure_without_meaning_is_refused(family):
    continuous = family in ("gaussian", "gamma", "inverse_gaussian", "beta", "hurdle_gamma")
    refused = {"mcfadden", "nagelkerke", "estrella"} if continuous else set()
    refused = set(MEASURES) - {"kl", "heldout_kl"} if family in ("quasipoisson", "tweedie") else refused
    refused.add("oquigley")
    assert set(MEASURES) - set(measures_of(family)) == refused
    for measure in refused:
        with pytest.raises(shapdist.InputError, match="no meaning"):
            analyze(response="size", family=family, measure=measure)
