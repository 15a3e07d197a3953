"""A check on a run: some of its subsets, fitted again by statsmodels."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from shapdist.analysis import dense, dense_cox, models, routes, sparse
from shapdist.config.model_spec import fold_spec, model_spec
from shapdist.config.schema import Config
from shapdist.config.sensitivity import SensitivityConfig
from shapdist.config.wording import counted, listed
from shapdist.data.sample import Sample, Term
from shapdist.errors import InputError
from shapdist.families.catalog import family_of
from shapdist.model.folds import fold_shares
from shapdist.model.heldout import hold_out
from shapdist.model.nuisance import full_model
from shapdist.model.parts import Part, parts_of, with_penalty
from shapdist.results.result import Result
from shapdist.schema.model import ModelResult, ModelSummary

# A run's R² is right to 1e-8. The rest is room for statsmodels' own error.
TOLERANCE = 1e-7
# statsmodels holds about eight copies of a matrix, and its time grows with the square of the columns.
_MOST_CELLS, _MOST_COLUMNS = 60_000_000, 1500
_LABELS = ("segment", "imputation", "part", "fold")
_CHANGED = "The data have changed since this run{}. Give the data that it read, or run it again."


@dataclass(frozen=True)
class Verification:
    """What the refits showed.

    Attributes
    ----------
    checked : how many fits were compared.
    largest, worst : the largest difference in deviance over the null deviance, and the fit that has it.
    unchecked : how many of the chosen fits could not be compared, by the reason.
    """

    checked: int
    largest: float
    worst: str
    unchecked: dict[str, int]

    @property
    def passed(self) -> bool:
        return self.checked > 0 and self.largest <= TOLERANCE

    def __str__(self) -> str:
        lines = [f"Not verified: {counted(count, 'fit')}, as {why}." for why, count in self.unchecked.items()]
        if not self.checked:
            return "\n".join([*lines, "No fit could be verified."])
        verdict = "They agree." if self.passed else f"That is above {TOLERANCE:g}, in {self.worst}."
        found = f"Refitted {counted(self.checked, 'subset')} with statsmodels."
        return "\n".join([f"{found} The largest difference in R² is {self.largest:.1e}. {verdict}", *lines])


class _Unverifiable(Exception):
    """Why statsmodels has no deviance to set beside a stored one."""


class _Refitter:
    """The refits of one segment, imputation, part and fold."""

    def __init__(self, part: Part, test: np.ndarray | None, config: Config) -> None:
        self.part, self._test, self._observed = part, test, config.saturated == "observed"
        self._rebases = config.holdout.rebase
        null = self._refit([])
        if not (null.converged and null.deviance > 0):
            raise _Unverifiable("statsmodels could not fit the null model")
        self.null_deviance = null.deviance
        # A Cox model's R² is of the deviance for each event.
        self._unit = float(part.evidence().sum()) if part.model.follow_up else null.deviance

    def _refit(self, terms: list[Term]) -> dense.Refit:
        found = self._fit(terms)
        if self._test is None or not self._rebases:
            return found
        return dense.rebased(self.part.model, found, self._test, self._observed)

    def _fit(self, terms: list[Term]) -> dense.Refit:
        model, factors = self.part.model, sparse.many_levelled(terms, self.part.model)
        terms = [term for term in terms if not any(term is factor for factor in factors)]
        if any(term.is_shrunk for term in terms):
            raise _Unverifiable("statsmodels lacks what a credibility term needs in this family")
        rows, width = self.part.sample.rows, dense.width_of(terms) * max(self.part.model.classes - 1, 1)
        if rows * width > _MOST_CELLS or width > _MOST_COLUMNS:
            raise _Unverifiable("the dense matrix is too large for statsmodels")
        basis = dense.basis_of(terms, rows)
        unseen = _Unverifiable("statsmodels cannot predict a level that the training rows lack")
        if factors:
            matrix = sparse.Matrix.of(basis, factors, model.penalty.ridges if model.penalty else {})
            if self._test is not None and not matrix.predicts_all(self._test < 1):
                raise unseen
            return sparse.refit(model, matrix, self._test)
        if self._test is not None and np.linalg.matrix_rank(basis[self._test < 1]) < basis.shape[1]:
            raise unseen
        if model.follow_up:
            return dense_cox.refit(model, basis, self._test)
        return dense.refit(model, basis, self._test, self._observed)

    def difference(self, players: set[int], deviance: float, status: str) -> float:
        at_limit = status in ("separated", "boundary")
        if at_limit and self._test is not None:
            raise _Unverifiable("statsmodels cannot predict a level that the training rows separate")
        found = self._refit([term for term in self.part.sample.terms if players.issuperset(term.players)])
        excess = (found.deviance - deviance) / self._unit
        # Any fit in range bounds the deviance from above, so a lower one counts even if it has not converged.
        may_fall_short = at_limit or not found.converged
        is_apart = excess > TOLERANCE / 10 or (self._test is not None and excess < -TOLERANCE)
        if not np.isfinite(excess) or (may_fall_short and is_apart):
            raise _Unverifiable("statsmodels did not converge, which is usual at a limit of the means' range")
        return abs(excess)


class _StoredSubset(NamedTuple):
    players: set[int]
    deviance: float
    status: str


def _players_in(mask: int | bytes) -> set[int]:
    bits = int.from_bytes(mask, "little") if isinstance(mask, bytes) else int(mask)
    return {bit for bit in range(bits.bit_length()) if bits >> bit & 1}


def _chosen(subsets: pd.DataFrame, players: int, count: int, seed: int) -> pd.DataFrame:
    """The pooled full models, which read every cell of the data, and then subsets at random."""
    full = (1 << players) - 1
    is_full = subsets["mask"] == (full.to_bytes(-(-players // 8), "little") if players > 63 else full)
    if "segment" in subsets:
        is_full &= subsets["segment"].isna()
    names = [name for name in ("mask", *_LABELS) if name in subsets]
    # A sampled run stores a subset again for each ordering that reaches it.
    drawn = np.random.default_rng(seed).choice(
        len(subsets), min(len(subsets), 4 * count + 1000), replace=False
    )
    first = subsets[is_full].drop_duplicates(["part"] if "part" in subsets else ["mask"])
    return pd.concat([first, subsets.iloc[drawn]]).drop_duplicates(names).head(count)


def _with_estimates(part: Part, stated: ModelSummary, config: Config) -> Part:
    """The part at the estimates of a run in partitions, whose last digits rows in memory do not repeat."""
    has_folds = config.measure == "heldout_kl" and not config.holdout.column
    if has_folds and any(term.variance == 0 for term in part.sample.terms):
        raise _Unverifiable("a run in partitions does not keep the variances that each fold estimated")
    variances = {} if has_folds else stated.variances or {}
    terms = tuple(
        replace(term, variance=variances.get(term.name, term.variance)) for term in part.sample.terms
    )
    model = replace(part.model, nuisance=next(iter(stated.nuisance.values()), part.model.nuisance))
    return replace(part, model=model, sample=replace(part.sample, terms=terms))


def _refitter(sample: Sample, part: Part, stated: ModelSummary, fold: int, config: Config) -> _Refitter:
    """The refitter of a part of the sample, with all that the run estimated once and then held."""
    if config.route == "partitioned":
        part = _with_estimates(part, stated, config)
    if part.model.family.nuisance or any(term.is_shrunk for term in part.sample.terms):
        part = full_model(part, model_spec(config)).part
    test = fold_shares(sample, fold_spec(config))[fold] if config.measure == "heldout_kl" else None
    test = test if test is None or part.rows is None else test[part.rows]
    if test is not None and part.model.penalty:
        part = with_penalty(part, hold_out(part, test, model_spec(config)).trained.model.penalty)
    return _Refitter(part, test, config)


def _differences(config: Config, result: Result, count: int) -> Iterator[tuple[float, str] | str]:
    """For each chosen fit, its difference and its description, or the reason why it has none."""
    samples, record = models.analysed_samples(config, None), result.record
    assert isinstance(record, ModelResult)
    assert record.rows is not None
    segments = record.segments or {}
    if (samples[0].rows, list(samples[0].players)) != (record.rows, record.players):
        now = f": it had {counted(record.rows)} of {listed(record.players)}, and there are now"
        raise InputError(_CHANGED.format(f"{now} {counted(samples[0].rows)} of {listed(samples[0].players)}"))
    by_fit: dict[tuple, list[_StoredSubset]] = {}
    subsets = result.subsets
    if "segment" in subsets:
        # Scores by segment also store fits of all the rows outside a segment.
        subsets = subsets[subsets["segment"].isna() | subsets["segment"].isin(list(segments))]
    for row in _chosen(subsets, len(record.players), count, config.seed).to_dict("records"):
        labels = tuple(None if pd.isna(row.get(key)) else row[key] for key in _LABELS)
        by_fit.setdefault(labels, []).append(
            _StoredSubset(_players_in(row["mask"]), row["deviance"], row["status"])
        )

    for labels, rows in by_fit.items():
        segment, imputation, name, fold = labels
        sample, stated = samples[(imputation or 0) % len(samples)], record
        if segment is not None:
            if segment not in sample.segments:
                raise InputError(_CHANGED.format(f": there is no segment {listed([segment])}"))
            sample = sample.take(np.flatnonzero(sample.segment == sample.segments.index(segment)))
            stated = segments[segment]
        part = next(part for part in parts_of(sample, model_spec(config)) if part.name == name)
        stated_part = stated.parts[name] if stated.parts and name else stated
        where = "".join(
            f", {key} {label}" for key, label in zip(_LABELS, labels, strict=True) if label is not None
        )
        try:
            refitter = _refitter(sample, part, stated_part, fold or 0, config)
        except _Unverifiable as reason:
            yield from [str(reason)] * len(rows)
            continue
        # A result states the null deviance only of all its folds and imputations together.
        null = stated_part.null_deviance
        assert null is not None
        of_null = abs(null / refitter.null_deviance - 1) if fold is None and imputation is None else 0.0
        for players, deviance, status in rows:
            held = listed(record.players[player] for player in sorted(players)) or "no player"
            try:
                own = refitter.difference(players, deviance, status)
                yield max((own, f"the model with {held}{where}"), (of_null, f"the null model{where}"))
            except _Unverifiable as reason:
                yield str(reason)


def verify(
    config: Config | SensitivityConfig, result: Result, count: int = 20, fingerprint: str | None = None
) -> Verification:
    """Refit ``count`` of a result's subsets on the config's data.

    It checks the fits. The reading of the data, the folds and any estimated nuisance parameter or variance
    are the run's own. The run's ``fingerprint`` tells changed data from a wrong fit.
    """
    if isinstance(config, SensitivityConfig):
        raise InputError("A sensitivity analysis fits no subsets, so there is nothing to verify.")
    if config.gap and family_of(config.family).part_names:
        raise InputError("A hurdle's gap stores no deviance of each part to check. Verify a run without gap.")
    if count < 1:
        raise InputError("count must be 1 or more.")
    if lake := routes.lake_of(config, None):
        routes.check_room_for(lake, "verify refits with all rows in memory. Verify a run on fewer files.")
        config = routes.as_partitioned(config)
    found = list(_differences(config, result, count))
    compared = [item for item in found if not isinstance(item, str)]
    reasons = Counter(item for item in found if isinstance(item, str))
    verification = Verification(len(compared), *max(compared, default=(0.0, "")), dict(reasons))
    # Changed data can also look like a fit that statsmodels fell short of.
    is_in_doubt = reasons or not verification.passed
    if is_in_doubt and fingerprint and models.prepare(config).fingerprints().run != fingerprint:
        raise InputError(_CHANGED.format(", or another release of shapdist made it"))
    return verification
