"""A task on a batch of robots, here or behind a server. All environments and runs use one."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

import numpy as np

from robomdp.channels import Readings
from robomdp.errors import (
    ActionError,
    ConfigError,
    EpisodeError,
    FileError,
    RobotError,
    UserCodeError,
    unknown,
)
from robomdp.estimation.command_tracker import checked_commands
from robomdp.files import PathLike
from robomdp.logs.recorder import FLUSH_PERIOD_S, Recorder
from robomdp.logs.transitions import Transitions
from robomdp.runtime.limits.steering import NO_INPUT_S, input_lifetime_s
from robomdp.runtime.observers import LogObserver, Observer
from robomdp.task.command import COMMAND
from robomdp.task.description import Description

SEED_LIMIT = 2**63
_HARDWARE_FLUSH_PERIOD_S = 0.02  # short, since a lost step cannot be repeated from a seed


def checked_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= int(seed) < SEED_LIMIT:
        raise ConfigError(f"The seed is {seed!r}. Give a whole number from 0 to 2**63 - 1.")
    return int(seed)


class World(ABC):
    """Checks requests, counts steps and notifies observers, for local and remote robots alike."""

    def __init__(self, description: Description, count: int) -> None:
        self.description = description
        self.count = count
        # Turned off, episodes run past `episode.max_steps`, from the next reset on.
        self.has_time_limit = True
        # Turned on, an operator steers, from the next reset on: the distance limit ends no
        # episode, and the robot stands unless `last_input_s` is recent.
        self.is_steered = False
        self.last_input_s = NO_INPUT_S  # by `time.monotonic`
        self._input_lifetime_s: float | None = None  # None unless these episodes are steered
        self.observers: tuple[Observer, ...] = ()
        self._log: LogObserver | None = None
        self._wanted_channels = [channel.name for channel in description.channels]
        # These arrays go into transitions, so they are replaced and never changed in place.
        self._states = np.zeros((count, len(description.entries)), np.float32)
        self._episodes = np.zeros(count, np.int64)
        self._seeds = np.zeros(count, np.int64)
        self._commands = self.checked_commands(None)
        self._beliefs: np.ndarray | None = None  # of the step under way
        self._steps = np.zeros(count, np.int32)
        self._unknown_probabilities = np.full(count, np.nan)
        self._none_running = np.zeros(count, bool)
        self._running = self._none_running
        self._stop_message: str | None = None
        self._closed = False

    def log_to(
        self,
        folder: PathLike,
        policy: str = "unknown",
        seed: int | None = None,
        kind: type[Recorder] = Recorder,
    ) -> Path:
        """Record every transition from now on, in a new file of this log. Returns that file."""
        header = self.description.header.model_copy(update={"policy": policy, "seed": seed})
        period_s = _HARDWARE_FLUSH_PERIOD_S if self.description.is_hardware else FLUSH_PERIOD_S
        log = LogObserver(kind(folder, header, period_s), self.description)
        earlier = self._log
        self._log = log
        # First, so that a step is in the log even if another observer fails.
        self._set_observers([log, *(other for other in self.observers if other is not earlier)])
        if earlier:
            earlier.close()
        return log.recorder.path

    def close_log(self) -> None:
        """Stop recording, and return once the log's file is complete."""
        log = self._log
        self._log = None
        if log:
            self.remove_observer(log)
            log.close()

    @property
    def recorder(self) -> Recorder | None:
        return self._log.recorder if self._log else None

    def add_observer(self, observer: Observer) -> None:
        """It gets every step from now on, and is closed with the world."""
        self._set_observers([*self.observers, observer])

    def remove_observer(self, observer: Observer) -> None:
        self._set_observers([other for other in self.observers if other is not observer])

    @contextmanager
    def observed_by(self, *observers: Observer) -> Iterator[None]:
        """Add observers for a while, without closing them afterwards.

        They come directly after the log. The page's observer waits for the clock, so Ctrl-C mostly
        arrives there, and the step must be counted by then.
        """
        position = 1 if self._log else 0
        earlier = self.observers
        with ExitStack() as stack:
            for observer in observers:
                stack.callback(self.remove_observer, observer)
            self._set_observers([*earlier[:position], *observers, *earlier[position:]])
            yield

    @property
    def available_channels(self) -> Collection[str]:
        """The channels that an observer may ask for. A server sends only those that it logs."""
        return [channel.name for channel in self.description.channels]

    def publish(self, rows: Transitions) -> None:
        """Hand steps to the observers. This is the only way by which a row reaches the log."""
        for observer in self.observers:
            observer.on_step(rows)

    @property
    def commands(self) -> np.ndarray:
        """`[robot, 3]`: m/s forward, m/s to the left and rad/s to the left."""
        return self._commands

    def set_commands(self, commands: object, mask: np.ndarray | None = None) -> None:
        """Set the commands of all robots, or of those in `mask`, from the next step on."""
        checked = self.checked_commands(commands)
        if mask is not None:
            checked = np.where(mask[:, None], checked, self._commands)
        self._commands = checked

    def checked_commands(self, commands: object) -> np.ndarray:
        """`[robot, 3]`, from one command for all, one for each, or None for the config's.

        A command beyond the reach of a tuned config's steps is scaled down along its direction.
        """
        if commands is None:
            commands = self.description.header.default_command
        elif COMMAND not in self.description.channels:
            raise ConfigError(
                "This task's reward takes no command. Give reward.velocity_error or "
                "reward.turn_error a weight in its config."
            )
        checked = checked_commands(commands, self.count)
        steps = self.description.steps
        return steps.within_reach(checked) if steps else checked

    @property
    def states(self) -> np.ndarray:
        return self._states

    @property
    def step_numbers(self) -> np.ndarray:
        """How many steps each robot has taken in its episode."""
        return self._steps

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
        lifetime_s = input_lifetime_s(self.description) if self.is_steered else None
        if lifetime_s != self._input_lifetime_s and not mask.all():
            raise ConfigError("Steering begins and ends for all robots at once. Reset all of them.")
        self._seeds = np.where(mask, [checked_seed(seed) for seed in seeds], self._seeds)
        if unless_stopped:
            self._require_not_stopped()
        else:
            self._stop_message = None
        self._running = self._running & ~mask
        self._input_lifetime_s = lifetime_s
        self._states = self._states.copy()
        self._episodes = self._episodes.copy()
        try:
            if self.recorder:  # a robot whose steps could not be logged does not get up
                self.recorder.require_room()
            states, episodes = self._begin(self._seeds, mask, unless_stopped, brought_back)
        except (UserCodeError, FileError):
            self._lower_hardware()
            raise
        self._states[mask] = states
        self._episodes[mask] = episodes
        self._require_no_late_stop()
        self._steps = self._steps * ~mask
        self._running = self._running | mask
        return self._states.copy()

    def step(
        self,
        actions: object,
        probabilities: np.ndarray | None = None,
        last: bool = False,
        publish: bool = True,
        beliefs: np.ndarray | None = None,
    ) -> Transitions:
        """Take one action on each robot, and with `last` truncate their episodes.

        The robot's side may replace an action. The result holds the one that was taken, and then
        no probability. Unless `publish` is off, it also goes to the observers, so do not change it.
        `beliefs[robot, condition]` are those on which a policy with a bank chose the actions.
        """
        self._require_running()
        asked = self.description.checked(actions, self.count)
        self._beliefs = None if beliefs is None else self._checked_beliefs(beliefs)
        permitted = self._permitted(asked)
        if probabilities is None:
            probabilities = self._unknown_probabilities
        self._running = self._none_running  # an interrupted step ends the episode
        try:
            columns = self._advance(permitted, probabilities, last)
            taken = columns.setdefault("action", permitted)
            if taken is not asked:
                is_replaced = (taken != asked).reshape(self.count, -1).any(axis=1)
                probabilities = np.where(is_replaced, np.nan, probabilities)
            columns.update(
                episode=self._episodes,
                step=self._steps,
                seed=self._seeds,
                state=self._states,
                action_probability=probabilities,
            )
            row = Transitions.from_columns(columns)
            if publish:
                self.publish(row)
        except RobotError as error:
            self._stop_message = self._stop_message or str(error)
            raise RobotError(self._stop_message) from error
        except (UserCodeError, FileError):
            self._lower_hardware()
            raise
        self._states = row.next_state
        self._steps = self._steps + 1
        self._running = ~(row.terminated | row.truncated)
        return row

    def discard(self) -> None:
        """End the latest episodes, and mark them as discarded in the log."""
        self._running = self._none_running
        if self.recorder:
            self.recorder.discard(self._episodes.tolist())

    @abstractmethod
    def find_urdf(self, scratch: Path) -> Path:
        """The robot's URDF. A server's is copied into the folder `scratch`, with its meshes."""

    @abstractmethod
    def retrace(self) -> None:
        """Walk hardware back, unlogged: steered by its tracker, or else along its own moves."""

    def stop(self, reason: str = "it was asked to stop") -> None:
        """Halt until the next reset. Any thread may call this."""
        self._stop_message = f"The robot has stopped: {reason}. Reset to go on."
        self._halt(reason)

    def stop_for_carrying(self) -> None:
        """Stop for a person to pick the robot up. A server lets nobody else have it meanwhile."""
        self.stop("it waits to be carried back")

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._running = self._none_running
        # Close the robot, then the log, then the other observers, even if one of them fails.
        with ExitStack() as stack:
            for observer in reversed(self.observers):
                stack.callback(observer.close)
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _set_observers(self, observers: Sequence[Observer]) -> None:
        needed = [name for observer in observers for name in observer.needs]
        for name in needed:
            if name not in self.available_channels:
                problem = unknown("channel", name, self.available_channels)
                raise ConfigError(f"An observer needs a channel that is not there. {problem}")
        self.observers = tuple(observers)
        names = [channel.name for channel in self.description.channels] + needed
        self._wanted_channels = list(dict.fromkeys(names))

    def _checked_beliefs(self, beliefs: np.ndarray) -> np.ndarray:
        size = len(self.description.conditions)
        is_whole = beliefs.size == self.count * size and (beliefs >= 0).all()
        if not (is_whole and (np.abs(beliefs.reshape(-1, size).sum(axis=1) - 1) < 1e-3).all()):
            raise ActionError(
                f"The beliefs are {beliefs.tolist()}. For each robot give {size} probabilities "
                "that sum to 1, one for each condition of the channel 'belief'."
            )
        return beliefs.reshape(self.count, size)

    def _permitted(self, actions: np.ndarray) -> np.ndarray:
        """The actions to take in place of these. The world that owns the robots decides."""
        return actions

    def _lower_hardware(self) -> None:
        if self.description.is_hardware:  # the program may keep running, as a notebook does
            self._halt("a step or a reset failed")

    def _require_no_late_stop(self) -> None:
        """Halt again after a stop that came too early to halt a robot that was getting up."""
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
        if False in self._running.tolist():  # for a few robots, much quicker than `all`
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
    def _advance(self, actions: np.ndarray, probabilities: np.ndarray, last: bool) -> Readings:
        """Move, and return the columns of `Transitions` that depend on the robot's readings.

        They include "action" if a server has replaced one.
        """

    @abstractmethod
    def _halt(self, reason: str) -> None: ...

    @abstractmethod
    def _release(self) -> None: ...
