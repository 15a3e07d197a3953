"""One model fitted by statsmodels on a dense matrix: the second opinion that `verify` asks for."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, optimize, special
from statsmodels.discrete import discrete_model, truncated_model
from statsmodels.genmod import families, generalized_linear_model
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

from shapdist.data.sample import Term
from shapdist.families.model import Model

LINKS = {
    "identity": families.links.Identity,
    "log": families.links.Log,
    "logit": families.links.Logit,
    "probit": families.links.Probit,
    "cloglog": families.links.CLogLog,
    "inverse": families.links.InversePower,
    "inverse_squared": families.links.InverseSquared,
    "sqrt": families.links.Sqrt,
}
FAMILIES = {
    "gaussian": families.Gaussian,
    "binomial": families.Binomial,
    "poisson": families.Poisson,
    "quasipoisson": families.Poisson,
    "negative_binomial": families.NegativeBinomial,
    "geometric": families.NegativeBinomial,
    "gamma": families.Gamma,
    "inverse_gaussian": families.InverseGaussian,
    "tweedie": families.Tweedie,
}
# A column that the others span to within this share of its length is aliased.
_ALIASED = 1e-7


@dataclass(frozen=True)
class Refit:
    """A deviance, which is NaN where statsmodels found no fit with all means in their range.

    ``eta`` is each row's linear predictor, with any offset. A Cox model and one of classes give none.
    """

    deviance: float
    converged: bool
    eta: np.ndarray | None = None


def width_of(terms: Sequence[Term]) -> int:
    return 1 + sum(max(len(term.values), 1) * max(len(term.levels), 1) for term in terms)


def basis_of(terms: Sequence[Term], rows: int) -> np.ndarray:
    """The intercept, and orthogonal columns that span the terms: statsmodels takes no aliased ones."""
    matrix, start = np.zeros((rows, width_of(terms) - 1), order="F"), 0
    for term in terms:
        for values in term.values or (1.0,):
            matrix[np.arange(rows), start if term.codes is None else start + term.codes.astype(int)] = values
            start += max(len(term.levels), 1)
    # Taking off a column's first value is exact, however large its mean.
    matrix -= matrix[0].copy()
    matrix /= np.maximum(np.abs(matrix).max(axis=0), 1e-300)
    matrix -= matrix.mean(axis=0)
    matrix /= np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
    q, r, _ = linalg.qr(matrix, overwrite_a=True, mode="economic", pivoting=True)
    return np.column_stack([np.ones(rows), q[:, np.abs(r.diagonal()) > _ALIASED] * np.sqrt(rows)])


def weights_of(model: Model, test: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The rows' weights in the fit, and in its deviance."""
    weights = model.weights
    return (weights, weights) if test is None else (weights * (1 - test), weights * test)


def refit(model: Model, basis: np.ndarray, test: np.ndarray | None, observed: bool) -> Refit:
    """With ``test``, the share of each row that is held out, the deviance is that of those shares."""
    fitted, scored = weights_of(model, test)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # Its warnings are of separation and of unusual links, which the run has dealt with.
        warnings.simplefilter("ignore")
        try:
            if model.family_name in FAMILIES:
                return _glm(model, basis, fitted, scored)
            return _by_likelihood(model, basis, fitted, scored, observed)
        except (ValueError, np.linalg.LinAlgError):
            return Refit(np.nan, False)


def rebased(model: Model, trained: Refit, test: np.ndarray, observed: bool) -> Refit:
    """The deviance of the held-out shares, once the intercept has been fitted again on them."""
    if trained.eta is None:
        return trained
    rows = test > 0
    weights, offset = (model.weights * test)[rows], trained.eta[rows]
    tested = replace(model, response=model.response[rows], weights=weights, offset=offset)
    found = refit(tested, np.ones((len(offset), 1)), None, observed)
    return Refit(found.deviance, trained.converged and found.converged)


def family_of(model: Model) -> families.Family:
    kind = FAMILIES[model.family_name]
    held = {"var_power": model.nuisance} if kind is families.Tweedie else {}
    held |= {"alpha": 1 / model.nuisance} if kind is families.NegativeBinomial else {}
    return kind(LINKS[model.link](), check_link=False, **held)


def deviance_at(model: Model, family: families.Family, eta: np.ndarray, weights: np.ndarray) -> float:
    """NaN where a mean is out of its range."""
    mean, counted = family.link.inverse(eta), weights > 0
    signed = (eta if model.link == "sqrt" else mean)[counted]
    is_in_range = signed.min() >= 0 and (not isinstance(family, families.Binomial) or signed.max() <= 1)
    if not is_in_range and not isinstance(family, families.Gaussian):
        return np.nan
    return float(family.deviance(model.response[counted], mean[counted], weights[counted]))


def _glm(model: Model, basis: np.ndarray, fitted: np.ndarray, scored: np.ndarray) -> Refit:
    family = family_of(model)
    y, rows = model.response, fitted > 0
    offset = np.zeros(len(y)) if model.offset is None else model.offset
    glm = generalized_linear_model.GLM(
        y[rows], basis[rows], family, offset=offset[rows], var_weights=fitted[rows] / fitted.mean()
    )

    def deviance(beta: np.ndarray, weights: np.ndarray) -> float:
        return deviance_at(model, family, basis @ beta + offset, weights)

    def at(beta: np.ndarray, converged: bool) -> Refit:
        return Refit(deviance(beta, scored), converged, basis @ beta + offset)

    start = np.zeros(basis.shape[1])
    start[0] = family.link(np.average(y, weights=fitted)) - offset.mean()
    size, beta, converged = np.abs(family.link(family.starting_mu(y))).mean(), start, False
    with suppress(ValueError):
        # A held-out deviance is first order in the coefficients, so it is they that must settle.
        found = glm.fit(maxiter=50, tol_criterion="params", atol=1e-10 * size, scale=1.0)
        beta, converged = found.params, bool(found.converged)
    if converged and np.isfinite(deviance(beta, fitted)):
        return at(beta, True)
    # Its steps are never halved, so they can run away or out of range, where a line search does not.
    unit = deviance(start, fitted)
    searched, converged = minimised(
        lambda point: deviance(point * size, fitted) / unit,
        lambda point: -2 * size * fitted.mean() * glm.score(point * size, scale=1.0) / unit,
        start / size,
    )
    if deviance(beta, fitted) < deviance(searched * size, fitted) - 1e-12 * unit:
        return at(beta, False)
    return at(searched * size, converged)


def minimised(loss: Callable, gradient: Callable, start: np.ndarray) -> tuple[np.ndarray, bool]:
    """The least of a loss of a size near 1, which is NaN out of range; and whether that was reached."""
    found = optimize.minimize(
        lambda point: np.nan_to_num(loss(point), nan=1e6, posinf=1e6),
        start,
        jac=lambda point: np.nan_to_num(gradient(point)),
        options={"gtol": 1e-10},
    )
    return found.x, bool(found.fun < 1e6 and np.abs(found.jac).max() < 1e-6)


def _truncated(
    model: Model, y: np.ndarray, basis: np.ndarray, offset: np.ndarray | None
) -> tuple[Callable, Callable]:
    """Each row's log-likelihood and score, as functions of the coefficients."""
    if model.family_name == "truncated_poisson":
        counts, held = truncated_model.TruncatedLFPoisson(y, basis, offset=offset), []
    else:
        counts, held = (
            truncated_model.TruncatedLFNegativeBinomialP(y, basis, offset=offset),
            [1 / model.nuisance],
        )
    return (
        lambda beta: counts.loglikeobs(np.r_[beta, held]),
        lambda beta: counts.score_obs(np.r_[beta, held])[:, : len(beta)],
    )


def _truncated_saturated(model: Model, observed: bool) -> np.ndarray:
    counts, inverse = np.unique(model.response, return_inverse=True)
    ones, low, high = np.ones((len(counts), 1)), np.full(len(counts), -12.0), np.log(counts)
    for _ in range(0 if observed else 40):
        middle = (low + high) / 2
        rising = _truncated(model, counts, ones, middle)[1](np.zeros(1))[:, 0] > 0
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    logliks = _truncated(model, counts, ones, high)[0](np.zeros(1))
    # A count of 1 is certain as the rate vanishes.
    return np.where(observed | (counts > 1), logliks, 0.0)[inverse]


def _beta(model: Model, basis: np.ndarray, offset: np.ndarray | None) -> tuple[Callable, Callable]:
    """Each row's log-likelihood and score. The offset is a last column, whose coefficient is held at 1."""
    columns = np.column_stack([basis, np.zeros(len(basis)) if offset is None else offset])
    shares, held = BetaModel(model.response, columns), [1.0, np.log(model.nuisance)]
    return (
        lambda beta: shares.loglikeobs(np.r_[beta, held]),
        lambda beta: shares.score_obs(np.r_[beta, held])[:, : len(beta)],
    )


def _beta_saturated(model: Model) -> np.ndarray:
    """Each row's best mean lies between its response and 1/2."""
    logits, ones = special.logit(model.response), np.ones((len(model.response), 1))
    low, high = np.minimum(logits, 0.0), np.maximum(logits, 0.0)
    for _ in range(40):
        middle = (low + high) / 2
        rising = _beta(model, ones, middle)[1](np.zeros(1))[:, 0] > 0
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    return _beta(model, ones, high)[0](np.zeros(1))


def _by_likelihood(
    model: Model, basis: np.ndarray, fitted: np.ndarray, scored: np.ndarray, observed: bool
) -> Refit:
    """These models of statsmodels take no weights, so their rows' likelihoods are weighted here."""
    y, saturated = model.response, np.zeros(len(model.response))
    if model.family_name == "ordered_logit":
        ordered = OrderedModel(y, basis[:, 1:] if basis.shape[1] > 1 else None, model.offset, distr="logit")
        logliks, scores, start = ordered.loglikeobs, ordered.score_obs, ordered.start_params
    elif model.family_name == "multinomial_logit":
        nominal = discrete_model.MNLogit(y, basis)
        logliks, scores = (lambda beta: nominal.loglikeobs(beta).sum(axis=1)), nominal.score_obs
        start = np.zeros(basis.shape[1] * (model.classes - 1))
    elif model.family_name == "beta":
        logliks, scores = _beta(model, basis, model.offset)
        saturated, start = _beta_saturated(model), np.zeros(basis.shape[1])
        start[0] = special.logit(y.mean()) - (0 if model.offset is None else model.offset.mean())
    else:
        logliks, scores = _truncated(model, y, basis, model.offset)
        saturated, start = _truncated_saturated(model, observed), np.zeros(basis.shape[1])
        start[0] = np.log(y.mean()) - (0 if model.offset is None else model.offset.mean())

    def losses(beta: np.ndarray) -> np.ndarray:
        # Near a limit, rounding can lift a row's likelihood above that of a perfect fit.
        excess = np.nan_to_num(saturated - logliks(beta), nan=np.inf, neginf=np.inf)
        return excess if observed else np.abs(excess)

    shares = fitted / fitted.sum()
    beta, converged = minimised(
        lambda beta: shares @ losses(beta), lambda beta: -shares @ scores(beta), start
    )
    eta = None if model.classes else basis @ beta + (0 if model.offset is None else model.offset)
    return Refit(float(2 * scored @ losses(beta)), converged, eta)
