"""Preparing rows in memory as tasks gives what doing it in turn gives."""

import pickle

import numpy as np
import pytest

from shapdist.analysis import models
from shapdist.config.load import config_from_keys
from shapdist.engine.local import evaluate
from shapdist.games import building, fitting
from shapdist.inference import imputations
from shapdist.model import fitted
from shapdist.model.compiled import glm
from shapdist.partitions import copies, workers
from shapdist.partitions.workers import Threads
from tests.games.portfolio import portfolio

BASE = {
    "response": "claims",
    "family": "poisson",
    "predictors": ["strong", "weak", "region", "noise"],
    "bootstrap": 20,
}
IMPUTED = {"missing": "multiple_imputation", "imputations": 3}


class Elsewhere:
    """Workers that share no memory with their caller."""

    cores = 100

    def __init__(self):
        self.tasks = 0

    def _call(self, function, item):
        self.tasks += 1
        function, item = pickle.loads(pickle.dumps((function, item)))
        return pickle.loads(pickle.dumps(function(item)))

    def map(self, function, items):
        return [self._call(function, item) for item in items]

    def total(self, function, items):
        return Threads(1).total(lambda item: self._call(function, item), items)


def as_tasks(monkeypatch):
    monkeypatch.setattr(workers, "usable_cores", lambda: 1)
    monkeypatch.setattr(fitting, "WORTH_TASKS", 0)
    monkeypatch.setattr(imputations, "_WORTH_TASKS", 0)
    monkeypatch.setattr(building, "_WORTH_THREADS", 0)
    monkeypatch.setattr(glm, "_WORTH_THREADS", 0)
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


def assert_alike(found, expected, place=()):
    if isinstance(expected, dict | list):
        assert len(found) == len(expected), place
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_alike(found[key], expected[key], (*place, key))
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-9), place
    else:
        assert found == expected, place


@pytest.mark.parametrize(
    "keys",
    [
        IMPUTED | {"family": "negative_binomial", "inference": True, "robust_se": "hc3"},
        {"family": "hurdle_poisson", "measure": "heldout_kl", "by": "side"},
        {"family": "gaussian", "frequency": "size", "inference": True, "predictions": True},
        {"family": "ordered_logit", "response": "grade", "inference": True, "by": "side"},
    ],
    ids=lambda keys: keys["family"],
)
def test_tasks_give_the_same_result_on_any_workers(keys, monkeypatch):
    in_turn = result_of(keys, None).to_dict()
    as_tasks(monkeypatch)
    elsewhere = Elsewhere()
    found = result_of(keys, elsewhere).to_dict()
    assert elsewhere.tasks > 8
    assert found == result_of(keys, Threads(1)).to_dict()
    assert_alike(found, in_turn)


def test_imputations_hold_their_complete_columns_once(monkeypatch):
    as_tasks(monkeypatch)
    job = models.prepare(config_from_keys(BASE | IMPUTED), frame(), workers=Elsewhere()).job
    tables = [work.fitter.rows.table for work in job.work.values()]
    copies_of = [
        len(set(map(id, each))) for each in zip(*((t.weights, *t.columns) for t in tables), strict=True)
    ]
    assert sorted(copies_of)[-2:] == [1, 3]
