"""Installing the firmware on a board that runs MicroPython."""

import importlib.util
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from robomdp import firmware
from robomdp.config import Config
from robomdp.errors import ConfigError, FileError, RobotError
from robomdp.robots.hardware.driver import Device, connect
from robomdp.robots.hardware.drivers.own_firmware import OwnFirmware

_SOURCES = Path(firmware.__file__).parent
_CORE = ("board.py", "codec.py", "core.py", "usb.py")
_FOLDER = "robomdp_firmware"
_MAIN = f"from {_FOLDER}.this_board import main\nmain()\n"
_MPREMOTE_S = 60
_RESTART_S = 15
_GET_MICROPYTHON = (
    "Install Pimoroni's MicroPython first: hold BOOT, press RESET, and copy the pico .uf2 file of "
    "github.com/pimoroni/pimoroni-pico/releases to the drive that appears."
)

# These two run on the board.
_MAKE_FOLDER = f"import os\nif {_FOLDER!r} not in os.listdir():\n os.mkdir({_FOLDER!r})"
_REPLACE_MAIN = f"""
if 'main.py' in os.listdir():
 with open('main.py', 'rb') as file:
  ours = file.read() == {_MAIN.encode()!r}
 spare = 'main.py.old'
 while spare in os.listdir():
  spare += '.old'
 if not ours:
  os.rename('main.py', spare)
with open('main.py', 'w') as file:
 file.write({_MAIN!r})
"""


def flash(port: str, config: Config, board_file: Path | None = None) -> Device:
    """Copy the firmware, restart the board and check it. Another main.py is kept as .old."""
    if importlib.util.find_spec("mpremote") is None:
        raise ConfigError("Flashing needs mpremote. Install it with `pip install mpremote`.")
    if board_file and not board_file.is_file():
        raise FileError(f"There is no board file at {board_file}. Check the path.")
    _reach_prompt(port, config)
    files = {name: _SOURCES / name for name in ("__init__.py", *_CORE)}
    files["this_board.py"] = (board_file or _SOURCES / "servo2040.py").resolve()
    steps = [[] if board_file else ["exec", "import servo"], ["exec", _MAKE_FOLDER]]
    steps += [["cp", str(path), f":{_FOLDER}/{name}"] for name, path in files.items()]
    _mpremote(port, [*steps, ["exec", _REPLACE_MAIN], ["reset"]])
    return _await_firmware(port, config)


def _reach_prompt(port: str, config: Config) -> None:
    """Running firmware ignores Ctrl-C, so it is asked to quit."""
    link, driver = connect(port, config)
    with closing(link):
        if link.virtual or not isinstance(driver, OwnFirmware):
            raise ConfigError(
                f"There is nothing to flash: {port} is virtual, or hardware.driver is for a device "
                "that keeps its own firmware."
            )
        driver.quit()


def _mpremote(port: str, steps: list[list[str]]) -> None:
    # `resume` skips the soft reset, after which Pimoroni's servo module can hang.
    command = [sys.executable, "-m", "mpremote", "connect", f"port:{port}", "resume"]
    for step in filter(None, steps):
        command += [*step, "+"]
    try:
        done = subprocess.run(command[:-1], capture_output=True, text=True, timeout=_MPREMOTE_S)
    except subprocess.TimeoutExpired as error:
        raise RobotError(f"No MicroPython answers on {port}. {_GET_MICROPYTHON}") from error
    if done.returncode:
        last_line = (done.stdout + done.stderr).strip().splitlines()[-1]
        missing = "ImportError" in last_line or "raw repl" in last_line
        remedy = _GET_MICROPYTHON if missing else "Press the board's reset button, and try again."
        raise RobotError(f"Flashing {port} failed ({last_line}). {remedy}")


def _await_firmware(port: str, config: Config) -> Device:
    deadline_s = time.monotonic() + _RESTART_S
    while time.monotonic() < deadline_s:
        time.sleep(0.5)  # the port vanishes and comes back
        with suppress(RobotError):
            link, driver = connect(port, config)
            with closing(link):
                return driver.identify()
    # A handshake holds Ctrl-A, so a board that crashed is now in the raw REPL, where Ctrl-D
    # would not run main.py.
    run_main = f'mpremote connect {port} resume exec "import main"'
    raise RobotError(
        f"The firmware is copied, but does not answer on {port}. The port may have a new name: see "
        f"`robomdp robot ports`. If not, `{run_main}` shows why it does not start."
    )
