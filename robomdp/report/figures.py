"""The report's figures. They use no pyplot, so they need no screen and leave no global state."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize, PowerNorm
from matplotlib.figure import Figure

from robomdp.analysis.check.footfall import Footfall
from robomdp.analysis.check.pictures import Pictures, Returns

BLUE, GREY = "#2a6fb0", "#7b8794"
WIDTH_IN = 9.0
_CHARACTER_IN = 0.07
_LONGEST_LABEL = 32
_SHADES = ListedColormap(matplotlib.colormaps["Blues"](np.linspace(0.15, 1, 256))).with_extremes(
    bad="white"
)


@contextmanager
def style() -> Iterator[None]:
    """The page's look, in which a `$` in a label is only a dollar sign."""
    settings = {
        "text.parse_math": False,
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": GREY,
        "figure.constrained_layout.use": True,
    }
    with matplotlib.style.context(["default", settings]):
        yield


def visits(shown: Pictures) -> Figure:
    norm = LogNorm(1, max(shown.visits.max(), 10))
    axes = _heat_map(shown.visits, shown.states, shown.actions, norm, "{:,.0f}", "visits")
    axes.set(xlabel="action", ylabel="state")
    return _figure_of(axes)


def transitions(shown: Pictures) -> Figure:
    norm = PowerNorm(0.5, 0, 1)  # so that small probabilities show
    table, columns = shown.transitions, shown.states
    if shown.ending.any():
        table, columns = np.column_stack([table, shown.ending]), (*columns, "(ends)")
    axes = _heat_map(table, shown.states, columns, norm, "{:.2g}", "probability")
    axes.set(xlabel="next state", ylabel="state")
    return _figure_of(axes)


def values(shown: Pictures) -> Figure:
    assert shown.values is not None
    order = np.argsort(shown.values, kind="stable")
    figure = Figure((WIDTH_IN, 0.9 + 0.2 * len(order)))
    axes, places = figure.subplots(), np.arange(len(order))
    axes.plot(shown.values[order], places, "o", color=BLUE)
    axes.set_yticks(places, _short([shown.states[state] for state in order]))
    axes.set(xlabel="value", ylabel="state", ylim=(-0.7, len(order) - 0.3))
    axes.grid(axis="y", color="#e4e7eb")
    if shown.policy:
        actions = axes.secondary_yaxis("right", ylabel="best action")
        actions.set_yticks(places, _short([shown.policy[state] for state in order]))
    return figure


def returns(shown: Returns) -> Figure:
    figure = Figure((5.8, 4.2))
    axes = figure.subplots()
    axes.vlines(shown.predicted, shown.low, shown.high, BLUE, alpha=0.35, lw=3, label="middle half")
    axes.plot(shown.predicted, shown.observed, "o", color=BLUE, label="mean")
    limits = (*axes.get_xlim(), *axes.get_ylim())
    span = (min(limits), max(limits))
    axes.plot(span, span, "--", color=GREY, lw=1, label="as predicted")
    axes.set(xlabel="predicted return", ylabel="observed return", xlim=span, ylim=span)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def footfall(shown: Footfall) -> Figure:
    figure = Figure((WIDTH_IN, 0.8 + 0.27 * len(shown.feet)))
    axes = figure.subplots()
    for place, is_down in enumerate(shown.is_down.T):
        changes = np.flatnonzero(np.diff(is_down, prepend=False, append=False)) * shown.tick_s
        spans = [(begin, end - begin) for begin, end in changes.reshape(-1, 2)]
        axes.broken_barh(spans, (place - 0.35, 0.7), color=BLUE, lw=0)
    axes.set_yticks(range(len(shown.feet)), _short(shown.feet))
    length_s = len(shown.is_down) * shown.tick_s
    axes.set(xlabel="time (s)", xlim=(0, length_s), ylim=(len(shown.feet) - 0.5, -0.5))
    return figure


def _heat_map(
    table: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    norm: Normalize,
    form: str,
    unit: str,
) -> Axes:
    """Zeros stay white. A small table has its numbers written in, in place of a colour bar."""
    rows, columns = _short(rows), _short(columns)
    is_small = len(columns) <= 10
    cell_in = 0.75 if is_small else 0.21
    left_in, longest_in = (_CHARACTER_IN * max(map(len, labels)) for labels in (rows, columns))
    is_upright = longest_in > cell_in
    width = left_in + cell_in * len(columns) + (0.8 if is_small else 1.7)
    height = (0.35 if len(rows) <= 10 else 0.19) * len(rows) + 0.8 + longest_in * is_upright
    figure = Figure((width, height))
    axes = figure.subplots()
    mesh = axes.pcolormesh(
        np.ma.masked_equal(table, 0), norm=norm, cmap=_SHADES, ec="#eef1f4", lw=0.5
    )
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=90 * is_upright)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()
    if is_small:
        for row, column in np.argwhere(table):
            ink = "white" if norm(table[row, column]) > 0.5 else "black"
            text = form.format(table[row, column])
            axes.text(column + 0.5, row + 0.5, text, color=ink, ha="center", va="center")
    else:
        bar = figure.colorbar(mesh, label=unit, format="{x:,g}", aspect=30)
        bar.minorticks_off()
    return axes


def _figure_of(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def _short(labels: Sequence[str]) -> list[str]:
    """Cut the middle out of long labels, and blank the control characters that SVG forbids."""
    half = _LONGEST_LABEL // 2
    cut = (
        text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[-half:]}" for text in labels
    )
    return ["".join(c if c.isprintable() else " " for c in text) for text in cut]
