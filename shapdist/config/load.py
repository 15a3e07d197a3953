"""From keywords or a YAML file to a checked config."""

import datetime
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapdist.config.base import FolderOf, Keys
from shapdist.config.dates import DATE_PLACEHOLDER, dated, dated_condition
from shapdist.config.problems import Problem, checked, validate
from shapdist.config.query import with_day
from shapdist.config.running import Runnable
from shapdist.config.schema import Config
from shapdist.errors import InputError

if TYPE_CHECKING:
    from shapdist.config.layers import Layers
    from shapdist.config.sensitivity import SensitivityConfig

EXPERIMENT_KEYS = ("analyses", "grid")
_DATA_PATHS = ("path", "delta")


@dataclass(frozen=True)
class Loaded:
    """A checked config of one day.

    Attributes
    ----------
    outputs : its `output` as an absolute path or a URL, which still has the placeholders of the day.
    is_dated : another day would give another config.
    """

    config: "Config | SensitivityConfig"
    outputs: str | None
    is_dated: bool
    layers: "Layers"


def config_from_keys(keys: Mapping[str, Any]) -> Config:
    """The config of a call to `analyze`, where `data` may be absent."""
    of_files = (*Runnable.model_fields, "extends", *EXPERIMENT_KEYS)
    if for_runs := [key for key in of_files if keys.get(key) is not None]:
        raise InputError(
            f"{', '.join(for_runs)}: analyze works in this process and stores nothing. Leave "
            f"{'them' if for_runs[1:] else 'it'} out, or put the keys in a config for shapdist.run."
        )
    if keys.get("bootstrap", True) is None:
        keys = {**keys, "bootstrap": False}
    return checked(Config, **_Filler(datetime.date.today(), None).filled(keys))


def load_config(path: str | os.PathLike, date: datetime.date | None = None) -> "Config | SensitivityConfig":
    """Read a YAML config. Its paths become absolute, and `{date}` becomes `date`, by default today."""
    from shapdist.config.layers import read_layers

    return load_layers(read_layers(Path(path)), date or datetime.date.today()).config


def load_layers(layers: "Layers", day: datetime.date) -> Loaded:
    """Check the keys of one analysis, or raise one InputError that lists every mistake."""
    from shapdist.config.sensitivity import SensitivityConfig

    for key in EXPERIMENT_KEYS:
        if layers.keys.get(key) is not None:
            raise layers.refusal((key,), "makes an experiment, where one analysis is needed. Remove it.")
    keys = _Filler(day, layers).filled(layers.without(EXPERIMENT_KEYS).keys)
    model: type[Config | SensitivityConfig] = SensitivityConfig if "sensitivity" in keys else Config
    config = validate(model, keys, layers.folder_of)
    problems = config if isinstance(config, list) else []
    if model is Config and "data" not in keys and not any('"data"?' in p.message for p in problems):
        problems.append(Problem(("data",), "is required."))
    if isinstance(config, list) or problems:
        raise _refusal(problems, layers)
    outputs = config.output and _resolved(str(layers.keys["output"]).strip(), ("output",), layers.folder_of)
    return Loaded(config, outputs, bool(DATE_PLACEHOLDER.search(str(layers.keys))), layers)


def _refusal(problems: list[Problem], layers: "Layers | None") -> InputError:
    """The error with a line for each problem. Those of files name their places, and are in that order."""
    if layers is None:
        return InputError("\n".join(map(str, problems)))
    placed = [(layers.place_of(problem.keys), problem) for problem in problems]
    placed.sort(key=lambda pair: (pair[0].path, pair[0].line or 0))
    return InputError("\n".join(f"{place}: {problem}" for place, problem in placed))


def _resolved(path: str, at: Keys, folder_of: FolderOf | None) -> str:
    if folder_of is None or not path or "://" in path:
        return path
    return os.path.normpath(folder_of(at) / os.path.expanduser(path))


@dataclass(frozen=True)
class _Filler:
    """Puts the day into a config's keys. Where they come from files, it also makes their paths absolute."""

    day: datetime.date
    layers: "Layers | None"

    def filled(self, keys: Mapping[str, Any], at: Keys = ()) -> dict[str, Any]:
        # A key without a value is left to its default.
        keys = {
            key: value for key, value in keys.items() if value is not None or key not in Config.model_fields
        }
        if "output" in keys:
            keys["output"] = self._path(keys["output"], (*at, "output"))
        if "data" in keys:
            keys["data"] = self._data(keys["data"], (*at, "data"))
        if "filter" in keys:
            keys["filter"] = self._text(keys["filter"], (*at, "filter"), dated_condition)
        if isinstance(holdout := keys.get("holdout"), Mapping) and "column" in holdout:
            column = self._text(holdout["column"], (*at, "holdout", "column"), dated_condition)
            keys["holdout"] = {**holdout, "column": column}
        if isinstance(section := keys.get("sensitivity"), Mapping):
            keys["sensitivity"] = self._sensitivity(dict(section))
        return keys

    def _sensitivity(self, section: dict[str, object]) -> dict[str, object]:
        if self.layers and "model" in section:
            section.setdefault("import_path", str(self.layers.folder_of(("sensitivity", "model"))))
        # A surrogate's runs are data like any other.
        if isinstance(runs := section.get("surrogate"), Mapping):
            section["surrogate"] = self.filled(runs, ("sensitivity", "surrogate"))
        return section

    def _data(self, data: object, at: Keys) -> object:
        if not isinstance(data, Mapping):
            return self._path(data, at)
        filled = {
            key: (self._path if key in _DATA_PATHS else self._text)(value, (*at, key))
            for key, value in data.items()
            if key != "query"
        }
        if isinstance(parameters := data.get("parameters"), Mapping):
            filled["parameters"] = {
                name: self._text(value, (*at, "parameters", name)) for name, value in parameters.items()
            }
        # The day is never put into the text of a query. It goes beside it, to be bound.
        return with_day({**data, **filled}, self.day)

    def _path(self, value: object, at: Keys) -> object:
        if not isinstance(value, str | os.PathLike):
            return value
        path = str(self._text(os.fspath(value), at)).strip()
        return _resolved(path, at, self.layers.folder_of if self.layers else None)

    def _text(self, value: object, at: Keys, fill: Callable[[str, datetime.date], str] = dated) -> object:
        try:
            return fill(value, self.day) if isinstance(value, str) else value
        except InputError as error:
            raise _refusal([Problem(at, str(error))], self.layers) from None
