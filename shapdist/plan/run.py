"""The plan of a model's whole analysis. It holds no row, and lets a run be reduced again without its data."""

from typing import Literal

from shapdist.config.game_spec import ReplicateSpec
from shapdist.plan.drivers import DriverPlan, ModelPlots
from shapdist.plan.game import GamePlan, Stored
from shapdist.plan.model import ModelPlan
from shapdist.plan.predictor import Predictor
from shapdist.schema.specification import ModelHeader


class SegmentPlan(Stored):
    """The analysis of the rows of one ``segment``, or with None that of all rows."""

    segment: str | None
    game: GamePlan
    model: ModelPlan


class RunPlan(Stored):
    """Every game of an analysis, and what is known before any shard has run.

    Attributes
    ----------
    subsets : about how many subsets are fitted, over all games.
    held_out : whether the fits are scored on held-out rows.
    header : the keys of the result that name the model and count its rows.
    segments : the analysis of all rows, and then that of each segment.
    complements : by segment, the game of all other rows, which serves only to compare the segment with.
    drivers : the driver analysis, if one is asked for.
    plots : with inference, the plots of each of ``drivers.models``. They alone show single rows, and are
        stored apart from the rest, which can be reduced without them.
    predictor : the full model of all rows. It may be long, and so is stored apart too.
    route : whether the rows were held in memory, or read in partitions.
    """

    rows: int
    players: list[str]
    method: str
    subsets: int
    warnings: list[str]
    held_out: bool
    replicates: ReplicateSpec | None
    header: ModelHeader
    segments: list[SegmentPlan]
    complements: dict[str, GamePlan]
    drivers: DriverPlan | None = None
    plots: list[ModelPlots] | None = None
    predictor: Predictor | None = None
    route: Literal["memory", "partitioned"] = "memory"
