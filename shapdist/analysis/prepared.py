"""What is known of an analysis before any shard has run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Generic, Self, TypeVar, cast

from shapdist.engine.fingerprints import Fingerprints
from shapdist.engine.memory import Footprint
from shapdist.games.job import Job
from shapdist.partitions.passes import Passes
from shapdist.plan.run import RunPlan
from shapdist.plan.sensitivity import SensitivityPlan

if TYPE_CHECKING:
    import pandas as pd

    from shapdist.drivers.in_parts import PredictionsInParts

AnyPlan = RunPlan | SensitivityPlan
Plan_co = TypeVar("Plan_co", bound=AnyPlan, covariant=True)


@dataclass(frozen=True)
class Prepared(Generic[Plan_co]):
    """A job, and what its reduce needs beside the shards.

    Attributes
    ----------
    plan : a stored run keeps it, so it can be reduced again without its data.
    fingerprints : gives digests of all that the shards depend on, and not of the in-sample measure, the
        level or the cluster. It is a function, as only stored runs need them.
    passes : those over the partitions, where the job holds no rows. Its shards are then evaluated here.
    lake : the digest of those partitions' files.
    """

    job: Job
    plan: Plan_co
    fingerprints: Callable[[], Fingerprints]
    footprint: Footprint
    predictions: "pd.DataFrame | None" = None
    passes: Passes | None = None
    lake: str | None = None
    predictions_in_parts: "PredictionsInParts | None" = None

    def warned(self, warning: str) -> Self:
        """The same job, whose result will have this warning too."""
        plan = self.plan.model_copy(update={"warnings": [*self.plan.warnings, warning]})
        return replace(self, plan=cast(Plan_co, plan))
