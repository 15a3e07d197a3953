"""Preparing rows in memory as tasks gives what doing it in turn gives."""

import pickle

import pytest

from shapdist.analysis import models
from shapdist.config.load import config_from_keys
from shapdist.model.compiled import glm
from shapdist.partitions.workers import Threads
from tests.analysis.tasks import BASE, IMPUTED, as_tasks, frame, result_of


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
    monkeypatch.setattr(glm, "_WORTH_THREADS", 0)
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
