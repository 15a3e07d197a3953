"""The surrogate of a model with many columns, whose Hessians cost a hundred of its gradients."""

import numpy as np
from scipy import linalg, optimize

from shapdist.kernel import layout
from shapdist.kernel.solver import BatchFits, Solver
from shapdist.model.compiled.surrogate import Surrogate

_LEAST_CELLS, _MOST_COLUMNS = 100_000, 3000
# A search stops when a step gains less than this share of what there was to gain.
_START_SHARE, _STEP_SHARE = 1e-6, 1e-4


def is_wide(whole: Solver) -> bool:
    """Whether the model is wide, and regular enough for the full model's Hessian to guide every subset."""
    design, model = whole.design, whole.model
    is_regular = model.is_convex and not (model.is_bounded or whole.aliased or whole.full.outcome[0, 0])
    return is_regular and design.hessian_size > _LEAST_CELLS and design.columns <= _MOST_COLUMNS


class WideSurrogate(Surrogate):
    """It builds no Hessians. L-BFGS finds its minima, in coordinates that whiten the full model's Hessian."""

    def __init__(self, sample: Solver, whole: Solver) -> None:
        super().__init__(sample, whole)
        self._information = whole.design.unpack(whole.hessian)

    def _held(self, members: np.ndarray) -> np.ndarray:
        """Whether each lane's subset has each coefficient, as (coefficients, lanes)."""
        design = self._whole.design
        return design.active_sets(members)[0].T[design.player_set_of]

    def _roots(self, members: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each lane, the coefficients that it fits and the Cholesky factor of their information."""
        fitted = map(np.flatnonzero, self._held(members).T & (self._whole.roles.free > 0))
        return [
            (own, linalg.cholesky(self._information[np.ix_(own, own)], check_finite=False)) for own in fitted
        ]

    def _move(
        self,
        members: np.ndarray,
        roots: list[tuple[np.ndarray, np.ndarray]],
        betas: np.ndarray,
        gradient: np.ndarray | None,
        share: float,
    ) -> np.ndarray:
        """The way from ``betas`` to the surrogate's minimum. It is first tilted to any given ``gradient``."""
        ends = np.cumsum([len(own) for own, _ in roots])[:-1]

        def whitened(values: np.ndarray) -> np.ndarray:
            pairs = zip(roots, values.T, strict=True)
            return np.concatenate(
                [linalg.blas.dtrsv(root, lane[own], trans=1) for (own, root), lane in pairs]
            )

        def moved(point: np.ndarray) -> np.ndarray:
            move = np.zeros(betas.shape)
            for lane, ((own, root), part) in enumerate(zip(roots, np.split(point, ends), strict=True)):
                move[own, lane] = linalg.blas.dtrsv(root, part)
            return move

        def sums_at(move: np.ndarray) -> np.ndarray:
            return np.broadcast_to(
                self._sweep(members, betas + move, layout.GRADIENT), (1 + len(betas), len(roots))
            )

        first = sums_at(np.zeros(betas.shape))
        tilt = 0.0 if gradient is None else gradient - first[1:]
        slope = whitened(first[1:] + tilt)
        # In this unit the first step, whose length is 1, is Newton's.
        unit = float(np.linalg.norm(slope)) or 1.0

        def loss_and_slope(point: np.ndarray) -> tuple[float, np.ndarray]:
            move = moved(point * unit)
            sums = sums_at(move) if point.any() else first
            return ((sums[0] - first[0]).sum() + (move * tilt).sum()) / unit**2, whitened(
                sums[1:] + tilt
            ) / unit

        options = {"ftol": share, "gtol": 0, "maxiter": 100, "maxls": 4}
        found = optimize.minimize(loss_and_slope, 0 * slope, jac=True, method="L-BFGS-B", options=options)
        # Where the gain is lost in rounding, no search succeeds.
        return moved(found.x * unit if found.nit else -slope)

    def start(self, members: np.ndarray) -> BatchFits:
        whole, held, roots = self._whole, self._held(members), self._roots(members)
        pull = self._information @ np.where(whole.roles.free > 0, whole.beta, 0.0)
        betas = held * whole.roles.fixed_values[:, None]
        for lane, (own, root) in enumerate(roots):
            betas[own, lane] = linalg.cho_solve((root, False), pull[own], check_finite=False)
        betas += self._move(members, roots, betas, None, _START_SHARE)
        counted = (whole.roles.free != 0) & ~whole.design.is_shrunk
        rank = (counted @ held.astype(int)).astype(whole.full.rank.dtype)[None]
        return BatchFits(
            np.zeros(rank.shape), rank, np.zeros(rank.shape, np.int8), np.zeros(rank.shape), betas[None]
        )

    def step(self, members: np.ndarray, betas: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        return -self._move(members, self._roots(members), betas, gradient, _STEP_SHARE)
