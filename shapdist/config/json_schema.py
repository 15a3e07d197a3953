"""The JSON Schema that gives editors completion: `python -m shapdist.config.json_schema` prints it."""

import json

from pydantic import TypeAdapter

from shapdist.config.schema import Config
from shapdist.config.sensitivity import SensitivityConfig

_LAYERING = {
    "extends": {
        "description": "Configs whose keys these are laid over. Mappings merge; anything else is replaced.",
        "type": ["string", "array"],
    },
    "analyses": {
        "description": "An experiment: each analysis's name, and its own keys.",
        "type": "object",
        "additionalProperties": {"anyOf": [{"$ref": "#/$defs/Layer"}, {"type": "null"}]},
    },
    "grid": {
        "description": "An experiment: values for each name, which fill {name} or set the key of that name.",
        "type": "object",
    },
}
# A mapping may be completed by another layer, and a placeholder by the grid.
_UNFINISHED = {"anyOf": [{"type": ["object", "null"]}, {"type": "string", "pattern": r"\{"}]}


def _layer() -> dict[str, object]:
    """The schema of keys that are laid over others, of which none is required."""
    homes = dict.fromkeys(Config.model_fields, "Config") | {"sensitivity": "SensitivityConfig"}
    properties = {
        key: {"anyOf": [{"$ref": f"#/$defs/{home}/properties/{key}"}, {"$ref": "#/$defs/Unfinished"}]}
        for key, home in homes.items()
    }
    return {"type": "object", "additionalProperties": False, "properties": _LAYERING | properties}


def json_schema() -> str:
    definitions = TypeAdapter(Config | SensitivityConfig).json_schema()["$defs"]
    # Only `analyze`, which is handed a frame, can do without it.
    definitions["Config"]["required"].insert(0, "data")
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "shapdist config",
        "if": {"anyOf": [{"required": [key]} for key in _LAYERING]},
        "then": {"$ref": "#/$defs/Layer"},
        "else": {
            "if": {"required": ["sensitivity"]},
            "then": {"$ref": "#/$defs/SensitivityConfig"},
            "else": {"$ref": "#/$defs/Config"},
        },
        "$defs": definitions | {"Layer": _layer(), "Unfinished": _UNFINISHED},
    }
    return json.dumps(schema, indent=1)


if __name__ == "__main__":
    print(json_schema())
