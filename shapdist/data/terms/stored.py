"""An encoder as JSON, and back. Its terms are kept as text, so that they find their columns in any frame."""

from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from shapdist.data.read.reader import Reader
from shapdist.data.sample import Term
from shapdist.data.terms import bases
from shapdist.data.terms.credibility import variance_of
from shapdist.data.terms.effects import FactorEffect, MainEffect, NumberEffect, TensorEffect
from shapdist.data.terms.encoder import Encoder
from shapdist.data.terms.expression import Expression, parse
from shapdist.data.terms.interactions import Cells, Interaction
from shapdist.data.terms.tensors import margins_of

_Matrix = list[list[float]]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class _Basis(_Stored):
    """B-splines of some ``degree``, a natural spline, or polynomials; or combinations of their functions."""

    knots: list[float] | None = None
    degree: int | None = None
    low: float = 0.0
    span: float = 1.0
    polynomials: tuple[float, float, float, _Matrix, list[float]] | None = None
    combinations: _Matrix | None = None

    @classmethod
    def of(cls, basis: bases.Basis) -> Self:
        if isinstance(basis, bases.CombinedBasis):
            return cls.of(basis.basis).model_copy(update={"combinations": basis.weights.tolist()})
        if isinstance(basis, bases.BSplineBasis):
            return cls(knots=basis.spline.t.tolist(), degree=basis.spline.k)
        if isinstance(basis, bases.NaturalSplineBasis):
            return cls(knots=basis.spline.x.tolist(), low=basis.low, span=basis.span)
        return cls.model_validate({"polynomials": tuple(vars(basis).values())})

    def restored(self) -> bases.Basis:
        if self.polynomials:
            basis: bases.Basis = bases.PolynomialBasis(*self.polynomials)
        elif self.degree:
            basis = bases.b_splines(np.array(self.knots), self.degree)
        else:
            basis = bases.natural_splines(np.array(self.knots), self.low, self.span)
        return bases.CombinedBasis(basis, np.array(self.combinations)) if self.combinations else basis


class _Effect(_Stored):
    """A factor with its ``levels``, a tensor spline with its ``margins``, or else numbers."""

    text: str
    levels: list[str] | None = None
    numbers: list[float | None] | None = None
    gap_code: int = -1
    other_code: int = -1
    basis: _Basis | None = None
    fills: list[float] | None = None
    margins: "list[_Effect] | None" = None

    @classmethod
    def of(cls, effect: MainEffect) -> Self:
        text = effect.expression.text
        if isinstance(effect, TensorEffect):
            return cls(text=text, margins=[cls.of(margin) for margin in effect.margins])
        if isinstance(effect, NumberEffect):
            basis = _Basis.of(effect.basis) if effect.basis else None
            return cls(text=text, basis=basis, fills=list(effect.fills) if effect.fills else None)
        numbers = effect.numbers
        return cls(
            text=text,
            levels=list(effect.header.levels),
            numbers=None if numbers is None else [x if np.isfinite(x) else None for x in numbers.tolist()],
            gap_code=effect.gap_code,
            other_code=effect.other_code,
        )

    def _numbers(self, expression: Expression) -> NumberEffect:
        basis = self.basis.restored() if self.basis else None
        fills = tuple(self.fills) if self.fills else None
        return NumberEffect(expression, Term(self.text, ()), basis, fills, None)

    def restored(self, reader: Reader) -> MainEffect:
        """A level that a factor has not seen gets the code after its last, unless it is lumped."""
        expression, header = parse("predict", self.text, reader), Term(self.text, ())
        if self.margins:
            pairs = zip(self.margins, margins_of(expression), strict=True)
            return TensorEffect(expression, header, tuple(margin._numbers(own) for margin, own in pairs))
        if self.levels is None:
            return self._numbers(expression)
        numbers = None if self.numbers is None else np.array(self.numbers, float)
        other = len(self.levels) if self.other_code < 0 else self.other_code
        header = replace(header, levels=tuple(self.levels), variance=variance_of(expression))
        return FactorEffect(expression, header, numbers, self.gap_code, other)


class _Interaction(_Stored):
    name: str
    factors: list[int]
    cells: list[tuple[tuple[int, int], list[int]]]
    centres: list[tuple[int, float]]


class StoredEncoder(_Stored):
    """The levels, knots and centres of an `Encoder`."""

    main_effects: list[_Effect]
    interactions: list[_Interaction]

    @classmethod
    def of(cls, encoder: Encoder) -> Self:
        interactions = [
            _Interaction(
                name=each.header.name,
                factors=list(each.factors),
                cells=[(cells.shape, cells.pairs.tolist()) for cells in each.cells],
                centres=list(each.centres.items()),
            )
            for each in encoder.interactions
        ]
        return cls(main_effects=[_Effect.of(effect) for effect in encoder.effects], interactions=interactions)

    def restored(self, reader: Reader) -> Encoder:
        """The encoder of that reader's columns. Its terms have their names and levels, but no players."""
        interactions = (
            Interaction(
                Term(each.name, ()),
                tuple(each.factors),
                tuple(Cells(shape, np.array(pairs)) for shape, pairs in each.cells),
                dict(each.centres),
            )
            for each in self.interactions
        )
        return Encoder(tuple(effect.restored(reader) for effect in self.main_effects), tuple(interactions))
