"""The sentences that give a verdict are true of the figures, in awkward cases too."""

import re

import numpy as np
import pytest

from shapdist import Result
from shapdist.report.effect_sentences import course
from shapdist.report.order_sentences import standing_out
from shapdist.report.reading import ModelReading
from shapdist.report.search_tables import advised_size, best_models_advice, keep_or_drop_advice
from tests.report.examples import example, gaussian, linear, page_of, said, text_of, with_column


def section(page, anchor):
    return page.partition(f'<section id="{anchor}">')[2].partition("</section>")[0]


def changed(kind, player, **figures):
    content = example(kind).to_dict()
    content["importance"][player] |= figures
    return Result(content)


def noise(**keys):
    frame = with_column(linear(["a"], 400, slopes=[0]), "code", [f"c{code}" for code in range(30)])
    return gaussian(frame, groups={"both": ["a", "code"]}, find=["best_models"], **keys)


@pytest.mark.parametrize(
    ("anchor", "advice"),
    [
        ("credibility", "Keep the term"),
        ("relativities", "put “b” above “a”, and “c” below it. These rows do not tell “d” from “a”"),
        ("keep-it-or-drop-it", "“copy” and “noise” each add nothing sure"),
        ("best-models", "For a short model, take “x”, “z”, “kind” and “Area”"),
        ("overlaps", "shared by “x” with “copy”"),
        ("interactions", "Add z × kind"),
        ("interactions", "You can drop “z:noise”"),
        ("effects", "The predicted mean rises from"),
    ],
)
def test_each_decision_has_a_plot_and_advice_that_are_not_folded_away(anchor, advice):
    shown = re.sub("<details>.*?</details>", "", section(page_of("decisions"), anchor), flags=re.DOTALL)
    assert "<svg" in shown
    assert advice in text_of(shown)


def test_the_range_of_a_credibility_term_follows_from_its_variance():
    reach = np.exp(1.96 * np.sqrt(example("decisions").record.variances["credibility(area)"]))
    assert f"multiply the expected “y” by between {1 / reach:.2f} and {reach:.2f}." in page_of("decisions")


def test_an_effect_is_told_as_it_is_drawn():
    frame = linear(["up", "down", "bowl", "flat"], slopes=[1, -1, 0, 0])
    predictors = {"up": "up", "down": "down", "bowl": "poly(bowl, 2)", "flat": "flat"}
    result = gaussian(frame.assign(y=frame.y + frame.bowl**2), predictors=predictors, inference=True)
    reading = ModelReading(result.record)
    told = {name: course(reading, *reading.effects_of(name)) for name in predictors}
    assert " rises " in told["up"]
    assert " falls " in told["down"]
    assert float(re.search(r"lowest near (\S+)", told["bowl"])[1]) == pytest.approx(0, abs=0.2)
    assert [name for name, text in told.items() if "may be chance" in text] == ["flat"]


def test_a_group_of_noise_does_not_pass_on_a_raw_interval():
    result = noise(bootstrap={"interval": "percentile"})
    assert result.groups.lower["both"] > 0
    assert "“both” is not shown to matter" in said(result)


def test_a_model_that_harms_says_so_with_its_interval_and_advises_no_predictor():
    result = noise(measure="heldout_kl")
    total, text = result.record.bootstrap.total, text_of(result.to_html())
    shown = re.search(r"worse: the cut in error is (\S+)% \(95% interval: (\S+)% to (\S+)%\)", text)
    figures = [float(figure) / 100 for figure in shown.groups()]
    assert figures == pytest.approx([result.total, total.lower, total.upper], abs=6e-4)
    assert advised_size(ModelReading(result.record)) == 0
    for words in ("so keep the baseline", "do not choose among them", "their order tells nothing"):
        assert words in text


def test_a_predictor_without_a_test_is_not_said_to_pass_it():
    assert "“a” is shown to matter" in said(example("one player"))
    text = said(changed("percentile", "age", above_noise=None))
    assert "“age” could not be tested" in text
    assert "Every predictor" not in text


def test_a_leader_stands_out_only_with_the_largest_value():
    assert standing_out(ModelReading(example("postcode").record)) == ["a"]
    assert standing_out(ModelReading(changed("postcode", "postcode", corrected=0.5).record)) == []


def test_a_predictor_marked_as_chance_is_not_simply_to_be_kept():
    text = keep_or_drop_advice(ModelReading(changed("postcode", "postcode", last_p=0.01).record))
    assert text.startswith("Keep “a” and “b”, which")
    assert "“postcode” is sure beside all the others, but not on average" in text


def test_a_model_of_all_predictors_is_not_called_short():
    result = gaussian(linear(["a", "b"]), find=["best_models"], bootstrap=False)
    assert best_models_advice(ModelReading(result.record)).startswith("Keep all the players")


def test_inference_is_not_asked_for_where_it_is_on():
    content = example("drivers").to_dict()
    del content["comparison"]["players"]
    text = section(Result(content).to_html(), "segments")
    assert "was not tested" in text
    assert "inference: true" not in text
