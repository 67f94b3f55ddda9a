"""The keys that a gait sets."""

import numpy as np

from robomdp.config import Config
from robomdp.learning.tuning.gait import Gait
from robomdp.learning.tuning.result import TunedTables
from robomdp.robots.body.kinematics import Body


def tuned_tables(gait: Gait, source: Config, source_body: Body) -> TunedTables:
    """The keys in which the tuned config differs from its source."""
    stands_rad = np.split(gait.body.stand_rad + 0.0, gait.body.first_joints[1:])  # with no -0.0
    legs = {
        name: leg.model_dump(mode="json") | {"stand_rad": stand_rad.tolist()}
        for (name, leg), stand_rad in zip(source.body.legs.items(), stands_rad, strict=True)
    }
    tables: TunedTables = {
        "body.legs": legs,
        "timing": {"ticks_per_step": gait.ticks},
        "steps": gait.steps.model_dump(),
    }
    if source.steps and source.steps.fault_gaits:  # they were made for the earlier stance
        tables["steps.fault_gaits"] = {}
    if gait.source.actions.groups != source.actions.groups:
        tables["actions.groups"] = gait.source.actions.model_dump(mode="json")["groups"]
    mujoco_step_s = gait.source.simulation.mujoco_step_s
    if mujoco_step_s != source.simulation.mujoco_step_s:
        tables["simulation"] = {"mujoco_step_s": mujoco_step_s}
    if source.hardware:
        # The crouch is a fraction of the standing height, and the robot must rest where it did.
        heights = source_body.stand_feet_m[:, 2].mean() / gait.body.stand_feet_m[:, 2].mean()
        crouch = 1 - (1 - source.hardware.crouch) * heights
        tables["hardware"] = {"crouch": round(max(0.0, float(crouch)), 3)}
    return tables
