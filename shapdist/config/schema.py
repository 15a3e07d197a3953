"""The config of a model's analysis. `analyze` takes the same keys."""

from typing import Literal

from shapdist.config.base import Section
from shapdist.config.running import Runnable


class Source(Section):
    path: str
    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    na: list[str] | None = None


class Holdout(Section):
    column: str | None = None
    folds: int = 5


class Bootstrap(Section):
    replicates: int = 1000
    level: float = 0.95
    refit: bool = False
    interval: Literal["corrected", "percentile"] = "corrected"


class Stack(Section):
    over: list[str]
    columns: dict[str, str]
    name: str = "item"


class Config(Runnable):
    data: Source | None = None
    response: str
    family: str
    levels: list[str] | None = None
    link: str | None = None
    power: float | None = None
    theta: float | None = None
    saturated: Literal["likelihood", "observed"] = "likelihood"
    predictors: dict[str, list[str]] | None = None
    exclude: list[str] = []
    zero_predictors: dict[str, list[str]] | None = None
    controls: list[str] = []
    interactions: list[list[str]] = []
    groups: dict[str, list[str]] = {}
    exposure: str | None = None
    offset: str | None = None
    weights: str | None = None
    frequency: str | None = None
    sampling_weights: str | None = None
    cluster: str | None = None
    trials: str | None = None
    measure: str = "kl"
    holdout: Holdout = Holdout()
    filter: str | None = None
    missing: Literal["drop", "error", "category", "impute", "multiple_imputation"] = "drop"
    by: str | None = None
    bootstrap: Bootstrap | None = Bootstrap()
    method: Literal["exact", "sampled", "auto"] = "auto"
    tolerance: float = 0.001
    seed: int = 0

    scores: list[Literal["relative_weights", "shapley", "correlation", "jaccard"]] = []
    inference: bool = False
    robust_se: Literal["hc0", "hc1", "hc2", "hc3"] | None = None
    correction: Literal["none", "bonferroni", "holm", "hochberg", "hommel", "fdr", "by"] = "none"
    absolute: bool = False
    outliers: float = 0.0
    stack: Stack | None = None
    auxiliary: list[str] = []
    imputations: int = 10
    labels: dict[str, str] | Literal[False] | None = None
    predictions: bool = False
