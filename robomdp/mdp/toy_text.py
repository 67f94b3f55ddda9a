"""Reading the transition table of a Gymnasium toy-text environment."""

from typing import Any

import gymnasium

from robomdp.errors import ModelError
from robomdp.mdp.outcomes import Outcome

# These wrappers only check, record, draw or truncate.
_PASSIVE_WRAPPERS = (
    "HumanRendering",
    "LogTransitions",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
)
_REMEDY = "so its table does not describe it. Log some episodes and use robomdp.estimate"


def read_toy_text(env: Any) -> tuple[list[Outcome], dict[str, Any]]:
    """Read a Gymnasium table. Returns the arguments of `FiniteMDP.from_outcomes`."""
    wrapped = env
    env = getattr(env, "unwrapped", env)
    table = getattr(env, "P", env)
    try:
        outcomes = [
            Outcome(int(state), int(action), int(next_state), probability, reward, bool(ends))
            for state, actions in table.items()
            for action, entries in actions.items()
            for probability, next_state, reward, ends in entries
        ]
    except (AttributeError, TypeError, ValueError):
        raise ModelError(
            f"{type(env).__name__} has no table P[state][action] of (probability, next state, "
            "reward, terminated). Log some episodes and use robomdp.estimate instead."
        ) from None
    _require_passive_wrappers(wrapped)
    _require_table_is_complete(env)
    # FrozenLake marks holes and the goal with a step that goes nowhere, pays nothing and ends.
    not_terminal = {
        outcome.state
        for outcome in outcomes
        if outcome.next_state != outcome.state or outcome.reward or not outcome.terminated
    }
    return outcomes, {
        "states": sorted(map(int, table)),
        "actions": sorted({int(action) for actions in table.values() for action in actions}),
        "terminal": [state for state in table if state not in not_terminal],
        "start": getattr(env, "initial_state_distrib", None),
    }


def _require_passive_wrappers(env: Any) -> None:
    while isinstance(env, gymnasium.Wrapper):
        for method in ("step", "reset"):
            owner = _defining_class(env, method)
            if owner is not gymnasium.Wrapper and owner.__name__ not in _PASSIVE_WRAPPERS:
                raise ModelError(
                    f"The wrapper {type(env).__name__} may change what the environment does, "
                    f"{_REMEDY}, or give env.unwrapped for the model without wrappers."
                )
        env = env.env


def _require_table_is_complete(env: Any) -> None:
    if getattr(env, "fickle_passenger", False) and getattr(env, "fickle_probability", 1):
        raise ModelError(
            f"This taxi's passenger may change destination, {_REMEDY}, or make it with "
            "fickle_passenger=False."
        )
    if any(map(_is_toy_text, type(env).__mro__)):
        for method in ("step", "reset"):
            if not _is_toy_text(_defining_class(env, method)):
                raise ModelError(
                    f"{type(env).__name__} has a {method}() of its own, {_REMEDY}, or give env.P "
                    "for the table as it is."
                )


def _defining_class(env: Any, method: str) -> type:
    return next(kind for kind in type(env).__mro__ if method in vars(kind))


def _is_toy_text(kind: type) -> bool:
    return kind.__module__.startswith("gymnasium.envs.toy_text")
