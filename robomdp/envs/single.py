"""The Gymnasium environment of one robot."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from robomdp.config import ConfigLike
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, EpisodeError, unknown
from robomdp.logs.transitions import Transitions
from robomdp.runtime.default_log import LogChoice, start_log
from robomdp.runtime.viewers.page_link import PageOptions, has_screen, show_on_page
from robomdp.runtime.viewers.video import FrameViewer, is_local_simulator
from robomdp.runtime.world import SEED_LIMIT, World, checked_seed
from robomdp.task.actions import FEET
from robomdp.task.description import Description


def spaces_of(description: Description) -> tuple[spaces.Box, spaces.Space]:
    """The observation space and the action space of one robot."""
    low = np.array([entry.low for entry in description.entries], np.float32)
    high = np.array([entry.high for entry in description.entries], np.float32)
    if description.meaning.finite_actions:
        return spaces.Box(low, high), spaces.Discrete(len(description.meaning.action_names))
    return spaces.Box(low, high), spaces.Box(*description.action_limits_rad)


def bring_back(world: World, options: dict[str, Any] | None) -> bool:
    """Follow a reset's options at the distance limit. True if the robot was carried back."""
    asked = {name: (options or {}).get(name, False) for name in ("brought_back", "retrace")}
    for name, value in asked.items():
        if not isinstance(value, bool | np.bool_):
            raise ConfigError(f"The option {name} is {value!r}. Give True or False.")
    if asked["retrace"] and not asked["brought_back"] and world.at_distance_limit:
        world.retrace()
    return bool(asked["brought_back"])


class HexapodEnv(gymnasium.Env):
    """The Gymnasium environment of one robot: "robomdp/Hexapod-v0" and "robomdp/HexapodJoints-v0".

    Args:
        robot: "pybullet", "mujoco", "virtual", a serial port or "grpc://HOST:PORT".
        config: A bundled config's name, a TOML file, a dict of the same shape or a `Config`.
        log: The folder that its steps go to. Hardware gets a new one unless this is False.
        render_mode: "human" for a page in the browser, or "rgb_array" for a simulator's pictures
            from `render`.
        actions: "feet" for the config's finite actions, or "joints" for joint targets in rad.

    Attributes:
        description: The names, units and bounds of its observations and actions.
        log: The folder of its log, or None.

    Example:
        >>> import gymnasium
        >>> with gymnasium.make("robomdp/Hexapod-v0", robot="mujoco") as env:
        ...     observation, info = env.reset(seed=0)
        ...     observation, reward, terminated, truncated, info = env.step(6)
        >>> observation.shape
        (44,)
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(
        self,
        robot: str | None = None,
        config: ConfigLike = None,
        log: LogChoice = None,
        render_mode: str | None = None,
        actions: str = FEET,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ConfigError(unknown("render_mode", render_mode, self.metadata["render_modes"]))
        self.world = open_world(robot, config, actions)
        self._camera: FrameViewer | None = None
        try:
            self.log = start_log(self.world, log)
            if render_mode == "human":
                show_on_page(self.world, "Gymnasium", PageOptions())
            elif render_mode == "rgb_array":
                self._camera = FrameViewer(self.world)
                self.world.add_observer(self._camera)
        except BaseException:
            self.world.close()
            raise
        self.render_mode = render_mode
        description = self.world.description
        self.description = description
        # Gymnasium's checker opens each mode that is listed, and a page waits for its browser.
        is_offered = {
            "human": render_mode == "human" or has_screen(),
            "rgb_array": is_local_simulator(self.world),
        }
        self.metadata = {
            "render_modes": [mode for mode in is_offered if is_offered[mode]],
            "render_fps": 1 / description.step_s,
        }
        self.observation_space, self.action_space = spaces_of(description)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode. On hardware this makes the robot stand up.

        Args:
            seed: Decides all that is random in a simulated episode.
            options: `command` is that of `set_command`, and without it the config's applies.
                Hardware at its distance limit needs `brought_back` or `retrace` set to True.

        Returns:
            The first observation, and a dict with its `cell`.
        """
        super().reset(seed=None if seed is None else checked_seed(seed))
        seeds = [int(self.np_random.integers(SEED_LIMIT)) if seed is None else seed]
        command = (options or {}).get("command")
        self.world.checked_commands(command)  # a bad one is refused before anything moves
        states = self.world.reset(seeds, brought_back=bring_back(self.world, options))
        self.world.set_commands(command)
        return states[0], {"cell": self._cell(states)}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Take one step.

        Args:
            action: The number of a finite action, or a target for each joint, in rad.

        Returns:
            Gymnasium's observation, reward, terminated, truncated and info.
        """
        row = self.world.step([action])
        return (
            row.next_state[0].copy(),
            row.reward.item(),
            row.terminated.item(),
            row.truncated.item(),
            self._info(row),
        )

    def set_command(self, command: Sequence[float]) -> None:
        """Ask for a velocity from the next step on, if the reward has a term that follows one.

        Args:
            command: m/s forward, m/s to the left and rad/s to the left.
        """
        self.world.set_commands(command)

    def render(self) -> Any:
        """With `render_mode="rgb_array"`, the present picture as `[height, width, RGB]` bytes."""
        if self._camera and not self.world.episodes.any():
            raise EpisodeError("There is nothing to draw yet. Call reset before render.")
        return self._camera.picture() if self._camera else None

    def close(self) -> None:
        """Lower and release a real robot, and finish the log."""
        self.world.close()

    def _cell(self, states: np.ndarray) -> tuple[int, ...]:
        return tuple(self.description.grid.cells(states)[0].tolist())

    def _info(self, row: Transitions) -> dict[str, Any]:
        assert row.speed_m_s is not None
        assert row.reward_terms is not None
        terms = zip(self.description.header.term_names, row.reward_terms[0].tolist(), strict=True)
        return {
            "cell": self._cell(row.next_state),
            "action": row.action[0].copy(),  # the robot's side may have replaced it
            "speed_m_s": row.speed_m_s.item(),
            "reward_terms": dict(terms),
            "duration_s": row.duration_s.item(),
            "late": row.late.item(),
            "pose_lost": "pose_lost" in row.channels and row.channels["pose_lost"].item(),
            "at_distance_limit": self.world.at_distance_limit,
        }


class CellObservation(gymnasium.ObservationWrapper):
    """Observes the state's cell in the config's grid, a tuple of bin indices, for tabular methods.

    Args:
        env: One of robomdp's environments.

    Example:
        >>> import gymnasium
        >>> with robomdp.CellObservation(gymnasium.make("robomdp/Hexapod-v0")) as env:
        ...     cell, info = env.reset(seed=0)
        >>> cell
        (1, 1, 0, 0, 1, 1, 1)
    """

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        description: Description = env.get_wrapper_attr("description")
        self._grid = description.grid
        bins = [spaces.Discrete(len(edges) + 1) for edges in description.header.grid.values()]
        self.observation_space = spaces.Tuple(bins)

    def observation(self, observation: np.ndarray) -> tuple[int, ...]:
        """The cell of `observation`."""
        return tuple(self._grid.cells(observation[None])[0].tolist())
