"""What `learn` returns, and what has to be said about it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy
from robomdp.learning.baselines import TITLES, Baseline, gets_anywhere, reward_weights
from robomdp.learning.folder import CurvePoint, LearnFolder
from robomdp.learning.training_run import Lesson
from robomdp.learning.trials import Trial, is_too_short
from robomdp.runtime.results import Summary
from robomdp.task.description import Description

_BELIED = 0.2  # a forecast this far from the trial's return, as a share of the larger, is wrong
_BEHIND = 0.1  # a baseline that earns this share more has clearly done better


@dataclass(frozen=True)
class LearningResult:
    model: EstimatedModel
    policy: Policy
    trial: Summary | None  # the policy at work, on episodes that it did not learn from
    curve: tuple[CurvePoint, ...]
    is_earlier: bool  # the model and policy are not the latest, which did not beat them
    left_out: dict[str, int]  # what the log holds and the model does not, by cause
    baselines: tuple[Baseline, ...]
    walks: bool | None  # whether the trial moved as the reward asks; None if that is unknown
    task_is_turning: bool
    tried_policy: Path | None  # the best policy that has had a trial, if this one has had none

    @classmethod
    def of(
        cls,
        folder: LearnFolder,
        lesson: Lesson,
        trial: Trial | None,
        baselines: Sequence[Baseline],
        description: Description,
    ) -> Self:
        latest = lesson.latest
        saved = folder.kept or latest
        tried = [each.name for each in folder.checkpoints if each.had_trial and not folder.kept]
        walks = None
        if trial and not is_too_short(trial.summary):
            # The summary's speed is the true one where that is known.
            walks = gets_anywhere(description, trial.mean_terms | {"forward": trial.summary.speed})
        return cls(
            model=saved.model,
            policy=saved.policy,
            trial=trial.summary if trial else None,
            curve=tuple(folder.curve),
            is_earlier=saved.name != latest.name,
            left_out=saved.model.left_out | lesson.duplicates,
            baselines=tuple(baselines),
            walks=walks,
            task_is_turning=bool(reward_weights(description).get("turn")),
            tried_policy=folder.checkpoint_path(tried[0]) / "policy.npz" if tried else None,
        )

    def motion_text(self, summary: Summary) -> str:
        """The speed, or the turning rate if that is what the task asks for."""
        return self._motion_text(summary.speed, summary.turning_rate or 0)

    def comparison(self) -> dict[str, str]:
        """The trial and the baselines, as a text for each."""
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
    def notes(self) -> list[str]:
        """What the figures alone do not say."""
        notes = [f"Left out: {count} {cause}." for cause, count in self.left_out.items()]
        if self.walks is False:
            assert self.trial
            notes.append(
                f"Learning found no walk: the policy makes {self.motion_text(self.trial)}. Check "
                "that every leg moves and carries weight. If all do, run this again for more "
                "steps. With legs lost, the reward may ask for more feet on the ground than a "
                "walk leaves: set reward.min_feet_down = 2 in the config, and learn in a new "
                "folder."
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
        if self.trial and self.walks is not False:
            notes += self._trial_notes(self.trial)
        return notes

    def _trial_notes(self, trial: Summary) -> list[str]:
        notes, earned, forecast = [], trial.discounted_return, trial.predicted_return
        if forecast is not None and not math.isclose(earned, forecast, rel_tol=_BELIED):
            notes.append(
                f"Do not rely on the model's forecast of {forecast:.2f}: the policy earned "
                f"{earned:.2f}. The cells miss something that matters, such as a bounce or the "
                "floor's grip. More steps may help, or a larger timing.ticks_per_step."
            )
        returns = {b.name: b.trial.discounted_return for b in self.baselines if b.trial}
        name, most = max(returns.items(), key=lambda item: item[1], default=("", earned))
        if most - earned > _BEHIND * abs(most):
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
