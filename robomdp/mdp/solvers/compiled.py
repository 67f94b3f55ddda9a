"""Loops that Numba compiles once they have earned it, and that may share the cores.

Loading Numba takes longer than solving a small model in plain Python, and compiling for the
first time takes far longer. So a loop is interpreted until the process has spent about as much
on interpreting as loading would cost. Both ways do the same arithmetic in the same order.
"""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numpy as np

from robomdp.cores import usable_cores

Function = TypeVar("Function", bound=Callable[..., Any])

# Work is counted in table entries touched.
INTERPRETED_WORK = 400_000
LEAST_WORK_PER_CALL = 4_000
LEAST_WORK_PER_THREAD = 600_000

_interpreted_so_far = 0
_unregistered: list[tuple[Callable[..., Any], dict[str, Any]]] = []
_compiling = threading.Lock()


def jit(loop: Function, **options: Any) -> Function:
    """Have Numba compile a loop without the GIL, and cache it if there is a folder to write to."""
    import numba

    try:
        return cast(Function, numba.njit(loop, cache=True, nogil=True, **options))
    except RuntimeError:  # the installation and the home folder are both read-only
        return cast(Function, numba.njit(loop, nogil=True, **options))


def loop_helper(**options: Any) -> Callable[[Function], Function]:
    """Let the kernels of the same file call a function. Numba's cache watches that file only."""

    def note(function: Function) -> Function:
        _unregistered.append((function, options))
        return function

    return note


class CompiledLoop:
    """Decorates a loop. Callers say how much work a call is, before the loop's own arguments."""

    def __init__(self, loop: Callable[..., Any]) -> None:
        self._loop = loop
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, work: int, *arguments: Any) -> Any:
        global _interpreted_so_far
        if self._compiled is not None:
            return self._compiled(*arguments)
        _interpreted_so_far += max(work, LEAST_WORK_PER_CALL)
        if _interpreted_so_far <= INTERPRETED_WORK and "numba" not in sys.modules:
            with np.errstate(all="ignore"):
                return self._loop(*arguments)
        return self._compile()(*arguments)

    def over_states(self, n_states: int, work: int, *arguments: Any) -> list[Any]:
        """Call `loop(first, last, ...)` on ranges of states, and list the results in order.

        The threads are the call's own, unlike those of Numba's parallel runtime, so that solving
        is safe from several threads at once and after a fork.
        """
        if work < 2 * LEAST_WORK_PER_THREAD or (cores := usable_cores()) == 1:
            return [self(work, 0, n_states, *arguments)]
        parts = min(cores, work // LEAST_WORK_PER_THREAD)
        cuts = [n_states * part // parts for part in range(parts + 1)]
        with ThreadPoolExecutor(parts - 1) as pool:
            others = [
                pool.submit(self, work, *cuts[i : i + 2], *arguments) for i in range(1, parts)
            ]
            return [self(work, *cuts[:2], *arguments), *(other.result() for other in others)]

    def _compile(self) -> Callable[..., Any]:
        with _compiling:
            import numba.extending

            while _unregistered:
                function, options = _unregistered.pop()
                numba.extending.register_jitable(error_model="numpy", **options)(function)
            if self._compiled is None:
                self._compiled = jit(self._loop, error_model="numpy")
            return self._compiled
