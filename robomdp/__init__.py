"""Turn a hexapod into a Markov decision process: log it, estimate it, solve it."""

import importlib
from typing import Any

from robomdp.errors import RobomdpError as RobomdpError

# Public names load on first use, which keeps `import robomdp` free of Numba and physics engines.
_HOMES: dict[str, str] = {
    "FiniteMDP": "mdp",
    "estimate": "estimation.estimate",
    "load_model": "estimation.model",
    "load_policy": "estimation.policy",
    "evaluate": "mdp",
    "solve": "mdp",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robomdp' has no attribute '{name}'")
    return getattr(importlib.import_module(f"robomdp.{_HOMES[name]}"), name)
