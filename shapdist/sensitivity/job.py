"""The game of conditional variances, cut into shards of base rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.stats import qmc

from shapdist.errors import InputError
from shapdist.games.job import Read, Shard
from shapdist.sensitivity.estimators import Estimator, pooled
from shapdist.sensitivity.model import Model

TABLE = "effects"
SCRAMBLINGS = 4
SOBOL_BITS = 30
# A shard's points take at most 16 MB, unless one base row takes more.
SHARD_CELLS = 2**21
SHARD_SECONDS = 20
# Even a small job fills the cores, and loses little when it is killed.
MIN_SHARDS = 16
MAX_SHARDS = 2**20
# The guess at one evaluation of a model that is vectorised NumPy.
VECTORISED_SECONDS = 5e-8


@dataclass(frozen=True)
class EffectsJob:
    """``rows`` base rows, a power of two, in four independent scramblings of a Sobol sequence."""

    model: Model
    estimator: Estimator
    rows: int
    seed: int
    evaluation_seconds: float | None

    def __post_init__(self) -> None:
        if self.rows > self.shard_rows * MAX_SHARDS:
            raise InputError(
                f"n: {self.rows:,} base rows take {self.evaluations:,} evaluations of the model, in more than"
                f" {MAX_SHARDS:,} shards. Lower n."
            )

    @property
    def evaluations(self) -> int:
        return self.rows * self.estimator.points_per_row

    @property
    def shard_rows(self) -> int:
        """A power of two, so that all shards are of one size."""
        most = min(self.rows / MIN_SHARDS, SHARD_CELLS / self._row_cells, SHARD_SECONDS / self._row_seconds)
        return 1 << max(int(most).bit_length() - 1, 0)

    @property
    def memory_bytes(self) -> int:
        """What one shard holds at its peak, apart from the model's own needs."""
        return 5 * 8 * self.shard_rows * self._row_cells

    @property
    def _row_cells(self) -> int:
        return self.estimator.points_per_row * self.estimator.d

    @property
    def _row_seconds(self) -> float:
        each = (self.evaluation_seconds or VECTORISED_SECONDS) + self.estimator.joint.seconds_per_point()
        return self.estimator.points_per_row * each

    def plan(self, read: Read, rounds_done: int) -> Sequence[Shard]:
        if rounds_done:
            return []
        rows = self.shard_rows
        size, seconds = rows * self.estimator.points_per_row, rows * self._row_seconds
        return [Shard(TABLE, _name(*spec), size, seconds, spec) for spec in _bounds(self.rows, rows)]

    def evaluate(self, shard: Shard) -> pa.Table:
        scrambling, start = shard.spec
        uniform = self._uniform(scrambling, start)
        points = self.estimator.points(uniform, np.random.default_rng([self.seed, scrambling, start, 1]))
        outputs = self.model(points.reshape(-1, self.estimator.d)).reshape(points.shape[:2])
        # Squares that overflow are reported once, when the shards are reduced.
        with np.errstate(over="ignore", invalid="ignore"):
            return pa.table(self.estimator.terms(outputs, uniform))

    def _uniform(self, scrambling: int, start: int) -> np.ndarray:
        rng = np.random.default_rng([self.seed, scrambling])
        sobol = qmc.Sobol(self.estimator.blocks * self.estimator.d, bits=SOBOL_BITS, rng=rng)
        if start:
            sobol.fast_forward(start)
        # Half a step keeps the points off 0, whose quantile may be infinite.
        return sobol.random(self.shard_rows) + 0.5 ** (SOBOL_BITS + 1)


def read_terms(read: Read, rows: int, shard_rows: int) -> np.ndarray:
    """Each scrambling's estimates of the 3d + 1 terms."""
    tables = [read(TABLE, _name(*spec)) for spec in _bounds(rows, shard_rows)]
    whole, shape = pa.concat_tables(tables), (SCRAMBLINGS, -1, len(tables[0]))
    return pooled({name: whole[name].to_numpy().reshape(shape) for name in whole.column_names})


def _bounds(rows: int, shard_rows: int) -> list[tuple[int, int]]:
    """Each shard's scrambling, and its first row there."""
    starts = range(0, rows // SCRAMBLINGS, shard_rows)
    return [(scrambling, start) for scrambling in range(SCRAMBLINGS) for start in starts]


def _name(scrambling: int, start: int) -> str:
    return f"{scrambling}-{start:08d}"
