"""Where a policy goes in its model: the states that it uses, and the cycle that it settles into."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from robomdp.estimation.model import EstimatedModel

STEPS = 100  # shares are those of this many steps from the start
_LEAST_SHARE = 0.5  # of those steps, for a policy to count as having a cycle


@dataclass(frozen=True)
class Departure:
    state: int
    action: int
    share: float


class PolicyFlow:
    """`actions[state]` is the policy's action, or -1 where it has none."""

    def __init__(self, model: EstimatedModel, actions: np.ndarray) -> None:
        assert model.ending is not None
        assert model.start is not None
        self.model = model
        self.actions = actions
        pairs = np.arange(model.n_states) * model.n_actions + actions.clip(0)
        is_acting = sparse.diags_array((actions >= 0).astype(float))
        self.transitions = sparse.csr_array(is_acting @ (model.P[pairs] - model.ending[pairs]))
        backward = self.transitions.T.tocsr()
        self._last = model.start
        self.visits = model.start.copy()  # expected, in each state
        for _ in range(STEPS - 1):
            self._last = backward @ self._last
            self.visits += self._last
        self._total = self.visits[actions >= 0].sum()
        self.shares = self.visits * (actions >= 0) / self._total

    @cached_property
    def cycle(self) -> tuple[int, ...]:
        """The actions that it repeats on its likeliest path. Empty if it mostly does otherwise."""
        return self._likeliest_cycle if self.share_in_cycle >= _LEAST_SHARE else ()

    @property
    def share_in_cycle(self) -> float:
        return float(1 - self._departing.sum())

    def departures(self) -> list[Departure]:
        """The states in which it does something else than the cycle would, the commonest first."""
        states = np.argsort(-self._departing, kind="stable")[: np.count_nonzero(self._departing)]
        return [
            Departure(state, int(self.actions[state]), float(self._departing[state]))
            for state in states.tolist()
        ]

    @cached_property
    def _likeliest_cycle(self) -> tuple[int, ...]:
        path: dict[int, int] = {}  # the step at which each state was met
        state = int(self._last.argmax())
        while state not in path:
            successors = self.transitions[[state]]
            if successors.sum() < _LEAST_SHARE:  # the episode is likely to end here
                return ()
            path[state] = len(path)
            state = int(successors.argmax())
        actions = self.actions[list(path)[path[state] :]].tolist()
        period = next(n for n in range(1, len(actions) + 1) if actions == actions[n:] + actions[:n])
        return min(tuple(actions[start:period] + actions[:start]) for start in range(period))

    @cached_property
    def _departing(self) -> np.ndarray:
        """`[state]`: the share of all steps that are taken there, and break the cycle."""
        cycle = np.array(self._likeliest_cycle, int)
        is_cycle_action = np.isin(self.actions, cycle)
        edges = self.transitions.tocoo()
        base = self.model.n_actions
        pairs = self.actions[edges.row] * base + self.actions[edges.col]
        is_out_of_turn = is_cycle_action[edges.row] & ~np.isin(
            pairs, cycle * base + np.roll(cycle, -1)
        )
        flows = (self.visits - self._last)[edges.row] * edges.data * is_out_of_turn
        out_of_turn = np.bincount(edges.col, flows, len(self.actions)) / self._total
        return np.where(is_cycle_action, out_of_turn, self.shares)
