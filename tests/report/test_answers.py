"""What a reader comes to the examples' pages for."""

import re

import pytest

from shapdist import Result
from shapdist.report.order_sentences import tiers
from shapdist.report.reading import reading_of
from shapdist.report.sentences import findings
from tests.report.examples import (
    KINDS,
    example,
    gaussian,
    linear,
    page_of,
    said,
    shipped,
    shipped_page,
    text_of,
    with_column,
)

JARGON = r"(?i)deviance|player|Kullback|Leibler|Quigley|degrees of freedom|bootstrap|offset|R²"
MODELS = [kind for kind in KINDS if kind not in ("function", "sensitivity", "surrogate", "aic", "controls")]


def first_screen(page):
    """The heading, the answer and the contents."""
    return text_of(page.partition("<body>")[2].partition("<section")[0])


def test_the_tariff_is_said_to_be_held_fixed_and_telematics_come_first():
    result = shipped("tariff")
    fixed, groups, players = findings(reading_of(result.record))
    assert fixed.startswith("“today's tariff” is in every model")
    assert "0 means no better than “today's tariff”" in fixed
    assert f"cut the error in predicting “amount” by {result.total:.2%}" in fixed
    assert f"“telematics” cuts the error by {result.groups.shapley['telematics']:.2%}" in groups
    assert "“rated today” is not shown to add to “today's tariff”" in groups
    assert "which may already hold what they tell" in players


def test_a_driver_that_works_in_one_country_is_not_to_be_dropped():
    text = text_of(shipped_page("survey_drivers"))
    assert "“yes” rather than “no” goes with an answer nearer “Too Much” in “Sweden”" in text
    assert "are not shown to matter over all rows together" in text
    assert "Do not drop “University degree” and “Member of a religion”" in text
    assert "If you drop them" not in text


def test_controls_are_said_to_be_held_fixed():
    result = gaussian(linear(["a", "b", "c"]), predictors=["a"], controls=["b", "c"], labels={"b": "Bee"})
    assert said(result).startswith("“Bee” and “c” are in every model")
    assert f"With the controls alone the figure is {result.baseline:.1%}" in said(result)


@pytest.mark.parametrize("kind", MODELS)
def test_the_first_screen_has_no_jargon(kind):
    assert re.findall(JARGON, first_screen(page_of(kind))) == []


def test_every_stretch_of_the_order_that_is_not_settled_is_named():
    result = gaussian(linear(list("abcde"), 20_000, slopes=[3, 1.5, 1.5, 0.5, 0.5]), bootstrap=200)
    assert [sorted(tier) for tier in tiers(reading_of(result.record))] == [["a"], ["b", "c"], ["d", "e"]]
    assert re.search(r"“a” first\. .* in places 2 and 3 \(.*\) and in places 4 and 5 \(", said(result))


@pytest.mark.parametrize("kind", ["visits", "postcode", "sampled", "percentile", "odd names"])
def test_no_place_is_called_sure_that_the_table_leaves_open(kind):
    reading, end = reading_of(example(kind).record), 0
    for tier in tiers(reading):
        end += len(tier)
        assert max(reading.rows[name].rank_upper for name in tier) <= end


@pytest.mark.parametrize(("family", "link"), [("gaussian", "identity"), ("gamma", "inverse")])
def test_the_answer_names_the_effect_that_differs_with_its_segments_and_directions(family, link):
    frame = with_column(linear(["a", "b"], 3000, slopes=[0, 1]), "land", ["east", "north", "west"])
    frame["y"] += 30 + frame.a * frame.land.map({"east": 1, "north": 0, "west": -1})
    text = said(gaussian(frame, family=family, link=link, by="land", inference=True, bootstrap=False))
    assert "The effect of “a” differs by “land”, and no other predictor's is shown to." in text
    assert "with a higher “y” in “east”" in text
    assert "with a lower “y” in “west”" in text
    assert "has no sure direction elsewhere" in text


def test_segments_without_a_test_of_effects_say_so():
    assert "was not tested" in page_of("odd names")
    assert "its effect differs" not in said(example("odd names"))


def test_an_estimate_outside_its_interval_has_a_note_in_each_table():
    content = gaussian(linear(["a", "b"], slopes=[1, 0]), groups={"g": ["b"]}).to_dict()
    below = {"corrected": -0.002, "lower": 0.0, "last_corrected": -0.002, "last_lower": 0.0}
    content["importance"]["b"] |= below | {"owen_corrected": -0.002, "owen_lower": 0.0}
    content["groups"]["g"] |= below
    note = "so its interval stops at 0"
    tables = [
        table for table in Result(content).to_html().split("<table") if re.search(r">-0\.(2%|002)", table)
    ]
    assert len(tables) == 5
    assert all(note in table for table in tables)
    assert note in " ".join(repr(Result(content)).split())
    assert note not in page_of("one player")


def test_plots_are_titled_by_the_player():
    frame = with_column(linear(["a", "b", "c"], 500), "k", ["u", "v"]).assign(y=lambda frame: frame.y > 0)
    predictors = {"Age": "bs(a, df=4)", "Kind": "C(k)", "Car": ["b", "c"]}
    page = gaussian(
        frame, family="binomial", predictors=predictors, inference=True, bootstrap=False
    ).to_html()
    assert {"Age", "Kind", "Car: b", "Car: c"} <= set(re.findall("<h3>(.*?)</h3>", page))
    assert not re.search(r"<(h3|text)[^>]*>(bs|C)\(", page)


def test_only_normal_errors_are_tested_for_normality():
    frame = linear(["a"], 200).assign(y=lambda frame: frame.y.abs().round())
    for family in ("gaussian", "poisson"):
        result = gaussian(frame, family=family, inference=True, bootstrap=False)
        assert ("Shapiro" in repr(result)) == (family == "gaussian")


@pytest.mark.parametrize("kind", KINDS)
def test_the_contents_lead_to_every_section_and_every_chart_has_a_name(kind):
    page = page_of(kind)
    links = re.findall(r'href="#(.*?)"', page.partition("<nav")[2].partition("</nav>")[0])
    assert links == re.findall(r'<section id="(.*?)"', page)
    assert len(set(links)) == len(links) == page.count("<section")
    assert len(re.findall(r'<svg role="img" aria-label="Chart\. \w', page)) == page.count("<svg") > 0
    assert "<script" not in page
