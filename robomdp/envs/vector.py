"""The Gymnasium vector environment: many robots, stepped in one call or one message."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from robomdp.config import ConfigLike
from robomdp.envs.opening import open_world
from robomdp.envs.single import bring_back, spaces_of
from robomdp.errors import ConfigError, EpisodeError, RobotError
from robomdp.logs.transitions import Transitions
from robomdp.runtime.default_log import LogChoice, start_log
from robomdp.runtime.limits.distance import REFUSAL
from robomdp.runtime.world import SEED_LIMIT, checked_seed
from robomdp.task.actions import FEET

Info = dict[str, Any]
_MODES = (AutoresetMode.SAME_STEP, AutoresetMode.DISABLED)


class HexapodVectorEnv(VectorEnv):
    """Robot i under the seed s behaves exactly as one `HexapodEnv` does under s + i.

    Every step is a real transition for every robot. One whose episode ends is reset within that
    step, and its last observation is in `info["final_obs"]`. Hardware at its distance limit is
    not: it waits for a `reset` with the option `brought_back` or `retrace`.

    Args:
        num_envs: How many robots.
        robot: "mujoco", "pybullet" or "grpc://HOST:PORT". Hardware is a batch of one.
        config: A bundled config's name, a TOML file, a dict of the same shape or a `Config`.
        log: The folder that its steps go to. Hardware gets a new one unless this is False.
        actions: "feet" for the config's finite actions, or "joints" for joint targets in rad.
        autoreset_mode: Gymnasium's `SAME_STEP` or `DISABLED`.
        render_mode: Only None. To render, make it with `vectorization_mode="sync"`.

    Example:
        >>> import gymnasium
        >>> envs = gymnasium.make_vec("robomdp/Hexapod-v0", 8, robot="mujoco")
        >>> observations, info = envs.reset(seed=0)
        >>> observations.shape
        (8, 44)
        >>> envs.close()
    """

    def __init__(
        self,
        num_envs: int = 1,
        robot: str | None = None,
        config: ConfigLike = None,
        log: LogChoice = None,
        actions: str = FEET,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        render_mode: None = None,
    ) -> None:
        modes = [mode for mode in _MODES if autoreset_mode in (mode, mode.value)]
        if not modes or render_mode is not None:
            asked = f"render_mode={render_mode!r}" if modes else f"autoreset_mode={autoreset_mode}"
            raise ConfigError(
                f"The native vector environment does not offer {asked}. "
                'Leave it out, or add vectorization_mode="sync".'
            )
        self.world = open_world(robot, config, actions, num_envs)
        try:
            self.log = start_log(self.world, log)
        except BaseException:
            self.world.close()
            raise
        self.description = self.world.description
        self.num_envs = num_envs
        self.metadata = {"autoreset_mode": modes[0], "render_modes": []}
        self.single_observation_space, self.single_action_space = spaces_of(self.description)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._random = [seeding.np_random()[0] for _ in range(num_envs)]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        """Reset every robot, or some.

        Args:
            seed: One seed for each robot, or one number s, which gives robot i the seed s + i.
            options: Those of `HexapodEnv.reset`, and `reset_mask`, which selects the robots.

        Returns:
            Every robot's observation, and a dict with each one's `cell`.
        """
        seeds: Sequence[int | None] = [None] * self.num_envs
        if isinstance(seed, Sequence | np.ndarray):
            seeds = [None if own is None else checked_seed(own) for own in seed]
        elif seed is not None:
            first = checked_seed(seed)
            super().reset(seed=first)
            seeds = range(first, first + self.num_envs)
        mask = np.array((options or {}).get("reset_mask", [True] * self.num_envs), bool)
        if len(seeds) != self.num_envs or mask.shape != (self.num_envs,):
            raise ConfigError(f"Give one seed or {self.num_envs}, and a reset_mask as long.")
        if not (mask | (self.world.episodes != 0)).all():
            raise EpisodeError("Some robots have not started. Reset all of them first.")
        command = (options or {}).get("command")
        self.world.checked_commands(command)  # a bad one is refused before anything moves
        states = self._restart(mask, seeds, brought_back=bring_back(self.world, options))
        self.world.set_commands(command, mask)
        return states, _with_masks({"cell": self.description.grid.cells(states)}, mask)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Take one step with every robot.

        Args:
            actions: For each robot, the number of a finite action or its joint targets in rad.

        Returns:
            Gymnasium's observations, rewards, terminations, truncations and infos.
        """
        if self.world.at_distance_limit:
            raise RobotError(REFUSAL)
        row = self.world.step(actions)
        results = row.reward.copy(), row.terminated.copy(), row.truncated.copy()
        ended = row.terminated | row.truncated
        if self.metadata["autoreset_mode"] is AutoresetMode.DISABLED or not ended.any():
            return row.next_state.copy(), *results, self._info(row, np.ones(self.num_envs, bool))
        if self.world.at_distance_limit:  # a reset would raise, and the caller lose this step
            states = row.next_state.copy()
        else:
            states = self._restart(ended, [None] * self.num_envs, unless_stopped=True)
        final_obs = np.full(self.num_envs, None)
        for robot in np.flatnonzero(ended):
            final_obs[robot] = row.next_state[robot].copy()
        info = self._info(row, ~ended)
        info |= _with_masks(
            {"cell": self.description.grid.cells(states)}, np.ones(self.num_envs, bool)
        )
        info |= _with_masks({"final_obs": final_obs, "final_info": self._info(row, ended)}, ended)
        return states, *results, info

    def set_command(self, command: ArrayLike) -> None:
        """Ask for a velocity from the next step on.

        Args:
            command: m/s forward, m/s left and rad/s left, for all robots or for each.
        """
        self.world.set_commands(command)

    def close_extras(self, **ignored: object) -> None:
        """Close the robots and the log. Gymnasium calls this, and its keywords are `ignored`."""
        self.world.close()

    def _restart(
        self,
        mask: np.ndarray,
        seeds: Sequence[int | None],
        unless_stopped: bool = False,
        brought_back: bool = False,
    ) -> np.ndarray:
        """A robot that is given no seed draws one, as the single environment does."""
        chosen = [0] * self.num_envs
        for robot in np.flatnonzero(mask).tolist():
            seed = seeds[robot]
            if seed is None:
                chosen[robot] = int(self._random[robot].integers(SEED_LIMIT))
            else:
                chosen[robot] = seed
                self._random[robot] = seeding.np_random(seed)[0]
        return self.world.reset(chosen, mask, unless_stopped, brought_back)

    def _info(self, row: Transitions, robots: np.ndarray) -> Info:
        assert row.speed_m_s is not None
        assert row.reward_terms is not None
        terms = zip(self.description.header.term_names, row.reward_terms.T.copy(), strict=True)
        info = {
            "cell": self.description.grid.cells(row.next_state),
            "action": row.action.copy(),
            "speed_m_s": row.speed_m_s.copy(),
            "reward_terms": _with_masks(dict(terms), robots),
            "duration_s": row.duration_s.copy(),
            "late": row.late.copy(),
            "at_distance_limit": np.full(self.num_envs, self.world.at_distance_limit),
        }
        is_lost = row.channels.get("pose_lost", np.zeros((self.num_envs, 1), bool))
        info["pose_lost"] = is_lost[:, 0].copy()
        return _with_masks(info, robots)


def _with_masks(info: Info, robots: np.ndarray) -> Info:
    """Gymnasium pairs each key with `_key`, which tells for which robots it holds."""
    return info | {f"_{key}": robots for key in info}
