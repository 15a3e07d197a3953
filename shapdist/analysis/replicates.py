"""Reading a game's bootstrap replicates, and attributing each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from shapdist.analysis.values import View, scoring_of
from shapdist.attribution import orderings, shapley
from shapdist.games.job import Read
from shapdist.games.ledger import FREE, GROUPED, REFITS, REPLICATES, FitRecord, Ledger, shard_name
from shapdist.games.resampling import CONSTANTS, replicate_orderings
from shapdist.games.scoring import Scoring


@dataclass(frozen=True)
class Values:
    """The values of the subsets that have replicates, as (subsets, replicates or 1).

    Attributes
    ----------
    estimate : on the data as they are; ``unpenalised``, without what AIC or BIC takes off for columns.
    by_chance : with each replicate's chance gain added, and ``biased`` with their mean. None where fit is
        held out, which gains nothing by chance.
    """

    estimate: np.ndarray
    unpenalised: np.ndarray
    replicates: np.ndarray
    by_chance: np.ndarray | None
    biased: np.ndarray | None
    deviance: np.ndarray


def _stacked(tables: list[pa.Table], column: str, order: np.ndarray | None) -> np.ndarray:
    parts = [table[column].combine_chunks() for table in tables]
    if pa.types.is_fixed_size_list(parts[0].type):
        values = np.concatenate([part.flatten().to_numpy().reshape(len(part), -1) for part in parts])
    else:
        values = np.concatenate([part.to_numpy() for part in parts])[:, None]
    return values if order is None else values[order]


def _small_sample_factor(observations: float, rank: Any) -> Any:
    """Residuals are smaller than errors by the share of the degrees of freedom that the fit has used."""
    return observations / np.maximum(observations - rank, 1)


def _read_fit(fit: FitRecord, read: Read, corrected: bool) -> dict[str, Any]:
    """A fit's scaled deviances and what replicates do to them. The first row is the null model."""
    tables = [read(REPLICATES, shard_name(fit, index)) for index in range(fit.replicate_shards)]
    constants, scoring = read(REPLICATES, shard_name(fit, CONSTANTS)), fit.constants
    order = np.argsort(_stacked(tables, "mask", None)[:, 0]) if "mask" in tables[0].column_names else None
    unit = fit.replicate_unit / fit.dispersion

    def with_null(column: str, null: Any) -> np.ndarray:
        values = _stacked(tables, column, order)
        return np.concatenate([np.broadcast_to(null, values[:1].shape), values], dtype=float)

    found = {
        "deviance": with_null("deviance", scoring.null_deviance * fit.dispersion) / fit.dispersion,
        "rank": with_null("rank", 1),
    }
    held_out = "chance" not in constants.column_names
    factor = (
        _small_sample_factor(scoring.observations, found["rank"])
        if corrected and not held_out
        else np.ones((1, 1))
    )
    if not held_out:
        found["chance"] = with_null("chance", constants["chance"].to_numpy())
        found["chance"] *= unit * factor
    if fit.refit_shards:
        refits = np.concatenate(
            [read(REFITS, shard_name(fit, index))["deviance"].to_numpy() for index in range(fit.refit_shards)]
        )
        refits = refits.reshape(len(constants), -1).T / fit.dispersion
        found["replicates"] = refits if order is None else np.concatenate([refits[:1], refits[1:][order]])
    else:
        found["replicates"] = with_null("departure", constants["departure"].to_numpy())
        found["replicates"] *= unit * np.sqrt(factor.max())
        found["replicates"] += found["deviance"]
        if not held_out:
            found["replicates"] -= found["chance"]
    found["size"] = 1 + constants["observations"].to_numpy() / scoring.observations
    if scoring.saturated_loglik is not None:
        found["saturated_loglik"] = scoring.saturated_loglik + constants["saturated_loglik"].to_numpy()
    return found


def _values_of(fits: list[FitRecord], measure: str, read: Read, corrected: bool) -> Values:
    total = _read_fit(fits[0], read, corrected)
    for fit in fits[1:]:
        for name, values in _read_fit(fit, read, corrected).items():
            total[name] = total[name] if name == "size" else total[name] + values
    scoring, deviance, rank = scoring_of(fits), total["deviance"], total["rank"][1:]

    def scored(scoring: Scoring, deviances: np.ndarray) -> np.ndarray:
        return replace(scoring, null_deviance=deviances[0]).value(measure, deviances[1:], rank)

    # Buckets differ in size, so each replicate is scaled back to the data's own number of observations.
    total["replicates"] /= total["size"]
    resampled = replace(scoring, saturated_loglik=total.get("saturated_loglik", 0.0) / total["size"])
    chance = total.get("chance")
    with np.errstate(all="ignore"):
        return Values(
            scored(scoring, deviance),
            scoring.value(measure, deviance[1:], 0),
            scored(resampled, total["replicates"]),
            None if chance is None else scoring.value(measure, deviance[1:] - chance[1:], rank),
            None if chance is None else scored(scoring, deviance - chance.mean(axis=1, keepdims=True)),
            deviance[1:],
        )


def read_values(view: View, measure: str, read: Read, corrected: bool) -> Values:
    """With several imputations, the replicates take them in turn, and so vary between them too."""
    first = _values_of(view[0], measure, read, corrected)
    if len(view) == 1:
        return first
    pooled = {name: None if values is None else values / len(view) for name, values in vars(first).items()}
    pooled["replicates"] = first.replicates
    for index, fits in enumerate(view[1:], 1):
        for name, values in vars(_values_of(fits, measure, read, corrected)).items():
            if name == "replicates":
                first.replicates[:, index :: len(view)] = values[:, index :: len(view)]
            elif values is not None:
                pooled[name] = pooled[name] + values / len(view)
    return Values(**pooled)  # type: ignore[arg-type]


class Attributor:
    """Attributes values on the subsets that have replicates: all, or those of some orderings."""

    def __init__(self, ledger: Ledger, own: list[int]) -> None:
        self._ledger, self._own = ledger, own
        self._positions = replicate_orderings(ledger)
        self.has_all = not self._positions
        self.has_conditional = self.has_all or (ledger.method == "exact" and len(own) == len(ledger.players))

    def restricted(self, values: np.ndarray) -> np.ndarray:
        """A table of all subsets, cut down to those of the part's own players."""
        everyone = len(self._own) == len(self._ledger.players)
        return values if everyone else values[shapley.unions([1 << player for player in self._own])]

    def _gains(self, values: np.ndarray, kind: str) -> np.ndarray:
        positions = self._positions[kind]
        chains = values.reshape(-1, positions.shape[1] + 1, values.shape[1])
        return orderings.gains(
            chains[: len(positions)] if kind == FREE else chains[-len(positions) :], positions
        )

    def conditional(self, values: np.ndarray) -> np.ndarray:
        if self.has_all:
            return shapley.conditional_gains(self.restricted(values))
        return orderings.gains_by_size(self._gains(values, FREE), self._positions[FREE])

    def shapley(self, values: np.ndarray) -> np.ndarray:
        if self.has_conditional:
            return self.conditional(values).mean(axis=1)
        return self._gains(values, FREE).mean(axis=0)[self._own]

    def owen(self, values: np.ndarray) -> np.ndarray:
        if self.has_all:
            return shapley.owen_values(values, list(self._ledger.groups.values()))[self._own]
        return self._gains(values, GROUPED).mean(axis=0)[self._own]
