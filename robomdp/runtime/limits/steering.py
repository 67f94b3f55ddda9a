"""How long an operator's input keeps a robot walking."""

import math

from robomdp.errors import ConfigError
from robomdp.task.description import Description

AT_REST_WITHIN_S = 1.0  # of the operator's last input
_SETTLING_S = 0.1  # for the servos' lag, and the wait for the next action
_SHORTEST_LIFETIME_S = 0.1  # a held key repeats at least this often
LONGEST_STEP_S = (AT_REST_WITHIN_S - _SETTLING_S - _SHORTEST_LIFETIME_S) / 2
NO_INPUT_S = -math.inf  # the time of the last input, before there has been any


def input_lifetime_s(description: Description) -> float:
    """For how long after an input a walking step may start. Refuses a task that cannot be steered.

    That step and the step to standing must both be over in time.
    """
    if "steps" not in description.header.config:
        raise ConfigError(
            "This config has no [steps] section, so its robot cannot be steered. Make one with "
            "`robomdp tune --config CONFIG --out tuned.toml`, or use the bundled omni."
        )
    if description.steps is None:
        raise ConfigError(
            f"The action set {description.action_set} cannot be steered, since it has no step to "
            "standing. Use feet."
        )
    if description.step_s > LONGEST_STEP_S:
        raise ConfigError(
            f"A step takes {description.step_s:g} s, so a steered robot could not stand within "
            f"{AT_REST_WITHIN_S:g} s. Lower timing.ticks_per_step, to {LONGEST_STEP_S:g} s or less."
        )
    return AT_REST_WITHIN_S - _SETTLING_S - 2 * description.step_s
