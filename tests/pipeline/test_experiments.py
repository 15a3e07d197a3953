import gc
import json
import shutil

import pandas as pd
import pytest

import shapdist
from shapdist.cli import main
from shapdist.config.load import load_config
from shapdist.pipeline import stages, supervision
from tests.pipeline.runs import DATA, KEYS, shard_times, write_config
from tests.pipeline.servers import ROOT

PLAYERS = {"predictors": ["age", "illness", "reduced"]}


def test_each_analysis_equals_its_config_alone_in_one_flow_on_one_cluster(tmp_path, prefect, monkeypatch):
    clusters, connect, alive, prepare = [], supervision.connect, [], stages.prepare_job
    monkeypatch.setattr(supervision, "connect", lambda *a, **k: clusters.append(a) or connect(*a, **k))

    def prepare_job(*arguments):
        alive.append(sum(type(each) is stages.Run for each in gc.get_objects()))
        return prepare(*arguments)

    monkeypatch.setattr(stages, "prepare_job", prepare_job)
    experiment = shapdist.run(ROOT / "configs" / "motor.yaml", output=tmp_path)

    assert list(experiment) == ["frequency", "severity", "pure_premium"]
    summary = pd.read_csv(tmp_path / "summary.csv", index_col="player")
    for name, result in experiment.items():
        keys = load_config(ROOT / "configs" / f"motor_{name}.yaml").model_dump(exclude_unset=True)
        alone = shapdist.analyze(**keys)
        assert result.to_dict() == shapdist.load(tmp_path / name).to_dict() == alone.to_dict()
        for figure in ("corrected_share", "lower", "corrected_rank", "above_noise", "shapley"):
            assert summary[f"{name}: {figure}"].to_dict() == pytest.approx(
                alone.importance[figure].to_dict(), rel=1e-12
            )
    assert len(clusters) == 1
    assert len([run for run in prefect.read_flow_runs() if run.name.startswith("motor ")]) == 1
    # No analysis's rows are kept beside those of the next.
    assert len(set(alive)) == 1


def test_a_failure_stops_no_other_and_each_resumes_alone(tmp_path, prefect, capsys):
    out, grid = tmp_path / "out", {"response": ["visits", "vists", "health"]}
    (tmp_path / "base.yaml").write_text("\n\npredictors: [age, illness, reduced]")
    config = write_config(tmp_path, "outcomes", extends="base.yaml", grid=grid)
    assert main(["run", str(config)]) == 2
    printed = capsys.readouterr()
    assert 'In "vists": ' in printed.err
    assert f'Did you mean "visits"? The key is in {config}, line 1.' in printed.err
    assert "no result of “vists”" in printed.out
    assert "no result of “vists”" in (out / "report.html").read_text(encoding="utf-8")
    stored = shapdist.load(out)
    assert (list(stored), stored.failed) == (["visits", "health"], ["vists"])
    (flow,) = (run for run in prefect.read_flow_runs() if run.name.startswith("outcomes "))
    assert flow.state.is_failed()

    kept = shard_times(out / "visits")
    shutil.rmtree(out / "health" / "subsets")
    config = write_config(tmp_path, "outcomes", extends="base.yaml", grid={"response": ["visits", "health"]})
    experiment = shapdist.run(config)
    assert shard_times(out / "visits") == kept
    alone = shapdist.analyze(DATA, **KEYS | PLAYERS | {"response": "health"})
    assert experiment["health"].to_dict() == alone.to_dict()

    (out / "summary.csv").unlink()
    (out / "health" / "result.json").unlink()
    options = ["--level", "0.8", "--format", "json", "--excel", str(tmp_path / "a.xlsx")]
    assert main(["report", str(out), *options]) == 0
    results = json.loads(capsys.readouterr().out)["results"]
    assert [each["bootstrap"]["level"] for each in results.values()] == [0.8, 0.8]
    lower = pd.read_excel(tmp_path / "a.xlsx", "Intervals, from", index_col=0, engine="calamine")["health"]
    assert (lower > experiment.summary["lower"]["health"]).all()
    assert pd.read_csv(out / "summary.csv")["health: lower"].tolist() == pytest.approx(lower.tolist())


@pytest.mark.parametrize("name", ["summary.csv", "report.html", "manifest.json", "experiment.json"])
def test_nothing_of_the_users_is_overwritten(tmp_path, prefect, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    with pytest.raises(shapdist.InputError, match="another"):
        shapdist.run(write_config(tmp_path, grid={"seed": [1, 2]}))
    assert [(path.name, path.read_text()) for path in (tmp_path / "out").iterdir()] == [(name, "mine")]


def test_plan_quotes_each_analysis_and_names_the_line_of_a_wrong_term(tmp_path, capsys):
    (tmp_path / "base.yaml").write_text("predictors:\n  age: age\n  other: '{other}'")
    keys = {"extends": "base.yaml", "grid": {"other": ["illness", "ilness", "income"]}}
    config = write_config(tmp_path, **keys)
    assert main(["plan", str(config), "--json"]) == 2
    printed = capsys.readouterr()
    quoted = json.loads(printed.out)
    assert {name: each["subsets"] for name, each in quoted["analyses"].items()} == {"illness": 4, "income": 4}
    assert quoted["seconds"] < sum(each["seconds"] for each in quoted["analyses"].values())
    assert f"The key is in {tmp_path / 'base.yaml'}, line 3." in printed.err
    assert not (tmp_path / "out").exists()
