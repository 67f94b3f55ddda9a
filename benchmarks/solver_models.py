"""The models that the solvers are compared on. Rewards are uniform on [0, 1)."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

ACTIONS = 16
SUCCESSORS = 10
PHASES = 8
STATES_AT_ONCE = 10_000
# From a generator, states [s, 1, 1], their weights [s, a, k] and the number of states.
Wiring = Callable[[np.random.Generator, np.ndarray, np.ndarray, int], np.ndarray]


def anywhere(random: np.random.Generator, _: np.ndarray, weights: np.ndarray, n: int) -> np.ndarray:
    """Successors drawn from all states. It mixes within a few steps."""
    return random.integers(n, size=weights.shape)


def nearby(random: np.random.Generator, s: np.ndarray, weights: np.ndarray, n: int) -> np.ndarray:
    """States on a ring, with successors about 10 places to either side at most."""
    return (s - 11 + random.integers(1, 4, weights.shape).cumsum(axis=2)) % n


def onward(random: np.random.Generator, s: np.ndarray, weights: np.ndarray, n: int) -> np.ndarray:
    """A gait: any state of the next of 8 phases, except for about one step in 1,000."""
    width = n // PHASES
    phases = np.broadcast_to((s // width + 1) % PHASES, weights.shape).copy()
    phases[..., 0] = random.integers(PHASES, size=weights.shape[:2])
    weights[..., 0] *= 0.01
    return phases * width + random.integers(width, size=weights.shape)


def sparse_model(wiring: Wiring, n_states: int) -> tuple[sparse.csr_array, np.ndarray]:
    """P with row s * A + a, and R[s, a]. It is filled piece by piece, to need no other memory."""
    random = np.random.default_rng(0)
    shape = (n_states, ACTIONS, SUCCESSORS)
    weights = random.random(shape)
    columns = np.empty(shape, np.int32)
    for first in range(0, n_states, STATES_AT_ONCE):
        piece = slice(first, first + STATES_AT_ONCE)
        states = np.arange(n_states)[piece, None, None]
        columns[piece] = wiring(random, states, weights[piece], n_states)
        weights[piece] /= weights[piece].sum(axis=2, keepdims=True)
    starts = np.arange(0, weights.size + 1, SUCCESSORS, dtype=np.int32)
    P = sparse.csr_array((weights.ravel(), columns.ravel(), starts), (len(starts) - 1, n_states))
    P.sum_duplicates()
    return P, random.random(shape[:2])


def dense_model(n_states: int, n_actions: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    P = random.random((n_states, n_actions, n_states))
    return P / P.sum(axis=2, keepdims=True), random.random((n_states, n_actions))
