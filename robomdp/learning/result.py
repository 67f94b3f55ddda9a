"""What `learn` returns, with notes on how far to trust it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from robomdp.display import Displayable
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy
from robomdp.learning.baselines import TITLES, Baseline, makes_progress
from robomdp.learning.folder import CurvePoint, LearnFolder
from robomdp.learning.online.task_rewards import reward_weights
from robomdp.learning.steering.comparison import LEARNED, WITH_GAINS
from robomdp.learning.steering.tracking import Tracking
from robomdp.learning.training_run import TrainingRun
from robomdp.learning.trials import Trial, is_too_short
from robomdp.runtime.actor import TRIPOD
from robomdp.runtime.results import Summary
from robomdp.task.description import Description

_FORECAST_TOLERANCE = 0.2  # between the predicted and the measured return, relative to the larger
_BASELINE_MARGIN = 0.1  # a baseline whose return is higher by this share has clearly done better
_TRACKING_MARGIN = 0.02  # tracking errors that differ by less are as good as equal
_GOOD_TRACKING = 0.05
TRACKING_TITLES = {
    LEARNED: "Learned policy",
    TRIPOD: TITLES[TRIPOD],
    WITH_GAINS: "Tripod with fitted gains",
}


@dataclass(frozen=True)
class BankSummary:
    """What `learn` adds on a config with fault gaits."""

    speeds_m_s: dict[str, float]  # by condition: the top speed forward that the policy expects
    # If a bank was adapted to a damaged robot: the steps, where it started, and what it chose.
    adapting_steps: int = 0
    nearest: tuple[str, ...] = ()
    gait: str = ""

    @property
    def text(self) -> str:
        slowest = min(self.speeds_m_s.values())
        fastest = max(self.speeds_m_s.values())
        if self.adapting_steps:
            return (
                f"Adapted in {self.adapting_steps} steps, starting from "
                f"{' and '.join(self.nearest)}. "
                f"It chose the gait '{self.gait}', and expects {fastest:.3f} m/s forward."
            )
        return (
            f"The bank knows {len(self.speeds_m_s)} faults. With one of them, it expects "
            f"{slowest:.2f} to {fastest:.2f} m/s forward."
        )


@dataclass(frozen=True, repr=False)
class LearningResult(Displayable):
    """What `learn` found and saved.

    Attributes:
        model: The finite MDP in model.npz.
        policy: Its best policy, which is in policy.npz.
        trial: What the policy did in episodes that it did not learn from. None with no trial.
        curve: The learning curve, with a point for each round.
        is_earlier: Whether the model and policy are from an earlier round, because the latest
            did not beat them.
        left_out: How much of the log is not in the model, by cause.
        baselines: The gaits that need no learning, for comparison.
        tracking: On a tuned config, how well "learned", "tripod" and "tripod_with_gains" follow
            commands. On hardware, or with no trial, it holds the model's prediction for "tripod".
        walks: Whether the robot moved as the reward asks in the trial. None if that is unknown.
        task_is_turning: Whether the reward asks for turning, so that motion is given in rad/s.
        tried_policy: If this policy has had no full trial, the file of the best one that has.
        bank: On a config with fault gaits, the speed to expect in each condition. The model, the
            curve and the baselines are then the sound robot's.
        keeps_prior: Whether the policy is the prior's, because the robot has only leg odometry
            and that has shown no far better one.

    Example:
        >>> learned = robomdp.learn("result", 10, robot="mujoco", seed=0, trial_steps=0)
        >>> learned.trial is None
        True
        >>> learned.comparison()["Scripted tripod"]
        'about 0.150 m/s forward, calculated for an ideal robot'
    """

    model: EstimatedModel
    policy: Policy
    trial: Summary | None
    curve: tuple[CurvePoint, ...]
    is_earlier: bool
    left_out: dict[str, int]
    baselines: tuple[Baseline, ...]
    tracking: dict[str, Tracking]
    walks: bool | None
    task_is_turning: bool
    tried_policy: Path | None
    bank: BankSummary | None = None
    keeps_prior: bool = False

    @classmethod
    def of_adaptation(
        cls, model: EstimatedModel, policy: Policy, trial: Summary | None, bank: BankSummary
    ) -> "LearningResult":
        """The result of adapting a `bank`: its `policy` and `trial`, and the prior's `model`."""
        return cls(
            model=model,
            policy=policy,
            trial=trial,
            curve=(),
            is_earlier=False,
            left_out={},
            baselines=(),
            tracking={},
            walks=None,
            task_is_turning=False,
            tried_policy=None,
            bank=bank,
        )

    def overview(self) -> dict[str, object]:
        """The model's size, the predicted return, `comparison` and `notes`, as they are printed."""
        if self.bank and self.bank.adapting_steps:
            return {"Bank": self.bank.text, **self.comparison()}
        # A trial's prediction covers as many steps as its measured return does.
        predicted = (self.trial or self.policy).predicted_return
        model = self.model
        return {
            "Learned from": f"{model.n_transitions} transitions in {model.n_states} states",
            "Predicted return": f"{predicted:.3f}{'' if self.trial else ', with no trial'}",
            **self.comparison(),
            "Bank": self.bank and self.bank.text,
            "Notes": " ".join(self.notes) or None,
        }

    def motion_text(self, summary: Summary) -> str:
        """The speed in `summary` as text, in m/s. For a turning task, the rate in rad/s."""
        source = summary.turning_source if self.task_is_turning else summary.speed_source
        text = self._motion_text(summary.speed, summary.turning_rate or 0)
        return f"{text} (estimated)" if source == "estimated" else text

    def comparison(self) -> dict[str, str]:
        """The motion and return of the learned policy and of each baseline, as text by title."""
        if self.tracking:
            return self._tracking_comparison()
        rows = {"Learned policy": self._result_text(self.trial)} if self.trial else {}
        for baseline in self.baselines:
            if baseline.trial:
                text = self._result_text(baseline.trial)
            else:
                ideal = self._motion_text(baseline.ideal["forward"], baseline.ideal["turn"])
                text = f"about {ideal}, calculated for an ideal robot"
            rows[TITLES[baseline.name]] = text
        return rows

    @property
    def is_as_predicted(self) -> bool:
        """False if the trial's return and the model's forecast differ by more than a fifth."""
        trial = self.trial
        if trial is None or trial.predicted_return is None:
            return True
        earned = trial.discounted_return
        return math.isclose(earned, trial.predicted_return, rel_tol=_FORECAST_TOLERANCE)

    @property
    def notes(self) -> list[str]:
        """Warnings and advice about this result, as sentences."""
        notes = [f"Left out: {cause}: {count:,}." for cause, count in self.left_out.items()]
        if self.walks is False:
            assert self.trial
            notes.append(
                f"Learning found no walk: the policy makes {self.motion_text(self.trial)}. Check "
                "that every leg moves and carries weight. If all do, run this again for more "
                "steps. With legs lost, the reward may ask for more feet on the ground than a "
                "walk leaves: set reward.min_feet_down = 2 in the config, and learn in a new "
                "folder."
            )
        if self.keeps_prior:
            notes.append(
                "The policy walks as the prior does, since leg odometry cannot tell whether "
                "another gait is faster. To improve it, add a tracker, or run `robomdp fit` on "
                "this folder and learn in the fitted simulator."
            )
        elif self.trial and self.trial.speed_source == "estimated":
            notes.append(
                "Speeds and returns are estimated by leg odometry, which sees neither slip nor a "
                "wall. A tracker would measure them."
            )
        if self.is_earlier:
            why = "did worse in its trial" if self.trial else "has not beaten an earlier one"
            notes.append(
                f"The latest policy {why}, so this is the one learned from "
                f"{self.model.n_transitions} transitions."
            )
        if self.tried_policy:
            notes.append(
                "This policy has had no full trial, and may be worse than the best that has: "
                f"{self.tried_policy}. The next full trial will choose between them."
            )
        if self.tracking and self.walks is not False:
            notes += self._tracking_notes()
        elif self.trial and self.walks is not False:
            notes += self._trial_notes(self.trial)
        return notes

    def _tracking_comparison(self) -> dict[str, str]:
        (tripod,) = self.baselines
        trials = {LEARNED: self.trial, TRIPOD: tripod.trial}
        rows = {}
        for name, title in TRACKING_TITLES.items():
            trial = trials.get(name)
            tracking = self.tracking.get(name)
            parts = [self.motion_text(trial)] if trial else []
            if tracking:
                source = ", as the model predicts" if tracking.source == "predicted" else ""
                parts.append(
                    f"command error {tracking.linear_error:.1%} in speed, "
                    f"{tracking.turning_error:.1%} in turning{source}"
                )
            elif trial:
                parts.append("command error not measured")
            if parts:
                rows[title] = "; ".join(parts)
        return rows

    def _tracking_notes(self) -> list[str]:
        if self.bank:  # its gain shows only after a fault
            return []
        errors = {
            name: max(tracking.linear_error, tracking.turning_error)
            for name, tracking in self.tracking.items()
        }
        learned = errors.get(LEARNED, _GOOD_TRACKING - _TRACKING_MARGIN)
        if errors[TRIPOD] - learned < _TRACKING_MARGIN:
            return ["Learning gained nothing: the scripted tripod follows commands about as well."]
        if errors.get(WITH_GAINS, math.inf) - learned < _TRACKING_MARGIN:
            return [
                "Learning gained nothing beyond three gains: with one for each axis, the scripted "
                "tripod follows commands about as well."
            ]
        return []

    def _trial_notes(self, trial: Summary) -> list[str]:
        notes = []
        earned = trial.discounted_return
        forecast = trial.predicted_return
        if not self.is_as_predicted:
            notes.append(
                f"Do not rely on the model's forecast of {forecast:.2f}: the policy earned "
                f"{earned:.2f}. The cells miss something that matters, such as a bounce or the "
                "floor's grip. More steps may help, or a larger timing.ticks_per_step."
            )
        returns = {b.name: b.trial.discounted_return for b in self.baselines if b.trial}
        name, most = max(returns.items(), key=lambda item: item[1], default=("", earned))
        if most - earned > _BASELINE_MARGIN * abs(most):
            notes.append(
                f"{TITLES[name]} did better with no learning: it earned {most:.2f}, and the "
                f"learned policy {earned:.2f}. More steps may help."
            )
        return notes

    def _result_text(self, summary: Summary) -> str:
        return f"{self.motion_text(summary)}, return {summary.discounted_return:.2f}"

    def _motion_text(self, speed_m_s: float, turning_rad_s: float) -> str:
        if self.task_is_turning:
            return f"{turning_rad_s:.3f} rad/s to the left"
        return f"{speed_m_s:.3f} m/s forward"


def collect_result(
    folder: LearnFolder,
    training: TrainingRun,
    trial: Trial | None,
    baselines: Sequence[Baseline],
    tracking: dict[str, Tracking],
    description: Description,
) -> LearningResult:
    latest = training.latest
    saved = folder.kept or latest
    tried = [each.name for each in folder.checkpoints if each.had_trial and not folder.kept]
    walks = None
    if trial and not is_too_short(trial.summary):
        # The summary's speed is the true one where that is known.
        walks = makes_progress(description, trial.mean_terms | {"forward": trial.summary.speed})
    return LearningResult(
        model=saved.model,
        policy=saved.policy,
        trial=trial.summary if trial else None,
        curve=tuple(folder.curve),
        is_earlier=saved.name != latest.name,
        left_out=saved.model.left_out | training.duplicates,
        baselines=tuple(baselines),
        tracking=tracking,
        walks=walks,
        task_is_turning=bool(reward_weights(description).get("turn")),
        tried_policy=folder.checkpoint_path(tried[0]) / "policy.npz" if tried else None,
        keeps_prior=bool(training.fit and training.fit.keeps_prior),
    )
