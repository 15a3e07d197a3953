import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from shapdist import InputError
from tests.data.samples import cells, refusal, sample, survey, term

FRAME = survey().assign(
    **{
        "Infant.Mortality": lambda f: f.tenure + 1,
        "class": lambda f: f.tenure * 2,
        "Nº (k€)": lambda f: -f.tenure,
    },
    day=pd.date_range("2024-01-01", periods=60),
)
X = FRAME.tenure.to_numpy()


def values(text, frame=FRAME):
    return np.column_stack(term(sample(frame, predictors=[text]), text).values)


def projection(columns):
    design = np.column_stack([np.ones(len(columns)), columns])
    return design @ np.linalg.pinv(design)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("log(tenure)", np.log(X)),
        ("log1p(tenure) - sqrt(abs(-tenure)) * exp(1)", np.log1p(X) - np.sqrt(X) * np.e),
        ("2 * tenure^2 + 1", 2 * X**2 + 1),
        ("-tenure ** 2 // 3 % 5", -(X**2) // 3 % 5),
        ("clip(tenure, 3, 8)", X.clip(3, 8)),
        ("clip(tenure, upper=8)", X.clip(None, 8)),
        ("log(Infant.Mortality) + class", np.log(X + 1) + 2 * X),
        ("Nº (k€)", -X),
        ("abs(`Nº (k€)`)", X),
        ('tenure * (region == "North")', X * (FRAME.region == "North")),
        ('day - "2024-01-01"', np.arange(60)),
    ],
)
def test_a_term_has_its_value(text, expected):
    assert_allclose(values(text)[:, 0], expected)


@pytest.mark.parametrize(
    ("condition", "as_pandas"),
    [
        ("3 < tenure <= 8", None),
        ('region in ["North", "Zürich"] and not tenure > 9', None),
        ("region not in ('North',) or income < 0", None),
        ("visits in [0, 1, 3]", None),
        ('"North" == region', None),
        ("tenure > visits", None),
        ("tenure > 3 AND NOT(region == “North”)", 'tenure > 3 and region != "North"'),
        ("day >= 2024-02-01", 'day >= "2024-02-01"'),
        ('day > "2024-02-11" - 10', 'day > "2024-02-01"'),
        ("day + 1 <= 2024-01-20", 'day <= "2024-01-19"'),
    ],
)
def test_a_filter_keeps_the_rows_that_pandas_does(condition, as_pandas):
    prepared = sample(FRAME, predictors=["income"], filter=condition)
    assert prepared.position.tolist() == FRAME.query(as_pandas or condition).index.tolist()


def test_a_gap_leaves_a_condition_open_unless_another_part_settles_it():
    frame = pd.DataFrame(
        {"visits": range(5), "x": np.arange(5) / 2, "a": [np.nan, np.nan, 1, 0, 1], "b": [1, 0, 0, 1, 1]}
    )
    either = sample(frame, predictors=["x"], filter="a == 1 or b == 1")
    assert either.position.tolist() == [0, 2, 3, 4]
    assert "leaves out 1 row" in either.warnings[0]
    assert sample(frame, predictors=["x"], filter="not (a == 1 and b == 1)").position.tolist() == [1, 2, 3]


def test_single_precision_compares_as_it_was_typed():
    frame = FRAME.assign(x=np.float32([0.1, 0.3, 0.5] * 20))
    prepared = sample(frame, predictors=["C(x)", "cut(x, [0.1])"], filter="x <= 0.3")
    assert [found.levels for found in prepared.terms] == [("0.1", "0.3"), ("<= 0.1", "> 0.1")]


def test_a_misspelt_level_in_a_filter_is_pointed_out():
    assert 'Did you mean "North"' in sample(survey(), filter='region != "Nroth"').warnings[0]
    assert 'Did you mean "North"' in refusal(FRAME, filter='region == "Nroth"')


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getpid()",
        "log(tenure + 0 * __import__('os').getpid())",
        "tenure.__class__",
        "(tenure).real",
        "tenure[0]",
        "(lambda: 1)()",
        "[x for x in tenure]",
        "f'{tenure}'",
        "log(*tenure)",
        "clip(tenure, **tenure)",
        "tenure if tenure else tenure",
        "(tenure := 1)",
        "eval('1') + tenure",
    ],
)
def test_code_is_refused_and_quoted(text):
    assert text in refusal(FRAME, predictors=[text])
    assert text in refusal(FRAME, filter=text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("log(income)", "is not finite"),
        ("1 / (tenure - tenure)", "is not finite"),
        ("C(log(income))", "is not finite"),
        ("cut(log(income), [1])", "is not finite"),
        ("log(income) > 1", "is not finite"),
        ("bs(log(income), df=4)", "is not finite"),
        ("tenure * 9 ** 9 ** 9 ** 9", "is not finite"),
        ("log(region)", "needs numbers"),
        ("lgo(tenure)", 'Did you mean "log"'),
        ("np.log(tenure)", 'Did you mean "log"'),
        ("log(tenrue)", 'Did you mean "tenure"'),
        ("Nº (k)", 'Did you mean "Nº (k€)"'),
        ("tenure:income", "interactions"),
        ("(tenure > 1) & (income > 1)", "and, or, not"),
        ("tenure = 1", "=="),
        ("tenure is not None", "x == x"),
        ("region == North", "in quotes"),
        ("day > 2024", "Write a date"),
        ("bs(tenure, dof=5)", "df"),
        ("bs(tenure, df=1e9)", "from 3 to 100"),
        ("bs(tenure, knots=[50])", "outside the data"),
        ("log(bs(tenure, df=4))", "whole term"),
        ("poly(tenure > 3, 2)", "distinct values"),
        ("cut(tenure, [5, 2])", "rising order"),
        ("cut(tenure, 4)", "list of edges"),
        ("log(visits + 1)", "the response"),
        pytest.param("tenure+" * 5000 + "1", "characters long", id="long"),
        pytest.param("tenure+" * 2500 + "1", "nested", id="chained"),
        pytest.param("(" * 500 + "tenure" + ")" * 500, "nested", id="deep"),
    ],
)
def test_a_wrong_term_names_its_cause(text, cause):
    assert cause in refusal(FRAME, predictors=[text])


def test_all_wrong_columns_are_in_one_message():
    message = refusal(FRAME, predictors=["tenrue", "log(incme)"], exposure="yers", filter="regin == 'North'")
    assert all(word in message for word in ("tenrue", "incme", "yers", "regin"))


ATOMS = st.sampled_from(
    ["tenure", "region", "day", "income", "0", "2", "1e999", "'North'", "2024-01-09", "true", "[1, 2]", "[]"]
)
TERMS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds(
            "({} {} {})".format,
            inner,
            st.sampled_from(["+", "-", "*", "/", "^", "==", "<", "in", "and", "or", ","]),
            inner,
        ),
        st.builds(
            "{}({})".format,
            st.sampled_from(["C", "log", "not", "-", "bs", "cr", "poly", "cut", "clip"]),
            inner,
        ),
        st.builds(
            "{}({}, {})".format, st.sampled_from(["C", "bs", "cr", "poly", "cut", "clip"]), inner, inner
        ),
    ),
    max_leaves=5,
)


@settings(max_examples=600, deadline=None, derandomize=True)
@given(TERMS, st.booleans())
def test_any_text_gives_finite_columns_or_a_refusal(text, as_filter):
    try:
        prepared = sample(
            FRAME, predictors=["tenure" if as_filter else text], filter=text if as_filter else None
        )
    except InputError:
        return
    (found,) = prepared.terms
    assert all(np.isfinite(column).all() and len(column) == prepared.rows for column in found.values)
    assert found.values or set(found.codes.tolist()) == set(range(len(found.levels)))


@pytest.mark.parametrize(
    "text",
    ["bs(tenure, df=5)", "bs(tenure, df=4, degree=2)", "bs(tenure, knots=[4, 6])", "poly(tenure, degree=3)"],
)
def test_bases_are_those_of_formulaic(text):
    assert_allclose(values(text), formulaic.model_matrix(f"{text} - 1", FRAME), atol=1e-12)


def test_a_natural_spline_spans_what_formulaic_does():
    theirs = np.asarray(formulaic.model_matrix("cr(tenure, df=5) - 1", FRAME))
    assert_allclose(projection(values("cr(tenure, df=5)")), projection(theirs), atol=1e-9)


def test_a_spline_of_tied_rows_has_no_column_of_zeros():
    columns = values("bs(clip(tenure, 8), df=7)")
    assert np.linalg.matrix_rank(np.column_stack([np.ones(60), columns])) == columns.shape[1] + 1


def test_cut_is_closed_on_the_right_and_loses_no_row():
    frame = pd.DataFrame({"visits": range(5), "age": [18, 25, 26, 65, 90]})
    bands = cells(sample(frame, predictors=["cut(age, [25, 65])"]), "cut(age, [25, 65])")
    assert bands.tolist() == ["<= 25", "<= 25", "(25, 65]", "(25, 65]", "> 65"]


@pytest.mark.parametrize("numbers", [[10, -2, 3], [1000, -2, 3], [10.5, -2, 3]])
def test_a_factor_of_numbers_is_in_their_order(numbers):
    prepared = sample(pd.DataFrame({"visits": range(3), "x": numbers}), predictors=["C(x)"])
    assert term(prepared, "C(x)").levels == ("-2", "3", str(numbers[0]))
    assert term(prepared, "C(x)").codes.tolist() == [2, 0, 1]


def test_an_interaction_crosses_each_term_of_its_players():
    players = {"a": ["tenure", "region"], "b": ["poly(income, 2)", "tenure > 6"]}
    prepared = sample(FRAME, predictors=players, interactions=[["A", "b"]], controls=["day"])
    assert [found.players for found in prepared.terms] == [(), (0,), (0,), (1,), (1,), *[(0, 1)] * 4]
    curve = np.column_stack(term(prepared, "poly(income, 2)").values)
    assert_allclose(np.column_stack(term(prepared, "tenure:poly(income, 2)").values), X[:, None] * curve)
    slopes = term(prepared, "region:poly(income, 2)")
    assert (slopes.levels, len(slopes.values)) == (("North", "West Coast", "Zürich"), 2)
    assert cells(prepared, "region:tenure > 6").tolist() == [
        f"{r}:{x > 6}" for r, x in zip(FRAME.region, X, strict=True)
    ]


def test_a_product_of_huge_numbers_keeps_its_digits():
    a, b = np.random.default_rng(0).integers(0, 50, (2, 60)).astype(float)
    prepared = sample(FRAME.assign(a=a + 1e12, b=b - 1e12), predictors=["a", "b"], interactions=[["a", "b"]])
    found = projection(np.column_stack([a, b, cells(prepared, "a:b")]))
    assert_allclose(found, projection(np.column_stack([a, b, a * b])), atol=1e-9)


def test_zero_predictors_mark_the_terms_of_one_part():
    prepared = sample(
        FRAME,
        family="hurdle_poisson",
        predictors=["tenure", "income"],
        zero_predictors=["region", "tenure"],
        interactions=[["tenure", "region"]],
    )
    assert prepared.players == ("tenure", "income", "region")
    assert [found.part for found in prepared.terms] == [None, "positive", "zero", "zero"]


def test_an_interaction_that_neither_part_could_hold_is_refused():
    keys = {"predictors": ["income"], "zero_predictors": ["region"], "interactions": [["income", "region"]]}
    assert "different parts" in refusal(FRAME, family="hurdle_poisson", **keys)


def test_limits_say_what_to_do():
    index = np.arange(140_000)
    frame = pd.DataFrame({"visits": index % 3, "a": index % 65_001, "b": index % 5000, "c": index % 2002})
    assert "65,000" in refusal(frame, predictors=["C(a)"])
    assert "2,000" in refusal(frame, predictors=["C(b)", "a"], interactions=[["C(b)", "a"]])
    narrow = [f"C(c % {levels})" for levels in range(91, 101)]
    assert "the limit is 759" in refusal(frame, predictors=["C(a % 65000)", *narrow])
    assert len(sample(frame, predictors=["C(b)", "C(c)", "C(a % 65000)"]).terms) == 3
    assert "the limit is 200" in refusal(pd.DataFrame(np.eye(202)).rename(columns={0: "visits"}))
