import datetime as dt
import re
import textwrap
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

import shapdist
from shapdist import InputError
from shapdist.config.experiment import load_file
from shapdist.config.folder_names import folder_names
from shapdist.config.load import load_config
from shapdist.pipeline.request import resolve_settings

DAY = dt.date(2030, 1, 31)
BASE = "data: a.csv\nresponse: y\nfamily: poisson\n"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def written(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return name

    return written


def configs(path):
    return {member.name: loaded.config for member, loaded in load_file(path, DAY)}


def refusal(path):
    with pytest.raises(InputError) as caught:
        load_file(path, DAY)
    return str(caught.value)


def test_mappings_merge_and_all_else_is_replaced(write):
    write("base.yaml", BASE + "predictors: {a: a, b: b}\ncontrols: [c, d]\nbootstrap: {level: 0.9}\nby: z")
    text = "extends: base.yaml\npredictors: {b: , e: e}\ncontrols: [f]\nbootstrap: {replicates: 9}\nby:"
    alone = BASE + "predictors: {a: a, e: e}\ncontrols: [f]\nbootstrap: {level: 0.9, replicates: 9}"
    assert load_config(write("child.yaml", text)) == load_config(write("alone.yaml", alone))


def test_each_path_starts_at_the_file_that_holds_it(write, tmp_path):
    here, there = tmp_path.resolve(), tmp_path.resolve() / "shared"
    write("shared/base.yaml", BASE + "dask: {scheduler: 'tls://s', tls: {ca: ca.pem, cert: c.pem}}")
    config = load_config(
        write("a.yaml", "extends: shared/base.yaml\noutput: out\ndask: {tls: {cert: me.pem}}")
    )
    found = config.data.path, config.dask.tls.ca, config.dask.tls.cert, config.output
    assert found == tuple(map(str, (there / "a.csv", there / "ca.pem", here / "me.pem", here / "out")))
    write("shared/beam.yaml", "sensitivity: {model: 'beam.py:f', inputs: {x: {distribution: norm}}}")
    section = load_config(write("b.yaml", "extends: shared/beam.yaml\nsensitivity: {files: [t]}")).sensitivity
    found = section.model, section.import_path, section.files
    assert found == (f"{there / 'beam.py'}:f", str(there), [str(here / "t")])


def test_each_analysis_runs_at_each_point_of_the_grid(write):
    text = """
        data: "{year}.csv"
        predictors: [age, "{more}"]
        grid:
          peril: [tpl, theft]
          year: [01]
          more: {few: power, many: [power, "zone_{{x}}"]}
          seed: [7]
        analyses:
          frequency: {response: "n_{peril}", family: poisson}
          severity: {response: "amount_{peril}", family: gamma, filter: "day < {date} and n_{peril} > 0"}
    """
    found = configs(write("a.yaml", text))
    assert list(found)[:3] == ["frequency-tpl-01-few-7", "severity-tpl-01-few-7", "frequency-tpl-01-many-7"]
    assert len(found) == 8
    alone = """
        data: 01.csv
        predictors: [age, power]
        seed: 7
        response: amount_theft
        family: gamma
        filter: day < 2030-01-31 and n_theft > 0
    """
    assert found["severity-theft-01-few-7"] == load_config(write("alone.yaml", alone))
    # A value is put in as it is, and is not searched for placeholders.
    assert list(found["severity-tpl-01-many-7"].predictors) == ["age", "power", "zone_{{x}}"]


def test_a_name_that_is_a_key_sets_it_unless_the_key_uses_the_name(write):
    found = configs(write("a.yaml", BASE + "grid: {family: [gaussian, gamma], filter: [x > 0, null]}"))
    assert {name: (each.family, each.filter) for name, each in found.items()} == {
        "gaussian-x_0": ("gaussian", "x > 0"),
        "gaussian-none": ("gaussian", None),
        "gamma-x_0": ("gamma", "x > 0"),
        "gamma-none": ("gamma", None),
    }
    text = "data: a.csv\nfamily: gaussian\nresponse: log({response})\nby: '{{x}}'\ngrid: {response: [a, b]}"
    found = configs(write("b.yaml", text))
    assert [(each.response, each.by) for each in found.values()] == [("log(a)", "{x}"), ("log(b)", "{x}")]


def test_an_analysis_may_extend_a_config_and_a_file_may_drop_an_analysis(write):
    write("shared/one.yaml", BASE)
    write("all.yaml", "seed: 3\nanalyses:\n  a: {extends: shared/one.yaml, by: z}\n  b: {wrong: 1}")
    (config,) = configs(write("some.yaml", "extends: all.yaml\nanalyses: {b: }")).values()
    assert config == load_config("shared/one.yaml").model_copy(update={"seed": 3, "by": "z"})


def test_no_text_is_put_into_a_query(write):
    query = "select * from t where peril = {peril} and year = {year} and day < {date} and '{other}' = x"
    text = f"""
        data: {{database: "postgresql://127.0.0.1/{{name}}", query: "{query}"}}
        response: y
        family: poisson
        grid: {{peril: ["it's"], year: [2030], name: [claims]}}
    """
    (config,) = configs(write("a.yaml", text)).values()
    assert (config.data.database, config.data.query) == ("postgresql://127.0.0.1/claims", query)
    assert config.data.parameters == {"peril": "it's", "year": 2030, "date": "2030-01-31"}


def test_a_day_among_the_grid_s_values_is_filled_in_before_it_is_bound(write):
    text = """
        data: {database: "postgresql://127.0.0.1/claims", query: "select * from t where month > {since}"}
        response: y
        family: poisson
        grid: {since: {quarter: "{date - 3 months:%Y-%m}", year: "{date - 1 year:%Y-%m}"}}
    """
    found = configs(write("a.yaml", text))
    assert [each.data.parameters["since"] for each in found.values()] == ["2029-10", "2029-01"]


def test_the_grid_does_not_take_away_what_sets_analyses_apart(write):
    text = BASE + "grid: {filter: [x > 0]}\nanalyses:\n  all:\n  young: {filter: 'age < 30%s'}"
    assert "line 7: filter: differs between the analyses" in refusal(write("a.yaml", text % ""))
    found = configs(write("a.yaml", text % " and ({filter})"))
    assert [each.filter for each in found.values()] == ["x > 0", "age < 30 and (x > 0)"]


def test_a_mistake_is_named_once_with_the_file_and_line_that_it_came_from(write):
    write("base.yaml", "data: a.csv\nresponse: y\nexposrue: t\n")
    text = """
        extends: base.yaml
        grid:
          family:
            - poisson
            - gama
        analyses:
          plain:
          wide: {bootstrap: {level: 95}}
    """
    assert refusal(write("a.yaml", text)).splitlines() == [
        'base.yaml, line 3: exposrue: unknown key. Did you mean "exposure"?',
        'In "wide-poisson", "wide-gama": a.yaml, line 8: bootstrap.level: must be less than 1, not "95".',
        'In "plain-gama", "wide-gama": a.yaml, line 5: family: "gama" is unknown. Did you mean "gamma"?',
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("extends: a.yaml", "line 4: extends: runs in a circle: a.yaml extends a.yaml"),
        (
            "extends: b.yaml",
            "b.yaml, line 1: extends: runs in a circle: a.yaml extends b.yaml extends a.yaml",
        ),
        ("analyses: {x: {extends: a.yaml}}", "runs in a circle"),
        ("extends: absent.yaml", "line 4: extends: there is no file absent.yaml"),
        ("extends: {a: b}", "must be the path"),
        ("extends: [" + "c.yaml, " * 60 + "]", "over 50 files"),
        (f"grid: {{seed: {list(range(11))}, by: {list(range(91))}}}", "1,001 analyses"),
        ("grid: {" + "".join(f"a{n}: [1, 2], " for n in range(200)) + "}", "limit is 1,000"),
        ("grid: [a, b]", "must map names"),
        ("grid: {peril: []}", "grid.peril: has no values"),
        ("grid: {seed: [1, 1]}", 'two values called "1"'),
        ("grid: {date: [1]}", "cannot be a name"),
        ("grid: {output: [a]}", "same for all"),
        ("grid: {peril: [a]}\nby: {peril}", 'use it in quotes, as in response: "{peril}"'),
        ("grid: {peril: [a]}\nby: z{peril}{pril}", 'line 5: by: the grid has no name "pril". Did you mean'),
        ("grid: {peril: [[a, b]]}\nby: z{peril}", "several values"),
        ("grid: {peril: [a]}\noutput: out/{peril}", "line 5: output: is the same for all"),
        ("analyses: [a]", "must map names"),
        ("analyses: {a: b}", "analyses.a: must be keys"),
        ("analyses:\n  a:\n    output: x", "line 6: output: belongs to the whole experiment"),
        ("analyses:\n  a:\n    grid: {seed: [1]}", "line 6: grid: belongs to the whole experiment"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_experiment_is_refused_at_once(write, text, cause):
    write("b.yaml", "extends: a.yaml")
    write("c.yaml", "seed: 1")
    assert cause in refusal(write("a.yaml", BASE + text))


def test_analyze_sends_an_experiment_to_run():
    with pytest.raises(InputError, match=r"grid: .* shapdist\.run"):
        shapdist.analyze("a.csv", response="y", family="poisson", grid={"seed": [1, 2]})


def test_a_dated_experiment_has_a_folder_for_each_day_and_analysis(write):
    settings = resolve_settings(write("a.yaml", BASE + "schedule: 0 2 1 * *\nanalyses: {x: }"), date=DAY)
    ((_, own),) = settings.analyses
    assert (settings.output, own.outputs) == ("runs/a/2030-01-31", "runs/a/{date}/x")


AWKWARD = st.sampled_from(
    [
        "..",
        "../x",
        "/",
        "",
        "a b",
        "a_b",
        "A_B",
        "NUL",
        "earlier",
        "report.html",
        "é",
        "e\u0301",
        "é" * 200,
        "-",
    ]
)


@given(
    st.lists(
        st.lists(AWKWARD | st.text("aA1._- /\\\\:%{\\0ßİ年"), min_size=1, max_size=3),
        min_size=1,
        max_size=9,
        unique_by=tuple,
    )
)
def test_folders_are_safe_and_distinct_whatever_the_values(parts):
    names = folder_names(parts)
    assert len({unicodedata.normalize("NFD", name).casefold() for name in names}) == len(parts)
    for name in names:
        assert re.fullmatch(r"[^\W_]([\w-]|(?<=\d)\.(?=\d))*", name)
        assert len(name.encode()) <= 80
        assert name.lower() not in ("nul", "earlier")


def test_no_password_names_a_folder(write):
    text = "response: y\nfamily: poisson\ngrid: {data: ['https://me:secret@example.org/a.csv?key=secret']}"
    ((member, _),) = load_file(write("a.yaml", text), DAY)
    assert "secret" not in str(member)
