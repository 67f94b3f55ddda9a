"""`robomdp robot`: first contact with a real robot, and a virtual one to practise on."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robomdp.cli.console.output import JsonFlag, remark, show
from robomdp.display import aligned
from robomdp.errors import ConfigError, RobotError

if TYPE_CHECKING:
    from firmware_sim import VirtualDevice
    from robomdp.config import Config

robot = typer.Typer(
    help="Find, check, calibrate and flash a robot on USB, or start a virtual one.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

PortOption = Annotated[
    str | None,
    typer.Option("--robot", help="A serial port, or virtual. By default, the only one on USB."),
]
ConfigOption = Annotated[
    str, typer.Option("--config", help="A bundled name or a TOML file, with a [hardware] section.")
]
_DEFAULT_CONFIG = "servo2040"
_NO_PORTS = "No USB serial port was found. Plug the robot in, with a cable that carries data."


@robot.command()
def ports(as_json: JsonFlag = False) -> None:
    """List the serial ports that may be a robot."""
    from robomdp.robots.serial_port import usb_ports

    found = usb_ports()
    rows = {usb.port: f"{usb.usb_id}  {usb.description}" for usb in found}
    show({"ports": [asdict(usb) for usb in found]}, as_json, aligned(rows) if rows else _NO_PORTS)


@robot.command()
def doctor(
    port: PortOption = None,
    config: ConfigOption = _DEFAULT_CONFIG,
    yes: Annotated[
        bool,
        typer.Option(
            "--yes",
            help="Agree to set bus servos' baud rate, return delay and acceleration limit, if "
            "needed. This moves nothing.",
        ),
    ] = False,
    move: Annotated[
        bool,
        typer.Option(
            "--move",
            help="Agree to turn the first hip by 14° and back, to time its servo. Afterwards all "
            "servos are limp, so put the robot on a stand or on its belly.",
        ),
    ] = False,
    sway: Annotated[
        bool,
        typer.Option(
            "--sway",
            help="Agree that the robot gets up and twists on the spot for 5 s, to time its "
            "tracker. Put it on the floor, in the tracker's view.",
        ),
    ] = False,
    picture: Annotated[
        Path, typer.Option(metavar="FILE", help="Write what the camera sees to this PNG file.")
    ] = Path("camera-view.png"),
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write what a bug report needs to this JSON file."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Check the link, the supply and the sensors. Nothing moves without --move or --sway."""
    from robomdp.config import load_config
    from robomdp.robots.hardware.setup.bug_report import writing_report
    from robomdp.robots.hardware.setup.doctor import run_doctor
    from robomdp.robots.hardware.setup.sensor_checks import check_sensors

    with writing_report(report) if report else nullcontext() as contents:
        loaded = load_config(config)
        if sway and not loaded.tracker:
            raise ConfigError(f"--sway times a tracker, and {config} has no [tracker] section.")
        if sway and move:
            raise ConfigError("--move needs a stand, and --sway the floor. Give one at a time.")
        if picture.suffix.lower() != ".png":
            raise ConfigError(f"The picture is {picture}. Give a name that ends in .png.")
        with _resolved(port, loaded) as (name, device):
            results = run_doctor(name, loaded, partial(_confirm, yes=yes), move, contents)
            may_sway = sway and all(result.passed for result in results)
            results += check_sensors(name, loaded, device, picture, may_sway)
        if contents is not None:
            contents["checks"] = [asdict(result) for result in results]
    passed = all(result.passed for result in results)
    rows = {f"{'ok  ' if f.passed else 'FAIL'}  {f.check}": f.detail for f in results}
    show({"passed": passed, "checks": [asdict(f) for f in results]}, as_json, aligned(rows))
    if report:
        remark(f"The report is in {report}.")
    raise typer.Exit(0 if passed else 1)


@robot.command()
def calibrate(
    port: PortOption = None,
    config: ConfigOption = _DEFAULT_CONFIG,
    redo: Annotated[
        list[str] | None, typer.Option(help="A joint, or a leg's foot switch, to do again.")
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--import", help="A Chica file, to confirm joint by joint.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find each joint's servo channel, direction, zero and limits. Resumes where it stopped."""
    from robomdp.config import load_config
    from robomdp.robots.hardware.setup import calibration_wizard, chica_import

    loaded = load_config(config)
    with _resolved(port, loaded) as (name, _):
        if source:
            chica_import.import_calibration(name, loaded, source, _ask, remark)
        path = calibration_wizard.calibrate(name, loaded, _ask, remark, redo or ())
    show({"calibration": str(path)}, as_json, f"The robot is calibrated, in {path}.")


@robot.command()
def flash(
    port: PortOption = None,
    config: ConfigOption = _DEFAULT_CONFIG,
    board: Annotated[
        Path | None, typer.Option(help="A board file of your own, in place of the Servo 2040's.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Install the firmware on a board that runs MicroPython."""
    from robomdp.config import load_config
    from robomdp.robots.hardware.setup import flash

    loaded = load_config(config)
    with _resolved(port, loaded) as (name, _):
        device = flash.flash(name, loaded, board)
    result = {"board": device.name, "serial": device.serial}
    show(result, as_json, f"The firmware runs on {device.name}, serial {device.serial}.")


@robot.command()
def tags(
    config: Annotated[
        str, typer.Option("--config", help="A config whose [tracker] gives the tags' sizes.")
    ] = _DEFAULT_CONFIG,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The PDF to write.")] = Path("tags.pdf"),
    as_json: JsonFlag = False,
) -> None:
    """Write the tags that a camera tracks, to print: one for the robot, and some for the floor."""
    from robomdp.config import load_config
    from robomdp.robots.hardware.setup.tag_pages import write_tags

    pages = write_tags(load_config(config).tracker, out)
    text = f"{out} has {pages} pages. Print them at 100%, and check the ruler on each."
    show({"file": str(out), "pages": pages}, as_json, text)


@robot.command()
def virtual(
    config: ConfigOption = _DEFAULT_CONFIG,
    fault: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=VALUE][@SECONDS]", help="Such as lost=0.01 or restart@20."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the floor's friction and the faults.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Emulate the config's hardware on a port, until Ctrl-C."""
    from firmware_sim import VirtualDevice
    from firmware_sim.faults import parse_fault
    from robomdp.config import load_config

    plan = sorted(map(parse_fault, fault or ()))
    loaded = load_config(config)
    with VirtualDevice(loaded, seed) as device:
        start_s = time.monotonic()
        while plan and plan[0].at_s == 0:
            due = plan.pop(0)
            device.inject(due.name, due.value)
        show({"port": device.port}, as_json, device.port)
        sys.stdout.flush()
        remark(f"Give other commands --robot {device.port} --config {config}. Ctrl-C ends this.")
        if loaded.imu:
            remark(f'For them, set imu.port = "{device.imu_port}".')
        while True:
            time.sleep(0.05)
            device.snapshot()  # raises if the device has died
            while plan and plan[0].at_s <= time.monotonic() - start_s:
                due = plan.pop(0)
                device.inject(due.name, due.value)


@contextmanager
def _resolved(port: str | None, config: "Config") -> Iterator[tuple[str, "VirtualDevice | None"]]:
    """The port, and the virtual device behind it if this command has started one."""
    if port == "virtual":
        from firmware_sim import VirtualDevice

        # It ends with this command, so it is set up now.
        with VirtualDevice(config, tuned=True) as device:
            yield device.port, device
    else:
        yield port or _only_port(), None


def _only_port() -> str:
    from robomdp.robots.serial_port import usb_ports

    found = [usb.port for usb in usb_ports()]
    if not found:
        raise RobotError(_NO_PORTS)
    if len(found) > 1:
        raise ConfigError(f"There are several ports: {', '.join(found)}. Choose one with --robot.")
    return found[0]


def _confirm(question: str, yes: bool) -> bool:
    if yes:
        remark(f"{question} Yes.")
        return True
    return sys.stdin.isatty() and _ask(f"{question} (y/N)").strip().lower() in ("y", "yes")


def _ask(question: str) -> str:
    print(f"{question}: ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        raise typer.Abort
    return answer
