"""The files that `learn` saves beside its log, written so that a good policy is never lost."""

import hashlib
import re
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from robomdp.errors import FileError
from robomdp.estimation.model import EstimatedModel, load_model
from robomdp.estimation.policy import Policy, load_policy
from robomdp.files import load_archive, save_archive
from robomdp.learning.trial_logs import TrialLogs

CURVE_VERSION = 1
MOST_CHECKPOINTS = 3
_MODEL = "model.npz"
_POLICY = "policy.npz"
_NAME = re.compile(r"\d+-[0-9a-f]{8}")  # the transitions in the model, and a digest of the policy


@dataclass(frozen=True)
class CurvePoint:
    """The learning curve after one round.

    Attributes:
        steps: The number of steps logged so far.
        predicted_return: The discounted return that the model predicted for its best policy.
        mean_reward: The mean reward per step of this round, in which the robot was exploring.

    Example:
        >>> learned = robomdp.learn("curve", 20, robot="mujoco", seed=0, trial_steps=0)
        >>> [point.steps for point in learned.curve]
        [10, 20]
    """

    steps: int
    predicted_return: float
    mean_reward: float


@dataclass(frozen=True)
class Checkpoint:
    """A model and its policy, with what the policy earned on the robot."""

    name: str
    model: EstimatedModel
    policy: Policy
    mean_reward: float = float("-inf")  # per step, with discounting as the weights
    had_trial: bool = False  # the reward is from a full trial, and not from a few steps

    @classmethod
    def of(cls, model: EstimatedModel, policy: Policy) -> Self:
        digest = hashlib.sha256(policy.to_bytes()).hexdigest()[:8]
        return cls(f"{model.n_transitions}-{digest}", model, policy)


class LearnFolder:
    """model.npz and policy.npz, the checkpoints, and curve.npz, which lists them.

    A checkpoint's files are written before curve.npz lists it, and removed after it stops doing
    so. So a kill at any moment leaves every listed checkpoint complete.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.trial_logs = TrialLogs(path / "trial")
        self.curve: list[CurvePoint] = []
        self.checkpoints: list[Checkpoint] = []  # the kept one, then the best first
        self.kept: Checkpoint | None = None  # the saved policy, if it has won a trial
        self._stored: set[str] = set()  # the names of the checkpoints on disk
        if (path / "curve.npz").exists():
            self._load(load_archive(path / "curve.npz", "learning curve", CURVE_VERSION)[0])
            return
        for name in (_MODEL, _POLICY):
            if (path / name).exists():
                raise FileError(
                    f"{path / name} was not made by learn, which would replace it. Move it "
                    "away, or learn in another folder."
                )

    def checkpoint_path(self, name: str) -> Path:
        return self.path / "checkpoints" / name

    def repair(self) -> None:
        """Finish saving the kept policy, in case the process was killed between its two files."""
        if self.kept:
            self.keep(self.kept)

    def add(self, measured: Checkpoint) -> None:
        """Store a checkpoint if it is among the best. A trial replaces any earlier result."""
        by_name = {checkpoint.name: checkpoint for checkpoint in self.checkpoints}
        if measured.had_trial or not by_name.get(measured.name, measured).had_trial:
            by_name[measured.name] = measured
        if self.kept:
            self.kept = by_name[self.kept.name]
        ranked = sorted(by_name.values(), key=lambda checkpoint: -checkpoint.mean_reward)
        # A few lucky steps must not push out a policy that has had a trial.
        best_tried = [checkpoint for checkpoint in ranked if checkpoint.had_trial][:1]
        ordered = [*([self.kept] if self.kept else []), *best_tried, *ranked]
        distinct = {checkpoint.name: checkpoint for checkpoint in ordered}
        self.checkpoints = list(distinct.values())[:MOST_CHECKPOINTS]
        self.save_index()

    def keep(self, winner: Checkpoint) -> None:
        """Save the winner of a trial as the folder's policy. Later rounds leave it in place."""
        self.kept = winner
        self.add(winner)
        self._save_policy(winner)

    def save_untried(self, latest: Checkpoint) -> None:
        """Save a policy that has won no trial as the folder's. The next round replaces it."""
        self.kept = None
        self.save_index()
        self._save_policy(latest)

    def save_index(self) -> None:
        """Write the new checkpoints, then curve.npz, and then remove the dropped checkpoints."""
        names = {checkpoint.name for checkpoint in self.checkpoints}
        for checkpoint in self.checkpoints:
            if checkpoint.name not in self._stored:
                _save(checkpoint, self.checkpoint_path(checkpoint.name))
        facts = {
            "points": [asdict(point) for point in self.curve],
            "trial_reward": self.kept.mean_reward if self.kept else None,
            "kept": self.kept.name if self.kept else None,
            "checkpoints": [
                {"name": each.name, "mean_reward": each.mean_reward, "had_trial": each.had_trial}
                for each in self.checkpoints
            ],
        }
        save_archive(self.path / "curve.npz", "learning curve", CURVE_VERSION, facts, {})
        for name in self._stored - names:
            shutil.rmtree(self.checkpoint_path(name), ignore_errors=True)
        self._stored = names

    def _save_policy(self, checkpoint: Checkpoint) -> None:
        self.trial_logs.move_others_aside(checkpoint.name)
        _save(checkpoint, self.path)
        self.trial_logs.make_current(checkpoint.name)

    def _load(self, facts: dict[str, Any]) -> None:
        self.curve = [CurvePoint(**point) for point in facts["points"]]
        for entry in facts.get("checkpoints", ()):
            if not _NAME.fullmatch(entry["name"]):  # it becomes a path that may be deleted
                continue
            with suppress(FileError):  # a damaged checkpoint is skipped
                model, policy = _load(self.checkpoint_path(entry["name"]))
                self.checkpoints.append(Checkpoint(model=model, policy=policy, **entry))
        self._stored = {checkpoint.name for checkpoint in self.checkpoints}
        self.kept = next((c for c in self.checkpoints if c.name == facts.get("kept")), None)
        if not self.kept and facts.get("trial_reward") is not None:
            # The folder is older than checkpoints, or they were deleted.
            with suppress(FileError):
                saved = Checkpoint.of(*_load(self.path))
                self.kept = replace(saved, mean_reward=facts["trial_reward"], had_trial=True)
                self.checkpoints.insert(0, self.kept)


def _save(checkpoint: Checkpoint, folder: Path) -> None:
    checkpoint.model.save(folder / _MODEL)
    checkpoint.policy.save(folder / _POLICY)


def _load(folder: Path) -> tuple[EstimatedModel, Policy]:
    return load_model(folder / _MODEL), load_policy(folder / _POLICY)
