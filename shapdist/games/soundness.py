"""How far the bootstrap can be trusted on a model's rows. The limits come from simulation."""

import numpy as np

from shapdist.config.wording import counted
from shapdist.data.runs import runs
from shapdist.games.full import FullModel

_LEAST_ROWS, _ROWS_A_COLUMN = 20, 3
_LEAST_CLUSTERS = 10
_LEAST_EVENTS = 10
# Normal errors make a third of the rows effective, and a cluster's sum is taken to be normal.
_EFFECTIVE_SHARE = 1 / 3


def effective_rows(full: FullModel) -> float:
    """How many equal rows would spread the squared scores as evenly: few, for rare or heavy responses."""
    solver, frequency = full.solver, full.part.sample.frequency
    second = fourth = 0.0
    for rows in runs(len(solver.rows)):
        squares = (solver.slopes(solver.rows.take(rows))[0] / solver.null_deviance) ** 2
        counts = 1.0 if frequency is None else frequency[rows]
        second, fourth = second + np.sum(squares / counts), fourth + np.sum(squares * squares / counts**3)
    return float(second * second / fourth) if fourth > 0 else 1.0


def _clusters(full: FullModel) -> float:
    cluster = full.part.sample.cluster
    return np.inf if cluster is None else int(np.count_nonzero(np.bincount(cluster)))


def spread_degrees(full: FullModel, effective: float) -> float:
    """The degrees of freedom with which the replicates' spread is itself known."""
    return float(max(min(effective, _EFFECTIVE_SHARE * _clusters(full)), 4))


def _events(full: FullModel) -> float:
    """The observations that are off the response's commoner edge, such as the policies with a claim."""
    part, support = full.part, full.part.model.family.support
    if support not in ("non_negative", "proportion", "from_one"):
        return np.inf
    y, frequency, trials = part.model.response, part.sample.frequency, part.sample.trials
    counts = (1.0 if frequency is None else frequency) * (1.0 if trials is None else trials)
    if support == "proportion":
        return float(min(np.sum(counts * y), np.sum(counts * (1 - y))))
    return float(np.sum(counts * (y > (support == "from_one"))))


def leaves_noise(full: FullModel) -> bool:
    """Whether the residuals can stand for the errors at all, if only to correct for chance gains."""
    solver = full.solver
    return bool(
        solver.full.deviance[0, 0] > 1e-7 * solver.null_deviance
        and full.part.observations >= 1.5 * solver.rank
    )


def doubts_about(full: FullModel) -> list[str]:
    """The reasons, as sentences, to give no default interval for this model."""
    solver, rows = full.solver, round(full.part.observations)
    columns = counted(solver.rank, "coefficient")
    if not leaves_noise(full):
        return ["The full model fits the rows exactly, or nearly so, which leaves no noise to resample."]
    if rows < max(_LEAST_ROWS, _ROWS_A_COLUMN * solver.rank):
        return [f"{counted(rows)} are too few for {columns}: intervals would not cover."]
    if (events := _events(full)) < max(_LEAST_EVENTS, solver.rank):
        return [f"The rarer kind of response occurs {counted(events, 'time')}, too seldom for {columns}."]
    if (clusters := _clusters(full)) < _LEAST_CLUSTERS:
        return [f"{counted(clusters, 'cluster')} are too few to resample: intervals need {_LEAST_CLUSTERS}."]
    return []
