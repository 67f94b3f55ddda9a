"""Markov chains, reward processes and decision processes, and their solvers."""

from robomdp.mdp.finite import FiniteMDP
from robomdp.mdp.solvers import Solution, evaluate, solve

__all__ = ["FiniteMDP", "Solution", "evaluate", "solve"]
