"""The reward of a step: the weighted sum of its terms, or the user's function."""

from collections.abc import Collection

import numpy as np

from robomdp.channels import Readings
from robomdp.config import Config
from robomdp.errors import ConfigError
from robomdp.terms.rewards import REWARD_TERMS
from robomdp.user_code import UserFunction, user_reward


class Reward:
    """The terms that the config names, and their weighted sum.

    Every robot with this config has `channels`, and only some have `optional_channels`, such as
    the servos' load. A term with a weight of zero is left out unless every robot can compute it.
    """

    def __init__(
        self,
        config: Config,
        state_names: tuple[str, ...],
        channels: Collection[str],
        optional_channels: Collection[str] = (),
    ) -> None:
        self._state_names = state_names
        self._function = UserFunction(config.reward.function) if config.reward.function else None
        weights = config.reward.weights
        self._terms = []
        for term in REWARD_TERMS:
            usable = {*channels, *optional_channels} if weights.get(term.name) else channels
            missing = [name for name in term.needs if name not in usable]
            if term.name in weights and not missing:
                self._terms.append(term)
            elif weights.get(term.name) and not self._function:
                raise ConfigError(_missing_channel_message(config, term.name, missing[0]))
        self.term_names = tuple(term.name for term in self._terms)
        self.follows_command = any("command" in term.needs for term in self._terms)
        self._weights = np.array([weights[name] for name in self.term_names])
        self.formula = self._formula(config)

    def require_channels(self, robot: str, channels: Collection[str]) -> None:
        """Refuse a robot that lacks an optional channel which a term needs."""
        for term in self._terms:
            for name in term.needs:
                if name not in channels:
                    raise ConfigError(
                        f"The robot {robot} has no channel '{name}', so set reward.{term.name} = 0."
                    )

    def terms(self, readings: Readings) -> np.ndarray:
        """The unweighted `[robot, term]`."""
        return np.array([term.value(readings) for term in self._terms], float).T.copy()

    def __call__(
        self, states: np.ndarray, actions: np.ndarray, next_states: np.ndarray, terms: np.ndarray
    ) -> np.ndarray:
        if self._function:
            return user_reward(
                self._function,
                self._state_names,
                self.term_names,
                states,
                actions,
                next_states,
                terms,
            )
        # Not a matrix product, whose rounding depends on the size of the batch.
        return np.add.reduce(terms * self._weights, axis=1)

    def _formula(self, config: Config) -> str:
        """Logs pool only where this text is equal."""
        weights = zip(self.term_names, self._weights.tolist(), strict=True)
        weighted_sum = " ".join(f"{weight:+} {name}" for name, weight in weights if weight)
        parts = [
            self._function.signature if self._function else weighted_sum,
            f"{config.sensing.speed} speed",
            f"{config.reward.min_feet_down} feet down",
            f"falls at {config.episode.fall_tilt_rad} rad",
        ]
        if self.follows_command:
            default = "top speed" if config.steps else [0.0, 0.0, 0.0]
            command = config.episode.command
            parts.append(f"command {default if command is None else list(command)}")
        return "; ".join(parts)


def _missing_channel_message(config: Config, term: str, channel: str) -> str:
    absent = [f"sensing.{key}" for key, source in config.sensing if source == "absent"]
    cause = f"With {' and '.join(absent)} absent, there" if absent else "There"
    return f"{cause} is no channel '{channel}', so set reward.{term} = 0."
