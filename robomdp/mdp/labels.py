"""The labels of states or actions: finding their indices, and showing them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from robomdp.errors import ModelError, unknown

if TYPE_CHECKING:
    import pyarrow as pa

# Longer sequences are neither checked for repeats in advance nor listed in messages.
MANY_LABELS = 100_000
PREVIEW_ITEMS = 6
PREVIEW_CHARACTERS = 70


class Labels:
    """The labels of `count` states or actions. `kind` is "state" or "action", for messages."""

    def __init__(self, kind: str, names: Any, count: int) -> None:
        self._kind = kind
        self.names: Sequence[Hashable] = range(count)
        if names is None:
            return
        if hasattr(names, "tolist"):
            names = [tuple(name) if isinstance(name, list) else name for name in names.tolist()]
        if not (hasattr(names, "index") and hasattr(names, "__len__")):
            raise ModelError(f"The {kind}s are a {type(names).__name__}. Give a list of labels.")
        if len(names) != count:
            raise ModelError(
                f"P has {count} {kind}s, but there are {len(names)} labels. Give one for each."
            )
        self.names = names
        if isinstance(names, list | tuple | str) and count <= MANY_LABELS:
            self.index(names[0])  # the first look-up rejects repeated and unhashable labels

    @cached_property
    def _indices(self) -> dict[Hashable, int]:
        try:
            indices = {name: index for index, name in enumerate(self.names)}
        except TypeError as error:
            raise ModelError(f"A {self._kind} label has an {error}. Use a tuple.") from None
        if len(indices) < len(self.names):
            name = Counter(self.names).most_common(1)[0][0]
            raise ModelError(f"Two {self._kind}s are both labelled {name!r}. Rename one.")
        return indices

    def index(self, name: Any) -> int:
        if isinstance(name, np.generic):
            name = name.item()
        # Other sequences, such as a range, have a fast search of their own.
        indices = self._indices if isinstance(self.names, list | tuple | str) else None
        try:
            return self.names.index(name) if indices is None else indices[name]
        except (KeyError, ValueError, TypeError):
            if len(self.names) <= MANY_LABELS:
                raise ModelError(unknown(self._kind, name, self.names)) from None
            raise ModelError(
                f"Unknown {self._kind} {name!r}. Labels look like {self.names[0]!r}."
            ) from None

    def column(self, indices: np.ndarray) -> "pa.Array":
        """The labels at `indices` as an Arrow column, with null for -1.

        Labels that are all integers, or all floats, stay numbers. Any others become text.
        """
        import pyarrow as pa

        names: list[Any] = list(self.names)
        if all(
            isinstance(name, int | np.integer) and int(name).bit_length() < 64 for name in names
        ):
            labels = pa.array(names, pa.int64())
        elif all(isinstance(name, float) for name in names):
            labels = pa.array(names, pa.float64())
        else:
            labels = pa.array([None if name is None else str(name) for name in names], pa.string())
        return labels.take(pa.array(indices, mask=indices < 0))

    def overview(self) -> str:
        """How many there are, and the first few."""
        count = len(self.names)
        return f"{count:,}: {preview((self.names[index] for index in range(count)), count)}"


def preview(items: Iterable[object], count: int) -> str:
    """The first few of `count` items on one line, followed by dots if there are more."""
    shown = [str(item) for item in islice(items, PREVIEW_ITEMS)]
    while len(shown) > 1 and len(", ".join(shown)) > PREVIEW_CHARACTERS:
        shown.pop()
    return ", ".join(shown if len(shown) == count else [*shown, "..."])
