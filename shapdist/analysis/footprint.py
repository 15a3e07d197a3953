"""The memory that a model's analysis takes. `benchmarks/memory.py` holds these figures against real runs."""

import math
from collections.abc import Sequence

from shapdist.config.schema import Config
from shapdist.data.sample import Sample
from shapdist.engine.memory import Footprint, check_room
from shapdist.errors import InputError
from shapdist.families.catalog import family_of
from shapdist.games.resampling import ORDERINGS_A_SHARD, has_room_in_full, subsets_on_orderings
from shapdist.games.subsets import choose_method, shard_count
from shapdist.inference.buckets import MOST_BUCKETS
from shapdist.model.fitter import Fitter, Scorer

# Over all models. More would take many hours, and store hundreds of thousands of shards.
MAX_REPLICATES = 50_000_000
# The least that a fitted model holds, whatever its rows.
_MODEL_BYTES = 15_000
# A subset's mask, deviance, rank and status, and each label such as its segment.
_SUBSET_BYTES, _LABEL_BYTES = 15, 4
_RESAMPLED_IN_A_SHARD = 2**9


def refuse_if_too_large(
    config: Config, sample: Sample, imputations: int, row_bytes: int, *, keeps_shards: bool
) -> None:
    """Judge an analysis by the least that it can need, before any time goes into preparing it."""
    models = _models(config, sample, imputations)
    if config.bootstrap and (total := models * config.bootstrap.replicates) > MAX_REPLICATES:
        raise InputError(
            f"bootstrap: the segments, imputations, parts and folds make {models:,} models, which have "
            f"{total:,} replicates together, and the limit is {MAX_REPLICATES:,}. Ask for fewer replicates, "
            "segments or imputations, or set bootstrap: false."
        )
    least = footprint_of(
        config, sample, imputations, choose_method(config.method, len(sample.players), [math.inf]), []
    )
    later = least.shards + least.reduce if keeps_shards else least.reduce
    # Each segment and each fold has its own copy of its rows.
    splits, folds = 2 if sample.segments else 1, _folds(config)
    copies = splits - 1 + (splits * folds if folds > 1 else 0)
    held = sample.rows * imputations * (16 + copies * (row_bytes + 24))
    held += models * _MODEL_BYTES
    fewer = "Use fewer rows, or fewer segments, imputations or folds, each of which holds rows of its own."
    check_room(held + later, fewer if held > later else least.advice)


def footprint_of(
    config: Config, sample: Sample, imputations: int, method: str, fits: Sequence[tuple[Scorer, Fitter]]
) -> Footprint:
    """The memory of an analysis. Without the ``fits``, it leaves out what depends on their columns."""
    players, models = len(sample.players), len(fits) or _models(config, sample, imputations)
    added, is_imputed = _added(config), imputations > 1
    subsets = 2**players if method == "exact" else subsets_on_orderings(method, players, False)
    labels = [bool(sample.segments), is_imputed, added > 1].count(True)
    table = models * subsets * (_SUBSET_BYTES + labels * _LABEL_BYTES)
    # The reduce holds every subset's value. Several fits are summed and scored in three more such arrays.
    values = 8 * subsets * (4 if is_imputed or added > 1 else 1)

    draws = buckets = stored = resampling = intervals = 0
    if config.bootstrap:
        replicates, refit = config.bootstrap.replicates, config.bootstrap.refit
        units = _units(sample)
        buckets = min(units, MOST_BUCKETS)
        # The latest two sets of draws are kept, and a segment with fewer buckets has its own.
        of_segment = units // max(len(sample.segments), 1)
        draws = 4 * replicates * (buckets + of_segment if of_segment < buckets else buckets)
        # Under `id` they are taken from the draws of all buckets.
        draws += 4 * replicates * MOST_BUCKETS if config.id else 0
        if has_room_in_full(method, players, models * replicates):
            resampled, in_shard = subsets, min(subsets, _RESAMPLED_IN_A_SHARD)
        else:
            resampled = subsets_on_orderings(method, players, bool(config.groups))
            in_shard = ORDERINGS_A_SHARD * (players + 1)
        stored = models * replicates * (resampled * (12 if refit else 4) + 64)
        resampling = in_shard * (16 * replicates + 32 * buckets)
        # The reduce first holds a few copies of the replicates, and then one beside all pairs of players.
        copies = resampled * (30 + 12 * (added - 1) + (16 if is_imputed else 0) + (24 if refit else 0))
        intervals = replicates * max(copies, 12 * resampled + 10 * players**2)

    fitting = max((_fitting_bytes(*fit, method, buckets) for fit in fits), default=0)
    advice = {
        table + values: "Use method: sampled, or join predictors into fewer players.",
        stored + intervals: "Ask for fewer replicates, or set bootstrap: false.",
        fitting: "Merge levels, or leave out one of the widest terms.",
    }
    return Footprint(
        process=draws,
        thread=fitting + resampling,
        shards=table + stored,
        reduce=max(values, intervals),
        advice=advice[max(advice)],
    )


def _units(sample: Sample) -> int:
    """About how many rows or clusters the bootstrap draws from."""
    for codes in (sample.cluster, sample.stacked_from):
        if codes is not None:
            return int(codes.max()) + 1
    return math.ceil(sample.weights.observations)


def _folds(config: Config) -> int:
    return config.holdout.folds if config.measure == "heldout_kl" and not config.holdout.column else 1


def _added(config: Config) -> int:
    """The parts and folds whose deviances are added."""
    return max(len(family_of(config.family).part_names), 1) * _folds(config)


def _models(config: Config, sample: Sample, imputations: int) -> int:
    return (1 + len(sample.segments)) * imputations * _added(config)


def _fitting_bytes(scorer: Scorer, fitter: Fitter, method: str, buckets: int) -> int:
    """What one thread takes for a shard: the fitter's memory, the buckets' scores, and its table."""
    players, cost = len(fitter.order), scorer.cost
    subsets = 2**players // shard_count(players, fitter.cost) if method == "exact" else 0
    return cost.working_bytes + 16 * cost.coefficients * buckets + 2 * _SUBSET_BYTES * subsets
