"""The analysis of a model: from a config to a job, and from its shards to a Result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import pandas as pd

from shapdist.analysis.analysed import Analysed, InMemory, Scope
from shapdist.analysis.fingerprint import Fingerprinter, is_of_first_release
from shapdist.analysis.footprint import footprint_of
from shapdist.analysis.model_result import model_result
from shapdist.analysis.naming import header_of
from shapdist.analysis.placing import Site
from shapdist.analysis.prepared import Prepared
from shapdist.analysis.reducing import FinishedGame, subsets_of
from shapdist.analysis.routing import Router
from shapdist.config.data_spec import data_spec
from shapdist.config.game_spec import game_spec
from shapdist.config.schema import Config
from shapdist.config.wording import listed, naming_segment, quoted
from shapdist.data.prepare.samples import prepare_samples
from shapdist.data.sample import Sample
from shapdist.decisions.predicting import predictor_of
from shapdist.engine.local import OwnThreads
from shapdist.errors import InputError
from shapdist.games.building import Game
from shapdist.games.job import Read
from shapdist.games.resampling import has_room_in_full
from shapdist.games.subsets import SubsetJob, choose_method
from shapdist.model.gram import has_control_variate
from shapdist.model.parts import NothingToExplain
from shapdist.partitions.workers import Workers
from shapdist.plan.game import FitKey
from shapdist.plan.model import ModelPlan
from shapdist.plan.run import RunPlan, SegmentPlan
from shapdist.plan.scoring import USES_RANK
from shapdist.results.manifest import Document
from shapdist.results.result import Result
from shapdist.schema.model import ModelResult
from shapdist.threads import one_blas_thread

Value = TypeVar("Value")


def _games(rows: Analysed, config: Config) -> tuple[dict[str | None, Game], list[str]]:
    """The pooled game under None, each segment's under its level, and warnings of segments that have none."""
    levels = rows.samples[0].segments
    scopes = [Scope(FitKey(segment=level), code) for code, level in enumerate(levels)]
    scopes.insert(0, Scope(FitKey(segment=None) if levels else FitKey()))
    if config.gap:
        from shapdist.analysis.gaps import gap_games

        pooled, *others = gap_games(rows, game_spec(config), config.gap, scopes)
    else:
        pooled, *others = rows.games(game_spec(config), scopes)
    if isinstance(pooled, InputError):
        raise pooled
    games: dict[str | None, Game] = {None: pooled}
    warnings = []
    for level, game in zip(levels, others, strict=True):
        if isinstance(game, NothingToExplain):
            warnings.append(f"Segment {quoted(level)} has no analysis of its own. {game}")
        elif isinstance(game, InputError):
            with naming_segment(level):
                raise game
        else:
            games[level] = game
    return games, warnings


def prepare(
    config: Config,
    frame: Any = None,
    *,
    keeps_shards: bool = False,
    workers: Workers | None = None,
    site: Site | None = None,
) -> Prepared[RunPlan]:
    """Read and check the data, fit the full models, and lay out the work.

    A caller that `keeps_shards` in memory needs room for them too. The ``workers`` are by default this
    process's threads, and the ``site`` is this process.
    """
    return Router(_of_rows, frame, workers or OwnThreads(), site or Site(), keeps_shards).prepare(config)


def _refuse_counting(measure: str, shrunk: Sequence[str]) -> None:
    """Refuse a measure that counts coefficients, if there are any such credibility terms."""
    if shrunk and measure in USES_RANK:
        raise InputError(
            f"measure: {measure} charges for each coefficient, and those of {listed(shrunk)} are shrunk, so "
            "they have no whole number. Use heldout_kl, which pays for them too, or the corrected values."
        )


def _of_rows(rows: Analysed, config: Config) -> Prepared[RunPlan]:
    _refuse_counting(config.measure, [term.name for term in rows.samples[0].terms if term.is_shrunk])
    with one_blas_thread():
        if not config.has_drivers:
            return _prepare(rows, config, *_games(rows, config), {})
        from shapdist.analysis import drivers

        samples, trimming = drivers.without_outliers(rows.samples, config)
        rows = InMemory(samples, rows.workers) if trimming else rows
        games, warnings = _games(rows, config)
        complements = drivers.complement_games(rows, games, config)
        prepared = _prepare(rows, config, games, warnings, complements)
        analysis, plots, predictions = drivers.prepare(rows, games, complements, trimming, config)
        plan = prepared.plan.model_copy(update={"drivers": analysis, "plots": plots})
        if predictions is None or isinstance(predictions, pd.DataFrame):
            return replace(prepared, plan=plan, predictions=predictions)
        return replace(prepared, plan=plan, predictions_in_parts=predictions)


def analysed_samples(config: Config, frame: Any = None) -> list[Sample]:
    """The rows that the subsets are fitted to: those that are left without the outliers."""
    samples = prepare_samples(data_spec(config), frame)
    if not config.outliers:
        return samples
    from shapdist.analysis.drivers import without_outliers

    with one_blas_thread():
        return without_outliers(samples, config)[0]


def _by_segment(rows: Analysed, calls: Mapping[str | None, Callable[[], Value]]) -> list[Value]:
    """The results of a call for each segment. An error names its segment."""
    return rows.together([naming_segment(level)(call) for level, call in calls.items()])


def _prepare(
    rows: Analysed,
    config: Config,
    games: dict[str | None, Game],
    warnings: list[str],
    complements: dict[str, Game],
) -> Prepared[RunPlan]:
    """Lay out the games' work. The ``complements`` serve only to compare their segments with."""
    samples, size = rows.samples, games[None].full_models[0][0].size
    first, players = samples[0], len(samples[0].players)
    played = [*games.values(), *complements.values()]
    fits = [(game.scorer(key), fitter) for game in played for key, fitter in game.fitters.items()]
    method = choose_method(config.method, players, [fitter.cost.seconds for _, fitter in fits])
    in_full = has_room_in_full(
        method, players, len(fits) * config.bootstrap.replicates if config.bootstrap else 0
    )
    approximate = method == "sampled" and all(has_control_variate(fitter) for _, fitter in fits)
    laid_out = rows.together(
        [partial(game.lay_out, str(index), method, approximate, in_full) for index, game in enumerate(played)]
    )
    game_plans = [game_plan for game_plan, _ in laid_out]
    work = {name: each for _, own in laid_out for name, each in own.items()}
    models = _by_segment(rows, {level: partial(game.describe, rows.workers) for level, game in games.items()})
    plan = RunPlan(
        rows=size.rows,
        players=list(first.players),
        method=method,
        subsets=len(fits) * (1 << players if method == "exact" else 66 * (players + 1)),
        warnings=[*first.warnings, *warnings],
        held_out=config.measure == "heldout_kl",
        replicates=game_spec(config).bootstrap,
        header=header_of(config, first, size.test_rows),
        segments=[
            SegmentPlan(segment=level, game=game_plan, model=model)
            for level, game_plan, model in zip(games, game_plans[: len(games)], models, strict=True)
        ],
        complements=dict(zip(complements, game_plans[len(games) :], strict=True)),
        predictor=predictor_of(samples, games[None].full_models, game_spec(config).model),
        route="partitioned" if rows.passes else "memory",
    )
    if not config.gap and (config.find or config.interactions or plan.held_out):
        from shapdist.analysis.decisions import with_decisions

        calls = {
            each.segment: partial(with_decisions, rows, config, games[each.segment], each)
            for each in plan.segments
        }
        plan = plan.model_copy(update={"segments": _by_segment(rows, calls)})
    orders = [(scorer.order, fitter.order) for scorer, fitter in fits]
    fingerprints = Fingerprinter(samples, config, game_plans, orders, rows.identity)
    footprint = footprint_of(config, first, len(samples), method, fits)
    return Prepared(SubsetJob(game_plans, work), plan, fingerprints, footprint, passes=rows.passes)


def todays_fingerprint(config: Config, stored: str, facts: Document) -> str:
    """A stored run's fingerprint as this release would give it, if the config's data are still the run's."""
    if not is_of_first_release(stored):
        return stored
    fingerprinter = prepare(config).fingerprints
    assert isinstance(fingerprinter, Fingerprinter)
    return fingerprinter().run if fingerprinter.of_first_release(facts) == stored else stored


def _result_of(game: FinishedGame, plan: ModelPlan, config: Config) -> ModelResult:
    if not plan.gap:
        return model_result(game, plan, config.measure, config.bootstrap, find=config.find)
    from shapdist.analysis.gap_result import gap_result

    return gap_result(game, plan, config.bootstrap)


def reduce(config: Config, plan: RunPlan, read: Read, predictions: pd.DataFrame | None) -> Result:
    """The result of a plan whose shards can all be read."""
    if plan.held_out != (config.measure == "heldout_kl"):
        raise InputError(
            f"measure: {config.measure} needs other fits than this run has stored, since heldout_kl fits the "
            "training rows alone. Change measure in the config, and run it again."
        )
    for model in (plan.segments[0].model, *plan.segments[0].model.parts.values()):
        _refuse_counting(config.measure, list(model.summary.variances or ()))
    bootstrap = config.bootstrap
    if bootstrap and plan.replicates != game_spec(config).bootstrap:
        raise InputError(
            "This run has not stored those replicates. Set bootstrap in the config, and run it again."
        )
    games = {each.segment: FinishedGame(each.game, read) for each in plan.segments}
    with one_blas_thread():
        whole, *segments = (_result_of(games[each.segment], each.model, config) for each in plan.segments)
    record = whole.replace(
        **plan.header.given(),
        warnings=plan.warnings + whole.warnings,
        segments=dict(zip(list(games)[1:], segments, strict=True)) or None,
    )
    complements = {level: FinishedGame(game, read) for level, game in plan.complements.items()}
    subsets = subsets_of([*games.values(), *complements.values()])
    if plan.drivers:
        from shapdist.analysis.driver_result import with_drivers

        record = with_drivers(record, plan.drivers, plan.plots, games, complements, config.correction)
    return Result(record, subsets, predictions, plan.predictor)
