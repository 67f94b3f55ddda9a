"""Does a clue say anything about a step's outcome, once its state and action are known?

The statistic is G = 2 Σ O ln(O/E) over one table of clue against outcome for each pair (Anderson
and Goodman, 1957). Its χ² law fails in sparse tables, so it is compared with what it comes to when
outcomes are shuffled within their pairs. The excess over those, divided by twice the steps,
estimates the clue's information in nats a step.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from robomdp.analysis.steps import Steps
from robomdp.estimation.grouping import group_rows
from robomdp.logs.threads import THREADS, threaded_map
from robomdp.mdp.solvers.compiled import jit

Verdict = Literal["pass", "fail", "inconclusive"]

SHUFFLES = 199
# A clue that moves a fair coin's chance to 43% or 57% holds 0.01 nats; to 34% or 66%, 0.05.
LEAST_EFFECT = 0.01
MOST_EFFECT_TO_PASS = 0.05
_MOST_CLASSES = 8
_BLUR = 0.25  # of the rewards' mean absolute deviation


@dataclass(frozen=True)
class Dependence:
    """The last two axes of the arrays are [outcome, clue]."""

    clues: tuple[str, ...]
    outcomes: tuple[str, ...]
    rows: int
    p_value: float  # of the most surprising table, allowing for there being several
    effect: np.ndarray  # nats a step
    noise: np.ndarray  # the standard deviation of `effect` under shuffling
    repeated: np.ndarray  # [clue]: the share of rows whose pair and clue occur more than once
    pairs: np.ndarray
    by_pair: np.ndarray  # [pair, outcome, clue]: nats in all

    @property
    def strongest(self) -> tuple[int, int]:
        """The outcome and clue with the largest effect that is clear of its noise."""
        return divmod(int((self.effect - 2 * self.noise).argmax()), len(self.clues))

    @property
    def size(self) -> float:
        return max(0.0, float(self.effect[self.strongest]))

    def at_most(self, clue: str) -> float | None:
        """A rough upper limit of a clue's effect, or None if it seldom repeats within a pair."""
        place = self.clues.index(clue)
        if self.repeated[place] < 0.5:
            return None
        # Whatever happens in 3 of n steps may well have been missed.
        seen = (self.effect.clip(0) + 2 * self.noise)[:, place].max() + 3 / self.rows
        return max(float(seen / self.repeated[place]), self.size)

    def verdict(self, clue: str, level: float) -> Verdict:
        if self.p_value <= level and self.size >= LEAST_EFFECT:
            return "fail"
        limit = self.at_most(clue)
        return "pass" if limit is not None and limit <= MOST_EFFECT_TO_PASS else "inconclusive"


def dependence(
    steps: Steps,
    chosen: np.ndarray,
    clues: Mapping[str, np.ndarray],
    random: np.random.Generator,
    shuffles: int = SHUFFLES,
) -> Dependence:
    """Test the rows whose indices are `chosen`. A clue has an integer for each of those."""
    outcomes = {"next state": steps.outcome[chosen]}
    if steps.rows.reward is not None:
        outcomes["reward"] = reward_classes(steps.rows.reward[chosen], random)
    return shuffle_test(steps.pair[chosen], outcomes, clues, random, shuffles)


def shuffle_test(
    given: np.ndarray,
    outcomes: Mapping[str, np.ndarray],
    clues: Mapping[str, np.ndarray],
    random: np.random.Generator,
    shuffles: int = SHUFFLES,
) -> Dependence:
    """Test any outcomes against any clues, among rows that agree in what is `given`."""
    order, rows = np.argsort(given, kind="stable"), len(given)
    pairs, context = np.unique(given[order], return_inverse=True)
    members = np.empty((len(clues), rows), np.uint32)  # unsigned, which Numba indexes faster
    is_last = np.ones(members.shape, bool)
    repeated = np.empty(len(clues))
    for place, clue in enumerate(clues.values()):
        cell = group_rows([context, clue[order]])[1]
        members[place] = np.argsort(cell, kind="stable")
        is_last[place, :-1] = np.diff(cell[members[place]]) != 0
        repeated[place] = 1 - (np.bincount(cell) == 1).sum() / rows
    codes = np.array([group_rows([values[order]])[1] for values in outcomes.values()], np.uint32)
    seed = int(random.integers(1 << 32))

    def shuffled(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One seed, so that all clues meet the same shuffles."""
        return _shuffled(context, codes.copy(), members[some], is_last[some], shuffles, seed)

    shares = np.array_split(np.arange(len(clues)), min(THREADS, len(clues)))
    parts = zip(*threaded_map(shuffled, shares), strict=True)
    totals, by_pair = (np.concatenate(part, axis=2) for part in parts)

    # Scaling by all the draws, the real one among them, keeps them exchangeable.
    spread = np.maximum(totals.std(axis=0), 1e-6)
    surprise = ((totals - totals.mean(axis=0)) / spread).max(axis=(1, 2))
    return Dependence(
        clues=tuple(clues),
        outcomes=tuple(outcomes),
        rows=rows,
        p_value=float((surprise >= surprise[0] - 1e-2).mean()),
        effect=((totals[0] - totals[1:].mean(axis=0)) / rows).round(9),
        noise=totals[1:].std(axis=0) / rows,
        repeated=repeated,
        pairs=pairs,
        by_pair=by_pair,
    )


def reward_classes(rewards: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Class rewards, after drowning differences that are slight beside their spread.

    A steady gait earns nearly the same again and again. Its quartiles would otherwise lie so close
    together that a trace of friction would decide them.
    """
    if len(np.unique(rewards)) > _MOST_CLASSES:
        rewards = random.normal(rewards, _BLUR * np.abs(rewards - rewards.mean()).mean())
    return classes(rewards)


def classes(values: np.ndarray) -> np.ndarray:
    """Number a few distinct values as they are, and more by their quartile. NaN is a class."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= _MOST_CLASSES:
        return codes
    edges = np.nanquantile(values.astype(np.float64), [0.25, 0.5, 0.75], method="lower")
    # A value that is very common, such as a reward of 0, gets a class to itself.
    ties = edges[np.array([(values == edge).mean() > 0.1 for edge in edges])]
    return np.where(
        np.isnan(values), -1, edges.searchsorted(values) + ties.searchsorted(values, "right")
    )


@jit
def _shuffled(
    context: np.ndarray,
    outcomes: np.ndarray,
    members: np.ndarray,
    is_last: np.ndarray,
    shuffles: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Σ O ln O, the only part of G/2 that shuffling moves, for the real rows and each shuffle."""
    np.random.seed(seed)  # Numba's own generator, not NumPy's
    rows = len(context)
    totals = np.zeros((shuffles + 1, len(outcomes), len(members)))
    excess = np.zeros((context[-1] + 1, len(outcomes), len(members)))
    counts = np.zeros(rows, np.uint32)
    gain = np.zeros(rows)  # what O ln O gains as O goes up by one
    for n in range(1, rows):
        gain[n] = np.log(n + 1) + n * np.log1p(1 / n)
    for draw in range(shuffles + 1):
        for kind in range(len(outcomes)):
            outcome = outcomes[kind]
            for clue in range(len(members)):
                member, first, total = members[clue], np.uint64(0), 0.0
                for place in range(np.uint64(rows)):
                    code = outcome[member[place]]
                    total += gain[counts[code]]
                    counts[code] += 1
                    if is_last[clue, place]:
                        for done in range(first, place + np.uint64(1)):
                            counts[outcome[member[done]]] = 0
                        totals[draw, kind, clue] += total
                        excess[context[place], kind, clue] += -total / shuffles if draw else total
                        first, total = place + np.uint64(1), 0.0
        start = 0
        for row in range(1, rows):
            if context[row] != context[row - 1]:
                start = row
            other = start + int(np.random.random() * (row - start + 1))
            for outcome in outcomes:
                outcome[row], outcome[other] = outcome[other], outcome[row]
    return totals, excess
