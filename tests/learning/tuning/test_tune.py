import importlib.util
import json
import re
import shutil
import tomllib

import numpy as np
import pytest

import robomdp
from robomdp.config import load_config
from robomdp.errors import ConfigError, FileError
from robomdp.files import configs_folder
from robomdp.learning.tuning import tuner
from robomdp.learning.tuning.tune import DEFAULT_BUDGET, find_gait
from robomdp.robots.body.clearance import Clearance
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.calibration import nominal_calibration, read_calibration
from robomdp.robots.hardware.driver import Device
from robomdp.robots.hardware.wiring import Wiring
from robomdp.robots.sim.engines import ENGINES, open_simulator
from robomdp.task.task import Task

# With one length of stride there are few moves to check.
COARSE = {"forward_m": 0.04, "left_m": 0, "turn_rad": 0, "lift_m": 0.02, "duty": 0.6, "levels": 1}


@pytest.fixture
def one_engine(monkeypatch):
    find_spec = importlib.util.find_spec
    hidden = "pybullet" if find_spec("mujoco") else None
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: name != hidden and find_spec(name)
    )


def play(config, engine, actions, seed):
    """The readings of these actions, as the task sends them."""
    task = Task(config)
    targets = task.actions.targets(np.array([0, *actions[:-1]]), np.array(actions))
    robot = open_simulator(engine, config, task.body)
    robot.reset(np.array([seed]), np.array([True]))
    readings = robot.move(np.concatenate(targets)[None])
    robot.close()
    return readings


@pytest.mark.slow
def test_the_command_writes_a_config_that_walks_as_fast_as_it_says(command, tmp_path):
    done = command("tune", "--out", "out/tuned.toml", "--budget", 24, "--json", check=True)
    result = json.loads(done.stdout)
    assert "Tuning" in done.stderr
    assert result["speed_m_s"] > 1.3 * result["untuned_m_s"]
    assert result["turn_rad_s"] <= 2.5
    for engine, speed in result["engine_speeds_m_s"].items():
        walk = robomdp.run(
            "tripod", robot=engine, config=tmp_path / result["config"], steps=40, seed=5
        )
        assert walk.speed == pytest.approx(speed, rel=0.06)
        assert walk.supported > 0.95


@pytest.mark.parametrize("engine", list(filter(importlib.util.find_spec, ENGINES)))
def test_omni_is_fast_supported_and_clear(engine):
    config = load_config("omni")
    task = Task(config)
    forward = play(config, engine, task.actions.gaits["tripod"] * 10, seed=1)
    cycle_ticks = 2 * config.timing.ticks_per_step
    travel = forward["true_pose"][0, -1, :2] - forward["true_pose"][0, cycle_ticks - 1, :2]
    assert np.linalg.norm(travel) / (18 * config.timing.step_s) > 0.45
    any_actions = np.random.default_rng(0).integers(len(task.actions.names), size=30)
    for readings in (forward, play(config, engine, any_actions.tolist(), seed=2)):
        assert (readings["contacts"].sum(axis=-1) >= 3).mean() >= 0.95
        assert Clearance(task.body).smallest(readings["true_angles"]).distance_m > 0


@pytest.mark.slow
@pytest.mark.usefixtures("one_engine")
def test_a_seed_repeats_the_result_with_one_engine():
    config = load_config({"steps": COARSE})
    amounts = []
    first = find_gait(config, 14, 3, lambda amount, note: amounts.append(amount))
    assert first == find_gait(config, 14, 3)
    assert len(first.engine_speeds_m_s) == 1
    assert sum(amounts) == 14


@pytest.mark.slow
@pytest.mark.usefixtures("one_engine")
def test_hardware_keeps_its_sensing_calibration_rest_and_timing(tmp_path):
    source = tmp_path / "robot" / "my.toml"
    source.parent.mkdir()
    shutil.copy(configs_folder() / "hexapod.urdf", source.parent / "my.urdf")
    source.write_text(
        'extends = "dynamixel-ax"\n[body]\nurdf = "my.urdf"\n[hardware]\ncalibration = "cal.toml"\n'
    )
    before = load_config(source)
    device = Device("bus", "A1", tuple(range(18)), (0, 1023), 0, False)
    calibration = nominal_calibration(Body(before.body), device, 195.4)
    narrow = {
        name: joint.model_copy(update={"limits_rad": (-0.7, 0.7)})
        for name, joint in calibration.joints.items()
    }
    calibration.model_copy(update={"joints": narrow}).save(source.parent / "cal.toml")

    robomdp.tune(source, out=tmp_path / "tuned" / "fast.toml", budget=24)
    moved = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-moved"))
    after = load_config(moved / "tuned" / "fast.toml")
    assert after.body.urdf.resolve() == (moved / "robot" / "my.urdf").resolve()
    assert (after.sensing, after.servo) == (before.sensing, before.servo)
    assert after.timing.ticks_per_step % after.timing.ticks_per_reading == 0

    task = Task(after)
    assert np.abs(task.body.stand_rad).max() > 0.05
    wiring = Wiring(read_calibration(after.hardware.calibration), task.body, device, feet=False)
    counts = list(wiring.goals(task.body.stand_rad).values())
    np.testing.assert_allclose(counts, 511.5 + 195.4 * task.body.stand_rad, atol=0.51)
    pairs = np.random.default_rng(0).integers(len(task.actions.names), size=(2, 100))
    assert np.abs(task.actions.targets(*pairs)).max() < 0.7
    rest_m = (1 - after.hardware.crouch) * -task.body.stand_feet_m[:, 2].mean()
    assert rest_m == pytest.approx((1 - 0.85) * 0.1, abs=1e-4)


@pytest.mark.slow
@pytest.mark.usefixtures("one_engine")
def test_tuning_a_tuned_file_again_keeps_its_other_keys_and_mends_its_steps(tmp_path):
    file = tmp_path / "tuned.toml"
    steps = "\n".join(f"{key} = {value}" for key, value in (COARSE | {"forward_m": 1}).items())
    file.write_text(f"[servo]\nlag_s = 0.02  # measured\n\n[steps]\n{steps}\n")
    result = robomdp.tune(file, out=file, budget=12, force=True)
    assert result.untuned_m_s is None
    assert "lag_s = 0.02  # measured" in file.read_text()
    assert "extends" not in tomllib.loads(file.read_text())
    assert Task(load_config(file)).config.steps.forward_m == result.tables["steps"]["forward_m"]


@pytest.mark.slow
@pytest.mark.usefixtures("one_engine")
def test_a_dict_with_other_groups_becomes_a_file_with_two(tmp_path):
    source = {"extends": "pairs", "servo": {"lag_s": 0.02}, "reward": {"slip": -0.5}}
    robomdp.tune(source, out=tmp_path / "tuned.toml", budget=12)
    tuned = load_config(tmp_path / "tuned.toml")
    assert set(tuned.actions.groups["a"]) == {"left_front", "right_middle", "left_rear"}
    assert (tuned.servo.lag_s, tuned.reward.weights["slip"]) == (0.02, -0.5)
    assert Task(tuned).reward.follows_command


@pytest.mark.slow
@pytest.mark.usefixtures("one_engine")
def test_legs_with_two_joints_get_no_sideways_steps(tmp_path):
    text = (configs_folder() / "hexapod.urdf").read_text()
    text = text.replace('_ankle" type="revolute"', '_ankle" type="fixed"')
    text = re.sub(r'rpy="0 0 (-?)[\d.]{5,}"', r'rpy="0 0 \g<1>1.570796"', text)
    (tmp_path / "two.urdf").write_text(text)
    legs = load_config().body.model_dump()["legs"]
    legs = {name: leg | {"stand_rad": [0, 0]} for name, leg in legs.items()}
    source = {"body": {"urdf": str(tmp_path / "two.urdf"), "legs": legs}, "steps": COARSE}
    result = robomdp.tune(source, out=tmp_path / "tuned.toml", budget=12)
    assert result.tables["steps"]["left_m"] == 0
    assert robomdp.run("tripod", config=result.config, steps=12, seed=0).speed > 0.05
    with pytest.raises(ConfigError, match="left_front has too few joints.*left_m = 0"):
        Task(load_config(source | {"steps": COARSE | {"left_m": 0.01}}))


@pytest.mark.slow
@pytest.mark.usefixtures("one_engine")
def test_servos_that_cannot_carry_the_body_are_named_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(tuner, "_MAX_ATTEMPTS", 1)
    with pytest.raises(ConfigError, match="No gait.*stall torque.*stronger servos"):
        robomdp.tune({"servo": {"max_torque_nm": 0.7}}, out=tmp_path / "tuned.toml", budget=12)
    assert not list(tmp_path.iterdir())


def test_no_file_is_lost(tmp_path):
    base = tmp_path / "base.toml"
    mine = tmp_path / "mine.toml"
    other = tmp_path / "other.toml"
    texts = {base: "# base\n", mine: 'extends = "base.toml"\n', other: "# other\n"}
    for file, text in texts.items():
        file.write_text(text)
    with pytest.raises(FileError, match="exists.*--force"):
        robomdp.tune(mine, out=other)
    for source, out in ((mine, mine), (mine, base), ({"extends": str(mine)}, base)):
        with pytest.raises(FileError, match="extends.*another name"):
            robomdp.tune(source, out=out, force=True)
    with pytest.raises(FileError, match="Cannot write"):
        robomdp.tune(mine, out=other / "tuned.toml")
    assert {file: file.read_text() for file in tmp_path.iterdir()} == texts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"budget": 3}, "budget is 3.*from 12"),
        ({"budget": 10**6}, "to 100,000"),
        ({"budget": 50.5}, "whole number"),
        ({"seed": -1}, "seed is -1"),
        ({"out": "tuned.txt"}, "TOML file"),
        ({"config": {"reward": {"min_feet_down": 4}}}, "Set it to 3"),
        ({"config": {"simulation": {"disabled_legs": ["left_rear"]}}}, "Tune without it"),
    ],
)
def test_bad_input_is_refused_before_the_search(arguments, message):
    with pytest.raises(ConfigError, match=message):
        robomdp.tune(**{"out": "tuned.toml"} | arguments)


def test_the_command_has_the_default_budget_of_the_function():
    from robomdp.cli.tune import tune

    assert DEFAULT_BUDGET in tune.__defaults__
