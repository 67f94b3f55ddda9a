"""The report's figures. They use no pyplot, so they need no screen and leave no global state."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize, PowerNorm
from matplotlib.figure import Figure

from robomdp.analysis.check.figure_data import FigureData, ReturnCalibration
from robomdp.analysis.check.footfall import Footfall

BLUE = "#2a6fb0"
GREY = "#7b8794"
WIDTH_IN = 9.0
_CHARACTER_WIDTH_IN = 0.07
_MAX_LABEL_LENGTH = 116
_LINE_LENGTH = 56
_LINE_IN = 0.16
_MAX_COLUMN_LABEL_LENGTH = 32  # longer ones are numbered, as the rows then are
_SHADES = ListedColormap(matplotlib.colormaps["Blues"](np.linspace(0.15, 1, 256))).with_extremes(
    bad="white"
)


@contextmanager
def style() -> Iterator[None]:
    """Apply the page's Matplotlib style. In it, a `$` in a label does not start a formula."""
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


def visits(data: FigureData) -> Figure:
    norm = LogNorm(1, max(data.visits.max(), 10))
    axes = _heat_map(data.visits, data.states, data.actions, norm, "{:,.0f}", "visits")
    axes.set(xlabel="action", ylabel="state")
    return _figure_of(axes)


def transitions(data: FigureData) -> Figure:
    norm = PowerNorm(0.5, 0, 1)  # so that small probabilities show
    table = data.transitions
    rows = columns = data.states
    if max(map(len, rows)) > _MAX_COLUMN_LABEL_LENGTH:
        columns = tuple(f"[{number}]" for number in range(1, len(rows) + 1))
        rows = tuple(f"{text} {number}" for text, number in zip(rows, columns, strict=True))
    if data.termination.any():
        table = np.column_stack([table, data.termination])
        columns = (*columns, "(ends)")
    axes = _heat_map(table, rows, columns, norm, "{:.2g}", "probability")
    axes.set(xlabel="next state", ylabel="state")
    return _figure_of(axes)


def values(data: FigureData) -> Figure:
    assert data.values is not None
    order = np.argsort(data.values, kind="stable")
    labels = _wrapped([data.states[state] for state in order])
    figure = Figure((WIDTH_IN + 2, 0.9 + _row_in(labels) * len(order)))
    axes = figure.subplots()
    positions = np.arange(len(order))
    axes.plot(data.values[order], positions, "o", color=BLUE)
    axes.set_yticks(positions, labels)
    axes.set(xlabel="predicted return from this state", ylim=(-0.7, len(order) - 0.3))
    axes.grid(axis="y", color="#e4e7eb")
    if data.policy:
        actions = axes.secondary_yaxis("right", ylabel="best action")
        actions.set_yticks(positions, _wrapped([data.policy[state] for state in order]))
    return figure


def returns(data: ReturnCalibration) -> Figure:
    figure = Figure((6.2, 4.2))
    axes = figure.subplots()
    axes.vlines(
        data.predicted,
        data.lower_quartile,
        data.upper_quartile,
        BLUE,
        alpha=0.35,
        lw=3,
        label="interquartile range",
    )
    axes.plot(data.predicted, data.observed, "o", color=BLUE, label="mean")
    limits = (*axes.get_xlim(), *axes.get_ylim())
    span = (min(limits), max(limits))
    axes.plot(span, span, "--", color=GREY, lw=1, label="as predicted")
    axes.set(xlabel="predicted return", ylabel="observed return", xlim=span, ylim=span)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def footfall(data: Footfall) -> Figure:
    figure = Figure((WIDTH_IN, 0.8 + 0.27 * len(data.feet)))
    axes = figure.subplots()
    for position, is_down in enumerate(data.is_down.T):
        changes = np.flatnonzero(np.diff(is_down, prepend=False, append=False)) * data.tick_s
        spans = [(begin, end - begin) for begin, end in changes.reshape(-1, 2)]
        axes.broken_barh(spans, (position - 0.35, 0.7), color=BLUE, lw=0)
    axes.set_yticks(range(len(data.feet)), shortened(data.feet))
    length_s = len(data.is_down) * data.tick_s
    axes.set(xlabel="time (s)", xlim=(0, length_s), ylim=(len(data.feet) - 0.5, -0.5))
    return figure


def _heat_map(
    table: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    norm: Normalize,
    number_format: str,
    unit: str,
) -> Axes:
    """Zeros stay white. A small table has its numbers written in, in place of a colour bar."""
    rows = _wrapped(rows)
    columns = shortened(columns)
    is_small = len(columns) <= 10
    cell_in = 0.75 if is_small else 0.21
    row_label_in = _CHARACTER_WIDTH_IN * min(max(map(len, rows)), _LINE_LENGTH)
    column_label_in = _CHARACTER_WIDTH_IN * max(map(len, columns))
    is_rotated = column_label_in > cell_in
    width = row_label_in + cell_in * len(columns) + (0.8 if is_small else 1.7)
    height = max(_row_in(rows), 0.35 if len(rows) <= 10 else 0) * len(rows) + 0.8
    if is_rotated:
        height += column_label_in
    figure = Figure((width, height))
    axes = figure.subplots()
    mesh = axes.pcolormesh(
        np.ma.masked_equal(table, 0), norm=norm, cmap=_SHADES, ec="#eef1f4", lw=0.5
    )
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=90 if is_rotated else 0)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()
    if is_small:
        for row, column in np.argwhere(table):
            colour = "white" if norm(table[row, column]) > 0.5 else "black"
            text = number_format.format(table[row, column])
            axes.text(column + 0.5, row + 0.5, text, color=colour, ha="center", va="center")
    else:
        bar = figure.colorbar(mesh, label=unit, format="{x:,g}", aspect=30)
        bar.minorticks_off()
    return axes


def _figure_of(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def _wrapped(labels: Sequence[str]) -> list[str]:
    return [textwrap.fill(text, _LINE_LENGTH) for text in shortened(labels)]


def _row_in(labels: Sequence[str]) -> float:
    return 0.03 + _LINE_IN * max(len(text.split("\n")) for text in labels)


def shortened(labels: Sequence[str]) -> list[str]:
    """Cut the middle out of long labels, and replace control characters, which SVG forbids."""
    half = _MAX_LABEL_LENGTH // 2
    cut = (
        text if len(text) <= _MAX_LABEL_LENGTH else f"{text[:half]}…{text[-half:]}"
        for text in labels
    )
    return ["".join(c if c.isprintable() else " " for c in text) for text in cut]
