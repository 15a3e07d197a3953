"""The predictions of rows in partitions. Each partition writes its own, as one file of a Parquet folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from shapdist.data.sample import Sample
from shapdist.drivers.columns import levels_with_rows
from shapdist.drivers.heldout import fold_frames, in_row_order
from shapdist.drivers.predictions import Arrays, fitted_of, frame_of, influence_columns, of_hurdle
from shapdist.drivers.regression import Regression
from shapdist.drivers.residuals import Influence, influence_function
from shapdist.model.fitted import FittedModel
from shapdist.model.heldout import HeldOut
from shapdist.model.partitioned.fitted import PartitionedModel
from shapdist.model.partitioned.folds import PartitionedHeldOut
from shapdist.model.parts import Part, PartReader
from shapdist.partitions.pieces import Pieces

# Takes a file's name and its content.
Write = Callable[[str, bytes], None]
# From a piece of a part to the model that predicts it.
Predictor = Callable[[Part], FittedModel]


@dataclass(frozen=True)
class _Fit:
    """What predicts any piece of one part.

    Attributes
    ----------
    influence : what gives each row's; None where the table has no such columns.
    seen : by position, each factor's levels that the part has rows of, where others have no prediction.
    """

    read: PartReader
    predictor: Predictor
    influence: Callable[[FittedModel], Influence | None] | None = None
    seen: Sequence[tuple[int, np.ndarray]] = ()

    def columns(self, sample: Sample) -> tuple[Arrays, FittedModel, np.ndarray]:
        """The columns of all the sample's rows, their model, and their first linear predictor."""
        part = self.read(sample)
        assert part
        full = self.predictor(part)
        eta = full.predictors()
        for position, levels in self.seen:
            eta[:, ~np.isin(part.sample.terms[position].codes, levels)] = np.nan  # type: ignore[arg-type]
        influence = influence_columns(self.influence(full), sample.rows) if self.influence else {}
        return fitted_of(full, part, eta) | influence, full, eta[0]


def _no_influence(piece: FittedModel) -> None:
    """A model of classes has columns of influence, but no values in them."""


def _columns(fits: Sequence[_Fit], dispersion: float, sample: Sample) -> Arrays:
    first = fits[0].columns(sample)[0]
    if len(fits) == 1:
        return first
    # The positive part predicts an amount for the rows without one too, which get a stand-in response.
    is_positive = sample.response > 0
    second, amounts, eta = fits[1].columns(
        replace(sample, response=np.where(is_positive, sample.response, 1.0))
    )
    parts = [first, {name: values[is_positive] for name, values in second.items()}]
    return of_hurdle(sample, parts, amounts.part.model, eta, dispersion)


def _in_sample(fits: Sequence[_Fit], dispersion: float, sample: Sample) -> pd.DataFrame:
    return frame_of(sample, _columns(fits, dispersion, sample), np.ones(sample.rows, bool))


def _held_out(
    folds: Sequence[Sequence[_Fit]],
    shares: Callable[[Sample], list[np.ndarray]],
    dispersion: float,
    sample: Sample,
) -> pd.DataFrame:
    return in_row_order(
        fold_frames(sample, shares(sample), (_columns(fits, dispersion, sample) for fits in folds))
    )


@np.errstate(all="ignore")
def _write(frame_of_piece: Callable[[Sample], pd.DataFrame], write: Write, sample: Sample) -> list[str]:
    assert sample.position is not None
    name = f"from-row-{sample.position[0]:012d}.parquet"
    write(name, frame_of_piece(sample).to_parquet(index=False))
    return [name]


@dataclass(frozen=True)
class PredictionsInParts:
    """Predictions that no process can hold."""

    pieces: Pieces[Sample]
    frame_of_piece: Callable[[Sample], pd.DataFrame]

    def write(self, write: Write) -> list[str]:
        """Make them in one pass, and have the workers ``write`` them. Returns the names of the files."""
        return self.pieces.total(partial(_write, self.frame_of_piece, write))


def _partitioned(full: FittedModel) -> PartitionedModel:
    assert isinstance(full, PartitionedModel)
    return full


def in_sample_parts(regressions: Sequence[Regression]) -> PredictionsInParts:
    """The predictions of the full models, of which a hurdle has two."""
    fits = []
    for fit in regressions:
        full, terms = _partitioned(fit.full), enumerate(fit.part.sample.terms)
        seen = [(position, levels_with_rows(term)) for position, term in terms if term.codes is not None]
        fits.append(
            _Fit(
                full.source.read,
                full.predictor,
                _no_influence if fit.model.classes else influence_function(fit),
                seen,
            )
        )
    return PredictionsInParts(full.source.samples, partial(_in_sample, fits, regressions[-1].dispersion))


def held_out_parts(fulls: Sequence[FittedModel], folds: Sequence[Sequence[HeldOut]]) -> PredictionsInParts:
    """Each row's prediction from a fit that did not see it. ``folds`` has those of each of the ``fulls``."""
    by_part = [[fold for fold in own if isinstance(fold, PartitionedHeldOut)] for own in folds]
    sources = [_partitioned(full).source for full in fulls]
    by_fold = [
        [_Fit(source.read, fold.predictor) for source, fold in zip(sources, own, strict=True)]
        for own in zip(*by_part, strict=True)
    ]
    dispersion = fulls[-1].dispersion or np.nan
    return PredictionsInParts(
        sources[0].samples, partial(_held_out, by_fold, by_part[0][0].rule.shares, dispersion)
    )
