"""The config's keys as options of the command line.

Importing the config's schema loads NumPy, and --help must not. So the command line reads a file that
`python -m shapdist.config.options > shapdist/cli/options.json` writes, and that a test keeps current.
"""

import json
import re
from collections.abc import Sequence

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaValue

from shapdist.config.schema import Bootstrap, Config
from shapdist.config.source import Source

# The keys that are options, in the order of --help. Keys with more structure need a config.
_MODEL = (
    *("response", "family", "predictors", "exclude", "controls", "levels", "link"),
    *("event", "entry", "strata", "ties"),
    *("exposure", "offset", "trials", "weights", "frequency", "sampling_weights"),
    *("sampling_strata", "cluster", "id"),
    *("power", "theta", "measure", "gap", "filter", "missing", "by"),
    *("method", "tolerance", "seed", "inference"),
)
_FILE = ("sheet", "separator", "decimal", "encoding", "skip_rows", "na", "unweighted")
_BOOTSTRAP = ("replicates", "level")
# Where a key takes several JSON types, its option takes the first of these.
_TYPES = ("array", "string", "integer", "number", "boolean")
# The clause of a description that offers a form which only a config can hold.
_CONFIG_ONLY = re.compile(r"(; or a mapping|, or its position) [^.]*")


def _help(key: JsonSchemaValue, forms: Sequence[JsonSchemaValue]) -> str:
    """The key's description, with its choices and its default."""
    sentences = [_CONFIG_ONLY.sub("", key["description"])]
    if choices := [choice for form in forms for choice in form.get("enum", ())]:
        words = [choice if choice.isidentifier() else f'"{choice}"' for choice in choices]
        sentences.append(f"One of {', '.join(words[:-1])} or {words[-1]}.")
    default = key.get("default")
    if default is not None and not isinstance(default, bool):
        sentences.append(f"By default {default}.")
    return " ".join(sentences)


def _options(section: type[BaseModel], names: Sequence[str]) -> dict[str, dict[str, str | bool]]:
    """For each of these keys of the section: its JSON type, its help and whether it is required."""
    schema = section.model_json_schema()
    options: dict[str, dict[str, str | bool]] = {}
    for name in names:
        key = schema["properties"][name]
        forms = key.get("anyOf", [key])
        options[name] = {
            "type": next(kind for kind in _TYPES if any(form.get("type") == kind for form in forms)),
            "help": _help(key, forms),
            "required": name in schema.get("required", ()),
        }
    return options


def options_json() -> str:
    """The text of options.json."""
    groups = {
        "model": _options(Config, _MODEL),
        "file": _options(Source, _FILE),
        "bootstrap": _options(Bootstrap, _BOOTSTRAP),
    }
    return json.dumps(groups, indent=1)


if __name__ == "__main__":
    print(options_json())
