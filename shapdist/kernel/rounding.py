"""When a sweep may work in single precision: its error is measured on the data, beside double precision."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shapdist.kernel import layout, single
from shapdist.kernel.design import RowTable
from shapdist.kernel.lanes import LANES, aligned
from shapdist.kernel.losses import loss_address
from shapdist.kernel.workspace import Workspace, address

if TYPE_CHECKING:
    from shapdist.kernel.passes import Passes

# A deviance's standard error may be this share of a fit's tolerance. Twice the tolerance is 9 such errors.
_SHARE_OF_TOLERANCE = 0.22
# The error is measured on all rows of a short table, and on one in sixteen of a long one.
_MEASURED_ROWS, _LONGEST_STEP = 2**14, 16
# Each model is swept at several nudges of its intercept, which give it the same bias and other noise. A short
# table has the most, as its error is near the limit and must be known well.
_NUDGE, _LEAST_NUDGES, _MOST_NUDGES, _NUDGED_ROWS = 0.01, 4, 12, 2**17
# A dither spans some 10,000 singles near a linear predictor of 4, and its cube is negligible.
_DITHER = 2.0**-9
# With more coefficients, handing their sums on would cost what single precision saves.
_MOST_COLUMNS = 3 * single.SUMMED_ROWS
_LEAST_BATCHES, _LEAST_WORK = 4, 2**17
# A finer tolerance than this is for the sake of the coefficients, and not only of the deviance.
ROUGH_TOLERANCE = 1e-9


@cache
def _random_numbers() -> tuple[np.ndarray, np.ndarray]:
    """The dithers, and the bits that round the data. Any run of those spreads evenly over their range."""
    dithers = np.random.default_rng(0).uniform(-_DITHER, _DITHER, single.DITHER_COUNT + layout.TILE)
    shares = np.arange(single.JITTER_COUNT + layout.TILE) * (math.sqrt(5) - 1) / 2 % 1
    return dithers.astype(np.float32), (shares * 2**single.LOST_BITS).astype(np.int64)


@dataclass(frozen=True)
class Rounding:
    """What single precision does to the loss of one model's subsets, on any table of such rows.

    Attributes
    ----------
    intercept : its place among the coefficients.
    spreads : by coefficient, its column's root mean square; 0 where it is fixed.
    level : what is taken off the intercept, and as a factor off the response, to keep both small.
    reach : 1 plus the sum of the squared terms of the linear predictor, where the error was measured.
    bias : the loss's bias over the sum of the weights w, and over that of |w y|. The larger result counts.
    noise : likewise, its variance over the sums of their squares.
    """

    family: str
    link: str
    intercept: int
    spreads: np.ndarray
    level: float
    reach: float = 1.0
    bias: tuple[float, float] = (0.0, 0.0)
    noise: tuple[float, float] = (1e-100, 0.0)

    def allow(self, space: Workspace, tolerance: float) -> None:
        """Let a workspace sweep in single precision wherever deviances stay right to twice ``tolerance``."""
        cells, numbers = (space.vectors(name).shape[1] for name in ("effects", "standardised"))
        # A vector of doubles has room for two of singles.
        memory = aligned(cells + (numbers + 1) // 2 + layout.TILE // LANES)
        effects = address(memory)
        fields = np.empty(single.LIMIT + 1, np.int64)
        fields[: single.LEVEL] = (
            loss_address(self.family, self.link, 1, single=True),
            *map(address, (*_random_numbers(), self.spreads)),
            *(effects + 4 * LANES * cells * index for index in range(3)),
            self.intercept,
            0,
        )
        limit = _SHARE_OF_TOLERANCE * tolerance / 2
        fields.view(float)[single.LEVEL :] = self.level, self.reach, *self.bias, *self.noise, limit
        space.set(single_sweep=single.sweep_address(), single=fields)
        space.given["single_memory"] = memory


class Probes(NamedTuple):
    """Where the error is measured: between two models' coefficients. ``spreads`` are as in `Rounding`."""

    players: int
    null: np.ndarray
    full: np.ndarray
    spreads: np.ndarray


def is_worth_measuring(batches: int, rows: int, tolerance: float) -> bool:
    """Whether so many batches may gain more from single precision than measuring its error costs."""
    return batches >= _LEAST_BATCHES and batches * rows >= _LEAST_WORK and tolerance >= ROUGH_TOLERANCE


def measure_rounding(passes: "Passes", table: RowTable, probes: Probes) -> Rounding | None:
    """Compare both precisions on eight models from the null model to the full one.

    Returns None for a model or a table that single precision does not serve.
    """
    model, (players, null, full, spreads) = passes.model, probes
    if model.classes or model.follow_up is not None or model.is_bounded or not model.is_unitless:
        return None
    if len(table) < single.LEAST_ROWS or passes.design.columns > _MOST_COLUMNS:
        return None
    # Such a family's loss changes only by a constant with the response's unit.
    has_free_unit = model.link == "log" and model.mean_family.variance_power(model.nuisance) == 2
    level = math.log(passes.mean) if has_free_unit else 0.0
    intercept = passes.design.intercepts[0]
    rounding = Rounding(model.family_name, model.link, intercept, spreads, level)

    sample = table.take(slice(None, None, min(max(len(table) // _MEASURED_ROWS, 1), _LONGEST_STEP)))
    nudges = _NUDGE * np.arange(np.clip(_NUDGED_ROWS // len(sample), _LEAST_NUDGES, _MOST_NUDGES))
    betas = np.tile(null[:, None] + np.outer(full - null, np.linspace(0, 1, LANES)), (len(nudges), 1, 1))
    betas[:, intercept] += nudges[:, None]
    space = passes.workspace(sample, np.ones((len(betas), LANES, players), bool))
    exact = space.sweep(betas, layout.GRADIENT).copy()
    rounding.allow(space, np.inf)
    errors = space.sweep(betas, layout.GRADIENT) - exact
    sizes = sample.weights, sample.weights * np.abs(sample.response)
    if not (np.isfinite(errors).all() and errors.any() and sizes[1].any()):
        return None

    noise = float(errors.var(axis=0, ddof=1).mean())
    # The means keep a little of the noise, which errs on the safe side.
    bias = math.sqrt(np.square(errors.mean(axis=0)).mean())
    betas[:, intercept] -= level
    return replace(
        rounding,
        reach=1 + float((spreads**2 @ betas[0] ** 2).mean()),
        bias=(bias / sizes[0].sum(), bias / sizes[1].sum()),
        noise=(noise / (sizes[0] @ sizes[0]), noise / (sizes[1] @ sizes[1])),
    )
