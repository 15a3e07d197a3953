"""Sensitivity analysis in Python: of a model, or of runs of it."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from shapdist.analysis.effects import fit_runs, read_runs, sample_model, summarise
from shapdist.config.problems import checked
from shapdist.config.sensitivity import Intervals, Sampling, Surrogate
from shapdist.engine.local import evaluate
from shapdist.errors import InputError
from shapdist.results.result import Result
from shapdist.schema.sensitivity import SensitivityResult
from shapdist.sensitivity.expansion import Expansion
from shapdist.sensitivity.inputs import joint_distribution
from shapdist.sensitivity.model import Function


def shapley_effects(
    model: Function,
    inputs: Any,
    *,
    correlation: ArrayLike | None = None,
    method: str | None = None,
    max_order: int | None = None,
    n: int = 8192,
    seed: int = 0,
    level: float = 0.95,
    evaluation_seconds: float | None = None,
    thread_safe: bool = False,
    client: Any = None,
) -> Result:
    """Split the variance of a model's output among its inputs, which may be dependent.

    Parameters
    ----------
    model : callable
        A function from an array of n rows and d inputs to n numbers.
    inputs : list, dict or distribution
        A list or dict of frozen ``scipy.stats`` distributions, a ``scipy.stats.multivariate_normal`` or a
        ``shapdist.TruncatedNormal``. The inputs of a list are named x1, x2 and so on.
    correlation : array
        The correlation matrix of the distributions' Gaussian copula. By default they are independent.
    method : {"exhaustive", "permutation"}
        The first evaluates the model 2^d·n times, and is the default up to 12 inputs. The second evaluates
        it (3d + 1)·n times.
    max_order : int
        The largest number of inputs that interact. Giving it chooses a third method, for independent inputs.
    n : int
        The number of base rows, which is rounded up to a power of two.
    seed : int
        The seed of the sample.
    level : float
        The coverage of the intervals.
    evaluation_seconds : float
        For a slow model, roughly the time that one row takes. It keeps each task short.
    thread_safe : bool
        Whether the model may run on all cores at once. Otherwise it runs on the calling thread.
    client : dask.distributed.Client
        The cluster that evaluates the model. The numbers do not depend on it.

    Returns
    -------
    Result
        Its ``importance`` has each input's Shapley share, and its first-order and total Sobol indices.
    """
    if not callable(model):
        raise InputError(
            f"model: give a function from an (n, d) array to n numbers, not a {type(model).__name__}."
        )
    sampling = checked(
        Sampling,
        method=method,
        max_order=max_order,
        n=n,
        seed=seed,
        level=level,
        evaluation_seconds=evaluation_seconds,
        thread_safe=thread_safe,
    )
    job, plan = sample_model(model, joint_distribution(inputs, correlation), sampling)
    return Result(summarise(plan, evaluate(job, client, serial=not sampling.thread_safe), sampling.level))


class SurrogateResult(Result):
    """A surrogate's indices, which hold for independent inputs, and the surrogate as a model."""

    record: SensitivityResult

    def __init__(self, record: SensitivityResult, expansion: Expansion) -> None:
        super().__init__(record)
        self._expansion = expansion

    @property
    def r2(self) -> float:
        """The share of the response's variance that it predicts in runs that it was not fitted to."""
        return self._needed("r2", self.record.r2)

    @cached_property
    def interactions(self) -> pd.DataFrame:
        """Each set of inputs, such as "x1" or "x1:x3", with its share of the variance, largest first."""
        sets = self._needed("interactions", self.record.interactions)
        columns = {
            "order": [len(each.players) for each in sets],
            "share": [each.share for each in sets],
        }
        return pd.DataFrame(
            columns, index=pd.Index([":".join(each.players) for each in sets], name="players")
        )

    def predict(self, points: Any) -> np.ndarray:
        """The outputs at an (n, d) array, or at the rows of a frame that has the inputs' columns."""
        return self._expansion.predict(points)


def surrogate(
    data: Any,
    response: str,
    *,
    degrees: Sequence[int] = (10, 5),
    bounds: Mapping[str, tuple[float, float]] | None = None,
    inputs: Any = None,
    exclude: Sequence[str] = (),
    seed: int = 0,
    level: float = 0.95,
) -> SurrogateResult:
    """Fit a sparse polynomial to runs of a model, and split its variance among independent inputs.

    Parameters
    ----------
    data : frame, path or mapping
        The runs of the model, one in each row. A mapping is like a config's ``data``.
    response : str
        The column of the output.
    degrees : list of int
        The highest degree of an input alone, in a product of two, of three, and so on.
    bounds : dict
        The range over which each input is uniform. By default it is a little wider than the data's.
    inputs : list or dict
        The inputs' distributions, as for ``shapley_effects``. A dict also chooses the columns.
    exclude : list of str
        Columns that are neither an input nor the response.
    seed : int
        The seed of the folds and the resamples.
    level : float
        The coverage of the intervals.

    Returns
    -------
    SurrogateResult
        The inputs' indices, and the polynomial as a model that can ``predict``.
    """
    source, frame = (data, None) if isinstance(data, str | os.PathLike | Mapping) else (None, data)
    section = checked(
        Surrogate, data=source, response=response, degrees=degrees, bounds=bounds or {}, exclude=exclude
    )
    intervals = checked(Intervals, seed=seed, level=level)
    joint = None if inputs is None else joint_distribution(inputs)
    fit, plan = fit_runs(read_runs(section, inputs, frame), section, joint, intervals)
    return SurrogateResult(summarise(plan, evaluate(fit, serial=True), intervals.level), fit.expansion)
