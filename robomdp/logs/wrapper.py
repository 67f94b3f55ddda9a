"""A Gymnasium wrapper that logs any environment's transitions."""

from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces

from robomdp.errors import ActionError, ConfigError, EpisodeError
from robomdp.files import PathLike
from robomdp.logs.flatten import entry_names, flatten, require_few_entries
from robomdp.logs.header import SETTING_PREFIX, Header, Meaning
from robomdp.logs.identity import Identity
from robomdp.logs.recorder import Recorder, new_episode_id
from robomdp.logs.transitions import UNKNOWN_SEED, Transitions

_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete)
# Constant one-row columns, which all rows share so that a step need not allocate them.
_UNKNOWN = np.array([np.nan])
_FALSE = np.array([False])
_TRUE = np.array([True])


class LogTransitions(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """A Gymnasium wrapper that adds every step of an environment to a log.

    The observation's entries are named `state`, or `state_0`, `state_1` and so on, or by their
    keys in a Dict space.

    A reset is never logged as a step. The environment may reset itself, through Gymnasium's
    `Autoreset` wrapper or by giving the episode's last observation as `info["final_obs"]`. In any
    other environment, a step after the episode's end is refused.

    Args:
        env: A single environment. For a vector environment, wrap each member.
        folder: The log folder. It is made if needed, and gets one new file.
        policy: A name for whatever chooses the actions, to be stored in the log's header.

    Example:
        >>> import gymnasium
        >>> import robomdp
        >>> with robomdp.LogTransitions(gymnasium.make("CartPole-v1"), "runs/pole") as env:
        ...     _ = env.reset(seed=0)
        ...     for action in (0, 1, 1):
        ...         _ = env.step(action)
        >>> robomdp.read_log("runs/pole")["action"].to_pylist()
        [0, 1, 1]
    """

    def __init__(self, env: gymnasium.Env, folder: PathLike, policy: str = "unknown") -> None:
        if not isinstance(env, gymnasium.Env):
            raise ConfigError(
                f"LogTransitions takes a single Gymnasium environment, not a {type(env).__name__}."
                " In a vector environment, wrap each member: "
                "make_vec(..., wrappers=[lambda env: LogTransitions(env, folder)])."
            )
        gymnasium.utils.RecordConstructorArgs.__init__(self, folder=str(folder), policy=policy)
        gymnasium.Wrapper.__init__(self, env)
        name = env.spec.id if env.spec else type(env.unwrapped).__name__
        self._state_type = _number_type(env.observation_space)
        self._meaning = _meaning(env, name)
        self._choices = _choices(env.action_space)
        header = Header(meaning=self._meaning, robot=name, policy=policy, identity=_identity(env))
        self._recorder = Recorder(folder, header)
        self._resets_itself = any(
            isinstance(layer, gymnasium.wrappers.Autoreset) for layer in _layers(env)
        )
        self._state: np.ndarray | None = None
        self._has_ended = False
        self._episode = np.array([0])
        self._step = 0
        self._seed = np.array([UNKNOWN_SEED])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the environment with `seed` and `options`, and start a new episode in the log."""
        self._state = None
        observation, info = self.env.reset(seed=seed, options=options)
        self._start_episode(observation, seed)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Take `action` in the environment, and log the transition."""
        if self._state is None or (self._has_ended and not self._resets_itself):
            raise EpisodeError("No episode is under way. Call reset() before this step.")
        if self._has_ended:  # with `Autoreset`, this step is really the reset
            result = self.env.step(action)
            self._start_episode(result[0], None)
            return result
        logged_action = self._action_row(action)  # before the environment can alter it in place
        result = self.env.step(action)
        observation, reward, terminated, truncated, info = result
        final = info.get("final_obs", info.get("final_observation"))
        was_reset = final is not None and (terminated or truncated)
        next_state = self._state_row(final if was_reset else observation)
        self._recorder.record(
            Transitions(
                episode=self._episode,
                step=np.array([self._step], np.int32),
                seed=self._seed,
                state=self._state,
                action=logged_action,
                action_probability=_UNKNOWN,
                reward=np.array(reward, np.float64).reshape(1),
                next_state=next_state,
                terminated=_TRUE if terminated else _FALSE,
                truncated=_TRUE if truncated else _FALSE,
                duration_s=_UNKNOWN,
                late=_FALSE,
            )
        )
        self._state = next_state
        self._step += 1
        self._has_ended = bool(terminated or truncated)
        if was_reset:
            self._start_episode(observation, None)
        return result

    def flush(self) -> None:
        """Return once every step so far is on disk. `close` does so too."""
        self._recorder.flush()

    def close(self) -> None:
        """Finish the log file, and close the environment."""
        try:
            self._recorder.close()
        finally:
            super().close()

    def _start_episode(self, observation: Any, seed: int | None) -> None:
        self._state = self._state_row(observation)
        self._has_ended = False
        self._episode = np.array([new_episode_id()])
        self._step = 0
        if seed is None or seed >= 1 << 63:  # the column is int64
            seed = UNKNOWN_SEED
        self._seed = np.array([int(seed)])

    def _state_row(self, observation: Any) -> np.ndarray:
        return flatten(observation).astype(self._state_type)[None]

    def _action_row(self, action: Any) -> np.ndarray:
        if self._choices:
            numbers = np.asarray(action).ravel().tolist()
            if len(numbers) == 1 and numbers[0] in self._choices:
                return np.array([numbers[0] - self._choices.start], np.int32)
        else:
            values = flatten(action).astype(np.float64)
            if len(values) == len(self._meaning.action_names) and np.isfinite(values).all():
                return values[None]
        raise ActionError(f"The action is {action!r}. Give one from {self.action_space}.")


def _layers(env: gymnasium.Env) -> list[gymnasium.Env]:
    return [env, *_layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def _identity(env: gymnasium.Env) -> Identity | None:
    """robomdp's own environment knows its robot, which may be a real one."""
    header = getattr(getattr(env.unwrapped, "description", None), "header", None)
    return header.identity if isinstance(header, Header) else None


def _choices(space: gymnasium.Space) -> range:
    """A Discrete space's actions, and none for any other space."""
    if isinstance(space, spaces.Discrete):
        return range(space.start, space.start + space.n)
    return range(0)


def _meaning(env: gymnasium.Env, name: str) -> Meaning:
    states = _names(env.observation_space, "state", by_key=True)
    require_few_entries(len(states), "The observation")
    choices = _choices(env.action_space)
    actions = [*map(str, choices)] or _names(env.action_space, "action")
    # Settings such as a map or gravity change what the same numbers mean.
    settings = env.spec.kwargs if env.spec else {}
    details = {"environment": name}
    for key, value in settings.items():
        has_address = " at 0x" in repr(value)  # which would differ in every run
        if key != "render_mode" and not has_address:
            details[f"{SETTING_PREFIX}'{key}'"] = repr(value)
    return Meaning(
        state_names=tuple(states),
        state_units=("",) * len(states),
        action_names=tuple(actions),
        finite_actions=bool(choices),
        details=details,
    )


def _members(space: gymnasium.Space, name: str, by_key: bool = False) -> list[tuple[str, Any]]:
    """The array spaces inside a space, in the order in which `flatten` lays their values out."""
    if isinstance(space, spaces.Dict):
        inner = [(str(key) if by_key else f"{name}_{key}", space[key]) for key in sorted(space)]
    elif isinstance(space, spaces.Tuple):
        inner = [(f"{name}_{index}", member) for index, member in enumerate(space)]
    elif isinstance(space, _ARRAY_SPACES):
        return [(name, space)]
    else:
        raise ConfigError(f"{space} has no fixed entries to log. Wrap it into a Box first.")
    return [member for key, value in inner for member in _members(value, key)]


def _names(space: gymnasium.Space, name: str, by_key: bool = False) -> list[str]:
    members = _members(space, name, by_key)
    return [entry for key, member in members for entry in entry_names(key, member.shape)]


def _number_type(space: gymnasium.Space) -> np.dtype:
    return np.result_type(np.int8, *(member.dtype for _, member in _members(space, "")))
