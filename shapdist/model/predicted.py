"""Rows with what the full model predicts for them: in sample, or by fits that did not see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shapdist.cached import cached_property
from shapdist.families.model import Model
from shapdist.model.fitted import FittedModel
from shapdist.model.heldout import Fold
from shapdist.model.parts import Part


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=-1)


@dataclass(frozen=True)
class Predicted:
    """Some of a part's rows, each with the fit that predicts it. Arrays follow ``fits``, one after another.

    Attributes
    ----------
    fits : each fit with its rows.
    share : how much of each row is meant. A row with a frequency may be split among several folds.
    """

    part: Part
    fits: Sequence[tuple[FittedModel, slice | np.ndarray]]
    share: np.ndarray | float = 1.0

    @classmethod
    def of(cls, full: FittedModel, folds: Sequence[Fold] = (), most: int | None = None) -> Self:
        """The folds' test rows, or without folds all rows. ``most`` asks for about so many, evenly spaced."""
        part = full.part
        count = sum(len(fold.test_rows) for fold in folds) or part.sample.rows
        spaced = slice(None, None, -(-count // (most or count)))
        if not folds:
            return cls(part, [(full, spaced)])
        whole = part.model.absorbed()[0].weights
        shares = [(fold.test.weights / whole[fold.test_rows])[spaced] for fold in folds]
        return cls(part, [(fold.full_model(part), fold.test_rows[spaced]) for fold in folds], _joined(shares))

    def take(self, values: np.ndarray) -> np.ndarray:
        """From an array with one entry for each row of the part."""
        return _joined([values[rows] for _, rows in self.fits])

    @cached_property
    def model(self) -> Model:
        """The part's model of these rows."""
        model = self.part.model
        offset = None if model.offset is None else self.take(model.offset)
        weights = self.take(model.weights) * self.share
        return replace(model, response=self.take(model.response), weights=weights, offset=offset)

    def scaled(self, counts: np.ndarray | None) -> np.ndarray | None:
        """The part's counts or frequencies, in these rows."""
        return None if counts is None else self.take(counts) * self.share

    @cached_property
    def _predictors(self) -> list[np.ndarray]:
        return [fit.predictors(rows) for fit, rows in self.fits]

    @cached_property
    def eta(self) -> np.ndarray:
        """The linear predictors with the offset, as (linear predictors, rows)."""
        return _joined(self._predictors)

    @property
    def chances(self) -> np.ndarray:
        """Of an ordered or multinomial model: each class's probability, as (classes, rows)."""
        pairs = zip(self.fits, self._predictors, strict=True)
        return _joined([fit.class_chances(eta) for (fit, _), eta in pairs])

    @cached_property
    def log_size(self) -> np.ndarray | None:
        """The part of the offset that is the log of the size at risk."""
        if self.part.size_as != "offset":
            return None
        exposure = self.part.sample.exposure
        return self.model.offset if exposure is None else np.log(self.take(exposure))

    @property
    def risk(self) -> np.ndarray:
        """The linear predictor without the size at risk, up to a constant."""
        if self.part.size_as == "control":
            return _joined([fit.without_term(0).predictors(rows)[0] for fit, rows in self.fits])
        # Single precision makes ties of equal risks, which rounding would else sort by their size.
        return self.eta[0] if self.log_size is None else (self.eta[0] - self.log_size).astype(np.float32)
