"""A run's shards in its folder, where those of earlier runs are used again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from shapdist.engine.faults import SetupError
from shapdist.engine.fingerprints import Fingerprints
from shapdist.engine.shard_files import ShardFiles, file_name
from shapdist.games.job import Shard
from shapdist.plan.game import SUBSETS
from shapdist.results.folder import EARLIER, Lease, RunFolder
from shapdist.results.manifest import read_manifest

# A folder that is run every night may hold thousands of earlier runs, each with a manifest to read.
_EARLIER_RUNS_SEARCHED = 10


@dataclass(frozen=True)
class ShardWriter:
    """Writes shards into a run's folder while the run holds it. Dask workers get a copy."""

    lease: Lease
    fingerprints: Fingerprints

    def write(self, table: str, name: str, rows: pa.Table) -> None:
        self.lease.check()
        ShardFiles(self.lease.directory, self.fingerprints).write(table, name, rows)


class FolderStore:
    """A `Store` in a run's folder."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._files = ShardFiles(folder.directory, folder.manifest.fingerprints)
        self._writer, self._read = ShardWriter(folder.lease, self._files.fingerprints), self._files.reader()

    def write(self, table: str, name: str, rows: pa.Table) -> None:
        self._writer.write(table, name, rows)

    def read(self, table: str, name: str) -> pa.Table:
        return self._read(table, name)

    def missing(self, shards: Sequence[Shard]) -> list[Shard]:
        """The shards that must be evaluated. Those that an earlier run has are first copied from it.

        The subsets come first, since a user can look at them while the run is going.
        """
        directory, tables = self._folder.directory, {shard.table for shard in shards}
        self._folder.claim(tables)
        # NFS remembers that a name was missing, so the folders must not be left for the workers to make.
        for table in tables:
            directory.make_folder(table)
        listed = self._files.listed(tables)
        missing = []
        for shard in shards:
            is_listed = file_name(shard.table, shard.name) in listed
            if not (is_listed and self._files.holds(shard.table, shard.name)):
                missing.append(shard)
        if missing:
            for earlier in self._earlier_runs:
                missing = self._copy_from(earlier, missing)
        return sorted(missing, key=lambda shard: shard.table != SUBSETS)

    def _copy_from(self, earlier: ShardFiles, shards: list[Shard]) -> list[Shard]:
        """Copy the shards that an earlier run has whole, and with the same fingerprint. Returns the others.

        The earlier run is only read, so it stays whole whenever this is interrupted.
        """
        ours, theirs = self._files.fingerprints, earlier.fingerprints
        alike = [
            (shard.table, shard.name)
            for shard in shards
            if ours.of_shard(shard.table, shard.name) == theirs.of_shard(shard.table, shard.name)
        ]
        listed, copied = earlier.listed({table for table, _ in alike}), set()
        for table, name in alike:
            if file_name(table, name) in listed and (content := earlier.content(table, name)):
                self._folder.lease.check()
                self._files.write_content(table, name, content)
                copied.add((table, name))
        return [shard for shard in shards if (shard.table, shard.name) not in copied]

    @cached_property
    def _earlier_runs(self) -> list[ShardFiles]:
        """The shards of the latest runs in earlier/, whether or not those runs finished."""
        directory, runs = self._folder.directory, []
        for name in directory.names(EARLIER)[::-1][:_EARLIER_RUNS_SEARCHED]:
            # A run whose manifest is damaged is passed over.
            with suppress(SetupError):
                if manifest := read_manifest(directory / EARLIER / name):
                    runs.append(ShardFiles(directory / EARLIER / name, manifest.fingerprints))
        return runs
