"""Nested observations and actions as flat, named entries."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from robomdp.errors import DataError

MAX_ENTRIES = 10_000  # in one state or action


def leaves(value: Any, name: str, top: bool = True) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays inside nested dicts and tuples, each with a name. Keys go in sorted order."""
    if isinstance(value, Mapping):
        for key in sorted(value):
            yield from leaves(value[key], str(key) if top else f"{name}_{key}", top=False)
    elif isinstance(value, tuple):
        for index, member in enumerate(value):
            yield from leaves(member, f"{name}_{index}", top=False)
    else:
        yield name, np.asarray(value)


def entry_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """A single number keeps its name. The entries of an array become name_0, name_1 and so on."""
    return [f"{name}_{index}" for index in range(np.prod(shape))] if shape else [name]


def flatten(value: Any) -> np.ndarray:
    """All the numbers of a nested value, as one vector."""
    if type(value) is np.ndarray:
        return value.ravel()
    return np.concatenate([leaf.ravel() for _, leaf in leaves(value, "")])


def normalized_name(name: str) -> str:
    """Make spellings comparable: "Next State" becomes "next_state"."""
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


def require_few_entries(entries: int, subject: str) -> None:
    if entries > MAX_ENTRIES:
        raise DataError(
            f"{subject} has {entries} entries, and the limit is {MAX_ENTRIES}. Reduce it to a "
            "few features first."
        )
