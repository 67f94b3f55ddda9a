"""`simulation.faults` on both engines, with rigid servos and with the motor model."""

from contextlib import closing

import numpy as np
import pytest

import robomdp
from firmware_sim.physics import Physics
from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engines import open_simulator

every_physics = pytest.mark.parametrize(
    ("engine", "base"), [(e, base) for e in ("mujoco", "pybullet") for base in ("hexapod", "omni")]
)
HIP = 0  # of left_front
KNEE = 1


def with_faults(base, *faults):
    return robomdp.load_config({"extends": base, "simulation": {"faults": list(faults)}})


def raise_leg(engine, config, seeds=(0,), episodes=1, rate_rad_s=0.4):
    """Raise left_front steadily for 1 s. Returns the last episode's ground truth."""
    body = Body(config.body)
    targets_rad = np.tile(body.stand_rad, (len(seeds), 50, 1))
    targets_rad[..., KNEE] += rate_rad_s * np.arange(1, 51) / 50
    with closing(open_simulator(engine, config, body, len(seeds))) as simulator:
        for _ in range(episodes):
            simulator.reset(np.array(seeds), np.ones(len(seeds), bool))
            truth = simulator.drive(targets_rad)
    return truth


@every_physics
def test_a_leg_locks_at_its_time_and_is_repaired_by_a_reset(engine, base):
    fault = {"leg": "left_front", "kind": "locked", "at_s": 0.5}
    sound = raise_leg(engine, with_faults(base)).angles_rad[0, :, KNEE]
    locked = raise_leg(engine, with_faults(base, fault), episodes=2).angles_rad[0, :, KNEE]
    assert locked[:25] == pytest.approx(sound[:25], abs=1e-9)
    assert locked[30:] == pytest.approx(sound[24], abs=0.02)
    assert sound[-1] > locked[-1] + 0.15


@every_physics
@pytest.mark.parametrize("fault", [{"kind": "limp"}, {"kind": "weak", "share": 0.001}])
def test_a_limp_or_very_weak_leg_drops_to_the_floor(engine, base, fault):
    config = with_faults(base, {"leg": "left_front", "at_s": 0.4, **fault})
    forces_n = raise_leg(engine, config).foot_forces_n[0, :, 0]
    assert forces_n[19] == 0
    assert forces_n[-10:].mean() > 0


@every_physics
def test_with_every_leg_short_the_torso_sinks_by_the_lost_length(engine, base):
    legs = robomdp.load_config(base).body.legs
    config = with_faults(
        base, *({"leg": leg, "kind": "short", "share": 0.8, "at_s": 0.3} for leg in legs)
    )
    heights_m = raise_leg(engine, config, episodes=2, rate_rad_s=0).pose[0, :, 2]
    _, knee_rad, ankle_rad = legs["left_middle"].stand_rad
    lost_m = 0.2 * 0.1 * np.cos(knee_rad + ankle_rad)
    assert heights_m[14] - heights_m[-1] == pytest.approx(lost_m, abs=0.001)


def test_each_robot_of_a_batch_draws_its_own_time():
    config = with_faults("omni", {"leg": "left_front", "kind": "locked", "at_s": [0.1, 0.9]})
    together = raise_leg("mujoco", config, seeds=(0, 1, 2)).angles_rad[:, -1, KNEE]
    alone = raise_leg("mujoco", config, seeds=(2,)).angles_rad[0, -1, KNEE]
    assert np.ptp(together) > 0.02
    assert together[2] == pytest.approx(alone, abs=1e-9)


def test_a_virtual_robots_fault_waits_for_power_and_its_jammed_servo_strains():
    config = with_faults("feetech", {"leg": "left_front", "kind": "locked", "at_s": 0.3})
    physics = Physics(config, Body(config.body), seed=0)

    def hip_after(goal_rad, seconds):
        physics.goals_rad[HIP] = goal_rad
        for _ in range(round(seconds / physics.step_s)):
            physics.advance()
        return physics.true_angles_rad[HIP]

    hip_after(0, 0.4)
    physics.powered[:] = True
    assert hip_after(0.2, 0.3) == pytest.approx(0.2, abs=0.04)
    assert hip_after(-0.3, 0.4) == pytest.approx(0.2, abs=0.04)
    assert physics.loads[HIP] < -0.9


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"leg": "left_frnt", "kind": "limp"}, "Did you mean 'left_front'"),
        ({"leg": "left_front", "kind": "broken"}, "'limp', 'locked', 'weak' or 'short'"),
        ({"leg": "left_front", "kind": "limp", "share": 0.5}, "takes no share"),
        ({"leg": "left_front", "kind": "limp", "at_s": -1}, "at least 0"),
        ({"leg": "left_front"}, "kind is missing"),
    ],
)
def test_a_bad_fault_is_refused(fault, message):
    with pytest.raises(ConfigError, match=message):
        with_faults("omni", fault)
