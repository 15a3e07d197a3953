"""A database's password, which comes from the environment and is kept from the workers of a run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

VARIABLE = "PGPASSWORD"
_withheld: list[str] = []


def database_password() -> str | None:
    """The password in the environment, also while it is withheld."""
    return os.environ.get(VARIABLE) or next(iter(_withheld), None)


@contextmanager
def password_withheld() -> Iterator[None]:
    """Take the password out of the environment, which workers and SLURM jobs that start meanwhile inherit."""
    if (password := os.environ.get(VARIABLE)) is None:
        yield
        return
    _withheld.append(password)
    del os.environ[VARIABLE]
    try:
        yield
    finally:
        os.environ[VARIABLE] = password
        _withheld.remove(password)
