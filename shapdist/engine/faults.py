"""Errors of the machinery around a job. They quote no data, so unlike other errors they may be logged."""

from shapdist.errors import InputError

RESUME = "Finished shards are kept, and the same command goes on from them."
OUT_OF_MEMORY = f"This machine ran out of memory. Free some, or run this on a larger one. {RESUME}"


class SetupError(InputError):
    """The config, the cluster or the folder is not as a run needs it."""


class NoRoom(SetupError):
    """A job needs more memory than this machine or a worker has."""


class RunError(RuntimeError):
    """A run was cut short from outside, as by a full disk. The same command resumes it."""
