"""The role of each column: the config's terms, parsed against the data's header."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from shapdist.config.data_spec import TermsSpec
from shapdist.config.source import Stack
from shapdist.config.wording import quoted, suggestion
from shapdist.data.read.reader import Reader, tidy
from shapdist.data.terms.expression import Expression, names_in, parse
from shapdist.data.terms.patterns import without_patterns
from shapdist.data.terms.sides import add_gap
from shapdist.errors import InputError
from shapdist.families.catalog import family_of

MAX_PLAYERS = 200

Players = dict[str, list[Expression]]


@dataclass
class Roles:
    """The config's terms, parsed, by their role.

    Attributes
    ----------
    single : the response, and each other key that holds one term and is given.
    is_default : the predictors are the columns that no key names.
    is_nominal : the response's values are names.
    replicates : a survey's replicate weights, which are read apart from the ``columns``.
    """

    single: dict[str, Expression]
    predictors: Players
    zero_predictors: Players
    controls: list[Expression]
    interactions: Sequence[Sequence[str]]
    auxiliary: list[Expression]
    filter: Expression | None
    is_default: bool
    is_nominal: bool
    replicates: list[Expression] = field(default_factory=list)

    @property
    def players(self) -> tuple[str, ...]:
        return tuple(self.predictors | self.zero_predictors)

    @property
    def terms(self) -> list[Expression]:
        """The terms of the controls and of all players."""
        players = [*self.predictors.values(), *self.zero_predictors.values()]
        return [*self.controls, *(term for terms in players for term in terms)]

    @property
    def columns(self) -> list[int]:
        """The columns that the analysed rows need."""
        return columns_of([*self.single.values(), *self.terms, *self.auxiliary])

    @property
    def columns_read(self) -> list[int]:
        """Those, the filter's and the replicate weights, in the file's order."""
        return sorted({*self.columns, *columns_of([*self.replicates, *filter(None, [self.filter])])})

    @property
    def codes(self) -> set[int]:
        """The columns whose numbers serve as names, so that 0389 is not 389."""
        keys = ("cluster", "id", "sampling_strata", "by", "strata", *["response"] * self.is_nominal)
        found = {term.columns[0] for key, term in self.single.items() if key in keys and term.tree is None}
        for term in (*self.single.values(), *self.terms, *self.auxiliary, self.filter):
            if term and term.tree:
                found.update(*map(_named_in, ast.walk(term.tree)))
        return found


def _named_in(node: ast.AST) -> list[int]:
    """The column in C(x), or in a comparison with digits in quotes."""
    match node:
        case ast.Call(func=ast.Name(id="C" | "lump" | "credibility"), args=[ast.Name() as column, *_]):
            return [int(column.id)]
        case ast.Compare(left=ast.Name() as column, ops=[ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()]):
            texts = [getattr(part, "value", None) for part in ast.walk(node)]
            if any(isinstance(text, str) and re.fullmatch(r"[\d.]+", text) for text in texts):
                return [int(column.id)]
    return []


def columns_of(expressions: list[Expression]) -> list[int]:
    """The positions of the columns that the expressions use, each once."""
    return list(dict.fromkeys(position for expression in expressions for position in expression.columns))


def wanted_names(spec: TermsSpec, stack: Stack | None) -> set[str]:
    """The words in the config that may be headers, case-folded."""
    texts = [*spec.single.values(), *spec.controls, *spec.exclude]
    texts += [term for terms in (spec.predictors or {}).values() for term in terms]
    if stack:
        texts += [f"`{pattern.replace('{}', stack.over[0])}`" for pattern in stack.columns.values()]
    return {tidy(name) for text in texts for name in names_in(text)}


def roles_of(spec: TermsSpec, family: str, reader: Reader) -> Roles:
    """Parse every term, and refuse all the wrong ones in one message."""
    spec = without_patterns(spec, reader)
    problems: list[str] = []

    def parsed(key: str, texts: Sequence[str]) -> list[Expression]:
        found = []
        for text in texts:
            try:
                found.append(parse(key, text, reader))
            except InputError as error:
                problems.append(str(error))
        return found

    def players(key: str, given: Mapping[str, Sequence[str]]) -> Players:
        return {name: parsed(key, texts) for name, texts in given.items()}

    refuse_too_many(len({**(spec.predictors or {}), **spec.zero_predictors}))
    roles = Roles(
        single={key: found for key, text in spec.single.items() for found in parsed(key, [text])},
        predictors=players("predictors", spec.predictors or {}),
        zero_predictors=players("zero_predictors", spec.zero_predictors),
        controls=parsed("controls", spec.controls),
        interactions=spec.interactions,
        auxiliary=parsed("auxiliary", spec.auxiliary),
        filter=next(iter(parsed("filter", [spec.filter] if spec.filter else [])), None),
        is_default=spec.predictors is None,
        is_nominal=not family_of(family).has_order,
        replicates=parsed("replicate_weights", spec.replicates),
    )
    if roles.is_default:
        # Both columns of a duplicated header can be excluded at once.
        by_name = {tidy(name) for name in spec.exclude}.intersection(reader.names)
        excluded = parsed("exclude", [name for name in spec.exclude if tidy(name) not in by_name])
        used = set(columns_of([*roles.single.values(), *roles.controls, *roles.auxiliary, *excluded]))
        used.update(columns_of(roles.replicates))
        names = [
            name for p, name in enumerate(reader.names) if name and p not in used and name not in by_name
        ]
        if not problems:
            refuse_too_many(len(names))
            roles.predictors = players("predictors", {name: [name] for name in names})
    problems += [
        f"{term.key}: {quoted(term.text)} is, or is made from, the {key} {quoted(outcome.text)}. Remove it."
        for key, outcome in roles.single.items()
        for term in roles.terms
        if key in ("response", "event") and set(outcome.columns) <= set(term.columns)
    ]
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))
    if spec.gap:
        add_gap(roles, spec.gap)
    return roles


def player_position(key: str, name: str, players: Sequence[str]) -> int:
    """The position of the player of that name, else of the only one in another letter case or spacing.

    ``key`` is the config's key that a refusal names.
    """
    if name in players:
        return players.index(name)
    plain = ["".join(tidy(player).casefold().split()) for player in (*players, name)]
    if plain.count(plain[-1]) == 2:
        return plain.index(plain[-1])
    raise InputError(f"{key}: there is no player {quoted(name)}. {suggestion(name, players)}")


def refuse_too_many(players: int) -> None:
    if players > MAX_PLAYERS:
        raise InputError(
            f"predictors: there are {players:,} players, and the limit is {MAX_PLAYERS}. List fewer, or join "
            "related columns into one player, as in predictors: {name: [a, b]}."
        )
