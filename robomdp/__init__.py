"""Turn a hexapod into a Markov decision process: log it, estimate it, solve it."""

import gymnasium
import lazy_loader

# The names in __init__.pyi load on first use, so importing costs no Numba and no physics engine.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# Without Gymnasium's guards, a step before reset and a bad action raise our own errors.
for _name, _actions in {"Hexapod": "feet", "HexapodJoints": "joints"}.items():
    gymnasium.register(
        f"robomdp/{_name}-v0",
        entry_point="robomdp.envs.single:HexapodEnv",
        vector_entry_point="robomdp.envs.vector:HexapodVectorEnv",
        kwargs={"actions": _actions},
        order_enforce=False,
        disable_env_checker=True,
    )
