"""Whatever is done to a config or a calibration, it loads or is refused by one of our errors."""

import random
import re
from contextlib import suppress

import pytest

from robomdp.config import load_config
from robomdp.errors import FileError, RobomdpError
from robomdp.files import configs_folder
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.calibration import load_calibration, nominal_calibration
from robomdp.robots.hardware.driver import Device
from robomdp.robots.hardware.wiring import Wiring

ROUNDS = 300
BOARD = Device("board", "abc", tuple(range(1, 19)), (500, 2500), 6, watchdog=True)
VALUES = [
    *["0", "-1", "2.0", "1e308", "-1e308", "1e-320", "nan", "inf", "9" * 400, "true", "1979-05-27"],
    *['""', '"2"', '"."', '"~nobody_here/x"', r'"\u0000"', f'"{"x" * 5000}"', "[]", "[[1]]", "{}"],
    *["[1, 2, 3]", "{ a = 1 }", "[" * 2000],
]


def mutated(text, rng):
    """One value swapped, or a few bytes changed, or the end cut off."""
    if rng.random() < 0.7:
        spans = [found.span(1) for found in re.finditer(r'= (".*?"|\[.*?\]|[\w.-]+)', text)]
        begin, end = rng.choice(spans)
        return (text[:begin] + rng.choice(VALUES) + text[end:]).encode()
    data = text.encode()
    at = rng.randrange(len(text))
    return data[:at] + rng.randbytes(rng.randrange(3)) + data[at + rng.choice([1, 9999]) :]


def count_loaded(path, text, load):
    rng = random.Random(0)
    loaded = 0
    for _ in range(ROUNDS):
        path.write_bytes(mutated(text, rng))
        with suppress(RobomdpError):
            load(path)
            loaded += 1
    return loaded


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["hexapod", "servo2040"])
def test_a_corrupted_config_loads_or_is_refused(tmp_path, name):
    text = (configs_folder() / f"{name}.toml").read_text(encoding="utf-8")
    text = text.replace("hexapod.urdf", (configs_folder() / "hexapod.urdf").as_posix())
    text = text.replace("[hardware]", '[hardware]\ncalibration = "mine.toml"')
    assert (
        0 < count_loaded(tmp_path / "my.toml", text, lambda p: load_config(p).portable()) < ROUNDS
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_a_corrupted_calibration_is_refused_or_keeps_every_servo_in_range(tmp_path):
    body = Body(load_config().body)
    path = tmp_path / "calibration.toml"
    nominal_calibration(body, BOARD, 600.0).save(path)

    def load(path):
        wiring = Wiring(load_calibration(path, BOARD), body, BOARD, feet=True)
        ranges = wiring.ranges(body.stand_rad).values()
        assert len(ranges) == 18
        assert all(500 <= servo.low <= servo.rest <= servo.high <= 2500 for servo in ranges)

    assert 0 < count_loaded(path, path.read_text(), load) < ROUNDS


@pytest.mark.parametrize("version", ["2", "2.0", '"2"'])
def test_a_newer_version_is_never_taken_for_this_one(tmp_path, version):
    path = tmp_path / "new.toml"
    path.write_text(f"version = {version}\n[later]")
    for load in (load_config, lambda path: load_calibration(path, BOARD)):
        with pytest.raises(FileError, match="Upgrade" if version == "2" else "whole number"):
            load(path)


def test_a_newer_config_given_as_a_dict_says_so():
    with pytest.raises(FileError, match="Upgrade"):
        load_config({"version": 2})
