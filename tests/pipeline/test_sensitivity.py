import json
import shutil

import pytest

import shapdist
from shapdist.analysis.effects import prepare, reduce
from shapdist.config.load import load_config
from shapdist.engine.local import evaluate
from tests.pipeline.servers import PATIENCE, ROOT, started, until

# It counts its calls, and hangs from the sixth on while the file "hold" is there.
SLOW_BEAM = """
import time
from pathlib import Path

from beam import deflection as plain

HERE = Path(__file__).parent


def deflection(x):
    with open(HERE / "calls", "a") as calls:
        calls.write(".")
    if len((HERE / "calls").read_text()) > 5:
        while (HERE / "hold").exists():
            time.sleep(0.05)
    return plain(x)
"""


def in_this_process(path):
    config = load_config(path)
    prepared = prepare(config)
    return reduce(config, prepared.plan, evaluate(prepared.job))


def test_the_example_is_refused_without_allow_code(tmp_path):
    with started("shapdist", "run", ROOT / "configs/beam.yaml", "--output", tmp_path / "run") as run:
        _, errors = run.communicate(timeout=PATIENCE)
    assert run.returncode == 2
    assert "--allow-code" in errors


@pytest.mark.usefixtures("prefect")
def test_a_killed_run_of_the_example_resumes_to_the_same_numbers(tmp_path):
    shutil.copy(ROOT / "configs/beam.py", tmp_path)
    (tmp_path / "slow.py").write_text(SLOW_BEAM)
    (tmp_path / "beam.yaml").write_text(
        (ROOT / "configs/beam.yaml").read_text().replace("beam.py:", "slow.py:")
    )
    output, calls, hold = tmp_path / "run", tmp_path / "calls", tmp_path / "hold"
    command = (
        "shapdist",
        "run",
        tmp_path / "beam.yaml",
        "--allow-code",
        "--workers",
        2,
        "--output",
        output,
        "--json",
    )

    hold.touch()
    with started(*command) as run:
        until(lambda: len(list(output.glob("effects/*.parquet"))) >= 3 or run.poll() is not None)
        assert run.poll() is None, run.stderr.read()
    stored = len(list(output.glob("effects/*.parquet")))
    hold.unlink()
    calls.unlink()

    with started(*command) as run:
        _, errors = run.communicate(timeout=PATIENCE)
    assert run.returncode == 0, errors
    assert len(calls.read_text()) == 16 - stored
    expected = in_this_process(ROOT / "configs/beam.yaml").to_dict()
    assert json.loads((output / "result.json").read_text()) == shapdist.load(output).to_dict() == expected
