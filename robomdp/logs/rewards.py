"""Calling a user's reward function, the same way in a running task and on an old log."""

from collections.abc import Sequence

import numpy as np

from robomdp.user_code import NamedArrays, UserFunction


def user_reward(
    function: UserFunction,
    state_names: Sequence[str],
    term_names: Sequence[str],
    state: np.ndarray,
    action: np.ndarray,
    next_state: np.ndarray,
    terms: np.ndarray | None,
) -> np.ndarray:
    """Call `reward(state, action, next_state)` on a batch.

    The states are `NamedArrays`, and `next_state` also holds the step's unweighted terms as
    "term.<name>". `action` is an array: `[row]` indices, or `[row, component]` values.
    """
    next_names = list(state_names)
    if terms is not None:
        next_names += [f"term.{name}" for name in term_names]
        next_state = np.column_stack([next_state, terms])
    action = action.view()
    action.flags.writeable = False
    before, after = NamedArrays(state_names, state), NamedArrays(next_names, next_state)
    return function.per_row(len(state), before, action, after)
