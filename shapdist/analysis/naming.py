"""The keys of a result that say which model was fitted, and to which rows."""

from collections.abc import Mapping, Sequence

from shapdist.analysis.pairing import feeds_of
from shapdist.config.schema import Config
from shapdist.data.sample import Sample
from shapdist.schema.specification import HeldOutSplit, ModelHeader, Specification


def specification_of(config: Config) -> Specification:
    """What the config alone says of the model. A key that it does not use is None."""
    return Specification(
        response=config.response,
        controls=config.controls or None,
        event_term=config.event,
        entry=config.entry,
        strata=config.strata,
        ties=config.ties if config.event else None,
        exposure=config.exposure,
        offset=config.offset,
        weights=config.weights,
        frequency=config.frequency,
        sampling_weights=config.sampling_weights,
        sampling_strata=config.sampling_strata,
        replicate_weights=config.replicate_weights.described if config.replicate_weights else None,
        cluster=config.cluster,
        id=config.id,
        trials=config.trials,
        holdout=_held_out_split(config),
        filter=config.filter,
        missing=None if config.missing in ("drop", "error") else config.missing,
        by=config.by,
        interaction_terms=[":".join(players) for players in config.interactions] or None,
        stacked_over=list(config.stack.over) if config.stack else None,
        terms=named_terms(config.predictors or {}),
    )


def named_terms(players: Mapping[str, Sequence[str]]) -> dict[str, list[str]] | None:
    """The terms of each player but those that are named for their one term."""
    return {name: list(terms) for name, terms in players.items() if list(terms) != [name]} or None


def _held_out_split(config: Config) -> HeldOutSplit | None:
    if config.measure != "heldout_kl":
        return None
    rebase = config.holdout.rebase or None
    if config.holdout.column:
        return HeldOutSplit(column=config.holdout.column, rebase=rebase)
    return HeldOutSplit(folds=config.holdout.folds, rebase=rebase)


def header_of(config: Config, sample: Sample, test_rows: int) -> ModelHeader:
    """The specification, with the sample's labels and its counts of rows."""
    specification = specification_of(config).replace(
        terms=named_terms(sample.player_terms), controls=list(sample.control_terms) or None
    )
    if config.gap:
        groups = " less ".join(sample.sides[::-1])
        specification = specification.replace(gap_in=f"{config.gap.between} ({groups}), {config.gap.kind}")
    return ModelHeader(
        **specification.given(),
        labels=sample.labels or None,
        rows_read=sample.rows_read,
        rows_filtered=sample.rows_filtered,
        rows_dropped=sample.rows_dropped,
        rows_test=None if sample.test is None else test_rows,
        feeds=feeds_of(sample) if config.id else None,
    )
