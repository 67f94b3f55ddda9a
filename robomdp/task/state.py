"""The state vector: what was sensed, then earlier steps, then the user's features."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from robomdp.channels import Channel, Readings
from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.task.actions import JOINTS, ActionSet
from robomdp.terms.observations import OBSERVATION_TERMS, Entry
from robomdp.user_code import LARGEST_ENTRY, UserFunction, append_features


class StateLayout:
    def __init__(
        self, config: Config, body: Body, actions: ActionSet, channels: Mapping[str, Channel]
    ) -> None:
        terms = [term for term in OBSERVATION_TERMS if term.channel in channels]
        self.channels = [channels[term.channel] for term in terms]
        sensed = [entry for term in terms for entry in term.entries(channels[term.channel])]
        if actions.name == JOINTS:
            limits = zip(actions.names, body.lower_rad, body.upper_rad, strict=True)
            action = [Entry(name, "rad", low, high, "commanded") for name, low, high in limits]
        else:
            action = [Entry("action", "index", -1, len(actions.names) - 1, "commanded")]
        history = [
            replace(entry, name=f"{entry.name}_{age}_ago")
            for age in range(1, config.state.history + 1)
            for entry in sensed + action
        ]
        self.features = {name: UserFunction(code) for name, code in config.features.items()}
        self.built_in = sensed + history
        self.entries = self.built_in + [
            Entry(name, "", -float(LARGEST_ENTRY), float(LARGEST_ENTRY), "estimated")
            for name in self.features
        ]
        self._names = [entry.name for entry in self.built_in]
        self._low = np.array([[entry.low for entry in sensed]], np.float32)
        self._high = np.array([[entry.high for entry in sensed]], np.float32)
        self._sensed_size = len(sensed)
        self._history_size = len(history)
        self._history_steps = config.state.history

    def first(self, readings: Readings, standing: np.ndarray) -> np.ndarray:
        """Before an episode's start, the robot counts as having stood as it stands now."""
        sensed = self._observe(readings)
        history = np.tile(np.column_stack([sensed, standing]), self._history_steps)
        return append_features(self._names, self._with_history(sensed, history), self.features)

    def after(self, states: np.ndarray, actions: np.ndarray, readings: Readings) -> np.ndarray:
        next_states = self._observe(readings)
        if self._history_size:
            sensed, earlier = np.hsplit(states, [self._sensed_size])
            history = np.column_stack([sensed, actions, earlier])
            next_states = self._with_history(next_states, history)
        return append_features(self._names, next_states, self.features)

    def _observe(self, readings: Readings) -> np.ndarray:
        parts = [
            readings[channel.name][:, -1] if channel.per_tick else readings[channel.name]
            for channel in self.channels
        ]
        sensed = np.concatenate(parts, axis=1, dtype=np.float32)
        return np.minimum(np.maximum(sensed, self._low), self._high)

    def _with_history(self, sensed: np.ndarray, history: np.ndarray) -> np.ndarray:
        return np.concatenate([sensed, history[:, : self._history_size]], axis=1, dtype=np.float32)
