"""`analyze`: the whole path in this process, or on a Dask client."""

import os
from collections.abc import Mapping
from typing import Any

from shapdist.analysis import models
from shapdist.config.load import config_from_keys
from shapdist.engine.local import evaluate
from shapdist.results.result import Result


def analyze(data: Any, *, client: Any = None, **keys: Any) -> Result:
    """Split a GLM's fit among its predictors.

    Parameters
    ----------
    data : a pandas, Polars or Arrow frame, a path or URL, or a mapping like a config's ``data``.
    client : a ``dask.distributed`` client to fit the subsets on; by default, this machine's cores.
    **keys : a config's other keys, such as ``response``, ``family`` and ``predictors``.

    Raises
    ------
    InputError : where the keys or the data are wrong.
    """
    is_source = isinstance(data, str | os.PathLike | Mapping)
    config = config_from_keys(keys | {"data": data} if is_source else keys)
    prepared = models.prepare(config, None if is_source else data)
    return models.reduce(config, prepared.facts, evaluate(prepared.job, client), prepared.predictions)
