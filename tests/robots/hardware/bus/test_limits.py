"""Servos as the factory ships them, on supplies that suit them or not."""

import re
from contextlib import closing

import pytest

from robomdp.config import load_config
from robomdp.errors import RobotError
from robomdp.robots.hardware.driver import connect
from robomdp.robots.hardware.drivers.bus import families
from robomdp.robots.hardware.setup.doctor import run_doctor
from tests import boards
from tests.boards import eventually
from tests.robots.hardware.bus.families import AX, IDS, ONE, STS, X, armed, failures


@pytest.fixture
def plug_at(plug, monkeypatch):
    """The emulator picks the kind of servo that suits the supply."""

    def plugged(name, voltage_v, **hardware):
        physics = boards.HandPosedJoints()
        physics.voltage_v = voltage_v
        with monkeypatch.context() as patch:
            patch.setattr(boards, "HandPosedJoints", lambda: physics)
            return plug(name, **hardware)

    return plugged


def test_a_full_battery_is_too_much_for_an_sts3215_which_would_keep_running(plug_at, drive):
    bus = plug_at(STS, 7.4)
    assert (bus.servos[0].table[14], bus.servos[0].table[19]) == (80, 44)
    goals = armed(driver := drive(bus))
    driver.exchange(goals)
    bus.physics.voltage_v = 8.4
    with pytest.raises(RobotError, match="too high: 8.4 V.* no more than 8 V.*regulator") as caught:
        driver.exchange(goals)
    assert not re.search("jam|weak|[Cc]harge", str(caught.value))
    assert bus.physics.powered.all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "suited_v", "given_v", "highest_v"),
    [(STS, 7.4, 8.4, 8), (STS, 12, 16.8, 12.6), (AX, 11.1, 14.8, 12), (X, 5, 11.1, 6)],
)
def test_too_high_a_supply_is_refused_unpowered(name, suited_v, given_v, highest_v, plug_at, drive):
    bus = plug_at(name, suited_v)
    bus.physics.voltage_v = given_v
    remedy = f"too high: {given_v} V, .* no more than {highest_v} V"
    assert re.search(remedy, failures(run_doctor(bus.port, bus.config))["supply"])
    with pytest.raises(RobotError, match=remedy):
        armed(drive(bus))
    assert not bus.physics.powered.any()


@pytest.mark.slow
def test_an_xl330_stands_up_on_5_v_with_the_bundled_config(plug_at, robot_on):
    bus = plug_at(X, 5)
    results = {result.check: result.detail for result in run_doctor(bus.port, bus.config)}
    assert "XL330-M288" in results["handshake"]
    assert results["supply"] == "5.0 V, with a cut-off of 3.7 V, for servos of up to 6 V"
    bus.physics.loads[:] = 0.4  # which an XL330 reports as a current
    assert robot_on(bus).reset(*ONE)["load"] == pytest.approx(0.4)
    assert bus.physics.powered.all()


@pytest.mark.slow
@pytest.mark.parametrize("min_voltage_v", [4.5, 6.5, 9])
def test_no_advice_on_a_low_supply_would_destroy_an_xl330(min_voltage_v, plug_at):
    bus = plug_at(X, 3.6, min_voltage_v=min_voltage_v)
    assert "no more than 6 V" in failures(run_doctor(bus.port, bus.config))["supply"]


@pytest.mark.slow
def test_a_supply_that_sinks_in_mid_walk_gets_advice_within_the_servos_limit(plug_at, drive):
    bus = plug_at(STS, 7.4)
    goals = armed(driver := drive(bus))
    bus.physics.voltage_v = 5.5
    with pytest.raises(RobotError, match="below 6 V.*no more than 8 V"):
        eventually(lambda: not driver.exchange(goals))


def test_an_x_that_remembers_a_dip_says_so(plug, drive):
    bus = plug(X)
    driver = drive(bus)
    bus.physics.voltage_v = 5
    assert "too low: 5 V, and the servo needs 6 V" in driver.error_reports()[0]
    bus.physics.voltage_v = 11.1
    assert "has been outside 6 to 14 V, and is at 11.1 V now" in driver.error_reports()[0]


def test_every_error_that_a_servo_reports_has_a_remedy():
    for family in (families.FEETECH, families.DYNAMIXEL_AX, families.DYNAMIXEL_X):
        assert set(family.errors.values()) <= {families.VOLTAGE, *families.REMEDIES}


@pytest.mark.slow
def test_the_factory_ramp_is_named_and_raised_only_when_confirmed(plug):
    bus = plug(STS)
    for servo in IDS[3:]:
        bus.store(servo, 85, 50)
    before = bus.eeproms()
    shipped = device_on(bus)
    assert "ID 4-18 is 7.7 rad/s²" in shipped.warning  # 50 x 100 counts/s², of 4096 a turn
    assert "--yes" in failures(run_doctor(bus.port, bus.config))["acceleration"]
    assert bus.eeproms() == before
    assert failures(run_doctor(bus.port, bus.config, lambda asked: "EEPROM" in asked)) == {}
    assert {(servo.eeprom[85], servo.table[55]) for servo in bus.servos} == {(254, 1)}
    tuned = device_on(bus)
    assert (tuned.warning, tuned.serial) == ("", shipped.serial)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "multiplier", "configured_rad_s2", "enough"),
    [
        (0, 0, None, True),
        (254, 0, None, True),
        (50, 5, None, True),
        (200, 1, None, False),
        (50, 1, 7.7, True),
        (50, 1, 8, False),
    ],
)
def test_an_acceleration_limit_is_compared_with_the_configs(
    limit, multiplier, configured_rad_s2, enough, plug
):
    bus = plug(STS)
    bus.store(1, 85, limit + 256 * multiplier, 2)
    servo = {"max_acceleration_rad_s2": configured_rad_s2}
    config = load_config({"extends": STS, "servo": servo, "hardware": {"max_silence_s": 2.0}})
    assert (device_on(bus, config).warning == "") == enough


def device_on(bus, config=None):
    link, driver = connect(bus.port, config or bus.config)
    with closing(link):
        return driver.identify()
