"""What imputing adds to each player's chance gain, from a fit to the imputations stacked (Chan and Meng)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from shapdist.attribution.steps import ends_members, gains_at_ends
from shapdist.data.sample import Sample, Term
from shapdist.inference.correction import Preparation
from shapdist.model.interface import SubsetModel
from shapdist.partitions.workers import Workers

# Imputations are stacked up to so many rows, and at least so many of them.
_MOST_ROWS, _LEAST_STACKED = 2**19, 3
_TOLERANCE = 1e-10
# The fits to fewer rows are not worth sending to a worker.
_WORTH_TASKS = 2**17


def _stacked(terms: Sequence[Term]) -> Term:
    values = tuple(np.concatenate(columns) for columns in zip(*(term.values for term in terms), strict=True))
    # An interaction has the cells that have rows, and these differ between imputations.
    levels = pd.Index([level for term in terms for level in term.levels]).unique()
    codes = [
        levels.get_indexer(term.levels).astype(np.min_scalar_type(-len(levels)))[term.codes]
        for term in terms
        if term.codes is not None
    ]
    return replace(
        terms[0],
        values=values,
        codes=np.concatenate(codes) if codes else None,
        levels=tuple(levels),
        along=None,
    )


def _differ(designs: Sequence[Sequence[Term]], rows: int) -> np.ndarray:
    """Which rows may differ between the imputations."""
    differ = np.zeros(rows, bool)
    for first, *others in zip(*designs, strict=True):
        for term in others:
            if term.levels != first.levels:
                return np.ones(rows, bool)
            for one, other in zip((first.codes, *first.values), (term.codes, *term.values), strict=True):
                if one is not other:
                    differ |= one != other
    return differ


def _fit_to_all(first: SubsetModel, designs: Sequence[Sequence[Term]]) -> SubsetModel:
    """One fit to all imputations. A row that is the same in all stands once, with all their weight."""
    model, rows, count = first.model, len(first.rows), len(designs)
    # Under Efron's rule for ties, a row of twice the weight is not two rows.
    differ = np.ones(rows, bool) if model.follow_up else _differ(designs, rows)
    again = np.flatnonzero(differ)
    terms = [
        _stacked([term, *(each.take(again) for each in others)])
        for term, *others in zip(*designs, strict=True)
    ]
    model = replace(model, weights=model.weights * np.where(differ, 1, count))
    if model.penalty:
        model = replace(model, penalty=replace(model.penalty, dispersion=model.penalty.dispersion * count))
    stacked = model.take(np.concatenate([np.arange(rows), np.tile(again, count - 1)]))
    return first.refit(terms, stacked, first.players, all_cores=True)


def _at_ends(fitted: SubsetModel) -> np.ndarray:
    return fitted.fit_on_all_cores(ends_members(fitted.players), _TOLERANCE).deviance


def preparation_of(fulls: Sequence[SubsetModel], samples: Sequence[Sample], workers: Workers) -> Preparation:
    """Each player's gain in deviance from the variation between imputations, and how many that rests on.

    ``samples`` are the imputations. The result averages the first few, which have the ``fulls``. One fit to
    all of them has a larger deviance than a fit to each, by the spread of their coefficients.
    """
    first, inflation = fulls[0], samples[0].trimming_inflation
    if len(samples) == 1:
        return Preparation(inflation=inflation)
    designs = [sample.terms for sample in samples[: max(_LEAST_STACKED, _MOST_ROWS // len(first.rows))]]

    def fit_to(index: int) -> SubsetModel:
        own = fulls[index].model if index < len(fulls) else None
        if own and (own.nuisance, own.penalty) == (first.model.nuisance, first.model.penalty):
            return fulls[index]
        return first.refit(designs[index], first.model, first.players, all_cores=True)

    models = [_fit_to_all(first, designs), *map(fit_to, range(len(designs)))]
    together, *separately = (
        workers.map(_at_ends, models) if len(first.rows) >= _WORTH_TASKS else map(_at_ends, models)
    )
    between = gains_at_ends((together - sum(separately)) / (len(designs) - 1)).mean(axis=0).clip(0)
    return Preparation(between.tolist(), len(designs) - 1, len(fulls), inflation)
