"""Emulated servos whose registers a test can reach, and hosts for them."""

from contextlib import ExitStack, closing

import pytest

from robomdp.robots.hardware.calibration import nominal_calibration
from robomdp.robots.hardware.driver import connect
from robomdp.robots.hardware.robot import open_hardware
from tests.boards import PluggedBus, hurry, patient_config
from tests.robots.hardware.bus.families import IDS


@pytest.fixture
def stack():
    with ExitStack() as exits:
        yield exits


@pytest.fixture
def plug(stack, tmp_path):
    def plugged(name, **hardware):
        hardware = {"calibration": str(tmp_path / "bus.toml"), "ids": IDS} | hardware
        return stack.enter_context(closing(PluggedBus(patient_config(name, **hardware))))

    return plugged


@pytest.fixture
def drive(stack):
    def driver_of(bus, config=None):
        link, driver = connect(bus.port, config or bus.config)
        stack.enter_context(closing(link))
        driver.device = driver.identify()
        return driver

    return driver_of


@pytest.fixture
def robot_on(stack, body, monkeypatch):
    hurry(monkeypatch)

    def opened(bus):
        hardware = bus.config.hardware
        link, driver = connect(bus.port, bus.config)
        with closing(link):
            device = driver.identify()
        nominal_calibration(body, device, hardware.counts_per_rad).save(hardware.calibration)
        return stack.enter_context(closing(open_hardware(bus.port, bus.config, body)))

    return opened
