"""Digests of all that a model's shards depend on, which are the same on every processor."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xxhash

from shapdist.chunks import chunks
from shapdist.config.schema import Config
from shapdist.data.sample import Sample, Term
from shapdist.engine.fingerprints import Fingerprints
from shapdist.plan.game import GROUPED, REFITS, REPLICATES, GamePlan
from shapdist.results.manifest import Document

# Raise it when a shard's numbers or bounds change their meaning, so that no run resumes from older shards.
SHARDS_VERSION = 2
_MODEL_KEYS = {"family", "power", "theta", "saturated", "seed"}
# The fields of a sample on which no subset's fit depends.
_NOT_FITTED = {
    "groups",
    "labels",
    "player_terms",
    "control_terms",
    "warnings",
    "rows_read",
    "rows_filtered",
    "rows_dropped",
    "position",
    "other_draws",
    "encoder",
    "trimming_inflation",
    "unit_hash",
    "missing_shares",
}
# Arithmetic and roots are exact to the last bit everywhere. These are not.
_INEXACT = re.compile(r"\b(log|log1p|exp)\s*\(|\*\*|\^")
_BASIS = re.compile(r"\b(bs|cr|poly|te)\s*\(")
# Rounding errors move a checksum by about 2^-52, and so change its rounded value once in 10,000 columns.
_CHECKSUM_STEP = 2.0**-38
_FIRST_RELEASE_FIELDS = {
    Sample: "players terms response classes exposure offset trials weights frequency sampling_weights "
    "cluster stacked_from segment segments test groups",
    Term: "name players values columns codes levels part along",
}


def versioned_digest(described: object) -> str:
    """The fingerprint of JSON values and arrays."""
    return f"{SHARDS_VERSION}-{_digest(described)}"


def is_of_first_release(fingerprint: str) -> bool:
    return "-" not in fingerprint


@dataclass(frozen=True)
class Fingerprinter:
    """Calling it gives the fingerprints of a model's run and of its shards.

    Attributes
    ----------
    orders : for each fit, the order of the players in its scorer and in its fitter.
    lake : where the ``samples`` are only some of a lake's rows, what tells those rows from any others.
    """

    samples: Sequence[Sample]
    config: Config
    game_plans: Sequence[GamePlan]
    orders: list[tuple[list[int], list[int]]]
    lake: str | None = None

    def __call__(self) -> Fingerprints:
        # The games share their method, their groups and their kind of replicates.
        game, bootstrap = self.game_plans[0], self.config.bootstrap
        fits = [fit for game_plan in self.game_plans for fit in game_plan.fits]
        is_sampled = game.method == "sampled"
        tables = list(dict.fromkeys(table for game_plan in self.game_plans for table in game_plan.tables))
        tolerance = game.tolerance if is_sampled else None
        layout: list[object] = [game.method, tolerance, tables, [fit.shards for fit in fits]]
        samples = [portable(sample, vars(self.config)) for sample in self.samples]
        if self.lake:
            layout.append(self.lake)
        hashes = [] if self.samples[0].unit_hash is None else [self.samples[0].unit_hash]
        if self.config.measure == "heldout_kl":
            # The folds go by them too.
            layout += hashes
        fitted = versioned_digest([self._model_keys(), layout, self.orders, samples])
        shards = {f"{table}/*": fitted for table in tables}

        # Groups count only where orderings are drawn that keep them together, and never by their names.
        partition = list(game.groups.values())
        if is_sampled and partition:
            shards |= {f"{table}/*-{GROUPED}-*": versioned_digest([fitted, partition]) for table in tables}
        if bootstrap:
            orderings = None if game.replicates_in_full else partition
            counts = [fit.replicate_shards for fit in fits]
            resampled = versioned_digest([fitted, bootstrap.replicates, orderings, counts, *hashes])
            shards[f"{REPLICATES}/*"] = resampled
            if bootstrap.refit:
                shards[f"{REFITS}/*"] = versioned_digest([resampled, [fit.refit_shards for fit in fits]])
        return Fingerprints(versioned_digest([shards, game.groups]), shards)

    def of_first_release(self, facts: Document) -> str:
        """What release 0.1.0 gave for these rows, in a run with those facts."""
        game_plans = [game["ledger"] for game in facts["games"]] + list(facts["rests"].values())
        fits = [fit for game_plan in game_plans for fit in game_plan["fits"]]
        tolerance = self.config.tolerance if facts["method"] == "sampled" else None
        is_approximated = any(fit["approximation_seconds"] for fit in fits)
        layout = [
            [facts["method"], tolerance, is_approximated, game_plans[0]["replicates_in_full"]],
            [order for order, _ in self.orders],
            *(
                [fit["shards"], fit["replicate_shards"], fit["refit_shards"], order]
                for fit, (_, order) in zip(fits, self.orders, strict=False)
            ),
        ]

        def fields(value: Sample | Term) -> dict[str, object]:
            own = _columns(value) if isinstance(value, Sample) else vars(value)
            return {name: own[name] for name in _FIRST_RELEASE_FIELDS[type(value)].split()}

        samples = [fields(each) | {"terms": list(map(fields, each.terms))} for each in self.samples]
        bootstrap = self.config.bootstrap
        keys = self._model_keys() | {"bootstrap": bootstrap and [bootstrap.replicates, bootstrap.refit]}
        return _digest([1, keys, layout, samples])

    def _model_keys(self) -> dict[str, object]:
        config = self.config
        return config.model_dump(include=_MODEL_KEYS | ({"ties"} if config.event else set())) | {
            **({"rebase": True} if config.holdout.rebase else {}),
            **({"gap": config.gap.kind} if config.gap else {}),
            "link": config.link_name,
            "holdout": config.holdout.folds if config.measure == "heldout_kl" else None,
        }


def _columns(sample: Sample) -> dict[str, object]:
    """The sample's fields, with each kind of weights under its key in the config."""
    weights = sample.weights
    kinds = {
        "weights": weights.precision,
        "frequency": weights.frequency,
        "sampling_weights": weights.sampling,
    }
    absent = ["event", "entry", "strata"] * (sample.event is None) + ["side", "sides"] * (sample.side is None)
    design = {"design": vars(sample.design)} if sample.design else {}
    return (
        {name: field for name, field in vars(sample).items() if name not in (*absent, "design")}
        | kinds
        | design
    )


def portable(sample: Sample, keys: Mapping[str, object]) -> dict[str, object]:
    """The sample's fields, without the bits that vary with the processor.

    ``keys`` gives the terms from which fields such as the response and the offset were computed.
    """
    fields = {name: field for name, field in _columns(sample).items() if name not in _NOT_FITTED}
    for name, field in fields.items():
        if isinstance(field, np.ndarray) and _INEXACT.search(str(keys.get(name))):
            fields[name] = [keys[name], _checksum(field)]
    return fields | {"terms": list(map(_portable_term, sample.terms))}


def _portable_term(term: Term) -> object:
    if len(term.players) > 1:
        # An interaction follows from its members, which are terms too.
        return [term.name, term.players, term.part]
    # A basis follows from its name and the numbers that it is built on.
    numbers = term.values if term.along is None else (term.along,)
    # A given variance is in the name.
    fields = {name: field for name, field in vars(term).items() if name != "variance"}
    if _INEXACT.search(term.name) or (term.along is None and _BASIS.search(term.name)):
        return fields | {"values": list(map(_checksum, numbers)), "levels": None, "along": None}
    return fields | {"values": numbers, "along": None}


def _checksum(values: np.ndarray) -> object:
    """A randomly weighted sum of the values' magnitudes, rounded.

    Rounding each value would not do: among a million, some would lie on the edge of a step. The sum changes
    when one of n values moves by 6e-12 √n of its own size, or of the column's median size if that is larger.
    """
    if values.dtype.kind != "f":
        return values
    sizes = np.abs(values[:: len(values) // 10_000 + 1])
    sizes = sizes[sizes > 0]
    typical = float(np.median(sizes)) if len(sizes) else 1.0
    rng, total = np.random.Generator(np.random.PCG64(0)), 0.0
    for rows in chunks(len(values)):
        # On this scale, a huge value does not hide a change in the others.
        magnitudes = np.arcsinh(np.nan_to_num(values[rows]) / typical)
        weights = rng.random(len(magnitudes)) - 0.5
        total += float(((weights + np.sign(weights)) * magnitudes).sum())
    return [round(total / math.sqrt(len(values)) / _CHECKSUM_STEP), round(math.log(typical) * 2**32)]


def _digest(described: object) -> str:
    digest = xxhash.xxh3_128()

    def encode(array: np.ndarray) -> object:
        digest.update(np.ascontiguousarray(array).view(np.uint8).data)
        return [array.dtype.str, len(array)]

    digest.update(json.dumps(described, default=encode).encode())
    return digest.hexdigest()
