"""Under held-out fit: each row's prediction from a fit that did not see it."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from shapdist.config.model_spec import FoldSpec, ModelSpec
from shapdist.data.sample import Sample
from shapdist.drivers.predictions import Arrays, fold_predictions, frame_of, mean_over
from shapdist.games.building import Game
from shapdist.model.folds import fold_shares


def fold_frames(
    first: Sample, shares: Sequence[np.ndarray], by_fold: Iterable[Arrays]
) -> Iterator[pd.DataFrame]:
    """For each fold, the table of its test rows, from what it predicts for every row."""
    for index, (share, columns) in enumerate(zip(shares, by_fold, strict=True)):
        frame = frame_of(first, columns, np.ones(first.rows, bool))
        if first.test is not None:
            frame.insert(1, "test", first.test)
            yield frame
            continue
        frame.insert(1, "fold", index)
        if first.weights.frequency is not None:
            frame.insert(2, "frequency", (first.weights.frequency * share).round(9))
        yield frame[share > 0]


def in_row_order(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames).sort_values("row", kind="stable", ignore_index=True)


def held_out_predictions(
    samples: Sequence[Sample], game: Game, model: ModelSpec, folds: FoldSpec
) -> pd.DataFrame:
    """The predictions: a line for each row and fold that tests it, or with a holdout column for each row."""
    shares = fold_shares(samples[0], folds)
    by_fold = (
        mean_over(
            fold_predictions(sample, fulls, [game.folds(full)[index] for full in fulls], share, model)
            for sample, fulls in zip(samples, game.full_models, strict=True)
        )
        for index, share in enumerate(shares)
    )
    return in_row_order(fold_frames(samples[0], shares, by_fold))
