"""From a fitted model's coefficients by term to those of the columns that users read.

Both describe the same linear predictors. They differ in the reference levels, in the centres and units of the
numbers, and in which of several aliased columns are left out.
"""

from collections.abc import Sequence

import numpy as np

from shapdist.data.sample import Term
from shapdist.data.terms.members import members_of
from shapdist.drivers.columns import Column, Layout, levels_with_rows, member_levels
from shapdist.model.coefficients import Coefficients, Effect


def _of_levels(values: np.ndarray, term: Term, places: dict[int, int], width: int) -> np.ndarray:
    """The effects of a term's levels on the columns. A level without a column is the reference."""
    result = np.zeros((len(values), width))
    for reference in set(levels_with_rows(term).tolist()) - set(places):
        result[:, 0] = values[:, reference]
    result[:, list(places.values())] = values[:, list(places)] - result[:, :1]
    return result


def _of_effect(effect: Effect, terms: Sequence[Term], columns: Sequence[Column]) -> np.ndarray:
    """One effect's part of every column's coefficient, as (linear predictors, columns)."""

    def places_of(term: int, value: int) -> dict[int, int]:
        each = enumerate(columns)
        return {column.level: place for place, column in each if (column.term, column.value) == (term, value)}

    term, places = terms[effect.term], places_of(effect.term, effect.column)
    if effect.column < 0:
        return _of_levels(effect.values, term, places, len(columns))
    result = np.zeros((len(effect.values), len(columns)))
    first = columns[next(iter(places.values()))]
    # Moving the numbers' centre adds a constant in each level.
    constants = effect.values * ((first.centre - effect.centre) * effect.scale)
    if term.codes is None:
        result[:, :1] = constants
    elif constants.any():
        (factor,) = (member for member in members_of(term, terms) if terms[member].codes is not None)
        by_level = np.zeros((len(constants), len(terms[factor].levels)))
        np.add.at(by_level.T, member_levels(term, terms[factor]), constants.T)
        result = _of_levels(by_level, terms[factor], places_of(factor, -1), len(columns))
    result[:, list(places.values())] = effect.values[:, list(places)] * (effect.scale * first.unit)
    return result


def restated(coefficients: Coefficients, terms: Sequence[Term], layout: Layout) -> np.ndarray:
    """The coefficients of the layout's columns, one linear predictor after another.

    An ordered model's thresholds take the place of its intercept.
    """
    kept, columns = len(layout.columns), (*layout.columns.each, *layout.aliased)
    every = np.zeros((len(coefficients.intercepts), len(columns)))
    every[:, 0] = coefficients.intercepts
    for effect in coefficients.effects:
        every += _of_effect(effect, terms, columns)
    beta = every[:, :kept] + every[:, kept:] @ layout.aliases.T
    if len(coefficients.thresholds):
        return np.concatenate([coefficients.thresholds - beta[0, 0], beta[0, 1:]])
    return beta.reshape(-1)
