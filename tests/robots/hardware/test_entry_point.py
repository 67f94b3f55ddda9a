"""The example driver, installed as a third party would install it."""

import re
import threading
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

import robomdp
from firmware_sim.ports import PtyPort
from robomdp.errors import RobotError

EXAMPLE = Path(__file__).parents[3] / "examples" / "maestro_driver.py"


class Maestro:
    def __init__(self):
        self.port, self.commands, self.errors = PtyPort(), [], b"\0\0"
        self._plugged, self._thread = True, threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self):
        self._plugged = False
        self._thread.join()
        self.port.unplug()

    def _serve(self):
        while (data := self.port.read(0.05)) or self._plugged:
            self.commands += re.findall(rb"\x84[\0-\x7f]{3}", data)
            self.port.write(self.errors * data.count(0xA1))


@pytest.mark.slow
def test_the_example_driver_walks_a_robot_through_its_entry_point(tmp_path, monkeypatch):
    declaration = re.search(r"\[project.*\n.*", EXAMPLE.read_text())[0]
    [(group, points)] = tomllib.loads(declaration)["project"]["entry-points"].items()
    (folder := tmp_path / "maestro-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: maestro\nVersion: 1\n")
    (folder / "entry_points.txt").write_text(f"[{group}]\nmaestro = {points['maestro']}\n")
    for path in (tmp_path, EXAMPLE.parent):
        monkeypatch.syspath_prepend(path)
    hardware = {"counts_per_rad": 2546, "gentle_speed_rad_s": 6, "max_silence_s": 2}
    config = {
        "extends": "servo2040",
        "hardware": hardware | {"driver": "maestro"},
        "sensing": {"contacts": "estimated"},
    }
    with closing(Maestro()) as board:
        assert robomdp.run("tripod", robot=board.port.name, config=config, steps=1).steps == 1
        board.errors = b"\x10\0"
        with pytest.raises(RobotError, match="errors 0x10"):
            robomdp.run("tripod", robot=board.port.name, config=config, steps=1)
    assert bytes.fromhex("84 02 60 2E") in board.commands  # 1496 µs, the middle of its range
    assert board.commands[-18:] == [bytes([0x84, channel, 0, 0]) for channel in range(18)]
