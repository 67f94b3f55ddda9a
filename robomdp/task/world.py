"""A task on a batch of robots, here or behind a server. Everything above steps one of these."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from robomdp.errors import ConfigError, EpisodeError, FileError, RobotError, UserCodeError
from robomdp.files import PathLike
from robomdp.logs.recorder import FLUSH_PERIOD_S, Recorder
from robomdp.logs.transitions import Transitions
from robomdp.task.description import Description

SEED_LIMIT = 2**63
_HARDWARE_FLUSH_PERIOD_S = 0.02  # its steps are few, and no seed can repeat them
Outcome = dict[str, Any]  # the columns of `Transitions` that only the robot's answer can fill


def checked_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= int(seed) < SEED_LIMIT:
        raise ConfigError(f"The seed is {seed!r}. Give a whole number from 0 to 2**63 - 1.")
    return int(seed)


class World(ABC):
    """Checks requests, counts steps and logs, the same way wherever the robots are."""

    def __init__(self, description: Description, count: int) -> None:
        self.description, self.count = description, count
        self.recorder: Recorder | None = None
        # These arrays go into transitions, so they are replaced and never changed in place.
        self._states = np.zeros((count, len(description.entries)), np.float32)
        self._episodes = self._seeds = np.zeros(count, np.int64)
        self._steps = np.zeros(count, np.int32)
        self._unknown_probabilities = np.full(count, np.nan)
        self._running = np.zeros(count, bool)
        self._stop_message: str | None = None
        self._closed = False

    def log_to(
        self,
        folder: PathLike,
        policy: str = "unknown",
        seed: int | None = None,
        kind: type[Recorder] = Recorder,
    ) -> None:
        """Record every transition from now on, in a new file of this log."""
        header = self.description.header.model_copy(update={"policy": policy, "seed": seed})
        period_s = _HARDWARE_FLUSH_PERIOD_S if self.description.real_time else FLUSH_PERIOD_S
        earlier, self.recorder = self.recorder, kind(folder, header, period_s)
        if earlier:
            earlier.close()

    @property
    def episodes(self) -> np.ndarray:
        return self._episodes

    @property
    def stop_message(self) -> str | None:
        """Why it has stopped, until the next reset."""
        return self._stop_message

    @property
    @abstractmethod
    def at_distance_limit(self) -> bool:
        """Whether this is hardware that has to be brought back before its next episode."""

    def reset(
        self,
        seeds: Sequence[int],
        mask: np.ndarray | None = None,
        unless_stopped: bool = False,
        brought_back: bool = False,
    ) -> np.ndarray:
        """Start an episode on each robot, or on those in `mask`. Returns every robot's state.

        A reset recovers from a stop. Loops pass `unless_stopped`, so that a stop or a fault
        between two episodes still ends them. Hardware at its distance limit refuses, unless the
        caller says that it has been `brought_back` to its start.
        """
        self._require_open()
        mask = np.ones(self.count, bool) if mask is None else np.asarray(mask, bool)
        if len(seeds) != self.count or mask.shape != (self.count,) or not mask.any():
            raise ConfigError(f"Give {self.count} seeds, and a mask as long that selects a robot.")
        self._seeds = np.where(mask, [checked_seed(seed) for seed in seeds], self._seeds)
        if unless_stopped:
            self._require_not_stopped()
        else:
            self._stop_message = None
        self._running = self._running & ~mask
        self._states, self._episodes = self._states.copy(), self._episodes.copy()
        try:
            if self.recorder:  # a robot whose steps could not be logged does not get up
                self.recorder.require_room()
            begun = self._begin(self._seeds, mask, unless_stopped, brought_back)
        except (UserCodeError, FileError):
            self._lower_hardware()
            raise
        self._states[mask], self._episodes[mask] = begun
        self._require_not_overtaken()
        self._steps = self._steps * ~mask
        self._running = self._running | mask
        return self._states.copy()

    def step(
        self,
        actions: object,
        probabilities: np.ndarray | None = None,
        last: bool = False,
        logged: bool = True,
    ) -> Transitions:
        """Take one action on each robot, and with `last` truncate their episodes.

        Unless `logged` is off, the result also goes to the log, so do not change it.
        """
        self._require_running()
        actions = self.description.checked(actions, self.count)
        if probabilities is None:
            probabilities = self._unknown_probabilities
        self._running = np.zeros(self.count, bool)  # an interrupted step ends the episode
        try:
            row = Transitions(
                episode=self._episodes,
                step=self._steps,
                seed=self._seeds,
                state=self._states,
                action=actions,
                action_probability=probabilities,
                **self._advance(actions, probabilities, last),
            )
            if self.recorder and logged:
                self.recorder.record(row)
        except RobotError as error:
            self._stop_message = self._stop_message or str(error)
            raise RobotError(self._stop_message) from error
        except (UserCodeError, FileError):
            self._lower_hardware()
            raise
        self._states, self._steps = row.next_state, self._steps + 1
        self._running = ~(row.terminated | row.truncated)
        return row

    def discard(self) -> None:
        """End the latest episodes, and strike them from the log."""
        self._running = np.zeros(self.count, bool)
        if self.recorder:
            self.recorder.discard(self._episodes.tolist())

    @abstractmethod
    def retrace(self) -> None:
        """Walk hardware back along its moves since it last came back or stopped, unlogged."""

    def stop(self, reason: str = "it was asked to stop") -> None:
        """Halt until the next reset. Any thread may call this."""
        self._stop_message = f"The robot has stopped: {reason}. Reset to go on."
        self._halt(reason)

    def stop_for_carrying(self) -> None:
        """Stop for a person to pick the robot up. A server lets nobody else have it meanwhile."""
        self.stop("it waits to be carried back")

    def close(self) -> None:
        if not self._closed:
            self._closed, self._running = True, np.zeros(self.count, bool)
            try:
                self._release()
            finally:
                if self.recorder:
                    self.recorder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _lower_hardware(self) -> None:
        if self.description.real_time:  # the caller may live on, as a notebook does
            self._halt("a step or a reset failed")

    def _require_not_overtaken(self) -> None:
        """A stop that came just before the robot got up has found nothing to halt yet."""
        if self._stop_message:
            self._halt("it was asked to stop")
            self._require_not_stopped()

    def _require_open(self) -> None:
        if self._closed:
            raise EpisodeError("This environment is closed. Make a new one.")

    def _require_not_stopped(self) -> None:
        if self._stop_message:
            raise RobotError(self._stop_message)

    def _require_running(self) -> None:
        self._require_not_stopped()
        if not self._running.all():
            self._require_open()
            started = self._episodes[self._running.argmin()] != 0
            problem = "The episode has ended" if started else "No episode has started"
            raise EpisodeError(f"{problem}. Call reset before step.")

    @abstractmethod
    def _begin(
        self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool, brought_back: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Reset the robots in `mask`, and return their first states and new episode ids."""

    @abstractmethod
    def _advance(self, actions: np.ndarray, probabilities: np.ndarray, last: bool) -> Outcome: ...

    @abstractmethod
    def _halt(self, reason: str) -> None: ...

    @abstractmethod
    def _release(self) -> None: ...
