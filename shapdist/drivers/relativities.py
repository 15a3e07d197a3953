"""Relativities: each level's exp(β) against the level of most exposure, as a rating table shows them."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse

from shapdist.drivers.estimates import Estimates, pooled, table_of
from shapdist.drivers.model import Imputations
from shapdist.drivers.regression import Regression
from shapdist.model.fitted import FittedModel
from shapdist.schema.drivers import Relativity


def _level_sums(positions: Sequence[int], piece: FittedModel) -> tuple[np.ndarray, ...]:
    """For each of those factors, by level: the exposure, the response and its expectation."""
    part, model, backend = piece.part, piece.part.model, piece.backend
    exposure = part.sample.exposure if part.size_as == "offset" else None
    actual = model.weights * model.response
    if model.follow_up:
        expected = actual + backend.rows.derivatives(backend.coefficients)[0][0]
    else:
        expected = actual * np.nan if model.classes else model.weights * model.mean(piece.predictors()[0])
    values = (model.weights * (1.0 if exposure is None else exposure), actual, expected)
    terms = (part.sample.terms[position] for position in positions)
    return tuple(
        np.array([np.bincount(np.asarray(term.codes), each, len(term.levels)) for each in values])
        for term in terms
    )


def _contrasts(fit: Regression, position: int, base: int) -> tuple[sparse.csr_array, np.ndarray]:
    """What gives each level's coefficient less the base's, and the levels whose columns are aliased."""
    count = len(fit.part.sample.terms[position].levels)
    own = {column.level: place for place, column in enumerate(fit.columns.each) if column.term == position}
    places = fit.places(list(own.values()))
    levels = sparse.csr_array((np.ones(len(own)), (np.array(list(own), int), places)), (count, fit.size))
    is_aliased = np.isin(np.arange(count), [c.level for c in fit.layout.aliased if c.term == position])
    return levels - levels[np.full(count, base)], is_aliased | is_aliased[base]


def relativities_of(fits: Imputations) -> dict[str, dict[str, Relativity]]:
    """By factor and level. A factor in an interaction has no relativities of its own, and is left out."""
    first = fits[0][0]
    terms, model = first.part.sample.terms, first.model
    crossed = {player for term in terms if len(term.players) > 1 for player in term.players}
    positions = [
        position
        for position, term in enumerate(terms)
        if len(term.levels) > 1 and crossed.isdisjoint(term.players) and position not in first.layout.absorbed
    ]
    if model.link not in ("log", "logit") or not model.family.has_order or not positions:
        return {}
    by_fit = [fit.full.pieces.total(partial(_level_sums, positions)) for fit, _ in fits]
    found = {}
    for position, sums in zip(positions, zip(*by_fit, strict=True), strict=True):
        exposure, actual, expected = np.mean(sums, axis=0)
        term, base, each = terms[position], int(exposure.argmax()), []
        for fit, covariance in fits:
            matrix, is_aliased = _contrasts(fit, position, base)
            values = np.where(is_aliased, np.nan, fit.contrasts(matrix))
            each.append(Estimates(term.levels, values, *covariance.variances(matrix)))
        estimates = pooled(each)
        logs = np.array([estimates.value, *estimates.bounds()])
        logs[:, base] = 0
        value, lower, upper = np.exp(logs)
        ratio = actual / expected
        table = table_of(
            Relativity,
            term.levels,
            value=value,
            lower=lower,
            upper=upper,
            exposure=exposure,
            actual_over_expected=ratio,
        )
        found[term.name] = {level: row for level, row in table.items() if row.exposure}
    return found
