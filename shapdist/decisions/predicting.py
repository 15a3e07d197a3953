"""From a fitted model to its `Predictor`, and from that to predictions for new rows."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shapdist.config.model_spec import ModelSpec
from shapdist.config.wording import counted, listed
from shapdist.data.read.frames import frame_reader
from shapdist.data.read.reader import Reader, Unusable
from shapdist.data.sample import Sample, Term
from shapdist.data.terms.effects import FactorEffect, MainEffect, TensorEffect
from shapdist.data.terms.encoder import Encoder
from shapdist.data.terms.expression import Expression, parse
from shapdist.data.terms.roles import columns_of
from shapdist.data.terms.rows import ModelFrame, Rows
from shapdist.data.terms.stored import StoredEncoder
from shapdist.errors import InputError
from shapdist.families.catalog import single_family
from shapdist.families.model import Model
from shapdist.model.coefficients import Effect
from shapdist.model.fitted import FittedModel
from shapdist.model.interface import Convergence
from shapdist.plan.predictor import ImputationPredictor, PartPredictor, Predictor, Slopes

# Up to so many rows times terms, a model is fitted on until its coefficients too are right to 1e-8.
_MOST_REFINED = 2**21


def _with_unseen(effect: Effect, full: FittedModel) -> np.ndarray:
    """The effect's values, and after them their weighted mean, which levels without an estimate get too.

    A credibility term has 0 in the place of that mean.
    """
    term, values = full.part.sample.terms[effect.term], effect.values
    if term.codes is None:
        return values
    if term.is_shrunk:
        return np.pad(values, ((0, 0), (0, 1)))
    weights, parameters = (
        np.bincount(term.codes, full.part.model.weights, len(term.levels)),
        full.backend.parameters,
    )
    is_infinite = parameters.is_infinite[parameters.term == effect.term].reshape(-1, len(weights)).any(axis=0)
    # A level may have rows though a sample lacks it, and then has a coefficient.
    lacks = ((weights == 0) & ~values.any(axis=0)) | is_infinite
    mean = values @ (weights * ~lacks) / max(weights @ ~lacks, 1e-300)
    return np.column_stack([np.where(lacks, mean[:, None], values), mean])


def _part_predictor(sample: Sample, full: FittedModel) -> PartPredictor:
    part, model = full.part, full.part.model
    is_brief = full.size.rows == part.sample.rows and part.sample.rows * len(sample.terms) <= _MOST_REFINED
    full = full.refined() if is_brief and full.status == Convergence.CONVERGED else full
    positions = [position for position, term in enumerate(sample.terms) if term.part in (None, part.name)]
    positions, found = [-1] * (part.size_as == "control") + positions, full.coefficients
    intercepts = found.intercepts
    if model.follow_up:
        # A hazard is known only up to a factor.
        eta = full.backend.rows.linear_predictors(full.backend.coefficients)[0]
        intercepts = intercepts - np.average(eta, weights=model.weights)
    slopes = [
        Slopes(
            term=positions[effect.term],
            column=effect.column,
            values=_with_unseen(effect, full).tolist(),
            centre=effect.centre,
            scale=effect.scale,
        )
        for effect in found.effects
    ]
    return PartPredictor(
        family=model.family_name,
        link=model.link,
        nuisance=model.nuisance,
        classes=list(part.sample.classes) if model.classes else [],
        exposure_use=part.size_as if sample.exposure is not None else None,
        intercepts=intercepts.tolist(),
        thresholds=found.thresholds.tolist(),
        slopes=slopes,
    )


def predictor_of(
    samples: Sequence[Sample], fulls: Sequence[Sequence[FittedModel]], spec: ModelSpec
) -> Predictor:
    """``fulls`` has each of the samples' parts."""
    imputations = []
    for sample, parts in zip(samples, fulls, strict=True):
        assert sample.encoder
        own = [_part_predictor(sample, full) for full in parts]
        imputations.append(ImputationPredictor(encoder=StoredEncoder.of(sample.encoder), parts=own))
    return Predictor(exposure=spec.exposure, offset=spec.offset, imputations=imputations)


def _needing_values(effect: MainEffect) -> list[Expression]:
    """The expressions in which the model has seen no gap."""
    if isinstance(effect, TensorEffect):
        return [each for margin in effect.margins for each in _needing_values(margin)]
    has_seen = effect.gap_code >= 0 if isinstance(effect, FactorEffect) else effect.fills is not None
    return [] if has_seen else [effect.expression]


def _complete_rows(reader: Reader, encoder: Encoder, sizes: list[Expression]) -> tuple[Rows, np.ndarray]:
    """The rows that have every value that is needed, and which of all rows those are."""
    positions = columns_of([effect.expression for effect in encoder.effects] + sizes)
    factors = [effect.expression for effect in encoder.effects if isinstance(effect, FactorEffect)]
    reader.load(positions, [term.columns[0] for term in factors if term.tree is None])
    rows = Rows(reader.names, {})
    for position in positions:
        try:
            rows.columns[position] = reader.column(position)
        except Unusable as error:
            raise InputError(f"predict: {listed([reader.names[position]])} {error}") from None
    is_kept = np.ones(rows.count, bool)
    for position in columns_of(
        [each for effect in encoder.effects for each in _needing_values(effect)] + sizes
    ):
        is_kept &= ~rows.columns[position].gaps()
    if not is_kept.all():
        rows.keep(is_kept)
    return rows, is_kept


def _terms(encoder: Encoder, rows: Rows, remarks: list[str]) -> tuple[list[Term], np.ndarray]:
    """The terms, and the rows in which interacting factors have a combination that was not seen."""
    terms, is_lost = (
        list(replace(encoder, interactions=()).encode(ModelFrame(rows))),
        np.zeros(rows.count, bool),
    )
    unseen = [term for term in terms if term.levels and np.any(term.codes == len(term.levels))]
    for is_shrunk, effect in ((False, "their factor's mean effect"), (True, "an effect of 0")):
        if names := [term.name for term in unseen if term.is_shrunk == is_shrunk]:
            remarks.append(f"Levels of {listed(names)} that the model has not seen get {effect}.")
    for interaction in encoder.interactions:
        factors = [np.asarray(terms[position].codes) for position in interaction.factors]
        codes = factors[0] if factors else None
        for cells, other in zip(interaction.cells, factors[1:], strict=True):
            is_lost |= (codes == cells.shape[0]) | (other == cells.shape[1])
            codes = cells.codes(np.where(is_lost, 0, np.asarray(codes)), np.where(is_lost, 0, other))
            is_lost |= codes < 0
        terms.append(replace(replace(interaction, factors=()).encode(terms, rows), codes=codes))
    return terms, is_lost


def _of_part(
    part: PartPredictor, terms: Sequence[Term], exposure: np.ndarray, offset: np.ndarray
) -> np.ndarray:
    """The mean, or each class's probability, as (1 or classes, rows)."""
    log_exposure = Term("", (), (np.log(exposure),))
    eta = np.array(part.intercepts)[:, None] + offset + (part.exposure_use == "offset") * np.log(exposure)
    for slopes in part.slopes:
        term, values = [*terms, log_exposure][slopes.term], np.array(slopes.values)
        numbers = 1.0 if slopes.column < 0 else (term.values[slopes.column] - slopes.centre) * slopes.scale
        eta += numbers * (values if term.codes is None else values[:, term.codes])
    if single_family(part.family).has_risk_sets:
        return np.exp(eta)
    model = Model(part.family, part.link, np.empty(0), np.empty(0), None, part.nuisance, len(part.classes))
    if part.classes:
        return model.class_family.probabilities(eta, np.array(part.thresholds))
    return model.mean(eta[0])[None] * (exposure if part.exposure_use == "divisor" else 1.0)


def _size(text: str | None, reader: Reader, role: str) -> Expression | None:
    """The exposure or the offset. New rows often lack these, so the error says what they are for."""
    try:
        return parse("predict", text, reader) if text else None
    except InputError as error:
        raise InputError(f"{error} The model needs {listed([text or ''])} as {role}.") from None


def _of_imputation(
    predictor: Predictor, model: ImputationPredictor, reader: Reader, remarks: list[str]
) -> np.ndarray:
    encoder = model.encoder.restored(reader)
    sizes = [
        _size(predictor.exposure, reader, "the exposure, which gives a rate where it is 1"),
        _size(predictor.offset, reader, "the offset"),
    ]
    rows, is_kept = _complete_rows(reader, encoder, [size for size in sizes if size])
    found = np.full((len(model.parts[0].classes) or 1, len(is_kept)), np.nan)
    if not is_kept.all():
        remarks.append(f"There is no prediction for {counted(int((~is_kept).sum()))} with missing values.")
    if not rows.count:
        return found
    exposure, offset = (
        rows.numbers(size, rows.value(size)).values if size else np.full(rows.count, default)
        for size, default in zip(sizes, (1.0, 0.0), strict=True)
    )
    if sizes[0] and (exposure <= 0).any():
        raise sizes[0].refusal(f"is not above 0 {rows.where(exposure <= 0)}. Leave those rows out.")
    terms, is_lost = _terms(encoder, rows, remarks)
    if is_lost.any():
        remarks.append(
            f"There is no prediction for {counted(int(is_lost.sum()))} with a combination of levels that an "
            "interaction has not seen."
        )
    # A hurdle's mean is the chance of a positive response times the mean of one.
    means = np.prod([_of_part(part, terms, exposure, offset) for part in model.parts], axis=0)
    found[:, is_kept] = np.where(is_lost, np.nan, means)
    return found


def predict(predictor: Predictor, frame: Any) -> pd.Series | pd.DataFrame:
    """Each row's expected response, or each class's probability, averaged over the imputations."""
    try:
        reader = frame_reader(frame)
    except InputError as error:
        raise InputError(f"predict: {error}") from None
    remarks: list[str] = []
    found = np.mean(
        [_of_imputation(predictor, each, reader, remarks) for each in predictor.imputations], axis=0
    )
    for remark in dict.fromkeys(remarks):
        warnings.warn(remark, stacklevel=3)
    index = frame.index if isinstance(frame, pd.DataFrame) else None
    if classes := predictor.imputations[0].parts[0].classes:
        return pd.DataFrame(found.T, index, classes)
    return pd.Series(found[0], index, name="predicted")
