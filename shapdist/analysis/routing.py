"""Preparing an analysis on its route, or on the other one where its own cannot serve it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from shapdist.analysis import routes
from shapdist.analysis.analysed import Analysed, InMemory
from shapdist.analysis.footprint import refuse_if_too_large
from shapdist.analysis.placing import Site
from shapdist.analysis.prepared import Prepared
from shapdist.config.data_spec import data_spec
from shapdist.config.schema import Config
from shapdist.data.prepare.samples import prepare_samples
from shapdist.engine.faults import NoRoom, SetupError
from shapdist.engine.memory import Footprint
from shapdist.errors import NeedsAllRows
from shapdist.partitions.workers import WhereFaster, Workers
from shapdist.plan.run import RunPlan

if TYPE_CHECKING:
    from shapdist.data.lake.opening import Lake

# While a thread works on a partition, it holds each row so many times over, and so many bytes beside it.
_PARTITION_COPIES, _WORKING_ROW_BYTES = 3, 100
_NO_ROOM = "The rows had no room in memory, so they were read in partitions."
_UNSEEN = "Some Dask workers could not read the data, so all rows were read into memory and sent to them."


class _OutOfSight(SetupError):
    """A worker cannot read the lake."""


@dataclass(frozen=True)
class Router:
    """Prepares a config's analysis at a ``site``.

    Attributes
    ----------
    of_rows : fits the full models to checked rows, and lays out the work.
    frame : it stands in for the config's data.
    keeps_shards : whether the caller keeps the shards in memory, and so needs room for them too.
    """

    of_rows: Callable[[Analysed, Config], Prepared[RunPlan]]
    frame: Any
    workers: Workers
    site: Site
    keeps_shards: bool

    def prepare(self, config: Config) -> Prepared[RunPlan]:
        lake = routes.source_lake(config, self.frame)
        if lake is None:
            return self._in_memory(config)
        # A Delta table stays at the version that was opened.
        config = config.model_copy(update={"data": lake.files.source})
        if config.route == "partitioned":
            return self._in_partitions(config, lake)
        if routes.is_large(lake):
            return self._large(routes.as_partitioned(config), lake)
        return self._small(config, lake)

    def _small(self, config: Config, lake: "Lake") -> Prepared[RunPlan]:
        try:
            return self._read_whole(config, lake)
        except NoRoom as error:
            # The error itself would keep alive the rows that were read.
            refusal = str(error)
        try:
            return self._in_partitions(routes.as_partitioned(config), lake).warned(_NO_ROOM)
        except (NeedsAllRows, NoRoom, _OutOfSight):
            raise NoRoom(refusal) from None

    def _large(self, config: Config, lake: "Lake") -> Prepared[RunPlan]:
        try:
            return self._in_partitions(config, lake)
        except (NeedsAllRows, _OutOfSight) as error:
            reason, is_unseen = str(error), isinstance(error, _OutOfSight)
        try:
            prepared = self._read_whole(config, lake)
        except NoRoom as error:
            raise NoRoom(f"{reason} There is no room for all rows in memory. {error}") from None
        return prepared.warned(_UNSEEN) if is_unseen else prepared

    def _read_whole(self, config: Config, lake: "Lake") -> Prepared[RunPlan]:
        routes.check_room_for(lake, "")
        prepared = self._in_memory(config, lake)
        self.site.check(prepared.footprint, prepared.job, keeps_shards=self.keeps_shards)
        return prepared

    def _in_memory(self, config: Config, lake: "Lake | None" = None) -> Prepared[RunPlan]:
        check = partial(refuse_if_too_large, config, keeps_shards=self.keeps_shards)
        workers, opened = WhereFaster(self.workers), lake.opened if lake else None
        samples = prepare_samples(data_spec(config), self.frame, check, workers, self.site.shared, opened)
        return self.of_rows(InMemory(samples, workers), config)

    def _in_partitions(self, config: Config, lake: "Lake") -> Prepared[RunPlan]:
        from shapdist.analysis.partitioned import InPartitions

        routes.refuse_unbounded(config, has_folder=not self.keeps_shards)
        rows = max((partition.rows for partition in lake.partitions), default=0)
        working = rows * (_PARTITION_COPIES * lake.row_bytes + _WORKING_ROW_BYTES)
        self.site.check(Footprint().in_partitions(working), None, keeps_shards=False)
        # A running cluster may be shared with others, so no password in the data's URL goes there.
        lake = lake.anonymous() if self.site.cluster.scheduler else lake
        self._check_access(lake)
        spec = replace(data_spec(config), source=lake.files.source)
        prepared = self.of_rows(InPartitions.of(lake, spec, self.workers, config.has_drivers), config)
        footprint = prepared.footprint.in_partitions(working)
        self.site.check(footprint, None, keeps_shards=self.keeps_shards)
        return replace(prepared, footprint=footprint, lake=lake.digest)

    def _check_access(self, lake: "Lake") -> None:
        from shapdist.data.lake.opening import Unseen

        for address, error in self.workers.refusals(lake.check_access).items():
            if not isinstance(error, Unseen):
                raise error
            raise _OutOfSight(
                f"The Dask worker at {address} cannot read the data. {error} Mount it at the same path on "
                "every worker, or use object storage for which they have credentials of their own."
            )
