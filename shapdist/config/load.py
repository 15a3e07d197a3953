"""From keywords or a YAML file to a checked config."""

import datetime
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapdist.config.problems import Problem, checked, validate
from shapdist.config.query import with_day
from shapdist.config.running import Runnable
from shapdist.config.schema import Config
from shapdist.errors import InputError

if TYPE_CHECKING:
    from shapdist.config.sensitivity import SensitivityConfig


def config_from_keys(keys: Mapping[str, Any]) -> Config:
    """The config of a call to `analyze`, where `data` may be absent."""
    if for_runs := [key for key in Runnable.model_fields if keys.get(key) is not None]:
        raise InputError(
            f"{', '.join(for_runs)}: analyze works in this process and stores nothing. Leave "
            f"{'them' if for_runs[1:] else 'it'} out, or put the keys in a config for shapdist.run."
        )
    if keys.get("bootstrap", True) is None:
        keys = {**keys, "bootstrap": False}
    return checked(Config, **_filled(keys, None, None))


def load_config(path: str | os.PathLike, date: datetime.date | None = None) -> "Config | SensitivityConfig":
    """Read a YAML config. Its paths become absolute, and `{date}` becomes `date`, by default today."""
    from shapdist.config.document import read_document
    from shapdist.config.sensitivity import SensitivityConfig

    document = read_document(Path(path))
    folder = Path(path).absolute().parent.resolve()
    keys = _filled(document.keys, date, folder)
    model: type[Config | SensitivityConfig] = SensitivityConfig if "sensitivity" in keys else Config
    config = validate(model, keys, folder)
    problems = config if isinstance(config, list) else []
    if model is Config and "data" not in keys and not any('"data"?' in p.message for p in problems):
        problems.append(Problem(("data",), "is required."))
    if isinstance(config, list) or problems:
        problems.sort(key=lambda problem: document.line_of(problem.keys) or 0)
        raise InputError("\n".join(f"{document.place_of(problem.keys)}: {problem}" for problem in problems))
    return config


def _filled(keys: Mapping[str, Any], date: datetime.date | None, folder: Path | None) -> dict[str, Any]:
    """A copy of the keys with `{date}` replaced, and with paths made absolute if ``folder`` is given."""

    def dated(text: str) -> str:
        return text.replace("{date}", f"{date or datetime.date.today():%Y-%m-%d}")

    def resolved(value: Any) -> Any:
        if not isinstance(value, str | os.PathLike) or not (path := dated(os.fspath(value)).strip()):
            return value
        return (
            path if folder is None or "://" in path else os.path.normpath(folder / os.path.expanduser(path))
        )

    # A key without a value is left to its default.
    keys = {key: value for key, value in keys.items() if value is not None or key not in Config.model_fields}
    for key in {"data", "output"} & keys.keys():
        keys[key] = resolved(keys[key])
    if isinstance(data := keys.get("data"), Mapping):
        paths = {key: resolved(data[key]) for key in ("path", "delta") if key in data}
        keys["data"] = with_day({**data, **paths}, date or datetime.date.today())
    if isinstance(keys.get("filter"), str):
        keys["filter"] = dated(keys["filter"])
    # A surrogate's runs are data like any other.
    if isinstance(section := keys.get("sensitivity"), Mapping) and isinstance(
        runs := section.get("surrogate"), Mapping
    ):
        keys["sensitivity"] = {**section, "surrogate": _filled(runs, date, folder)}
    return keys
