"""Quoting a run. The workers that would make its passes also make those of the quote."""

from contextlib import closing

from shapdist.analysis.placing import Site
from shapdist.analysis.quote import Quote, quote
from shapdist.engine.local import OwnThreads
from shapdist.pipeline.request import Settings


def quote_of(settings: Settings) -> Quote:
    if not settings.cluster.has_processes:
        return quote(settings.config, Site(), settings.cores, OwnThreads())
    # Dask takes long to import.
    from shapdist.pipeline.bars import Bars
    from shapdist.pipeline.dispatch import RunWorkers
    from shapdist.pipeline.stages import cluster_of

    with cluster_of(settings) as cluster, closing(Bars()) as bars:
        site = Site(settings.cluster, cluster.check_memory)
        return quote(settings.config, site, settings.cores, RunWorkers(cluster, bars))
