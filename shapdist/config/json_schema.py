"""The JSON Schema that gives editors completion: `python -m shapdist.config.json_schema` prints it."""

import json

from pydantic import TypeAdapter

from shapdist.config.schema import Config
from shapdist.config.sensitivity import SensitivityConfig


def json_schema() -> str:
    definitions = TypeAdapter(Config | SensitivityConfig).json_schema()["$defs"]
    # Only `analyze`, which is handed a frame, can do without it.
    definitions["Config"]["required"].insert(0, "data")
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "shapdist config",
        "if": {"required": ["sensitivity"]},
        "then": {"$ref": "#/$defs/SensitivityConfig"},
        "else": {"$ref": "#/$defs/Config"},
        "$defs": definitions,
    }
    return json.dumps(schema, indent=1)


if __name__ == "__main__":
    print(json_schema())
