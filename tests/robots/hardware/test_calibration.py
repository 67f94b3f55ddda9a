import math
import re

import numpy as np
import pytest

from robomdp.errors import ConfigError, FileError
from robomdp.robots.hardware.calibration import load_calibration
from robomdp.robots.hardware.driver import Reading
from robomdp.robots.hardware.setup.calibration_wizard import calibrate
from robomdp.robots.hardware.wiring import Wiring
from tests.boards import eventually, quick_config


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_any_name_survives_saving(calibration_file, device):
    calibration = load_calibration(calibration_file, device)
    calibration.joints['a "quoted".näme\x7f'] = calibration.joints["left_front_hip"]
    calibration.save(calibration_file)
    assert load_calibration(calibration_file, device) == calibration


def test_a_reversed_joint_and_an_inverted_switch_convert_both_ways(calibration_file, body, device):
    edit(calibration_file, "1500.0, counts_per_rad = 600.0", "1400, counts_per_rad = -500")
    edit(calibration_file, "true", "false")
    wiring = Wiring(load_calibration(calibration_file, device), body, device, feet=True)
    goals = wiring.goals(np.full(18, 0.5))
    assert (goals[1], goals[2]) == (1150, 1800)
    assert (wiring.ranges(body.stand_rad)[1].low, wiring.ranges(body.stand_rad)[1].high) == (
        900,
        1900,
    )
    velocities = dict.fromkeys(goals, -300)
    measured = wiring.measured(Reading((False,) * 6, goals, velocities, loads={1: 0.2, 2: 0.3}))
    np.testing.assert_array_equal(measured["load"], [-0.2, 0.3] + [np.nan] * 16)
    np.testing.assert_allclose(measured["angles"], 0.5)
    assert measured["velocities"][:2].tolist() == [0.6, -0.5]
    assert measured["contacts"].tolist() == [True] + [False] * 5


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        ("channel = 1,", "channel = 2,", ConfigError, "left_front_hip shares channel 2"),
        ("channel = 1,", "channel = 19,", ConfigError, "channel 19, which test board lacks"),
        ("zero = 1500.0", "zero = 700", ConfigError, "from count 100 to 1300"),
        ("counts_per_rad = 600.0", "counts_per_rad = 0", ConfigError, "from count 1500 to 1500"),
        ("[-1.6666666666666667", "[0.2", ConfigError, "keep it from standing"),
        ("switch = 1,", "switch = 2,", ConfigError, "foot left_front has switch 2"),
        ('"abc123"', '"other"', ConfigError, "board other, and this is board abc123"),
        ("left_front_hip", "tail", ConfigError, r"not calibrated \(left_front_hip\)"),
        ("zero = 1500.0", "zero = nan", FileError, "left_front_hip.zero"),
        ("zero = 1500.0", "zero = 1500,5", FileError, "cannot be read as TOML"),
        ("version = 1", "version = 2", FileError, "Upgrade robomdp"),
    ],
)
def test_a_faulty_calibration_is_refused(calibration_file, body, device, old, new, error, message):
    edit(calibration_file, old, new)
    with pytest.raises(error, match=message):
        Wiring(load_calibration(calibration_file, device), body, device, feet=True)


class Owner:
    """Answers by watching a knee that is on channel 2, turns backward and is level at 1611 µs."""

    def __init__(self, board):
        self.board, self.aim, self.typos = board, "", ["left", "90", "nan"]
        self.channels = ["99", "5", "2"]

    def say(self, text):
        self.aim = text if text.startswith("Turn") else self.aim

    def ask(self, question):
        eventually(lambda: self.board.firmware._pulses == self.board.firmware._targets)
        assert np.count_nonzero(self.board.pulses) <= 1
        if "Channel" in question:
            return self.channels.pop(0)
        if "Was it" in question:
            self.seen_us = self.board.pulses[1]
            return "Yes" if self.seen_us else "n"
        if "foot move up" in question:
            return "y" if self.board.pulses[1] < self.seen_us else "n"
        if "Degrees" in question:
            aim_deg = 0 if "zero" in self.aim else 25 if "far up" in self.aim else -15
            miss_deg = round(aim_deg - math.degrees((1611 - self.board.pulses[1]) / 636.6))
            return self.typos.pop() if self.typos else str(miss_deg or "")
        self.board.bits = 0b111110 if "left_front foot" in question else 0b111111
        return ""


@pytest.mark.slow
def test_an_owner_calibrates_a_joint_and_a_foot_and_an_interruption_loses_nothing(
    board, calibration_file, device
):
    config, owner = quick_config(calibration=str(calibration_file)), Owner(board)
    before = load_calibration(calibration_file, device)

    def interrupted_at_the_second_joint(question):
        if "Was it left_front_ankle" in question:
            raise KeyboardInterrupt
        return "" if "left_front_ankle" in question else owner.ask(question)

    redo = ["left_front_knee", "left_front_ankle"]
    with pytest.raises(KeyboardInterrupt):
        calibrate(board.port, config, interrupted_at_the_second_joint, owner.say, redo)
    assert not any(board.pulses)
    calibrate(board.port, config, owner.ask, owner.say, redo=["left_front"])
    after = load_calibration(calibration_file, device)
    knee = after.joints.pop("left_front_knee")
    assert (knee.channel, knee.counts_per_rad) == (2, -636.6)
    assert knee.zero == pytest.approx(1611, abs=6)
    assert np.degrees(knee.limits_rad) == pytest.approx([-15, 25], abs=1)
    assert (after.feet["left_front"].switch, after.feet["left_front"].high_when_down) == (1, False)
    assert after.joints == {k: v for k, v in before.joints.items() if k != "left_front_knee"}


@pytest.mark.slow
def test_the_command_goes_on_with_the_first_joint_that_is_missing(
    board, calibration_file, command, tmp_path
):
    calibration_file.write_text(re.sub("right_rear_hip.*", "", calibration_file.read_text()))
    (tmp_path / "my.toml").write_text(
        'extends = "servo2040"\n[hardware]\ncalibration = "calibration.toml"\n'
        "gentle_speed_rad_s = 9\nmax_silence_s = 2"
    )
    arguments = ["--robot", board.port, "--config", "my.toml"]
    done = command("robot", "calibrate", *arguments, input="\n\ny\ny\n\n-10\n\n10\n\n")
    assert done.returncode == 0, done.stderr
    assert "Channel of right_rear_hip (Enter for 16)" in done.stderr
    assert "Did the foot move toward the front?" in done.stderr
    assert command("robot", "doctor", *arguments).returncode == 0
