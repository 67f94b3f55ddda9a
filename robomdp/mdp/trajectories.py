"""Sampled trajectories, their returns and their probability."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.display import Displayable
from robomdp.errors import ConfigError
from robomdp.mdp import inputs
from robomdp.mdp.finite import FiniteMDP, solver_arrays
from robomdp.mdp.inputs import Seed
from robomdp.mdp.labels import preview
from robomdp.mdp.outcomes import draw_index
from robomdp.mdp.policies import PolicyLike, action_probabilities


@dataclass(frozen=True, repr=False)
class Trajectory(Displayable):
    """A sampled path through a model. Step t leads from states[t] to states[t + 1].

    Attributes:
        states: The labels of the states. There is one more than there are steps.
        actions: The label of each step's action.
        rewards: Each step's reward.
        terminated: Whether the episode ended. If not, it was truncated.

    Example:
        >>> robomdp.MarkovChain([[0, 1], [1, 0]]).sample(3, start=0).states
        [0, 1, 0, 1]
    """

    states: list[Hashable]
    actions: list[Hashable]
    rewards: list[float]
    terminated: bool

    def discounted_return(self, discount: float) -> float:
        """The sum over t of discountᵗ rewards[t], for a discount from 0 to 1."""
        return discounted_return(self.rewards, discount)

    def overview(self) -> dict[str, object]:
        """The length and the first few steps, as they are printed."""
        n_steps = len(self.actions)
        has_actions = any(action is not None for action in self.actions)
        return {
            "Steps": f"{n_steps:,}, {'terminated' if self.terminated else 'truncated'}",
            "States": preview(self.states, len(self.states)),
            "Actions": preview(self.actions, n_steps) if has_actions else None,
            "Rewards": preview((f"{reward:.4g}" for reward in self.rewards), n_steps) or None,
        }


def discounted_return(rewards: Sequence[float], discount: float) -> float:
    """The sum over t of discountᵗ rewards[t].

    Args:
        rewards: The reward of each step.
        discount: From 0 to 1.

    Returns:
        The return, in units of reward.

    Example:
        >>> robomdp.mdp.discounted_return([1, 2, 4], 0.5)
        3.0
    """
    weights = inputs.fraction("The discount", discount) ** np.arange(len(rewards))
    return float(weights @ inputs.numbers("The rewards", rewards))


def sample(
    mdp: FiniteMDP, policy: PolicyLike, steps: int, *, start: Hashable = None, seed: Seed = None
) -> Trajectory:
    """Sample a trajectory by following a policy.

    Args:
        mdp: The model.
        policy: A stationary policy, in any form that `evaluate` takes.
        steps: The most steps to take. It stops earlier on termination or in an unknown state.
        start: The first state's label. By default it is drawn from the start distribution.
        seed: An integer or a NumPy generator, to make the result repeatable.

    Returns:
        The states, actions and rewards, by label.

    Example:
        >>> student = robomdp.mdp.examples.student()
        >>> robomdp.mdp.sample(student, robomdp.solve(student, discount=1), steps=10)
        Trajectory
        Steps    3, terminated
        States   Class 1, Class 2, Class 3, Sleep
        Actions  Study, Study, Study
        Rewards  -2, -2, 10
    """
    probabilities = action_probabilities(mdp, policy)
    random = inputs.generator(seed)
    s = draw_index(start_distribution(mdp, start), random)
    states = [mdp.states[s]]
    actions = []
    rewards = []
    terminated = bool(mdp.terminal[s])
    for _ in range(inputs.whole_number("steps", steps, least=0)):
        if terminated or mdp.unknown[s]:
            break
        a = draw_index(probabilities[s], random)
        s, reward, terminated = take_step(mdp, s, a, random)
        states.append(mdp.states[s])
        actions.append(mdp.actions[a])
        rewards.append(reward)
    return Trajectory(states, actions, rewards, terminated)


def probability(
    mdp: FiniteMDP, policy: PolicyLike, states: Sequence[Hashable], actions: Sequence[Hashable]
) -> float:
    """The probability of a trajectory under a policy, given its first state.

    Args:
        mdp: The model.
        policy: A stationary policy, in any form that `evaluate` takes.
        states: The labels of the states, one more than there are actions.
        actions: The labels of the actions.

    Returns:
        The product over the steps of π(a | s) P(s' | s, a).

    Example:
        >>> student = robomdp.mdp.examples.student()
        >>> robomdp.mdp.probability(student, "uniform", ["Class 3", "Class 1"], ["Pub"])
        0.1
    """
    if len(states) != len(actions) + 1:
        raise ConfigError(
            f"There are {len(states)} states and {len(actions)} actions. A trajectory begins and "
            "ends with a state, so give one state more than actions."
        )
    probabilities = action_probabilities(mdp, policy)
    arrays = solver_arrays(mdp, with_rewards=False)
    path = [mdp.state_index(state) for state in states]
    product = 1.0
    for t, a in enumerate(map(mdp.action_index, actions)):
        product *= probabilities[path[t], a]
        if product:  # the row of an action that is not offered may hold anything
            # Only the last step may be one that terminates.
            moves = mdp.P if t == len(actions) - 1 else arrays.matrix
            product *= moves[path[t] * mdp.n_actions + a, path[t + 1]]
    return float(product)


def take_step(
    mdp: FiniteMDP, s: int, a: int, random: np.random.Generator
) -> tuple[int, float, bool]:
    """Sample the next state's index, the reward, and whether the episode terminates."""
    successor, reward, terminated = mdp.outcomes.draw(s * mdp.n_actions + a, random)
    return successor, reward, terminated or bool(mdp.terminal[successor])


def start_distribution(mdp: FiniteMDP, start: Hashable) -> np.ndarray:
    """The distribution of the first state: all on `start` if that is given."""
    if start is not None:
        return (np.arange(mdp.n_states) == mdp.state_index(start)).astype(float)
    if mdp.start is None:
        raise ConfigError("The model has no start distribution. Name the first state with start=.")
    return mdp.start
