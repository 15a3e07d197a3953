"""Best models and overlaps where orderings are sampled, so that most subsets are never fitted.

The quadratic approximation around the full model guides the search, and real fits decide among its finalists.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from shapdist.analysis.analysed import Analysed
from shapdist.analysis.values import TIE, score, scoring_of
from shapdist.attribution.overlaps import NearbyValues, sampled_overlaps
from shapdist.attribution.selection import Leaders, finalists
from shapdist.cached import cached_property
from shapdist.errors import InputError
from shapdist.families.measures import MEASURES
from shapdist.games.building import Game
from shapdist.model.fitter import Columns
from shapdist.model.gram import GramFitter, has_approximation
from shapdist.model.neighbours import Neighbours
from shapdist.model.subsets import Listed
from shapdist.plan.game import FitPlan, GamePlan
from shapdist.plan.searches import Fit, FoundModel, SampledOverlaps

# Rough seconds of one core, from the problem's size alone: what is spent freely, and what is refused.
_FREE_SECONDS, _MOST_SECONDS = 4.0, 1200.0
_MOST_BRANCHES = 40_000
_LEAST_PAIRS, _MOST_PAIRS = 8, 64
_OVERLAP_STREAM = 31


class SubsetSearch:
    """Searches among the ``own`` players of a game, or of one of its parts."""

    def __init__(
        self, rows: Analysed, game: Game, game_plan: GamePlan, part: str | None, own: list[int], measure: str
    ) -> None:
        self._rows, self._game, self._game_plan = rows, game, game_plan
        self._own, self._measure, self._imputed_fits = own, measure, game_plan.fits_of(part)
        self._fits = [fit for fits in self._imputed_fits for fit in fits]
        self._fitters = [game.fitters[fit.key] for fit in self._fits]
        self._fulls = [full for fulls in game.full_models for full in fulls if part in (None, full.part.name)]
        # A Gram matrix takes a whole ordering for a subset that comes alone.
        self._seconds = sum(
            each.cost.ordering_seconds if isinstance(each, GramFitter) else 2 * each.cost.seconds
            for each in self._fitters
        )
        self._scoring = scoring_of(self._imputed_fits[0])
        near, at = (self._scoring.value(measure, self._scoring.null_deviance * s, 0) for s in (1 - TIE, 1))
        self._tolerance = abs(float(near - at))

    def _among_all(self, members: np.ndarray) -> np.ndarray:
        widened = np.zeros((*members.shape[:-1], len(self._game_plan.players)), bool)
        widened[..., self._own] = members
        return widened

    def _columns(self, members: np.ndarray) -> dict[str, Columns]:
        subsets = Listed(self._among_all(members))
        found = self._rows.together([partial(fitter.evaluate, subsets) for fitter in self._fitters])
        return {fit.name: columns for fit, columns in zip(self._fits, found, strict=True)}

    def _scored(self, columns: dict[str, Columns], measure: str) -> np.ndarray:
        def get(fit: FitPlan, name: str) -> np.ndarray:
            return columns[fit.name][name]

        return score(self._game_plan, measure, self._imputed_fits, get)

    def _values(self, members: np.ndarray) -> np.ndarray:
        return self._scored(self._columns(members), self._measure)

    @cached_property
    def _neighbours(self) -> Sequence[Neighbours] | None:
        has_all = all(has_approximation(full.backend) for full in self._fulls)
        return [Neighbours(full) for full in self._fulls] if has_all else None

    def _approximate_values(self, base: np.ndarray, members: np.ndarray) -> np.ndarray:
        assert self._neighbours
        deviance = rank = np.zeros(len(members))
        for full, neighbours in zip(self._fulls, self._neighbours, strict=True):
            own, columns = neighbours.fits(self._among_all(base), self._among_all(members))
            if self._measure == "heldout_kl":
                # Akaike's estimate of the deviance in new rows.
                own = own + 2 * full.dispersion * columns
            deviance, rank = deviance + own / full.held_dispersion, rank + columns
        imputations = len(self._imputed_fits)
        return self._scoring.value(self._measure, deviance / imputations, rank / imputations)

    def _real_values(self, search: str, subsets: float) -> NearbyValues:
        """Values from fits, unless about so many would take too long."""
        if subsets * self._seconds > _MOST_SECONDS:
            why = "held-out fit" if self._neighbours else "a model with so many columns"
            raise InputError(
                f"find: {search} would fit about {subsets:,.0f} subsets, since {why} has no quadratic "
                "approximation. Leave it out, or use fewer players, fewer levels or an in-sample measure."
            )
        return lambda _, members: self._values(members)

    def best_models(self) -> list[FoundModel]:
        players = len(self._own)
        guide = self._approximate_values if self._neighbours else self._real_values("best_models", players**3)
        leaders = Leaders(self._values, players, self._tolerance)
        leaders.enter(finalists(guide, players, self._tolerance))
        budget = min(int(_FREE_SECONDS / self._seconds), _MOST_BRANCHES)
        leaders.try_all_of_the_rare_sizes(budget // 4)
        if MEASURES[self._measure].monotone:
            leaders.branch_and_bound(budget // 2)
        columns = self._columns(leaders.members[1:])
        ranks = sum(columns[fit.name]["rank"] for fit in self._fits if not fit.key.fold)
        return [
            FoundModel(
                players=np.flatnonzero(self._among_all(members)).tolist(),
                fit=Fit(explained=explained, rank=rank / len(self._imputed_fits)),
                proven=bool(proven),
            )
            for members, explained, rank, proven in zip(
                leaders.members[1:],
                self._scored(columns, "kl"),
                np.asarray(ranks),
                leaders.proven[1:],
                strict=True,
            )
        ]

    def overlaps(self) -> SampledOverlaps:
        players = len(self._own)
        subsets = players * (players + 1) + 2
        pairs = min(int(_FREE_SECONDS / (subsets * self._seconds)), _MOST_PAIRS)
        is_in_sample = self._measure != "heldout_kl"
        is_exact = is_in_sample and all(isinstance(fitter, GramFitter) for fitter in self._fitters)
        is_quadratic = is_exact or (is_in_sample and pairs < 2 * _LEAST_PAIRS and bool(self._neighbours))
        pairs = _MOST_PAIRS if is_quadratic else max(pairs, _LEAST_PAIRS)
        guide = self._approximate_values if is_quadratic else self._real_values("overlaps", pairs * subsets)
        rng = np.random.default_rng([self._game_plan.seed, _OVERLAP_STREAM])
        values, errors = sampled_overlaps(guide, players, pairs, rng)
        return SampledOverlaps(
            values=values.tolist(), errors=errors.tolist(), is_approximate=is_quadratic and not is_exact
        )
