"""What a step pays, and whether it ended in a fall."""

import numpy as np

from robomdp.config import Config
from robomdp.errors import ConfigError
from robomdp.logs.rewards import user_reward
from robomdp.robots.senses import Sensed
from robomdp.user_code import UserFunction

_SENSE_NEEDED = {"tilt": "orientation", "few_feet": "contacts"}


class Reward:
    """Weighted terms, or the user's function. Terms that the robot cannot sense are left out."""

    def __init__(self, config: Config, state_names: tuple[str, ...]) -> None:
        self._config, self._state_names = config, state_names
        self._function = UserFunction(config.reward.function) if config.reward.function else None
        weights = config.reward.weights
        for term, sense in _SENSE_NEEDED.items():
            if (
                getattr(config.sensing, sense) == "absent"
                and weights.pop(term)
                and not self._function
            ):
                raise ConfigError(f"With sensing.{sense} absent, set reward.{term} = 0.")
        self.term_names = tuple(weights)
        self._weights = np.array(list(weights.values()))
        formula = " ".join(f"{weight:+} {term}" for term, weight in weights.items() if weight)
        self.formula = (
            f"{self._function.signature if self._function else formula}; "
            f"{config.sensing.speed} speed; {config.reward.min_feet_down} feet down; "
            f"falls at {config.episode.fall_tilt_rad} rad"
        )

    def terms(self, sensed: Sensed) -> tuple[np.ndarray, np.ndarray]:
        """The unweighted `[robot, term]`, and which robots fell."""
        step_s, ticks = self._config.timing.step_s, self._config.timing.ticks_per_step
        velocity = sensed.travel.shift_m.sum(axis=1) / step_s
        turning = sensed.travel.turn_rad.sum(axis=1) / step_s
        joint_moves = np.abs(sensed.angles_rad[:, -1] - sensed.angles_rad[:, 0])
        terms = {
            "forward": velocity.real,
            "sideways": velocity.imag,
            "turn": turning,
            "veer": np.abs(turning),
            "drift": np.abs(velocity.imag),
            "slip": sensed.slip_m.sum(axis=1) / (step_s * sensed.slip_m.shape[1]),
            "effort": joint_moves.sum(axis=1) / (step_s * joint_moves.shape[1]),
            "fall": np.zeros(len(turning), bool),
        }
        if sensed.contacts is not None:
            feet_down = sensed.contacts.sum(axis=2)
            terms["few_feet"] = (feet_down < self._config.reward.min_feet_down).sum(axis=1) / ticks
            terms["fall"] = ~feet_down.any(axis=1)  # on its belly or its back for the whole step
        if sensed.tilt_rad is not None:
            tilt = np.arccos(np.cos(sensed.tilt_rad).prod(axis=2))
            terms["tilt"] = tilt.sum(axis=1) / ticks
            terms["fall"] = tilt.max(axis=1) > self._config.episode.fall_tilt_rad
        return np.array([terms[name] for name in self.term_names]).T, terms["fall"]

    def __call__(
        self, states: np.ndarray, actions: np.ndarray, next_states: np.ndarray, terms: np.ndarray
    ) -> np.ndarray:
        if self._function:
            names = self._state_names, self.term_names
            return user_reward(self._function, *names, states, actions, next_states, terms)
        # Not a matrix product, whose rounding depends on the size of the batch.
        return np.ascontiguousarray(terms * self._weights).sum(axis=1)
