"""What the page, the plots and the exports say of a gap."""

from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from shapdist import Result
from shapdist.report.gap_reading import NOT_JUSTIFIED
from tests.gaps.books import KINDS, PLAYERS, book, gap_of
from tests.report.examples import outputs_of, said, text_of

BOOK = book(1500).assign(half=lambda frame: frame.unit % 2)


@cache
def result_of(kind):
    keys = {"response": "claims", "family": "poisson", "exposure": "years", "controls": ["power"]}
    return gap_of(BOOK, kind, predictors=[*PLAYERS, "idle"], groups={"pair": PLAYERS}, by="half", **keys)


def test_the_answer_opens_with_both_rates_and_says_which_way_each_player_works():
    sums, result = BOOK.groupby("sex")[["claims", "years"]].sum(), result_of("adjusted")
    first, second = sums.claims / sums.years
    text, values = said(result), result.importance.shapley
    assert text.startswith(
        f"The rate of “claims” per unit of “years” is {second:.3f} where “sex” is “M”, and {first:.3f} where "
        f"it is “F”. That is a gap of {second - first:.4f}"
    )
    assert f"“age” ({values['age']:.4f}) puts “M” above “F”." in text
    assert f"“area” ({values['area']:.4f}) puts “F” above “M”." in text
    assert "“idle” is not shown to account for any of it." in text
    assert f"{result.baseline:.4f} comes from the controls." in text


@pytest.mark.parametrize("kind", KINDS)
def test_every_output_says_that_explained_is_not_justified(kind):
    result = Result(result_of(kind).to_dict())
    for text in outputs_of(result):
        assert NOT_JUSTIFIED in text
        assert ("fit kept" in text) == (kind == "predicted")


@pytest.mark.parametrize("kind", KINDS)
def test_the_waterfall_runs_from_the_observed_gap_to_what_is_left(kind):
    result = result_of(kind)
    bars = result.plot.waterfall(Figure().subplots()).collections[0].get_paths()
    starts, ends = np.array([bar.vertices[[0, 2], 0] for bar in bars]).T
    gap = result.record.gap
    assert_allclose(
        starts - ends, [-gap.observed, result.baseline, *result.importance.shapley, -gap.unexplained]
    )
    assert_allclose(starts[1:-1], ends[:-2])
    assert ends[-2] == pytest.approx(ends[-1])


def test_the_frontier_shows_each_models_gap_and_fit():
    result = result_of("predicted")
    points = result.plot.frontier(Figure().subplots()).lines[0].get_xydata()
    assert_allclose(points, result.frontier[["gap", "fit"]].abs())
    best = result.frontier.iloc[-1]
    keys = {"response": "claims", "family": "poisson", "exposure": "years", "controls": ["power"]}
    plain = gap_of(BOOK, "predicted", predictors=best.players, bootstrap=False, **keys)
    assert best.gap == pytest.approx(plain.total, abs=1e-6)
    assert best.fit == pytest.approx(1 - plain.record.deviance / plain.record.null_deviance)


def test_the_plot_of_values_reads_a_mark_as_a_gaps():
    result = result_of("adjusted")
    legend = result.plot(Figure().subplots()).get_legend()
    assert "† may be 0" in [text.get_text() for text in legend.get_texts()]


def test_the_groups_names_stay_text():
    frame = BOOK[:300].assign(**{"<i>": lambda rows: rows.sex.map({"F": "<b>", "M": "$x_$"})})
    page = gap_of(frame, "predicted", between="<i>").to_html()
    assert "<b>" not in page
    assert "<i>" not in page
    assert "“<b>” less “$x_$”" in text_of(page)
