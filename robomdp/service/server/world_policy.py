"""A policy that chooses the actions of a client's world, so that the client need only steer."""

import numpy as np

from robomdp.runtime.actor import Actor, joined_beliefs
from robomdp.runtime.world import World


class WorldPolicy:
    """One actor for each robot. Under the same seeds it acts as it does in a rollout."""

    def __init__(self, actor: Actor, count: int) -> None:
        self._actors = [actor, *(actor.clone() for _ in range(count - 1))]
        self._randoms = [np.random.default_rng(0) for _ in range(count)]
        self.taken: np.ndarray | None = None  # the actions of the step before

    def restart(self, seeds: list[int], mask: np.ndarray | None) -> None:
        for robot, seed in enumerate(seeds):
            if mask is None or mask[robot]:
                self._randoms[robot] = np.random.default_rng([seed, 1])

    @property
    def beliefs(self) -> np.ndarray | None:
        """Those behind the latest choice, if the policy has a bank."""
        return joined_beliefs(self._actors)

    def choose(self, world: World) -> tuple[np.ndarray, np.ndarray | None]:
        """The actions, and their probabilities if actions are finite."""
        actions = []
        probabilities = []
        for robot, (actor, random) in enumerate(zip(self._actors, self._randoms, strict=True)):
            own = slice(robot, robot + 1)
            step = world.step_numbers.item(robot)
            taken = self.taken[own] if step and self.taken is not None else None
            action, probability = actor(world.states[own], step, random, world.commands[own], taken)
            actions.append(action)
            if probability is not None:
                probabilities.append(probability)
        return np.concatenate(actions), np.concatenate(probabilities) if probabilities else None
