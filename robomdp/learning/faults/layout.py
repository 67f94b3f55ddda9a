"""How a task's actions form gaits, and where its state holds the evidence of faults."""

import numpy as np

from robomdp.errors import ConfigError
from robomdp.estimation.bank.tables import NONE, TRIPOD_GAIT, GaitCycles
from robomdp.robots.sensors.odometry import PLANAR_MIRROR
from robomdp.task.description import Description

# The edges between the bins of each feature. robots/sensors/legs.py says what they mean.
_EDGES = {
    "contact_share": (0.06, 0.19, 0.32, 0.5, 0.68, 0.81, 0.94),
    "travel_ratio": (0.25, 0.4, 0.55, 0.7, 0.85, 1.05, 1.4),
    "sag": (-0.05, -0.025, -0.008, 0.008, 0.022, 0.04, 0.07),
}
_LONG_STRIDE = 0.6  # of a gait's longest


class BankLayout:
    """A stride is a row of `cycles`.

    Attributes:
        spared_legs: `[gait]`: the leg that each spares, or NONE for the tripod.
        shares: `[stride, 3]`: in units of its gait's longest strides.
        ideal_velocities: `[stride, 3]`.
        contexts: `[action]`: one for each gait, part of its cycle, and short or long stride.
    """

    def __init__(self, description: Description) -> None:
        tripod = description.steps
        faults = description.fault_steps
        assert tripod
        assert faults
        self.legs = description.header.foot_names
        self.weights = tripod.weights
        self.spared_legs = np.array([NONE, *map(self.legs.index, faults.spared_legs)])
        firsts = np.flatnonzero(tripod.swinging == 0)
        starts = np.flatnonzero(faults.parts == 0)
        cycles = [[first, tripod.partners[first]] for first in firsts]
        cycles += [list(faults.cycle(faults.gaits[row], faults.levels[row])) for row in starts]
        parts = max(map(len, cycles))
        self.cycles = GaitCycles(
            np.array([cycle + [NONE] * (parts - len(cycle)) for cycle in cycles]),
            np.r_[np.full(len(firsts), TRIPOD_GAIT), TRIPOD_GAIT + 1 + faults.gaits[starts]],
        )
        fault_shares = faults.levels[starts] / faults.levels.max()
        self.shares = np.vstack([tripod.relative_strides[firsts], fault_shares])
        strides = np.vstack([tripod.strides[firsts], faults.strides[starts]])
        self.ideal_velocities = strides / description.step_s

        stride, part = self.cycles.places.T
        is_long = np.linalg.norm(self.shares, axis=1) > _LONG_STRIDE
        self.contexts = 2 * (self.cycles.gaits[stride] * parts + part.clip(0)) + is_long[stride]

        names = description.meaning.state_names
        self.features = [name for name in _EDGES if f"{self.legs[0]}_{name}" in names]
        if not self.features:
            raise ConfigError(
                'This robot cannot sense a failed leg. That takes sensing.contacts = "measured" or '
                'sensing.angles = "measured". With neither, tune without --faults.'
            )
        self.edges = np.array([_EDGES[name] for name in self.features])
        self.feature_entries = np.array(
            [[names.index(f"{leg}_{name}") for leg in self.legs] for name in self.features]
        )
        self.report_entries = np.array([names.index(f"{leg}_error_report") for leg in self.legs])
        self._offsets_m = np.reshape(description.kinematics.offsets_m, (len(stride), -1, 3))

    def gait_sparing(self, leg: int) -> int:
        """The tripod if there is none."""
        return int(np.argmax(self.spared_legs == leg))

    def mirrored_actions(self, opposite: tuple[int, ...]) -> np.ndarray | None:
        """`[action]`: its mirror image, or None unless the gaits are mirror images too."""
        cycles = self.cycles
        images = np.zeros(len(cycles.places), int)
        for gait, leg in enumerate(self.spared_legs.tolist()):
            other = gait if leg == NONE else self.gait_sparing(opposite[leg])
            own, others = (np.flatnonzero(cycles.gaits == each) for each in (gait, other))
            length = cycles.lengths[own[0]]
            if len(own) != len(others) or length != cycles.lengths[others[0]]:
                return None
            matches = (self.shares[own, None] * PLANAR_MIRROR == self.shares[others]).all(axis=2)
            actions = cycles.actions[others[matches.argmax(axis=1)], :length]
            # A mirror swaps the two groups of a tripod.
            images[cycles.actions[own, :length]] = actions[:, ::-1] if leg == NONE else actions
        mirrored_m = self._offsets_m[:, list(opposite)] * (1, -1, 1)
        return images if np.allclose(mirrored_m, self._offsets_m[images], atol=1e-3) else None
