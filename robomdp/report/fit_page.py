"""The page that `fit` leaves: the values, and measured traces beside simulated ones."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from robomdp.files import PathLike, atomic_write
from robomdp.learning.fitting.residuals import TRAVEL_S, travel
from robomdp.learning.fitting.result import FitResult, HeldOutTraces
from robomdp.report import figures
from robomdp.report.findings import Listing
from robomdp.report.page import Section, render_page

_ORANGE = "#d9822b"
_JOINTS_SHOWN = 3


def write_fit_page(path: PathLike, fitted: FitResult) -> Path:
    """Write an HTML page with the fitted values, and held-out traces before and after.

    Args:
        path: The file to write.
        fitted: What `fit` returned.

    Returns:
        The path of the page.
    """
    traces = fitted.traces
    errors = fitted.error_texts()
    lead = Section(
        "The fitted simulator",
        f"{fitted.fitted_s:.0f} s of the log were fitted on {fitted.engine}. The errors and "
        f"traces are from another {fitted.held_out_s:.0f} s, replayed with no feedback.",
    )
    labels = [key.removeprefix("joints.").replace(".", " ") for key in fitted.values]
    texts = [value.text for value in fitted.values.values()]
    values = Listing("", tuple(zip(labels, texts, strict=True)))
    sections = [
        Section(
            "Values",
            "Keys of [simulation], with 95% intervals. A factor multiplies its key of [servo].",
            listings=[values],
        ),
        Section("Held-out error", "", listings=[Listing("", tuple(errors.items()))]),
    ]
    with figures.style():
        if "joint angles" in errors:
            sentence = "The joints with the largest error before the fit."
            sections.append(Section("Joint angles", sentence, _angles(traces)))
        if "foot contacts" in errors:
            sections.append(Section("Foot contacts", "A bar is a foot down.", _contacts(traces)))
        if "tilt" in errors:
            sections.append(Section("Tilt", "Each trace is less its mean.", _tilt(traces)))
        if "travel" in errors:
            sentence = f"How far the torso went in {TRAVEL_S:g} s or a little more."
            sections.append(Section("Travel", sentence, _travel(traces)))
    page = render_page(f"robomdp fit: {fitted.config.name}", lead, fitted.notes, sections)
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8")
    return Path(path)


def _one_window(traces: HeldOutTraces, name: str) -> tuple[np.ndarray, list[np.ndarray]]:
    """The times, and the measured, earlier and fitted values, of the window with most readings."""
    measured = traces.windows.measured[name]
    window = int(np.isfinite(measured).sum(axis=(1, 2)).argmax())
    known = np.flatnonzero(np.isfinite(measured[window, :, 0]))
    ticks = np.arange(known[0], known[-1] + 1)
    values = [each[window, ticks] for each in (measured, traces.before[name], traces.after[name])]
    return (ticks - ticks[0]) * traces.windows.tick_s, values


def _angles(traces: HeldOutTraces) -> Figure:
    times_s, values = _one_window(traces, "angles")
    joints = np.argsort(-np.nanmean((values[1] - values[0]) ** 2, axis=0))[:_JOINTS_SHOWN]
    titles = [f"{traces.joint_names[joint]}, rad" for joint in joints]
    return _lines(times_s, [each[:, joints] for each in values], titles)


def _tilt(traces: HeldOutTraces) -> Figure:
    times_s, values = _one_window(traces, "tilt")
    centred = [each - np.nanmean(each, axis=0) for each in values]
    return _lines(times_s, centred, ["roll, rad", "pitch, rad"])


def _lines(times_s: np.ndarray, values: list[np.ndarray], titles: list[str]) -> Figure:
    figure = Figure((figures.WIDTH_IN, 0.8 + 1.6 * len(titles)))
    panels = figure.subplots(len(titles), sharex=True, squeeze=False)[:, 0]
    for index, (panel, title) in enumerate(zip(panels, titles, strict=True)):
        measured, before, after = (each[:, index] for each in values)
        panel.plot(times_s, measured, ".", color="black", ms=4, label="measured", zorder=3)
        panel.plot(times_s, before, "--", color=_ORANGE, lw=1, label="before")
        panel.plot(times_s, after, color=figures.BLUE, lw=1.2, label="fitted")
        panel.set_title(title, loc="left", fontsize=9)
    panels[-1].set(xlabel="time (s)")
    return _with_legend(figure, panels[0])


def _contacts(traces: HeldOutTraces) -> Figure:
    times_s, values = _one_window(traces, "contacts")
    feet = np.arange(len(traces.leg_names))
    figure = Figure((figures.WIDTH_IN, 1 + 0.5 * len(feet)))
    axes = figure.subplots()
    rows = zip(values, ("measured", "before", "fitted"), (0, -0.24, 0.24), strict=True)
    for (contacts, label, shift), colour in zip(
        rows, ("black", _ORANGE, figures.BLUE), strict=True
    ):
        ticks, down = np.nonzero(contacts == 1)
        ends_s = times_s[ticks] + traces.windows.tick_s
        axes.hlines(down + shift, times_s[ticks], ends_s, colour, lw=6, label=label)
    axes.set_yticks(feet, traces.leg_names)
    axes.set(xlabel="time (s)", ylim=(len(feet) - 0.5, -0.5))
    return _with_legend(figure, axes)


def _travel(traces: HeldOutTraces) -> Figure:
    windows = traces.windows
    measured = travel(windows.measured["pose"], windows).reshape(-1, 3)
    figure = Figure((figures.WIDTH_IN, 3))
    panels = figure.subplots(1, 3)
    for simulated, label, colour in (
        (traces.before, "before", _ORANGE),
        (traces.after, "fitted", figures.BLUE),
    ):
        moves = travel(simulated["pose"], windows).reshape(-1, 3)
        for axis, panel in enumerate(panels):
            panel.plot(measured[:, axis], moves[:, axis], ".", color=colour, ms=4, label=label)
    for panel, title in zip(panels, ("forward, m", "left, m", "turn, rad"), strict=True):
        panel.axline((0, 0), slope=1, color=figures.GREY, linewidth=0.8)
        panel.set(title=title, xlabel="measured")
    panels[0].set(ylabel="simulated")
    return _with_legend(figure, panels[0])


def _with_legend(figure: Figure, axes: Axes) -> Figure:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False)
    return figure
