"""The variables that are compared between two logs: the outcomes of steps, and their actions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from robomdp.analysis.compare.two_logs import TwoLogs
from robomdp.analysis.steps import centred
from robomdp.estimation.discretize.discretizer import Discretizer


@dataclass(frozen=True)
class ComparedVariable:
    name: str
    unit: str
    values: np.ndarray  # [row]: numbers, or the codes of categories
    is_valid: np.ndarray  # [row]: whether its value is used
    is_categorical: bool = False
    is_change: bool = False  # the change over the step, rather than the value at its end


def outcome_variables(logs: TwoLogs) -> Iterator[ComparedVariable]:
    """What a step leads to. For a late step, only whether it terminated is used."""
    rows = logs.steps.rows
    meaning = logs.model.meaning
    discretizer = logs.model.discretizer
    on_time = ~rows.late
    yield ComparedVariable(
        "next state", "probability", logs.steps.outcome, on_time, is_categorical=True
    )
    yield ComparedVariable("terminated", "probability", rows.terminated, np.ones(len(rows), bool))
    if rows.reward is not None:
        yield ComparedVariable("reward", "", rows.reward, on_time)

    is_valid = on_time & ~rows.terminated
    if not is_valid.any():
        return
    pair = logs.pair[is_valid]
    for name, unit in zip(meaning.state_names, meaning.state_units, strict=True):
        end = rows.columns[f"next {name}"]
        is_binary = bool(np.isin(end[is_valid], (0, 1)).all())
        if name in discretizer.labels or (name in _unbinned_entries(discretizer) and not is_binary):
            continue  # the mean of a label has no meaning
        change = end.astype(float) - rows.columns[name]
        is_angle = name in discretizer.states.wrap
        if is_angle:
            change = (change + np.pi) % (2 * np.pi) - np.pi
        # If a step is much smaller than a cell, its end mostly shows where in the cell it began.
        is_small = 2 * centred(change[is_valid], pair).std() < centred(end[is_valid], pair).std()
        if is_angle or is_small:
            yield ComparedVariable(name, unit, change, is_valid, is_change=True)
        else:
            yield ComparedVariable(name, "probability" if is_binary else unit, end, is_valid)


def policy_variables(logs: TwoLogs) -> Iterator[ComparedVariable]:
    """What depends on how the robot was run: the actions, and how often an episode starts."""
    rows = logs.steps.rows
    all_rows = np.ones(len(rows), bool)
    yield ComparedVariable("action", "", rows.action, all_rows, is_categorical=True)
    if cells_lose_information(logs):  # episodes may start in a special part of a cell
        yield ComparedVariable("first step", "", rows.step == 0, all_rows)
    for name in logs.model.discretizer.actions.binned:
        yield ComparedVariable(name, "", rows.columns[f"action {name}"], all_rows)


def cells_lose_information(logs: TwoLogs) -> bool:
    """False only if all states and actions are labels, so that each is its own cell."""
    discretizer = logs.model.discretizer
    binned_or_omitted = set(logs.model.meaning.state_names) - _unbinned_entries(discretizer)
    return bool(discretizer.actions.binned or binned_or_omitted)


def _unbinned_entries(discretizer: Discretizer) -> set[str]:
    return set(discretizer.states.feature_names) - set(discretizer.states.binned)
