"""A finite MDP as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from robomdp.errors import ActionError, EpisodeError, ModelError
from robomdp.mdp import inputs
from robomdp.mdp.finite import FiniteMDP
from robomdp.mdp.outcomes import draw_index
from robomdp.mdp.trajectories import take_step


class FiniteEnv(gymnasium.Env[int, int]):
    """A finite MDP as a Gymnasium environment, whose observations and actions are indices.

    info["action_mask"] marks the actions that the state offers. An episode begins in the model's
    start distribution or, if it has none, in any state that has an action. Reaching an unknown
    state truncates the episode.

    Args:
        mdp: The model to sample from.
        max_steps: Truncate each episode after this many steps. By default there is no limit.

    Example:
        >>> env = robomdp.FiniteEnv(robomdp.mdp.examples.student())
        >>> observation, info = env.reset(seed=0)
        >>> observation, reward, *_ = env.step(env.mdp.action_index("Study"))
        >>> env.mdp.states[observation], reward
        ('Class 2', -2.0)
    """

    def __init__(self, mdp: FiniteMDP, max_steps: int | None = None) -> None:
        self.mdp = mdp
        self.observation_space = gymnasium.spaces.Discrete(mdp.n_states)  # type: ignore[assignment]
        self.action_space = gymnasium.spaces.Discrete(mdp.n_actions)  # type: ignore[assignment]
        self._max_steps = max_steps
        if max_steps is not None:
            inputs.whole_number("max_steps", max_steps, least=1)
        self._start = mdp.acting * (1.0 if mdp.start is None else mdp.start)
        if not self._start.any():
            raise ModelError("Every episode would be over at once. Start in a state with actions.")
        self._state: int | None = None
        self._steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Begin an episode, and return the first state's index and the info.

        Args:
            seed: Makes this and the following episodes repeatable.
            options: Not used.
        """
        if seed is not None:
            seed = inputs.whole_number("The seed", seed, least=0)
        super().reset(seed=seed)
        self._state = draw_index(self._start, self.np_random)
        self._steps = 0
        return self._state, self._info(self._state)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Take the action with this index. Returns (state, reward, terminated, truncated, info)."""
        mdp = self.mdp
        s = self._state
        if s is None:
            raise EpisodeError("No episode is under way. Call reset() first.")
        if action not in self.action_space or not mdp.available[s, int(action)]:
            raise ActionError(
                f"State {mdp.states[s]!r} does not offer action {action!r}. Give an index from "
                f"{np.flatnonzero(mdp.available[s]).tolist()}, which info['action_mask'] marks."
            )
        s, reward, terminated = take_step(mdp, s, int(action), self.np_random)
        self._steps += 1
        truncated = not terminated and (bool(mdp.unknown[s]) or self._steps == self._max_steps)
        self._state = None if terminated or truncated else s
        return s, reward, terminated, truncated, self._info(s)

    def _info(self, s: int) -> dict[str, Any]:
        return {"action_mask": self.mdp.available[s].astype(np.int8)}
