from contextlib import closing

import pytest

from robomdp.errors import RobotError
from robomdp.robots.hardware.driver import connect
from robomdp.robots.hardware.robot import open_hardware
from robomdp.robots.hardware.setup.doctor import run_doctor
from tests.boards import eventually, patient_config
from tests.robots.hardware.bus.families import IDS, STS, X, failures

pytestmark = pytest.mark.slow


def test_the_doctor_finds_factory_fresh_servos_and_sets_them_only_when_confirmed(plug):
    bus, questions = plug(X, max_silence_s=0.4), []
    bus.cable.faults["factory"] = 1
    eventually(lambda: bus.servos[-1].baud == 57_600)
    before = bus.eeproms()
    refused = failures(run_doctor(bus.port, bus.config, questions.append))
    assert "ID 1-18 at 57,600 baud" in refused["handshake"]
    assert ("EEPROM" in questions[0], bus.eeproms()) == (True, before)
    assert failures(run_doctor(bus.port, bus.config, lambda _: True)) == {}
    assert {bytes(servo.eeprom[8:10]) for servo in bus.servos} == {b"\3\0"}


def test_a_feetech_keeps_its_new_baud_rate_and_is_locked_again(plug):
    bus = plug(STS, max_silence_s=0.4)
    bus.store(7, 6, 4)
    assert (
        failures(run_doctor(bus.port, bus.config, lambda asked: "ID 7 at 115,200" in asked)) == {}
    )
    assert (bus.servos[6].eeprom[6], bus.servos[6].table[55]) == (0, 1)


def test_a_slow_baud_rate_is_refused_by_name(plug, body):
    bus = plug(X, baud=57_600)
    config = patient_config(X, tick_s=0.02, baud=57_600, ids=IDS)
    with pytest.raises(RobotError, match="baud rate of 57,600 takes 7. ms"):
        open_hardware(bus.port, config, body)


def test_the_return_delay_is_named_and_dropped_only_when_confirmed(plug):
    bus = plug(X)
    for servo in IDS:
        bus.store(servo, 9, 250)
    config = patient_config(X, tick_s=0.01, ids=IDS)
    assert "round trip" in failures(run_doctor(bus.port, config))
    assert bus.servos[0].eeprom[9] == 250
    link, driver = connect(bus.port, config)
    with closing(link):
        driver.identify()
        assert "return delay takes 9 ms" in driver.why_slow(0.015)
    run_doctor(bus.port, config, lambda _: True)
    assert {servo.eeprom[9] for servo in bus.servos} == {0}
