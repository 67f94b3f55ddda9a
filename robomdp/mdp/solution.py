"""What `solve` and `evaluate` return."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from robomdp.display import Displayable, Tabular
from robomdp.errors import ConfigError, ModelError
from robomdp.mdp.finite import FiniteMDP, evidence_of, solver_arrays
from robomdp.mdp.inputs import WHOLE_NUMBERS
from robomdp.mdp.labels import preview
from robomdp.mdp.policies import action_probabilities, with_policy_fixed
from robomdp.mdp.safe.evidence import THIN_COUNT, thin_share

if TYPE_CHECKING:
    import pyarrow as pa

Criterion = Literal["discounted", "finite_horizon", "total", "average"]

_NOTABLE_THIN_SHARE = 0.05
_THIN_SHARE_STEPS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Displayable, Tabular):
    """The values of a policy, as `evaluate` returns them. Values are in units of reward.

    Attributes:
        mdp: The model.
        criterion: "discounted", "finite_horizon", "total" or "average".
        discount: The discount that was used.
        horizon: The number of decisions, or None.
        values: V[s]. With a horizon V[t, s], for t from 0 to the horizon itself. Under the
            average criterion they are relative values.
        policy: Action indices [s] or [t, s], with -1 for none. For a stochastic policy,
            probabilities [s, a].
        error_bound: Every value lies within this of the exact one. Under the average criterion
            it bounds the error of `gains` instead.
        iterations: The number of sweeps and policy improvements that the solver made.
        gains: Under the average criterion, the long-run reward per step from each state.

    Example:
        >>> found = robomdp.evaluate(robomdp.mdp.examples.student(), "uniform", discount=1)
        >>> round(found.objective, 2), round(found.action_value("Class 3", "Study"), 2)
        (-1.31, 10.0)
    """

    mdp: FiniteMDP
    criterion: Criterion
    discount: float
    horizon: int | None
    values: np.ndarray
    policy: np.ndarray
    error_bound: float
    iterations: int
    gains: np.ndarray | None = None

    @cached_property
    def q(self) -> np.ndarray:
        """Q[s, a], or Q[t, s, a] with a horizon. It is -inf where an action is unavailable."""
        model = solver_arrays(self.mdp)
        if self.horizon is not None:
            next_values = self.values[1:]
            return np.stack([model.action_values(v, self.discount) for v in next_values])
        q = model.action_values(self.values, self.discount)
        return q if self.gains is None else q - self.gains[:, None]

    @property
    def gain(self) -> float:
        """The long-run reward per step. It is an error if that depends on the first state."""
        if self.gains is None:
            raise ConfigError("Only the average criterion has a gain. Pass criterion='average'.")
        states = np.flatnonzero(self.mdp.acting | self.mdp.terminal.all())
        lowest = int(states[self.gains[states].argmin()])
        highest = int(states[self.gains[states].argmax()])
        if self.gains[highest] - self.gains[lowest] > self.error_bound:
            raise ModelError(
                f"The gain depends on the start state: it is {self.gains[lowest]:.6g} from "
                f"{self.mdp.states[lowest]!r} and {self.gains[highest]:.6g} from "
                f"{self.mdp.states[highest]!r}. Read .gains, which has one for each state."
            )
        return float(self.gains[lowest] + self.gains[highest]) / 2

    @property
    def objective(self) -> float:
        """J(π): the expected value, or gain, of a first state drawn from the model's `start`."""
        by_state = self._at_step(self.values, 0) if self.gains is None else self.gains
        return float(self._start() @ by_state)

    @cached_property
    def occupancy(self) -> np.ndarray:
        """The sum over t of γᵗ P(state s and action a at step t), so that J = Σ occupancy × R."""
        from robomdp.mdp.solvers.linear import sum_over_time  # loads scipy.sparse.linalg

        if self.criterion != "discounted":
            raise ConfigError(
                "Occupancy needs a discount below 1 and no horizon. For other questions, see the "
                "distributions of MarkovChain.under(mdp, policy)."
            )
        probabilities = action_probabilities(self.mdp, self.policy)
        chain = solver_arrays(with_policy_fixed(self.mdp, probabilities)).matrix
        visits = sum_over_time(self.discount * chain.T, self._start()).clip(0)
        return visits[:, None] * probabilities

    def value(self, state: Hashable, step: int = 0) -> float:
        """The value of a state.

        Args:
            state: Its label.
            step: With a horizon, the number of decisions already made.
        """
        return float(self._at_step(self.values, step)[self.mdp.state_index(state)])

    def action_value(self, state: Hashable, action: Hashable, step: int = 0) -> float:
        """The value of taking an action, and following the policy afterwards.

        Args:
            state: The state's label.
            action: The action's label.
            step: With a horizon, the number of decisions already made.
        """
        q = self._at_step(self.q, step)
        return float(q[self.mdp.state_index(state), self.mdp.action_index(action)])

    def overview(self) -> dict[str, object]:
        """The criterion, the main figures and the first few values, as they are printed."""
        criterion = {
            "discounted": f"discounted by {self.discount}",
            "finite_horizon": f"{self.horizon} decisions, discounted by {self.discount}",
            "total": "total reward until termination",
            "average": "average reward per step",
        }[self.criterion]
        gain = None
        objective = None if self.mdp.start is None else number_text(self.objective)
        if self.gains is not None:
            gain = "depends on the start"
            with suppress(ModelError):
                gain = number_text(self.gain)
                objective = None  # it is the same number
        n_states = self.mdp.n_states
        n_actions = self.mdp.n_actions
        values = self._at_step(self.values, 0)
        listed = (f"{self.mdp.states[s]}: {values[s] + 0.0:.4g}" for s in range(n_states))
        return {
            "Criterion": criterion,
            "Model": f"{n_states:,} state{'s' * (n_states != 1)}, "
            f"{n_actions:,} action{'s' * (n_actions != 1)}",
            "Gain": gain,
            "From the start": objective,
            "Solver error": f"at most {self.error_bound:.2g}",
            "Values": preview(listed, n_states),
        }

    def to_arrow(self) -> "pa.Table":
        """One row for each state or, with a horizon, for each decision and state.

        Returns:
            The columns `step` (with a horizon), `state`, `action` (of a solution; null where there
            is none), `value` and `gain` (under the average criterion). Labels other than numbers
            become text.
        """
        import pyarrow as pa

        n_steps = self.horizon or 1
        steps, states = np.divmod(np.arange(n_steps * self.mdp.n_states), self.mdp.n_states)
        columns = {
            "step": None if self.horizon is None else steps,
            "state": self.mdp.state_labels.column(states),
            "action": self._action_column(),
            "value": np.atleast_2d(self.values)[steps, states],
            "gain": self.gains,
        }
        return pa.table({name: column for name, column in columns.items() if column is not None})

    def _action_column(self) -> "pa.Array | None":
        return None  # the policy may be stochastic

    def _at_step(self, array: np.ndarray, step: int) -> np.ndarray:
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
    """The optimal values and a best policy, as `solve` returns them.

    It has the attributes of `Evaluation`. The policy falls short of the optimal values by at most
    `error_bound`.

    Example:
        >>> best = robomdp.solve(robomdp.mdp.examples.forest(), discount=0.9, horizon=3)
        >>> best.action(1, step=0), best.action(1, step=2)
        ('wait', 'cut')
        >>> best.to_arrow().column_names
        ['step', 'state', 'action', 'value']
    """

    @cached_property
    def thin_share(self) -> float | None:
        """The discounted share of the first 200 decisions that rest on under 10 logged steps.

        With a horizon it is that of the first decision's rule. A hand-written model has None.
        """
        evidence = evidence_of(self.mdp)
        if evidence is None:
            return None
        n_steps = min(self.horizon or _THIN_SHARE_STEPS, _THIN_SHARE_STEPS)
        policy = self._at_step(self.policy, 0)
        return thin_share(evidence, self._start(), policy, self.discount, n_steps)

    def action(self, state: Hashable, step: int = 0) -> Hashable:
        """The label of the best action, or None in a state that has no action.

        Args:
            state: The state's label.
            step: With a horizon, the number of decisions already made.
        """
        index = int(self._at_step(self.policy, step)[self.mdp.state_index(state)])
        return None if index < 0 else self.mdp.actions[index]

    def overview(self) -> dict[str, object]:
        """The overview of an `Evaluation`, and the best action in the first few states."""
        actions = self._at_step(self.policy, 0)
        states = np.flatnonzero(actions >= 0)
        listed = (f"{self.mdp.states[int(s)]}: {self.mdp.actions[int(actions[s])]}" for s in states)
        return super().overview() | {
            "Policy": preview(listed, len(states)) or None,
            "Thin rows": self._thin_text(),
        }

    def _thin_text(self) -> str | None:
        if self.mdp.n_actions == 1 or (self.thin_share or 0) < _NOTABLE_THIN_SHARE:
            return None
        return (
            f"{self.thin_share:.0%} of decisions rest on under {THIN_COUNT} logged steps; "
            "try safe=True (--safe)"
        )

    def _action_column(self) -> "pa.Array":
        return self.mdp.action_labels.column(self.policy.ravel())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SafeSolution(Solution):
    """A policy that departs from the logger only where the data supports it.

    `solve(safe=True)` returns one. It has the attributes of `Solution`, and its values are those
    of this policy in the model, which need not be the optimal ones.

    Attributes:
        lower_bound: With 95% confidence, the policy's true value from the start is at least this.
            It comes from logged steps alone, and assumes that the state is Markov.
        logger_value: The model's value, from the start, of acting as often as the log did.

    Example:
        >>> log = {"action": ["old"] * 100 + ["new"] * 2, "reward": [0, 2] * 50 + [0, 3]}
        >>> model = robomdp.estimate(log | {"state": [0] * 102, "next_state": [0] * 102})
        >>> robomdp.solve(model, discount=0.5).action(0)
        'new'
        >>> safe = robomdp.solve(model, discount=0.5, safe=True)
        >>> safe.action(0), round(safe.objective, 1), round(safe.lower_bound, 1)
        ('old', 2.0, 1.5)
    """

    lower_bound: float
    logger_value: float

    def overview(self) -> dict[str, object]:
        """The overview of a `Solution`, with the bound and the logger's value."""
        return super().overview() | {
            "Lower bound": f"{self.lower_bound + 0.0:.4g} at 95%, if the state is Markov",
            "The logger": f"{self.logger_value + 0.0:.4g} in this model",
        }

    def _thin_text(self) -> None:
        return None  # the bound allows for them


def number_text(value: float) -> str:
    return f"{value + 0.0:.7g}"  # adding 0.0 turns -0.0 into 0.0
