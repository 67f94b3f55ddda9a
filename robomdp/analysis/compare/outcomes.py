"""What is compared between two logs: where steps led, and what was chosen in them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from robomdp.analysis.compare.two_logs import TwoLogs
from robomdp.analysis.steps import centred
from robomdp.estimation.discretize.discretizer import Discretizer


@dataclass(frozen=True)
class Outcome:
    name: str
    unit: str
    values: np.ndarray  # numbers, or the integers that name classes
    counts: np.ndarray  # whether each row has this outcome
    is_class: bool = False
    is_change: bool = False  # over the step, rather than the value at its end


def outcomes(logs: TwoLogs) -> Iterator[Outcome]:
    """What a step leads to. Of a late step, only whether it terminated is used."""
    rows, meaning, discretizer = logs.steps.rows, logs.model.meaning, logs.model.discretizer
    yield Outcome("next state", "probability", logs.steps.outcome, ~rows.late, is_class=True)
    yield Outcome("terminated", "probability", rows.terminated, np.ones(len(rows), bool))
    if rows.reward is not None:
        yield Outcome("reward", "", rows.reward, ~rows.late)
    if not (counts := ~rows.late & ~rows.terminated).any():
        return
    pair = logs.pair[counts]
    for name, unit in zip(meaning.state_names, meaning.state_units, strict=True):
        end = rows.columns[f"next {name}"]
        is_flag = bool(np.isin(end[counts], (0, 1)).all())
        if name in discretizer.labels or (name in _unbinned(discretizer) and not is_flag):
            continue  # the mean of a label says nothing
        change = end.astype(float) - rows.columns[name]
        if wraps := name in discretizer.states.wrap:
            change = (change + np.pi) % (2 * np.pi) - np.pi
        # Where a step is small beside a cell, its end mostly tells where in the cell it began.
        if wraps or 2 * centred(change[counts], pair).std() < centred(end[counts], pair).std():
            yield Outcome(name, unit, change, counts, is_change=True)
        else:
            yield Outcome(name, "probability" if is_flag else unit, end, counts)


def choices(logs: TwoLogs) -> Iterator[Outcome]:
    """What whoever ran the robot chose: its actions, and how often it began anew."""
    rows = logs.steps.rows
    every = np.ones(len(rows), bool)
    yield Outcome("action", "", rows.action, every, is_class=True)
    if cells_hide_something(logs):  # a first step may lie in its own part of a cell
        yield Outcome("first step", "", rows.step == 0, every)
    for name in logs.model.discretizer.actions.binned:
        yield Outcome(name, "", rows.columns[f"action {name}"], every)


def cells_hide_something(logs: TwoLogs) -> bool:
    """False only where states and actions are labels, each of which is a cell of its own."""
    discretizer, entries = logs.model.discretizer, set(logs.model.meaning.state_names)
    return bool(discretizer.actions.binned or entries - _unbinned(discretizer))


def _unbinned(discretizer: Discretizer) -> set[str]:
    return set(discretizer.states.feature_names) - set(discretizer.states.binned)
