"""A finite partially observable MDP, its belief update, and the QMDP approximation.

A belief b[s] is the probability of each hidden state. After action a and observation o it becomes

    b'[s'] ∝ O[a, s', o] Σ_s b[s] P[s, a, s']

QMDP (Littman, Cassandra and Kaelbling, 1995) values an action as Σ_s b[s] Q[s, a], where Q is
optimal for the MDP whose state is seen.
"""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from robomdp.display import Displayable
from robomdp.errors import ModelError
from robomdp.mdp import inputs
from robomdp.mdp.finite import FiniteMDP
from robomdp.mdp.inputs import PerState
from robomdp.mdp.labels import Labels
from robomdp.mdp.solution import Solution


def posterior(priors: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    """Bayes' rule along the last axis."""
    joint = priors * likelihoods
    totals = joint.sum(axis=-1, keepdims=True)
    if not (totals > 0).all():
        raise ModelError("The observation is impossible under this belief. Check O and the belief.")
    return joint / totals


def qmdp_values(beliefs: np.ndarray, q_values: np.ndarray) -> np.ndarray:
    """`[..., a]`, from `beliefs[..., s]` and finite `q_values[..., s, a]`."""
    return (beliefs[..., None, :] @ q_values)[..., 0, :]


class FinitePOMDP(Displayable):
    """A finite MDP whose state is hidden, and shows only through observations.

    Args:
        mdp: The hidden process. Every state must offer every action, and no episode may end.
        O: O[a, s', o], the probability of observing o when action a has led to state s'.
        observations: A hashable label for each observation. By default 0, 1 and so on.

    Example:
        >>> tiger = robomdp.mdp.examples.tiger()
        >>> belief = tiger.update(tiger.mdp.start, "listen", "hear left")
        >>> belief.round(2).tolist()
        [0.85, 0.15]
        >>> solution = robomdp.solve(tiger.mdp, discount=0.95)
        >>> tiger.qmdp_action(belief, solution)
        'listen'
        >>> tiger.qmdp_action(tiger.update(belief, "listen", "hear left"), solution)
        'open right'
    """

    def __init__(
        self,
        mdp: FiniteMDP,
        O: ArrayLike,  # noqa: E741
        observations: Sequence[Hashable] | None = None,
    ) -> None:
        if not mdp.available.all() or mdp.ending is not None:
            raise ModelError(
                "A POMDP's states must all offer every action, and no episode may end. In place of "
                "an ending, give a state that is never left and has no reward."
            )
        given = inputs.numbers("O", O)
        shape = (mdp.n_actions, mdp.n_states, given.shape[-1] if given.ndim else 1)
        given = inputs.shaped("O[a, s', o]", given, shape)
        for action, state in np.ndindex(shape[:2]):
            subject = f"The probabilities in O of {mdp.actions[action]!r} and {mdp.states[state]!r}"
            inputs.require_distribution(subject, given[action, state])
        self.mdp = mdp
        self.O = given / given.sum(axis=-1, keepdims=True)
        self._observation_labels = Labels("observation", observations, shape[-1])
        self.observations = self._observation_labels.names

    def update(self, belief: PerState, action: Hashable, observation: Hashable) -> np.ndarray:
        """The belief `[s]` after an action and the observation that followed it.

        Args:
            belief: The belief before, as an array or as {label: probability}.
            action: The action's label.
            observation: The observation's label.
        """
        mdp = self.mdp
        index = mdp.action_labels.index(action)
        predicted = self._checked(belief) @ mdp.P[index :: mdp.n_actions]
        return posterior(predicted, self.O[index, :, self._observation_labels.index(observation)])

    def qmdp_values(self, belief: PerState, solution: Solution) -> np.ndarray:
        """Each action's value `[a]` if the state were seen from the next step on.

        That is an upper bound, and it gives no worth to information.

        Args:
            belief: An array or {label: probability}.
            solution: What `solve` returned for `mdp`, with no horizon.
        """
        if solution.mdp is not self.mdp or solution.horizon is not None:
            raise ModelError("Give the solution of this POMDP's own mdp, with no horizon.")
        return qmdp_values(self._checked(belief), solution.q)

    def qmdp_action(self, belief: PerState, solution: Solution) -> Hashable:
        """The label of the action with the highest `qmdp_values` for this belief and solution."""
        return self.mdp.actions[int(self.qmdp_values(belief, solution).argmax())]

    def overview(self) -> dict[str, object]:
        """The states, actions, rewards and observations, as they are printed."""
        return self.mdp.overview() | {"Observations": self._observation_labels.overview()}

    def _checked(self, belief: PerState) -> np.ndarray:
        return inputs.distribution("the belief", belief, self.mdp.state_labels)
