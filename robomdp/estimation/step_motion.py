"""How far each step moves a body, as `learn` estimates it on a tuned config."""

from dataclasses import dataclass

import numpy as np

from robomdp.display import Displayable


@dataclass(frozen=True, repr=False)
class StepMotion(Displayable):
    """The body's mean velocity during each step: m/s forward, m/s left and rad/s left.

    It is estimated for the pairs in which the groups of legs take turns. Any other pair has the
    velocity that ideal servos would give.

    Attributes:
        velocities: `[s, a, 3]`: the true one, if the model was learned in simulation.
        sensed_velocities: The same as the robot senses it, which may be by leg odometry.
        angle_weights: `[joint, 3]`: what a joint's change of angle, in rad, tells about the
            velocity of a step in which the second group swings. For the first, it is the opposite.
        angle_offsets: `[s, a, 3]`: the expected value of that weighted sum.

    Example:
        >>> learned = robomdp.learn("motion", 50, robot="mujoco", config="omni", trial_steps=0)
        >>> learned.model.motion.velocities.shape
        (289, 289, 3)
    """

    velocities: np.ndarray
    sensed_velocities: np.ndarray
    angle_weights: np.ndarray
    angle_offsets: np.ndarray

    def overview(self) -> dict[str, object]:
        """The number of actions and the fastest step, as they are printed."""
        return {
            "Actions": len(self.velocities),
            "Fastest step": f"{self.velocities[..., 0].max():.3f} m/s forward",
        }
