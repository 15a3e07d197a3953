"""Where the bootstrap's default intervals are known not to cover. The limits come from simulation."""

import numpy as np

from shapdist.config.wording import counted
from shapdist.games.full import FullModel

_LEAST_ROWS, _ROWS_A_COLUMN = 25, 5
_LEAST_CLUSTERS = 20


def doubts_about(full: FullModel) -> list[str]:
    """The reasons, as sentences, to give no default interval for this model."""
    solver, sample = full.solver, full.part.sample
    rows = int(full.part.observations)
    if solver.full.deviance[0, 0] < 1e-7 * solver.null_deviance:
        return ["The full model fits every row exactly, which leaves no noise to resample."]
    if rows < max(_LEAST_ROWS, _ROWS_A_COLUMN * solver.rank):
        return [
            f"{counted(rows)} are too few for {counted(solver.rank, 'coefficient')}: intervals would not cover."
        ]
    if (
        sample.cluster is not None
        and (clusters := np.count_nonzero(np.bincount(sample.cluster))) < _LEAST_CLUSTERS
    ):
        return [f"{counted(clusters, 'cluster')} are too few to resample: intervals need {_LEAST_CLUSTERS}."]
    return []
