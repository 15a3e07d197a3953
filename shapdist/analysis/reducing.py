"""From a game's finished shards to its Shapley values."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from shapdist.analysis.values import Attribution, attribute_exactly, attribute_sample, subset_shards
from shapdist.errors import InputError
from shapdist.games.job import Read
from shapdist.games.multilevel import sampler_of
from shapdist.plan.game import SUBSETS, GamePlan
from shapdist.schema.game import Evaluation


class FinishedGame:
    """A game whose shards can all be read."""

    def __init__(self, game_plan: GamePlan, read: Read) -> None:
        self.game_plan, self.read = game_plan, read
        self._sampler = sampler_of(game_plan, read) if game_plan.method == "sampled" else None
        if self._sampler:
            # Replaying the rounds tells the sampler which shards there are.
            list(self._sampler.rounds())

    def attribute(self, measure: str, part: str | None = None, own: list[int] | None = None) -> Attribution:
        """The values of one ``part``, or of the whole game, among its ``own`` players."""
        game_plan, imputed_fits = self.game_plan, self.game_plan.fits_of(part)
        own = list(range(len(game_plan.players))) if own is None else own
        with np.errstate(invalid="ignore"):
            if self._sampler:
                found = attribute_sample(self._sampler, game_plan, measure, imputed_fits, own, self.read)
            else:
                found = attribute_exactly(game_plan, measure, imputed_fits, own, self.read)
        if not np.isfinite(found.shapley).all():
            raise InputError(
                f"measure: {measure} is infinite for a model that fits every row exactly, as one does here. "
                "Use measure: kl."
            )
        return found

    def evaluation(self) -> Evaluation:
        """How the values were found, and a warning where sampling fell short."""
        game_plan, sampler = self.game_plan, self._sampler
        if sampler is None:
            return Evaluation(method="exact", fits=len(game_plan.fits) << len(game_plan.players), warnings=[])
        orderings = sum(2 * draw.pairs(game_plan) for draw in sampler.draws if draw.table == SUBSETS)
        short = (
            f"Sampling stopped after {orderings:,} orderings, short of tolerance: {game_plan.tolerance:g}. "
            "Read each value with its sampling_error."
        )
        return Evaluation(
            method="sampled",
            orderings=orderings,
            fits=len(game_plan.fits) * (orderings + 2) * (len(game_plan.players) + 1),
            warnings=[] if sampler.reached_tolerance else [short],
        )

    def tables(self) -> list[pa.Table]:
        return [self.read(SUBSETS, name) for name in subset_shards(self.game_plan, self._sampler)]


def subsets_of(games: list[FinishedGame]) -> Callable[[], pd.DataFrame]:
    """A function that joins the games' shards, so that they are copied only if they are asked for."""
    return lambda: pa.concat_tables([table for game in games for table in game.tables()]).to_pandas()
