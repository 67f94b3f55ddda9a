import importlib.util
from contextlib import closing

import numpy as np
import pytest

from robomdp.config import load_config
from robomdp.learning.tuning.constraints import Constraint, Constraints, violated
from robomdp.learning.tuning.manoeuvres import FORWARD, SIDEWAYS, TURNING
from robomdp.learning.tuning.simulation import Walk, WalkSimulator, servo_speeds
from robomdp.learning.tuning.space import Coordinates, GaitSpace
from robomdp.learning.tuning.trials import GaitTrial, Trials, on_level_floor
from robomdp.learning.tuning.tuner import Tuner
from robomdp.learning.tuning.verification import Verifier
from robomdp.robots.body.kinematics import Body
from robomdp.task.gaits import tripod_halves

COARSE = {"forward_m": 0.04, "left_m": 0, "turn_rad": 0, "lift_m": 0.02, "duty": 0.6, "levels": 1}
ENGINE = "mujoco" if importlib.util.find_spec("mujoco") else "pybullet"
CONFIG = on_level_floor(load_config({"steps": COARSE}))
BODY = Body(CONFIG.body)
SPACE = GaitSpace(CONFIG, BODY)
CONSTRAINTS = Constraints(CONFIG, BODY)


@pytest.fixture
def trial():
    with closing(WalkSimulator(ENGINE, CONFIG, BODY)) as simulator:
        yield GaitTrial(simulator, [0])


def test_a_ramp_asks_its_own_slope_of_a_servo_and_a_jump_the_first_move_of_the_lag():
    servos = CONFIG.servo.per_joint(BODY.joint_names)
    ramp = np.arange(50)[None, :, None] * np.full(18, 3 * 0.02)
    assert servo_speeds(servos, 0.02, ramp)[0, -1] == pytest.approx(3 / 6)
    jump = 0.1 * (ramp > 0)
    assert servo_speeds(servos, 0.02, jump).max() == pytest.approx(
        0.1 * (1 - np.exp(-2 / 3)) / 0.12
    )


def test_a_slow_gait_measures_as_its_geometry_says(trial):
    gait = SPACE.gait(Coordinates(duration=6)).with_steps(
        forward_m=0.05, left_m=0.03, turn_rad=0.2, lift_m=0.02, duty=0.65
    )
    assert gait.step_s == pytest.approx(0.4)
    measures = trial.measure(gait, [FORWARD, SIDEWAYS, TURNING])
    assert measures[FORWARD].forward_m_s == pytest.approx(0.05 / 0.4, rel=0.1)
    assert measures[SIDEWAYS].left_m_s == pytest.approx(0.03 / 0.4, rel=0.1)
    assert measures[TURNING].turn_rad_s == pytest.approx(0.2 / 0.4, rel=0.1)
    assert measures[FORWARD].lift_m == pytest.approx(0.02, rel=0.2)
    assert measures[FORWARD].supported > 0.98


def test_the_torque_on_a_tripod_is_half_the_weight_on_the_femur_of_its_middle_leg(trial):
    raised = BODY.stand_feet_m + np.outer(tripod_halves(BODY.stand_feet_m), (0, 0, 0.02))
    walk = Walk(BODY.stand_rad, np.tile(BODY.reach(raised), (150, 1)), cycle_ticks=75)
    _, corner_m, _ = BODY.stand_feet_m[0]
    middle_share = corner_m / (corner_m + 0.19)
    (measures,) = trial.simulator.measure([walk], [0])
    assert measures.torque == pytest.approx(middle_share * 1.96 * 9.81 * 0.07 / 2, rel=0.08)


@pytest.mark.parametrize(
    ("change", "broken"),
    [({"lift_m": 0.004}, Constraint.LIFT), ({"forward_m": 0.12}, Constraint.SERVO_SPEED)],
)
def test_a_shuffle_and_a_rush_fail_their_trials(trial, change, broken):
    gait = SPACE.gait(Coordinates(duration=1)).with_steps(**change)
    margins = Verifier(CONSTRAINTS, [trial]).margins(gait, [FORWARD])
    assert broken in {margin.constraint for margin in violated(margins)}


def test_a_stance_keeps_the_two_sides_alike_and_the_feet_level():
    feet = SPACE.stance(Coordinates(height=-1, spread=1, end_spread=-1, splay=1)).stand_feet_m
    np.testing.assert_allclose(feet[:3] * (1, -1, 1), feet[3:], atol=5e-5)
    np.testing.assert_allclose(feet[:, 2], -0.1 * np.exp(-0.4), atol=5e-5)


@pytest.mark.slow
def test_a_gait_that_fails_in_another_simulator_is_backed_off_until_it_passes(trial):
    slow_servos = CONFIG.servo.model_copy(update={"max_speed_rad_s": 5.0})
    other_config = CONFIG.model_copy(update={"servo": slow_servos})
    with closing(WalkSimulator(ENGINE, other_config, BODY)) as simulator:
        other = Verifier(CONSTRAINTS, [GaitTrial(simulator, [0])])
        assert violated(other.margins(SPACE.gait(Coordinates(duration=1))))
        trials = Trials(randomized=[trial], nominal=[trial, *other.trials])
        tuner = Tuner(SPACE, CONSTRAINTS, trials, np.random.default_rng(0), lambda *_: None)
        assert not violated(other.margins(tuner.run(budget=12, is_short=True)))
