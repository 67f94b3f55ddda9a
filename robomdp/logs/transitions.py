"""A batch of transitions, and its checksum."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields

import numpy as np

FORMAT_VERSION = 2  # version 1 had no channels but contacts and pose, and reads the same way
SUFFIX = ".arrows"
DISCARDED_SUFFIX = ".discarded"  # an empty file named after an episode marks it as discarded
UNKNOWN_SEED = -1


@dataclass(frozen=True)
class Transitions:
    """Whole transitions, one per row. Episodes may interleave, but each one's steps ascend."""

    episode: np.ndarray  # int64, unique across writers
    step: np.ndarray  # int32, from 0
    seed: np.ndarray  # int64, the episode's seed or UNKNOWN_SEED
    state: np.ndarray  # [row, entry], floats or integers
    action: np.ndarray  # int32 indices, or [row, component] floats
    action_probability: np.ndarray  # float64, NaN where unknown
    reward: np.ndarray  # float64
    next_state: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    duration_s: np.ndarray  # float64: measured on hardware, simulated otherwise, NaN if unknown
    late: np.ndarray
    speed_m_s: np.ndarray | None = None  # forward: the true speed where there is a true pose
    reward_terms: np.ndarray | None = None  # [row, term], unweighted
    # By name: `[row, tick, component]` or `[row, component]`, as the header describes them.
    channels: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def from_columns(cls, columns: Mapping[str, np.ndarray]) -> "Transitions":
        """The reverse of `columns`."""
        own = dict(columns)
        channels = {name: own.pop(name) for name in columns if name not in _FIELDS}
        return cls(**own, channels=channels)

    def __len__(self) -> int:
        return len(self.episode)

    def __getitem__(self, rows: np.ndarray | slice) -> "Transitions":
        return self.from_columns({name: column[rows] for name, column in self.columns().items()})

    def columns(self) -> dict[str, np.ndarray]:
        """Every array by name, the channels last."""
        columns = {name: column for name, column in vars(self).items() if column is not None}
        columns.update(columns.pop("channels"))
        return columns

    @staticmethod
    def join(parts: Sequence["Transitions"]) -> "Transitions":
        """Concatenate batches, keeping the optional columns that all of them have."""
        own = {name: [getattr(part, name) for part in parts] for name in _FIELDS}
        channels: dict[str, list] = {
            name: [part.channels.get(name) for part in parts] for name in parts[0].channels
        }
        return Transitions.from_columns(
            {
                name: np.concatenate(arrays)
                for name, arrays in (own | channels).items()
                if not any(array is None for array in arrays)
            }
        )


_FIELDS = {item.name for item in fields(Transitions)} - {"channels"}


def rebatch(batches: Iterable[Transitions], size: int) -> Iterator[Transitions]:
    """Give batches one size, so that not even rounding depends on when the writer flushed."""
    parts: list[Transitions] = []
    rows = 0
    for batch in batches:
        while rows + len(batch) >= size:
            yield Transitions.join([*parts, batch[: size - rows]])
            batch = batch[size - rows :]
            parts = []
            rows = 0
        parts.append(batch)
        rows += len(batch)
    if rows:
        yield Transitions.join(parts)


def checksum(header: bytes, position: int, columns: Mapping[str, np.ndarray]) -> bytes:
    """The CRC-32 of a file's header, a batch's place in the file, its schema and its values.

    It covers values, not Arrow's encoding of them, which may change between Arrow releases.
    """
    crc = zlib.crc32(b"%d" % position, zlib.crc32(header))
    for name, column in columns.items():
        crc = zlib.crc32(f"{name}{column.dtype.str}{column.shape}".encode(), crc)
        crc = zlib.crc32(np.ascontiguousarray(column).data, crc)
    return b"%08x" % crc
