"""Credibility terms: their fits, their variances, and all that can go with them."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import shapdist
from shapdist.analysis.verify import verify
from shapdist.config.load import config_from_keys
from shapdist.kernel import design
from shapdist.model import shrinkage
from tests.analysis.lakes import both_routes, policies, write_lake

FRAME = policies(3000).assign(
    ward=lambda rows: rows.hospital * 3 + np.arange(len(rows)) % 3,
    agent=lambda rows: np.arange(len(rows)) * 7 % 113,
    days=lambda rows: 1 / rows.cost,
)
CLAIMS = {"response": "claims", "family": "poisson", "exposure": "exposure"}
AREA, HOSPITAL = "credibility(area)", "credibility(hospital)"


def analyze(frame=FRAME, **keys):
    return shapdist.analyze(frame, **{"bootstrap": False} | keys)


def indicators(column):
    return pd.get_dummies(FRAME[column]).to_numpy(float)


def poisson_mode(matrix, ridge, offset):
    """The coefficients, the penalised deviance and the penalised Hessian, by plain Newton steps."""
    y, beta = FRAME.claims.to_numpy(), np.zeros(matrix.shape[1])
    for _ in range(12):
        mean = np.exp(offset + matrix @ beta)
        hessian = matrix.T * mean @ matrix + np.diag(ridge)
        beta += np.linalg.solve(hessian, matrix.T @ (y - mean) - ridge * beta).clip(-1, 1)
    deviance = 2 * np.sum(y * np.log(np.maximum(y, 1) / mean) - y + mean)
    return beta, deviance + ridge @ beta**2, hessian


@pytest.fixture(params=["packed", "sparse"])
def solver(request, monkeypatch):
    """Either way to fit. The sparse one then finds the variances by conjugate gradients too."""
    if request.param == "sparse":
        monkeypatch.setattr(design, "_SPARSE_CELLS", 0)
        monkeypatch.setattr(shrinkage, "_MOST_OPERATIONS", 0)
    return request.param


def test_each_subset_has_the_least_penalised_deviance(solver):
    terms = {"x": None, "C(agent)": None, "credibility(ward, variance=0.05)": 20, "credibility(area, 0.2)": 5}
    blocks = [FRAME[["x"]].to_numpy(), indicators("agent")[:, 1:], indicators("ward"), indicators("area")]
    found = analyze(predictors=list(terms), **CLAIMS).subsets.set_index("mask")
    for held in [(), (2,), (3,), (1, 2), (0, 2, 3), (0, 1, 2, 3)]:
        matrix = np.column_stack([np.ones(len(FRAME)), *(blocks[each] for each in held)])
        ridge = np.r_[0, *([list(terms.values())[each] or 0] * blocks[each].shape[1] for each in held)]
        row = found.loc[sum(1 << each for each in held)]
        expected = poisson_mode(matrix, ridge, np.log(FRAME.exposure.to_numpy()))[1]
        assert row.deviance == pytest.approx(expected, abs=1e-8 * found.deviance.max())
        assert (row["rank"], row.status) == (np.count_nonzero(ridge == 0), "ok")


@pytest.mark.parametrize("method", ["exact", "sampled"])
def test_a_free_dispersion_is_pearsons_over_the_effective_degrees_of_freedom(method):
    matrix = np.column_stack([np.ones(len(FRAME)), FRAME.x, indicators("hospital"), indicators("area")])
    y, products, dispersion = FRAME.score - FRAME.score.mean(), matrix.T @ matrix, 1.0
    for _ in range(20):
        ridge = dispersion * np.r_[0, 0, [1 / 0.01] * 60, [1 / 0.3] * 15]
        inverse = np.linalg.inv(products + np.diag(ridge))
        beta = inverse @ matrix.T @ y
        squares = np.sum((y - matrix @ beta) ** 2)
        dispersion = squares / (len(y) - np.trace(inverse @ products))
    places = ["credibility(hospital, variance=0.01)", "credibility(area, variance=0.3)"]
    result = analyze(response="score", family="gaussian", predictors={"x": "x", "at": places}, method=method)
    assert result.to_dict()["deviance"] == pytest.approx(squares + ridge @ beta**2, rel=1e-8)
    assert result.to_dict()["variances"] == dict(zip(places, [0.01, 0.3], strict=True))
    assert (result.subsets["rank"] == 1 + result.subsets["mask"] % 2).all()


def test_the_variances_minimise_laplaces_approximation():
    fixed, levels = (
        np.column_stack([np.ones(len(FRAME)), FRAME.x]),
        [indicators("hospital"), indicators("area")],
    )

    def laplace(point):
        ridge = np.exp(-np.repeat(point[:2], [60, 15]))
        offset = np.log(FRAME.exposure.to_numpy()) + fixed @ point[2:]
        _, deviance, hessian = poisson_mode(np.column_stack(levels), ridge, offset)
        return deviance + np.linalg.slogdet(hessian)[1] - np.log(ridge).sum()

    best = optimize.minimize(laplace, [-2.5, -2, -0.5, 0.4], options={"gtol": 0.02})
    found = analyze(predictors=["x", HOSPITAL, AREA], **CLAIMS).to_dict()["variances"]
    assert list(found.values()) == pytest.approx(np.exp(best.x[:2]), rel=0.01)


def test_both_solvers_find_the_same_variances_and_verdicts(monkeypatch):
    keys = CLAIMS | {"predictors": ["x", "credibility(ward)", "credibility(agent)", AREA], "bootstrap": True}
    packed = analyze(**keys)
    monkeypatch.setattr(design, "_SPARSE_CELLS", 0)
    monkeypatch.setattr(shrinkage, "_MOST_OPERATIONS", 0)
    sparse = analyze(**keys)
    assert sparse.to_dict()["variances"] == pytest.approx(packed.to_dict()["variances"], rel=0.02, abs=1e-3)
    for column in ("corrected", "lower", "upper"):
        assert dict(sparse.importance[column]) == pytest.approx(dict(packed.importance[column]), abs=1e-3)


FAMILIES = {
    "probit": {"response": "event", "family": "binomial", "link": "probit"},
    "trials": {"response": "successes", "family": "binomial", "trials": "trials"},
    "gamma": {"response": "cost", "family": "gamma", "weights": "weight"},
    "not convex": {"response": "cost", "family": "inverse_gaussian"},
    "negative binomial": CLAIMS | {"family": "negative_binomial", "frequency": "count"},
    "tweedie": {"response": "amount", "family": "tweedie", "exposure": "exposure", "power": 1.4},
    "beta": {"response": "share", "family": "beta"},
    "ordered": {"response": "grade", "family": "ordered_logit"},
    "cox": {"response": "days", "family": "cox", "event": "noise < 1"},
}


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_finds_the_real_levels_and_stays_monotone(name):
    result = analyze(predictors=["x", AREA, "credibility(kind)"], bootstrap=True, **FAMILIES[name])
    deviance = result.subsets.set_index("mask").deviance
    for smaller, larger in combinations(range(8), 2):
        assert smaller & ~larger or deviance[larger] <= deviance[smaller] + 1e-8 * deviance[0]
    assert 0.02 < result.to_dict()["variances"][AREA] < 1
    area, kind = (result.importance.loc[player] for player in (AREA, "credibility(kind)"))
    assert area.noise_p < 1e-4 < kind.noise_p
    assert 0 < area.lower < area.corrected < area.upper


def test_a_vast_variance_gives_the_plain_factor_and_a_tiny_one_nothing():
    keys = {"response": "cost", "family": "gamma"}
    plain, vast, tiny = (
        analyze(predictors={"x": "x", "area": term}, **keys).importance.shapley["area"]
        for term in ("area", "credibility(area, variance=1e30)", "credibility(area, variance=1e-30)")
    )
    assert (vast, tiny) == pytest.approx((plain, 0), abs=1e-8)


def test_levels_that_another_term_spans_have_no_variance():
    result = analyze(predictors=["x", "C(hospital)", HOSPITAL], bootstrap=True, **CLAIMS)
    assert result.to_dict()["variances"] == {HOSPITAL: 0}
    assert not result.importance.above_noise[HOSPITAL]
    assert any("variance of" in warning for warning in result.to_dict()["warnings"])


def test_each_part_of_a_hurdle_has_its_own_variance():
    keys = {"response": "amount", "family": "hurdle_gamma", "exposure": "exposure", "bootstrap": True}
    result = analyze(predictors=["x", AREA], **keys)
    zero, positive = (part["variances"][AREA] for part in result.to_dict()["parts"].values())
    assert zero != positive
    assert result.importance.above_noise[AREA]


def test_the_test_rows_have_no_say_in_the_variance():
    keys = CLAIMS | {"predictors": ["x", HOSPITAL]}
    held_out = analyze(measure="heldout_kl", holdout={"column": "year > 2021"}, **keys).to_dict()
    trained = analyze(filter="year <= 2021", **keys).to_dict()
    assert held_out["variances"] == pytest.approx(trained["variances"], rel=1e-3)


ROUTES = {
    "counts": CLAIMS | {"cluster": "year", "controls": ["credibility(kind)"], "inference": True},
    "gamma folds": {"response": "cost", "family": "gamma", "measure": "heldout_kl", "holdout": {"folds": 2}},
}


@pytest.mark.parametrize("case", ROUTES)
def test_the_routes_agree(tmp_path, case):
    keys = ROUTES[case] | {"predictors": ["x", AREA, HOSPITAL]}
    results = both_routes(write_lake(policies(6000), tmp_path), **keys)
    ours, theirs = (result.to_dict() for result in results)
    assert ours["variances"] == pytest.approx(theirs["variances"], rel=1e-3)
    ours, theirs = (result.importance.sort_index() for result in results)
    assert ours.shapley.to_numpy() == pytest.approx(theirs.shapley.to_numpy(), abs=1e-6)
    assert ours.upper.to_numpy() == pytest.approx(theirs.upper.to_numpy(), rel=0.1)


def test_inference_and_predict_give_the_penalised_fit_and_0_to_an_unseen_level():
    term = "credibility(area, variance=0.2)"
    result = analyze(predictors=["x", term], inference=True, **CLAIMS)
    matrix = np.column_stack([np.ones(len(FRAME)), FRAME.x, indicators("area")])
    beta, _, hessian = poisson_mode(matrix, np.r_[0, 0, [5] * 15], np.log(FRAME.exposure.to_numpy()))
    model = result.to_dict()["model"]
    assert [row["estimate"] for row in model["coefficients"].values()] == pytest.approx(beta, abs=1e-7)
    errors = np.sqrt(np.linalg.inv(hessian).diagonal())
    assert [row["se"] for row in model["coefficients"].values()] == pytest.approx(errors, rel=1e-6)
    values = [row["value"] for row in model["relativities"][term].values()]
    assert values == pytest.approx(np.exp(beta[2:] - beta[2]), rel=1e-6)
    assert model["anova"][term]["p"] < 1e-6
    new = pd.DataFrame({"x": [1.0, 1.0], "area": ["area 12", "elsewhere"], "exposure": 2.0})
    with pytest.warns(UserWarning, match="an effect of 0"):
        predicted = result.predict(new)
    assert predicted.to_numpy() == pytest.approx(2 * np.exp(beta[0] + beta[1] + np.r_[beta[14], 0]), rel=1e-6)


@pytest.mark.parametrize(
    "errors", [{"robust_se": "hc1"}, {"cluster": "hospital"}, {"cluster": "hospital", "robust_se": "hc1"}]
)
def test_a_sandwich_allows_for_the_levels(errors):
    frame = FRAME.assign(teaching=FRAME.hospital % 2)
    keys = {
        "response": "score",
        "family": "gaussian",
        "predictors": ["x", "teaching", HOSPITAL],
        "inference": True,
    }
    plain, robust = (
        analyze(frame, **keys | more).to_dict()["model"]["coefficients"] for more in ({}, errors)
    )
    for name in ("x", "teaching", f"{HOSPITAL}[7]"):
        assert robust[name]["se"] == pytest.approx(plain[name]["se"], rel=0.2)


@pytest.mark.parametrize("keys", [CLAIMS, {"response": "cost", "family": "gamma", "measure": "heldout_kl"}])
def test_verify_refits_under_the_same_penalty(tmp_path, keys):
    FRAME.to_parquet(path := tmp_path / "data.parquet")
    keys = keys | {"data": path, "predictors": ["x", "credibility(ward)", AREA], "bootstrap": False}
    found = verify(config_from_keys(keys), shapdist.analyze(**keys), 5)
    assert (found.checked, found.unchecked) == (5, {})
    assert found.largest < 1e-8


def test_the_searches_and_the_report_take_the_term():
    find = ["best_models", "overlaps", "missing_interactions"]
    result = analyze(predictors=["x", "noise", AREA], find=find, bootstrap=True, **CLAIMS)
    assert result.best_models.players[2] == ["x", AREA]
    assert list(result.missing_interactions.index) == [("x", "noise")]
    assert f"variance of {AREA}" in result.to_html()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"predictors": ["credibility(area, variance=0)"]}, "variance above 0"),
        ({"predictors": ["credibility(area, variance=-1)"]}, "variance above 0"),
        ({"predictors": ["credibility(area, kind)"]}, "takes a column"),
        ({"predictors": ["credibility(area) == 'a'"]}, "whole predictor"),
        ({"predictors": {"a": AREA, "b": [AREA, "x"]}}, "twice"),
        ({"interactions": [["x", AREA]]}, "would not be shrunk"),
        ({"measure": "aic"}, "no whole number"),
        ({"response": "grade", "family": "multinomial_logit"}, "one linear predictor"),
        ({"sampling_strata": "kind", "sampling_weights": "weight"}, "sample of their own"),
        ({"sampling_weights": "weight"}, "Give that variance"),
        ({"scores": ["relative_weights"]}, "not shrunk"),
        ({"predictors": ["credibility(noise)"]}, "cannot be told from"),
        ({"response": "claims", "family": "poisson", "link": "identity"}, "on the edge"),
    ],
)
def test_what_cannot_go_with_it_is_refused(keys, words):
    with pytest.raises(shapdist.InputError, match=words):
        analyze(**{"response": "score", "family": "gaussian", "predictors": ["x", AREA]} | keys)
