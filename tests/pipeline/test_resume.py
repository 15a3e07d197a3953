import json
import shutil
import signal

import pandas as pd
import psutil
import pytest

import shapdist
from shapdist.cli import main
from tests.cli.test_stored import EXAMPLE
from tests.engine.test_folder import files
from tests.pipeline.runs import DATA, assert_whole, expected, shard_times, waiting_workers, write_config
from tests.pipeline.servers import PATIENCE, started, until

pytestmark = pytest.mark.usefixtures("prefect")


def test_a_second_run_is_refused_and_a_killed_one_resumes_on_another_cluster(tmp_path, cluster, gate):
    config, out = write_config(tmp_path), tmp_path / "out"
    with started("shapdist", "run", config, "--scheduler", cluster.address) as run:
        until(lambda: len(waiting_workers(tmp_path)) == 2)
        with pytest.raises(shapdist.InputError, match="another run is using this folder"):
            shapdist.run(config)
        run.kill()
        run.wait()
    finished = shard_times(out)
    with pytest.raises(shapdist.InputError, match="has not finished"):
        shapdist.load(out)
    shapdist.run(config)
    assert_whole(out)
    assert finished
    assert finished.items() < shard_times(out).items()


def test_a_killed_runs_workers_write_nothing_into_the_next_run(tmp_path, cluster, gate):
    from distributed import Client

    with started("shapdist", "run", write_config(tmp_path, seed=1), "--scheduler", cluster.address):
        until(lambda: len(waiting_workers(tmp_path)) == 2)
    shapdist.run(write_config(tmp_path))
    gate.unlink()
    with Client(cluster.address, set_as_default=False) as client:
        until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.active_threads)).values()))
    assert_whole(tmp_path / "out")


def test_a_run_outlives_a_killed_worker(tmp_path, cluster, gate):
    with started("shapdist", "run", write_config(tmp_path), "--scheduler", cluster.address) as run:
        pid = until(lambda: waiting_workers(tmp_path))[0]
        (worker,) = (worker for worker in cluster.workers if worker.pid == pid)
        worker.send_signal(signal.SIGKILL)
        worker.wait()
        gate.unlink()
        _, errors = run.communicate(timeout=PATIENCE)
    assert (run.returncode, errors) == (0, "")
    assert_whole(tmp_path / "out")


@pytest.mark.skipif(not psutil.LINUX, reason="Only Linux limits another process's files.")
def test_a_write_that_the_system_refuses_is_named_and_resumed(tmp_path):
    expected()
    config = write_config(tmp_path)
    with started("shapdist", "run", config) as run:
        # To the run this is a full disk: its larger shards do not fit.
        run.rlimit(psutil.RLIMIT_FSIZE, (100_000, 100_000))
        _, errors = run.communicate(timeout=PATIENCE)
    assert (run.returncode, errors.count("\n")) == (1, 1)
    assert "could not be written: File too large" in errors
    shapdist.run(config)
    assert_whole(tmp_path / "out")


def test_only_damaged_and_missing_shards_are_redone(tmp_path):
    config, out = write_config(tmp_path), tmp_path / "out"
    shapdist.run(config)
    before = shard_times(out)
    cut, gone, *_ = sorted((out / "subsets").iterdir())
    cut.write_bytes(cut.read_bytes()[:-100])
    gone.unlink()
    with pytest.raises(shapdist.InputError, match=f"{cut.name} is missing or damaged"):
        _ = shapdist.load(out).subsets
    shapdist.run(config)
    assert_whole(out)
    assert {path for path, time in shard_times(out).items() if time != before[path]} == {cut, gone}
    assert len(pd.read_parquet(out / "subsets")) == 2 ** len(expected().importance)


def test_changed_data_starts_afresh_and_keeps_the_earlier_run(tmp_path):
    data, out = pd.read_parquet(DATA), tmp_path / "out"
    data.to_parquet(tmp_path / "data.parquet")
    config = write_config(tmp_path, data="data.parquet")
    shapdist.run(config)
    data.loc[0, "visits"] += 1
    data.to_parquet(tmp_path / "data.parquet")
    changed = shapdist.run(config)
    direct = shapdist.analyze(data, response="visits", family="poisson", bootstrap=False)
    assert changed.importance.shapley.equals(direct.importance.shapley)
    assert not changed.importance.shapley.equals(expected().importance.shapley)
    (earlier,) = (out / "earlier").iterdir()
    assert_whole(earlier)


def test_another_measure_or_level_needs_no_fit_and_no_cluster(tmp_path):
    shapdist.run(write_config(tmp_path))
    before = shard_times(tmp_path / "out")
    keys = {"measure": "mcfadden", "bootstrap": {"replicates": 40, "level": 0.8}}
    result = shapdist.run(write_config(tmp_path, **keys), scheduler="nowhere://")
    assert shard_times(tmp_path / "out") == before
    assert result.to_dict() == shapdist.analyze(DATA, response="visits", family="poisson", **keys).to_dict()


def test_a_sampled_run_resumes_across_its_rounds(tmp_path):
    keys = {"method": "sampled", "tolerance": 0.0005, "bootstrap": False}
    config, out = write_config(tmp_path, **keys), tmp_path / "out"
    shapdist.run(config)
    for path in sorted(shard_times(out))[::2]:
        path.unlink()
    direct = shapdist.analyze(DATA, response="visits", family="poisson", **keys)
    assert shapdist.run(config).to_dict() == direct.to_dict()


def test_verify_agrees_with_a_run_and_finds_its_moved_data(tmp_path, capsys):
    shutil.copy(DATA, tmp_path / "here.parquet")
    shapdist.run(write_config(tmp_path, data="here.parquet", predictors=["age", "illness"]))
    (tmp_path / "here.parquet").unlink()
    assert main(["verify", str(tmp_path / "out")]) == 2
    assert main(["verify", str(tmp_path / "out"), "--data", str(DATA), "--count", "3"]) == 0
    assert "Refitted 3 subsets" in capsys.readouterr().out


def test_a_folder_of_release_0_1_0_is_run_afresh_and_its_run_kept(tmp_path):
    out = shutil.copytree(EXAMPLE / "run", tmp_path / "out")
    before = files(out)
    shapdist.run(EXAMPLE / "visits.yaml", output=out)
    (earlier,) = (out / "earlier").iterdir()
    assert files(earlier) == before
    assert len(shapdist.load(earlier).subsets) == len(shapdist.load(out).subsets) == 8
    assert "Since the run of" in (out / "changes.md").read_text()


def test_damaged_earlier_runs_are_passed_over_and_old_ones_pruned_on_request(tmp_path):
    out = tmp_path / "out"
    # A comparison needs no predictions, so the first of these runs can still serve.
    damages = [("predictions.parquet", b"PAR1"), ("result.json", b'{"format": 1}'), ("result.json", b"{")]
    for day, (name, content) in enumerate(damages, 1):
        run = shutil.copytree(EXAMPLE / "run", out / "earlier" / f"2000-01-0{day}T000000.000")
        manifest = json.loads((run / "manifest.json").read_bytes())
        (run / "manifest.json").write_text(json.dumps(manifest | {"date": f"2000-01-0{day}"}))
        (run / name).write_bytes(content)
    shapdist.run(EXAMPLE / "visits.yaml", output=out)
    assert "Since the run of 2000-01-01" in (out / "changes.md").read_text()
    assert len(list((out / "earlier").iterdir())) == 3
    shapdist.run(EXAMPLE / "visits.yaml", output=out, keep_earlier=1)
    assert list((out / "earlier").iterdir()) == [run]
