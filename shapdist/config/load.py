"""From keywords or a YAML file to a checked config."""

import datetime
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapdist.config.problems import Problem, validate
from shapdist.config.schema import Config
from shapdist.errors import InputError

if TYPE_CHECKING:
    from shapdist.config.sensitivity import SensitivityConfig


def config_from_keys(keys: Mapping[str, Any]) -> Config:
    """The config of a call to `analyze`, where `data` may be absent."""
    config = validate(Config, keys, None)
    if isinstance(config, list):
        raise InputError("\n".join(map(str, config)))
    return config


def load_config(path: str | os.PathLike, date: datetime.date | None = None) -> "Config | SensitivityConfig":
    """Read a YAML config. Its paths become absolute, and `{date}` becomes `date`, by default today."""
    from shapdist.config.document import read_document
    from shapdist.config.sensitivity import SensitivityConfig

    document = read_document(Path(path))
    folder = Path(path).absolute().parent
    keys = _placed(document.keys, folder, (date or datetime.date.today()).isoformat())
    model: type[Config | SensitivityConfig] = SensitivityConfig if "sensitivity" in keys else Config
    config = validate(model, keys, {"folder": folder})
    problems = config if isinstance(config, list) else []
    if model is Config and "data" not in keys and not any('"data"?' in p.message for p in problems):
        problems.append(Problem(("data",), "is required."))
    if isinstance(config, list) or problems:
        problems.sort(key=lambda problem: document.line_of(problem.keys) or 0)
        raise InputError("\n".join(f"{document.place_of(problem.keys)}: {problem}" for problem in problems))
    return config


def _placed(keys: dict[str, Any], folder: Path, day: str) -> dict[str, Any]:
    """The keys with the day filled in and their paths resolved. An empty key is left to its default."""

    def resolved(value: Any) -> Any:
        if not isinstance(value, str) or not value.strip():
            return value
        value = value.strip().replace("{date}", day)
        return value if "://" in value else os.path.normpath(folder / os.path.expanduser(value))

    keys = {key: value for key, value in keys.items() if value is not None or key not in Config.model_fields}
    for key in {"data", "output"} & keys.keys():
        keys[key] = resolved(keys[key])
    if isinstance(keys.get("data"), dict) and "path" in keys["data"]:
        keys["data"] = keys["data"] | {"path": resolved(keys["data"]["path"])}
    if isinstance(keys.get("filter"), str):
        keys["filter"] = keys["filter"].replace("{date}", day)
    return keys
