"""What all parts of the schema share."""

from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationInfo

# The keys that lead to a value of a config.
Keys = tuple[str | int, ...]
# From those to the folder of the file that holds the value.
FolderOf = Callable[[Keys], Path]


class Section(BaseModel):
    """A frozen mapping that refuses unknown keys."""

    # A column called 2020, or a level 1, is a number to YAML.
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True
    )


def beside_config(path: str, info: ValidationInfo, *keys: str) -> Path:
    """The path, starting at the file that holds these keys, if the config comes from files."""
    folder_of: FolderOf | None = (info.context or {}).get("folder_of")
    return Path(folder_of(keys) if folder_of else "", Path(path).expanduser())
