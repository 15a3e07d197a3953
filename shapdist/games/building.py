"""From a segment's samples to its game: the fits, the work behind each, and what is known beforehand."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from shapdist.config.game_spec import GameSpec
from shapdist.data.sample import Sample
from shapdist.errors import InputError
from shapdist.games import long_tables
from shapdist.games.constants import UnitsOf, constants_of
from shapdist.games.description import summary_of
from shapdist.games.fitting import GameModels
from shapdist.games.resampling import Resampler
from shapdist.games.subsets import Work, shard_count
from shapdist.inference.buckets import Buckets, ResamplingUnits, Sampling
from shapdist.inference.cells import Grid, grid_of
from shapdist.inference.correction import Preparation
from shapdist.inference.imputations import preparation_of
from shapdist.inference.influence import FoldUnits, HeldOutRows, InSample
from shapdist.inference.observations import Observations
from shapdist.inference.residuals import Residuals, has_free_scale
from shapdist.inference.shuffling import Copier, copies_in_memory, copies_of_players
from shapdist.inference.survey import design_buckets, design_use
from shapdist.inference.withholding import ReasonsToWithhold, reasons_to_withhold
from shapdist.model.fitted import FittedModel
from shapdist.model.fitter import Fitter, Scorer
from shapdist.model.gram import approximation_of, fastest_fitter
from shapdist.model.heldout import Fold, HeldOut
from shapdist.model.parts import Part, parts_of
from shapdist.partitions.pieces import Pieces, Whole
from shapdist.partitions.workers import Threads, Workers
from shapdist.plan.game import FitKey, FitPlan, GamePlan, complete_groups
from shapdist.plan.model import ModelPlan
from shapdist.plan.scoring import Scoring
from shapdist.schema.model import ModelSummary

# From so many rows in memory, a game's fits are laid out side by side.
_WORTH_THREADS = 2**17


class Game:
    """The analysis of one segment, or of all rows.

    Attributes
    ----------
    full_models : by imputation, the full model of each part.
    fitters : what gives the subsets their deviances, in each imputation, part and fold.
    """

    def __init__(self, sample: Sample, spec: GameSpec, key: FitKey, models: GameModels) -> None:
        """``sample`` is the first imputation, and ``key`` names the segment."""
        self.sample, self._spec, self.full_models = sample, spec, models.fulls
        self.fitters = dict(self._fitters(key, models))
        self._variations: dict[FitKey, tuple[Residuals, Grid | None]] = {}
        if any(self._full(key).backend.observed and self.scorer(key).null_score <= 0 for key in self.fitters):
            raise InputError(
                "saturated: observed gives no R² here: so many counts are 1 that its saturated model fits "
                "worse than the null model. Use saturated: likelihood."
            )

    def _fitters(self, segment: FitKey, models: GameModels) -> Iterator[tuple[FitKey, Fitter]]:
        for imputation, fulls in enumerate(self.full_models):
            for full, folds in zip(fulls, models.folds[imputation], strict=True):
                part, key = full.part, segment
                if len(self.full_models) > 1:
                    key = key.model_copy(update={"imputation": imputation})
                if part.name:
                    key = key.model_copy(update={"part": part.name})
                for fold, held_out in enumerate(folds):
                    own = key.model_copy(update={"fold": fold}) if len(folds) > 1 else key
                    yield own, held_out
                if not folds:
                    yield key, fastest_fitter(full.backend)

    def _full(self, key: FitKey) -> FittedModel:
        return next(full for full in self.full_models[key.imputation] if full.part.name == key.part)

    def _keys(self, full: FittedModel) -> list[FitKey]:
        return [key for key in self.fitters if self._full(key) is full]

    def scorer(self, key: FitKey) -> Scorer:
        """What gives a fit's coefficients as well as its deviances, as replicates need."""
        fitter = self.fitters[key]
        return fitter if isinstance(fitter, HeldOut) else self._full(key).backend

    def folds(self, full: FittedModel) -> list[HeldOut]:
        """The folds of one of the full models. There are none under a measure of in-sample fit."""
        return [fitter for key in self._keys(full) if isinstance(fitter := self.fitters[key], HeldOut)]

    def _grid_of(self, full: FittedModel) -> Grid | None:
        return grid_of(full.part.sample, full.backend)

    def _buckets(self, replicates: int) -> Buckets:
        return design_buckets(self.sample, replicates, self._spec.seed)

    def _rate_sums(self) -> np.ndarray:
        return self.sample.rate_sums()

    def _units_of(self, buckets: Buckets) -> UnitsOf:
        return partial(_units_among, buckets.units, self.sample.rows)

    def _copier(self, full: FittedModel) -> Copier | None:
        return partial(copies_in_memory, full.backend, full.part.sample.weights.frequency)

    def tested(self, full: FittedModel, fold: HeldOut) -> Pieces[tuple[Part, Fold]]:
        """All rows of a full model, each piece with its share of one of that model's folds."""
        return Whole((full.part, fold))

    def resampling(self, replicates: int) -> tuple[Buckets, UnitsOf]:
        """The buckets that the replicates draw, and what gives any rows their units in those."""
        buckets = self._buckets(replicates)
        return buckets, self._units_of(buckets)

    def _variation(self, key: FitKey) -> tuple[Residuals, Grid | None]:
        """The full model's residuals, and any fixed grid that its rows make. Both are kept."""
        if key not in self._variations:
            full = self._full(key)
            grid = None if self._spec.folds else self._grid_of(full)
            self._variations[key] = Residuals.of(full), grid
        return self._variations[key]

    def lay_out(
        self, name: str, method: str, approximate: bool, in_full: bool
    ) -> tuple[GamePlan, dict[str, Work]]:
        """The game's plan, and each fit's work. ``approximate`` asks for control variates, and
        ``in_full`` for replicates of every subset.
        """
        spec, players = self._spec, list(self.sample.players)
        fulls = [self._full(key) for key in self.fitters]
        # A pilot knows nothing of test rows, and a Gram matrix needs none.
        are_fitted = all(fitter is self._full(key).backend for key, fitter in self.fitters.items())
        has_levels = method == "sampled" and are_fitted
        pilots = long_tables.pilots_of(fulls, spec.seed, approximate) if has_levels else []
        outline = GamePlan(
            players=players,
            method=method,
            seed=spec.seed,
            tolerance=spec.tolerance,
            fits=[],
            groups=complete_groups(players, self.sample.groups),
            replicates_in_full=in_full
            and (spec.has_overlaps or long_tables.has_time_in_full(fulls, len(players))),
            is_long=long_tables.is_long(fulls),
            first_pairs=long_tables.first_pairs(fulls, bool(pilots), approximate) if has_levels else 0,
        )
        buckets = self._buckets(spec.bootstrap.replicates) if spec.bootstrap else None

        def of_fit(numbered: tuple[int, FitKey]) -> tuple[FitPlan, Work]:
            index, key = numbered
            full, fitter = self._full(key), self.fitters[key]
            units_of = self._units_of(buckets) if buckets else None
            loglik, constants = constants_of(
                full, units_of, buckets.count if buckets else 0, held_out=bool(spec.folds)
            )
            resampler = (
                self._resampler(key, buckets, units_of, outline, constants) if buckets and units_of else None
            )
            own = Work(
                resampler.sharing(fitter) if resampler else fitter,
                approximation_of(full.backend) if approximate else None,
                resampler,
                pilots[index] if pilots else None,
            )
            return self._plan_of(f"{name}-{index}", key, own, outline, loglik), own

        keys = list(enumerate(self.fitters))
        is_worth_threads = (
            len(keys) > 1 and self.sample.rows >= _WORTH_THREADS and isinstance(fulls[0].pieces, Whole)
        )
        fits = Threads().map(of_fit, keys) if is_worth_threads else list(map(of_fit, keys))
        plans, work = [plan for plan, _ in fits], {plan.name: own for plan, own in fits}
        return outline.model_copy(update={"fits": plans}), work

    def _resampler(
        self,
        key: FitKey,
        buckets: Buckets,
        units_of: UnitsOf,
        game_plan: GamePlan,
        constants: dict[str, np.ndarray],
    ) -> Resampler:
        assert self._spec.bootstrap
        scorer, full, refit = self.scorer(key), self._full(key), self._spec.bootstrap.refit
        units = units_of(full.part)
        shards = shard_count(len(game_plan.players), scorer.cost)
        if isinstance(scorer, HeldOut):
            if refit:
                raise InputError(
                    "bootstrap: refit is not available under measure: heldout_kl. Leave out refit."
                )
            pieces = self.tested(full, scorer).each(partial(_fold_units, units_of, buckets.count))
            tested = HeldOutRows(scorer.trained, scorer.null, pieces)
            return Resampler(scorer, tested, buckets, units, game_plan, constants, refit, shards)
        residuals, grid = self._variation(key)
        if grid:
            # No cell is drawn twice or left out, so nothing is refitted, and the sizes stay as they are.
            buckets, refit = replace(buckets, normal=True), False
            constants = {name: np.zeros_like(sums) for name, sums in constants.items()}
        sampling = Sampling.of(full.part.sample)
        observations = full.pieces.each(partial(_observations, units_of, buckets.count))
        # A grid's cells cannot trade places.
        copier = None if grid else self._copier(full)
        if copier and not self._spec.corrects_controls:
            copier = partial(copies_of_players, copier)
        influence = InSample(
            full.backend,
            sampling,
            residuals,
            grid,
            buckets,
            observations,
            copier,
            self._spec.corrects_controls,
        )
        return Resampler(scorer, influence, buckets, units, game_plan, constants, refit, shards)

    def _plan_of(self, name: str, key: FitKey, work: Work, game: GamePlan, loglik: float | None) -> FitPlan:
        full, null_score = self._full(key), self.scorer(key).null_score
        part, fitter, resampler, quadratic = full.part, work.fitter, work.resampler, work.approximation
        assert resampler is None or isinstance(resampler, Resampler)
        is_profiled = part.model.family.is_normal
        per_event = part.model.family.has_risk_sets
        observations = float(part.evidence().sum()) if per_event else full.size.total_count
        return FitPlan(
            name=name,
            key=key,
            scoring=Scoring(null_score / full.held_dispersion, observations, loglik, is_profiled, per_event),
            dispersion=full.held_dispersion,
            shards=shard_count(len(game.players), fitter.cost) if game.method == "exact" else 0,
            seconds=fitter.cost.ordering_seconds,
            approximation_seconds=quadratic.approximation_seconds if quadratic else 0.0,
            pilot_seconds=work.pilot.ordering_seconds if work.pilot else 0.0,
            replicate_shards=resampler.count if resampler else 0,
            refit_shards=resampler.refit_count if resampler else 0,
            replicate_unit=resampler.unit if resampler else 1.0,
            replicate_step=resampler.step if resampler else 1.0,
            design=design_use(self.sample) if resampler else None,
            has_last=bool(resampler),
            has_levels=bool(resampler and resampler.has_levels),
            has_free_scale=bool(resampler) and has_free_scale(full.backend),
        )

    def describe(self, workers: Workers) -> ModelPlan:
        """What the reduce needs beside the shards, for the whole game and, in a hurdle, for each part."""
        plan = (
            self._describe_part(0, workers)
            if len(self.full_models[0]) == 1
            else self._describe_parts(workers)
        )
        amount, size = self._rate_sums()
        summary = plan.summary.replace(mean_response=float(amount / size)) if size > 0 else plan.summary
        return plan.model_copy(update={"summary": summary})

    def _describe_parts(self, workers: Workers) -> ModelPlan:
        fulls = self.full_models[0]
        parts = {str(full.part.name): self._describe_part(index, workers) for index, full in enumerate(fulls)}
        warnings = [
            f"In the {name} part: {text}" for name, part in parts.items() for text in part.summary.warnings
        ]
        if not all(full.dispersion for full in fulls):
            warnings.append(
                "The positive amounts are fitted exactly, so the two parts' deviances are added unscaled."
            )
        nuisance = {name: value for part in parts.values() for name, value in part.summary.nuisance.items()}
        summary = ModelSummary(rows=fulls[0].size.rows, family=self._spec.model.family, warnings=warnings)
        return ModelPlan(
            summary=summary.replace(**nuisance),
            own_players=list(range(len(self.sample.players))),
            degrees_of_freedom=np.sum([part.degrees_of_freedom for part in parts.values()], axis=0).tolist(),
            reasons=ReasonsToWithhold.of_parts({name: part.reasons for name, part in parts.items()}),
            is_paired=all(part.is_paired for part in parts.values()),
            parts=parts,
        )

    def _describe_part(self, index: int, workers: Workers) -> ModelPlan:
        spec, fulls = self._spec, [fulls[index] for fulls in self.full_models]
        full, part = fulls[0], fulls[0].part
        folds = self.folds(full)
        reasons, preparation, is_paired = ReasonsToWithhold(), Preparation(), False
        if spec.bootstrap:
            residuals, grid = self._variation(self._keys(full)[0])
            reasons = reasons_to_withhold(full, residuals, grid)
            # A grid's replicates vary as the model says, which cannot show what two runs have in common.
            is_paired = self.sample.unit_hash is not None and grid is None
        if spec.bootstrap and not folds:
            draws = [replace(self.sample, terms=terms, other_draws=()) for terms in self.sample.other_draws]
            parts = [each.part for each in fulls] + [parts_of(draw, spec.model)[index] for draw in draws]
            preparation = preparation_of(
                [each.backend for each in fulls], [each.sample for each in parts], workers
            )
        everyone = list(range(len(part.sample.players)))
        return ModelPlan(
            summary=summary_of(fulls, folds, spec.model),
            own_players=part.own_players if spec.has_zero_predictors else everyone,
            degrees_of_freedom=full.degrees_of_freedom,
            reasons=reasons,
            preparation=preparation,
            is_paired=is_paired,
        )


def _units_among(units: ResamplingUnits, rows: int, part: Part) -> ResamplingUnits:
    return units.of_rows(part.rows, rows)


def _fold_units(units_of: UnitsOf, count: int, piece: tuple[Part, Fold]) -> FoldUnits:
    return FoldUnits(piece[1], units_of(piece[0]), count)


def _observations(units_of: UnitsOf, count: int, piece: FittedModel) -> Observations:
    units = units_of(piece.part).for_model(piece.backend, count)
    return Observations(piece.backend, Sampling.of(piece.part.sample), units, count)
