"""Results of every kind, each made once."""

import datetime
import html
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import shapdist
from shapdist.analysis.stages import prepare, reduce
from shapdist.config.experiment import load_file
from shapdist.config.folder_names import folder_names
from shapdist.config.member import Member
from shapdist.engine.local import evaluate
from shapdist.report.experiment_page import experiment_html
from shapdist.report.experiment_reading import ExperimentReading
from shapdist.report.reading import reading_of
from shapdist.report.sentences import answer

DATA, CONFIGS = (Path(__file__).parents[2] / folder for folder in ("data", "configs"))
SHIPPED = sorted(path.stem for path in CONFIGS.glob("*.yaml"))
ODD_NAMES = [
    "<b>",
    "=1+1",
    "$x_$",
    "[red]",
    "年齢と運転経験の長さについての満足度",
    "How satisfied were you, all in all, with the time that it took us to answer you?",
    "_a|b & {c}%",
    "{=A1}",
]


def linear(names, rows=2000, seed=0, slopes=None):
    """Independent normal predictors, each weaker than the last."""
    rng = np.random.default_rng([seed, 1])
    frame = pd.DataFrame(rng.normal(size=(rows, len(names))), columns=names)
    slopes = 0.7 ** np.arange(len(names)) if slopes is None else slopes
    return frame.assign(y=frame.to_numpy() @ slopes + 2 * rng.normal(size=rows))


def gaussian(frame, **keys):
    return shapdist.analyze(frame, **{"response": "y", "family": "gaussian"} | keys)


def with_column(frame, name, levels):
    return frame.assign(**{name: np.random.default_rng(2).choice(levels, len(frame))})


def visits(**keys):
    predictors = [
        "age",
        "gender",
        "health",
        "illness",
        "income",
        "lchronic",
        "nchronic",
        "private",
        "reduced",
    ]
    keys = {"response": "visits", "family": "poisson", "predictors": predictors} | keys
    return shapdist.analyze(DATA / "doctor_visits.parquet", **keys)


def ishigami(x):
    return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2


def _surrogate():
    x = np.random.default_rng(3).uniform(-np.pi, np.pi, (200, 3))
    return shapdist.surrogate(pd.DataFrame(x, columns=ODD_NAMES[:3]).assign(y=ishigami(x)), response="y")


def _unequal(frame):
    """In the segment "[red]" alone, the first predictor counts three times."""
    return frame.assign(y=frame.y + 2 * frame["<b>"] * (frame["<i>"] == "[red]"))


def _classes(family, **keys):
    frame = with_column(linear(["a"], 600), "kind", ODD_NAMES[2:6])
    frame = frame.assign(y=pd.qcut(frame.y, 3, labels=ODD_NAMES[:3]), half=frame.index % 2)
    keys |= {"response": "y", "family": family, "predictors": ["a", "kind"], "inference": True}
    return shapdist.analyze(frame, bootstrap=False, **keys)


def _decisions():
    """Counts for which "copy" stands in for "x", "z" interacts with "kind", and the areas differ."""
    rng, rows = np.random.default_rng(5), 3000
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["x", "z", "noise"])
    area, kind = rng.integers(0, 40, rows), rng.choice(list("abcd"), rows, p=[0.5, 0.25, 0.24, 0.01])
    eta = 0.4 * frame.x - 0.35 * frame.z + 0.4 * (kind == "b") * (1 + frame.z) - 0.4 * (kind == "c")
    y = rng.poisson(np.exp(eta + 0.4 * rng.normal(size=40)[area]))
    return shapdist.analyze(
        frame.assign(copy=frame.x + 0.2 * rng.normal(size=rows), area=area, kind=kind, y=y),
        response="y",
        family="poisson",
        predictors={name: name for name in ("x", "copy", "z", "kind", "noise")}
        | {"Area": "credibility(area)"},
        interactions=[["z", "noise"]],
        find=["best_models", "overlaps", "missing_interactions"],
        inference=True,
    )


def _many(players):
    return [f"x{index}" for index in range(players)]


_MAKERS = {
    "visits": visits,
    "hurdle": lambda: visits(family="hurdle_poisson", predictors=["age", "illness", "reduced"], by="gender"),
    "aic": lambda: visits(predictors=["age", "illness"], measure="aic", bootstrap=False),
    "held out": lambda: visits(predictors=["age", "illness"], measure="heldout_kl"),
    "percentile": lambda: visits(predictors=["age", "illness"], bootstrap={"interval": "percentile"}),
    "controls": lambda: visits(predictors=["illness", "private"], controls=["age"], measure="mcfadden"),
    "covariance": lambda: shapdist.analyze(covariance=linear(["a", "b"]).cov(), response="y"),
    "one player": lambda: gaussian(linear(["a"])),
    "few rows": lambda: gaussian(linear(["a", "b", "c"], rows=12), groups={"g": ["a", "b"]}),
    "nothing": lambda: gaussian(linear(["a"]).assign(a=1.0, b=2.0), predictors=["a", "b"]),
    "postcode": lambda: gaussian(
        with_column(linear(["a", "b"], slopes=[0.6, 0.3]), "postcode", [f"p{code}" for code in range(250)])
    ),
    "odd names": lambda: gaussian(
        with_column(linear(ODD_NAMES), "<i>", ODD_NAMES[2:6]), by="<i>", groups={"<u>": ODD_NAMES[:2]}
    ),
    "sampled": lambda: gaussian(linear(_many(60)), tolerance=0.01, bootstrap=100),
    "many segments": lambda: gaussian(
        with_column(linear(_many(4), 5000), "region", _many(50)), by="region", bootstrap=100
    ),
    "function": lambda: shapdist.dominance(
        lambda names: 10 - len(names) - 2 * ("b" in names), ["a", "b", "c"], smaller_is_better=True
    ),
    "sensitivity": lambda: shapdist.shapley_effects(
        ishigami, dict.fromkeys("abc", stats.uniform(-np.pi, 2 * np.pi)), n=1024
    ),
    "surrogate": _surrogate,
    "drivers": lambda: gaussian(
        with_column(linear(ODD_NAMES[:6], 600, slopes=[1, -1, 0.5, 0, 0, 0]), "<i>", ODD_NAMES[2:4]).pipe(
            _unequal
        ),
        by="<i>",
        scores=["relative_weights", "correlation"],
        correction="holm",
        inference=True,
    ),
    "cox": lambda: shapdist.analyze(
        DATA / "flchain.parquet",
        response="futime",
        event="death",
        family="cox",
        predictors=["age", "log(kappa)"],
        filter="age > 80",
        by="sex",
        inference=True,
    ),
    "decisions": _decisions,
    "ordered": lambda: _classes("ordered_logit"),
    "multinomial": lambda: _classes("multinomial_logit", by="half"),
}
KINDS = list(_MAKERS)


@cache
def example(kind):
    return _MAKERS[kind]()


@cache
def page_of(kind):
    return example(kind).to_html()


def _analysed(config):
    prepared = prepare(config)
    return reduce(config, prepared.plan, evaluate(prepared.job))


@cache
def shipped(name):
    """The result of one of the example configs; or an experiment's results, by name."""
    loaded = load_file(CONFIGS / f"{name}.yaml", datetime.date(2030, 1, 31))
    if isinstance(loaded, list):
        return {member.name: _analysed(each.config) for member, each in loaded}
    return _analysed(loaded.config)


@cache
def shipped_page(name):
    found = shipped(name)
    return experiment_html(experiment_of(found)) if isinstance(found, dict) else found.to_html()


def said(result):
    return " ".join(answer(reading_of(result.record)))


def text_of(page):
    return html.unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL))


def outputs_of(result):
    """The words of the terminal, Markdown, LaTeX, a notebook and the page, each on one line."""
    texts = [repr(result), result.to_markdown(), result.to_latex()]
    texts += [text_of(result._repr_html_()), text_of(result.to_html())]
    return [" ".join(text.split()) for text in texts]


def experiment_of(results, failed=()):
    """The reading of an experiment whose analyses have these names and results."""
    names = [*results, *failed]
    folders = folder_names([[name] for name in names])
    members = [Member(folder, name, {}) for folder, name in zip(folders, names, strict=True)]
    records = {folder: result.record for folder, result in zip(folders, results.values(), strict=False)}
    return ExperimentReading("trial", "2030-01-31", members, records)
