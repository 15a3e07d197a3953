"""Errors of the machinery around a job. They quote no data, so unlike other errors they may be logged."""

from shapdist.errors import InputError


class SetupError(InputError):
    """The config, the cluster or the folder is not as a run needs it."""


class RunError(RuntimeError):
    """A run was cut short from outside, as by a full disk. The same command resumes it."""
