"""What `solve` and `evaluate` return."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robomdp.errors import ConfigError, ModelError
from robomdp.mdp.finite import FiniteMDP
from robomdp.mdp.inputs import WHOLE_NUMBERS
from robomdp.mdp.policies import action_probabilities, with_policy_fixed


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The values of a policy.

    Every value lies within `error_bound` of the exact one. Under the average criterion that
    promise is about `gains`, and `values` are relative values.
    """

    mdp: FiniteMDP
    criterion: str
    discount: float
    horizon: int | None
    values: np.ndarray  # [s]; with a horizon [t, s], for t from 0 to the horizon itself
    policy: np.ndarray  # action indices [s] or [t, s], -1 for none; or probabilities [s, a]
    error_bound: float
    iterations: int
    gains: np.ndarray | None = None  # [s], reward a step

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} of {self.mdp.n_states:,} states: {self.criterion}, "
            f"discount {self.discount:g}, error bound {self.error_bound:.2g}>"
        )

    @cached_property
    def q(self) -> np.ndarray:
        """Q[s, a], or Q[t, s, a] with a horizon. It is -inf where an action is unavailable."""
        table = self.mdp.table()
        if self.horizon is not None:
            return np.stack([table.action_values(v, self.discount) for v in self.values[1:]])
        q = table.action_values(self.values, self.discount)
        return q if self.gains is None else q - self.gains[:, None]

    @property
    def gain(self) -> float:
        """The long-run reward a step, provided that it is the same from every state."""
        if self.gains is None:
            raise ConfigError("Only the average criterion has a gain. Pass criterion='average'.")
        states = np.flatnonzero(self.mdp.acting | self.mdp.terminal.all())
        low, high = (int(states[pick(self.gains[states])]) for pick in (np.argmin, np.argmax))
        if self.gains[high] - self.gains[low] > self.error_bound:
            raise ModelError(
                f"The gain depends on the start state: it is {self.gains[low]:.6g} from "
                f"{self.mdp.states[low]!r} and {self.gains[high]:.6g} from "
                f"{self.mdp.states[high]!r}. Read .gains, which has one for each state."
            )
        return float(self.gains[low] + self.gains[high]) / 2

    @property
    def objective(self) -> float:
        """J(π): the expected value, or gain, of the first state."""
        worth = np.atleast_2d(self.values)[0] if self.gains is None else self.gains
        return float(self._start() @ worth)

    @cached_property
    def occupancy(self) -> np.ndarray:
        """The sum over t of γᵗ P(state s and action a at step t), so that J = Σ occupancy × R."""
        from robomdp.mdp.solvers.linear import sum_over_time

        if self.criterion != "discounted":
            raise ConfigError(
                "Occupancy needs a discount below 1 and no horizon. For other questions, see the "
                "distributions of MarkovChain.under(mdp, policy)."
            )
        weights = action_probabilities(self.mdp, self.policy)
        chain = with_policy_fixed(self.mdp, weights).table().matrix
        return sum_over_time(self.discount * chain.T, self._start()).clip(0)[:, None] * weights

    def value(self, state: Hashable, step: int = 0) -> float:
        return float(self._at(self.values, step)[self.mdp.state_index(state)])

    def action_value(self, state: Hashable, action: Hashable, step: int = 0) -> float:
        q = self._at(self.q, step)
        return float(q[self.mdp.state_index(state), self.mdp.action_index(action)])

    def _at(self, array: np.ndarray, step: int) -> np.ndarray:
        if self.horizon is None:
            return array
        if not (isinstance(step, WHOLE_NUMBERS) and 0 <= step < len(array)):
            raise ConfigError(f"There is no step {step!r}. Give one from 0 to {len(array) - 1}.")
        return array[step]

    def _start(self) -> np.ndarray:
        if self.mdp.start is None:
            raise ModelError("The model has no start distribution. Build it with start=.")
        return self.mdp.start


class Solution(Evaluation):
    """Optimal values, and a policy that falls short of them by at most `error_bound`."""

    def action(self, state: Hashable, step: int = 0) -> Hashable:
        """The label of the best action, or None in a state that has no action."""
        index = int(self._at(self.policy, step)[self.mdp.state_index(state)])
        return None if index < 0 else self.mdp.actions[index]
