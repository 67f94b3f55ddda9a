"""Turn a hexapod into a Markov decision process: log it, estimate it, solve it."""

import importlib
from typing import Any

import gymnasium

from robomdp.errors import RobomdpError as RobomdpError

# Without Gymnasium's guards, a step before reset and a bad action raise our own errors.
for _name, _actions in {"Hexapod": "feet", "HexapodJoints": "joints"}.items():
    gymnasium.register(
        f"robomdp/{_name}-v0",
        entry_point="robomdp.envs:HexapodEnv",
        vector_entry_point="robomdp.vector_env:HexapodVectorEnv",
        kwargs={"actions": _actions},
        order_enforce=False,
        disable_env_checker=True,
    )

# Public names load on first use, which keeps `import robomdp` free of Numba and physics engines.
_HOMES: dict[str, str] = {
    "Client": "service.client",
    "CellObservation": "envs",
    "compare": "learning.compare",
    "learn": "learning.loop",
    "load_config": "config",
    "run": "running",
    "FiniteEnv": "mdp",
    "FiniteMDP": "mdp",
    "MarkovChain": "mdp",
    "MarkovRewardProcess": "mdp",
    "LogTransitions": "logs.wrapper",
    "check": "estimation.checks.check",
    "estimate": "estimation.estimate",
    "export": "exporting.formats",
    "load_model": "estimation.model",
    "load_policy": "estimation.policy",
    "Policy": "estimation.policy",
    "evaluate": "mdp",
    "solve": "mdp",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robomdp' has no attribute '{name}'")
    return getattr(importlib.import_module(f"robomdp.{_HOMES[name]}"), name)
