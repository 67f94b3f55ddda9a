"""Markov chains, reward processes and decision processes, and their solvers."""

from robomdp.mdp import examples
from robomdp.mdp.chains import MarkovChain, MarkovRewardProcess
from robomdp.mdp.environment import FiniteEnv
from robomdp.mdp.finite import FiniteMDP
from robomdp.mdp.model_free import (
    LearnedPolicy,
    LearnedValues,
    monte_carlo,
    q_learning,
    sarsa,
    td_zero,
)
from robomdp.mdp.outcomes import Outcome, Outcomes
from robomdp.mdp.pomdp import FinitePOMDP
from robomdp.mdp.solution import Evaluation, SafeSolution, Solution
from robomdp.mdp.solving import evaluate, solve
from robomdp.mdp.trajectories import Trajectory, discounted_return, probability, sample

__all__ = [
    "Evaluation",
    "FiniteEnv",
    "FiniteMDP",
    "FinitePOMDP",
    "LearnedPolicy",
    "LearnedValues",
    "MarkovChain",
    "MarkovRewardProcess",
    "Outcome",
    "Outcomes",
    "SafeSolution",
    "Solution",
    "Trajectory",
    "discounted_return",
    "evaluate",
    "examples",
    "monte_carlo",
    "probability",
    "q_learning",
    "sample",
    "sarsa",
    "solve",
    "td_zero",
]
