import numpy as np
import pytest

from robomdp.config import load_config
from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.calibration import load_calibration
from robomdp.robots.hardware.setup import chica_import
from robomdp.robots.hardware.setup.chica_file import read_chica_file
from robomdp.robots.hardware.setup.chica_import import import_calibration, imported_joints
from robomdp.robots.hardware.wiring import Wiring
from tests.boards import eventually, settings
from tests.robots.hardware.chica_files import written

BODY = Body(load_config("chica").body)


def test_joints_get_the_pulses_that_the_chica_app_gives_them(tmp_path):
    """The app counts the ankle as the angle between femur and tibia, and negates the right side."""
    joints = imported_joints(read_chica_file(written(tmp_path)), BODY)
    for leg, side, first_pin in (("left_front", 1, 15), ("right_middle", -1, 6)):
        cases = [("hip", 10, -10), ("knee", 50, 50 - 35), ("ankle", -30, 68 - 60)]
        for pin, (name, joint_deg, servo_deg) in enumerate(cases, first_pin):
            joint = joints[f"{leg}_{name}"]
            expected_us = np.interp(side * servo_deg, [-45, 45], [2000 + 2 * pin, 1000])
            pulse_us = joint.zero + joint.counts_per_rad * np.radians(joint_deg)
            assert (joint.channel, pulse_us) == (pin + 1, pytest.approx(expected_us, abs=0.1))


@pytest.mark.parametrize(
    ("config", "old", "new", "message"),
    [
        ("feetech", "", "", "holds pulses for a Servo 2040"),
        ("servo2040", "", "", "body is not the one"),
        ("chica", "FEMUR_LEN 80", "FEMUR_LEN 60", "put a foot 16 mm elsewhere"),
        ("chica", "2 6.4 6 3", "2 7 6.8 3", "min_voltage_v is 6, .* cuts off at 6.8"),
        ("chica", "2 8 10 3", "2 5 7 3", "max_current_a is 10, .* cuts off at 7"),
    ],
)
def test_a_config_that_contradicts_the_file_is_refused_before_the_port_is_opened(
    tmp_path, config, old, new, message
):
    with pytest.raises(ConfigError, match=message):
        import_calibration(
            "no port", load_config(config), written(tmp_path, old, new), input, print
        )


@pytest.mark.slow
def test_only_joints_that_the_owner_confirms_are_calibrated(board, device, tmp_path, monkeypatch):
    monkeypatch.setattr("robomdp.robots.hardware.setup.jog._SPEED_SHARE", 100)
    monkeypatch.setattr(chica_import, "_SHOWN_RAD", 0.1)
    path, source = tmp_path / "calibration.toml", written(tmp_path)
    table = settings(calibration=str(path), driver="robomdp") | {"extends": "chica"}
    config, questions = load_config(table), []

    def careful_owner(question):
        eventually(lambda: board.firmware._pulses == board.firmware._targets)
        assert np.count_nonzero(board.pulses) <= 1
        assert all(1000 <= pulse <= 2034 for pulse in board.pulses if pulse)
        if "left middle" in question:
            raise KeyboardInterrupt
        return "No" if "left front foot just move up" in question else "y"

    with pytest.raises(KeyboardInterrupt):
        import_calibration(board.port, config, source, careful_owner, print)
    assert not any(board.pulses)
    known = load_calibration(path, device)
    assert list(known.joints) == ["left_front_hip", "left_front_ankle"]
    with pytest.raises(ConfigError, match=r"not calibrated \(left_front_knee"):
        Wiring(known, BODY, device, feet=True)

    import_calibration(board.port, config, source, lambda q: questions.append(q) or "y", print)
    assert len(questions) == 1 + 2 * 16
    wiring = Wiring(load_calibration(path, device), BODY, device, feet=True)
    assert wiring.goals(BODY.stand_rad) == {pin + 1: 1500 + pin for pin in range(18)}


@pytest.mark.slow
def test_the_command_saves_each_joint_as_it_is_confirmed(command, tmp_path):
    (tmp_path / "my.toml").write_text(
        'extends = "chica"\n[hardware]\ncalibration = "mine.toml"\nmax_silence_s = 2'
    )
    arguments = ["--robot", "virtual", "--config", "my.toml", "--import", written(tmp_path).name]
    done = command("robot", "calibrate", *arguments, input="\n\ny\n")
    assert "Is the left front femur level?" in done.stderr
    assert "left_front_hip = {channel = 16" in (tmp_path / "mine.virtual.toml").read_text()
