"""Each row's fitted value, residual and influence."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from shapdist.config.model_spec import ModelSpec
from shapdist.data.sample import Sample
from shapdist.drivers.points import positions_of
from shapdist.drivers.regression import Regression
from shapdist.drivers.residuals import (
    Influence,
    class_residuals,
    influence_of,
    joint_residuals,
    likeliest,
    unit_residuals,
)
from shapdist.families.model import Model
from shapdist.model.fitted import FittedModel
from shapdist.model.heldout import HeldOut, hold_out
from shapdist.model.parts import Part

Arrays = dict[str, np.ndarray]
_INFLUENCE = ("studentized", "leverage", "cook")


def _scattered(values: np.ndarray, rows: np.ndarray, count: int, filler: float = np.nan) -> np.ndarray:
    """An array of ``count`` elements, with ``values`` at the positions ``rows`` and the filler elsewhere."""
    result = np.full(count, filler)
    result[rows] = values
    return result


def _widened(part: Part, wider: Sample, offset: np.ndarray | None, rows: np.ndarray) -> Part:
    """A part that has only ``rows`` of ``wider``, extended to all. The others get a stand-in response."""
    response, weights = (
        _scattered(v, rows, wider.rows, v[0]) for v in (part.model.response, part.model.weights)
    )
    return replace(
        part, sample=wider, model=replace(part.model, response=response, weights=weights, offset=offset)
    )


def _predictors_beyond(full: FittedModel, wide: Part, rows: np.ndarray) -> np.ndarray:
    """Refit to ``rows`` of ``wide``, and return all rows' linear predictors; NaN at an unseen level."""
    eta = full.refit(wide, rows).predictors()
    for term in wide.sample.terms:
        if term.codes is not None and not term.is_shrunk:
            eta[:, ~np.isin(term.codes, term.codes[rows])] = np.nan
    return eta


def fitted_of(full: FittedModel, part: Part, eta: np.ndarray) -> Arrays:
    """The fitted means or class probabilities, and the deviance residuals, of ``part``'s rows.

    ``eta`` holds their linear predictors under ``full``, which may have seen fewer classes than they have.
    """
    model, sample = replace(part.model, nuisance=full.part.model.nuisance), part.sample
    roots = np.sqrt(sample.weights.per_observation(model.weights))
    if not model.classes:
        fitted = model.mean(eta[0]) * (sample.exposure if part.size_as == "divisor" else 1.0)
        return {"fitted": fitted, "residual": roots * unit_residuals(model, eta[0])[0]}
    probabilities = np.zeros((model.classes, sample.rows))
    probabilities[[sample.classes.index(label) for label in full.part.sample.classes]] = full.class_chances(
        eta
    )
    residual = roots * class_residuals(probabilities, model.response, model.family.has_order)
    return {f"fitted[{c}]": row for c, row in zip(sample.classes, probabilities, strict=True)} | {
        "residual": residual
    }


def influence_columns(found: Influence | None, rows: int) -> Arrays:
    return {name: getattr(found, name) if found else np.full(rows, np.nan) for name in _INFLUENCE}


def _influence(fit: Regression) -> Arrays:
    """Each row's measures of influence, which are NaN in a model of classes."""
    return influence_columns(None if fit.model.classes else influence_of(fit), fit.part.sample.rows)


def _of_part(fit: Regression, first: FittedModel | None, kept: np.ndarray) -> Arrays:
    """One part's fitted values, residuals and influence, for the outliers too.

    ``first`` is the fit before any were removed, or None. They keep the influence that they had in it.
    """
    if fit.model.follow_up:
        from shapdist.drivers.risks import risks_of

        return risks_of(fit.full) | {"leverage": fit.coding.leverage(fit.inverse, fit.full)}
    if first is None:
        return fitted_of(fit.full, fit.part, fit.full.predictors()) | _influence(fit)
    part, influence = (
        first.part,
        {name: values.copy() for name, values in _influence(Regression(first)).items()},
    )
    rows = np.flatnonzero(kept if part.rows is None else kept[part.rows])
    for name, values in _influence(fit).items():
        influence[name][rows] = values
    eta = _predictors_beyond(fit.full, _widened(fit.part, part.sample, part.model.offset, rows), rows)
    return fitted_of(fit.full, part, eta) | influence


def _amounts_of_all_rows(sample: Sample, zero: Part, positive: Part, rows: np.ndarray) -> Part:
    """A hurdle's positive part, which holds ``rows`` of the sample, widened to all of them."""
    # The zero part has every row, and the log of the exposure where that is a control.
    terms = {(term.name, term.players): term for term in (*zero.sample.terms, *sample.terms)}
    wider = replace(sample, terms=tuple(terms[term.name, term.players] for term in positive.sample.terms))
    offset = np.log(sample.exposure) if sample.exposure is not None and positive.size_as == "offset" else None
    return _widened(positive, wider, offset, rows)


def of_hurdle(
    sample: Sample, parts: list[Arrays], amounts: Model, eta: np.ndarray, dispersion: float
) -> Arrays:
    """A hurdle's columns: those of both parts together, and then each part's own, from ``parts``.

    ``eta`` is the positive part's linear predictor in every row, and ``dispersion`` is that part's.
    """
    rows, probability, amount = np.flatnonzero(sample.response > 0), parts[0]["fitted"], amounts.mean(eta)
    fitted = np.where(probability > 0, probability * amount, probability)
    size = joint_residuals([part["residual"] for part in parts], [None, rows], [1.0, dispersion])
    found = {"fitted": fitted, "residual": np.copysign(size, np.nan_to_num(sample.response - fitted, nan=-1))}
    found |= {f"zero_{name}": values for name, values in parts[0].items()}
    found |= {f"positive_{name}": _scattered(values, rows, sample.rows) for name, values in parts[1].items()}
    return found | {"positive_fitted": amount}


def predictions_of(
    sample: Sample, fits: Sequence[Regression], untrimmed: Sequence[FittedModel] | None, kept: np.ndarray
) -> Arrays:
    """The columns of one imputation's predictions.

    ``sample`` still has the outliers. ``fits`` are its parts' models of the rows that are ``kept``, and
    ``untrimmed`` are those of all rows, or None if no outliers were removed.
    """
    parts = [_of_part(fit, untrimmed[index] if untrimmed else None, kept) for index, fit in enumerate(fits)]
    if len(parts) == 1:
        return parts[0]
    rows = np.flatnonzero((sample.response > 0) & kept)
    wide = _amounts_of_all_rows(sample, (untrimmed or fits)[0].part, fits[1].part, rows)
    return of_hurdle(
        sample, parts, wide.model, _predictors_beyond(fits[1].full, wide, rows)[0], fits[1].dispersion
    )


def fold_predictions(
    sample: Sample, fulls: Sequence[FittedModel], folds: Sequence[HeldOut], share: np.ndarray, spec: ModelSpec
) -> Arrays:
    """What one fold's training rows predict for every row. ``fulls`` and ``folds`` have one entry a part."""
    models = [fold.full_model(full.part) for full, fold in zip(fulls, folds, strict=True)]
    if sample.event is not None:
        from shapdist.drivers.risks import risks_of

        return risks_of(models[0], folds[0])
    parts = [fitted_of(model, model.part, model.predictors()) for model in models]
    if len(parts) == 1:
        return parts[0]
    # The positive part predicts an amount for the rows without one too, so all those count as test rows.
    wide = _amounts_of_all_rows(sample, fulls[0].part, fulls[1].part, np.flatnonzero(sample.response > 0))
    amounts = hold_out(wide, np.where(sample.response > 0, share, 1.0), spec).full_model(wide)
    return of_hurdle(sample, parts, wide.model, amounts.predictors()[0], fulls[1].dispersion or np.nan)


def mean_over(imputations: Iterable[Arrays]) -> Arrays:
    """Each column's mean. The imputations are taken one at a time, so that only one is held."""
    sums: Arrays = {}
    count = 0
    for columns in imputations:
        sums, count = {name: sums.get(name, 0.0) + values for name, values in columns.items()}, count + 1
    return {name: values / count for name, values in sums.items()}


def frame_of(sample: Sample, columns: Arrays, kept: np.ndarray) -> pd.DataFrame:
    """The table of predictions: the columns, with each row's position, its prediction and ``outlier``."""
    fitted = {name: values for name, values in columns.items() if name.startswith("fitted")}
    means = np.array(list(fitted.values()))
    predicted = means[0]
    if sample.classes:
        probabilities = means if len(means) > 1 else np.concatenate([1 - means, means])
        codes = np.where(np.isnan(probabilities).any(axis=0), -1, likeliest(probabilities))
        predicted = pd.Categorical.from_codes(codes, list(sample.classes))
    found = {"row": positions_of(sample).astype(np.int64)} | fitted | {"predicted": predicted}
    return pd.DataFrame(found | columns | {"outlier": ~kept})
