"""A run resumes on any processor, and never from the shards of other data or another model."""

import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from shapdist.analysis import models, verify
from shapdist.cli import main
from shapdist.config.load import config_from_keys
from shapdist.data.prepare import imputation
from shapdist.data.terms import bases, evaluate
from shapdist.engine.local import evaluate as evaluate_job
from shapdist.engine.rounds import rounds
from shapdist.engine.shard_files import encode
from tests.cli.test_stored import EXAMPLE
from tests.crossing import REFUSED, combination

ROWS = 20_000
FRAME = pd.DataFrame(np.random.default_rng(0).lognormal(size=(ROWS, 9)), columns=list("abcdefgwy"))
KEYS = {
    "response": "log(y)",
    "family": "gaussian",
    "predictors": ["a", "log(b)", "exp(c)", "poly(d, 3)", "bs(log1p(e), df=4)"],
    "controls": ["poly(f, 1)"],
    "interactions": [["a", "log(b)"], ["a", "poly(d, 3)"]],
    "offset": "log(g)",
    "weights": "w^0.3",
    "bootstrap": False,
}


def fingerprint(frame=FRAME, **keys):
    return models.prepare(config_from_keys(KEYS | keys), frame).fingerprints().run


@pytest.fixture(scope="module")
def original():
    return fingerprint()


def test_the_last_bits_of_computed_columns_do_not_count(original, monkeypatch):
    rng, roughened = np.random.default_rng(1), []

    def rough(function):
        def on_another_processor(*arguments, **keywords):
            values = np.asarray(function(*arguments, **keywords))
            roughened.append(function)
            return values + np.spacing(values) * rng.integers(-1, 2, values.shape)

        return on_another_processor

    for table, names in [
        (evaluate._MATH, ["log", "log1p", "exp"]),
        (evaluate._OPERATORS, [evaluate.ast.Pow]),
    ]:
        for name in names:
            monkeypatch.setitem(table, name, rough(table[name]))
    # Each kind gets a function of its own, so that both must be called.
    for basis in (bases.PolynomialBasis, bases.BSplineBasis):
        monkeypatch.setattr(basis, "evaluate", rough(partial(bases.Basis.evaluate)))
    assert fingerprint() == original
    assert len(set(roughened)) == 6


@pytest.mark.parametrize("column", FRAME.columns)
def test_a_slight_change_to_one_cell_or_a_swap_of_two_counts(original, column):
    nudged, swapped = FRAME.copy(), FRAME.copy()
    # Columns that are used as they are, or under a basis alone, count to the last bit.
    nudged.loc[7, column] *= 1 + (2**-52 if column in "ad" else 1e-8)
    swapped.loc[[3, 4], column] = FRAME.loc[[4, 3], column].to_numpy()
    assert len({original, fingerprint(nudged), fingerprint(swapped)}) == 3


def test_a_change_of_units_or_of_the_model_counts(original):
    changes = [{"controls": ["poly(f, 2)"]}, {"interactions": []}, {"offset": "2 * log(g)"}, {"seed": 1}]
    others = [fingerprint(**change) for change in changes] + [fingerprint(FRAME.assign(w=FRAME.w * 2))]
    assert len({original, *others}) == len(others) + 1


def sealed_shards(frame, keys):
    """Each shard's bytes, under its table, its name and its fingerprint."""
    prepared = models.prepare(config_from_keys(keys), frame)
    read, fingerprints = evaluate_job(prepared.job), prepared.fingerprints()
    names = [(shard.table, shard.name) for shards in rounds(prepared.job, read) for shard in shards]
    return {(*name, fingerprints.of_shard(*name)): encode(read(*name)) for name in names}


@pytest.mark.parametrize("seed", sorted(set(range(4, 16)) - REFUSED))
def test_shards_with_one_fingerprint_are_the_same_whatever_the_bootstrap_and_the_groups(seed):
    frame, keys = combination(seed)
    keys = {key: value for key, value in keys.items() if key not in ("data", "route")}
    first = sealed_shards(frame, keys | {"bootstrap": 8, "groups": {"a": ["weak", "noise"]}})
    fitted = {key for key in first if key[0] != "replicates" and "grouped" not in key[1]}
    assert fitted
    for change in [
        {"bootstrap": False, "groups": {}},
        {"bootstrap": 9, "groups": {"a": ["weak", "noise"]}},
        {"bootstrap": 8, "groups": {"a": ["strong", "weak"]}},
    ]:
        changed = sealed_shards(frame, keys | change)
        assert fitted <= changed.keys()
        assert all(changed[key] == first[key] for key in changed.keys() & first.keys())


def test_imputations_are_drawn_on_one_blas_thread_whatever_the_cores(monkeypatch):
    update, threads = imputation._Chain.update, set()

    def watched(chain, name):
        threads.update(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")
        update(chain, name)

    monkeypatch.setattr(imputation._Chain, "update", watched)
    gapped, found = FRAME.assign(a=FRAME.a.mask(FRAME.index % 9 == 0)), set()
    for cores in (1, 2):
        with threadpool_limits(cores, user_api="blas"):
            found.add(fingerprint(gapped, missing="impute"))
    assert (threads, len(found)) == ({1}, 1)


def test_verify_tells_whether_the_data_of_a_run_of_release_0_1_0_have_changed(tmp_path, monkeypatch, capsys):
    data = shutil.copy(EXAMPLE / "visits.csv", tmp_path)
    command = ["verify", str(EXAMPLE / "run"), "--data", str(data)]
    assert main(command) == 0
    # The fingerprint is asked only where some fit is in doubt, as one that is too large to refit is.
    monkeypatch.setattr(verify, "_MOST_CELLS", 2 * 60)
    assert main(command) == 0
    assert "Not verified" in capsys.readouterr().out
    rows = pd.read_csv(data)
    rows.assign(age=rows.age.mask(rows.index == 3, 99)).to_csv(data, index=False)
    assert main(command) == 2
    assert "data have changed" in capsys.readouterr().err
