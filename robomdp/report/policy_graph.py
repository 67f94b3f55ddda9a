"""A graph of the states that a policy uses. They stand in a column, so that words fit beside."""

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from robomdp.analysis.naming import action_words, state_text
from robomdp.analysis.readable.policy_flow import STEPS, PolicyFlow
from robomdp.report import figures
from robomdp.report.page import Section

_MAX_STATES = 12
_LEAST_SHARE = 0.002
_LEAST_PROBABILITY = 0.05
_ROW_IN = 0.44
_ARCS_IN = 1.25  # on each side of the column


def policy_graph(flow: PolicyFlow) -> Section:
    states = _states_in_order(flow)
    sentence = (
        f"The {len(states)} states that take {flow.shares[states].sum():.0%} of the first {STEPS} "
        "steps, by the model. Each colour is an action. An arrow is a transition, and is the "
        "wider the likelier it is."
    )
    return Section("The states that the policy uses", sentence, _figure(flow, states))


def _states_in_order(flow: PolicyFlow) -> list[int]:
    """The commonest states, each followed by its likeliest successor among the rest."""
    commonest = np.argsort(-flow.shares, kind="stable")[:_MAX_STATES].tolist()
    left = [state for state in commonest[1:] if flow.shares[state] >= _LEAST_SHARE]
    ordered = commonest[:1]
    while left:
        chances = flow.transitions[[ordered[-1]]][:, left].toarray()[0]
        ordered.append(left.pop(int(chances.argmax())))
    return ordered


def _figure(flow: PolicyFlow, states: list[int]) -> Figure:
    """The axes' units are inches, and y points down."""
    height_in = _ROW_IN * (len(states) + 0.2)
    figure = Figure((figures.WIDTH_IN, height_in))
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(-_ARCS_IN, figures.WIDTH_IN - _ARCS_IN), ylim=(height_in, 0))
    axes.set_axis_off()
    rows_in = _ROW_IN * (np.arange(len(states)) + 0.6)
    probabilities = flow.transitions[states][:, states].toarray()
    for source, target in np.argwhere(probabilities >= _LEAST_PROBABILITY):
        _draw_arrow(axes, rows_in[source], rows_in[target], probabilities[source, target])
    actions = flow.actions[states].tolist()
    colours = matplotlib.colormaps["tab10"]
    for state, action, y in zip(states, actions, rows_in, strict=True):
        colour = colours(list(dict.fromkeys(actions)).index(action) % colours.N)
        axes.plot(0, y, "o", ms=23, color=colour, zorder=3)
        share = flow.shares[state]
        axes.text(
            0,
            y,
            f"{share:.0%}" if share >= 0.01 else "<1%",
            color="white",
            size=7.5,
            ha="center",
            va="center",
        )
        cell, choice = figures.shortened(
            [state_text(flow.model, state), action_words(flow.model, action)]
        )
        axes.text(_ARCS_IN - 0.1, y - 0.02, cell, size=8.5, va="bottom")
        axes.text(_ARCS_IN - 0.1, y + 0.02, f"→ {choice}", size=8.5, va="top", color=colour)
    return figure


def _draw_arrow(axes: Axes, source_in: float, target_in: float, probability: float) -> None:
    """Downward on the right of the column, upward on its left, and to itself as a small loop."""
    side = 1 if target_in > source_in else -1
    span_in = abs(target_in - source_in)
    bulge_in = min(0.3 + 0.16 * span_in, _ARCS_IN - 0.3)
    angles_rad = np.linspace(0, np.pi, 40)
    x = side * bulge_in * np.sin(angles_rad)
    y = (source_in + target_in) / 2 + (source_in - target_in) / 2 * np.cos(angles_rad)
    if not span_in:
        y = source_in + 0.1 * np.sin(2 * angles_rad)
    width = 0.5 + 2 * probability
    axes.plot(x, y, color=figures.GREY, lw=width)
    middle = len(x) // 2
    head = {"arrowstyle": "-|>", "color": figures.GREY, "mutation_scale": 9 + 3 * width}
    axes.annotate(
        "",
        (x[middle + 1], y[middle + 1]),
        (x[middle], y[middle]),
        arrowprops=head | {"shrinkA": 0, "shrinkB": 0},
    )
