"""Channels: the named arrays that robots and sensors offer, and that terms and logs take."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

# "true" is a simulator's ground truth, which no sensor would give.
Source = Literal["measured", "commanded", "estimated", "true"]
# How a left-right mirror changes a channel: it swaps joints or feet with their opposites, or it
# multiplies each component by a sign.
MirrorRule = Literal["joint_angles", "joint_rates", "feet"] | tuple[int, ...]

# The values of one step, by channel name: `[robot, tick, component]` for a channel that is sampled
# at every tick, and `[robot, component]` for the others. After a reset there is one tick.
Readings = dict[str, np.ndarray]


@dataclass(frozen=True)
class Channel:
    """What the numbers of one named array mean."""

    name: str
    unit: str
    components: tuple[str, ...]  # the names along its last axis
    source: Source
    per_tick: bool = True  # sampled at the end of each tick, or else once for the whole step
    dtype: Literal["float32", "float64", "bool"] = "float32"  # in logs and on the wire
    mirror: MirrorRule = ()  # by default, its mirror image is the same
    bounds: tuple[tuple[float, float], ...] = ()  # of each component, if it can be in the state

    def shape(self, ticks: int) -> tuple[int, ...]:
        """Its shape for one robot and one step."""
        if self.per_tick:
            return ticks, len(self.components)
        return (len(self.components),)
