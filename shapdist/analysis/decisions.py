"""Preparing what needs the rows beside the shards: the searches and the validation."""

from shapdist.analysis.analysed import Analysed, Scope
from shapdist.analysis.interactions import InteractionSearch
from shapdist.analysis.searching import SubsetSearch
from shapdist.config.game_spec import game_spec
from shapdist.config.schema import Config
from shapdist.decisions.validation import validate
from shapdist.games.building import Game
from shapdist.plan.game import FitKey
from shapdist.plan.model import ModelPlan
from shapdist.plan.run import SegmentPlan


def with_decisions(rows: Analysed, config: Config, game: Game, plan: SegmentPlan) -> SegmentPlan:
    """The plan with what was found of its model, and of each of that model's parts."""
    levels = rows.samples[0].segments
    scope = Scope(FitKey(), None if plan.segment is None else levels.index(plan.segment))
    search = InteractionSearch(rows, scope, game, plan.game, game_spec(config))
    interactions = search.plans("missing_interactions" in config.find)

    def completed(model: ModelPlan, part: str | None) -> ModelPlan:
        searches = interactions[part]
        if plan.game.method == "sampled" and {"best_models", "overlaps"} & set(config.find):
            subsets = SubsetSearch(rows, game, plan.game, part, model.own_players, config.measure)
            best = subsets.best_models() if "best_models" in config.find else None
            overlaps = subsets.overlaps() if "overlaps" in config.find else None
            searches = searches.model_copy(
                update={"measure": config.measure, "best": best, "overlaps": overlaps}
            )
        parts = {name: completed(each, name) for name, each in model.parts.items()}
        validation = None
        if config.measure == "heldout_kl" and not parts:
            replicates = config.bootstrap.replicates if config.bootstrap else None
            validation = validate(game, plan.game.parts.index(part), model.own_players, replicates)
        return model.model_copy(update={"searches": searches, "validation": validation, "parts": parts})

    return plan.model_copy(update={"model": completed(plan.model, None)})
