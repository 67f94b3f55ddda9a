"""What goes into the solver of each criterion, and what comes out."""

from typing import NamedTuple

import numpy as np

from robomdp.errors import ModelError


class Request(NamedTuple):
    discount: float
    tolerance: float
    is_default_tolerance: bool
    method: str
    max_iterations: int
    horizon: int | None
    final_values: np.ndarray | None
    initial_values: np.ndarray | None = None


class Answer(NamedTuple):
    """The best that a solver could do, which may fall short of the tolerance."""

    values: np.ndarray
    policy: np.ndarray
    error_bound: float
    iterations: int
    gains: np.ndarray | None = None


class PrecisionError(ModelError):
    """Rounding stands in the way of an answer."""


class UnsolvableStateError(ModelError):
    """The criterion gives a state no value. `wording` has a gap for the state's label."""

    def __init__(self, state: int, wording: str) -> None:
        super().__init__(state, wording)
        self.state, self.wording = int(state), wording
