"""A learner and its folder. It learns from the log alone, so it can resume after any stop."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse

import numpy as np

from robomdp.errors import MismatchError
from robomdp.learning.folder import Checkpoint, CurvePoint, LearnFolder
from robomdp.learning.online.learner import Learner, LearnerFit
from robomdp.learning.steering.learner import SteeringLearner
from robomdp.logs.header import Header, require_poolable
from robomdp.logs.pooling.duplicates import DistinctEpisodes
from robomdp.logs.reader import LogFile, log_paths
from robomdp.logs.transitions import Transitions
from robomdp.runtime.episodes import episode_seeds

_BATCH_ROWS = 10_000
_CHANNELS = ("command", "true_velocity", "tracked_pose")  # the only ones that a learner reads
_FEWEST_EVALUATION_STEPS = 5  # fewer show how a policy starts, and not how it walks


class TrainingRun:
    def __init__(self, folder: LearnFolder, learner: Learner | SteeringLearner) -> None:
        self._folder = folder
        self._learner = learner
        self.fit: LearnerFit | None = None
        self.steps = 0  # in the log, at the latest fit
        self.duplicates: dict[str, int] = {}  # episodes of the log that were left out, by cause
        self._used_seeds: set[int] = set()  # of the episodes in the log

    @property
    def latest(self) -> Checkpoint:
        assert self.fit
        return Checkpoint.of(self.fit.model, self.fit.policy)

    def new_seeds(self, seed: int) -> Iterator[int]:
        """Seeds for episodes that the log does not hold yet. A repeat would teach nothing."""
        seeds = episode_seeds(seed, first=self.steps)
        return filterfalse(self._used_seeds.__contains__, seeds)

    def refit(self) -> None:
        """Learn from the whole log, except discarded episodes, and save the result.

        A policy that has won a trial stays saved, since nothing yet shows that this one is better.
        """
        folder = self._folder
        batches = self._read_log()
        if sum(map(len, batches)) == self.steps:
            return
        rows = Transitions.join(batches)
        self._used_seeds = set(rows.seed.tolist())
        fit = self._learner.fit(rows)
        assert fit.policy.predicted_return is not None
        curve = [point for point in folder.curve if point.steps < len(rows)]
        round_start = curve[-1].steps if curve else 0
        rewards = rows.reward[round_start:]
        curve.append(CurvePoint(len(rows), fit.policy.predicted_return, float(rewards.mean())))
        folder.curve = curve
        if self.fit:
            evaluation_end = self.steps + self.fit.evaluation_steps
            self._record_evaluation(rows.reward[self.steps : evaluation_end])
        if folder.kept:
            folder.save_index()
        else:
            folder.save_untried(Checkpoint.of(fit.model, fit.policy))
        self.fit = fit
        self.steps = len(rows)

    def _read_log(self) -> list[Transitions]:
        """Each episode once, even if files have been copied into the log."""
        logs = [LogFile(path) for path in log_paths(self._folder.path / "log")]
        distinct = DistinctEpisodes(logs)
        self.duplicates = dict(distinct.left_out)
        return [
            batch
            for log_number in range(len(logs))
            for batch, _ in distinct.batches(log_number, _BATCH_ROWS, channels=_CHANNELS)
        ]

    def _record_evaluation(self, rewards: np.ndarray) -> None:
        """Record the rewards that the latest policy earned at the start of a round."""
        if len(rewards) >= _FEWEST_EVALUATION_STEPS:
            tested = self.latest
            assert tested.model.discount is not None
            mean = np.average(rewards, weights=tested.model.discount ** np.arange(len(rewards)))
            self._folder.add(replace(tested, mean_reward=float(mean)))


def require_same_robot(folder: LearnFolder, header: Header) -> None:
    """Refuse to mix two robots in one log, since their steps could not be separated again."""
    logged = [LogFile(path).header for path in log_paths(folder.path / "log")]
    saved = [checkpoint.model.provenance.header for checkpoint in folder.checkpoints]
    subject = f"The log in {folder.path} and this run"
    for earlier in [*logged, *saved]:
        require_poolable(earlier, header, subject, "Learn in another folder.")
        difference = earlier.robot_identity.difference(header.robot_identity)
        if difference:
            raise MismatchError(
                f"{subject} are of different robots, which differ in {difference}. "
                f"Learn in another folder, with {folder.path / 'model.npz'} as the prior."
            )
