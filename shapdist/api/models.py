"""`analyze`: the whole path in this process, or on a Dask client."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from shapdist.analysis import models
from shapdist.analysis.covariance import analyze_covariance
from shapdist.analysis.placing import Site
from shapdist.config.load import config_from_keys
from shapdist.config.running import Dask
from shapdist.config.wording import counted
from shapdist.data.terms.fitted import is_from_statsmodels, translate
from shapdist.engine.local import evaluate, workers_of
from shapdist.engine.memory import threads_with_room
from shapdist.errors import InputError
from shapdist.results.result import Result
from shapdist.schema.kinds import AnyResult
from shapdist.schema.model import ModelResult


def analyze(
    data: Any = None,
    *,
    covariance: Any = None,
    rows: int | None = None,
    names: Sequence[str] | None = None,
    client: Any = None,
    **keys: Any,
) -> Result:
    """Split a GLM's fit among its predictors.

    Parameters
    ----------
    data : frame, path, mapping or statsmodels fit
        A pandas, Polars or Arrow frame; a path or URL; or a mapping like a config's ``data``. It may also be
        a fitted statsmodels formula model, which then decides the response, family, players and rows.
    covariance : frame or array
        For a linear model, a covariance or correlation matrix in place of ``data``.
    rows : int
        The number of rows behind that matrix.
    names : list of str
        The names of the matrix's variables, where it is an array.
    client : dask.distributed.Client
        The cluster that fits the subsets. By default, this machine's cores do.
    **keys
        A config's other keys, such as ``response``, ``family`` and ``predictors``.

    Returns
    -------
    Result
        Print it for the main table, or read the same figures from its ``importance``.

    Raises
    ------
    InputError
        If the keys or the data are wrong.
    """
    if (data is None) == (covariance is None):
        raise InputError("Give either data (a frame, a path or a statsmodels fit) or covariance.")
    if covariance is not None:
        return analyze_covariance(covariance, names, rows, keys, client)
    if rows is not None or names is not None:
        raise InputError("rows and names describe a covariance matrix. With data, use filter and predictors.")
    if isinstance(data, str | os.PathLike | Mapping):
        return analyze_keys(keys | {"data": data}, None, client)
    if is_from_statsmodels(data):
        translation = translate(data, keys)
        result = analyze_keys(translation.keys, translation.frame, client)
        if translation.rows_dropped:
            result.record = _with_dropped_rows(result.record, translation.rows_dropped)
        return result
    return analyze_keys(keys, data, client)


def _with_dropped_rows(record: AnyResult, dropped: int) -> ModelResult:
    """The result, counting the rows that statsmodels left out before shapdist saw the data."""
    assert isinstance(record, ModelResult)
    return record.replace(
        rows_read=(record.rows_read or 0) + dropped,
        rows_dropped=(record.rows_dropped or 0) + dropped,
        warnings=[f"The fit left out {counted(dropped)} with missing values.", *record.warnings],
    )


def analyze_keys(keys: Mapping[str, object], frame: Any = None, client: Any = None) -> Result:
    """The result of the config with these keys. ``frame`` stands in for its data."""
    config = config_from_keys(keys)
    site = Site() if client is None else Site(Dask(scheduler=client.scheduler.address))
    prepared = models.prepare(config, frame, keeps_shards=True, workers=workers_of(client), site=site)
    footprint = prepared.footprint if client is None else prepared.footprint.without_evaluating()
    threads = threads_with_room(footprint, keeps_shards=True)
    read = evaluate(prepared.job, client, threads=threads, passes=prepared.passes)
    return models.reduce(config, prepared.plan, read, prepared.predictions)
