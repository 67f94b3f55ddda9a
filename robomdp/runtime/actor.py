"""Choosing actions: at random, by a scripted gait, by a solved policy or by the user's function."""

import copy
from collections.abc import Callable
from numbers import Real
from pathlib import Path
from typing import Self

import numpy as np

from robomdp.errors import ConfigError, MismatchError, UserCodeError, unknown
from robomdp.estimation.policy import Policy, load_policy
from robomdp.files import PathLike
from robomdp.task.actions import FEET
from robomdp.task.description import Description
from robomdp.task.gaits import GAITS
from robomdp.user_code import NamedArrays, UserFunction, is_function_reference

RANDOM = "random"
NAMED_POLICIES = (RANDOM, *GAITS)
Behaviour = str | Policy | UserFunction  # a string is one of NAMED_POLICIES
PolicyLike = PathLike | Behaviour | Callable[..., object]


def load_behaviour(policy: PolicyLike) -> Behaviour:
    """Resolve a name, a policy file, "file.py:function" or a function. This may run code."""
    if isinstance(policy, Policy | UserFunction):
        return policy
    if callable(policy):
        return UserFunction(policy)
    name = str(policy)
    if name in NAMED_POLICIES:
        return name
    if is_function_reference(name):
        return UserFunction(name)
    if Path(name).exists() or Path(name).suffix:
        return load_policy(name)
    raise ConfigError(
        f"{unknown('policy', name, NAMED_POLICIES)} Or give a policy file, or file.py:function."
    )


def action_set_for(behaviour: Behaviour) -> str:
    if isinstance(behaviour, Policy) and behaviour.meaning:
        return behaviour.meaning.details.get("action set", FEET)
    return str(behaviour) if behaviour in GAITS else FEET


def checked_epsilon(epsilon: object) -> float:
    if not isinstance(epsilon, Real) or not 0 <= float(epsilon) <= 1:
        raise ConfigError(f"epsilon is {epsilon!r}. Give a probability from 0 to 1.")
    return float(epsilon)


class Actor:
    """A behaviour on one task, replaced by a random action with probability `epsilon`."""

    def __init__(self, behaviour: Behaviour, description: Description, epsilon: float = 0) -> None:
        epsilon = checked_epsilon(epsilon)
        if isinstance(behaviour, Policy):
            remedy = "Run it with the config that it was made with, or learn one for this task."
            if behaviour.meaning is None:
                raise MismatchError(
                    "The policy is for a hand-written model, not a robot. Learn one."
                )
            behaviour.meaning.require_same(description.meaning, "The policy and the task", remedy)
            behaviour = behaviour.copy()  # it may remember its episode
        elif isinstance(behaviour, str) and behaviour not in (RANDOM, *description.gaits):
            raise ConfigError(
                unknown("policy for these actions", behaviour, [RANDOM, *description.gaits])
            )
        self._behaviour = behaviour
        self._description = description
        self._epsilon = 1.0 if behaviour == RANDOM else epsilon
        self._action_count = len(description.meaning.action_names)
        self._last_action: np.ndarray | None = None
        self.unknown_steps = 0  # taken in states that a solved policy has never seen
        name = "solved" if isinstance(behaviour, Policy) else getattr(behaviour, "name", behaviour)
        self.name = f"{name}, epsilon {epsilon:g}" if epsilon else str(name)

    @property
    def predicted_return(self) -> float | None:
        """A solved policy's own forecast, if it was made for this reward and epsilon is 0."""
        policy = self._behaviour
        header = self._description.header
        if not isinstance(policy, Policy) or self._epsilon:
            return None
        same_objective = (policy.reward, policy.discount) == (header.reward, header.discount)
        return policy.predicted_return if same_objective else None

    def clone(self) -> Self:
        """The same behaviour for another robot, with its own history of the episode."""
        clone = copy.copy(self)
        policy = self._behaviour
        if isinstance(policy, Policy) and policy.discretizer and policy.discretizer.history:
            clone._behaviour = policy.copy()
        return clone

    def __call__(
        self, states: np.ndarray, step: int, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The action for a batch of one state, and its probability if actions are finite."""
        choice = self._choose(states, step)
        explore = self._epsilon > 0 and random.random() < self._epsilon
        if not self._description.meaning.finite_actions:
            if explore:
                choice = random.uniform(*self._description.action_limits_rad)[None]
            return choice, None
        if choice.ndim == 2:
            probabilities = self._checked_probabilities(choice)
            action = (
                random.integers(self._action_count)
                if explore
                else random.choice(self._action_count, p=probabilities)
            )
            probability = probabilities[action]
        else:
            (chosen,) = self._description.checked(choice, 1)
            action = random.integers(self._action_count) if explore else chosen
            probability = action == chosen
        self._last_action = np.array([action])
        return self._last_action, np.array(
            [(1 - self._epsilon) * probability + self._epsilon / self._action_count]
        )

    def _choose(self, states: np.ndarray, step: int) -> np.ndarray:
        behaviour = self._behaviour
        if isinstance(behaviour, Policy):
            actions, known = behaviour.act(states, np.array([step]), self._last_action)
            self.unknown_steps += not known[0]
            return actions
        if isinstance(behaviour, UserFunction):
            return behaviour(NamedArrays(self._description.meaning.state_names, states))
        cycle = self._description.gaits.get(behaviour, (0,))  # "random" has epsilon = 1
        return np.array([cycle[step % len(cycle)]])

    def _checked_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        if (
            probabilities.shape != (1, self._action_count)
            or probabilities.min() < 0
            or abs(probabilities.sum() - 1) > 1e-5
        ):
            raise UserCodeError(
                f"Your policy returned {probabilities!r}. For each state return an action, or "
                f"{self._action_count} probabilities that sum to 1."
            )
        return probabilities[0] / probabilities.sum(dtype=float)
