"""Adapting a bank to a robot that fits none of its conditions. See docs/methods/faults.md."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robomdp.estimation.bank.conditions import LEARNED, UNKNOWN
from robomdp.estimation.bank.controller import straight_speeds_m_s
from robomdp.estimation.bank.tables import TRIPOD_GAIT, BankTables, binned
from robomdp.estimation.command_tracker import STAND
from robomdp.learning.faults.estimates import (
    stride_features,
)
from robomdp.learning.faults.layout import BankLayout
from robomdp.logs.transitions import Transitions
from robomdp.runtime.actor import RANDOM, Actor
from robomdp.runtime.commands import best_velocities, sensed_velocities
from robomdp.runtime.observers import Observer
from robomdp.task.description import Description
from robomdp.terms.rewards import command_reward

FIRST_STEPS = 16  # of the tripod, to find the nearest conditions
_NEAREST = 2
_FIRST_SPEED = 0.5  # of the longest stride
_TRIAL_STEPS = 6  # after one that changes the stride. Cycles of 2, 3 and 6 steps fit it whole
_SEARCH_SHARE = 0.6  # of the steps. The rest measure the best gait's other strides
_OPTIMISM = 1.0  # standard deviations
_POSTURE_WEIGHT = 0.3  # of a gait's mean reward for support, tilt and falls, against m/s
# In units of a gait's ideal top speed: the prior error of each feature's weight, and the noise.
_WEIGHT_SPREAD = 0.2
_NOISE = 0.08


class GaitAdapter(Actor, Observer):
    """Searches the bank's strides by Bayesian optimization, from the nearest conditions.

    Attributes:
        nearest: The conditions whose models explain the first steps best, the best first.
        best_gait: The one whose best stride is surest to be fast, once the search has ended.
    """

    def __init__(self, tables: BankTables, description: Description, steps: int) -> None:
        super().__init__(RANDOM, description)
        self.name = "adapting"
        self.nearest: list[int] = []
        self.best_gait = TRIPOD_GAIT
        self._tables = tables
        self._layout = layout = BankLayout(description)
        self._header = description.header
        self._search_steps = _SEARCH_SHARE * steps
        self._rows: list[Transitions] = []
        self._is_allowed = description.allowed_actions[layout.cycles.actions[:, 0]]
        self._features = stride_features(layout.shares)
        self._gaits = layout.cycles.gaits
        gaits = len(layout.spared_legs)
        size = self._features.shape[1]
        self._precisions = np.tile(np.eye(size) * (_NOISE / _WEIGHT_SPREAD) ** 2, (gaits, 1, 1))
        self._moments = np.zeros((gaits, size, 3))
        self._other_rewards = np.zeros((gaits, 2))  # their sum, and the steps
        self._prior = tables.velocities[UNKNOWN].astype(float)
        self._velocities = self._prior.copy()
        self._spreads_m_s = np.zeros(len(self._gaits))
        for gait in range(gaits):
            self._update(gait)
        wanted = np.array(description.header.default_command) * layout.weights
        self._direction = wanted / np.linalg.norm(wanted) if wanted.any() else np.eye(3)[0]
        self._actions: Iterator[int] | None = None

    @property
    def beliefs(self) -> np.ndarray | None:
        """A real robot goes on past the first steps only if its owner allows it to walk damaged."""
        return np.eye(len(self._tables.gaits))[[LEARNED]] if self.nearest else None

    def __call__(
        self,
        states: np.ndarray,
        step: int,
        random: np.random.Generator,
        commands: np.ndarray | None = None,
        taken: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        self._actions = self._actions or self._plan(random)
        return np.array([next(self._actions) if step else STAND]), np.ones(1)

    def on_step(self, rows: Transitions) -> None:
        self._rows.append(rows)

    def adapted_tables(self) -> BankTables:
        """A bank with the one condition "learned". So few steps could not tell it from others."""
        tables = self._tables
        velocities = tables.velocities.copy()
        velocities[LEARNED] = self._velocities
        gaits = tables.gaits.copy()
        gaits[LEARNED] = self.best_gait
        legs = len(self._layout.legs)
        return replace(
            tables,
            conditions=np.array([LEARNED]),
            start=np.ones(1),
            changes=np.ones((1, 1)),
            log_likelihoods=np.zeros_like(tables.log_likelihoods[..., :1]),
            leg_models=np.zeros((legs, 1), int),
            has_failed=np.ones((legs, 1), bool),
            velocities=velocities,
            gaits=gaits,
        )

    def _plan(self, random: np.random.Generator) -> Iterator[int]:
        is_tripod = (self._gaits == TRIPOD_GAIT) & self._is_allowed
        distances = np.linalg.norm(self._layout.shares - (_FIRST_SPEED, 0, 0), axis=1)
        while not self.nearest:
            yield from self._walk(int(np.where(is_tripod, distances, np.inf).argmin()), 1)
        for gait in np.unique(self._gaits[self._is_allowed]):
            yield from self._try(
                int(np.where(self._gaits == gait, self._bounds(0), -np.inf).argmax())
            )
        while len(self._rows) < self._search_steps:
            yield from self._try(int(self._bounds(_OPTIMISM).argmax()))
        self.best_gait = self._gaits.item(self._bounds(-_OPTIMISM).argmax())
        while True:
            is_candidate = (self._gaits == self.best_gait) & self._is_allowed
            jitter = random.uniform(0.8, 1, len(self._gaits))  # equal spreads are common
            yield from self._try(int((self._spreads_m_s * jitter * is_candidate).argmax()))

    def _walk(self, stride: int, steps: int) -> list[int]:
        cycles = self._layout.cycles
        last_stride, last_part = cycles.places[self._rows[-1].action[0]]
        first = last_part + 1 if self._gaits[last_stride] == self._gaits[stride] else 0
        return cycles.actions[stride, (first + np.arange(steps)) % cycles.lengths[stride]].tolist()

    def _try(self, stride: int) -> Iterator[int]:
        length = self._layout.cycles.lengths[stride]
        steps = max(_TRIAL_STEPS // length, 1) * length
        start = len(self._rows)
        yield from self._walk(stride, 1 + steps)
        rows = Transitions.join(self._rows[start + 1 :])
        gait = self._gaits[stride]
        sensed = sensed_velocities(rows, self._header)
        commanded = command_reward(self._header.config["reward"], sensed, rows.channels["command"])
        self._other_rewards[gait] += (rows.reward - commanded).sum(), len(rows)
        if len(rows) == steps and not rows.late.any():  # it has not fallen
            unexpected = best_velocities(rows, self._header).mean(axis=0) - self._prior[stride]
            self._precisions[gait] += np.outer(self._features[stride], self._features[stride])
            self._moments[gait] += np.outer(self._features[stride], unexpected)
            self._update(gait)

    def _update(self, gait: int) -> None:
        own = self._gaits == gait
        features = self._features[own]
        covariance = np.linalg.inv(self._precisions[gait])
        self._velocities[own] = self._prior[own] + features @ covariance @ self._moments[gait]
        noise_m_s = _NOISE * self._layout.ideal_velocities[own, 0].max()
        self._spreads_m_s[own] = noise_m_s * np.sqrt((features @ covariance * features).sum(axis=1))

    def _bounds(self, deviations: float) -> np.ndarray:
        """`[stride]`: its speed along the command, less costs, plus some standard deviations."""
        speeds_m_s = straight_speeds_m_s(self._velocities * self._layout.weights, self._direction)
        totals, steps = self._other_rewards.T
        rewards = _POSTURE_WEIGHT * (totals / np.maximum(steps, 1))[self._gaits]
        bounds = speeds_m_s + rewards + deviations * self._spreads_m_s
        return np.where(self._is_allowed, bounds, -np.inf)

    def start_from_nearest(self) -> None:
        """End the first steps. The conditions that make them likeliest give the prior."""
        tables = self._tables
        rows = Transitions.join(self._rows)
        actions = rows.action
        bins = binned(rows.next_state[:, tables.feature_entries], tables.edges)
        steps = np.flatnonzero(tables.cycles.continues(actions[:-1], actions[1:]))
        features, legs = np.indices(tables.feature_entries.shape)
        contexts = tables.contexts[actions[steps + 1], None, None]
        logs = tables.log_likelihoods[contexts, features, legs, bins[steps], bins[steps + 1]]
        by_leg = np.take_along_axis(logs.sum(axis=(0, 1), dtype=float), tables.leg_models, axis=1)
        fits = np.where(tables.conditions == UNKNOWN, -np.inf, by_leg.sum(axis=0))
        by_gait: dict[int, int] = {}  # one condition for each leg
        for condition in tables.conditions[np.argsort(-fits)].tolist():
            by_gait.setdefault(tables.gaits.item(condition), condition)
        best, *others = by_gait.values()
        self.nearest = [best, *(each for each in others if each > LEARNED)][:_NEAREST]
        self._prior = tables.velocities[self.nearest].mean(axis=0, dtype=float)
        self._velocities = self._prior.copy()
