"""Loops that run as plain Python at first, and that Numba compiles once there is enough work.

Loading Numba takes longer than solving a small model in plain Python, and compiling for the
first time takes far longer. So loops are interpreted until that has cost about as much as loading
would. Only the amount of work decides. Both ways do the same arithmetic in the same order.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np

from robomdp.cores import usable_cores

Function = TypeVar("Function", bound=Callable[..., Any])

# Work is measured in the number of table entries that a loop reads.
INTERPRETED_WORK = 400_000
LEAST_WORK_PER_CALL = 4_000
LEAST_WORK_PER_THREAD = 600_000

_interpreted_work_left = INTERPRETED_WORK
_unregistered_helpers: list[tuple[Callable[..., Any], dict[str, Any]]] = []
_compile_lock = threading.Lock()


def jit(loop: Function, **options: Any) -> Function:
    """Have Numba compile a loop without the GIL, and cache it if there is a folder to write to."""
    import numba

    try:
        return cast(Function, numba.njit(loop, cache=True, nogil=True, **options))
    except RuntimeError:  # the installation and the home folder are both read-only
        return cast(Function, numba.njit(loop, nogil=True, **options))


def stop_interpreting() -> None:
    """Compile each loop at its next call. This lets a caller choose when to wait for Numba."""
    global _interpreted_work_left
    _interpreted_work_left = 0


def loop_helper(**options: Any) -> Callable[[Function], Function]:
    """Let compiled loops call a function. Keep it in their file: Numba's cache checks no other."""

    def register(function: Function) -> Function:
        _unregistered_helpers.append((function, options))
        return function

    return register


class CompiledLoop:
    """Decorates a loop. A caller passes the amount of work, and then the loop's own arguments."""

    def __init__(self, loop: Callable[..., Any]) -> None:
        self._loop = loop
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, work: int, *arguments: Any) -> Any:
        global _interpreted_work_left
        if self._compiled is not None:
            return self._compiled(*arguments)
        _interpreted_work_left -= max(work, LEAST_WORK_PER_CALL)
        if _interpreted_work_left >= 0:
            with np.errstate(all="ignore"):
                return self._loop(*arguments)
        return self._compile()(*arguments)

    def over_states(self, n_states: int, work: int, *arguments: Any) -> list[Any]:
        """Call `loop(first, last, ...)` on ranges of states, and list the results in order.

        Each call starts its own threads instead of using Numba's parallel runtime. So solving is
        safe from several threads at once, and after a fork.
        """
        n_threads = 1
        if work >= 2 * LEAST_WORK_PER_THREAD:
            n_threads = min(usable_cores(), work // LEAST_WORK_PER_THREAD)
        if n_threads == 1:
            return [self(work, 0, n_states, *arguments)]
        limits = [n_states * thread // n_threads for thread in range(n_threads + 1)]
        own_range, *other_ranges = pairwise(limits)
        with ThreadPoolExecutor(n_threads - 1) as pool:
            futures = [pool.submit(self, work, *states, *arguments) for states in other_ranges]
            own_result = self(work, *own_range, *arguments)
            return [own_result, *(future.result() for future in futures)]

    def _compile(self) -> Callable[..., Any]:
        with _compile_lock:
            import numba.extending

            while _unregistered_helpers:
                function, options = _unregistered_helpers.pop()
                numba.extending.register_jitable(error_model="numpy", **options)(function)
            if self._compiled is None:
                self._compiled = jit(self._loop, error_model="numpy")
            return self._compiled
