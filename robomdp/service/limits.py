"""How much a client may ask of a server. docs/how-to/service.md states the same figures."""

from robomdp.errors import ConfigError
from robomdp.runtime.episodes import episode_count

MEMORY_GIB = 2.0  # over all worlds, by default
IDLE_LIMIT_S = 30.0  # after which a simulator's client gives way to one that needs its place
MAX_ROBOTS_PER_WORLD = 256
MAX_CALLS = 64
MAX_ROLLOUT_STEPS = 10_000_000
MAX_POLICY_BYTES = 16 << 20
MAX_CONTROL_BYTES = 256 << 10
MAX_NAME_LENGTH = 200


def budget_bytes(memory_gib: float) -> int:
    if not 0 < memory_gib < 1e6:
        raise ConfigError(f"--memory-gib is {memory_gib:g}. Give a size in GiB, such as 2.")
    return int(memory_gib * 2**30)


def require_size(subject: str, size: int, most: int) -> None:
    if size > most:
        raise ConfigError(f"{subject} has {size:,} bytes. A server takes {most:,} at most.")


def require_batch(count: int) -> None:
    if count > MAX_ROBOTS_PER_WORLD:
        raise ConfigError(f"{count} robots are too many. Ask for {MAX_ROBOTS_PER_WORLD} or fewer.")


def checked_name(name: str) -> str:
    if len(name) > MAX_NAME_LENGTH:
        raise ConfigError(f"A name has {len(name):,} characters. Give {MAX_NAME_LENGTH} at most.")
    return name


def rollout_episodes(episodes: int | None, steps: int | None, max_steps: int | None) -> int | None:
    """Like `episode_count`, within the limit."""
    count = episode_count(episodes, steps, max_steps)
    if (length := steps or int(count or 0) * (max_steps or 0)) > MAX_ROLLOUT_STEPS:
        raise ConfigError(
            f"A rollout of {length:,} steps is too long. Split it into rollouts of at most "
            f"{MAX_ROLLOUT_STEPS:,}."
        )
    return count


def checked_policy(file: bytes) -> bytes:
    """A policy's file is never compressed, so its size bounds its memory."""
    require_size("The policy", len(file), MAX_POLICY_BYTES)
    return file
