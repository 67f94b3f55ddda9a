"""From the labels of states or actions to their positions."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from robomdp.errors import ModelError, unknown

# Longer sequences are neither searched for repeats in advance nor listed in messages.
MANY_LABELS = 100_000


class Labels:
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
            self.index(names[0])

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        try:
            positions = {name: position for position, name in enumerate(self.names)}
        except TypeError as error:
            raise ModelError(f"A {self._kind} label has an {error}. Use a tuple.") from None
        if len(positions) < len(self.names):
            name = Counter(self.names).most_common(1)[0][0]
            raise ModelError(f"Two {self._kind}s are both labelled {name!r}. Rename one.")
        return positions

    def index(self, name: Any) -> int:
        if isinstance(name, np.generic):
            name = name.item()
        positions = self._positions if isinstance(self.names, list | tuple | str) else None
        try:
            return self.names.index(name) if positions is None else positions[name]
        except (KeyError, ValueError, TypeError):
            if len(self.names) <= MANY_LABELS:
                raise ModelError(unknown(self._kind, name, self.names)) from None
            raise ModelError(
                f"Unknown {self._kind} {name!r}. Labels look like {self.names[0]!r}."
            ) from None
