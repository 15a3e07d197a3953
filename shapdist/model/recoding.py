"""The terms of a model that is scored on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shapdist.data.sample import Term
from shapdist.model.parts import Part
from shapdist.partitions.pieces import Pieces


def _summary(term: Term) -> list[float] | np.ndarray | None:
    """A lone number's values if it has at most two, and else NaN; or an interaction's rows by level."""
    if term.codes is not None:
        return np.bincount(term.codes, minlength=len(term.levels)) if len(term.players) > 1 else None
    if len(term.values) != 1:
        return None
    column = term.values[0]
    low, high = column.min(), column.max()
    return [low, high] if np.all((column == low) | (column == high)) else [np.nan]


def _summaries(part: Part) -> tuple[list[float] | np.ndarray | None, ...]:
    return tuple(map(_summary, part.sample.terms))


def _recoded(term: Term, summary: list[float] | np.ndarray | None) -> Term:
    if isinstance(summary, np.ndarray):
        assert term.codes is not None
        order = np.argsort(summary, kind="stable")
        codes = np.argsort(order).astype(term.codes.dtype)[term.codes]
        return replace(term, codes=codes, levels=tuple(term.levels[level] for level in order))
    if summary is None or np.isnan(summary).any() or len(set(summary)) != 2:
        return term
    high = term.values[0] == max(summary)
    return replace(term, values=(), columns=(), codes=high.view(np.int8), levels=("low", "high"))


@dataclass(frozen=True)
class Recoding:
    """The terms in a form that spans the same models, and in which unseen levels can be predicted.

    A number with two values becomes a factor, whose rare level may be unseen. An interaction's commonest
    levels come last, since its last columns are the aliased ones, whose rows then set its players' own
    effects. Were those rare levels, their noise would be in every coefficient.
    """

    summaries: tuple[list[float] | np.ndarray | None, ...]

    @classmethod
    def learned(cls, pieces: Pieces[Part]) -> Self:
        return cls(pieces.total(_summaries))

    def of(self, terms: Sequence[Term]) -> list[Term]:
        return [_recoded(*pair) for pair in zip(terms, self.summaries, strict=True)]
