"""A driver analysis in tables and plots."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from shapdist import InputError, analyze
from tests.report.examples import example, page_of


def printed_row(result, title, name):
    """The words of a row in the printed table of that title."""
    lines = repr(result).partition(f"\n{title}\n")[2].splitlines()
    return next(line for line in lines if line.startswith(name)).split()[1:]


def test_scores_are_signed_and_marked():
    result = example("drivers")
    score = result.scores.loc[("relative_weights", "=1+1")]
    row = printed_row(result, "Relative weights", "=1+1")
    assert row[0] == f"{-score.importance:.1f}"
    assert row[-2:] == ["*", "<0.001"]
    assert "*" not in printed_row(result, "Relative weights", "[red]")
    assert "corrected for multiple comparisons (Holm)" in page_of("drivers")


def test_a_segment_is_marked_where_it_differs():
    result = example("drivers")
    low, high = (result.segments[level].coefficients.estimate["<b>"] for level in ("$x_$", "[red]"))
    marks_and_values = printed_row(result, "Coefficients by segment", "<b>")
    assert marks_and_values[::2] == ["▼", "▲"]
    assert list(map(float, marks_and_values[1::2])) == pytest.approx([low, high], rel=1e-3)
    assert len(printed_row(result, "Coefficients by segment", "=1+1")) == 2
    assert result.comparison.difference["coefficients", "[red]", "<b>"] == pytest.approx(high - low)
    assert "among them, differ between the segments" in page_of("drivers")
    assert "do not differ significantly" in page_of("multinomial")


def test_the_page_has_every_diagnostic_plot():
    page = page_of("drivers").partition("<h2>Diagnostics")[2]
    assert page.count("<svg") == 9
    assert page_of("drivers").partition("<h2>Effects")[2].partition("<h2>")[0].count("<svg") == 6


def test_classes_have_their_own_tables():
    ordered, multinomial = example("ordered"), example("multinomial")
    assert list(ordered.thresholds.index) == ["<b>|=1+1", "=1+1|$x_$"]
    assert list(ordered.confusion.sum(axis=1)) == [200, 200, 200]
    assert ordered.diagnostics.statistic["accuracy"] == np.trace(ordered.confusion) / 600
    assert multinomial.coefficients.index.names == ["class", "term"]
    assert list(multinomial.anova.df) == [2, 6]


def test_a_linear_effect_has_the_coefficient_as_its_slope():
    result = example("drivers")
    x, y = result.plot.effect("=1+1", Figure().subplots()).lines[0].get_data()
    assert np.polyfit(x, y, 1)[0] == pytest.approx(result.coefficients.estimate["=1+1"], rel=1e-5)


def test_leverages_add_up_to_the_number_of_coefficients():
    rows, leverages = example("drivers").plot.diagnostic("leverage", Figure().subplots()).lines[0].get_data()
    assert list(rows) == list(range(600))
    assert sum(leverages) == pytest.approx(7, rel=1e-3)


def test_a_wrong_name_gets_the_nearest():
    with pytest.raises(InputError, match='Did you mean "residuals"'):
        example("drivers").plot.diagnostic("residual")
    with pytest.raises(InputError, match="inference: true"):
        example("visits").plot.effect("age")


def test_accuracy_stands_beside_that_of_the_commonest_class():
    assert "Always predicting the commonest class is right in 33.3%." in repr(example("ordered"))


def test_a_large_factor_does_not_crowd_the_other_coefficients_off_the_screen():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"ward": np.arange(600) % 60, "age": rng.normal(size=600), "y": rng.normal(size=600)})
    keys = {"response": "y", "family": "gaussian", "inference": True, "bootstrap": False}
    result = analyze(rows, predictors=["C(ward)", "age"], **keys)
    table = repr(result).partition("\nCoefficients\n")[2].partition("\n\n")[0]
    assert [line.split()[0] for line in table.splitlines()[1:4]] == ["Intercept", "age", "C(ward)[1]"]
