"""Quoting a run. The workers that would make its passes also make those of the quote."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from shapdist.analysis.placing import Site
from shapdist.analysis.quote import Quote, quote
from shapdist.engine.local import OwnThreads
from shapdist.partitions.workers import Workers
from shapdist.pipeline.request import ExperimentSettings, Settings

if TYPE_CHECKING:
    from shapdist.pipeline.outcomes import Failures


def quote_of(settings: Settings) -> Quote:
    with _site_of(settings) as (site, workers), settings.errors_placed():
        return quote(settings.config, site, settings.cores, workers)


def quotes_of(settings: ExperimentSettings) -> "tuple[dict[str, Quote], Failures]":
    """The quote of each analysis whose data suit it, and the errors of the others."""
    from shapdist.pipeline.experiments import in_turn
    from shapdist.pipeline.outcomes import Failures

    quotes, failures = {}, Failures(len(settings.analyses))
    with _site_of(settings) as (site, workers):
        for name, own, shared in in_turn(settings):
            with failures.noting(name), own.errors_placed():
                quotes[name] = quote(own.config, replace(site, shared=shared), own.cores, workers)
    return quotes, failures


@contextmanager
def _site_of(settings: Settings | ExperimentSettings) -> Iterator[tuple[Site, Workers]]:
    if not settings.cluster.has_processes:
        yield Site(), OwnThreads()
        return
    # Dask takes long to import.
    from shapdist.pipeline.bars import Bars
    from shapdist.pipeline.dispatch import RunWorkers
    from shapdist.pipeline.stages import cluster_of

    with cluster_of(settings) as cluster, closing(Bars()) as bars:
        yield Site(settings.cluster, cluster.check_memory), RunWorkers(cluster, bars)
