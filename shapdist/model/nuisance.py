"""Fitting a full model with what is estimated on it and then held: a nuisance parameter and variances."""

from collections.abc import Callable
from functools import partial

import numpy as np

from shapdist.chunks import chunks, summed
from shapdist.config.model_spec import ModelSpec
from shapdist.families.nuisance import RowSum
from shapdist.families.penalty import Penalty
from shapdist.families.weights import Weights
from shapdist.model.fitted import FittedModel, fit_full_model
from shapdist.model.parts import Part, with_nuisance, with_penalty

# A minimum counts as another where its deviance is lower by this share of the null deviance.
_LOWER = 1e-6
# A nuisance parameter and the variances are estimated in turn, until the first moves by less than this share.
_SETTLED, _MOST_TURNS = 0.01, 6


class NuisanceProfile:
    """The `Profile` of a part. Each fit starts from the one before."""

    def __init__(self, part: Part, spec: ModelSpec, search: bool) -> None:
        self._part, self._spec, self._search = part, spec, search
        self.family = part.model.mean_family
        self._latest: FittedModel | None = None

    def fit(self, value: float) -> FittedModel:
        if self._latest is None or self._latest.part.model.nuisance != value:
            self._latest = self._fit_anew(value)
        return self._latest

    def _fit_anew(self, value: float) -> FittedModel:
        return fit_full_model(with_nuisance(self._part, value), self._spec, self._latest, self._search)

    def amounts(self) -> tuple[np.ndarray, Weights]:
        positive = np.flatnonzero(self._part.model.response > 0)
        return self._part.model.response[positive], self._part.weights.take(positive)

    def deviances(self, value: float) -> tuple[float, float]:
        fitted = self.fit(value)
        return fitted.deviance, fitted.null_deviance

    def sum_over_rows(self, value: float, function: RowSum) -> float:
        return self.fit(value).pieces.total(partial(_row_sum, function))


def _row_sum(function: RowSum, piece: FittedModel) -> float:
    model = piece.part.model

    def of_chunk(rows: slice) -> np.ndarray:
        return function(model.response[rows], piece.scaled(rows), model.weights[rows])

    return float(summed(of_chunk, list(chunks(len(model.weights)))))


def with_any_variances(under: Callable[[Penalty | None], FittedModel], part: Part) -> FittedModel:
    """The full model of that part. ``under`` fits it under a penalty, with any nuisance parameter."""
    fitted = under(part.model.penalty)
    if not any(term.is_shrunk for term in part.sample.terms):
        return fitted
    fitted = fitted.with_variances()
    for _ in range(_MOST_TURNS if part.model.family.nuisance and not part.model.nuisance else 0):
        before = fitted.part.model
        fitted = under(before.penalty).with_variances()
        if abs(fitted.part.model.nuisance / before.nuisance - 1) < _SETTLED:
            break
    # The variances were sought near one minimum, and the search for others needs the penalty that is held.
    return fitted if part.model.is_convex else fitted.at_nuisance(fitted.part.model.nuisance)


def full_model(part: Part, spec: ModelSpec) -> FittedModel:
    """Fit a part, and estimate its nuisance parameter and its variances unless these are given."""
    return with_any_variances(lambda penalty: _under_penalty(with_penalty(part, penalty), spec), part)


def _under_penalty(part: Part, spec: ModelSpec) -> FittedModel:
    """Fit a part, and estimate its family's nuisance parameter unless it has a value."""
    nuisance = part.model.family.nuisance
    if nuisance is None or part.model.nuisance:
        return fit_full_model(part, spec)
    profile = NuisanceProfile(part, spec, search=False)
    fitted = profile.fit(nuisance.estimate(profile))
    if part.model.is_convex:
        return fitted
    # A search for other minima costs many fits, so it joins the estimation only if it finds a lower one.
    searched = fit_full_model(fitted.part, spec, fitted)
    if searched.deviance > fitted.deviance - _LOWER * fitted.null_deviance:
        return searched
    profile = NuisanceProfile(part, spec, search=True)
    return profile.fit(nuisance.estimate(profile))
