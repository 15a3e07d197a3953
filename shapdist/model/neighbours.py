"""The deviances of a subset's neighbours, by the quadratic approximation around the full model."""

import numpy as np

from shapdist.chunks import chunks
from shapdist.model.fitted import FittedModel

# With the columns scaled to 1, this keeps aliased ones from making a matrix singular.
_RIDGE = 1e-9
_CELLS_AT_ONCE = 2**20


class Neighbours:
    """It sweeps the Gram matrix once for a subset. Each neighbour then costs a solve in its own columns."""

    def __init__(self, full: FittedModel) -> None:
        matrix, player_sets = full.backend.working_gram()
        lengths = np.sqrt(np.abs(matrix.diagonal()))
        lengths[lengths == 0] = lengths[0] = 1
        self._matrix = matrix / lengths / lengths[:, None] + _RIDGE * np.diag(np.arange(len(matrix)) > 0)
        self._needs = np.zeros((full.backend.players, len(player_sets)), np.float32)
        for column, players in enumerate(player_sets):
            self._needs[list(players), column] = 1

    def _swept(self, inside: np.ndarray) -> np.ndarray:
        inverse = np.linalg.inv(self._matrix[np.ix_(inside, inside)])
        slopes = np.linalg.solve(self._matrix[np.ix_(inside, inside)], self._matrix[inside])
        swept = self._matrix - self._matrix[inside].T @ slopes
        swept[inside], swept[:, inside] = slopes, slopes.T
        swept[np.ix_(inside, inside)] = -inverse
        return swept

    def fits(self, base: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The deviances and the numbers of columns of subsets that differ little from the ``base``."""
        own, columns = (~base @ self._needs) == 0, (~members @ self._needs) == 0
        swept, toggled = self._swept(1 + np.flatnonzero(own)), columns != own
        deviances, widths = np.full(len(members), swept[0, 0]), toggled.sum(axis=1)
        for width in np.unique(widths[widths > 0]).tolist():
            alike = np.flatnonzero(widths == width)
            for some in chunks(len(alike), max(_CELLS_AT_ONCE // width**2, 1)):
                places = 1 + np.nonzero(toggled[alike[some]])[1].reshape(-1, width)
                blocks, sides = swept[places[:, :, None], places[:, None]], swept[places, :1]
                deviances[alike[some]] -= (sides * np.linalg.solve(blocks, sides)).sum(axis=(1, 2))
        return deviances, columns.sum(axis=1)
