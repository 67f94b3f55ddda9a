"""What `doctor` has seen, as a JSON file that its owner can post in public."""

import getpass
import json
import platform
import re
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from robomdp.errors import ConfigError, RobotError
from robomdp.files import atomic_write
from robomdp.robots.hardware.driver import Driver, DryRunner
from robomdp.robots.hardware.drivers.bus import BusDriver
from robomdp.robots.hardware.drivers.bus.families import Register
from robomdp.robots.hardware.link import Link

Report = dict[str, Any]
_KIND = "robomdp doctor report"
_MAX_TRANSFERS = 20_000  # a failed search at every baud rate takes about 4,000
_ROUND_TRIPS = 20
_HEX_SECTIONS = ("registers", "trace")  # not anonymized: a user name such as "ed" is a byte here
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*@|(?<=\S)\?[^\s#]*=[^\s#]*")
_FOLDERS = re.compile(r"(?<![\w/:.~])(?!/dev/|/sys/)(?:~|[A-Za-z]:)?[/\\](?:[^/\\\s]+[/\\])+")


@contextmanager
def writing_report(path: Path) -> Iterator[Report]:
    """Yield a report to fill in. It is written however the checks end."""
    _require_replaceable(path)
    report: Report = {"kind": _KIND, "version": 1, "versions": _versions()}
    _write(report, path)  # a bad path fails now, before any servo is set
    try:
        yield report
    except BaseException as error:
        report["error"] = f"{type(error).__name__}: {error}"
        raise
    finally:
        _write(report, path)


@contextmanager
def recording(report: Report, link: Link, driver: Driver) -> Iterator[None]:
    """Add the link's traffic, and afterwards the device's registers and timing."""
    link.start_trace(_MAX_TRANSFERS)
    start_s = time.perf_counter()
    try:
        yield
        if isinstance(driver, BusDriver):
            with suppress(RobotError):
                report["registers"] = _registers(driver)
        if "device" in report:
            with suppress(RobotError):
                _time_round_trips(report, driver)
    finally:
        report["requests"] = link.requests
        report["retries"] = link.retries
        report["trace"] = [
            f"{1000 * (time_s - start_s):.2f} ms {direction} {data.hex(' ')}"
            for time_s, direction, data in link.trace or ()
        ]


def _registers(bus: BusDriver) -> dict[int, str]:
    """Each servo's whole table, from address 0."""
    ids = sorted(bus.finder.heard)
    size = bus.family.table_size
    answers = bus.line.scan(ids, len(ids), Register(0, size))
    return {servo: answer.block[:size].hex(" ") for servo, answer in answers.items()}


def _time_round_trips(report: Report, driver: Driver) -> None:
    """Add one reading, and the times of the request that the connection check also times."""
    report["reading"] = asdict(driver.exchange({}))
    request = driver.dry_run if isinstance(driver, DryRunner) else partial(driver.exchange, {})
    times_s = timeit.repeat(request, number=1, repeat=_ROUND_TRIPS)
    report["round_trips_ms"] = [round(1000 * time_s, 2) for time_s in times_s]


def _versions() -> dict[str, str]:
    return {
        **{package: version(package) for package in ("robomdp", "pyserial", "numpy")},
        "python": platform.python_version(),
        "system": platform.platform(),
    }


def _require_replaceable(path: Path) -> None:
    """A mistake such as `--report my.toml` must not overwrite that file."""
    with suppress(OSError):  # writing will name the cause
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if _KIND.encode() not in file.read(100):
                    raise ConfigError(f"{path} exists and is no report. Give --report a new name.")


def _write(report: Report, path: Path) -> None:
    public = {
        key: part if key in _HEX_SECTIONS else _anonymized(part) for key, part in report.items()
    }
    public["kind"] = _KIND
    with atomic_write(path) as draft:
        draft.write_text(json.dumps(public, indent=1, ensure_ascii=False), encoding="utf-8")


def _anonymized(value: Any) -> Any:
    """Without folders, the user's name, or a URL's password and query."""
    if isinstance(value, dict):
        return {key: _anonymized(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_anonymized(item) for item in value]
    if not isinstance(value, str):
        return value
    text = _URL_SECRETS.sub("", value)
    home = Path.home()
    if home.name:
        text = text.replace(str(home), "~")  # which may hold spaces
    text = _FOLDERS.sub(".../", text)
    for name in _user_names():
        text = re.sub(rf"(?i)(?<![^\W\d_]){re.escape(name)}(?![^\W\d_])", "USER", text)
    return text


def _user_names() -> set[str]:
    names = {Path.home().name}
    with suppress(KeyError, OSError):  # a container's user may have none
        names.add(getpass.getuser())
    return names - {""}
