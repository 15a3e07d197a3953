"""The Result of any analysis."""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from typing import Any

import pandas as pd

FORMAT = 1


class Result:
    """What result.json holds, with its tables as DataFrames."""

    def __init__(
        self,
        content: dict[str, Any],
        subsets: Callable[[], pd.DataFrame] = pd.DataFrame,
        predictions: pd.DataFrame | None = None,
    ) -> None:
        self.content = {"format": FORMAT} | content
        self._subsets = subsets
        self.predictions = predictions

    def to_dict(self) -> dict[str, Any]:
        """What result.json holds."""
        return deepcopy(self.content)

    @cached_property
    def importance(self) -> pd.DataFrame:
        """One row a player, most important first; a sensitivity analysis keeps its inputs' order."""
        rows = self.content["importance"]
        players = sorted(rows, key=lambda player: rows[player].get("rank", 0))
        return pd.DataFrame([rows[player] for player in players], index=pd.Index(players, name="player"))

    @cached_property
    def subsets(self) -> pd.DataFrame:
        """One row a fit, as stored in subsets/."""
        return self._subsets()

    @property
    def variance(self) -> float:
        """Of a sensitivity analysis: the variance of the model's output."""
        return self._key("variance")

    @property
    def evaluations(self) -> int:
        """Of a sensitivity analysis: how often the model was evaluated."""
        return self._key("evaluations")

    def _key(self, name: str) -> Any:
        if name not in self.content:
            raise AttributeError(f"This result has no {name}.")
        return self.content[name]
