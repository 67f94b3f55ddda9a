"""Limits on what a client may ask of a server. docs/how-to/service.md states the same figures."""

from robomdp.errors import ConfigError
from robomdp.runtime.episodes import episode_count

MEMORY_GIB = 2.0  # over all worlds, by default
IDLE_LIMIT_S = 30.0  # after this time, a simulator's idle client can be evicted for another
MAX_ROBOTS_PER_WORLD = 256
MAX_CALLS = 64
MAX_WATCHERS = 8  # of those calls, so that watchers cannot keep a driver out
MAX_BODY_BYTES = 256 << 20  # a URDF with its meshes
MAX_ROLLOUT_STEPS = 10_000_000
MAX_POLICY_BYTES = 16 << 20
MAX_CONTROL_BYTES = 256 << 10
MAX_NAME_LENGTH = 200
PING_PERIOD_S = 5.0
PING_TIMEOUT_S = 10.0


def keepalive_options() -> list[tuple[str, int]]:
    """Pings detect a peer that vanished without closing its socket. Both ends use these options."""
    return [
        ("grpc.keepalive_time_ms", int(1000 * PING_PERIOD_S)),
        ("grpc.keepalive_timeout_ms", int(1000 * PING_TIMEOUT_S)),
        ("grpc.http2.ping_timeout_ms", int(1000 * PING_TIMEOUT_S)),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.http2.min_ping_interval_without_data_ms", int(400 * PING_PERIOD_S)),
    ]


def budget_bytes(memory_gib: float) -> int:
    if not 0 < memory_gib < 1e6:
        raise ConfigError(f"--memory-gib is {memory_gib:g}. Give a size in GiB, such as 2.")
    return int(memory_gib * 2**30)


def require_size(subject: str, size: int, limit: int) -> None:
    if size > limit:
        raise ConfigError(f"{subject} has {size:,} bytes. A server takes {limit:,} at most.")


def require_batch(count: int) -> None:
    if count > MAX_ROBOTS_PER_WORLD:
        raise ConfigError(f"{count} robots are too many. Ask for {MAX_ROBOTS_PER_WORLD} or fewer.")


def checked_name(name: str) -> str:
    if len(name) > MAX_NAME_LENGTH:
        raise ConfigError(f"A name has {len(name):,} characters. Give {MAX_NAME_LENGTH} at most.")
    return name


def rollout_episodes(episodes: int | None, steps: int | None, max_steps: int | None) -> int | None:
    """Like `episode_count`, but refuses a rollout that is too long."""
    count = episode_count(episodes, steps, max_steps)
    length = steps or int(count or 0) * (max_steps or 0)
    if length > MAX_ROLLOUT_STEPS:
        raise ConfigError(
            f"A rollout of {length:,} steps is too long. Split it into rollouts of at most "
            f"{MAX_ROLLOUT_STEPS:,}."
        )
    return count


def checked_policy(file: bytes) -> bytes:
    """A policy's file is never compressed, so its size bounds its memory."""
    require_size("The policy", len(file), MAX_POLICY_BYTES)
    return file
