"""Each row's fitted value, residual and influence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from shapdist.data.sample import Sample
from shapdist.drivers.columns import levels_with_rows
from shapdist.drivers.fit import Fit, refined
from shapdist.drivers.points import positions_of
from shapdist.drivers.residuals import class_residuals, influence_of, likeliest, mean_of, unit_residuals
from shapdist.games.full import FullModel
from shapdist.games.parts import Part
from shapdist.kernel.solver import Solver

Arrays = dict[str, np.ndarray]
_INFLUENCE = ("studentized", "leverage", "cook")


def _spread(values: np.ndarray, rows: np.ndarray, count: int, filler: float = np.nan) -> np.ndarray:
    result = np.full(count, filler)
    result[rows] = values
    return result


def _predictors_beyond(
    full: FullModel, wider: Sample, offset: np.ndarray | None, rows: np.ndarray
) -> np.ndarray:
    """The linear predictors in all rows of ``wider``, of a model that was fitted to ``rows`` of it."""
    model = full.part.model
    response, weights = (_spread(v, rows, wider.rows, v[0]) for v in (model.response, model.weights))
    model = replace(model, response=response, weights=weights, offset=offset)
    solver = Solver(wider.terms, model, len(wider.players), rows)
    eta = refined(FullModel(replace(full.part, sample=wider, model=model), solver)).predictors()
    for own, term in zip(full.part.sample.terms, wider.terms, strict=True):
        if term.codes is not None:
            eta[:, ~np.isin(term.codes, levels_with_rows(own))] = np.nan
    return eta


def _fitted(full: FullModel, part: Part, eta: np.ndarray) -> Arrays:
    """The mean and the deviance residual of ``part``'s rows. Its classes may be more than the fit's."""
    model, sample = replace(part.model, shape=full.part.model.shape), part.sample
    roots = np.sqrt(model.weights if sample.frequency is None else model.weights / sample.frequency)
    if not model.classes:
        is_rate = sample.exposure is not None and model.family_name in ("gamma", "tweedie")
        fitted = mean_of(model, eta[0]) * (sample.exposure if is_rate else 1.0)
        return {"fitted": fitted, "residual": roots * unit_residuals(model, eta[0])[0]}
    chances = np.zeros((model.classes, sample.rows))
    chances[[sample.classes.index(label) for label in full.part.sample.classes]] = full.class_chances(eta)
    residual = roots * class_residuals(chances, model.response, model.family.support == "ordered")
    return {f"fitted[{c}]": row for c, row in zip(sample.classes, chances, strict=True)} | {
        "residual": residual
    }


def _influence(fit: Fit) -> Arrays:
    if fit.model.classes:
        return dict.fromkeys(_INFLUENCE, np.full(fit.part.sample.rows, np.nan))
    rows = influence_of(fit)
    return {name: getattr(rows, name) for name in _INFLUENCE}


def _of_part(fit: Fit, first: FullModel | None, kept: np.ndarray) -> Arrays:
    """``first`` is the fit before outliers were removed. They keep the influence that they had in it."""
    if first is None:
        return _fitted(fit.full, fit.part, fit.full.predictors()) | _influence(fit)
    part, influence = first.part, {name: values.copy() for name, values in _influence(Fit(first)).items()}
    rows = np.flatnonzero(kept if part.rows is None else kept[part.rows])
    for name, values in _influence(fit).items():
        influence[name][rows] = values
    return (
        _fitted(fit.full, part, _predictors_beyond(fit.full, part.sample, part.model.offset, rows))
        | influence
    )


def hurdle_residuals(
    zero: np.ndarray, positive: np.ndarray, rows: np.ndarray, dispersion: float
) -> np.ndarray:
    """The size of each row's deviance residual, over both parts."""
    return np.sqrt(zero**2 + _spread(positive**2 / dispersion, rows, len(zero), 0.0))


def _of_hurdle(
    sample: Sample, fits: Sequence[Fit], parts: list[Arrays], zero: Part, kept: np.ndarray
) -> Arrays:
    amounts, is_positive = fits[1], sample.response > 0
    rows, own = np.flatnonzero(is_positive), amounts.part.sample
    # The zero part has every row, and the log of the exposure where that is a control.
    terms = {(term.name, term.players): term for term in (*zero.sample.terms, *sample.terms)}
    wider = replace(sample, terms=tuple(terms[term.name, term.players] for term in own.terms))
    offset = sample.offset
    if own.exposure is not None and sample.exposure is not None:
        offset = np.log(sample.exposure) + (0.0 if offset is None else offset)
    eta = _predictors_beyond(amounts.full, wider, offset, np.flatnonzero(is_positive & kept))
    chance, amount = parts[0]["fitted"], mean_of(amounts.model, eta[0])
    fitted = np.where(chance > 0, chance * amount, chance)
    size = hurdle_residuals(parts[0]["residual"], parts[1]["residual"], rows, amounts.dispersion)
    found = {"fitted": fitted, "residual": np.copysign(size, np.nan_to_num(sample.response - fitted, nan=-1))}
    found |= {f"zero_{name}": values for name, values in parts[0].items()}
    found |= {f"positive_{name}": _spread(values, rows, sample.rows) for name, values in parts[1].items()}
    return found | {"positive_fitted": amount}


def predictions_of(
    sample: Sample, fits: Sequence[Fit], firsts: Sequence[FullModel] | None, kept: np.ndarray
) -> Arrays:
    """Of one imputation. ``sample`` still has the outliers, and ``fits`` are its parts' without them."""
    parts = [_of_part(fit, firsts[index] if firsts else None, kept) for index, fit in enumerate(fits)]
    return parts[0] if len(parts) == 1 else _of_hurdle(sample, fits, parts, (firsts or fits)[0].part, kept)


def frame_of(sample: Sample, columns: Arrays, kept: np.ndarray) -> pd.DataFrame:
    fitted = {name: values for name, values in columns.items() if name.startswith("fitted")}
    means = np.array(list(fitted.values()))
    predicted = means[0]
    if sample.classes:
        chances = means if len(means) > 1 else np.concatenate([1 - means, means])
        codes = np.where(np.isnan(chances).any(axis=0), -1, likeliest(chances))
        predicted = pd.Categorical.from_codes(codes, list(sample.classes))
    found = {"row": positions_of(sample).astype(np.int64)} | fitted | {"predicted": predicted}
    return pd.DataFrame(found | columns | {"outlier": ~kept})
