"""One model's sweeps over many rows, shared out among this machine's cores.

Where the rows are cut depends on the table alone, so the sums are the same on any number of cores.
"""

import ctypes
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from shapdist.chunks import summed
from shapdist.kernel import layout
from shapdist.kernel.design import Design, RowTable
from shapdist.kernel.workspace import Workspace
from shapdist.threads import for_each

_MOST_PARTS = 32
# A part must outweigh the handing over, and the Hessian that it clears and adds.
_LEAST_ROWS, _ROWS_A_SUM = 2**15, 3
# From the coefficients, (coefficients, lanes), the mode and the loss's settings to `Workspace.sums_at`.
Sweep = Callable[[np.ndarray, int, np.ndarray], np.ndarray]
# From the rows' curvatures to the packed Hessian.
Products = Callable[[np.ndarray], np.ndarray]


def cut(design: Design, table: RowTable) -> list[RowTable]:
    """The table in a power of two of equal parts, which is one unless it is long."""
    worth = min(_MOST_PARTS, len(table) // max(_LEAST_ROWS, _ROWS_A_SUM * design.hessian_size))
    if worth < 2:
        return [table]
    ends = np.linspace(0, len(table), (1 << worth.bit_length() - 1) + 1).astype(int)
    return [table.take(slice(*span)) for span in pairwise(ends)]


def walk_swept(space: Workspace, sweep: Sweep, errors: list[BaseException] | None = None) -> None:
    """Fit ``space``'s one batch, leaving each sweep to a function. Anything put in ``errors`` ends the fit.

    Ctrl-C must not strike on this thread: it could do so as a callback begins, and be lost.
    """
    errors = [] if errors is None else errors

    def sweep_trial(mode: int) -> None:
        try:
            space.set_sums(np.array([np.nan]))
            if not errors:
                space.set_sums(sweep(space.vectors("trial")[0], mode, space.given["settings"]))
        except BaseException as error:  # It cannot pass through compiled code, which gives up on NaN.
            errors.append(error)

    callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)(sweep_trial)
    # ctypes.cast would make the callback refer to itself, and so keep the workspace until a collection.
    space.set(shared_sweep=ctypes.c_void_p.from_address(ctypes.addressof(callback)).value)
    space.run(layout.WALK)
    if errors:
        raise errors[0]


def shared_sums(
    parts: Sequence[Workspace], betas: np.ndarray, mode: int, products: Products | None = None
) -> np.ndarray:
    """One model's `Workspace.sums_at`, added up over the parts. Any ``products`` give the Hessian."""
    if mode != layout.HESSIAN or products is None:
        return summed(lambda part: part.sums_at(betas, mode), parts)
    ends = np.cumsum([part.rows for part in parts])
    curvatures = np.empty(ends[-1])
    outputs = list(zip(parts, np.split(curvatures, ends[:-1]), strict=True))
    sums = summed(lambda pair: pair[0].sums_at(betas, layout.CURVATURES, output=pair[1]), outputs)
    return np.concatenate([sums, products(curvatures)])


def walk_shared(space: Workspace, parts: Sequence[Workspace], products: Products | None) -> None:
    """Fit ``space``'s one batch of equal lanes, leaving each sweep to the workspaces of the ``parts``."""
    errors: list[BaseException] = []

    def sweep(betas: np.ndarray, mode: int, settings: np.ndarray) -> np.ndarray:
        for part in parts:
            part.set(settings=settings)
        return shared_sums(parts, betas, mode, products)

    try:
        for_each(lambda _: walk_swept(space, sweep, errors), [None], brief=False)
    except KeyboardInterrupt as error:
        errors.append(error)
        raise
