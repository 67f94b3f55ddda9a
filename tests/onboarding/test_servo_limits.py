import re
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robomdp
from robomdp.files import configs_folder

HEXAPOD = (configs_folder() / "hexapod.urdf").read_text()
LIMITS = re.compile(r'effort="[^"]*" velocity="[^"]*"')


def with_limits(limits):
    """The bundled body, with these (effort, velocity) repeated over its 18 joints."""
    pairs = iter(limits * (18 // len(limits)))
    return LIMITS.sub(lambda _: 'effort="{}" velocity="{}"'.format(*next(pairs)), HEXAPOD)


def servos_of(result, body):
    return robomdp.load_config(result.config).servo.per_joint(body.joint_names)


def test_each_joint_keeps_its_own_speed_and_torque(quick_init):
    result, body = quick_init(with_limits([(20, 3.142), (38, 1.571), (20, 3.142)]), mass_kg=20)
    servos = servos_of(result, body)
    assert servos.max_torque_nm.tolist() == [20, 38, 20] * 6
    assert servos.max_speed_rad_s.tolist() == [3.142, 1.571, 3.142] * 6
    assert np.isfinite(servos.stiffness_nm_rad).all()
    assert list(tomllib.loads(result.config.read_text())["servo"]["joints"]) == ["*knee*"]
    assert not any("limit of" in line for line in result.assumptions)


@pytest.mark.slow
@settings(max_examples=5)
@given(st.lists(st.sampled_from([(1.5, 6.2), (2.94, 4.7), (1.5, 2)]), min_size=18, max_size=18))
def test_limits_in_any_arrangement_reach_their_own_joints(quick_init, limits):
    servos = servos_of(*quick_init(with_limits(limits)))
    assert list(zip(servos.max_torque_nm, servos.max_speed_rad_s, strict=True)) == limits


@pytest.mark.parametrize("limits", [(0, 0), (1, 1), (100, 100), (1000, 999), ("inf", "inf")])
def test_placeholders_are_replaced_and_reported(quick_init, limits):
    result, body = quick_init(with_limits([limits]))
    servos = servos_of(result, body)
    assert servos.max_torque_nm == pytest.approx(2, rel=0.05)
    assert servos.max_speed_rad_s == pytest.approx(6)
    assert sum("limit of every joint" in line for line in result.assumptions) == 2


def test_a_placeholder_on_some_joints_leaves_the_others_their_figures(quick_init):
    result, body = quick_init(with_limits([(1000, 4), (1.4, 5), (1.2, 0)]))
    servos = servos_of(result, body)
    assert servos.max_torque_nm[:3] == pytest.approx([2, 1.4, 1.2], rel=0.05)
    assert servos.max_speed_rad_s[:3].tolist() == [4, 5, 6]
    assert any("left_front_hip" in line and "(1000)" in line for line in result.assumptions)


def test_a_round_torque_is_kept_on_a_body_that_it_suits(quick_init):
    servos = servos_of(*quick_init(with_limits([(100, 5)]), mass_kg=40))
    assert servos.max_torque_nm == pytest.approx(100)


@pytest.mark.parametrize(
    ("limits", "warning"),
    [((2, 0.524), "slow for a servo"), ((30, 7), "is typical"), ((0.3, 6), "cannot carry")],
)
def test_unusual_figures_are_kept_with_a_warning(quick_init, limits, warning):
    result, body = quick_init(with_limits([limits]))
    servos = servos_of(result, body)
    assert (servos.max_torque_nm[0], servos.max_speed_rad_s[0]) == limits
    assert warning in result.warnings[0]


def test_slow_servos_get_time_for_their_steps(quick_init):
    config = robomdp.load_config(quick_init(with_limits([(2, 0.524)]))[0].config)
    # A middle foot, 0.12 m from its hip, goes from 0.03 m behind to 0.03 m ahead.
    assert config.timing.step_s > 2 * np.arctan(0.03 / 0.12) / 0.524


def test_hardware_overrules_the_file_and_says_so(quick_init):
    result, _ = quick_init(with_limits([(1.2, 5.4)]), hardware="feetech")
    assert robomdp.load_config(result.config).servo == robomdp.load_config("feetech").servo
    (warning,) = result.warnings
    assert "not the file's 1.2 N m." in warning
