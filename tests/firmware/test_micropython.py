"""The firmware under real MicroPython, with stand-ins only for the RP2040's own modules."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tty
from contextlib import closing
from pathlib import Path

import pytest

from robomdp import firmware
from robomdp.errors import RobotError
from robomdp.robots.hardware.driver import ServoRange, connect
from robomdp.robots.hardware.setup.flash import flash
from tests.boards import eventually, quick_config

pytestmark = pytest.mark.slow

SOURCES = sorted(Path(firmware.__file__).parent.glob("*.py"))
STAND_INS = Path(__file__).parent / "stand_ins"


@pytest.fixture
def micropython(tmp_path):
    """Start a board that boots main.py and then gives a prompt, and return its port."""
    if not shutil.which("micropython"):
        reason = "micropython is not on PATH; .ci/micropython.sh installs it"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    ours, hosts = os.openpty()
    tty.setraw(hosts)
    boards = []

    def start(modules=STAND_INS):
        (tmp_path / "main.py").write_text("# the owner's program\n")
        boot = "while :; do micropython -i main.py; done"
        boards.append(
            subprocess.Popen(
                ["sh", "-c", boot],
                stdin=ours,
                stdout=ours,
                stderr=ours,
                cwd=tmp_path,
                env=os.environ | {"MICROPYPATH": str(modules), "HOME": str(tmp_path)},
                start_new_session=True,
            )
        )
        return os.ttyname(hosts)

    yield start
    for board in boards:
        os.killpg(board.pid, signal.SIGKILL)
        board.wait()
    os.close(ours)
    os.close(hosts)


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.name)
def test_mpy_cross_compiles_it_for_the_rp2040(source, tmp_path):
    line = [sys.executable, "-m", "mpy_cross", "-march=armv6m", "-o", tmp_path / "out.mpy", source]
    subprocess.run(line, check=True)
    assert (tmp_path / "out.mpy").read_bytes().startswith(b"M")


def test_a_flashed_board_senses_moves_lowers_itself_and_can_be_flashed_again(
    micropython, command, tmp_path
):
    def pulses():
        return [int(line.split()[2]) for line in (tmp_path / "pulses.txt").read_text().splitlines()]

    port, config = micropython(), quick_config()
    flashed = command("robot", "flash", "--robot", port, "--json")
    assert flashed.returncode == 0, flashed.stderr
    assert json.loads(flashed.stdout) == {"board": "Servo 2040", "serial": "e6613852834b2a2f"}
    link, driver = connect(port, config)
    with closing(link):
        assert driver.identify().channels == tuple(range(1, 19))
        assert driver.exchange({}).voltage_v is None
        driver.arm({3: ServoRange("knee", 700, 2000, rest=1000)})
        for awkward in (0x0303, 0x030D, 0x030A, 0x03C0, 0x03DB, 0x0404):  # Ctrl-C, newlines...
            eventually(lambda pulse=awkward: driver.exchange({3: pulse}) and pulses()[-1] == pulse)
        reading = driver.exchange({})
        assert reading.switches == (True, False, False, False, False, True)
        assert (reading.voltage_v, reading.current_a) == pytest.approx((7.4, 2), abs=0.002)
        eventually(lambda: pulses()[-2:] == [1000, 0])
        with pytest.raises(RobotError, match="heard nothing"):
            driver.exchange({})
        assert (tmp_path / "relay.txt").read_text().split()[-2:] == ["1", "0"]
    own_board = tmp_path / "mine.py"
    servo2040 = Path(firmware.__file__).with_name("servo2040.py").read_text()
    own_board.write_text(servo2040.replace('"Servo 2040"', '"Mine"'))
    assert flash(port, config, own_board).name == "Mine"
    assert [path.read_text() for path in tmp_path.glob("*.old")] == ["# the owner's program\n"]


def test_flashing_plain_micropython_names_the_build_needed_and_changes_nothing(
    micropython, tmp_path
):
    with pytest.raises(RobotError, match="Install Pimoroni's MicroPython"):
        flash(micropython(modules=tmp_path / "none"), quick_config())
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["main.py"]


def test_the_advice_after_a_crash_at_boot_shows_its_cause(micropython, monkeypatch, tmp_path):
    monkeypatch.setattr("robomdp.robots.hardware.setup.flash._RESTART_S", 0.1)
    monkeypatch.setattr("robomdp.robots.hardware.drivers.own_firmware._BOOT_S", 0.3)
    (broken := tmp_path / "broken.py").write_text("def main():\n    raise OSError('no IMU')\n")
    with pytest.raises(RobotError, match="does not answer") as refusal:
        flash(micropython(), quick_config(), broken)
    [advice] = re.findall("`(mpremote.*?)`", str(refusal.value))
    line = [sys.executable, "-m", *shlex.split(advice)]
    shown = subprocess.run(line, capture_output=True, text=True, timeout=30)
    assert "OSError: no IMU" in shown.stdout
