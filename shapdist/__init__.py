"""Which predictors account for a model's fit, and how sure is that?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shapdist.errors import FitError, InputError

if TYPE_CHECKING:
    from shapdist.api.effects import shapley_effects, surrogate
    from shapdist.api.functions import dominance
    from shapdist.api.models import analyze
    from shapdist.api.runs import history, load, run
    from shapdist.results.experiment import Experiment
    from shapdist.results.result import Result
    from shapdist.sensitivity.inputs import TruncatedNormal

__version__ = "0.1.0"
__all__ = [
    "Experiment",
    "FitError",
    "InputError",
    "Result",
    "TruncatedNormal",
    "analyze",
    "dominance",
    "history",
    "load",
    "run",
    "shapley_effects",
    "surrogate",
]

# Imported on first use, so that `shapdist --help` loads no numerical library.
_HOMES = {
    "Experiment": "results.experiment",
    "Result": "results.result",
    "TruncatedNormal": "sensitivity.inputs",
    "analyze": "api.models",
    "dominance": "api.functions",
    "history": "api.runs",
    "load": "api.runs",
    "run": "api.runs",
    "shapley_effects": "api.effects",
    "surrogate": "api.effects",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shapdist' has no attribute {name!r}")
    return getattr(import_module(f"shapdist.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
