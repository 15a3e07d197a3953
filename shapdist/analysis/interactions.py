"""What interactions add to the full model: those that the config names, and those that it lacks.

Each is the one player of a game of its own, whose controls are all other terms. So it is corrected and tested
as any player is, under any design and on either route.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from shapdist.analysis.analysed import Analysed, Scope
from shapdist.analysis.reducing import FinishedGame
from shapdist.analysis.replicates import Attributor, read_values
from shapdist.analysis.values import scoring_of
from shapdist.analysis.verdicts import Verdicts
from shapdist.config.game_spec import GameSpec, ReplicateSpec
from shapdist.config.wording import counted, listed
from shapdist.data.sample import Sample
from shapdist.decisions.pairs import Crossing, centres_of, crossed_width, most_promising, with_named_alone
from shapdist.engine.store import MemoryStore
from shapdist.errors import InputError
from shapdist.games.building import Game
from shapdist.games.fitting import attempt
from shapdist.games.job import Read
from shapdist.games.subsets import SubsetJob
from shapdist.plan.game import SUBSETS, GamePlan, shard_name
from shapdist.plan.model import ModelPlan
from shapdist.plan.searches import Fit, InteractionFits, SearchPlan

# The test of held-out fit takes its standard error from these. That of in-sample fit needs none.
_REPLICATES = 400
# All pairs are fitted while that takes this many rows times terms, and else the most promising few.
_MOST_WORK, _LEAST_FITTED, _MOST_FITTED = 2**25, 6, 45
_MOST_COLUMNS = 1000
# By part, and under None for the whole model.
ByPart = dict[str | None, InteractionFits]


def _evaluated(job: SubsetJob, rows: Analysed) -> Read:
    store = MemoryStore()
    shards = job.plan(store.read, 0)
    tables = rows.together([partial(job.evaluate, shard) for shard in shards])
    for shard, table in zip(shards, tables, strict=True):
        store.write(shard.table, shard.name, table)
    return store.read


def _fits(players: Sequence[int], game: FinishedGame, model: ModelPlan, part: str | None) -> InteractionFits:
    """The figures of a game of one player, or of one of its parts."""
    imputed_fits, reasons = game.game_plan.fits_of(part), model.reasons
    found, ranks = game.attribute("kl", part), np.zeros(2)
    # Folds are fits of the same coefficients, whereas a hurdle's parts add theirs.
    for fit in (fit for fits in imputed_fits for fit in fits if not fit.key.fold):
        table = game.read(SUBSETS, shard_name(fit, 0))
        ranks[table["mask"].to_numpy()] += table["rank"].to_numpy() / len(imputed_fits)

    def pair(explained: Sequence[float]) -> tuple[Fit, Fit]:
        return Fit(explained=explained[0], rank=ranks[0]), Fit(explained=explained[1], rank=ranks[1])

    corrected = p = None
    if not reasons.nothing and ranks[1] > ranks[0]:
        attributor = Attributor(game.game_plan, [0])
        preparations = {name: each.preparation for name, each in ({part: model} | model.parts).items()}
        values = read_values(imputed_fits, "kl", game.read, attributor.steps, preparations)
        corrected = pair(values.corrected[:, 0].tolist())
        if not reasons.no_test and np.isfinite(values.deviations).all():
            p = float(Verdicts(values, attributor, found, "kl", reasons.degrees, None).noise_probability()[0])
    return InteractionFits(
        players=list(players), raw=pair([found.baseline, found.total]), corrected=corrected, p=p
    )


@dataclass(frozen=True)
class InteractionSearch:
    """The interactions of one ``game``, which has the ``rows`` in that ``scope``."""

    rows: Analysed
    scope: Scope
    game: Game
    game_plan: GamePlan
    spec: GameSpec

    def _spec(self) -> GameSpec:
        """The game's own, with its nuisance parameter held."""
        models = [full.part.model for full in self.game.full_models[0]]
        nuisance = next((model.nuisance for model in models if model.family.nuisance), None)
        return replace(
            self.spec,
            model=replace(self.spec.model, nuisance=nuisance),
            bootstrap=ReplicateSpec(_REPLICATES, refit=False),
            has_zero_predictors=False,
            corrects_controls=False,
        )

    def _on_top(self, job: tuple[tuple[int, ...], Callable[[Sample], Sample]]) -> ByPart:
        players, with_terms = job
        (game,) = self.rows.with_terms(with_terms).games(self._spec(), [self.scope])
        if isinstance(game, InputError):
            raise game
        game_plan, work = game.lay_out("0", "exact", False, True)
        read, model = _evaluated(SubsetJob([game_plan], work), self.rows), game.describe(self.rows.workers)
        # Deviances are scaled as the game's own are, though a larger model has another dispersion.
        fits = [
            fit.model_copy(update={"scoring": own.scoring, "dispersion": own.dispersion})
            for fit, own in zip(game_plan.fits, self.game_plan.fits, strict=True)
        ]
        finished = FinishedGame(game_plan.model_copy(update={"fits": fits}), read)
        models: dict[str | None, ModelPlan] = {None: model}
        models.update(model.parts.items())
        return {part: _fits(players, finished, own, part) for part, own in models.items()}

    def _each(
        self, jobs: dict[tuple[int, ...], Callable[[Sample], Sample]], warnings: list[str]
    ) -> list[ByPart]:
        """The figures of each interaction that can be fitted. The others get a warning."""
        found = self.rows.together([partial(attempt, self._on_top, job) for job in jobs.items()])
        for players, error in zip(jobs, found, strict=True):
            if isinstance(error, InputError):
                warnings.append(f"The interaction of {self._names(players)} has no figures. {error}")
        return [each for each in found if not isinstance(each, InputError)]

    def _names(self, players: Sequence[int]) -> str:
        return listed([self.game_plan.players[player] for player in players])

    def _candidates(self, warnings: list[str]) -> tuple[list[tuple[int, ...]], int]:
        """The pairs to fit, and how many they were chosen from."""
        sample, fulls = self.game.sample, self.game.full_models[0]
        named = [set(term.players) for term in sample.terms if len(term.players) > 1]
        widths: dict[tuple[int, ...], int] = {
            pair: crossed_width(sample.terms, pair)
            for pair in combinations(range(len(sample.players)), 2)
            if not any(set(pair) <= players for players in named)
        }
        if wide := [pair for pair, width in widths.items() if width > _MOST_COLUMNS]:
            warnings.append(
                f"The search for missing interactions left out {counted(len(wide), 'pair')} with over "
                f"{_MOST_COLUMNS:,} columns, such as {self._names(wide[0])}. Join rare levels with lump(…)."
            )
        if shrunk := [term.name for term in sample.terms if term.is_shrunk and term.players]:
            warnings.append(
                f"The search for missing interactions left out {listed(shrunk)}, whose products with other "
                "terms would not be shrunk."
            )
        pairs = [pair for pair, width in widths.items() if 0 < width <= _MOST_COLUMNS]
        work = fulls[0].size.rows * len(sample.terms) * len(self.game.fitters)
        count = min(max(_MOST_WORK // work, _LEAST_FITTED), _MOST_FITTED)
        return pairs if len(pairs) <= count else most_promising(fulls, pairs, count), len(pairs)

    def plans(self, finds_missing: bool) -> dict[str | None, SearchPlan]:
        """By part, and under None for the whole model."""
        warnings: list[str] = []
        sets = dict.fromkeys(term.players for term in self.game.sample.terms if len(term.players) > 1)
        named = self._each({players: partial(with_named_alone, players) for players in sets}, warnings)
        missing, count = [], 0
        if finds_missing:
            (pairs, count), centres = self._candidates(warnings), centres_of(self.game.sample)
            missing = self._each({pair: Crossing(pair, centres) for pair in pairs}, warnings)
        return {
            part: SearchPlan(
                named=[each[part] for each in named],
                missing=[each[part] for each in missing] if finds_missing else None,
                pairs=count,
                warnings=[] if part else warnings,
            )
            for part in {None, *self.game_plan.parts}
        }


def value_of(fit: Fit, game_plan: GamePlan, part: str | None, measure: str) -> float:
    """The fit's value under the measure, averaged over the imputations."""
    scorings = map(scoring_of, game_plan.fits_of(part))
    return float(
        np.mean(
            [each.value(measure, each.null_deviance * (1 - fit.explained), fit.rank) for each in scorings]
        )
    )
