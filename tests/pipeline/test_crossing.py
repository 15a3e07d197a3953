"""Combinations of features give the same through the flow, on worker processes, as through `analyze`."""

import json

import pandas as pd
import pytest

import shapdist
from tests.crossing import REFUSED, combination, stored


@pytest.mark.parametrize("seed", range(4, 12))
@pytest.mark.usefixtures("prefect")
def test_run_gives_what_analyze_gives(seed, cluster, tmp_path):
    keys = stored(*combination(seed), tmp_path)
    (config := tmp_path / "job.yaml").write_text(json.dumps(keys | {"output": "out"}))
    if seed in REFUSED:
        with pytest.raises(shapdist.InputError):
            shapdist.run(config, scheduler=cluster.address)
        return
    expected = shapdist.analyze(keys.pop("data"), **keys)
    shapdist.run(config, scheduler=cluster.address)
    loaded = shapdist.load(tmp_path / "out")
    assert loaded.to_dict() == expected.to_dict()
    pd.testing.assert_frame_equal(loaded.subsets, expected.subsets)
    assert len(pd.read_parquet(tmp_path / "out" / "subsets")) == len(expected.subsets)
