import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import shapdist
from shapdist.cli import main
from tests.pipeline.runs import DATA, expected, write_config

ANALYZE = ["analyze", str(DATA), "--response", "visits", "--family", "poisson"]


def printed(capsys, *arguments, status=0):
    assert main([str(argument) for argument in arguments]) == status
    out, err = capsys.readouterr()
    assert not (out if status else err)
    return out or err


def test_help_imports_no_numerical_library():
    code = (
        "import sys; from shapdist.cli import app, main\n"
        "for command in [[], *([name] for name in app if name[0] != '-')]: main([*command, '--help'])\n"
        "print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "--allow-code" in done.stdout
    heavy = {"numpy", "pandas", "pyarrow", "numba", "scipy", "prefect", "dask", "matplotlib"}
    assert not heavy & set(done.stderr.split())


def test_analyze_prints_a_sorted_table(capsys):
    table = printed(capsys, *ANALYZE, "--no-bootstrap")
    assert table.index("reduced") < table.index("illness") < table.index("income")


def test_analyze_passes_its_options_on_as_keys(capsys):
    options = [
        "--predictors",
        "illness,bs(age, df=4)",
        "reduced",
        "--controls",
        "gender",
        "--measure",
        "mcfadden",
    ]
    options += ["--filter", "income > 0.2", "--replicates", 20, "--level", 0.8, "--seed", 3, "--json"]
    assert (
        json.loads(printed(capsys, *ANALYZE, *options))
        == shapdist.analyze(
            DATA,
            response="visits",
            family="poisson",
            predictors=["illness", "bs(age, df=4)", "reduced"],
            controls=["gender"],
            measure="mcfadden",
            filter="income > 0.2",
            bootstrap={"replicates": 20, "level": 0.8},
            seed=3,
        ).to_dict()
    )


def test_analyze_reads_a_file_as_told_and_prints_names_as_they_are(tmp_path, capsys):
    rows = "".join(f"{i % 4};{i % 3 or -99};{i % 5}\n" for i in range(30))
    (tmp_path / "a.csv").write_text(f"y;[bold]é[/x];a, b\n{rows}", encoding="windows-1252")
    command = ["analyze", tmp_path / "a.csv", "--response", "y", "--family", "poisson", "--no-bootstrap"]
    command += ["--encoding", "windows-1252", "--na", "-99", "--predictors", "[bold]é[/x],`a, b`"]
    assert json.loads(printed(capsys, *command, "--json"))["rows"] == 20
    assert "[bold]é[/x]" in printed(capsys, *command)


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["frobnicate"], "frobnicate"),
        (ANALYZE[:4], "--family"),
        ([*ANALYZE, "--predictors", "ilness"], "illness"),
        (["analyze", "absent.csv", *ANALYZE[2:]], "absent.csv"),
        (["plan", "absent.yaml"], "absent.yaml"),
        (["plan", "visits.yaml", "--date", "1/2/2030"], "YEAR-MONTH-DAY"),
        (["run", "visits.yaml", "--workers", "0"], "at least 1"),
        (["run", "visits.yaml", "--workers", "1", "--scheduler", "tcp://127.0.0.1:1"], "Keep one"),
        (["serve", "visits.yaml"], "no `schedule`"),
        (["report", "absent"], "holds no run"),
        (["verify", "absent"], "holds no run"),
    ],
)
def test_wrong_input_gives_one_message_and_status_2(tmp_path, monkeypatch, capsys, arguments, word):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    write_config(tmp_path)
    assert word in printed(capsys, *arguments, status=2)
    assert {path.name for path in tmp_path.iterdir()} <= {"visits.yaml", "prefect"}


@pytest.mark.parametrize(
    ("keys", "word"),
    [
        ({"dask": {"scheduler": "tcp://127.0.0.1:1", "workers": 2}}, "Keep one"),
        ({"dask": {"slurm": {"queue": "a\nreboot"}, "memory": "1GB"}}, "queue"),
        ({"dask": {"slurm": {}}}, "memory"),
        ({"schedule": {"cron": "0 2 * * *", "timezone": "Paris"}}, "Europe/Paris"),
        ({"schedule": {"retries": 1}}, "cron"),
    ],
)
def test_a_wrong_cluster_or_schedule_is_refused(tmp_path, capsys, keys, word):
    assert word in printed(capsys, "plan", write_config(tmp_path, **keys), status=2)


@pytest.mark.parametrize("command", ["plan", "run", "serve"])
def test_a_configs_code_is_not_even_imported_unless_allowed(tmp_path, monkeypatch, capsys, command):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    (tmp_path / "model.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\nf = lambda x: x[:, 0]")
    (tmp_path / "a.yaml").write_text(
        "sensitivity: {model: 'model.py:f', inputs: {a: {distribution: norm}, b: {distribution: norm}}}\n"
        "schedule: 0 2 * * *"
    )
    assert "--allow-code" in printed(capsys, command, tmp_path / "a.yaml", status=2)
    assert not (tmp_path / "ran").exists()
    if command == "plan":
        assert '"a", "b"' in printed(capsys, command, tmp_path / "a.yaml", "--allow-code")
        assert (tmp_path / "ran").exists()


def test_init_writes_a_config_that_plans_and_never_overwrites(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.read_parquet(DATA, columns=["visits", "illness", "gender"]).to_csv("survey.2030.csv", index=False)
    assert "shapdist run survey.yaml" in printed(capsys, "init", "survey.2030.csv", "--response", "visits")
    assert '2: "illness", "gender"' in printed(capsys, "plan", "survey.yaml")
    written = Path("survey.yaml").read_text()
    assert printed(capsys, "init", "survey.2030.csv", "--response", "visits", "--output", "-") == written
    assert "File exists" in printed(capsys, "init", "survey.2030.csv", "--response", "illness", status=2)
    assert Path("survey.yaml").read_text() == written
    spaced = printed(capsys, "init", "survey.2030.csv", "--response", "visits", "--output", "Wave 3.yaml")
    assert "shapdist run 'Wave 3.yaml'" in spaced


def test_plan_quotes_the_job_and_writes_nothing(tmp_path, capsys):
    quote = json.loads(printed(capsys, "plan", write_config(tmp_path), "--json"))
    assert (quote["rows"], quote["method"], quote["subsets"]) == (5190, "exact", len(expected().subsets))
    # Each subset has two single-precision numbers for each of 40 replicates.
    assert 0.5 < quote["disk_bytes"] / (quote["subsets"] * 8 * 40) < 2
    assert not (tmp_path / "out").exists()
