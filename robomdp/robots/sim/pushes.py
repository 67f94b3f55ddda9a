"""Horizontal pushes on the torso, at random times and from random sides."""

import math

import numpy as np

from robomdp.config.simulation import SimulationConfig


class Pushes:
    """An episode is cut into intervals, and each holds one whole push."""

    def __init__(
        self, simulation: SimulationConfig, tick_s: float, random: np.random.Generator
    ) -> None:
        self._config = simulation
        self._tick_s = tick_s
        self._random = random
        self._ticks = 0
        self._intervals = 0
        self._draw_next()

    def next_force_n(self) -> np.ndarray:
        """The mean force over the next tick, along the world's x, y and z."""
        from_s = self._ticks * self._tick_s
        to_s = from_s + self._tick_s
        self._ticks += 1
        impulse_n_s = np.zeros(3)
        while self._start_s < to_s:
            end_s = self._start_s + self._config.push_duration_s
            impulse_n_s += self._force_n * (min(end_s, to_s) - max(self._start_s, from_s))
            if end_s > to_s:
                break
            self._draw_next()
        return impulse_n_s / self._tick_s

    def _draw_next(self) -> None:
        config = self._config
        wait_s = self._random.uniform(0, config.push_interval_s - config.push_duration_s)
        self._start_s = self._intervals * config.push_interval_s + wait_s
        self._intervals += 1
        heading_rad = self._random.uniform(-math.pi, math.pi)
        direction = np.array([math.cos(heading_rad), math.sin(heading_rad), 0])
        self._force_n = config.push_force_n * direction
