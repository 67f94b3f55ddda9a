"""The page that `learn` leaves: one verdict, the gait and the trial, and then the details."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from robomdp.analysis.check.check import check
from robomdp.analysis.check.footfall import last_footfall
from robomdp.analysis.check.result import CheckResult
from robomdp.analysis.check.verdict import TRUSTED
from robomdp.analysis.gait import saved_policy_gait
from robomdp.files import PathLike
from robomdp.learning.baselines import TITLES
from robomdp.learning.result import TRACKING_TITLES, LearningResult
from robomdp.learning.steering.comparison import LEARNED, WITH_GAINS
from robomdp.logs.reader import log_paths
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
# By the check's verdict, for a policy that has done in its trial what the model predicted.
_REASONS = {
    "pass": "No test found a problem with the model.",
    "qualified": "The trial vouches for this policy alone. The check has reservations about the "
    "model, which are listed below.",
    "inconclusive": "The trial vouches for this policy alone. The log is too small to tell whether "
    "the model is right about other ways to walk.",
    "fail": "The gap is small, but the model does not pass its check. Rely on the trial's figures, "
    "and not on the model's.",
}


def write_learning_page(folder: PathLike, learned: LearningResult) -> Path:
    """Write report.html, with a verdict, the gait, the trial, the learning curve and the check.

    Args:
        folder: The folder that was given to `learn`.
        learned: What `learn` returned.

    Returns:
        The path of the page.
    """
    folder = Path(folder)
    found = check(folder)
    with figures.style():
        curve = "What the model expected after each round."
        sections = [
            *_gait(folder, learned),
            *_baselines(learned),
            Section("Learning curve", curve, _curve(learned)),
            Section("The check of the model", found.summary, verdict=found.verdict, is_folded=True),
        ]
    lead = _verdict(learned, found)
    path = folder / "report.html"
    write_page(path, found, f"robomdp learn: {folder.name}", sections, lead)
    return path


def _verdict(learned: LearningResult, found: CheckResult) -> Section:
    """The trial says whether the policy walks, and the check whether its model can be trusted."""
    trial = learned.trial
    outcome = f"After {_steps_learned(learned):,} steps the model predicts a return of "
    if trial:
        outcome += (
            f"{trial.predicted_return:.2f}. In a trial of {trial.steps:,} new steps the policy "
            f"earned {trial.discounted_return:.2f}, at {learned.motion_text(trial)}."
        )
    else:
        outcome += f"{learned.curve[-1].predicted_return:.2f}. No trial has tested it."
    verdict: str = found.verdict
    reason = found.summary
    if learned.walks is False:
        title, verdict, reason = "No walk was found", "fail", ""
    elif not learned.walks:
        title = "The policy has had no full trial"
        if verdict in TRUSTED:
            verdict, reason = "inconclusive", "Run learn again, with a trial, to see how it walks."
    elif "fail" in (found.confounding.verdict, found.drift.verdict):
        title = "The policy walks, but do not trust its model"
    elif not learned.is_as_predicted:  # a note says so
        title = "The policy walks, but not as predicted"
        verdict, reason = "fail" if verdict == "fail" else "qualified", ""
    else:
        title = "The policy walks about as predicted"
        verdict, reason = "pass" if verdict == "pass" else "qualified", _REASONS[verdict]
    return Section(
        title, " ".join(filter(None, [outcome, reason, *learned.notes])), verdict=verdict
    )


def _gait(folder: Path, learned: LearningResult) -> list[Section]:
    gait = saved_policy_gait(learned.model, learned.policy)
    if gait is None:
        return []
    steps = tuple((f"Step {number}", action) for number, action in enumerate(gait.cycle, 1))
    caption = "Where it departs from the cycle" if steps else "Its commonest states"
    listings = [Listing("", steps), Listing(caption, gait.departures)]
    sentence = gait.headline
    figure = None
    if learned.trial and log_paths(folder / "trial"):
        footfall = last_footfall(folder / "trial", learned.model.provenance.header)
        if footfall:
            sentence += " A bar shows a foot on the ground, near the end of the trial."
            figure = figures.footfall(footfall)
    return [
        Section("The gait", sentence, figure, listings=[each for each in listings if each.rows])
    ]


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
    title = "The trial, compared with gaits that need no learning"
    if not learned.trial:
        title = "Gaits that need no learning"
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
