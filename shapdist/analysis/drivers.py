"""Preparing a driver analysis: all that is known of it once the full models are fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from shapdist.analysis.analysed import Analysed, Scope
from shapdist.config.driver_spec import DriverSpec, driver_spec
from shapdist.config.game_spec import GameSpec, game_spec
from shapdist.config.schema import Config
from shapdist.data.sample import Sample
from shapdist.drivers.estimates import Estimates
from shapdist.drivers.findings import Findings
from shapdist.drivers.heldout import held_out_predictions
from shapdist.drivers.heterogeneity import effects_by_segment
from shapdist.drivers.in_parts import PredictionsInParts, held_out_parts, in_sample_parts
from shapdist.drivers.model import Parameter
from shapdist.drivers.outliers import Trimming, trimmed
from shapdist.drivers.points import MOST_POINTS
from shapdist.drivers.predictions import frame_of, mean_over, predictions_of
from shapdist.drivers.segments import CoefficientPairs, compare_segments
from shapdist.games.building import Game
from shapdist.model.parts import NothingToExplain
from shapdist.partitions.workers import Workers
from shapdist.plan.drivers import DriverPlan, ModelPlots, ModelTables, ReportedModel, ScoredModel
from shapdist.plan.game import FitKey
from shapdist.schema.drivers import SegmentComparison
from shapdist.schema.specification import ModelHeader

Predictions: TypeAlias = pd.DataFrame | PredictionsInParts
# The game of all rows under None, and each segment's under its level.
Games = Mapping[str | None, Game]
_NO_SEGMENTS_TEST = (
    "The segments cannot be tested against each other: some have too few rows, clusters or different "
    "responses, all together have too many coefficients, or a credibility term has a variance in each."
)
# What all segments' residual plots share.
_SEGMENT_POINTS = 10 * MOST_POINTS
# NaN stands for a number that does not exist, and becomes null.
_quietly = np.errstate(all="ignore")


@_quietly
def without_outliers(samples: list[Sample], config: Config) -> tuple[list[Sample], Trimming | None]:
    """The samples without their outliers, and what the trimming started from; None if none is asked for."""
    if not config.outliers:
        return samples, None
    sample, trimming = trimmed(samples[0], driver_spec(config))
    return [sample], trimming


def _games_outside(rows: Analysed, spec: GameSpec, levels: Sequence[str]) -> dict[str, Game]:
    """For each of those segments, the game of all other rows, unless these have nothing to explain."""
    codes = {level: code for code, level in enumerate(rows.samples[0].segments)}
    scopes = [Scope(FitKey(segment=f"(not {level})"), codes[level], inside=False) for level in levels]
    found = {}
    for level, game in zip(levels, rows.games(spec, scopes), strict=True):
        if isinstance(game, Game):
            found[level] = game
        elif not isinstance(game, NothingToExplain):
            raise game
    return found


def complement_games(rows: Analysed, games: Games, config: Config) -> dict[str, Game]:
    """By segment, the game of all other rows, which its Shapley score is compared with.

    Two segments need none, since each is the other's complement.
    """
    levels = rows.samples[0].segments
    if "shapley" not in config.scores or len(levels) < 3:
        return {}
    plain = replace(game_spec(config), bootstrap=None)
    return _games_outside(rows, plain, [level for level in levels if level in games])


def _findings_of(game: Game, spec: DriverSpec, workers: Workers) -> list[Findings]:
    """The findings of each of a game's parts."""
    return [
        Findings(fulls, spec, workers, game.folds(fulls[0])) for fulls in zip(*game.full_models, strict=True)
    ]


def _scored(findings: Findings, segment: str | None) -> ScoredModel:
    """A score without meaning is refused in the model of all rows, and only left out of a segment's."""
    return ScoredModel(
        segment=segment,
        part=findings.part.name,
        players=findings.players,
        observations=findings.observations,
        scores=findings.scores(strict=segment is None),
    )


def _reported(
    findings: Findings, segment: str | None, most_points: int, spec: DriverSpec
) -> tuple[ReportedModel, ModelPlots | None]:
    """All that the result shows of one model. It has plots only with inference."""
    scored = _scored(findings, segment)
    tables, plots = findings.inference(most_points) if spec.inference else (ModelTables(), None)
    return ReportedModel(**dict(scored), keys=tables, warnings=findings.warnings), plots


@dataclass(frozen=True)
class _Segments:
    """The models of the segments and of their complements.

    Attributes
    ----------
    coefficients : by part and segment, the segment's and its complement's, in the pooled model's columns.
    effects : by part and segment, the segment's own, as they are compared with the other segments'.
    """

    reported: list[tuple[ReportedModel, ModelPlots | None]]
    complements: list[ScoredModel]
    coefficients: dict[str | None, CoefficientPairs]
    effects: dict[str | None, dict[str, Estimates[Parameter]]]


def _segments(
    rows: Analysed, games: Games, complements: Mapping[str, Game], pooled: list[Findings], config: Config
) -> _Segments:
    """Few segments are analysed at a time, so that only their matrices and the pooled game's are held."""
    spec, plain = driver_spec(config), replace(game_spec(config), bootstrap=None, folds=None)
    most_points = min(MOST_POINTS, _SEGMENT_POINTS // max(len(games) - 1, 1))

    @_quietly
    def of_segment(level: str) -> _Segments:
        found, own = _Segments([], [], {}, {}), _findings_of(games[level], spec, rows.workers)
        found.reported.extend(_reported(findings, level, most_points, spec) for findings in own)
        others = complements.get(level) or _games_outside(rows, plain, [level]).get(level)
        if others is None:
            return found
        for first, fulls, whole in zip(own, zip(*others.full_models, strict=True), pooled, strict=True):
            second = Findings(fulls, spec, rows.workers)
            found.complements.append(_scored(second, level))
            if spec.inference:
                inside, outside = first.coefficients_like(whole), second.coefficients_like(whole)
                pair = first.against_the_rest(inside), second.against_the_rest(outside)
                found.coefficients[whole.part.name] = {level: pair}
                found.effects[whole.part.name] = {level: first.among_the_segments(inside)}
        return found

    joined = _Segments([], [], {}, {})
    levels = [level for level in games if level is not None] if spec.scores or spec.inference else []
    for found in rows.together([partial(of_segment, level) for level in levels]):
        joined.reported.extend(found.reported)
        joined.complements.extend(found.complements)
        for part, pairs in found.coefficients.items():
            joined.coefficients.setdefault(part, {}).update(pairs)
            joined.effects.setdefault(part, {}).update(found.effects[part])
    return joined


def _with_comparison(model: ReportedModel, comparison: SegmentComparison) -> ReportedModel:
    keys = model.keys.model_copy(update={"comparison": comparison})
    warnings = [_NO_SEGMENTS_TEST] if comparison.test.p is None else []
    return model.model_copy(update={"keys": keys, "warnings": model.warnings + warnings})


def _predictions(samples: Sequence[Sample], parts: list[Findings], trimming: Trimming | None) -> pd.DataFrame:
    """The table of the pooled model's predictions, averaged over the imputations."""
    samples, firsts = ([trimming.sample], trimming.fulls) if trimming else (samples, None)
    kept = trimming.kept if trimming else np.ones(samples[0].rows, bool)
    means = mean_over(
        predictions_of(sample, [part.fits[index] for part in parts], firsts, kept)
        for index, sample in enumerate(samples)
    )
    return frame_of(samples[0], means, kept)


def _any_predictions(
    rows: Analysed, game: Game, pooled: list[Findings], trimming: Trimming | None, spec: DriverSpec
) -> Predictions:
    fulls = game.full_models[0]
    if not fulls[0].has_all_rows:
        if spec.folds:
            return held_out_parts(fulls, [game.folds(full) for full in fulls])
        return in_sample_parts([findings.fits[0] for findings in pooled])
    # A filter can leave so few of a lake's rows that the game holds them all.
    samples = [game.sample] if rows.passes else rows.samples
    if spec.folds:
        return held_out_predictions(samples, game, spec.model, spec.folds)
    return _predictions(samples, pooled, trimming)


@_quietly
def prepare(
    rows: Analysed, games: Games, complements: Mapping[str, Game], trimming: Trimming | None, config: Config
) -> tuple[DriverPlan, list[ModelPlots] | None, Predictions | None]:
    """Analyse the full models. Return the plan, the plots of each of its models, and the predictions."""
    spec, game = driver_spec(config), games[None]
    pooled = _findings_of(game, spec, rows.workers)
    reported = [_reported(findings, None, MOST_POINTS, spec) for findings in pooled]
    segments = _segments(rows, games, complements, pooled, config)
    models = [model for model, _ in reported]
    if config.by:
        for index, fulls in enumerate(zip(*game.full_models, strict=True)):
            own = [
                games[level].full_models[0][index] if level in games else None
                for level in game.sample.segments
            ]
            pairs = segments.coefficients.get(models[index].part, {})
            comparison = compare_segments(fulls, pairs, spec, own)
            if effects := segments.effects.get(models[index].part):
                comparison = comparison.replace(players=effects_by_segment(effects, pooled[index].fits[0]))
            models[index] = _with_comparison(models[index], comparison)
    plan = DriverPlan(
        keys=ModelHeader(
            rows_outliers=int((~trimming.kept).sum()) if trimming else None,
            correction=None if spec.correction == "none" else spec.correction,
        ),
        models=models + [model for model, _ in segments.reported],
        complements=segments.complements,
    )
    plots = [each for _, each in reported + segments.reported if each]
    predictions = _any_predictions(rows, game, pooled, trimming, spec) if spec.predictions else None
    return plan, plots or None, predictions
