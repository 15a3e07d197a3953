"""Small lakes, and the comparison of their partitions with the same rows in memory."""

import pickle
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shapdist import InputError
from shapdist.config.data_spec import data_spec
from shapdist.config.load import config_from_keys
from shapdist.data.lake.opening import open_lake
from shapdist.data.lake.samples import learn_sample
from shapdist.data.prepare.samples import prepare_samples
from shapdist.partitions.passes import Passes
from shapdist.partitions.pieces import add


class Remote:
    """Workers that get their functions and send their results by pickle, and count their passes."""

    passes = 0

    def map(self, function, items):
        self.passes += 1
        function = pickle.loads(pickle.dumps(function))
        return [pickle.loads(pickle.dumps(function(item))) for item in items]

    def total(self, function, items):
        return reduce(add, self.map(function, items))


def policies(rows=600, seed=0):
    """Rows that are sorted by year, with a region and a grade that only the last few have."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "year": np.sort(rng.integers(2020, 2024, rows)),
            "claims": rng.poisson(1, rows),
            "age": rng.integers(18, 90, rows),
            "value": np.sort(rng.lognormal(2, 1, rows)),
            "region": rng.choice(["north", "South", "West Coast"], rows),
            "cover": pd.Categorical.from_codes(rng.integers(0, 3, rows), ["none", "part", "full"]),
            "urban": rng.random(rows) < 0.4,
            "grade": rng.integers(1, 4, rows),
            "exposure": rng.uniform(0.1, 1, rows),
            "holder": rng.integers(0, rows // 4, rows),
            "start": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
        }
    )
    frame.loc[rows - 2 :, ["region", "grade"]] = "Aland", 0
    return frame


def with_gaps(frame, names, share=0.05):
    rng = np.random.default_rng(1)
    return frame.assign(**{name: frame[name].mask(rng.random(len(frame)) < share) for name in names})


def write_lake(folder, frame, **options):
    """The frame as a folder for each year."""
    for year, rows in frame.groupby("year"):
        (folder / f"year={year}").mkdir(parents=True)
        rows.drop(columns="year").to_parquet(folder / f"year={year}/part.parquet", index=False, **options)
    return folder


def spec_of(data, **keys):
    defaults = {"response": "claims", "family": "poisson", "predictors": ["age", "region", "cover"]}
    keys = defaults | keys | {"data": data if isinstance(data, dict) else str(data)}
    return data_spec(config_from_keys({key: value for key, value in keys.items() if value is not None}))


def learned(data, workers=None, **keys):
    lake = open_lake(spec := spec_of(data, **keys))
    return learn_sample(lake, spec, Passes(lake.partitions, workers or Remote()))


def _listed(piece):
    return [piece]


def pieces_of(partitioned):
    return partitioned.pieces.total(_listed)


def _arrays(sample):
    holders = {"": sample, "weights": sample.weights} | dict(enumerate(sample.terms))
    found = {(key, name): value for key, each in holders.items() for name, value in vars(each).items()}
    found |= {(i, j): each for i, term in enumerate(sample.terms) for j, each in enumerate(term.values)}
    return {key: value for key, value in found.items() if isinstance(value, np.ndarray)}


def _facts(sample):
    terms = [(t.name, t.players, t.columns, t.levels, t.part) for t in sample.terms]
    facts = {name: value for name, value in vars(sample).items() if not isinstance(value, np.ndarray | None)}
    return facts | {"terms": terms, "weights": None, "encoder": None}


def _assert_same_rows(pieces, whole):
    assert all(_facts(piece) == _facts(whole) for piece in pieces), (_facts(pieces[0]), _facts(whole))
    found = [_arrays(piece) for piece in pieces]
    assert all(arrays.keys() == _arrays(whole).keys() for arrays in found)
    for key, expected in _arrays(whole).items():
        assert_allclose(
            np.concatenate([arrays[key] for arrays in found]), expected, 1e-10, 1e-12, err_msg=key
        )


def assert_as_in_memory(data, **keys):
    """The pieces, and the outline, hold what `prepare_samples` gives. Return that."""
    (whole,) = prepare_samples(spec_of(data, **keys))
    whole = whole.take(np.arange(whole.rows))
    partitioned = learned(data, **keys)
    assert partitioned.rows == whole.rows
    _assert_same_rows(pieces_of(partitioned), whole)
    drawn = np.searchsorted(whole.position, partitioned.outline.position)
    assert_array_equal(whole.position[drawn], partitioned.outline.position)
    _assert_same_rows([partitioned.outline], whole.take(drawn))
    return whole


def assert_refused_as_in_memory(data, **keys):
    with pytest.raises(InputError) as in_memory:
        prepare_samples(spec_of(data, **keys))
    with pytest.raises(InputError) as in_partitions:
        learned(data, **keys)
    assert str(in_partitions.value) == str(in_memory.value)
    return str(in_memory.value)
