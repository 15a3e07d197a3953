"""Preparing a driver analysis: all that is known of it once the full models are fitted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from shapdist.analysis.analysed import Analysed, Scope
from shapdist.config.driver_spec import DriverSpec, driver_spec
from shapdist.config.game_spec import game_spec
from shapdist.config.schema import Config
from shapdist.data.sample import Sample
from shapdist.drivers.findings import Findings
from shapdist.drivers.heldout import held_out_predictions
from shapdist.drivers.outliers import Trimming, trimmed
from shapdist.drivers.points import MOST_POINTS
from shapdist.drivers.predictions import frame_of, mean_over, predictions_of
from shapdist.drivers.segments import CoefficientPairs, compare_segments
from shapdist.games.building import Game
from shapdist.model.fitted import FittedModel
from shapdist.model.nuisance import full_model
from shapdist.model.parts import NothingToExplain, parts_of
from shapdist.partitions.workers import Workers
from shapdist.plan.drivers import DriverPlan, ModelPlots, ModelTables, ReportedModel, ScoredModel
from shapdist.plan.game import FitKey
from shapdist.schema.drivers import SegmentComparison
from shapdist.schema.specification import ModelHeader

T = TypeVar("T")
# The game of all rows under None, and each segment's under its level.
Games = Mapping[str | None, Game]
_NO_SEGMENTS_TEST = (
    "The segments cannot be tested against each other: some have too few rows, clusters or different "
    "responses, or all together have too many coefficients."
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


def _complements(
    samples: Sequence[Sample], games: Games, build: Callable[[str, list[Sample]], T]
) -> Iterator[tuple[str, T]]:
    """Each segment that has a game, with what ``build`` makes of its level and all other rows.

    A segment is left out where the other rows have nothing to explain.
    """
    for code, level in enumerate(samples[0].segments):
        if level in games:
            rows = np.flatnonzero(samples[0].segment != code)
            try:
                yield level, build(level, [sample.take(rows) for sample in samples])
            except NothingToExplain:
                continue


def complement_games(rows: Analysed, games: Games, config: Config) -> dict[str, Game]:
    """By segment, the game of all other rows, which its Shapley score is compared with.

    Two segments need none, since each is the other's complement.
    """
    levels = rows.samples[0].segments
    if "shapley" not in config.scores or len(levels) < 3:
        return {}
    scopes = {
        level: Scope(FitKey(segment=f"(not {level})"), code, inside=False)
        for code, level in enumerate(levels)
        if level in games
    }
    plain, found = replace(game_spec(config), bootstrap=None), {}
    for level, game in zip(scopes, rows.games(plain, list(scopes.values())), strict=True):
        if isinstance(game, Game):
            found[level] = game
        elif not isinstance(game, NothingToExplain):
            raise game
    return found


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
    """

    reported: list[tuple[ReportedModel, ModelPlots | None]]
    complements: list[ScoredModel]
    coefficients: dict[str | None, CoefficientPairs]


def _segments(
    samples: Sequence[Sample],
    games: Games,
    complements: Mapping[str, Game],
    pooled: list[Findings],
    spec: DriverSpec,
    workers: Workers,
) -> _Segments:
    """One game is analysed at a time, so that only its matrices and those of the pooled game are held."""

    def full_models(level: str, others: list[Sample]) -> list[list[FittedModel]]:
        if level in complements:
            return complements[level].full_models
        return [[full_model(part, spec.model) for part in parts_of(sample, spec.model)] for sample in others]

    found, own = _Segments([], [], {}), {}
    if not (spec.scores or spec.inference):
        return found
    for level, game in games.items():
        if level is None:
            continue
        most_points = min(MOST_POINTS, _SEGMENT_POINTS // (len(games) - 1))
        for findings, whole in zip(_findings_of(game, spec, workers), pooled, strict=True):
            found.reported.append(_reported(findings, level, most_points, spec))
            if spec.inference:
                own[level, whole.part.name] = findings.coefficients_like(whole)
    for level, models in _complements(samples, games, full_models):
        for fulls, whole in zip(zip(*models, strict=True), pooled, strict=True):
            findings, part = Findings(fulls, spec, workers), whole.part.name
            found.complements.append(_scored(findings, level))
            if spec.inference:
                pair = own[level, part], findings.coefficients_like(whole)
                found.coefficients.setdefault(part, {})[level] = pair
    return found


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


@_quietly
def prepare(
    samples: Sequence[Sample],
    games: Games,
    complements: Mapping[str, Game],
    trimming: Trimming | None,
    config: Config,
    workers: Workers,
) -> tuple[DriverPlan, list[ModelPlots] | None, pd.DataFrame | None]:
    """Analyse the full models. Return the plan, the plots of each of its models, and the predictions."""
    spec, game = driver_spec(config), games[None]
    pooled = _findings_of(game, spec, workers)
    reported = [_reported(findings, None, MOST_POINTS, spec) for findings in pooled]
    segments = _segments(samples, games, complements, pooled, spec, workers)
    models = [model for model, _ in reported]
    if config.by:
        models = [
            _with_comparison(model, compare_segments(fulls, segments.coefficients.get(model.part, {}), spec))
            for model, fulls in zip(models, zip(*game.full_models, strict=True), strict=True)
        ]
    plan = DriverPlan(
        keys=ModelHeader(
            rows_outliers=int((~trimming.kept).sum()) if trimming else None,
            correction=None if spec.correction == "none" else spec.correction,
        ),
        models=models + [model for model, _ in segments.reported],
        complements=segments.complements,
    )
    plots = [each for _, each in reported + segments.reported if each]
    predictions = None
    if spec.predictions and spec.folds:
        predictions = held_out_predictions(samples, game, spec.model, spec.folds)
    elif spec.predictions:
        predictions = _predictions(samples, pooled, trimming)
    return plan, plots or None, predictions
