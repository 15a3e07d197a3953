"""What one pass over a table computes at given coefficients. It takes no step, and knows of no fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapdist.families.model import Model
from shapdist.kernel import layout
from shapdist.kernel.design import Design, RowTable
from shapdist.kernel.lanes import LANES, aligned
from shapdist.kernel.losses import loss_address
from shapdist.kernel.rounding import Probes, measure_rounding
from shapdist.kernel.sharing import Products, shared_sums
from shapdist.kernel.sums import has_products_by_pairs, linear_predictors, products_by_pairs
from shapdist.kernel.workspace import Workspace


@dataclass(frozen=True)
class Passes:
    """The passes of one design under one family and link, over any table of its columns.

    ``members`` is (batches, lanes, players), and ``betas`` is (batches, coefficients, lanes).

    Attributes
    ----------
    mean : the response's mean, towards which a barrier draws it.
    """

    design: Design
    model: Model
    mean: float

    def workspace(self, table: RowTable, members: np.ndarray, slots: int = 1) -> Workspace:
        """Memory whose sweeps give those subsets' loss, gradient and Hessian, for whoever drives them."""
        model = self.model
        space = Workspace(self.design, table, self.design.active_sets(members), slots)
        space.set(
            loss=loss_address(model.family_name, model.link, model.predictor_count),
            settings=np.array([model.nuisance, 0.0, self.mean]),
        )
        return space

    def losses(self, table: RowTable, members: np.ndarray, betas: np.ndarray) -> np.ndarray:
        """Each subset's loss, as (batches, lanes)."""
        return self.workspace(table, members).sweep(betas, layout.GRADIENT)

    def sums(
        self,
        table: RowTable,
        members: np.ndarray,
        betas: np.ndarray,
        mode: int,
        settings: np.ndarray | None = None,
    ) -> np.ndarray:
        """One batch's `Workspace.sums_at`, as (sums, lanes). Where all lanes are alike, it gives only one."""
        space = self.workspace(table, members)
        if settings is not None:
            space.set(settings=settings)
        are_alike = (members == members[:, :1]).all() and (betas == betas[:, :1]).all()
        if are_alike and (products := self.products(table, members, all_cores=False)):
            return shared_sums([space], betas, mode, products)[:, None]
        return space.sums_at(betas, mode, slice(1 if are_alike else None))

    def products(self, table: RowTable, members: np.ndarray, all_cores: bool) -> Products | None:
        """For a batch of the full model alone, any way to its Hessian that is faster than a sweep."""
        if (
            self.model.follow_up is None
            and members.all()
            and members.size
            and has_products_by_pairs(self.design, table)
        ):
            return partial(products_by_pairs, self.design, table, all_cores=all_cores)
        return None

    def gradients(
        self,
        table: RowTable,
        batches: Sequence[tuple[np.ndarray, np.ndarray]],
        probes: Probes | None,
        tolerance: float,
    ) -> Iterator[np.ndarray]:
        """The loss and gradient of each batch of members and coefficients, as (1 + coefficients, lanes).

        With ``probes``, they are in single precision where this table's part of a deviance stays right to
        twice the ``tolerance``.
        """
        rounding = probes and measure_rounding(self, table, probes)
        for members, betas in batches:
            space = self.workspace(table, members)
            if rounding:
                rounding.allow(space, tolerance)
            yield space.sums_at(betas, layout.GRADIENT, slice(None))

    def bucket_sums(
        self,
        table: RowTable,
        buckets: np.ndarray,
        count: int,
        members: np.ndarray,
        betas: np.ndarray,
        with_scores: bool,
    ) -> tuple[np.ndarray, ...]:
        """Sweep a table whose rows are in ``count`` buckets. Each result starts with (batches, lanes).

        They are the losses by bucket; the scores by equation and bucket, if asked for; and over all rows, the
        sums of the squared scores and of the second derivatives in the first linear predictor.
        """
        equations = self.model.equation_count
        size = count * (1 + equations if with_scores else 1) + 2
        space, output = self.workspace(table, members), aligned(len(betas), size)
        space.set(buckets=np.resize(buckets, layout.STRIDE) if len(buckets) < layout.STRIDE else buckets)
        space.set(bucket_count=count, equation_count=equations, bucket_scores=with_scores)
        space.set(output=output, output_size=size)
        space.sweep(betas, layout.BUCKETS)
        sums = output.swapaxes(1, 2)
        scores = sums[..., count:-2].reshape(len(betas), LANES, -1, count)
        return sums[..., :count], scores, sums[..., -2], sums[..., -1]

    def predictors(self, table: RowTable, beta: np.ndarray) -> np.ndarray:
        """One model's linear predictors, as (linear predictors, rows)."""
        return linear_predictors(self.design, table, beta)

    def derivatives(self, table: RowTable, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's scores, (linear predictors, rows), and its second derivative in the first of them."""
        model = self.model
        with np.errstate(all="ignore"):
            _, scores, triangle = model.family.row_loss(
                model.link, table.response, list(self.predictors(table, beta)), model.nuisance
            )
        return np.array(scores) * table.weights, triangle[0] * table.weights
