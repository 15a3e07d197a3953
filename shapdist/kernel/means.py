"""Weighted sums of fitted means. They are the walk's own sweeps, with the mean in the place of the loss."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types

from shapdist.families.catalog import single_family
from shapdist.families.links import LINKS, logistic
from shapdist.families.means import MeanFamily
from shapdist.jit.decorators import callback
from shapdist.kernel import layout
from shapdist.kernel.compiling import digest_with
from shapdist.kernel.design import RowTable
from shapdist.kernel.lanes import DOUBLE_LANES, align_stack, integers, intrinsic, shift, splat, vectors
from shapdist.kernel.layout import TILE
from shapdist.kernel.losses import SIGNATURE
from shapdist.kernel.passes import Passes
from shapdist.kernel.tracing import Traced
from shapdist.kernel.workspace import Workspace, address

_VERSION = digest_with("means")
# Merging costs about a sweep, and a call from Python about as much as so many rows do.
_LEAST_BATCHES, _LEAST_ROWS = 8, 2**16


def mean_and_slope(family: MeanFamily, link: str, eta: Any, nuisance: Any) -> tuple[Any, Any]:
    """The response's mean at a linear predictor, and its derivative. The kernel traces it."""
    if family.is_truncated:
        # The score is linear in the count, and is 0 where the count equals its mean.
        _, at_one, _, information = family.loss(1.0, eta, nuisance)
        fall = at_one - family.loss(2.0, eta, nuisance)[1]
        return 1 + at_one / fall, information / fall
    scale = "identity" if link in ("identity", "log", "sqrt") else family.scale
    t, rate, _ = LINKS[link].to_scale[scale](eta)
    if scale == "identity":
        return t, rate
    mean, slope = (np.exp(t),) * 2 if scale == "log" else logistic(t)[1:]
    return mean, slope * rate


@intrinsic(prefer_literal=True)
def _traced(typing: Any, name: Any, eta: Any, nuisance: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        align_stack(builder)
        family_name, link = name.literal_value.split("__")
        family, at = single_family(family_name), Traced(builder, values[1])
        assert isinstance(family, MeanFamily)
        found = mean_and_slope(family, link, at, Traced(builder, values[2]))
        return context.make_tuple(builder, signature.return_type, [at.like(each).value for each in found])

    return types.UniTuple(DOUBLE_LANES, 2)(name, eta, nuisance), generate


_compiled: dict[str, Any] = {}
_compiling = threading.Lock()


def _mean_address(family: str, link: str) -> int:
    """The address of a function like that of `loss_address`, whose loss is the mean."""
    name = f"{family}__{link}"

    def tile(
        rows: int, in_full: int, y: Any, weights: Any, settings: Any, etas: Any, curvatures: Any, losses: Any
    ) -> None:
        total, nuisance, partners = splat(0.0), splat(settings[0]), integers(settings)[1]
        for i in range(rows):
            mean, slope = _traced(name, vectors(etas)[i], nuisance)
            factor = splat(weights[i])
            if partners:
                partner = shift(vectors(partners), np.int64(y[i]))
                factor *= partner[0]
                partner[0] = mean
            vectors(losses)[i], vectors(etas)[i] = factor * mean, factor * slope
            vectors(curvatures)[i] = factor
            total += factor * mean
        vectors(losses)[TILE] = total

    with _compiling:
        if name not in _compiled:
            _compiled[name] = callback(tile, SIGNATURE, f"mean__{name}", _VERSION)
    return _compiled[name].address


@dataclass(frozen=True)
class MeanPasses(Passes):
    """Passes whose "loss" is the sum of the rows' weights times their means.

    Attributes
    ----------
    partners : for a product of two models' means, a vector for each row, whose position is the row's
        response. A sweep multiplies each mean by it, and leaves that mean in its place.
    """

    partners: np.ndarray | None = None

    def workspace(self, table: RowTable, members: np.ndarray, slots: int = 1) -> Workspace:
        space = Workspace(self.design, table, self.design.active_sets(members), slots)
        settings = np.array([self.model.nuisance, 0.0])
        settings.view(np.int64)[1] = 0 if self.partners is None else address(self.partners)
        space.set(loss=_mean_address(self.model.family_name, self.model.link), settings=settings)
        return space

    def merged(self, table: RowTable, members: np.ndarray) -> RowTable:
        """The table with the rows merged that none of those subsets can tell apart, where that pays."""
        union = np.broadcast_to(members.any(axis=(0, 1)), (1, *members.shape[1:]))
        if not self.design.radices[self.design.active_sets(union)[0, 0] @ self.design.needs > 0].all():
            return table
        space = self.workspace(table, union)
        space.allow_merging(has_classes=False, tables=1)
        space.run(layout.MERGE)
        return space.merged_table()

    def totals(self, table: RowTable, members: np.ndarray, betas: np.ndarray) -> np.ndarray:
        """Each subset's sum, as (batches, lanes). The halves of a subtree have fewer and fewer rows."""
        if len(members) >= _LEAST_BATCHES and len(members) * len(table) >= _LEAST_ROWS:
            table, half = self.merged(table, members), len(members) // 2
            halves = slice(half), slice(half, None)
            return np.concatenate([self.totals(table, members[each], betas[each]) for each in halves])
        # Of the sweeps that add up the losses, only this one leaves out the gradient.
        return self.bucket_sums(table, np.zeros(len(table), np.uint16), 1, members, betas, False)[0][..., 0]
