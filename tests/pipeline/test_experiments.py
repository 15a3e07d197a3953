import datetime as dt
import gc
import json
import shutil

import pandas as pd
import pyarrow as pa
import pytest

import shapdist
from shapdist.cli import main
from shapdist.config.load import load_config
from shapdist.data.read import database as reading
from shapdist.engine.faults import RunError
from shapdist.pipeline import stages, supervision
from shapdist.pipeline.experiments import run_analyses
from shapdist.pipeline.request import resolve_settings
from tests.monitoring.books import KEYS as BOOK_KEYS
from tests.monitoring.books import book, with_dead_score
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


def test_a_stopped_run_is_not_mixed_with_the_one_before(tmp_path, prefect):
    keys = {"bootstrap": False, "grid": {"response": ["visits", "health"]}}
    shapdist.run(write_config(tmp_path, predictors="age", **keys))

    def run_one(own, shared):
        if own.member.name == "health":
            raise KeyboardInterrupt
        return shapdist.load(own.output)

    with pytest.raises(KeyboardInterrupt):
        run_analyses(resolve_settings(write_config(tmp_path, predictors="illness", **keys)), run_one)
    stored = shapdist.load(tmp_path / "out")
    assert (list(stored), stored.failed) == (["visits"], ["health"])


def test_a_watched_query_is_sent_once_a_day_and_a_retry_raises_no_second_alarm(
    tmp_path, prefect, database, monkeypatch
):
    from shapdist.pipeline import alarms
    from shapdist.pipeline.flow import run_config

    frame = with_dead_score(book(), None, 12).assign(side="it's")
    frame["start"] = [dt.date(2029 + month // 12, month % 12 + 1, 15) for month in frame.month]
    database.put("watched", pa.table(frame))
    sent, rows_of, ids, emit = [], reading._rows, [], alarms.emit_event
    monkeypatch.setattr(reading, "_rows", lambda source: sent.append(source.parameters) or rows_of(source))
    monkeypatch.setattr(alarms, "emit_event", lambda *a, **k: ids.append(k["id"]) or emit(*a, **k))
    query = "SELECT * FROM watched WHERE side = {side} AND start BETWEEN {date - 1 year} AND {date}"
    analyses = {"all": {}, "old": {"predictors": "age", "filter": "start <= '2029-01'", "bootstrap": False}}
    keys = {"data": database.data(query), "output": "out/{date}", "bootstrap": 300, "analyses": analyses}
    config = write_config(tmp_path, "book", **BOOK_KEYS | keys, grid={"side": ["it's"]})

    first = shapdist.run(config, date="2030-01-01")
    assert sent == [{"side": "it's", "date": "2030-01-01"}]
    assert (first["all-it_s"].record.rows, first["old-it_s"].record.rows) == (3600, 300)
    # A month later the window has none of the old rows.
    with pytest.raises(RunError, match="1 of 2 analyses failed"):
        run_config.with_options(retries=1)(str(config), dt.date(2030, 2, 1))
    assert (len(sent), len(ids), len(set(ids))) == (3, 2, 1)
    history = shapdist.history(tmp_path / "out")
    assert history.alarm
    assert "There is no result of “old-it_s” on 2030-02-01." in history.to_html()

    config = write_config(
        tmp_path, "book", **BOOK_KEYS | keys | {"analyses": {"all": {}}}, grid={"side": ["it's"]}
    )
    assert shapdist.run(config, date="2030-02-01")["all-it_s"].changes.flagged == ["score"]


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
