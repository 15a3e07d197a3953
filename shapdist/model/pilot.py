"""The pilot: a few of a long table's rows, whose response is the full model's fitted mean.

Its response has no noise, so its subsets behave like those of all rows at a small part of their cost. It only
ever serves as a control variate: a poor pilot costs time, and cannot bias a value.
"""

from dataclasses import dataclass, replace

import numpy as np

from shapdist.families.model import Model
from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.gram import GramFitter, approximation_of, has_control_variate
from shapdist.model.interface import Convergence
from shapdist.model.subsets import Orderings

_ROW_STREAM = 11
_LEAST_ROWS, _ROWS_A_COEFFICIENT = 12_000, 30
# The pilot's own rows make it differ from all rows by far more than this share of its null deviance.
_TOLERANCE = 1e-3
# Rows whose linear predictor lies further than this from the median are drawn no more often for it.
_FURTHEST = 10.0


@dataclass(frozen=True)
class Pilot:
    """The pilot's model, and its quadratic approximation where it has few enough columns for one."""

    glm: CompiledGlm
    quadratic: GramFitter | None

    @property
    def ordering_seconds(self) -> float:
        # Its fits are rough, and take half the passes.
        return self.glm.cost.ordering_seconds / 2

    def deviances(self, orderings: Orderings) -> np.ndarray:
        """Those of the orderings' subsets, on a scale of the pilot's own. A failed fit has NaN."""
        fits = self.glm.fit(orderings, _TOLERANCE)
        return np.where(fits.status == Convergence.FAILED, np.nan, fits.deviance)


def pilot_rows(full: CompiledGlm) -> int:
    """About how many rows its pilot has."""
    return max(_LEAST_ROWS, _ROWS_A_COEFFICIENT * len(full.coefficients))


def _chances(full: CompiledGlm, eta: np.ndarray, count: float) -> np.ndarray:
    """Each row's chance of being drawn. It grows with what the row adds to the deviance explained."""
    weights = full.rows.weights / full.rows.weights.sum()
    curvatures = np.nan_to_num(full.rows.derivatives(full.coefficients)[1]).clip(0)
    sizes = weights + curvatures / (curvatures.sum() or 1)
    own = eta[: full.model.equation_count]
    gaps = own - np.median(own[:, :: len(weights) // 1000 + 1], axis=1, keepdims=True)
    if full.model.is_unitless:
        gaps = gaps.clip(-_FURTHEST, _FURTHEST)
    spreads = sizes * np.square(gaps).sum(axis=0)
    sizes += spreads * (sizes.sum() / (spreads.sum() or 1))
    return np.minimum(sizes * (count / sizes.sum()), 1)


def _without_noise(full: CompiledGlm, drawn: Model, eta: np.ndarray) -> tuple[Model, np.ndarray]:
    """The ``drawn`` rows with the fitted response, and which of them each of the new rows is.

    A response of classes has a row for each class, weighted by its probability.
    """
    rows = np.arange(len(drawn.response))
    if not drawn.classes:
        return replace(drawn, response=drawn.mean(eta[0])), rows
    chances = drawn.class_family.probabilities(eta, full.by_term().thresholds)
    classes, rows = np.nonzero(chances > 0)
    model = drawn.take(rows)
    return replace(
        model, response=classes.astype(float), weights=model.weights * chances[classes, rows]
    ), rows


def pilot_of(full: CompiledGlm, seed: int) -> Pilot | None:
    """The pilot of a fitted model; None where it has no fitted mean, or cannot be fitted.

    It needs the model's coefficients and the rows that it holds, which may be a weighted sample of all.
    """
    model = full.model
    if model.family.has_risk_sets:
        return None
    with np.errstate(all="ignore"):
        eta = full.rows.linear_predictors(full.coefficients)
        chances = _chances(full, eta, pilot_rows(full) / max(model.classes / 2, 1))
        rows = np.flatnonzero(np.random.default_rng([seed, _ROW_STREAM]).random(len(chances)) < chances)
        drawn = replace(model.take(rows), weights=model.weights[rows] / chances[rows])
        fitted, copies = _without_noise(full, drawn, eta[:, rows])
        if fitted.is_constant or not np.isfinite(fitted.statistic).all():
            return None
        if model.classes and len(np.unique(fitted.response)) < model.classes:
            return None
        terms = [term.take(rows[copies]) for term in full.terms]
        glm = CompiledGlm.of(terms, fitted, full.names, full.spec, search=False)
    if not glm.has_deviance or glm.status == Convergence.FAILED:
        return None
    return Pilot(glm, approximation_of(glm) if has_control_variate(full) else None)
