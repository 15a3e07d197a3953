"""What the results of a model and of a function share: the attribution of a game's value."""

from typing import Literal

from shapdist.schema.base import Maybe, Record
from shapdist.schema.dominance import Dominance
from shapdist.schema.importance import Group, Importance


class Evaluation(Record):
    """How the subsets' values were found."""

    method: Literal["exact", "sampled"]
    """Whether every subset was evaluated, or those of sampled orderings."""
    orderings: Maybe[int] = None
    """When sampled: the number of orderings."""
    fits: int
    """The number of fits, or of calls of the function."""
    warnings: list[str]
    """Sentences for the user, such as on aliasing, separation and rows left out."""


class Decomposition(Record):
    """A game's value, split among its players."""

    players: list[str]
    """The players' names, in the order in which they were given."""
    total: float
    """The value of all players."""
    baseline: float
    """The value of no player. The Shapley values add up to the total less this."""
    importance: dict[str, Importance]
    """Each player's figures."""
    dominance: Dominance = Dominance()
    """Which player dominates which. A gap has none."""
    groups: Maybe[dict[str, Group]] = None
    """With groups: each group's figures. A player in no group stands under its own name."""


class GameResult(Decomposition, Evaluation):
    """The keys that the results of a model and of a function both have."""

    measure: str
    """The rule that scores a subset. For a function it is "value"."""
    controls: Maybe[list[str]] = None
    """The terms, or a function's names, that are in every subset."""


class FunctionResult(GameResult):
    """Shapley values and dominance of a function of the players."""

    kind: Literal["function"] = "function"
    """The kind of result."""
    smaller_is_better: bool
    """Whether shares, ranks and dominance favour the largest fall in the function."""
