"""What all plots share: colours, room for users' names, and the axes to draw on."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.textpath import text_to_path
from matplotlib.ticker import Formatter, Locator, MaxNLocator
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

# Okabe and Ito's colours, which colour-blind readers tell apart. Series differ in shape or label too.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
SERIES = list(zip((BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY), "os^Dv*", strict=True))
PALE_BLUE, GREY, PALE_GREY, INK = "#a6d0ec", "#8a9199", "#d9dde1", "#1c2530"

# Lengths are in inches. A plot this wide can be read on a phone.
WIDTH, FONT_SIZE, LINE = 4.6, 10, 0.175
_NAME_CELLS = 22
_STEPS = [1, 2, 5, 10]
_SUFFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
_WIDE_SCRIPT_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Hiragino Sans", "PingFang SC", "Microsoft YaHei"),
    *("Yu Gothic", "Malgun Gothic", "WenQuanYi Zen Hei", "Arial Unicode MS"),
)

Canvas = Callable[[float, float, float], Axes]
"""From the height of the data's area, and the room needed to its left and above it, to the axes."""


def as_text(words: Sequence[str]) -> dict[str, Any]:
    """The properties under which matplotlib shows these words as they are."""
    properties: dict[str, object] = {"parse_math": False, "usetex": False, "fontsize": FONT_SIZE}
    if any(cell_len(word) > len(word) for word in words):
        properties["fontfamily"] = ["sans-serif", *_installed_fallbacks()]
    return properties


@cache
def _installed_fallbacks() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in _WIDE_SCRIPT_FONTS if name in installed]


def folded(name: str, cells: int = _NAME_CELLS) -> str:
    if cell_len(name) <= cells:
        return name
    return "\n".join(line.plain.rstrip() for line in Text(name).wrap(Console(), cells, overflow="fold"))


def width_of(words: Sequence[str]) -> float:
    """Of the longest line. The fonts are the reader's, so other scripts are given a full em a character."""
    font = font_manager.FontProperties(family=["DejaVu Sans"], size=FONT_SIZE)

    def points(line: str) -> float:
        known = "".join(letter for letter in line if ord(letter) < 0x500)
        measured = text_to_path.get_text_width_height_descent(known, font, False)[0] if known else 0
        return measured + FONT_SIZE * (len(line) - len(known))

    return max(points(line) for word in words for line in word.split("\n")) / 72


def lines_of(words: Sequence[str]) -> list[int]:
    return [word.count("\n") + 1 for word in words]


class Key:
    """A legend above the plot, whose room is known before anything is drawn."""

    def __init__(self, labels: Sequence[str] = ()) -> None:
        self.labels = [folded(label, 28) for label in labels]
        self.columns = max(int((WIDTH - 0.1) / (width_of(self.labels) + 0.42)), 1) if labels else 1
        rows = -(-len(labels) // self.columns)
        self.height = 0.12 + LINE * sum(sorted(lines_of(self.labels))[::-1][:rows]) + 0.04 * rows

    def draw(self, ax: Axes, handles: Sequence[Any]) -> None:
        spacing = {"handlelength": 1.4, "handletextpad": 0.5, "columnspacing": 1.0, "labelspacing": 0.3}
        legend = ax.legend(
            handles,
            self.labels,
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=self.columns,
            frameon=False,
            borderpad=0,
            fontsize=FONT_SIZE,
            **spacing,
        )
        for text in legend.get_texts():
            text.update(as_text(self.labels))


def xy_axes(canvas: Canvas, x: str, y: str, key: Key | None = None, height: float = 2.3) -> Axes:
    ax = _plain_axes(canvas(height, 0.85, (key or Key()).height))
    ax.set_xlabel(x, **as_text([x]))
    ax.set_ylabel(y, **as_text([y]))
    return ax


def row_axes(
    canvas: Canvas, names: Sequence[str], x: str, key: Key | None = None, top: float = 0.0
) -> tuple[Axes, list[float]]:
    """Axes with a named row for each name, from the top down, and where the rows lie."""
    labels = [folded(name) for name in names]
    places, height = [], 0.0
    for lines in lines_of(labels):
        places.append(height + (LINE * lines + 0.11) / 2)
        height += LINE * lines + 0.11
    room = width_of(labels) + 0.08
    ax = _plain_axes(canvas(height, room + 0.04, (key or Key()).height + top))
    ax.set_yticks(places, labels, ha="left", va="center", **as_text(labels))
    ax.tick_params(axis="y", length=0, pad=72 * room)
    ax.set_ylim(height, 0)
    ax.spines["left"].set_visible(False)
    ax.set_xlabel(x, loc="right", **as_text([x]))
    return ax, places


def _plain_axes(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    ax.xaxis.set_major_locator(_TicksWithRoom())
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=_STEPS))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(_ShortNumbers())
    return ax


def in_percent(axis: Axis) -> None:
    """Show the axis's fractions as percentages."""
    axis.set_major_formatter(_ShortNumbers(percent=True))


class _TicksWithRoom(Locator):
    """As many ticks as fit side by side, which depends on their digits."""

    def __call__(self) -> Sequence[float]:
        assert isinstance(self.axis, Axis)
        low, high = sorted(self.axis.get_view_interval())
        inches = self.axis.axes.bbox.width / self.axis.axes.figure.dpi
        for bins in range(8, 0, -1):
            ticks = MaxNLocator(bins, steps=_STEPS, min_n_ticks=1).tick_values(low, high)
            characters = max(map(len, self.axis.get_major_formatter().format_ticks(list(ticks))))
            if inches * (ticks[1] - ticks[0]) / (high - low) > 0.085 * characters + 0.15:
                break
        return ticks


class _ShortNumbers(Formatter):
    """Ticks such as 25k, which fit fixed margins and need no multiplier at the axis's end."""

    def __init__(self, percent: bool = False) -> None:
        self._percent = percent

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        largest = max(map(abs, values), default=0)
        size, suffix = next(((s, text) for s, text in _SUFFIXES if 10 * s <= largest < 1e13), (1, ""))
        size, suffix = (0.01, "%") if self._percent else (size, suffix)
        # A tick at 0 may come as rounding error.
        return ["0" if abs(value) <= 1e-12 * largest else f"{value / size:.12g}{suffix}" for value in values]
