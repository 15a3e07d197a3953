"""A response, with its weights and offset, under one family and link."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shapdist.chunks import by_chunks
from shapdist.families.base import Family, RowLoss
from shapdist.families.catalog import single_family
from shapdist.families.classes import ClassFamily
from shapdist.families.links import LINKS
from shapdist.families.means import Loss, MeanFamily
from shapdist.families.penalty import Penalty
from shapdist.families.survival.follow_up import FollowUp


@dataclass(frozen=True)
class Model:
    """A family and a link, with the rows that they are fitted to. Its methods ask the family of those rows.

    Attributes
    ----------
    response : a proportion where there are trials; a class's position where there are ``classes``.
    weights : all that multiplies a row's deviance, and positive.
    nuisance : the value of the family's nuisance parameter, or 0 while that is still to be estimated.
    classes : their number, or 0 for a family without classes. Each has rows.
    follow_up : in a Cox model, when each row is at risk. The response is then 1 for an event, and else 0.
    penalty : what shrinks any credibility terms, or None while that is still to be estimated.
    """

    family_name: str
    link: str
    response: np.ndarray
    weights: np.ndarray
    offset: np.ndarray | None = None
    nuisance: float = 0.0
    classes: int = 0
    follow_up: FollowUp | None = None
    penalty: Penalty | None = None

    @property
    def family(self) -> Family:
        return single_family(self.family_name)

    @property
    def mean_family(self) -> MeanFamily:
        """The family, where there are no classes."""
        assert isinstance(self.family, MeanFamily)
        return self.family

    @property
    def class_family(self) -> ClassFamily:
        """The family, where there are classes."""
        assert isinstance(self.family, ClassFamily)
        return self.family

    @property
    def predictor_count(self) -> int:
        """The number of linear predictors in a row."""
        return self.family.predictor_count(self.classes)

    @property
    def equation_count(self) -> int:
        """The number of linear predictors that the terms enter. Any others are thresholds."""
        return self.family.equation_count(self.classes)

    @property
    def null_rank(self) -> int:
        """The number of intercepts and thresholds."""
        return self.family.coefficient_count(1, self.classes)

    @property
    def is_linear(self) -> bool:
        return self.family.is_normal and self.link == "identity"

    @property
    def is_unitless(self) -> bool:
        return LINKS[self.link].is_unitless

    @property
    def is_convex(self) -> bool:
        """Whether the loss is convex in the coefficients, and so has only one minimum."""
        return self.link in self.family.convex_links

    @property
    def is_bounded(self) -> bool:
        """Whether the best fit may put a mean on the edge of its range, at a finite linear predictor."""
        return self.link in self.family.domain.edge_links

    @property
    def is_constant(self) -> bool:
        """Whether the response is the same in every row, and leaves nothing to explain.

        An offset leaves even a constant response something to explain, unless that lies on an edge.
        """
        y = self.response
        if not len(y):
            return True
        if self.follow_up:
            return not y.any()
        is_certain = self.family.has_classes or y[0] in self.family.domain.edges
        return bool(y.min() == y.max() and (self.offset is None or is_certain))

    def can_fit(self, rows: np.ndarray) -> bool:
        """Whether those rows hold every class, or two different responses, or in a Cox model an event."""
        y = self.response[rows]
        if self.follow_up:
            return bool(y.any())
        return len(np.unique(y)) >= self.classes if self.classes else bool(len(y) and y.min() < y.max())

    @property
    def statistic(self) -> np.ndarray:
        """The response as the loss takes it, and so as the kernel's tables hold it."""
        return self.family.statistic(self.response)

    def take(self, rows: np.ndarray | slice) -> Self:
        offset = None if self.offset is None else self.offset[rows]
        response, weights, follow_up = (
            self.response[rows],
            self.weights[rows],
            self.follow_up and self.follow_up.take(rows),
        )
        return replace(self, response=response, weights=weights, offset=offset, follow_up=follow_up)

    def absorbed(self, centre: float | None = None) -> tuple[Self, float]:
        """The model of the same deviances with its offset taken into the response, where that can be done.

        Rows that differ only in their offset then merge. Also returns the ``centre`` that was taken off a
        linear model's response, by default its mean.
        """
        if self.is_linear:
            y = self.response if self.offset is None else self.response - self.offset
            if centre is None:
                centre = float(self.weights @ y / self.weights.sum())
            return replace(self, response=y - centre, offset=None), centre
        if self.offset is None or self.link != "log":
            return self, 0.0
        absorbed = self.family.absorb(self.response, self.weights, self.offset, self.nuisance)
        if absorbed is None:
            return self, 0.0
        return replace(self, response=absorbed[0], weights=absorbed[1], offset=None), 0.0

    def row_loss(self, predictors: np.ndarray) -> RowLoss:
        """Each row's unweighted loss and its derivatives, at the linear predictors, (predictors, rows)."""
        return self.family.row_loss(self.link, self.statistic, list(predictors), self.nuisance)

    def to_scale(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fit on the family's scale at a linear predictor, and its first two derivatives."""
        return self.mean_family.to_scale(self.link, eta)

    def loss(self, eta: np.ndarray) -> Loss:
        """Each row's unweighted loss at a linear predictor, with its derivatives on the family's scale."""
        return self.mean_family.loss(self.statistic, self.to_scale(eta)[0], self.nuisance)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        """The response's mean at a linear predictor."""
        return self.mean_family.response_mean(self.link, eta, self.nuisance)

    def saturated_losses(self, observed: bool = False) -> np.ndarray:
        """Each row's least loss, without its weight. A deviance is twice the weighted loss above it."""
        return by_chunks(
            lambda rows: self.family.saturated_losses(self.response[rows], self.nuisance, observed),
            len(self.response),
        )
