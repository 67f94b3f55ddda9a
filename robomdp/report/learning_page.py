"""The page that `learn` leaves: the trial, the baselines and the curve, then the check."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from robomdp.analysis.check.check import check
from robomdp.files import PathLike
from robomdp.learning.baselines import TITLES
from robomdp.learning.result import TRACKING_TITLES, LearningResult
from robomdp.learning.steering.comparison import LEARNED, WITH_GAINS
from robomdp.report import figures
from robomdp.report.check_page import write_page
from robomdp.report.findings import Listing
from robomdp.report.page import Section
from robomdp.runtime.actor import TRIPOD

_TRACKING_MARKS: dict[str, dict[str, Any]] = {
    LEARNED: {"marker": "o", "color": figures.BLUE},
    TRIPOD: {"marker": "x", "color": figures.GREY},
    WITH_GAINS: {"marker": "+", "color": "black"},
}


def write_learning_page(folder: PathLike, learned: LearningResult) -> Path:
    """Write report.html, with the trial, the baselines, the learning curve and the check.

    Args:
        folder: The folder that was given to `learn`.
        learned: What `learn` returned.

    Returns:
        The path of the page.
    """
    folder = Path(folder)
    trial = learned.trial
    sentence = f"After {_steps_learned(learned):,} steps the model predicts a return of "
    if trial:
        sentence += (
            f"{trial.predicted_return:.2f}. In a trial of {trial.steps:,} new steps the policy "
            f"earned {trial.discounted_return:.2f}, at {learned.motion_text(trial)}."
        )
    else:
        sentence += f"{learned.curve[-1].predicted_return:.2f}. No trial has tested it."
    found = check(folder)
    with figures.style():
        sections = [
            *_baselines(learned),
            Section("Learning curve", "What the model expected after each round.", _curve(learned)),
            Section("The check", found.summary, verdict=found.verdict),
        ]
    sentences = [sentence, *learned.notes]
    has_failed = found.verdict == "fail"
    if has_failed:
        sentences.append(found.summary)
    lead = Section(
        "No walk was found" if learned.walks is False else "The learned policy",
        " ".join(sentences),
        verdict="fail" if has_failed or learned.walks is False else None,
    )
    path = folder / "report.html"
    write_page(path, found, f"robomdp learn: {folder.name}", sections, lead)
    return path


def _baselines(learned: LearningResult) -> list[Section]:
    if not learned.baselines:
        return []
    sentence = (
        "The baselines are fixed cycles of the same actions. Geometry alone is the cycle that "
        "would earn the most on a weightless body whose feet never slide."
    )
    figure = None
    if learned.tracking:
        sentence = (
            "The scripted tripod takes each step to move the body by exactly its stride. Its "
            "gains, one for each axis, are fitted to its own errors on these commands. Each point "
            "is the mean over one command, and would ideally lie on the grey line."
        )
        figure = _tracking(learned)
    listing = Listing("", tuple(learned.comparison().items()))
    title = "Compared with gaits that need no learning"
    return [Section(title, sentence, figure, listings=[listing])]


def _tracking(learned: LearningResult) -> Figure:
    figure = Figure((figures.WIDTH_IN, 2.9))
    panels = figure.subplots(1, 3)
    for axis, title in enumerate(("forward, m/s", "left, m/s", "turn, rad/s")):
        panel = panels[axis]
        panel.axline((0, 0), slope=1, color=figures.GREY, linewidth=0.8)
        for name, tracking in learned.tracking.items():
            commanded = np.array(tracking.commands)[:, axis]
            achieved = np.array(tracking.velocities)[:, axis]
            label = TRACKING_TITLES[name].lower()
            label += " (predicted)" if tracking.source == "predicted" else ""
            panel.plot(commanded, achieved, ls="", ms=5, label=label, **_TRACKING_MARKS[name])
        panel.set(title=title, xlabel="commanded")
    panels[0].set(ylabel="achieved")
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False)
    return figure


def _steps_learned(learned: LearningResult) -> int:
    return learned.model.n_transitions if learned.is_earlier else learned.curve[-1].steps


def _curve(learned: LearningResult) -> Figure:
    figure = Figure((figures.WIDTH_IN, 4.4))
    above, below = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    steps = [point.steps for point in learned.curve]
    predicted = [point.predicted_return for point in learned.curve]
    above.plot(steps, predicted, ".-", color=figures.BLUE, label="predicted")
    if learned.trial:
        measured = _steps_learned(learned), learned.trial.discounted_return
        above.plot(*measured, "o", color="black", mfc="none", ms=9, label="in the trial")
    for baseline, dashes in zip(learned.baselines, ("--", ":"), strict=False):
        if baseline.trial:
            label = TITLES[baseline.name].lower()
            above.axhline(baseline.trial.discounted_return, ls=dashes, c=figures.GREY, label=label)
    above.set(ylabel="return of the policy")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    rewards = [point.mean_reward for point in learned.curve]
    below.stairs(rewards, [0, *steps], baseline=None, color=figures.GREY)
    below.set(xlabel="steps on the robot", ylabel="mean reward\nwhile exploring")
    return figure
