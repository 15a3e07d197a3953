"""A job, a function or a result as it travels between the processes of a Dask cluster."""

import pickle
import sys
import traceback
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

import shapdist
from shapdist.engine.faults import SetupError

Value = TypeVar("Value")
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def other_python(who: str, theirs: str, ours: str) -> SetupError:
    """The error for a scheduler or a worker that runs another version of Python."""
    return SetupError(
        f"{who} runs Python {theirs}, and this program runs Python {ours}. Use one version of Python here "
        "and on the whole cluster."
    )


def other_version(who: str, theirs: str | None, ours: str) -> SetupError:
    """The error for a scheduler or a worker that has another version of shapdist, or none."""
    found = f"has shapdist {theirs}" if theirs else "cannot import shapdist"
    return SetupError(
        f"{who} {found}, and this run uses {ours}. Install shapdist {ours} on the whole cluster."
    )


class Serialised(Generic[Value]):
    """A value that is pickled only if it leaves its process, and unpickled only where it is used, once.

    Its arrays travel beside the pickle, so that neither step copies them.
    """

    def __init__(self, value: Value) -> None:
        self.value, self.python, self.version = value, PYTHON, shapdist.__version__

    def __getstate__(self) -> dict[str, object]:
        # A Dask worker that is short of memory writes what it holds to disk, unless that cannot be pickled.
        callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe()))
        if "distributed.spill" in callers:
            raise pickle.PicklingError("A shapdist job holds rows of data, so it is kept off the disk.")
        return {"packed": self.packed, "python": self.python, "version": self.version}

    @cached_property
    def packed(self) -> tuple[bytes, list[np.ndarray]]:
        import cloudpickle

        buffers: list[pickle.PickleBuffer] = []
        pickled = cloudpickle.dumps(self.value, protocol=5, buffer_callback=buffers.append)
        return pickled, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]

    @cached_property
    def value(self) -> Value:
        # A value may hold bytecode, which would crash another version of Python.
        if self.python != PYTHON:
            raise other_python("A Dask worker", PYTHON, self.python)
        if self.version != shapdist.__version__:
            raise other_version("A Dask worker", shapdist.__version__, self.version)
        pickled, buffers = self.packed
        # Dask cuts one message into buffers at any byte, and compiled code needs its arrays aligned.
        buffers[:] = [buffer.copy() if buffer.ctypes.data % 8 else buffer for buffer in buffers]
        return pickle.loads(pickled, buffers=buffers)
