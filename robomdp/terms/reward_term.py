"""What a term of the reward provides."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robomdp.channels import Readings


@dataclass(frozen=True)
class RewardTerm:
    """A term is computed and logged if the config names it, even with a weight of zero."""

    name: str
    description: str  # with its unit
    needs: tuple[str, ...]  # channels
    value: Callable[[Readings], np.ndarray]  # unweighted, one number for each robot
