import re

import pytest

from robomdp.errors import ConfigError, RobotError
from robomdp.robots.hardware.robot import open_hardware
from tests.boards import patient_config
from tests.robots.hardware.bus.families import AX, STS, X, armed

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "setting", "message"),
    [
        (STS, (33, 1), "Servo 3 is in a wheel or multi-turn mode"),
        (STS, (11, 0, 2), "Servo 3 is in a wheel or multi-turn mode"),
        (AX, (8, 0, 2), "Servo 3 is in a wheel or multi-turn mode"),
        (X, (11, 4), "Servo 3 is in a wheel or multi-turn mode"),
        (X, (6, 37), "Servo 3 has firmware 37"),
        (X, (48, 2500, 4), "joint 3.*set to stay within 0 to 2500"),
        (STS, (31, 1500, 2), "joint 3.*42° outside its limits"),
        (STS, (3, 1284, 2), "Servo 3 gives the model number 1284"),
    ],
)
def test_a_servo_that_is_set_wrongly_is_refused_unpowered(name, setting, message, plug, drive):
    bus = plug(name)
    bus.store(3, *setting)
    with pytest.raises(RobotError, match=message):
        armed(drive(bus))
    assert not bus.physics.powered.any()


def test_the_config_of_another_family_with_the_same_framing_writes_nothing(plug, drive):
    bus = plug(STS)
    with pytest.raises(RobotError, match="Check hardware.driver"):
        drive(bus, patient_config(AX))
    assert set(re.findall(rb"(?s)\xff\xff[^\xff].(.)", b"".join(bus.sent))) == {b"\2"}  # reads


def test_ids_are_found_with_gaps_and_a_missing_one_is_named(plug, drive):
    ids = [10 * leg + joint for leg in range(1, 7) for joint in (1, 2, 3)]
    bus = plug(STS, ids=ids, max_silence_s=0.6)
    (driver := drive(bus, patient_config(STS))).line.link.close()
    assert list(driver.device.channels) == ids
    bus.cable.faults["missing"] = 4
    with pytest.raises(RobotError, match="No answer comes from ID 21 on .* at 1,000,000 baud"):
        drive(bus)
    with pytest.raises(ConfigError, match="18 different IDs"):
        drive(plug(STS), patient_config(STS, ids=[1] * 18))


def test_a_calibration_serves_only_while_the_servos_count_as_they_did(plug, robot_on, body):
    bus = plug(X)
    robot_on(bus).close()
    bus.store(5, 10, 1)  # reversed
    with pytest.raises(ConfigError, match="calibrates board"):
        open_hardware(bus.port, bus.config, body)
