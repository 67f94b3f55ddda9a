"""Measuring another checkout, such as the last release, with this checkout's benchmark code.

git worktree add ../released 01845a6
python -m benchmarks.single_env --released ../released
"""

import inspect
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent.parent
# The benchmarks come from here, and the product from PYTHONPATH, which child processes inherit.
_CALL = """
import importlib, json, sys
import robomdp
here, module, function, arguments = sys.argv[1:]
sys.path.insert(0, here)
result = getattr(importlib.import_module(module), function)(*json.loads(arguments))
print(json.dumps(result))
"""


def in_checkout(checkout: Path, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a benchmark's function in a new process whose robomdp is that checkout's.

    Its module may import only what both checkouts have. Arguments and the result are JSON data.
    """
    module = f"benchmarks.{Path(inspect.getfile(function)).stem}"
    call = [str(HERE), module, function.__name__, json.dumps(arguments)]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    done = subprocess.run(
        [sys.executable, "-P", "-c", _CALL, *call],
        env=environment,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])
