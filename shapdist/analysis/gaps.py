"""From the ordinary game of some rows to that of their gap."""

from dataclasses import replace
from functools import partial

import numpy as np

from shapdist.analysis.analysed import Analysed, Scope
from shapdist.config.game_spec import GameSpec
from shapdist.config.gap import Gap
from shapdist.errors import InputError
from shapdist.games.building import Game
from shapdist.games.fitting import attempt
from shapdist.gaps.game import GapGame


def gap_games(rows: Analysed, spec: GameSpec, gap: Gap, scopes: list[Scope]) -> list[Game | InputError]:
    """The gap's game in each scope, or the error that says why it has none."""

    def of_scope(scope: Scope, plain: Game | InputError) -> Game:
        if isinstance(plain, InputError):
            raise plain
        others = rows.samples[1:]
        if others and scope.segment is not None:
            others = [other.take(np.flatnonzero(other.segment == scope.segment)) for other in others]
        return GapGame(plain, [plain.sample, *others], spec, gap)

    plains = zip(scopes, rows.games(replace(spec, bootstrap=None), scopes), strict=True)
    return rows.together([partial(attempt, partial(of_scope, scope), plain) for scope, plain in plains])
