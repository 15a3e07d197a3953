"""The commands on a stored run, and the promise that every format always opens.

format_1/ was written by shapdist 0.1.0, and format_2/ by its successor. Never write them again.
"""

import html
import json
import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from ruamel import yaml

import shapdist
from shapdist.cli import main
from shapdist.config.load import load_config
from tests.cli.test_commands import printed

EXAMPLE = Path(__file__).with_name("format_1")


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(EXAMPLE / "run", tmp_path / "run")


def analyzed(name="visits", **changes):
    keys = load_config(EXAMPLE / f"{name}.yaml").model_dump(exclude_unset=True, exclude={"output"}) | changes
    return shapdist.analyze(keys.pop("data"), **keys)


def test_a_run_of_format_1_opens_whole():
    result = shapdist.load(EXAMPLE / "run")
    assert result.to_dict() == json.loads((EXAMPLE / "run" / "result.json").read_bytes())
    assert result.importance.shapley.to_dict() == pytest.approx(analyzed().importance.shapley.to_dict())
    assert sorted(result.subsets["mask"]) == list(range(8))
    assert len(result.predictions) == len(pd.read_csv(EXAMPLE / "visits.csv"))
    assert "illness" in result.to_html()


def test_a_run_of_format_1_is_reduced_again_to_its_own_numbers(run, capsys):
    printed(capsys, "report", run)
    rebuilt, stored = shapdist.load(run), shapdist.load(EXAMPLE / "run")
    values = ["shapley", "share", "rank", "first", "last"]
    pd.testing.assert_frame_equal(rebuilt.importance[values], stored.importance[values], check_like=True)
    # Its 50 replicates give today's verdicts, up to their own random error.
    today = analyzed().importance
    pd.testing.assert_series_equal(rebuilt.importance["above_noise"], today["above_noise"])
    ends = ["corrected", "lower", "upper"]
    pd.testing.assert_frame_equal(rebuilt.importance[ends], today[ends], atol=0.02)
    pd.testing.assert_frame_equal(rebuilt.predictions, stored.predictions)
    assert rebuilt.to_dict().keys() >= stored.to_dict().keys()
    assert rebuilt.to_dict()["diagnostics"] == stored.to_dict()["diagnostics"]


@pytest.mark.parametrize("name", ["hurdle", "ordered"])
def test_parts_segments_and_classes_of_format_1_get_todays_verdicts(name, tmp_path, capsys):
    run = shutil.copytree(EXAMPLE / name, tmp_path / name)
    assert shapdist.load(run).to_dict() == json.loads((run / "result.json").read_bytes())
    printed(capsys, "report", run)
    rebuilt, today = shapdist.load(run), analyzed(name)
    assert rebuilt.to_dict().keys() >= shapdist.load(EXAMPLE / name).to_dict().keys()
    for ours, right in [
        (rebuilt, today),
        *zip(rebuilt.segments.values(), today.segments.values(), strict=True),
    ]:
        ends = ["corrected", "lower", "upper"]
        errors = (ours.importance[ends] - right.importance[ends]).abs().max(axis=1)
        assert (errors < 0.2 * (right.importance.upper - right.importance.lower)).all()


@pytest.mark.parametrize("keys", [{"cluster": "region"}, {"missing": "impute"}, {"outliers": 0.05}])
def test_report_says_to_run_again_where_format_1_holds_no_sound_verdict(run, capsys, keys):
    manifest = json.loads((run / "manifest.json").read_bytes())
    (run / "manifest.json").write_text(json.dumps(manifest | {"config": manifest["config"] | keys}))
    assert "Run it again." in " ".join(printed(capsys, "report", run).split())
    rebuilt = shapdist.load(run).importance
    assert not {"lower", "above_noise"} & set(rebuilt)
    assert rebuilt.shapley.to_dict() == shapdist.load(EXAMPLE / "run").importance.shapley.to_dict()


def test_a_run_of_format_2_opens_whole_and_is_reduced_again_to_its_own_numbers(tmp_path, capsys):
    run = shutil.copytree(EXAMPLE.with_name("format_2") / "run", tmp_path / "run")
    stored = shapdist.load(run)
    assert stored.to_dict() == json.loads((run / "result.json").read_bytes())
    assert (len(stored.subsets), len(stored.predictions)) == (8, 400)
    printed(capsys, "report", run)
    rebuilt = shapdist.load(run)
    assert rebuilt.to_dict().keys() >= stored.to_dict().keys()
    for ours, theirs in [(rebuilt, stored), (rebuilt.parts["zero"], stored.parts["zero"])]:
        pd.testing.assert_frame_equal(ours.importance, theirs.importance)


def test_report_changes_the_measure_and_level_in_every_file(run, capsys):
    before = shapdist.load(run).importance
    printed(capsys, "report", run, "--level", 0.5)
    narrower = shapdist.load(run).importance
    assert (narrower.upper - narrower.lower < before.upper - before.lower).all()
    shown = json.loads(printed(capsys, "report", run, "--measure", "mcfadden", "--format", "json"))
    right = analyzed(measure="mcfadden").importance.shapley.to_dict()
    assert shown == shapdist.load(run).to_dict()
    assert pd.read_csv(run / "importance.csv", index_col=0).shapley.to_dict() == pytest.approx(right)
    assert "McFadden" in (run / "report.html").read_text(encoding="utf-8")
    config = json.loads((run / "manifest.json").read_bytes())["config"]
    assert (config["measure"], config["bootstrap"]["level"]) == ("mcfadden", 0.5)


@pytest.mark.parametrize(
    ("option", "word"),
    [
        (("--measure", "heldout_kl"), "other fits"),
        (("--measure", "mcfaden"), "mcfadden"),
        (("--level", 95), "level"),
    ],
)
def test_a_refused_report_changes_nothing(run, capsys, option, word):
    assert word in printed(capsys, "report", run, *option, status=2)
    assert (run / "result.json").read_bytes() == (EXAMPLE / "run" / "result.json").read_bytes()


def test_report_gives_other_formats(run, tmp_path, capsys):
    assert "| illness" in printed(capsys, "report", run, "--format", "markdown")
    options = ["--table", "main", "--columns", "rank", "--digits", "2", "--caption", "A", "--label", "tab:a"]
    assert "\\label{tab:a}\n\\begin{tabular}{lr}" in printed(
        capsys, "report", run, "--format", "latex", *options
    )
    assert main(["report", str(run), *options]) == 2
    assert "Add --format latex" in capsys.readouterr().err
    assert "tabular" in printed(capsys, "report", run, "--format", "latex", "--excel", tmp_path / "a.xlsx")
    assert any(
        "illness" in row for sheet in openpyxl.load_workbook(tmp_path / "a.xlsx") for row in sheet.values
    )


def test_the_page_shows_no_default_as_if_it_were_applied(run, capsys):
    printed(capsys, "report", run, "--level", 0.9)
    page = (run / "report.html").read_text(encoding="utf-8")
    shown = yaml.YAML().load(html.unescape(page.partition("<pre>")[2].partition("</pre>")[0]))
    given = yaml.YAML().load(EXAMPLE / "visits.yaml")
    assert shown.keys() == given.keys() - {"output"}
    assert shown["bootstrap"] == {"replicates": 50, "level": 0.9}


def test_compare_finds_no_move_between_copies(run, capsys):
    assert "No player moved" in printed(capsys, "compare", EXAMPLE / "run", run)


def test_a_folder_of_runs_points_to_the_latest(run, tmp_path, capsys):
    for day in ("2026-01-31", "2026-02-28"):
        shutil.copytree(run, tmp_path / "nightly" / day)
    (tmp_path / "nightly" / "notes.txt").write_text("")
    assert main(["report", str(tmp_path / "nightly")]) == 2
    assert f"Give one, such as {tmp_path}/nightly/2026-02-28." in capsys.readouterr().err
    assert main(["report", str(tmp_path / "nightly" / "notes.txt")]) == 2
    assert "holds no run" in capsys.readouterr().err


def test_a_damaged_result_is_named_and_report_rebuilds_it(run, capsys):
    document = json.loads((run / "result.json").read_bytes())
    (run / "result.json").write_text(json.dumps(document | {"importance": None}))
    with pytest.raises(shapdist.InputError, match=r"result\.json is damaged"):
        shapdist.load(run)
    printed(capsys, "report", run)
    assert shapdist.load(run).total == pytest.approx(document["total"])
