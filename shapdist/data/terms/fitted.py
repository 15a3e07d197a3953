"""A fitted statsmodels formula model as a frame and a config's keys. statsmodels itself is not imported."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shapdist.config.forms import as_list
from shapdist.config.wording import listed
from shapdist.data.terms.formula import ColumnValues, formula_terms, players_of
from shapdist.errors import InputError

# The keys that the fit decides.
_OWN_KEYS = (
    *("data", "response", "levels", "family", "link", "theta", "power", "predictors", "exclude"),
    *("zero_predictors", "interactions", "exposure", "offset", "weights", "frequency", "trials", "stack"),
    *("event", "entry", "strata", "ties"),
)
_CHANGED = "The rows of the model's data have changed since it was fitted. Fit it again."
# By the names of statsmodels' classes, in lower case.
_LINKS = {name: name for name in ("identity", "log", "logit", "probit", "cloglog", "sqrt")} | {
    "inversepower": "inverse",
    "inversesquared": "inverse_squared",
}
_POWER_LINKS = {1: "identity", 0.5: "sqrt", -1: "inverse", -2: "inverse_squared"}
_GLM_FAMILIES = {
    "Gaussian": "gaussian",
    "Binomial": "binomial",
    "Poisson": "poisson",
    "NegativeBinomial": "negative_binomial",
    "Gamma": "gamma",
    "InverseGaussian": "inverse_gaussian",
    "Tweedie": "tweedie",
}
_TWEEDIE_MEMBERS = {0: "gaussian", 1: "quasipoisson", 2: "gamma", 3: "inverse_gaussian"}


@dataclass(frozen=True)
class _FamilyKeys:
    """The config's keys that give a fit's distribution. None leaves a key to its default."""

    family: str
    link: str | None = None
    theta: float | None = None
    power: float | None = None
    ties: str | None = None


_MODELS = {
    "OLS": _FamilyKeys("gaussian"),
    "WLS": _FamilyKeys("gaussian"),
    "Logit": _FamilyKeys("binomial"),
    "Probit": _FamilyKeys("binomial", "probit"),
    "Poisson": _FamilyKeys("poisson"),
    "NegativeBinomial": _FamilyKeys("negative_binomial"),
    "NegativeBinomialP": _FamilyKeys("negative_binomial"),
    "TruncatedLFPoisson": _FamilyKeys("truncated_poisson"),
    "TruncatedLFNegativeBinomialP": _FamilyKeys("truncated_negative_binomial"),
    "OrderedModel": _FamilyKeys("ordered_logit"),
    "MNLogit": _FamilyKeys("multinomial_logit"),
}


@dataclass(frozen=True)
class Translation:
    """What `analyze` takes in place of a fit. ``rows_dropped`` are those that it left out as missing."""

    frame: pd.DataFrame
    keys: dict[str, Any]
    rows_dropped: int


def is_from_statsmodels(data: Any) -> bool:
    return any(kind.__module__.startswith("statsmodels.") for kind in type(data).__mro__)


def _unsupported(what: str) -> InputError:
    return InputError(
        f"shapdist cannot refit the subsets of {what}. Use shapdist.dominance with a function that fits one."
    )


def _glm_family(fitted: Any) -> _FamilyKeys:
    family = fitted.model.family
    kind = type(family.link).__name__
    link = (
        _POWER_LINKS.get(family.link.power) if kind == "Power" else _LINKS.get(kind.lower().replace("_", ""))
    )
    name = _GLM_FAMILIES.get(type(family).__name__)
    if link is None or name is None:
        raise _unsupported(f"a {type(family).__name__} GLM with this {kind} link")
    if name == "negative_binomial":
        return _FamilyKeys(name, link, theta=1 / float(family.alpha))
    if name == "tweedie":
        power = float(family.var_power)
        if power in _TWEEDIE_MEMBERS:
            return _FamilyKeys(_TWEEDIE_MEMBERS[int(power)], link)
        return _FamilyKeys(name, link, power=power)
    return _FamilyKeys("quasipoisson" if name == "poisson" and fitted.scale != 1 else name, link)


def _family(fitted: Any) -> _FamilyKeys:
    model, kind = fitted.model, type(fitted.model).__name__
    result = type(fitted).__name__
    if (
        result.startswith(("Regularized", "L1"))
        or hasattr(fitted, "regularized")
        or hasattr(fitted, "constraints")
    ):
        raise _unsupported("a regularised or constrained fit")
    if kind == "GLM":
        return _glm_family(fitted)
    if kind == "PHReg":
        return _FamilyKeys("cox", ties=model.ties)
    if kind not in _MODELS:
        raise _unsupported(f"a {kind} model")
    if kind == "OrderedModel" and model.distr.name != "logistic":
        raise _unsupported('an OrderedModel without distr="logit"')
    if getattr(model, "truncation", 0) != 0:
        raise _unsupported("counts that are truncated elsewhere than at 0")
    if "NegativeBinomial" not in kind:
        return _MODELS[kind]
    form = getattr(model, "loglike_method", "nb2")
    if form == "geometric":
        return _FamilyKeys("geometric")
    if form == "nb1" or getattr(getattr(model, "model_main", model), "parameterization", 2) != 2:
        raise _unsupported("a negative binomial other than NB2")
    alpha = float(np.asarray(fitted.params)[-1])
    # On data without overdispersion statsmodels may end at 0 or below, where theta has to be estimated anew.
    return replace(_MODELS[kind], theta=1 / alpha if alpha > 1e-6 else None)


def _fitted_rows(model: Any) -> tuple[pd.DataFrame, int]:
    source, missing = model.data.frame, getattr(model.data, "missing_row_idx", [])
    frame = source.to_pandas() if hasattr(source, "to_pandas") else pd.DataFrame(source)
    if len(frame) != len(model.data.row_labels) + len(missing):
        raise InputError(_CHANGED)
    if len(missing):
        frame = frame.iloc[np.delete(np.arange(len(frame)), missing)]
    # statsmodels keeps the user's own frame, which may have been sorted since.
    if not frame.index.equals(model.data.row_labels):
        raise InputError(_CHANGED)
    if hasattr(model, "truncation"):
        frame = frame[model.data.endog > 0]
    return frame.reset_index(drop=True), len(missing)


def _follow_up(model: Any) -> dict[str, tuple[str, ColumnValues]]:
    """A Cox model's events, and any entries, strata and clusters."""
    found = {"event": model.status == 1, "strata": model.strata, "cluster": model.groups}
    if model.entry is not None and model.entry.any():
        # statsmodels counts a row as at risk at the time of its entry too, so it enters at the time before.
        times = np.append(-1.0, np.unique(model.endog))
        found["entry"] = times[np.searchsorted(times, model.entry) - 1]
    return {key: (f"({key})", values) for key, values in found.items() if values is not None}


def _row_columns(fitted: Any, family: str, response: str) -> dict[str, tuple[str, ColumnValues]]:
    """By key, the name and the values of each column that is not a predictor."""
    model, y = fitted.model, fitted.model.endog
    sizes = {
        "weights": getattr(model, "var_weights", getattr(model, "weights", None)),
        "frequency": getattr(model, "freq_weights", None),
        "trials": getattr(model, "n_trials", None),
    }
    found = {key: values for key, values in sizes.items() if values is not None and np.any(values != 1)}
    if "frequency" in found and not np.allclose(found["frequency"], np.rint(found["frequency"]), 1e-9, 0):
        raise InputError(
            "The fit's freq_weights are not whole numbers, so they do not count rows. Fit it with "
            "var_weights, or for a survey's weights give analyze the frame and sampling_weights."
        )
    if "trials" in found:
        successes = y * found["trials"]
        if np.allclose(
            [successes, found["trials"]], np.round([successes, found["trials"]]), rtol=1e-12, atol=0
        ):
            y = successes.round()
        else:
            found["weights"] = found.pop("trials") * found.get("weights", 1)
    elif family == "binomial" and not isinstance(model.endog_names, str) and np.isin(y, (0, 1)).all():
        # Of two labels statsmodels takes the first as the event.
        y = pd.Categorical.from_codes(y.astype(int), model.endog_names[::-1])
    if family == "ordered_logit":
        y = pd.Categorical.from_codes(y, [str(label) for label in model.labels], ordered=True)
    elif family == "multinomial_logit":
        y = pd.Categorical.from_codes(y.astype(int), [str(label) for label in model._ynames_map.values()])
    columns = {key: (f"({key})", np.broadcast_to(values, len(y))) for key, values in found.items()}
    columns["response"] = (response, y)

    # statsmodels keeps an exposure as its log, and always adds that, where a gamma model here would divide.
    offset, log_exposure = getattr(model, "offset", None), getattr(model, "exposure", None)
    if log_exposure is not None:
        columns["offset"] = ("(log exposure)", log_exposure + (0 if offset is None else offset))
    elif offset is not None and np.any(offset):
        columns["offset"] = ("(offset)", np.broadcast_to(offset, len(y)))
    if family == "cox":
        columns |= _follow_up(model)
    elif getattr(fitted, "cov_type", "") == "cluster":
        columns["cluster"] = ("(cluster)", np.squeeze(np.asarray(fitted.cov_kwds["groups"])))
    return columns


def _errors(fitted: Any, family: str) -> dict[str, str]:
    """The key that keeps the fit's robust errors, in the families that have them."""
    kind = getattr(fitted, "cov_type", "").lower().replace("cluster", "hc1")
    if family == "cox" and fitted.model.groups is not None:
        kind = "hc1"
    is_kept = kind in ("hc0", "hc1", "hc2", "hc3") and family not in ("ordered_logit", "multinomial_logit")
    return {"robust_se": kind} if is_kept else {}


def translate(fitted: Any, keys: dict[str, Any]) -> Translation:
    """The frame and keys that analyse the fit's model on its rows, with the user's further ``keys``."""
    if hasattr(fitted, "fit") or not hasattr(fitted, "model"):
        raise InputError("This statsmodels object is not a fit. Pass what the model's fit() returns.")
    if taken := [key for key in _OWN_KEYS if keys.get(key) is not None]:
        hint = " For blocks of its terms, use groups." if "predictors" in taken else ""
        raise InputError(
            f"The fit decides {listed(taken)}. Leave that out, or pass the frame in place of the fit.{hint}"
        )
    model, family = fitted.model, _family(fitted)
    spec = getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)
    if model.endog is None or spec is None or getattr(model.data, "frame", None) is None:
        raise InputError(
            "This fit has no formula and data, so its columns cannot be told apart as players. Fit it with "
            "statsmodels.formula.api or from_formula, or pass the frame with response, predictors and family."
        )
    if "Intercept" not in spec.column_names and family.family not in ("ordered_logit", "cox"):
        raise InputError(
            "This formula has no intercept, and every subset is measured against the model with one. "
            "Fit it again without - 1 or 0 +."
        )

    frame, dropped = _fitted_rows(model)
    players = players_of(formula_terms(spec, model), as_list(keys.get("controls") or []), frame)
    has_one_name = isinstance(model.endog_names, str) and family.family != "multinomial_logit"
    response = model.endog_names if has_one_name else str(model.formula).partition("~")[0].strip()
    own = {
        key: column
        for key, column in _row_columns(fitted, family.family, response).items()
        if not keys.get(key)
    }
    if "cluster" in own and own["cluster"][1].shape != (len(frame),):
        raise InputError(
            "The fit's clusters are not one label a row. Name the column to resample by as cluster."
        )
    columns = players.columns | dict(own.values())
    frame = pd.concat([frame.drop(columns=list(columns), errors="ignore"), pd.DataFrame(columns)], axis=1)
    keys = _errors(fitted, family.family) | keys
    keys |= vars(family) | {key: name for key, (name, _) in own.items()}
    keys |= {
        "predictors": players.predictors,
        "controls": players.controls,
        "interactions": players.interactions,
    }
    return Translation(frame, keys, dropped)
