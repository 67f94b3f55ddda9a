"""Choosing actions: at random, by a scripted gait, by a solved policy or by the user's function."""

import copy
from collections.abc import Callable, Sequence
from numbers import Real
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from robomdp.config.loading import STEERABLE, WITH_FAULT_GAITS
from robomdp.errors import ConfigError, MismatchError, UserCodeError, unknown
from robomdp.estimation.bank.controller import BankController
from robomdp.estimation.command_tracker import CommandTracker, checked_commands
from robomdp.estimation.policy import Policy, load_policy
from robomdp.files import PathLike
from robomdp.task.actions import FEET
from robomdp.task.description import Description
from robomdp.task.excitation import EXCITE
from robomdp.task.gaits import GAITS
from robomdp.user_code import NamedArrays, UserFunction, is_function_reference

RANDOM = "random"
TRIPOD = "tripod"
NAMED_POLICIES = (RANDOM, *GAITS, EXCITE)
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
    return str(behaviour) if behaviour in (*GAITS, EXCITE) else FEET


def steerable_config(behaviour: Behaviour) -> str:
    """The bundled config for a steered run that names none."""
    return WITH_FAULT_GAITS if isinstance(behaviour, Policy) and behaviour.bank else STEERABLE


def checked_epsilon(epsilon: object) -> float:
    if not isinstance(epsilon, Real) or not 0 <= float(epsilon) <= 1:
        raise ConfigError(f"epsilon is {epsilon!r}. Give a probability from 0 to 1.")
    return float(epsilon)


def joined_beliefs(actors: Sequence["Actor"]) -> np.ndarray | None:
    """`[robot, condition]`, from one actor for each robot."""
    beliefs = [actor.beliefs for actor in actors if actor.beliefs is not None]
    return np.concatenate(beliefs) if beliefs else None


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
        steps = description.steps
        self._scripted: CommandTracker | None = None
        if steps and behaviour == TRIPOD:
            self._scripted = steps.scripted_tracker()
        elif steps and isinstance(behaviour, Policy) and behaviour.tracker:
            behaviour.tracker = CommandTracker(behaviour.tracker.tables, steps.allowed)
            if behaviour.bank:
                allowed = description.allowed_actions
                behaviour.bank = BankController(behaviour.bank.tables, steps.weights, allowed)
        self._behaviour = behaviour
        self._description = description
        self._epsilon = 1.0 if behaviour == RANDOM else epsilon
        self._action_count = len(description.meaning.action_names)
        self._allowed = np.ones(self._action_count, bool)
        if steps:  # random steps are the tripod's, since a change of gait makes the feet slide
            self._allowed = np.pad(steps.allowed, (0, self._action_count - len(steps.allowed)))
        self._random_actions = np.flatnonzero(self._allowed)
        self.unknown_steps = 0  # taken in states that a solved policy has never seen
        name = "solved" if isinstance(behaviour, Policy) else getattr(behaviour, "name", behaviour)
        self.name = f"{name}, epsilon {epsilon:g}" if epsilon else str(name)
        if self.follows_commands:  # its first use loads a library, which would make a step late
            self.within_reach((0, 0, 0))

    @property
    def follows_commands(self) -> bool:
        return self._tracker is not None

    @property
    def beliefs(self) -> np.ndarray | None:
        """`[1, condition]` behind the latest action, if the behaviour has a bank."""
        bank = self._behaviour.bank if isinstance(self._behaviour, Policy) else None
        return bank.filter.beliefs if bank else None

    def within_reach(self, command: ArrayLike) -> np.ndarray:
        """Scale a command down along its direction, to what this behaviour expects to make."""
        assert self._tracker
        return self._tracker.within_reach(checked_commands(command, 1))[0]

    def require_commands(self) -> None:
        """Refuse a behaviour that would ignore the commands of its user."""
        if not self._description.is_steerable:
            raise ConfigError(
                "This task cannot be steered. That takes a tuned config, such as omni or one from "
                "`robomdp tune`, and the policy tripod or one learned on that config."
            )
        if not self.follows_commands:
            raise ConfigError(
                f"The policy '{self.name}' follows no commands. Use tripod, or a policy that "
                "`robomdp learn` made on this config."
            )

    @property
    def _tracker(self) -> CommandTracker | None:
        return self._behaviour.tracker if isinstance(self._behaviour, Policy) else self._scripted

    @property
    def predicted_return(self) -> float | None:
        """A solved policy's own forecast, if it was made for this reward and epsilon is 0."""
        policy = self._behaviour
        header = self._description.header
        if not isinstance(policy, Policy) or self._epsilon:
            return None
        same_objective = (policy.reward, policy.discount) == (header.reward, header.discount)
        if policy.default_command not in (None, header.default_command):
            return None
        return policy.predicted_return if same_objective else None

    def clone(self) -> Self:
        """The same behaviour for another robot, with its own history of the episode."""
        clone = copy.copy(self)
        clone._scripted = copy.copy(self._scripted)
        if isinstance(self._behaviour, Policy):
            clone._behaviour = self._behaviour.copy()
        return clone

    def __call__(
        self,
        states: np.ndarray,
        step: int,
        random: np.random.Generator,
        commands: np.ndarray | None = None,
        taken: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The action for a batch of one state, and its probability if actions are finite.

        `commands[1, 3]` is by default the task's own. `taken[1]` is the action of the step before.
        """
        choice = self._choose(states, step, commands, taken)
        explore = self._epsilon > 0 and random.random() < self._epsilon
        if not self._description.meaning.finite_actions:
            if explore:
                choice = random.uniform(*self._description.action_limits_rad)[None]
            return choice, None
        if choice.ndim == 2:
            probabilities = self._checked_probabilities(choice)
            action = (
                self._random_action(random)
                if explore
                else random.choice(self._action_count, p=probabilities)
            )
            probability = probabilities[action]
        else:
            (chosen,) = self._description.checked(choice, 1)
            action = self._random_action(random) if explore else chosen
            probability = action == chosen
        if_random = self._allowed[action] / len(self._random_actions)
        probability = (1 - self._epsilon) * probability + self._epsilon * if_random
        return np.array([action]), np.array([probability])

    def _random_action(self, random: np.random.Generator) -> int:
        return self._random_actions[random.integers(len(self._random_actions))]

    def _choose(
        self, states: np.ndarray, step: int, commands: np.ndarray | None, taken: np.ndarray | None
    ) -> np.ndarray:
        if commands is None:
            commands = np.array([self._description.header.default_command])
        if self._scripted:
            return self._scripted.act(commands, np.array([step == 0]), taken)[0]
        behaviour = self._behaviour
        if isinstance(behaviour, Policy):
            command = commands if behaviour.follows_commands else None
            actions, known = behaviour.act(states, np.array([step]), taken, command)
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
