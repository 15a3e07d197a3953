"""The game of a gap. It takes the full models of an ordinary game, and gives their subsets other values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapdist.config.game_spec import GameSpec
from shapdist.config.gap import GAP, Gap
from shapdist.data.sample import Sample
from shapdist.games.building import Game
from shapdist.games.subsets import Work, shard_count
from shapdist.gaps import support
from shapdist.gaps.cells import ShakenCells, grid_of_groups
from shapdist.gaps.influence import GapInfluence
from shapdist.gaps.levels import Penalties, level_buckets
from shapdist.gaps.overlap import overlap_warnings
from shapdist.inference.residuals import Residuals
from shapdist.inference.survey import design_of
from shapdist.inference.withholding import ReasonsToWithhold, reasons_to_withhold
from shapdist.model.fitter import Scorer
from shapdist.model.gap import GapModel
from shapdist.model.gap_fitter import GapFitter
from shapdist.model.gap_rows import gap_rows
from shapdist.partitions.workers import Workers
from shapdist.plan.game import FitKey, FitPlan, GamePlan, complete_groups
from shapdist.plan.gap import GapPlan
from shapdist.plan.model import ModelPlan
from shapdist.plan.scoring import Scoring
from shapdist.schema.gap import ObservedGap


class GapGame(Game):
    """A `Game` with one fitter for each imputation, which serves both parts of a hurdle."""

    def __init__(self, plain: Game, samples: Sequence[Sample], spec: GameSpec, gap: Gap) -> None:
        """``plain`` is the same model's game without intervals, and ``samples`` are its imputations."""
        self._plain, self._spec, self._gap = plain, spec, gap
        self.sample, self.full_models = plain.sample, plain.full_models
        is_adjusted = gap.kind == "adjusted"
        rows = [gap_rows(*each, is_adjusted) for each in zip(samples, self.full_models, strict=True)]
        self._rows, self._support = rows[0], rows[0].total(support.Support.of)
        support.refuse_one_group(self._support.rows, self.sample)
        for full in self.full_models[0] if is_adjusted else ():
            support.refuse_spanned(full, gap.between)

        self._gap_fitters: dict[FitKey, GapFitter] = {}
        firsts = [item for item in plain.fitters.items() if item[0].part == self.full_models[0][0].part.name]
        for (key, fitter), fulls, pieces in zip(firsts, self.full_models, rows, strict=True):
            model = GapModel([full.backend for full in fulls], pieces, gap.between if is_adjusted else None)
            divisors = [full.held_dispersion if len(fulls) > 1 else 1.0 for full in fulls]
            own = FitKey.model_validate(key.model_dump(exclude_unset=True, exclude={"part"}))
            self._gap_fitters[own] = GapFitter(model, fitter, divisors)
        self.fitters = dict(self._gap_fitters)
        self._first = next(iter(self._gap_fitters.values()))
        self._grid = grid_of_groups(self.full_models[0], is_adjusted) if spec.bootstrap else None
        self._penalties = [list(map(Penalties, fulls)) for fulls in self.full_models]
        self._levels = level_buckets(self._penalties[0])

    def scorer(self, key: FitKey) -> Scorer:
        return self.full_models[key.imputation][0].backend

    def lay_out(
        self, name: str, method: str, approximate: bool, in_full: bool
    ) -> tuple[GamePlan, dict[str, Work]]:
        """A gap chooses its own control variates, and its own subsets for the intervals."""
        spec, players, fitters = self._spec, list(self.sample.players), self._gap_fitters
        outline = GamePlan(
            players=players,
            method=method,
            seed=spec.seed,
            tolerance=spec.tolerance,
            fits=[],
            groups=complete_groups(players, self.sample.groups),
            column=GAP,
            replicates_in_full=False,
            observed_gap=self._first.model.observed,
        )
        approximate = method == "sampled" and all(fitter.linearised for fitter in fitters.values())
        influences = self._influences(outline) if spec.bootstrap else {}
        plans, work = [], {}
        for index, (key, fitter) in enumerate(fitters.items()):
            linearised, influence = fitter.linearised if approximate else None, influences.get(key)
            plans.append(
                FitPlan(
                    name=f"{name}-{index}",
                    key=key,
                    scoring=Scoring(fitter.null_deviance, self.full_models[0][0].size.total_count),
                    shards=shard_count(len(players), fitter.cost) if method == "exact" else 0,
                    seconds=fitter.cost.ordering_seconds,
                    approximation_seconds=linearised.approximation_seconds if linearised else 0.0,
                    replicate_shards=influence.count if influence else 0,
                    replicate_unit=self._first.unit,
                )
            )
            work[plans[-1].name] = Work(fitter, linearised, influence)
        return outline.model_copy(update={"fits": plans}), work

    def _influences(self, outline: GamePlan) -> dict[FitKey, GapInfluence]:
        assert self._spec.bootstrap
        buckets, units_of = self._plain.resampling(self._spec.bootstrap.replicates)
        has_design, overfit, grid = design_of(self.sample) is not None, None, self._grid
        if not (self._first.model.is_adjusted or grid):
            overfit = support.Overfit.of_model(self.full_models[0], self._support)
        return {
            key: GapInfluence(
                fitter.model,
                outline,
                buckets,
                units_of,
                has_design=has_design,
                penalties=self._penalties[key.imputation],
                levels=self._levels,
                overfit=overfit,
                cells=ShakenCells.of(self.full_models[key.imputation][0], grid, outline.seed)
                if grid
                else None,
                unit=self._first.unit,
            )
            for key, fitter in self._gap_fitters.items()
        }

    def _reasons(self) -> ReasonsToWithhold:
        """Those of the model itself, and those of groups that are too small."""
        fulls = self.full_models[0]
        if self._grid:
            return reasons_to_withhold(fulls[0], Residuals.of(fulls[0]), self._grid)
        by_part = {str(full.part.name): reasons_to_withhold(full, Residuals.of(full), None) for full in fulls}
        found = ReasonsToWithhold.of_parts(by_part) if len(fulls) > 1 else next(iter(by_part.values()))
        shortfalls = list(self._support.shortfalls(fulls[0].part.model, self.sample.sides))
        notes = next(iter(by_part.values())).notes
        return replace(found, no_test=found.no_test or shortfalls, notes=notes)

    def describe(self, workers: Workers) -> ModelPlan:
        plan, model, fulls = self._plain.describe(workers), self._first.model, self.full_models[0]
        observed = ObservedGap(
            between=self._gap.between,
            kind=self._gap.kind,
            levels=list(self.sample.sides),
            rows=self._support.rows.tolist(),
            rates=model.rates.tolist(),
            observed=model.observed,
        )
        drawn = self.sample if fulls[0].has_all_rows else fulls[0].part.sample
        return ModelPlan(
            summary=plan.summary.replace(
                warnings=plan.summary.warnings + overlap_warnings(drawn, self._rows)
            ),
            own_players=np.arange(len(self.sample.players)).tolist(),
            degrees_of_freedom=plan.degrees_of_freedom,
            reasons=self._reasons() if self._spec.bootstrap else ReasonsToWithhold(),
            gap=GapPlan(
                observed=observed,
                unit=self._first.unit,
                inflation=1.0 if self._grid else support.inflation_of(fulls, self._support),
                is_of_cells=self._grid is not None,
                levels=tuple(self._levels),
            ),
        )
