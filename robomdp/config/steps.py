"""The `[steps]` section of a config."""

from typing import Annotated, Any

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from robomdp.config.section import ConfigSection, Count, Number

MAX_LEVELS = 6
# The weights that a config with steps has unless it gives its own. A fall costs more than any
# error can add up to, so that ending an episode never pays.
COMMAND_REWARD = {
    "forward": 0.0,
    "sideways": 0.0,
    "turn": 0.0,
    "veer": 0.0,
    "drift": 0.0,
    "velocity_error": -1.0,
    "turn_error": -0.2,
    "fall": -30.0,
}
Stride = Annotated[Number, Field(ge=1e-4, le=10)]
Shift = Annotated[Number, Field(ge=-10, le=10)]


class FaultGait(ConfigSection):
    """A gait that spares one leg. Its lists leave that leg out, and follow `body.legs`."""

    steps_per_cycle: Annotated[Count, Field(ge=2, le=8)] = Field(
        description="The number of steps in which each working leg swings once."
    )
    forward_m: Stride = Field(description="The longest stride forward in one step, in m.")
    backward_m: Stride = Field(description="The longest stride backward, in m.")
    left_m: Annotated[Number, Field(ge=0, le=10)] = Field(
        description="The longest stride sideways, in m."
    )
    turn_rad: Annotated[Number, Field(ge=0, le=1.5)] = Field(
        description="The largest turn in one step, in rad."
    )
    lift_m: Stride = Field(description="How high a swinging foot is lifted, in m.")
    duty: Annotated[Number, Field(ge=0.5, le=0.9)] = Field(
        description="The share of a cycle for which a foot is down."
    )
    raise_m: Annotated[Number, Field(ge=0, le=10)] = Field(
        description="How much higher than standing the torso is, in m. The spared leg keeps its "
        "standing pose, so this lifts it off the floor."
    )
    phases: tuple[Annotated[Number, Field(ge=0, le=1)], ...] = Field(
        description="When each foot lifts off, as a share of the cycle."
    )
    shifts_m: tuple[tuple[Shift, Shift], ...] = Field(
        description="How far each foot's stance is from standing: forward and to the left, in m."
    )


class StepsConfig(ConfigSection):
    """Steps as actions, for a robot that follows commands. `robomdp tune` writes this section.

    In a step one of the two `actions.groups` swings through the air while the other pushes. A
    stride is how far the body would move in one step with ideal servos.
    """

    forward_m: Stride = Field(description="The longest stride forward or backward, in m.")
    left_m: Annotated[Number, Field(ge=0, le=10)] = Field(
        description="The longest stride sideways, in m. With 0 there are no sideways steps."
    )
    turn_rad: Annotated[Number, Field(ge=0, le=1.5)] = Field(
        description="The largest turn in one step, in rad. With 0 there are no turning steps."
    )
    lift_m: Stride = Field(description="How high a swinging foot is lifted, in m.")
    duty: Annotated[Number, Field(ge=0.5, le=0.9)] = Field(
        description="The duty factor: the share of a cycle of two steps for which a foot is down."
    )
    levels: Annotated[Count, Field(le=MAX_LEVELS)] = Field(
        default=4, description="The number of stride lengths in each direction."
    )
    fault_gaits: dict[str, FaultGait] = Field(
        default={},
        description="For each leg, the gait for when it has failed. `robomdp tune --faults` writes "
        "them, and `robomdp learn` then makes a policy that notices faults.",
    )

    @model_serializer(mode="wrap")
    def _without_empty_gaits(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Older logs and servers lack the key, and must compare equal."""
        return {key: value for key, value in dump(self).items() if value != {}}

    @property
    def longest_strides(self) -> tuple[float, float, float]:
        """m forward, m to the left and rad to the left."""
        return self.forward_m, self.left_m, self.turn_rad
