"""One loop serves every store and every executor."""

import subprocess
import sys

import pyarrow as pa
import pytest

from shapdist import InputError
from shapdist.engine.directory import Directory
from shapdist.engine.executor import ThreadExecutor
from shapdist.engine.fingerprints import Fingerprints
from shapdist.engine.rounds import run_rounds
from shapdist.engine.store import MemoryStore
from shapdist.results.folder import hold
from shapdist.results.folder_store import FolderStore
from tests.engine.toy import Squares, total


def evaluated(store):
    """The shards that a job of four squares evaluates with this store."""
    seen = []
    job = Squares(4, before=lambda shard: seen.append(f"{shard.table}/{shard.name}"))
    assert len(run_rounds(job, store, ThreadExecutor(job))) == 5
    assert total(store.read) == 14
    return sorted(seen)


@pytest.mark.parametrize("is_in_memory", [True, False])
def test_only_the_shards_that_a_store_lacks_are_evaluated(tmp_path, is_in_memory):
    with hold(Directory(tmp_path), Fingerprints("job")) as folder:
        store = MemoryStore() if is_in_memory else FolderStore(folder)
        folder.claim(["squares"])
        store.write("squares", "2", pa.table({"value": [4]}))
        assert evaluated(store) == ["squares/0", "squares/1", "squares/3", "sums/all"]
        assert evaluated(store) == []


@pytest.mark.parametrize("protocol", ["file", "memory"])
def test_an_earlier_runs_shards_are_used_where_their_fingerprints_agree(tmp_path, protocol):
    def run(name, patterns):
        with hold(Directory(f"{protocol}://{tmp_path}"), Fingerprints(name, patterns)) as folder:
            return evaluated(FolderStore(folder))

    assert len(run("first", {"squares/*": "a"})) == 5
    assert run("second", {"squares/*": "a"}) == ["sums/all"]
    assert run("third", {"squares/[12]*": "b", "squares/*": "a"}) == ["squares/1", "squares/2", "sums/all"]
    assert run("first", {"squares/*": "a"}) == []


def test_a_run_that_has_lost_its_folder_stores_no_shard(tmp_path):
    directory = Directory(f"memory://{tmp_path}")
    with hold(directory, Fingerprints("first")) as first, hold(directory, Fingerprints("second")):
        with pytest.raises(InputError, match="taken this folder over"):
            FolderStore(first).write("squares", "0", pa.table({"value": [0]}))
        assert directory.names("squares") == []


def test_threads_need_neither_dask_nor_prefect():
    code = (
        "import sys, shapdist; shapdist.dominance(len, 'abc');"
        "print({'dask', 'distributed', 'prefect'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
