"""A robot's policy as a gait: its cycle, its footfall, and where it departs from them."""

from dataclasses import dataclass

import numpy as np

from robomdp.analysis.naming import action_words, state_text, words_of
from robomdp.analysis.readable.cell_words import printable
from robomdp.analysis.readable.policy_flow import PolicyFlow
from robomdp.errors import MismatchError, ModelError
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy

_SAMPLES_PER_STEP = 8
_MAX_STEPS_LISTED = 10
_MAX_DEPARTURES = 5
_SLIGHT_SHARE = 0.001


@dataclass(frozen=True)
class PolicyGait:
    """All of it is what the model expects. The footfall is what the actions command."""

    headline: str
    cycle: tuple[str, ...]
    footfall: dict[str, str]  # by foot: "#" while it is down and "." in the air, step by step
    departures: tuple[tuple[str, str], ...]  # a share of the steps, and what it does where

    def text(self) -> str:
        lines = [self.headline]
        lines += [f"  {number}. {action}" for number, action in enumerate(self.cycle, 1)]
        if self.footfall:
            width = max(map(len, self.footfall))
            numbers = "".join(f"{n + 1:<{_SAMPLES_PER_STEP + 1}}" for n in range(len(self.cycle)))
            lines += ["Footfall as commanded, with # for a foot on the ground:"]
            lines += [f"  {'step':<{width}}  {numbers}".rstrip()]
            lines += [f"  {foot:<{width}}  {marks}" for foot, marks in self.footfall.items()]
        if self.departures:
            lines.append("It departs from the cycle:" if self.cycle else "Its commonest states:")
            lines += [f"  {share:>5}  {text}" for share, text in self.departures]
        return "\n".join(lines)


def policy_gait(model: EstimatedModel, actions: np.ndarray) -> PolicyGait | None:
    """None unless the model is of a legged robot with named actions."""
    if not (words_of(model).robot and model.meaning.finite_actions):
        return None
    flow = PolicyFlow(model, actions)
    cycle = flow.cycle
    if cycle and len(cycle) <= _MAX_STEPS_LISTED:
        what = f"a cycle of {len(cycle)} steps" if len(cycle) > 1 else "one action, and stays still"
        when = "Under its default command, the" if model.motion else "The"
        headline = (
            f"{when} policy settles into {what}. By the model, that is {flow.share_in_cycle:.0%} "
            "of its steps."
        )
        shares = {each.state: each.share for each in flow.departures()}
    else:
        cycle = ()
        headline = "The policy settles into no short cycle."
        commonest = np.argsort(-flow.shares, kind="stable").tolist()
        shares = {state: float(flow.shares[state]) for state in commonest}
    return PolicyGait(
        headline,
        tuple(action_words(model, action) for action in cycle),
        _footfall(model, cycle),
        _listed_states(flow, shares),
    )


def saved_policy_gait(model: EstimatedModel, policy: Policy) -> PolicyGait | None:
    """Likewise None if the model does not offer the policy's actions."""
    if policy.bank:  # its model is that of the sound robot, and so is its table
        return policy_gait(model, policy.table[0])
    try:
        return policy_gait(model, policy.actions_in(model))
    except (MismatchError, ModelError):
        return None


def _listed_states(flow: PolicyFlow, shares: dict[int, float]) -> tuple[tuple[str, str], ...]:
    model = flow.model
    assert model.start is not None
    states = [state for state in shares if shares[state] >= _SLIGHT_SHARE]
    rows = []
    for state in states[:_MAX_DEPARTURES]:
        where = "at the start, in" if model.start[state] * 2 > flow.visits[state] else "in"
        action = action_words(model, int(flow.actions[state]))
        rows.append((f"{shares[state]:.1%}", f"{where} {state_text(model, state)} → {action}"))
    rest = states[_MAX_DEPARTURES:]
    if rest:
        rows.append((f"{sum(shares[state] for state in rest):.1%}", f"in {len(rest):,} more"))
    return tuple(rows)


def _footfall(model: EstimatedModel, cycle: tuple[int, ...]) -> dict[str, str]:
    robot = words_of(model).robot
    assert robot
    names = [str(model.actions[action]) for action in cycle]
    steps = []
    for index, name in enumerate(names):
        is_down = robot.feet_down(names[index - 1], name, _SAMPLES_PER_STEP)
        if is_down is None:
            return {}
        steps.append(np.where(is_down, "#", "."))
    return {
        printable(foot): " ".join("".join(step[:, column]) for step in steps)
        for column, foot in enumerate(model.provenance.header.foot_names)
        if steps
    }
