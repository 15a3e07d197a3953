"""From an encoded interaction back to the terms that it multiplies."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np

from shapdist.data.sample import Term


def members_of(interaction: Term, terms: Sequence[Term]) -> list[int]:
    """The positions in ``terms`` of the terms that an interaction multiplies, in the order of its name."""

    def spelling(name: str, players: set[int]) -> Iterator[list[int]]:
        if not name and not players:
            yield []
        for index, term in enumerate(terms):
            if len(term.players) == 1 and term.players[0] in players and name.startswith(f"{term.name}:"):
                for rest in spelling(name[len(term.name) + 1 :], players - set(term.players)):
                    yield [index, *rest]

    return next(spelling(f"{interaction.name}:", set(interaction.players)))


def levels_in_cells(interaction: Term, terms: Sequence[Term]) -> np.ndarray:
    """Each member's level in each cell of an interaction of factors, as (members, cells).

    It goes by the cells' labels, and so knows the cells that have no rows here too.
    """
    members = [terms[member] for member in members_of(interaction, terms)]
    positions = [{level: code for code, level in enumerate(member.levels)} for member in members]

    def readings(label: str) -> Iterator[list[int]]:
        # A level may itself hold a colon.
        parts = label.split(":")
        for cuts in combinations(range(1, len(parts)), len(members) - 1):
            levels = (":".join(parts[start:end]) for start, end in pairwise((0, *cuts, len(parts))))
            codes = [own.get(level, -1) for own, level in zip(positions, levels, strict=True)]
            if min(codes) >= 0:
                yield codes

    return np.array([next(readings(label)) for label in interaction.levels]).T
