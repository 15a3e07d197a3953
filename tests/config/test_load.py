import datetime

import pytest

from shapdist import InputError
from shapdist.config.load import load_config
from shapdist.config.wording import without_credentials

CONFIG = "data: a.csv\nresponse: y\nfamily: poisson\n"


def loaded(folder, text, date=None, encoding="utf-8"):
    (folder / "claims.yaml").write_bytes(text.encode(encoding))
    return load_config(folder / "claims.yaml", date)


def refusal(folder, text, **options):
    with pytest.raises(InputError) as caught:
        loaded(folder, text, **options)
    return str(caught.value).replace(f"{folder / 'claims.yaml'}", "claims.yaml")


def test_paths_start_at_the_config_and_take_the_day(tmp_path):
    text = "data: {path: '../{date}.csv'}\nresponse: y\nfamily: poisson\n"
    text += "filter: day <= {date}\noutput: runs/{date}"
    config = loaded(tmp_path, text, datetime.date(2024, 3, 1))
    assert config.data.path == str(tmp_path.resolve().parent / "2024-03-01.csv")
    assert config.output == str(tmp_path.resolve() / "runs" / "2024-03-01")
    assert config.filter == "day <= 2024-03-01"
    assert loaded(tmp_path, CONFIG).output is None
    assert loaded(tmp_path, CONFIG + "output: s3://bucket/runs").output == "s3://bucket/runs"


def test_names_stay_as_they_are_typed(tmp_path):
    config = loaded(tmp_path, CONFIG + "predictors: [no, on, 01, 2020, 2024-01-02, 1.10, 1e3, 1_000]")
    assert list(config.predictors) == ["no", "on", "01", "2020", "2024-01-02", "1.10", "1e3", "1_000"]


def test_a_file_from_windows_with_empty_keys_is_read(tmp_path):
    text = (CONFIG + "controls:\nmeasure:\nbootstrap:\ninference: yes\ntolerance: 1e-2").replace("\n", "\r\n")
    config = loaded(tmp_path, text, encoding="utf-8-sig")
    assert (config.measure, config.inference, config.tolerance) == ("kl", True, 0.01)
    assert config.bootstrap.replicates == 1000


def test_anchors_and_merges_work(tmp_path):
    config = loaded(tmp_path, CONFIG + "predictors: &p {a: x}\ngroups:\n  <<: *p\n  b: z")
    assert config.groups == {"a": ["x"], "b": ["z"]}


def test_every_problem_comes_at_once_with_its_line(tmp_path):
    text = (
        CONFIG
        + "exposrue: t\ntheta: 2\nbootstrap:\n  level: 0.9\n  interval: percentil\n"
        + "scores:\n- shapley\n- jacard\n"
    )
    assert refusal(tmp_path, text).splitlines() == [
        'claims.yaml, line 4: exposrue: unknown key. Did you mean "exposure"?',
        "claims.yaml, line 5: theta: family poisson has no theta. "
        "Remove it, or use family: negative_binomial.",
        'claims.yaml, line 8: bootstrap.interval: "percentil" is unknown. Did you mean "percentile"?',
        'claims.yaml, line 11: scores: "jacard" is unknown. Did you mean "jaccard"?',
    ]


def test_a_misspelt_key_is_not_also_missing(tmp_path):
    assert len(refusal(tmp_path, "dta: a.csv\nrespnse: y\nfamily: poisson").splitlines()) == 2
    assert refusal(tmp_path, "family: poisson").splitlines() == [
        "claims.yaml: response: is required.",
        "claims.yaml: data: is required.",
    ]


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "shapdist init"),
        ("- a\n- b", "key: value"),
        (CONFIG + "family: gamma", "line 4: family: is also on line 3"),
        (CONFIG + "bootstrap:\n\tlevel: 0.9", "not tabs"),
        (CONFIG + "predictors: [a, b\nseed: 1", "begins on line 4"),
        (CONFIG + 'output: "C:\\Users\\me"', "single quotes"),
        (CONFIG + "seed: !!python/object/apply:os.getpid []", "line 4: a config holds plain values"),
        (CONFIG + "by: !!python/name:os.getpid", "plain values"),
        (CONFIG + "seed: !!int one", "line 4"),
        (CONFIG + "---\n" + CONFIG, "line 4"),
        (CONFIG + "by: \x00", "not text"),
        pytest.param(CONFIG + "groups: " + "[" * 5000, "nested", id="deep"),
        pytest.param(CONFIG + "groups: &g [*g]", "nested", id="circular"),
        pytest.param(ALIASES, "aliases", id="aliases"),
        pytest.param("# x\n" * 100_000, "bytes", id="large"),
    ],
)
def test_a_file_that_is_no_config_names_its_cause(tmp_path, text, cause):
    message = refusal(tmp_path, text)
    assert message.startswith("claims.yaml")
    assert cause in message


def test_an_unreadable_config_is_named(tmp_path):
    assert "UTF-8" in refusal(tmp_path, CONFIG + "by: Région", encoding="windows-1252")
    with pytest.raises(InputError, match=r"absent\.yaml"):
        load_config(tmp_path / "absent.yaml")


@pytest.mark.parametrize("key", ["seed", "family", "measure", "groups"])
def test_credentials_are_in_no_message(tmp_path, key):
    url = f"https://me:secret{'x' * 100}@example.org/a.csv?token=secret"
    assert "secret" not in refusal(tmp_path, f"data: a.csv\nresponse: y\n{key}: {url}")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:p@s?s@example.org/a.csv?token=t", "https://example.org/a.csv"),
        ("https://example.org:8000/a.csv?user=me@work&token=t", "https://example.org:8000/a.csv"),
        ("s3://KEY:/se/cret@bucket/a.csv", "s3://bucket/a.csv"),
        ("s3://bucket/me@work/a.csv", "s3://bucket/me@work/a.csv"),
        ("zip://a.csv::https://token@example.org/b.zip", "zip://a.csv::https://example.org/b.zip"),
    ],
)
def test_a_url_loses_its_credentials_and_nothing_else(url, shown):
    assert without_credentials(url) == shown


def test_no_break_spaces_part_a_config_as_spaces_do(tmp_path):
    text = CONFIG + "predictors:\n  - a  # one\n  - b: [c, d]\nbootstrap:\n  level: 0.9\n"
    assert loaded(tmp_path, text.replace(" ", "\xa0")) == loaded(tmp_path, text)
    assert loaded(tmp_path, CONFIG + 'filter: x == "a:\xa0b,\xa0c"').filter == 'x == "a:\xa0b,\xa0c"'


@pytest.mark.parametrize(("key", "home"), [("na", "data"), ("replicates", "bootstrap"), ("workers", "dask")])
def test_a_key_out_of_its_section_is_sent_there(tmp_path, key, home):
    assert f"It goes under {home}" in refusal(tmp_path, f"{CONFIG}{key}: 9")


@pytest.mark.parametrize("data", ["runs_{date}.csv", "{path: 'runs_{date}.csv'}"])
def test_a_surrogate_s_runs_take_the_date(tmp_path, data):
    text = f"sensitivity:\n  surrogate:\n    response: y\n    data: {data}\n"
    config = loaded(tmp_path, text, datetime.date(2030, 1, 31))
    assert config.sensitivity.surrogate.data.path == str(tmp_path.resolve() / "runs_2030-01-31.csv")
