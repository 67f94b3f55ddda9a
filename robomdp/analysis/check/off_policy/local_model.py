"""A simulator made of logged steps: it repeats a similar step, corrected by a local regression.

docs/methods/off-policy-evaluation.md gives the formulas.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np

from robomdp.analysis.check.off_policy.raw_steps import RawSteps
from robomdp.estimation.discretize.clusters import coordinates
from robomdp.estimation.smooth.local_fit import local_linear_fit
from robomdp.estimation.smooth.neighbours import NeighbourSearch

MAX_FEATURES = 8  # a wider state is projected onto this many principal components
REACH = 0.5  # in standard deviations: a step is covered if a logged one is this near
_REACH_QUANTILE = 0.99  # of the distances between logged episodes, which raise REACH if larger
_DRAWN_FROM = 3  # nearest steps
_NEIGHBOURS_PER_SLOPE = 4
_RIDGE = 1e-3  # relative to the neighbours' mean squared offset
_MIN_PERSISTENCE = 0.9  # an entry this correlated with its next value is fitted by its change
_MAX_FITTING_ROWS = 20_000  # for scales and principal components


class PredictedSteps(NamedTuple):
    next_state: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    distance: np.ndarray  # to the nearest logged step; infinite for an action that was never tried


class StepCoordinates:
    """The space in which steps are near each other, and the outcomes that are regressed on it."""

    def __init__(self, raw: RawSteps) -> None:
        rows = raw.steps.rows
        self._names = raw.model.meaning.state_names
        self.is_angle = np.isin(self._names, raw.model.discretizer.states.wrap)
        self._angles = list(compress(self._names, self.is_angle))
        self.is_whole = (raw.state == raw.state.round()).all(axis=0)
        next_state = np.where(rows.terminated[:, None], raw.state, raw.next_state)
        self.lowest = np.minimum(raw.state, next_state).min(axis=0)
        self.highest = np.maximum(raw.state, next_state).max(axis=0)
        self.reward_range = raw.reward.min(), raw.reward.max()
        change_variance = (next_state - raw.state).var(axis=0)
        is_slow = change_variance < 2 * (1 - _MIN_PERSISTENCE) * raw.state.var(axis=0)
        self.is_persistent = (is_slow | self.is_angle) & ~self.is_whole

        sample = self._unrolled(raw.state[:: 1 + len(raw.state) // _MAX_FITTING_ROWS])
        self._projection = np.diag(1 / _spread(sample))
        if sample.shape[1] > MAX_FEATURES:
            variances, axes = np.linalg.eigh(np.cov(sample @ self._projection, rowvar=False))
            size = np.sqrt(variances[-MAX_FEATURES:].mean()) or 1.0
            self._projection = self._projection @ axes[:, -MAX_FEATURES:] / size
        self._action_spread = _spread(raw.action) if raw.has_continuous_actions else None
        self.points = self.of(raw.state, raw.action)
        self.outcomes = self.outcomes_of(raw.state, next_state, raw.reward)

    def of_states(self, states: np.ndarray) -> np.ndarray:
        return self._unrolled(states) @ self._projection

    def of(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """A continuous action is part of a step's coordinates. A finite one is not."""
        points = self.of_states(states)
        if self._action_spread is None:
            return points
        return np.hstack([points, actions / self._action_spread])

    def outcomes_of(
        self, states: np.ndarray, next_states: np.ndarray, rewards: np.ndarray
    ) -> np.ndarray:
        """`[row, entry + 1]`: each entry's change or next value, and then the reward."""
        outcomes = next_states - self.is_persistent * states
        outcomes[:, self.is_angle] = _wrapped(outcomes[:, self.is_angle])
        return np.column_stack([outcomes, rewards])

    def next_states(self, states: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        next_states = outcomes[:, :-1] + self.is_persistent * states
        middle = (self.lowest + self.highest)[self.is_angle] / 2
        next_states[:, self.is_angle] = middle + _wrapped(next_states[:, self.is_angle] - middle)
        return np.where(self.is_angle, next_states, next_states.clip(self.lowest, self.highest))

    def _unrolled(self, states: np.ndarray) -> np.ndarray:
        return coordinates(dict(zip(self._names, states.T, strict=True)), self._angles)


class LocalModel:
    """Predicts steps from those of the logged steps that are in `mask`."""

    def __init__(self, raw: RawSteps, space: StepCoordinates, mask: np.ndarray) -> None:
        self.coordinates = space
        self._terminated = raw.steps.rows.terminated
        rows = np.flatnonzero(mask & raw.steps.rows.is_counted)
        group = _groups(raw.action)[rows]
        self._rows = {int(key): rows[group == key] for key in np.unique(group)}
        self._searches: dict[int, NeighbourSearch] = {}

    def predict(
        self, states: np.ndarray, actions: np.ndarray, random: np.random.Generator | None = None
    ) -> PredictedSteps:
        """Draw an outcome for each row or, with no generator, give the mean outcome."""
        space = self.coordinates
        points = space.of(states, actions)
        outcomes = space.outcomes_of(states, states, np.full(len(states), space.reward_range[0]))
        terminated = np.zeros(len(states))
        distance = np.full(len(states), np.inf)
        group = _groups(actions)
        for key in np.unique(group).tolist():
            if key in self._rows:
                part = group == key
                distances, neighbours = self._neighbours(key, points[part])
                distance[part] = distances[:, 0]
                outcomes[part], terminated[part] = self._outcomes(points[part], neighbours, random)
        rewards = outcomes[:, -1].clip(*space.reward_range)
        return PredictedSteps(space.next_states(states, outcomes), rewards, terminated, distance)

    def _neighbours(self, key: int, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = self._rows[key]
        if key not in self._searches:
            self._searches[key] = NeighbourSearch(self.coordinates.points[rows])
        count = _NEIGHBOURS_PER_SLOPE * (points.shape[1] + 1)
        distances, found = self._searches[key].nearest(points, count)
        return distances, rows[found]

    def _outcomes(
        self, points: np.ndarray, neighbours: np.ndarray, random: np.random.Generator | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each neighbour's outcome, moved along the local slope from its point to the given one."""
        space = self.coordinates
        offsets = space.points[neighbours] - points[:, None]
        outcomes = space.outcomes[neighbours]
        terminated = self._terminated[neighbours]
        ridge = _RIDGE * (offsets**2).sum(axis=(1, 2)) / points.shape[1] + 1e-12
        slopes = local_linear_fit(offsets, outcomes, ~terminated, ridge)[:, 1:]
        slopes[..., :-1] *= ~space.is_whole
        if random is None:
            nearest = slice(_DRAWN_FROM)
            moved = outcomes[:, nearest] - offsets[:, nearest] @ slopes
            return moved.mean(axis=1), terminated[:, nearest].mean(axis=1)
        # Steps at the very same point are equally near, so any of them may be drawn.
        distances = (offsets**2).sum(axis=2)
        n_candidates = (distances <= distances[:, :_DRAWN_FROM].max(axis=1)[:, None]).sum(axis=1)
        drawn = np.arange(len(points)), random.integers(n_candidates)
        return outcomes[drawn] - (offsets[drawn][:, None] @ slopes)[:, 0], terminated[drawn]


def reach(distances: np.ndarray) -> float:
    """How far a covered step may be from a logged one, given held-out steps' `distances`."""
    finite = distances[np.isfinite(distances)]
    return max(REACH, float(np.quantile(finite, _REACH_QUANTILE))) if len(finite) else REACH


def _groups(actions: np.ndarray) -> np.ndarray:
    """Only steps of the same group are neighbours. Continuous actions make a single group."""
    return actions if actions.ndim == 1 else np.zeros(len(actions), int)


def _spread(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=0)
    return np.where(spread > 1e-9 * np.abs(values).max(axis=0), spread, 1.0)


def _wrapped(angles: np.ndarray) -> np.ndarray:
    return (angles + np.pi) % (2 * np.pi) - np.pi
