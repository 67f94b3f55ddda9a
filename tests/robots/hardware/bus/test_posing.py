import itertools

import pytest

from robomdp.config import load_config
from robomdp.errors import ConfigError
from robomdp.robots.hardware.calibration import load_calibration
from robomdp.robots.hardware.setup.calibration_wizard import calibrate
from tests.robots.hardware.bus.families import AX, IDS, STS, X

pytestmark = pytest.mark.slow


class Hands:
    """They pose a robot that is wired in reverse order, with every other servo backward."""

    def __init__(self, bus, body, zero_rad):
        self._physics, self._names, self._zero_rad = bus.physics, body.joint_names, zero_rad
        self._poses = itertools.cycle([0, 0.7, -0.6])

    def say(self, text):
        if ", joint " in text:
            self._joint = self._names.index(text.split(",")[0].strip())

    def ask(self, question):
        assert not self._physics.powered.any()
        if "by hand" in question:
            way = -1 if self._joint % 2 else 1
            self._physics.angles_rad[17 - self._joint] = self._zero_rad + way * next(self._poses)
        return ""


@pytest.mark.parametrize("name", [STS, AX])  # which differ in scale
def test_posing_by_hand_finds_each_servo_its_direction_zero_and_limits(name, plug, drive, body):
    bus, scale = plug(name), load_config(name).hardware.counts_per_rad
    hands = Hands(bus, body, zero_rad=0.25)
    path = calibrate(bus.port, bus.config, hands.ask, hands.say)
    device = drive(bus).device
    joints = [load_calibration(path, device).joints[joint] for joint in body.joint_names]
    assert [joint.channel for joint in joints] == IDS[::-1]
    assert [joint.counts_per_rad for joint in joints] == [scale, -scale] * 9
    for joint in joints:
        assert joint.zero == pytest.approx(device.count_range[1] / 2 + 0.25 * scale, abs=1)
        assert joint.limits_rad == pytest.approx((-0.6, 0.7), abs=0.01)


@pytest.mark.parametrize("name", [STS, X])
def test_a_range_that_crosses_the_encoders_zero_is_refused(name, plug, body):
    bus = plug(name)
    if name == X:
        bus.store(18, 20, 2**32 - 512, 4)  # a homing offset, behind which the counts run on
    hands = Hands(bus, body, zero_rad=2.9)
    with pytest.raises(ConfigError, match="left_front_hip crosses the zero.*ID 18"):
        calibrate(bus.port, bus.config, hands.ask, hands.say)
