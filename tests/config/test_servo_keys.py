import numpy as np
import pytest

import robomdp
from robomdp.config import load_config
from robomdp.errors import ConfigError
from robomdp.task.task import Task

JOINTS = ["left_hip", "left_knee", "right_knee", "foot[0]"]


def test_later_tables_override_earlier_ones_key_by_key():
    joints = {
        "*_knee": {"max_torque_nm": 3, "lag_s": 0.05},
        "left_*": {"max_torque_nm": 4},
        "foot[0]": {"max_acceleration_rad_s2": 9},
    }
    servos = load_config({"servo": {"joints": joints}}).servo.per_joint(JOINTS)
    assert servos.max_torque_nm.tolist() == [4, 4, 3, 2]
    assert servos.lag_s.tolist() == [0.03, 0.05, 0.05, 0.03]
    assert servos.max_acceleration_rad_s2.tolist() == [np.inf, np.inf, np.inf, 9]


def test_a_table_that_matches_no_joint_is_refused():
    table = {"servo": {"joints": {"left_front_kne": {"lag_s": 0.1}}}}
    with pytest.raises(ConfigError, match="Did you mean 'left_front_knee'"):
        robomdp.run("tripod", config=table, steps=1)
    with pytest.raises(ConfigError, match="servo.joints"):
        Task(load_config(table))  # so on hardware too


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"servo": {"backlash_rad": 0.01}}, "backlash_rad = 0.01 needs the motor model"),
        ({"servo": {"joints": {"*": {"stiffness_nm_rad": 5}}}}, "for all joints"),
        ({"servo": {"joints": {"*": {"lag": 5}}}}, "Did you mean 'lag_s'"),
        ({"simulation": {"weak_legs": {"left": 0.5}}}, "weak_legs: Unknown leg 'left'"),
        ({"simulation": {"push_force_n": 1, "push_duration_s": 3}}, "Lengthen the interval"),
    ],
)
def test_keys_that_could_not_take_effect_are_refused(table, message):
    with pytest.raises(ConfigError, match=message):
        load_config(table)


def test_optional_keys_are_stored_only_when_they_are_set():
    portable = load_config().portable()
    assert len(portable["servo"]) == 4
    assert list(portable["simulation"])[-1] == "disabled_legs"
    joints = {"*_knee": {"lag_s": 0.05}}
    assert load_config({"servo": {"joints": joints}}).portable()["servo"]["joints"] == joints
