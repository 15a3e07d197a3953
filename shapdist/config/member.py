"""Which of an experiment's analyses a result is."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Member:
    """One analysis of an experiment.

    Attributes
    ----------
    name : that of its folder.
    analysis : its key under `analyses`, if the experiment has those.
    point : the label of its value, for each of the grid's names.
    """

    name: str
    analysis: str | None
    point: Mapping[str, str]
