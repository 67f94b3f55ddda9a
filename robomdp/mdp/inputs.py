"""Checking the arrays and numbers that users give, with errors that say what is wrong."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import scipy
from numpy.typing import ArrayLike

from robomdp.errors import ConfigError, ModelError
from robomdp.mdp.labels import Labels
from robomdp.mdp.solvers.rows import COPIED_ENTRIES, SparseRows, dense_rows, sparse_rows

# Quoted, because loading scipy.sparse takes longer than solving a small model.
MatrixLike: TypeAlias = "ArrayLike | scipy.sparse.sparray | scipy.sparse.spmatrix"
PerState: TypeAlias = ArrayLike | Mapping[Any, float]  # an array [s], or {label: number}
StateSet: TypeAlias = Iterable[Hashable] | Hashable  # labels, one label, or a mask [s]
Seed: TypeAlias = int | np.random.Generator | None

# Larger rewards could overflow once they are summed and squared.
LARGEST_REWARD = 1e100
ROW_SUM_TOLERANCE = 1e-5
WHOLE_NUMBERS = (int, np.integer)
NUMBERS = (float, np.floating, *WHOLE_NUMBERS)


def numbers(name: str, given: Any) -> np.ndarray:
    try:
        return np.asarray(given, float)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{name} must be a rectangular array of numbers ({error}).") from None


def shaped(name: str, given: Any, shape: tuple[int, ...], hint: str = "") -> np.ndarray:
    """Accept an array of exactly one shape. `name` shows its axes, as in "R[s, a]"."""
    array = numbers(name, given)
    if array.shape != shape:
        raise ModelError(f"{name} must have shape {shape}, not {array.shape}. {hint}".rstrip())
    if array.size <= COPIED_ENTRIES:
        return array.copy()
    return np.ascontiguousarray(array)


def mask(name: str, given: Any, shape: tuple[int, ...]) -> np.ndarray:
    if isinstance(given, np.ndarray) and given.dtype == bool and given.shape == shape:
        return given.copy()
    array = shaped(name, given, shape)
    if not ((array == 0) | (array == 1)).all():
        raise ModelError(f"{name} must hold only True and False.")
    return array.astype(bool)


def state_set(name: str, given: Any, states: Labels) -> np.ndarray:
    """Accept several labels, a single label, or a mask [s]. Returns the mask."""
    chosen = np.zeros(len(states.names), bool)
    if getattr(given, "dtype", None) == np.bool_:
        return mask(f"{name}[s]", given, chosen.shape)
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if len(items) == len(chosen):
        # Three or more zeros and ones must be a mask, since labels would not repeat.
        flag_types = (bool, np.bool_, *(NUMBERS if len(items) > 2 else ()))
        if all(isinstance(item, flag_types) and item in (0, 1) for item in items):
            return np.array(items, bool)
    chosen[[states.index(state) for state in items]] = True
    return chosen


def per_state(name: str, given: Any, states: Labels) -> np.ndarray:
    """Accept a finite number for each state: an array, or {label: number} with 0 for the rest."""
    if isinstance(given, Mapping):
        array = np.zeros(len(states.names))
        array[[states.index(state) for state in given]] = numbers(name, list(given.values()))
    else:
        array = shaped(f"{name}[s]", given, (len(states.names),))
    is_finite = np.abs(array) <= LARGEST_REWARD
    if not is_finite.all():
        s = int(is_finite.argmin())
        raise ModelError(f"{name} is {array[s]} in state {states.names[s]!r}. It must be finite.")
    return array


def distribution(name: str, given: Any, states: Labels) -> np.ndarray:
    array = per_state(name, given, states)
    require_distribution(f"The probabilities of {name}", array)
    return array / array.sum()


def require_distribution(subject: str, probabilities: np.ndarray) -> None:
    """`subject` begins the error message, as in "The probabilities of start"."""
    is_valid = probabilities >= 0
    if not is_valid.all():
        invalid = probabilities[is_valid.argmin()]
        raise ModelError(f"{subject} include {invalid}. Each must lie between 0 and 1.")
    if not abs(probabilities.sum() - 1) <= ROW_SUM_TOLERANCE:
        raise ModelError(f"{subject} sum to {probabilities.sum():.9g}. They must sum to 1.")


def whole_number(name: str, given: Any, least: int) -> int:
    if isinstance(given, bool) or not isinstance(given, WHOLE_NUMBERS) or given < least:
        raise ConfigError(f"{name} must be a whole number of at least {least}, not {given!r}.")
    return int(given)


def generator(seed: Seed) -> np.random.Generator:
    if seed is not None and not isinstance(seed, np.random.Generator):
        seed = whole_number("The seed", seed, least=0)
    return np.random.default_rng(seed)


def fraction(name: str, given: Any) -> float:
    if not isinstance(given, NUMBERS) or not 0 <= given <= 1:
        raise ConfigError(f"{name} must be a number from 0 to 1, not {given!r}.")
    return float(given)


def is_sparse(table: Any) -> bool:
    # The first test avoids loading scipy.sparse.
    return not isinstance(table, np.ndarray | list) and scipy.sparse.issparse(table)


def transition_rows(P: Any, available: Any) -> tuple[SparseRows, int, int]:
    """Accept P in any layout. Returns its rows and the numbers of states and actions."""
    if isinstance(P, SparseRows):  # from an estimated model, which always gives `available`
        return P, available.shape[0], available.shape[1]
    if not is_sparse(P):
        P = numbers("P", P)
        if P.ndim != 3 or P.shape[0] != P.shape[2] or P.size == 0:
            raise ModelError(
                f"P[s, a, s'] must have shape (states, actions, states), not {P.shape}. Convert "
                "P[a, s, s'] with P.transpose(1, 0, 2). Without actions, use MarkovChain."
            )
        return dense_rows(P), P.shape[0], P.shape[1]
    if P.ndim != 2 or 0 in P.shape or P.shape[0] % P.shape[1]:
        raise ModelError(
            f"A sparse P must have shape (states * actions, states), not {P.shape}. "
            "Put state s and action a in row s * actions + a."
        )
    n_pairs, n_states = P.shape
    return sparse_rows(P.tocsr()), n_states, n_pairs // n_states


def ending_rows(given: Any, available: np.ndarray) -> SparseRows:
    if isinstance(given, SparseRows):
        return given
    table = like_transitions("ending", given, available)
    return sparse_rows(table) if is_sparse(table) else dense_rows(table)


def like_transitions(name: str, given: Any, available: np.ndarray) -> Any:
    """Accept a table laid out like P. Returns a dense or sparse matrix with row s * A + a."""
    n_states, n_actions = available.shape
    shape = (available.size, n_states)
    if not is_sparse(given):
        return shaped(f"{name}[s, a, s']", given, (n_states, n_actions, n_states)).reshape(shape)
    if given.shape != shape:
        raise ModelError(f"A sparse {name} must have shape {shape}, not {given.shape}.")
    return scipy.sparse.csr_array(given, dtype=float, copy=True)
