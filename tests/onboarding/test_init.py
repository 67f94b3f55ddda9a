import json
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import robomdp
from benchmarks.bodies import ANT, BENT, BODIES, Walker, mirrored
from robomdp.cli.app import app
from robomdp.errors import ConfigError, FileError
from robomdp.robots.hardware.setup.chica_file import read_chica_file
from robomdp.robots.hardware.setup.chica_import import imported_joints
from robomdp.task.task import Task
from tests.boards import hurry, settings
from tests.onboarding.scrambling import scrambled
from tests.robots.hardware.chica_files import written


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["CAD export: mm, y up, placeholders", "two joints a leg", "dog"],
)
def test_a_scrambled_body_walks_on_every_engine_about_as_fast_as_its_feet_move(name, tmp_path):
    text = scrambled(BODIES[name].urdf(), seed=1)
    urdf = tmp_path / "robot.urdf"
    urdf.write_text(text, "utf-8")
    result = robomdp.init(urdf, out=tmp_path / "robot.toml", tune=False)
    assert result.trials
    assert result.walks
    assert all(0.6 < trial.speed_m_s / trial.ideal_m_s < 1.2 for trial in result.trials)
    assert urdf.read_text("utf-8") == text
    assert "tripod" in Task(robomdp.load_config(result.config)).actions.gaits


def test_strides_grow_with_length_and_feet_stiffen_with_weight(quick_init):
    small = robomdp.load_config(quick_init(replace(ANT, metre=2, mass_kg=20).urdf())[0].config)
    large = robomdp.load_config(quick_init(replace(ANT, metre=4, mass_kg=160).urdf())[0].config)
    strides = [config.actions.positions["front_up"].forward_m for config in (small, large)]
    ratios = [
        strides[1] / strides[0],
        large.grid.edges["a_lift"][0] / small.grid.edges["a_lift"][0],
        large.simulation.foot_stiffness_n_m / small.simulation.foot_stiffness_n_m,
        large.servo.max_torque_nm / small.servo.max_torque_nm,
    ]
    assert ratios == pytest.approx([2, 2, 4, 16], rel=0.08)


@pytest.mark.slow
def test_feet_that_stand_close_together_do_not_step_into_each_other(quick_init):
    crowded = Walker(mirrored((0.05, 0.05, 90), (0, 0.05, 90), (-0.05, 0.05, 90)), BENT)
    config = robomdp.load_config(quick_init(crowded.urdf())[0].config)
    assert 0.01 < config.actions.positions["front_down"].forward_m < 0.02


def test_a_chica_file_gives_a_config_that_its_calibration_fits(quick_init, tmp_path):
    file = written(tmp_path, "FEMUR_LEN 80", "FEMUR_LEN 95")
    file.write_text(file.read_text().replace("6.4 6 3", "7 6.6 3").replace("TS_L1", "# TS_L1"))
    result, body = quick_init(file)
    config = robomdp.load_config(result.config)
    assert (config.hardware.driver, config.hardware.min_voltage_v) == ("chica", 6.6)
    assert config.sensing.contacts == "estimated"
    assert body.stand_rad[:3] == pytest.approx(np.radians([0, 35, -22]), abs=1e-3)
    assert len(imported_joints(read_chica_file(file), body)) == 18


def test_a_chica_file_gives_bus_servos_its_body_but_no_pulses_or_cut_offs(quick_init, tmp_path):
    result, _ = quick_init(written(tmp_path), hardware="dynamixel-x")
    assert result.chica_file is None
    assert robomdp.load_config(result.config).hardware.min_voltage_v == 9


@pytest.mark.slow
def test_hardware_brings_its_servos_and_says_when_they_are_too_weak(quick_init):
    result, _ = quick_init(ANT.urdf(), hardware="dynamixel-ax")
    config = robomdp.load_config(result.config)
    bundled = robomdp.load_config("dynamixel-ax")
    assert (config.servo, config.sensing) == (bundled.servo, bundled.sensing)
    assert not result.warnings
    assert (
        "cannot carry" in quick_init(ANT.urdf(), hardware="dynamixel-ax", mass_kg=9)[0].warnings[0]
    )
    with pytest.raises(ConfigError, match="32 joints"):
        quick_init(BODIES["spider: eight legs of four joints"].urdf(), hardware="servo2040")
    with pytest.raises(ConfigError, match="Did you mean 'feetech'"):
        quick_init(ANT.urdf(), hardware="fetech")


def test_the_config_explains_itself_and_repeats_nothing_that_it_inherits(quick_init):
    result, _ = quick_init(robomdp.load_config().body.urdf.read_text())
    text = result.config.read_text()
    assert f"# - {result.assumptions[0]}\n" in text
    assert "[actions.groups]\n# The legs of a group" in text
    assert tomllib.loads(text).keys() == {"version", "extends", "body", "servo", "actions"}


def test_the_result_prints_its_files_trials_and_assumptions(quick_init):
    result, _ = quick_init(ANT.urdf())
    assert "not tried" in repr(result)
    trials = (
        robomdp.WalkTrial("mujoco", stands=True, fell=False, speed_m_s=0.1, ideal_m_s=0.15),
        robomdp.WalkTrial("pybullet", stands=True, fell=True, speed_m_s=0.1, ideal_m_s=0.15),
    )
    result = replace(result, trials=trials)
    assert isinstance(result, robomdp.InitResult)
    assert not result.walks
    for text in (repr(result), result._repr_html_()):
        assert "robot.mended.urdf" in text
        assert "goes forward at 0.100 m/s" in text
        assert "DOES NOT WALK: it falls" in text
        assert "Forward is +y" in text


def test_hardware_alone_gives_the_bundled_body(quick_init):
    result, _ = quick_init(None, hardware="feetech")
    assert robomdp.load_config(result.config) == robomdp.load_config("feetech")


@pytest.mark.parametrize("name", ["robot.toml", "robot.mended.urdf"])
def test_no_file_is_replaced_without_force(name, tmp_path):
    urdf = tmp_path / "robot.urdf"
    urdf.write_text(ANT.urdf())
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileError, match="--force"):
        robomdp.init(urdf, out=tmp_path / "robot.toml")
    assert {path.name for path in tmp_path.iterdir()} == {"robot.urdf", name}
    assert (tmp_path / name).read_text() == "mine"


def test_a_seed_out_of_range_is_refused(quick_init):
    with pytest.raises(ConfigError, match="The seed is"):
        quick_init(None, seed=2**64)


def test_the_input_is_not_replaced_even_by_force(tmp_path):
    urdf = tmp_path / "robot.mended.urdf"
    urdf.write_text(ANT.urdf())
    with pytest.raises(FileError, match="is the input"):
        robomdp.init(urdf, out=tmp_path / "robot.toml", force=True)


MEASUREMENTS = (
    "--links",
    "0.04,0.06,0.09",
    "--hip",
    "0.1,0.05",
    "--hip",
    "0,0.06",
    "--hip",
    "-0.1,0.05",
)


@pytest.mark.slow
def test_measurements_give_a_config_that_walks_on_the_virtual_robot(command, tmp_path, monkeypatch):
    hurry(monkeypatch, settling=True)
    options = ("--hardware", "servo2040", "--no-tune", "--out", "my.toml", "--json")
    done = command("init", *MEASUREMENTS, *options)
    result = json.loads(done.stdout)
    assert (result["walks"], result["joints"], result["urdf"]) == (True, 18, "my.urdf")
    patient = settings() | {"extends": str(tmp_path / "my.toml")}
    assert robomdp.run("tripod", robot="virtual", config=patient, steps=4).speed > 0.02


@pytest.mark.slow
def test_a_body_too_heavy_to_walk_exits_with_status_1(tmp_path):
    line = ["init", *MEASUREMENTS, "--hardware", "feetech", "--mass", "60", "--no-tune", "--out"]
    done = CliRunner().invoke(app, [*line, str(tmp_path / "my.toml")], catch_exceptions=False)
    assert done.exit_code == 1
    assert "DOES NOT" in done.stdout
    assert "cannot carry" in done.stdout
