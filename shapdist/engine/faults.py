"""Errors of the machinery around a job. They quote no data, so unlike other errors they may be logged."""

import re

from shapdist.errors import InputError

# A password may hold a slash, as AWS's keys do, where a colon before it is not a port's.
_USER = re.compile(r"(?<=://)(?:[^/\s]*|[^/:\s]+:(?!\d*/)[^@:\s]*)@")
_QUERY = re.compile(r"(://[^?\s]*)\?[^\s\"']*")


class SetupError(InputError):
    """The config, the cluster or the folder is not as a run needs it."""


class RunError(RuntimeError):
    """A run was cut short from outside, as by a full disk. The same command resumes it."""


def redact(text: str) -> str:
    """The text without the parts of its URLs that hold credentials: the user, the password and the query."""
    return _QUERY.sub(r"\1", _USER.sub("", text))
