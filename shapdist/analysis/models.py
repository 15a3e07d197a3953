"""The analysis of a model: from a config to a job, and from its shards to a Result."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shapdist.analysis.fingerprint import Fingerprinter, is_of_first_release
from shapdist.analysis.footprint import footprint_of, refuse_if_too_large
from shapdist.analysis.model_result import model_result
from shapdist.analysis.naming import header_of
from shapdist.analysis.prepared import Prepared
from shapdist.analysis.reducing import FinishedGame, subsets_of
from shapdist.config.data_spec import data_spec
from shapdist.config.game_spec import game_spec
from shapdist.config.schema import Config
from shapdist.config.wording import quoted
from shapdist.data.prepare.samples import prepare_samples
from shapdist.data.sample import Sample
from shapdist.errors import InputError
from shapdist.games.building import Game
from shapdist.games.job import Read
from shapdist.games.resampling import has_room_in_full
from shapdist.games.subsets import SubsetJob, Work, choose_method
from shapdist.model.gram import has_approximation
from shapdist.model.parts import NothingToExplain
from shapdist.partitions.workers import Threads, WhereFaster, Workers
from shapdist.plan.game import FitKey
from shapdist.plan.run import RunPlan, SegmentPlan
from shapdist.results.manifest import Document
from shapdist.results.result import Result
from shapdist.threads import one_blas_thread


def _games(samples: list[Sample], config: Config) -> tuple[dict[str | None, Game], list[str]]:
    """The pooled game under None, each segment's under its level, and warnings of segments that have none."""
    first, spec = samples[0], game_spec(config)
    games: dict[str | None, Game] = {
        None: Game(samples, spec, FitKey(segment=None) if first.segments else FitKey())
    }
    warnings = []
    for code, level in enumerate(first.segments):
        rows = np.flatnonzero(first.segment == code)
        try:
            games[level] = Game([sample.take(rows) for sample in samples], spec, FitKey(segment=level))
        except NothingToExplain as error:
            warnings.append(f"Segment {quoted(level)} has no analysis of its own. {error}")
        except InputError as error:
            raise type(error)(f"In segment {quoted(level)}: {error}") from error
    return games, warnings


def prepare(
    config: Config, frame: Any = None, *, keeps_shards: bool = False, workers: Workers | None = None
) -> Prepared[RunPlan]:
    """Read and check the data, fit the full models, and lay out the work.

    A caller that `keeps_shards` in memory needs room for them too. The ``workers`` are by default this
    process's threads.
    """
    check = partial(refuse_if_too_large, config, keeps_shards=keeps_shards)
    workers = WhereFaster(workers or Threads())
    samples = prepare_samples(data_spec(config), frame, check, workers)
    with one_blas_thread():
        if not (config.scores or config.inference or config.outliers or config.predictions or config.by):
            return _prepare(samples, config, *_games(samples, config), {})
        from shapdist.analysis import drivers

        samples, trimming = drivers.without_outliers(samples, config)
        games, warnings = _games(samples, config)
        complements = drivers.complement_games(samples, games, config)
        prepared = _prepare(samples, config, games, warnings, complements)
        analysis, plots, predictions = drivers.prepare(samples, games, complements, trimming, config)
        plan = prepared.plan.model_copy(update={"drivers": analysis, "plots": plots})
        return replace(prepared, plan=plan, predictions=predictions)


def analysed_samples(config: Config, frame: Any = None) -> list[Sample]:
    """The rows that the subsets are fitted to: those that are left without the outliers."""
    samples = prepare_samples(data_spec(config), frame)
    if not config.outliers:
        return samples
    from shapdist.analysis.drivers import without_outliers

    with one_blas_thread():
        return without_outliers(samples, config)[0]


def _prepare(
    samples: list[Sample],
    config: Config,
    games: dict[str | None, Game],
    warnings: list[str],
    complements: dict[str, Game],
) -> Prepared[RunPlan]:
    """Lay out the games' work. The ``complements`` serve only to compare their segments with."""
    first, players = samples[0], len(samples[0].players)
    played = [*games.values(), *complements.values()]
    fits = [(game.scorer(key), fitter) for game in played for key, fitter in game.fitters.items()]
    method = choose_method(config.method, players, [fitter.cost.seconds for _, fitter in fits])
    in_full = has_room_in_full(
        method, players, len(fits) * config.bootstrap.replicates if config.bootstrap else 0
    )
    approximate = method == "sampled" and all(has_approximation(fitter) for _, fitter in fits)
    work: dict[str, Work] = {}
    game_plans = []
    for index, game in enumerate(played):
        game_plan, own = game.lay_out(str(index), method, approximate, in_full)
        game_plans.append(game_plan)
        work |= own
    plan = RunPlan(
        rows=first.rows,
        players=list(first.players),
        method=method,
        subsets=len(fits) * (1 << players if method == "exact" else 66 * (players + 1)),
        warnings=[*first.warnings, *warnings],
        held_out=config.measure == "heldout_kl",
        replicates=game_spec(config).bootstrap,
        header=header_of(config, first),
        segments=[
            SegmentPlan(segment=level, game=game_plan, model=game.describe())
            for (level, game), game_plan in zip(games.items(), game_plans[: len(games)], strict=True)
        ],
        complements=dict(zip(complements, game_plans[len(games) :], strict=True)),
    )
    orders = [(scorer.order, fitter.order) for scorer, fitter in fits]
    fingerprints = Fingerprinter(samples, config, game_plans, orders)
    footprint = footprint_of(config, first, len(samples), method, fits)
    return Prepared(SubsetJob(game_plans, work), plan, fingerprints, footprint)


def todays_fingerprint(config: Config, stored: str, facts: Document) -> str:
    """A stored run's fingerprint as this release would give it, if the config's data are still the run's."""
    if not is_of_first_release(stored):
        return stored
    fingerprinter = prepare(config).fingerprints
    assert isinstance(fingerprinter, Fingerprinter)
    return fingerprinter().run if fingerprinter.of_first_release(facts) == stored else stored


def reduce(config: Config, plan: RunPlan, read: Read, predictions: pd.DataFrame | None) -> Result:
    """The result of a plan whose shards can all be read."""
    if plan.held_out != (config.measure == "heldout_kl"):
        raise InputError(
            f"measure: {config.measure} needs other fits than this run has stored, since heldout_kl fits the "
            "training rows alone. Change measure in the config, and run it again."
        )
    bootstrap = config.bootstrap
    if bootstrap and plan.replicates != game_spec(config).bootstrap:
        raise InputError(
            "This run has not stored those replicates. Set bootstrap in the config, and run it again."
        )
    games = {each.segment: FinishedGame(each.game, read) for each in plan.segments}
    with one_blas_thread():
        whole, *segments = (
            model_result(games[each.segment], each.model, config.measure, bootstrap) for each in plan.segments
        )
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
    return Result(record, subsets, predictions)
