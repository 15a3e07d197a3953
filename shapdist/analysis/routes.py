"""Which route an analysis takes: with all rows in memory, or with passes over partitions.

The choice follows from the problem's size alone, so that no number depends on the machine or the cluster.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from shapdist.config.data_spec import data_spec
from shapdist.config.schema import Config
from shapdist.engine.memory import check_room
from shapdist.errors import InputError, NeedsAllRows

if TYPE_CHECKING:
    from shapdist.data.lake.opening import Lake

# Rows that would take more than this in memory are read in partitions. A worker of 1 GB holds this much.
MOST_BYTES_IN_MEMORY = 400_000_000
# What a model adds to each row, and how many times over a row is held while it is read and prepared.
_MODEL_ROW_BYTES, _COPIES = 24, 2


def _bytes_of(lake: "Lake") -> int:
    return lake.rows * (lake.row_bytes + _MODEL_ROW_BYTES)


def is_large(lake: "Lake") -> bool:
    return _bytes_of(lake) > MOST_BYTES_IN_MEMORY


def source_lake(config: Config, frame: object) -> "Lake | None":
    """The data as a lake, if they can be read in partitions and the config does not forbid that."""
    lake = None
    if frame is None and config.route != "memory":
        from shapdist.data.lake.opening import open_lake

        lake = open_lake(data_spec(config))
    if lake is None and config.route == "partitioned":
        raise InputError(
            "route: partitioned needs a Parquet file or folder, or a Delta table, on a disk or in object "
            "storage. Save the data so, or leave out route."
        )
    return lake


def lake_of(config: Config, frame: object) -> "Lake | None":
    """The data as a lake, if they are to be read in partitions where the config allows that."""
    lake = source_lake(config, frame)
    return lake if lake and (config.route == "partitioned" or is_large(lake)) else None


def as_partitioned(config: Config) -> Config:
    """The config of a lake's rows. Its folds stay the same if the rows are read into memory after all."""
    return config.model_copy(update={"route": "partitioned"})


def _unbounded(config: Config, has_folder: bool) -> Iterator[tuple[str, str]]:
    """Each key that needs all rows at once, and what to do instead."""
    if config.event:
        yield "family: cox", "Each risk set spans the rows. Analyse a sample of them."
    if config.sampling_strata or config.replicate_weights:
        key = "sampling_strata" if config.sampling_strata else "replicate_weights"
        yield key, "Analyse fewer years or columns, or use a machine with more memory."
    if config.outliers:
        yield "outliers", "Leave those rows out with filter."
    if config.bootstrap and config.bootstrap.refit:
        yield "bootstrap: refit", "Leave it out: with so many rows it changes nothing."
    for score in {"correlation", "jaccard"}.intersection(config.scores):
        yield f"scores: {score}", "Use relative_weights."
    if config.predictions and not has_folder:
        yield "predictions as a frame", "Use shapdist run, which writes them to a Parquet folder."


def refuse_unbounded(config: Config, *, has_folder: bool) -> None:
    """Raise `NeedsAllRows` if the config asks for something that passes over partitions cannot give."""
    for key, advice in _unbounded(config, has_folder):
        raise NeedsAllRows(
            f"{key} needs all rows in memory at once, and these are read in partitions. {advice}"
        )


def check_room_for(lake: "Lake", reason: str) -> None:
    """Refuse to read the lake's rows into memory if they have no room there, and say why they must be."""
    check_room(_COPIES * _bytes_of(lake), reason)
