"""The config's keys that say how to read and reshape the data."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, Self
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from shapdist.config import forms
from shapdist.config.base import Section
from shapdist.config.conflicts import Conflicts
from shapdist.config.forms import Labels, Name, Names
from shapdist.config.password import VARIABLE
from shapdist.config.query import Value, pieces_of
from shapdist.config.wording import quoted

# The keys that say where the data are, each with the keys that belong to it alone.
PLACES = {
    "path": ("sheet", "separator", "encoding", "skip_rows", "unweighted"),
    "delta": ("version",),
    "database": ("query", "parameters"),
}
_POSTGRESQL = ("postgresql://", "postgres://")


def _as_value(value: object) -> object:
    """A date, or a number such as 01 or 1.10, is bound as the text that was typed."""
    is_plain = type(value) in (bool, int, float, list, dict) or value is None
    return value if is_plain else str(value)


def _has_password(url: str) -> bool:
    """Whether a URL has a colon before an @, or an option that is a secret."""
    login, at, _ = url.partition("://")[2].rpartition("@")
    is_port = re.match(r"[^:/@]*:\d+/[^@]*=", login)
    has_option = re.search(r"[?&]\s*\w*(password|secret|token|sig)\w*\s*=", unquote(url), re.IGNORECASE)
    return bool((at and ":" in login and not is_port) or has_option)


class Source(Section):
    """A data file, a Delta table or a query, and how to read it."""

    path: Annotated[Name, BeforeValidator(forms.as_path)] | None = None
    """A path or URL, relative to the config."""
    delta: Annotated[Name, BeforeValidator(forms.as_path)] | None = None
    """In place of path: the folder of a Delta table, as a path or URL."""
    version: int | None = Field(default=None, ge=0, lt=2**63)
    """The version of the Delta table. By default the latest when the run begins."""
    database: Name | None = None
    """In place of path: a URL such as postgresql://user@host/name. The password comes from PGPASSWORD."""
    query: Name | None = None
    """The SELECT statement that gives the rows. {date} and each {name} in it are bound as parameters."""
    parameters: dict[Name, Annotated[Value, BeforeValidator(_as_value)]] = Field(default_factory=dict)
    """The value of each {name} in the query. The run's day and a grid's values are added to them."""
    sheet: str | int | None = None
    """A workbook's sheet: its name, or its position from 0."""
    separator: Annotated[str, AfterValidator(forms.as_separator)] | None = None
    """The character between the cells of delimited text."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers that are written as text."""
    encoding: Annotated[str, AfterValidator(forms.known_encoding)] | None = None
    """The text's encoding, where it is not UTF-8."""
    skip_rows: int | None = Field(default=None, ge=0, le=100_000)
    """The number of rows above the header."""
    na: Labels | dict[Name, Labels] | None = None
    """Cells that mean a missing value in every column; or a mapping from columns or patterns to theirs."""
    unweighted: bool = False
    """Pass over the WEIGHT BY under which an SPSS file was saved."""

    @property
    def place_key(self) -> str:
        """Which of path, delta and database is given."""
        return next(key for key in PLACES if getattr(self, key))

    @property
    def place(self) -> str:
        """The path or URL of the file, the table or the database."""
        return getattr(self, self.place_key)

    def at(self, place: str) -> Self:
        """The same source at another path or URL."""
        return self.model_copy(update={self.place_key: place})

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if found := list(self._conflicts()):
            raise Conflicts(found)
        return self

    def _conflicts(self) -> Iterator[tuple[str, str]]:
        places = [key for key in PLACES if getattr(self, key)]
        if len(places) != 1:
            if places:
                yield places[1], f"cannot go with {places[0]}. Keep one."
            elif self.query:
                yield "database", "is required with query. Give a URL such as postgresql://user@host/name."
            else:
                yield "path", "is required, or else delta or database."
            return
        for place, keys in PLACES.items():
            for key in keys if place != places[0] else ():
                if (value := getattr(self, key)) not in (None, {}) and value is not False:
                    yield key, f"goes with {place}, and not with {places[0]}. Leave it out."
        if self.path and re.match(r"postgres(ql)?(\+\w+)?://", self.path):
            yield "path", "is a database. Write data: {database: URL, query: …}, or give --query."
        if self.delta and "://" in self.delta and _has_password(self.delta):
            yield "delta", "has a password. Leave it out, and give the store's keys in the environment."
        if self.database:
            yield from self._conflicts_of_query(self.database)

    def _conflicts_of_query(self, url: str) -> Iterator[tuple[str, str]]:
        # Neither message quotes the URL, whose password may have any form.
        if not url.startswith(_POSTGRESQL):
            yield (
                "database",
                "must be a URL such as postgresql://user@host/name. Export the rows of another kind of "
                "database as Parquet.",
            )
        elif _has_password(url):
            yield "database", f"has a password. Leave it out, and set {VARIABLE} in the environment."
        if self.query is None:
            yield "query", "is required with database. Give the SELECT statement for the rows."
            return
        try:
            pieces_of(self.query, self.parameters)
        except ValueError as error:
            yield "query", str(error)


class Stack(Section):
    """Wide to long: one block of rows for each item."""

    over: Annotated[Names, Field(min_length=2, max_length=1000)]
    """The items."""
    columns: dict[Name, Name] = Field(min_length=1)
    """Each new column's pattern, in which {} stands for the item."""
    name: Name = "item"
    """The new column that holds the item."""

    @field_validator("columns")
    @classmethod
    def _patterns_name_the_item(cls, columns: dict[str, str]) -> dict[str, str]:
        for pattern in columns.values():
            if "{}" not in pattern:
                raise ValueError(f'{quoted(pattern)} needs {{}} where the item goes, as in "cost_{{}}".')
        return columns
