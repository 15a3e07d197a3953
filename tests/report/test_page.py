"""What the page says."""

import json
import re

import pytest

from shapdist import Result
from shapdist.report.audit import Provenance
from shapdist.report.page import report_html
from shapdist.report.reading import reading_of
from tests.report.examples import KINDS, example, gaussian, linear, page_of, said, text_of, with_column


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_result_has_a_small_page_without_gaps(kind):
    page = page_of(kind)
    assert len(page.encode()) < 1_000_000
    assert not re.search(r"\b(nan\b|inf\b|None[^.])", text_of(page))


def test_result_json_alone_gives_the_same_page():
    stored = Result(json.loads(json.dumps(example("hurdle").to_dict())))
    assert stored.to_html() == page_of("hurdle")


def test_the_answer_for_the_doctor_visits():
    text = said(example("visits"))
    assert "“reduced” leads with 57%" in text
    assert "surely put “reduced” first and “illness” second." in text
    assert "“private” is not shown to matter" in text


def test_a_shuffled_postcode_does_not_pass_for_the_leader():
    result = example("postcode")
    assert result.importance.shapley.idxmax() == "postcode"
    text = said(result)
    assert "“a” leads" in text
    assert "“postcode” would lead if what it gains by chance were counted" in text
    assert "“postcode” is not shown to matter" in text
    assert list(result.importance.index) == ["a", "b", "postcode"]


def test_equal_predictors_have_no_sure_lead():
    text = said(gaussian(linear(["a", "b"], slopes=[1, 1])))
    assert "do not settle" in text
    assert "is sure" not in text


def test_copies_share_the_lead():
    frame = linear(["a"])
    assert "“a” and “b” share the lead" in said(gaussian(frame.assign(b=frame.a), bootstrap=False))


def test_pure_noise_has_no_leader():
    text = said(gaussian(linear(["a", "b"], slopes=[0, 0])))
    assert "No predictor is shown to matter" in text
    assert "lead" not in text


def test_where_smaller_is_better_the_largest_fall_leads():
    assert "“b” leads with 60%" in said(example("function"))


def test_chance_is_taken_off_even_where_intervals_are_withheld():
    codes = [f"p{code}" for code in range(80)]
    result = gaussian(with_column(linear(["a"], rows=220, slopes=[0.8]), "postcode", codes))
    assert "withheld" in result.to_dict()["bootstrap"]
    assert result.importance.shapley.idxmax() == "postcode"
    assert "“a” leads" in said(result)
    assert "postcode\u00a0†" in repr(result)
    assert "% interval" not in result.to_html()


def test_withheld_intervals_give_their_reason():
    assert "These figures have no intervals" in said(example("few rows"))
    assert "12 rows are too few" in page_of("few rows").partition("<details")[0]


@pytest.mark.parametrize("kind", ["aic", "held out"])
def test_shares_are_not_shown_where_the_measure_forbids_them(kind):
    assert "of what the predictors explain" not in said(example(kind))
    assert ">share<" not in page_of(kind)
    assert "You may not read the values as shares" in page_of(kind)


def test_only_intervals_that_are_net_of_chance_are_called_so():
    assert "raw 95% interval" in page_of("percentile")
    assert "raw 95% interval" not in page_of("visits") + page_of("held out")
    assert "net of what each player gains" in page_of("visits")
    assert "net of what each player gains" not in page_of("percentile") + page_of("held out")


def test_the_auditor_finds_the_manifest():
    provenance = Provenance(
        fingerprint="0123abcd",
        versions={"numpy": "9.9"},
        config={"response": "<y>", "exclude": [], "labels": None, "bootstrap": {"level": 0.95}},
    )
    page = report_html(example("one player").record, provenance)
    assert all(part in page for part in ["0123abcd", "numpy 9.9", "&lt;y&gt;", "level: 0.95"])
    assert "exclude" not in page
    assert "labels: false" in page


def test_labels_replace_names_and_stay_apart():
    content = example("visits").to_dict() | {
        "labels": {"reduced": "Days off", "age": "Same", "health": "Same"}
    }
    text = said(Result(content))
    assert "“Days off” leads" in text
    assert "“Same (health)”" in text
    assert "“Same (age)”" in text


def test_the_page_names_files_but_no_folder_or_host():
    runs = {"model": "/secret/beam.py:f", "import_path": "/secret", "files": ["C:\\secret\\mesh.dat"]}
    config = {
        "data": {"path": "s3://secret/claims.csv"},
        "output": "/secret/runs",
        "dask": {"scheduler": "tcp://secret:8786"},
        "sensitivity": runs | {"surrogate": {"data": {"path": "/secret/runs.csv"}}},
        "levels": ["/home", "/shop"],
    }
    page = report_html(example("one player").record, Provenance(config=config))
    assert "secret" not in page
    assert all(name in page for name in ["claims.csv", "beam.py:f", "mesh.dat", "runs.csv", "/shop"])


def test_a_segment_that_is_fitted_exactly_has_no_leader():
    frame = linear(["a", "b", "c"]).assign(kind=["tiny"] * 3 + ["usual"] * 1997)
    assert "In “tiny”, no predictor is known to stand out" in said(gaussian(frame, by="kind"))


def test_a_survey_s_questions_read_well():
    stem = "How much do you agree or disagree with these statements"
    labels = {"a": f"Q5. {stem}? - Price", "b": f"Q5. {stem}? - Staff", "c": f"Q6. {stem}? - Price"}
    result = gaussian(linear(["a", "b", "c"]), labels=labels | {"y": "Happy?"})
    names = [reading_of(result.record).name(player) for player in "abc"]
    assert names == ["Q5. How much do you… Price", "Q5. How much do you… Staff", labels["c"]]
    assert "What accounts for “Happy?”?" in result.to_html()
