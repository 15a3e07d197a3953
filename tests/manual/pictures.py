"""The manual's pictures. Each file notes what it shows, since its pixels change with matplotlib and fonts."""

import re

import numpy as np
from matplotlib.text import Text
from PIL import Image

_NUMERIC_TICK = re.compile(r"[-−\d.kMG%]*")


def save(figure, path):
    figure.savefig(path, dpi=120, metadata={"Description": contents(figure), "Software": None})


def noted_contents(path):
    with Image.open(path) as picture:
        return picture.text["Description"]


def contents(figure):
    """The figure's words, and the points of its lines and shapes as fractions of the largest."""
    ticks = [label for ax in figure.axes for label in (*ax.get_xticklabels(), *ax.get_yticklabels())]
    words = {text.get_text() for text in (*ticks, *figure.findobj(Text)) if text.get_visible()}
    lines = sorted(word for word in words if not _NUMERIC_TICK.fullmatch(word))
    for ax in figure.axes:
        shapes = [line.get_xydata() for line in ax.lines]
        shapes += [patch.get_patch_transform().transform(patch.get_path().vertices) for patch in ax.patches]
        for collection in ax.collections:
            shapes += [collection.get_offsets(), *(path.vertices for path in collection.get_paths())]
        for points in shapes:
            for coordinates in np.nan_to_num(np.asarray(points, float)).reshape(-1, 2).T:
                largest = np.abs(coordinates).max(initial=1e-6)
                lines.append(" ".join([f"{largest:.3e}", *(f"{x:.3f}" for x in coordinates / largest)]))
    return "\n".join(lines)
