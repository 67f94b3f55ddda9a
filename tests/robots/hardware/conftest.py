from contextlib import ExitStack, closing

import pytest

from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.calibration import nominal_calibration
from robomdp.robots.hardware.driver import Device
from robomdp.robots.hardware.robot import open_hardware
from tests.boards import PluggedBoard, hurry, quick_config


@pytest.fixture(scope="session")
def body():
    return Body(quick_config().body)


@pytest.fixture
def device():
    return Device("test board", "abc123", tuple(range(1, 19)), (500, 2500), 6, watchdog=True)


@pytest.fixture
def board():
    with closing(PluggedBoard()) as plugged:
        yield plugged


@pytest.fixture
def calibration_file(body, device, tmp_path):
    """Each joint is at 1500 µs when it stands, and turns 1 rad for 600 µs."""
    nominal_calibration(body, device, 600.0).save(path := tmp_path / "calibration.toml")
    return path


@pytest.fixture
def connect(board, body, calibration_file, monkeypatch):
    hurry(monkeypatch)
    with ExitStack() as stack:

        def open_robot(**hardware):
            config = quick_config(calibration=str(calibration_file), **hardware)
            return stack.enter_context(closing(open_hardware(board.port, config, body)))

        yield open_robot
