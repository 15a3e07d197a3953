"""Where a config runs, when, and where its results go."""

from shapdist.config.base import Section


class Runnable(Section):
    """The keys that every kind of config has."""

    output: str | None = None
    """The run's folder: a path or URL."""
