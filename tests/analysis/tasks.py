"""A small analysis that is cut into tasks as a long one is."""

import numpy as np

from shapdist.analysis import models
from shapdist.config.load import config_from_keys
from shapdist.engine.local import evaluate
from shapdist.games import building, fitting
from shapdist.inference import imputations
from shapdist.model import fitted
from shapdist.partitions import copies, workers
from tests.games.portfolio import portfolio

BASE = {
    "response": "claims",
    "family": "poisson",
    "predictors": ["strong", "weak", "region", "noise"],
    "bootstrap": 20,
}
IMPUTED = {"missing": "multiple_imputation", "imputations": 3}


def as_tasks(monkeypatch):
    monkeypatch.setattr(workers, "usable_cores", lambda: 1)
    monkeypatch.setattr(fitting, "WORTH_TASKS", 0)
    monkeypatch.setattr(imputations, "_WORTH_TASKS", 0)
    monkeypatch.setattr(building, "_WORTH_THREADS", 0)
    monkeypatch.setattr(fitted, "_LEAST_CHUNK_ROWS", 90)
    monkeypatch.setattr(copies, "_LEAST_BYTES", 1000)


def frame():
    frame, rng = portfolio(3, 900), np.random.default_rng(0)
    # One segment has no claim, and so no analysis.
    side = np.where((frame.claims == 0) & (frame.index < 60), "none", rng.choice(["a", "b"], 900))
    size, weak = rng.integers(1, 4, 900), frame.weak.mask(rng.random(900) < 0.1)
    return frame.assign(side=side, size=size, weak=weak, grade=frame.claims.clip(upper=2))


def result_of(keys, cluster):
    config = config_from_keys(BASE | keys)
    prepared = models.prepare(config, frame(), workers=cluster)
    return models.reduce(config, prepared.plan, evaluate(prepared.job), prepared.predictions)
