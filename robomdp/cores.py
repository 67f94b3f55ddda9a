"""How much of the machine is ours."""

import os


def usable_cores() -> int:
    """Fewer than the machine has, where a scheduler or `taskset` says so."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
