"""The `Fitter` of a gap: it gives each subset the gap that it accounts for, beside its deviance."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapdist.config.gap import GAP
from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.fitter import Columns, Fitter, mask_column
from shapdist.model.gap import GapModel
from shapdist.model.gram import GramFitter, has_approximation
from shapdist.model.interface import COEFFICIENT_TOLERANCE
from shapdist.model.subsets import Orderings, Subsets

# Every value is right to this share of the gap.
ACCURACY = 1e-6
# A fit that is close enough takes one more step, which leaves under a tenth of its squared error.
_LAST_STEP = 10
_LOOSEST_TOLERANCE = 1e-11
# Coefficients take more passes to converge than a deviance does, and the rates take their own.
_COST = 3


class _LinearPart:
    """A linear function aᵀβ of one part's coefficients, in its quadratic approximation, less its full value.

    With b = Hβ, a subset has aᵀH⁻¹b. That is the difference of two deviances, of the responses whose cross
    products are b + λa and b - λa. λ makes both terms of like size.
    """

    def __init__(self, glm: CompiledGlm, direction: np.ndarray) -> None:
        """``direction`` is H⁻¹a."""
        matrix, column_players = glm.working_gram()
        kept, hessian = glm.parameters.is_estimated, matrix[1:, 1:]
        beta, direction = glm.coefficients[kept], direction[kept]
        size = direction @ hessian @ direction
        self._scale = np.sqrt(glm.null_deviance / size) if size > 0 else 1.0
        self.grams = []
        for moved in (beta + self._scale * direction, beta - self._scale * direction):
            matrix[0, 1:] = matrix[1:, 0] = hessian @ moved
            matrix[0, 0] = glm.null_deviance + matrix[0, 1:] @ moved
            self.grams.append(GramFitter(matrix, column_players, glm.players, glm.statuses))

    def change(self, deviances: Sequence[np.ndarray]) -> np.ndarray:
        """From the deviances of both `grams` to the function's change from the full model."""
        return (deviances[1] - deviances[0]) / (4 * self._scale)


class LinearisedGap:
    """The gap to first order about the full model. It needs no rows, and for a linear model it is exact."""

    def __init__(self, parts: Sequence[_LinearPart], total: float) -> None:
        self._parts, self._total = parts, total
        self.approximation_seconds = sum(gram.approximation_seconds for part in parts for gram in part.grams)

    def deviances(self, orderings: Orderings) -> np.ndarray:
        """The values of the orderings' subsets, which serve as their control variates."""
        changes = [part.change([gram.deviances(orderings) for gram in part.grams]) for part in self._parts]
        return self._total + np.sum(changes, axis=0)

    def values(self, subsets: Subsets) -> np.ndarray:
        """The same in full precision, in the order of a `GramFitter`'s columns."""
        changes = [
            part.change([gram.evaluate(subsets)["deviance"] for gram in part.grams]) for part in self._parts
        ]
        return self._total + np.sum(changes, axis=0)


class GapFitter:
    """The subsets of one imputation of one game.

    Attributes
    ----------
    null_deviance : like the subsets' deviances, the sum over the parts, each over its divisor.
    unit : the size of the gap, or where that is next to 0, the least of which values can be right to a share.
    linearised : None where the model is too wide to have one.
    """

    def __init__(self, model: GapModel, plain: Fitter, divisors: Sequence[float]) -> None:
        """``plain`` would give the first part's deviances, and ``divisors`` weigh a hurdle's parts."""
        self.model, self._divisors, backends = model, divisors, model.backends
        self.null_deviance = sum(glm.null_score / each for glm, each in zip(backends, divisors, strict=True))
        full = [glm.full for glm in backends]
        total, directions = float(model.value_of(model.predicted_rates(full))[0]), model.directions(full)

        # A fit that can still gain a deviance d leaves its value off by at most the root of d·aᵀH⁻¹a.
        spread = sum(
            glm.null_deviance * abs(float(gradient[0] @ direction[0]))
            for glm, (gradient, direction) in zip(backends, directions, strict=True)
        )
        least = np.sqrt(spread * COEFFICIENT_TOLERANCE) / ACCURACY
        self.unit = float(np.nanmax([abs(model.observed), abs(total), least])) or 1.0
        tolerance = _LAST_STEP * (ACCURACY * self.unit) ** 2 / spread if spread > 0 else _LOOSEST_TOLERANCE
        self._tolerance = float(np.clip(tolerance, COEFFICIENT_TOLERANCE, _LOOSEST_TOLERANCE))

        self.linearised, self._gram = None, plain if isinstance(plain, GramFitter) else None
        if all(map(has_approximation, backends)) and np.isfinite(spread):
            parts = [_LinearPart(glm, own[0]) for glm, (_, own) in zip(backends, directions, strict=True)]
            self.linearised = LinearisedGap(parts, total)
        costs = [plain.cost, *(glm.cost for glm in backends[1:])]
        self.order = plain.order
        self.cost = replace(
            plain.cost,
            seconds=_COST * sum(cost.seconds for cost in costs),
            ordering_seconds=_COST * sum(cost.ordering_seconds for cost in costs),
            most_free=min(cost.most_free for cost in costs),
        )

    def evaluate(self, subsets: Subsets) -> Columns:
        if self._gram and self.linearised:
            return self._gram.evaluate(subsets) | {GAP: self.linearised.values(subsets)}
        model = self.model
        fits = model.fit(subsets, self._tolerance)
        parts = list(zip(model.backends, fits, self._divisors, strict=True))
        deviances = [(own.deviance + glm.null_score - glm.null_deviance) / each for glm, own, each in parts]
        return mask_column(subsets) | {
            "deviance": np.sum(deviances, axis=0),
            "rank": np.sum([own.rank for own in fits], axis=0, dtype=np.int32),
            "status": np.max([glm.statuses.of(own) for glm, own, _ in parts], axis=0),
            GAP: model.value_of(model.predicted_rates(fits)),
        }
