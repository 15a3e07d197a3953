"""Columns by pattern: a config's lists of terms, with each pattern replaced by the columns that match it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from shapdist.config.data_spec import TermsSpec
from shapdist.config.forms import has_wildcard
from shapdist.config.wording import quoted, suggestion
from shapdist.data.read.patterns import matching
from shapdist.data.read.reader import Reader
from shapdist.data.terms.expression import names_in, parse
from shapdist.errors import InputError


def without_patterns(spec: TermsSpec, reader: Reader) -> TermsSpec:
    """The spec with columns in place of its patterns.

    A pattern of predictors or controls passes over the response, the id, a gap's groups, the replicate
    weights and the columns under ``exclude``, and one of predictors over the controls too. One of replicate
    weights passes over the sampling weight, as in PWGTP and PWGTP1 to PWGTP80.
    """
    exclude = columns_for("exclude", spec.exclude, reader)
    weights = _names_of([spec.single.get("sampling_weights", "")], reader) if spec.replicates else set()
    replicates = columns_for("replicate_weights", spec.replicates, reader, weights)
    passed = _names_of([spec.single["response"], *exclude, *replicates], reader)
    passed |= _names_of([spec.gap.between] if spec.gap else [], reader, whole=True)
    passed |= _names_of([spec.single.get("id", "")], reader)
    controls = columns_for("controls", spec.controls, reader, passed)
    passed |= _names_of(controls, reader, whole=True)
    if exclude and spec.predictors:
        listed = [term for terms in (*spec.predictors.values(), spec.controls) for term in terms]
        if not any(_is_pattern(term, reader) for term in listed):
            raise InputError("exclude: applies only to patterns and the default predictors. Remove it.")
        for name in exclude:
            parse("exclude", name, reader)
    return replace(
        spec,
        predictors=spec.predictors and _players("predictors", spec.predictors, reader, passed),
        zero_predictors=_players("zero_predictors", spec.zero_predictors, reader, passed),
        controls=controls,
        auxiliary=columns_for("auxiliary", spec.auxiliary, reader),
        exclude=exclude,
        replicates=replicates,
    )


def columns_for(key: str, texts: Sequence[str], reader: Reader, passed: Collection[str] = ()) -> list[str]:
    """The texts under the config's ``key``, with each pattern's columns in the file's order, each once.

    A pattern does not stand for the columns in ``passed``.
    """
    found: list[str] = []
    for text in texts:
        if not _is_pattern(text, reader):
            found.append(text)
            continue
        names = [reader.names[position] for position in matching(text, reader.names)]
        if not names:
            raise _no_match(key, text, reader)
        if all(name in passed for name in names):
            raise InputError(f"{key}: {quoted(text)} matches only columns that have another role. Remove it.")
        found += [name for name in names if name not in passed]
    return list(dict.fromkeys(found))


def members_of(names: Sequence[str], players: Mapping[str, Sequence[str]]) -> list[str]:
    """A group's players by name. ``players`` gives the names of each player's columns.

    A pattern takes the players whose name matches it, or all of whose columns do.
    """
    found: list[str] = []
    plain = {"".join(player.casefold().split()) for player in players}
    for name in names:
        if not has_wildcard(name) or "".join(name.casefold().split()) in plain:
            found.append(name)
            continue
        members = [
            player
            for player, columns in players.items()
            if matching(name, [player]) or len(matching(name, columns)) == len(columns)
        ]
        if not members:
            raise InputError(f"groups: no player matches {quoted(name)}. {suggestion(name, players)}")
        found += members
    return list(dict.fromkeys(found))


def _players(
    key: str, given: Mapping[str, Sequence[str]], reader: Reader, passed: Collection[str]
) -> dict[str, Sequence[str]]:
    """A pattern under a player's name gives that player its terms. On its own, it gives a player a column."""
    players: dict[str, Sequence[str]] = {}
    spelt_out = _names_of(list(given), reader, whole=True)
    for name, texts in given.items():
        columns = columns_for(key, texts, reader, passed)
        if list(texts) == [name] and _is_pattern(name, reader):
            players |= {column: [column] for column in columns if column not in spelt_out}
        else:
            players[name] = columns
    return players


def _is_pattern(text: str, reader: Reader) -> bool:
    """Whether the text has a wildcard, and is neither a column nor a term such as a*b."""
    if not has_wildcard(text) or text in reader.names:
        return False
    try:
        parse("", text, reader)
    except InputError:
        return True
    return False


def _names_of(texts: Sequence[str], reader: Reader, *, whole: bool = False) -> set[str]:
    """The columns that the texts are, or unless ``whole``, that they use. A wrong text is refused later."""
    found: set[str] = set()
    for text in texts:
        with suppress(InputError):
            term = parse("", text, reader)
            if term.tree is None or not whole:
                found.update(reader.names[position] for position in term.columns)
    return found


def _no_match(key: str, text: str, reader: Reader) -> InputError:
    """The error for a pattern without columns, or that of the term which it was more likely meant to be."""
    is_open = text.strip()[0] in "*?" or text.strip()[-1] in "*?"
    if not is_open and ("(" in text or " " in text or names_in(text) & set(map(str.casefold, reader.names))):
        try:
            parse(key, text, reader)
        except InputError as error:
            return error
    hint = suggestion(text, filter(None, reader.names))
    return InputError(f"{key}: no column matches {quoted(text)}. {hint}")
