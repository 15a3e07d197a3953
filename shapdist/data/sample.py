"""The rows that are analysed, as arrays: what the data layer hands to the models."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from shapdist.data.design import Design, Strata
from shapdist.families.base import PartName
from shapdist.families.weights import Weights

if TYPE_CHECKING:
    from shapdist.data.terms.encoder import Encoder


def positions_in(rows: np.ndarray | slice, count: int) -> np.ndarray:
    return np.arange(*rows.indices(count)) if isinstance(rows, slice) else rows


@dataclass(frozen=True)
class Term:
    """A block of design columns: numbers, a factor, or (with both) numbers with a slope for each level.

    Attributes
    ----------
    name : as typed; an interaction's is its terms' names joined by ":".
    players : positions in ``Sample.players``. The term is in a model when all are; a control has none.
    values : the number columns, each finite, contiguous and float64, named by ``columns``.
    codes : each row's position in ``levels``, in the smallest integer type. The first level is the
        reference. A level may have no rows.
    part : the one part of a hurdle model that has the term; None for both.
    along : the numbers that a basis of several columns is built on, with NaN for their gaps.
    variance : of a credibility term, the given variance of its levels' effects, or 0 where that is to be
        estimated. Such a factor has no reference level.
    """

    name: str
    players: tuple[int, ...]
    values: tuple[np.ndarray, ...] = ()
    columns: tuple[str, ...] = ()
    codes: np.ndarray | None = None
    levels: tuple[str, ...] = ()
    part: PartName | None = None
    along: np.ndarray | None = None
    variance: float | None = None

    @property
    def is_shrunk(self) -> bool:
        """Whether it is a credibility term."""
        return self.variance is not None

    def take(self, rows: np.ndarray | slice) -> Self:
        codes = None if self.codes is None else self.codes[rows]
        along = None if self.along is None else self.along[rows]
        return replace(self, values=tuple(column[rows] for column in self.values), codes=codes, along=along)


@dataclass(frozen=True)
class Sample:
    """Checked, complete rows. Every array has one entry a row.

    Attributes
    ----------
    terms : controls, then the players' terms, then interactions.
    response : float64. Where there are ``classes``, the position of the row's class; with ``trials``, the
        count of successes.
    classes : the response's labels from low to high, each with rows, for a binary, ordered or nominal one.
    weights, exposure, trials : positive, as the user gave them.
    event, entry, strata : in a Cox model, true where the response is the time of an event; the time after
        which the row is at risk; and codes from 0 of the rows that share a baseline hazard.
    cluster : codes from 0 of the rows that belong together.
    design : a survey's strata or replicate weights. Its units are then the clusters.
    stacked_from : with ``stack``, codes from 0 of the wide row that each row came from.
    unit_hash : with ``id``, sixteen bits of a hash of each row's id, or of its cluster.
    segment : each row's position in ``segments``.
    side, sides : in a gap, each row's group, 0 or 1, and the two groups' labels.
    test : true for the test rows of ``holdout.column``.
    position : each row's position in the data, from 0; None where all rows are kept in order.
    groups : each group's players by position, as the config lists them.
    player_terms, control_terms : the terms as text, with the columns that each pattern stands for.
    labels : what tables and plots call a player or the response, where that is not its name.
    other_draws : under a single imputation, the terms of a few more, which show how much imputations vary.
    encoder : what made the terms, and makes those of new rows. A lake's pieces lack it.
    trimming_inflation : by how much the removal of outliers has multiplied the variance of the coefficients,
        beyond what the remaining rows show.
    rows_read, rows_filtered, rows_dropped : how many rows the data have, how many of them the filter left
        out, and how many were then left out for missing values. Any others that are gone had no weight.
    missing_shares : with ``id``, the share of the filtered rows in which each column was missing.
    """

    players: tuple[str, ...]
    terms: tuple[Term, ...]
    response: np.ndarray
    weights: Weights
    classes: tuple[str, ...] = ()
    exposure: np.ndarray | None = None
    offset: np.ndarray | None = None
    trials: np.ndarray | None = None
    cluster: np.ndarray | None = None
    design: Design | None = None
    stacked_from: np.ndarray | None = None
    unit_hash: np.ndarray | None = None
    segment: np.ndarray | None = None
    segments: tuple[str, ...] = ()
    test: np.ndarray | None = None
    position: np.ndarray | None = None
    groups: dict[str, tuple[int, ...]] = field(default_factory=dict)
    player_terms: dict[str, list[str]] = field(default_factory=dict)
    control_terms: tuple[str, ...] = ()
    labels: dict[str, str] = field(default_factory=dict)
    other_draws: tuple[tuple[Term, ...], ...] = ()
    trimming_inflation: float = 1.0
    rows_read: int = 0
    rows_filtered: int = 0
    rows_dropped: int = 0
    missing_shares: dict[str, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    event: np.ndarray | None = None
    entry: np.ndarray | None = None
    strata: np.ndarray | None = None
    side: np.ndarray | None = None
    sides: tuple[str, ...] = ()
    encoder: "Encoder | None" = field(default=None, compare=False, repr=False)

    @property
    def rows(self) -> int:
        return len(self.response)

    @property
    def has_design(self) -> bool:
        """Whether it has replicate weights, or several strata. One stratum is a plain sample of clusters."""
        return len(self.design.units) > 1 if isinstance(self.design, Strata) else self.design is not None

    def rate_sums(self) -> np.ndarray:
        """The response's weighted sum and what it is counted out of. Their ratio is the mean response.

        A Cox model counts events out of the time at risk. Several classes have no mean, and give zeros.
        """
        amounts, sizes = self.response, [size for size in (self.exposure, self.trials) if size is not None]
        if self.event is not None:
            amounts, sizes = self.event, [self.response if self.entry is None else self.response - self.entry]
        if len(self.classes) > 2:
            return np.zeros(2)
        weights = self.weights.total
        return np.array([(weights * amounts).sum(), reduce(np.multiply, sizes, weights).sum()])

    def take(self, rows: np.ndarray | slice) -> Self:
        """The sample of these rows, given by position. Levels and classes keep their codes."""
        arrays: dict[str, Any] = {
            name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        if self.design:
            arrays["design"] = self.design.take(positions_in(rows, self.rows))
        arrays.setdefault("position", positions_in(rows, self.rows))
        terms, *draws = (tuple(term.take(rows) for term in each) for each in (self.terms, *self.other_draws))
        return replace(self, terms=terms, other_draws=tuple(draws), weights=self.weights.take(rows), **arrays)


def joined(samples: Sequence[Sample]) -> Sample:
    """The rows of samples that have the same levels and classes, one after another."""

    def of_all(arrays: Sequence[np.ndarray | None]) -> np.ndarray | None:
        return None if arrays[0] is None else np.concatenate([each for each in arrays if each is not None])

    def term_of(copies: Sequence[Term]) -> Term:
        values = tuple(map(np.concatenate, zip(*(term.values for term in copies), strict=True)))
        codes, along = of_all([term.codes for term in copies]), of_all([term.along for term in copies])
        return replace(copies[0], values=values, codes=codes, along=along)

    arrays: dict[str, Any] = {
        name: np.concatenate([vars(sample)[name] for sample in samples])
        for name, value in vars(samples[0]).items()
        if isinstance(value, np.ndarray)
    }
    kinds = zip(
        *((each.weights.precision, each.weights.frequency, each.weights.sampling) for each in samples),
        strict=True,
    )
    weights = Weights(len(arrays["response"]), *map(of_all, kinds))
    terms = tuple(map(term_of, zip(*(sample.terms for sample in samples), strict=True)))
    return replace(samples[0], terms=terms, weights=weights, **arrays)
