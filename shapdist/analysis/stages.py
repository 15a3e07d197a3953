"""The two stages around the shards, for every kind of config."""

from typing import Any

import pandas as pd

from shapdist.analysis.placing import Site
from shapdist.analysis.prepared import AnyPlan, Prepared
from shapdist.config.schema import Config
from shapdist.config.sensitivity import SensitivityConfig
from shapdist.games.job import Read
from shapdist.partitions.workers import Workers
from shapdist.plan.run import RunPlan
from shapdist.plan.sensitivity import SensitivityPlan
from shapdist.results.result import Result


def prepare(
    config: Config | SensitivityConfig,
    frame: Any = None,
    *,
    workers: Workers | None = None,
    site: Site | None = None,
) -> Prepared[AnyPlan]:
    """Check the input and lay out the work. ``frame`` stands in for the config's data."""
    if isinstance(config, SensitivityConfig):
        from shapdist.analysis import effects

        return effects.prepare(config)
    from shapdist.analysis import models

    return models.prepare(config, frame, workers=workers, site=site)


def reduce(
    config: Config | SensitivityConfig,
    plan: AnyPlan,
    read: Read,
    predictions: pd.DataFrame | None = None,
) -> Result:
    """Turn finished shards into a Result. The config may ask for another in-sample measure or level."""
    if isinstance(config, SensitivityConfig):
        from shapdist.analysis import effects

        assert isinstance(plan, SensitivityPlan)
        return effects.reduce(config, plan, read)
    from shapdist.analysis import models

    assert isinstance(plan, RunPlan)
    return models.reduce(config, plan, read, predictions)
