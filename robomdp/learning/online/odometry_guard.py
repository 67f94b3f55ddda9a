"""Planning on a robot that has only leg odometry. docs/methods/learner.md has the rules."""

from dataclasses import replace

import numpy as np

from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy
from robomdp.learning.online.kinematic_features import KinematicFeatures
from robomdp.learning.online.task_rewards import geometry_rewards, stride_reward
from robomdp.logs.transitions import Transitions
from robomdp.mdp import FiniteMDP, Solution, evaluate
from robomdp.task.description import Description

# Both are shares of the reward for one stride in each step.
TOLERANCE = 0.4  # by which a step may be believed to beat geometry
MARGIN = 0.5  # by which a policy must promise to beat the prior's
FIRST_ROUND_STEPS = 30  # which follow the prior's policy, to see what it earns
_FEWEST_IN_A_ROW = 6  # fewer steps of a policy show how it starts, and not how it walks


class OdometryGuard:
    def __init__(self, description: Description, prior_policy: Policy | None) -> None:
        self._description = description
        self._prior_policy = prior_policy
        self._kinematics = KinematicFeatures(description.kinematics)
        self._stride_reward = stride_reward(description)

    @staticmethod
    def is_needed(description: Description) -> bool:
        is_estimated = description.header.config["sensing"]["speed"] == "estimated"
        return is_estimated and stride_reward(description) > 0

    def capped(self, centres: np.ndarray, *models: FiniteMDP) -> list[FiniteMDP]:
        """With commanded angles, believe no reward that the legs' geometry cannot explain.

        Real feet land later than commanded ones. Odometry then takes a swing for a push, and some
        gaits that go backward look faster than any that go forward.
        """
        if self._description.header.config["sensing"]["angles"] != "commanded":
            return list(models)
        feet_m = self._kinematics.foot_offsets_m(centres)
        ideal = [geometry_rewards(self._kinematics, self._description, each) for each in feet_m]
        caps = np.array(ideal) + TOLERANCE * self._stride_reward
        return [_with_rewards_up_to(caps, model) for model in models]

    def choose(
        self, model: EstimatedModel, centres: np.ndarray, best: Solution, rows: Transitions
    ) -> tuple[Solution, bool]:
        """The policy to save, with its values in `model`, and whether it is the prior's.

        Odometry misjudges each gait in its own way, so it cannot rank two that both walk.
        """
        table = best.policy.copy()
        assert model.start is not None
        promised = (1 - best.discount) * (model.start @ best.values)
        keeps_prior = False
        if self._prior_policy:
            taken = _actions(self._prior_policy, rows.state)
            keeps_prior = promised < _earned(taken, rows) + MARGIN * self._stride_reward
            if keeps_prior:
                cells = np.arange(len(centres))
                actions = _actions(self._prior_policy, centres)
                table[cells] = np.where(model.available[cells, actions], actions, table[cells])
        values = evaluate(model, table, best.discount).values
        return replace(best, mdp=model, policy=table, values=values), bool(keeps_prior)


def _with_rewards_up_to(caps: np.ndarray, model: FiniteMDP) -> FiniteMDP:
    assert model.R is not None
    rewards = np.minimum(model.R, caps)
    return FiniteMDP(model.P, rewards, ending=model.ending, available=model.available)


def _actions(policy: Policy, states: np.ndarray) -> np.ndarray:
    return policy.act(states, np.zeros(len(states), int))[0]


def _earned(actions: np.ndarray, rows: Transitions) -> float:
    """The mean reward of the stretches of steps that took these actions. Infinite if none did."""
    follows = rows.action == actions
    stretches = np.cumsum(~follows | (rows.step == 0))[follows]
    lengths = np.bincount(stretches)[stretches]
    has_fallen = np.isin(stretches, stretches[rows.terminated[follows]])
    rewards = rows.reward[follows][(lengths >= _FEWEST_IN_A_ROW) | has_fallen]
    return float(rewards.mean()) if len(rewards) else np.inf
