"""The encoder, which learns the terms from some rows and then turns any batch of rows into their values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from shapdist.config.wording import quoted
from shapdist.data.sample import Term
from shapdist.data.terms.effects import MainEffect, learn_main_effect
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.interactions import Interaction, Member, learn_interaction
from shapdist.data.terms.limits import check_width
from shapdist.data.terms.roles import Roles, player_position
from shapdist.data.terms.rows import ModelFrame
from shapdist.errors import InputError
from shapdist.families.base import PartName


@dataclass(frozen=True)
class Encoder:
    """All that the terms take from the data: levels, knots, centres and the values that fill gaps.

    It holds no rows, knows nothing of the response, and can be pickled.
    """

    effects: tuple[MainEffect, ...]
    interactions: tuple[Interaction, ...]

    def encode(self, frame: ModelFrame) -> tuple[Term, ...]:
        """The terms in the frame's rows: controls, then the players' terms, then interactions.

        A row is encoded alike in any batch. The frame must have its columns at the positions that they had
        when the encoder was learned. A level, or a gap, of a kind that was not seen then is refused.
        """
        terms: list[Term] = []
        for effect in self.effects:
            terms += effect.encode(frame)
            frame.release(effect.expression)
        return (*terms, *(interaction.encode(terms, frame.rows) for interaction in self.interactions))


def learn_encoder(roles: Roles, frame: ModelFrame) -> Encoder:
    """Learn the encoder of the controls, predictors and interactions from the frame's rows."""
    sizes = [
        term for key, term in roles.single.items() if key in ("weights", "frequency", "exposure", "trials")
    ]
    effects = [learn_main_effect(control, Term(control.text, ()), frame, sizes) for control in roles.controls]
    headers = [header for effect in effects for header in effect.headers]
    members_by_player = []
    for position, player in enumerate(roles.players):
        members = []
        for expression, part in _parts(roles, player):
            effect = learn_main_effect(
                expression, Term(expression.text, (position,), part=part), frame, sizes
            )
            effects.append(effect)
            for header in effect.headers:
                members.append(Member(len(headers), header, effect))
                headers.append(header)
        members_by_player.append(members)
        check_width(headers)
    interactions = []
    for names in roles.interactions:
        for members in _crossings(names, roles.players, members_by_player):
            interactions.append(learn_interaction(members, frame, headers))
            headers.append(interactions[-1].header)
    return Encoder(tuple(effects), tuple(interactions))


def _parts(roles: Roles, player: str) -> Iterator[tuple[Expression, PartName | None]]:
    """Each of the player's terms, and the one part of a hurdle that has it, or None for both."""
    positive = {term.text: term for term in roles.predictors.get(player, ())}
    zero = positive
    if roles.zero_predictors:
        zero = {term.text: term for term in roles.zero_predictors.get(player, ())}
    for text, term in (positive | zero).items():
        yield term, "zero" if text not in positive else "positive" if text not in zero else None


def _crossings(
    names: Sequence[str], players: Sequence[str], members_by_player: Sequence[Sequence[Member]]
) -> list[list[Member]]:
    """Each choice of one term from each named player, unless it spans both parts of a hurdle."""
    positions = [player_position("interactions", name, players) for name in names]
    if len(set(positions)) < len(positions):
        raise InputError(f"interactions: {names} names a player twice. For a square, use poly(x, 2).")
    if shrunk := [m.header.name for p in positions for m in members_by_player[p] if m.header.is_shrunk]:
        raise InputError(
            f"interactions: {names} crosses {quoted(shrunk[0])}, whose products with other terms would not "
            "be shrunk. Use lump(…) in its place, or give the cells as a column, in credibility(…)."
        )
    crossings = [
        list(members)
        for members in product(*(members_by_player[position] for position in positions))
        if len({member.header.part for member in members} - {None}) < 2
    ]
    if not crossings:
        raise InputError(f"interactions: {names} are in different parts of the hurdle. Put them in one.")
    return crossings
