"""Calling a user's model, and saying at which input row it went wrong."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapdist.errors import InputError

Function = Callable[[np.ndarray], Any]

# One for all models, as the copies that a worker unpickles may still share a module's state.
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Model:
    """A function from an (n, d) array to n numbers. Unless ``thread_safe``, its calls take turns."""

    function: Function
    names: tuple[str, ...]
    thread_safe: bool

    def __call__(self, points: np.ndarray) -> np.ndarray:
        with nullcontext() if self.thread_safe else _ONE_AT_A_TIME:
            try:
                returned = self._try(points)
            # A simulator that gives up with sys.exit must not take the worker with it.
            except (Exception, SystemExit) as error:
                raise self._failure(points, error) from error
            outputs = self._numbers(returned, points)
        if not (finite := np.isfinite(outputs)).all():
            row = finite.argmin()
            raise InputError(
                f"model: it returned {outputs[row]} at the input row {self._show(points[row])}. Make it"
                " return a finite number there, or give the inputs distributions that exclude that row."
            )
        return outputs

    def _try(self, points: np.ndarray) -> Any:
        # The model may write to its argument, and an error must show the row as it was given.
        return self.function(points.copy())

    def _numbers(self, returned: Any, points: np.ndarray) -> np.ndarray:
        """A copy of the outputs, as the model may use its buffer again."""
        try:
            outputs = np.ma.asarray(returned)
            if outputs.shape != (len(points),):
                found = f"shape {outputs.shape}" if outputs.ndim else f"one {type(returned).__name__}"
            elif outputs.dtype.kind in "biufO":
                return np.ma.filled(outputs.astype(float), np.nan)
            else:
                found = f"values of type {outputs.dtype}"
        except (TypeError, ValueError):
            found = f"a {type(returned).__name__} that does not hold just numbers"
        raise InputError(
            f"model: given an array of shape {points.shape}, whose first input row is"
            f" {self._show(points[0])}, it returned {found}. It must return one real number a row, in shape"
            f" ({len(points)},): the first input is x[:, 0], and .ravel() flattens a column."
        )

    def _failure(self, points: np.ndarray, error: BaseException) -> InputError:
        """Halve the rows until one is left that fails alone."""
        suspects = points
        while len(suspects) > 1:
            first, second = np.array_split(suspects, 2)
            suspects = first if self._error(first) else second
        alone = self._error(suspects)
        if type(alone) is type(error):
            error, place = alone or error, f"at the input row {self._show(suspects[0])}"
        else:
            place = f"on {len(points):,} rows, but not on one alone; the first is {self._show(points[0])}"
        return InputError(
            f"model: it raised {type(error).__name__} {place}: {error}\n"
            f"It must take an array of shape (n, {len(self.names)}), and work wherever the inputs may fall."
        )

    def _error(self, points: np.ndarray) -> BaseException | None:
        try:
            self._try(points)
        except (Exception, SystemExit) as error:
            return error
        return None

    def _show(self, row: np.ndarray) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in zip(self.names, row.tolist(), strict=True))
