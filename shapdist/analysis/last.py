"""What a player or a group gains on top of all others, net of chance, with its interval and test.

That gain is a Shapley value of one step, so it is corrected, tested and bounded as those are.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shapdist.analysis.replicates import Attributor, Values
from shapdist.analysis.summary import Columns
from shapdist.analysis.uncertainty import Uncertainty
from shapdist.analysis.verdicts import Verdicts, membership
from shapdist.attribution.steps import Steps
from shapdist.config.schema import Bootstrap
from shapdist.plan.game import GamePlan


class _OfSteps(Attributor):
    """Attributes the values of any table of subsets, by its ``steps``."""

    def __init__(self, steps: Steps, own: list[int]) -> None:
        self.steps, self.own, self.has_all, self.has_conditional = steps, own, False, False


def last_gains(
    game_plan: GamePlan,
    whole: Verdicts,
    values_of: Callable[[Steps], Values],
    measure: str,
    degrees: float,
    settings: Bootstrap,
    groups: dict[str, list[int]] | None = None,
) -> Columns:
    """The keys that begin with ``last``: the players', or else those of the ``groups``."""
    partition, own = list(game_plan.groups.values()), whole.attributor.own
    steps = Steps.of_last(len(game_plan.players), partition, by_group=bool(groups))
    attributor, values = _OfSteps(steps, own), values_of(steps)
    if not np.isfinite(values.deviations).all():
        return {}
    raw = attributor.shapley(values.estimate)[:, 0] if groups else whole.found.last
    found = replace(whole.found, shapley=raw, error=None, spreads=None)
    verdicts = Verdicts(values, attributor, found, measure, degrees, None)
    members = membership(groups, len(own)) if groups else np.eye(len(own))
    p = verdicts.noise_probability(members)
    lower, upper = Uncertainty(verdicts, measure, settings).bounds_of_sums(members, p > 1 - settings.level)
    return {
        "last": members @ raw if groups else raw * (np.abs(raw) > found.tolerance / 10),
        "last_corrected": members @ verdicts.corrected,
        "last_lower": lower,
        "last_upper": upper,
        "last_p": p,
    }
