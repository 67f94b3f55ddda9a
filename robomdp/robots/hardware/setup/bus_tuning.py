"""The only writes to EEPROM: baud rate, return delay and acceleration limit, once confirmed."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from robomdp.errors import ConfigError, RobotError
from robomdp.robots.hardware.drivers.bus.discovery import listed
from robomdp.robots.hardware.drivers.bus.driver import BusDriver
from robomdp.robots.hardware.drivers.bus.families import Register
from robomdp.robots.hardware.drivers.bus.limits import explain_sluggish

Confirm = Callable[[str], bool]
_EEPROM_S = 0.1  # for a write to be stored, and for its last byte to have left at any rate
_HIGHEST_ACCELERATION = 254  # 39 rad/s²


def find_strays(bus: BusDriver) -> dict[int, list[int]]:
    """The IDs that answer at each other baud rate than the link's."""
    link, family, finder = bus.line.link, bus.family, bus.finder
    home, found, strays = link.baud, set(finder.present()), {}
    try:
        for baud in (*family.baud_codes, *family.disputed_bauds):
            if baud == home or len(found) >= finder.size:
                continue
            with suppress(ConfigError):  # a rate that the adapter lacks
                link.set_baud(baud)
                if ids := [servo for servo in finder.present() if servo not in found]:
                    strays[baud] = ids
                    found.update(ids)
    finally:
        link.set_baud(home)
    return strays


def describe(strays: Mapping[int, list[int]]) -> str:
    return " and ".join(f"ID {listed(ids)} at {baud:,} baud" for baud, ids in strays.items())


def fetch_strays(bus: BusDriver, strays: Mapping[int, list[int]], confirm: Confirm) -> bool:
    """Set these servos to the link's baud rate, if the owner agrees."""
    family, line, home = bus.family, bus.line, bus.line.link.baud
    if home not in family.baud_codes:
        rates = ", ".join(map(str, sorted(family.baud_codes)))
        raise ConfigError(f"hardware.baud is {home}. These servos can be set to {rates}.")
    delay = ", with no return delay" if family.return_delay else ""
    if not confirm(_question(f"Found {describe(strays)}. Set them to {home:,} baud{delay}?")):
        return False
    for baud, ids in strays.items():
        line.link.set_baud(baud)
        try:
            _unlock_and_drop_delay(bus, ids)
            line.write(family.baud, dict.fromkeys(ids, family.baud_codes[home]))
            time.sleep(_EEPROM_S)
        finally:
            line.link.set_baud(home)
        if family.lock:
            line.write_and_verify(family.lock, dict.fromkeys(ids, 1))
    return True


def drop_delays(bus: BusDriver, confirm: Confirm) -> bool:
    """Set every return delay to 0, if there is one and the owner agrees."""
    ids = [id_ for id_, servo in bus.servos.items() if servo.delay_s]
    question = f"The bus is too slow. Set the return delay of ID {listed(ids)} to 0?"
    if agreed := bool(ids) and confirm(_question(question)):
        _unlock_and_drop_delay(bus, ids)
    return agreed


def raise_acceleration(bus: BusDriver, ids: list[int], confirm: Confirm) -> bool:
    """Set the acceleration limit of these servos to its highest value, if the owner agrees."""
    family = bus.family
    assert family.acceleration_limit is not None
    assert family.lock is not None
    problem = explain_sluggish(bus.servos, ids)
    if not confirm(_question(f"{problem} Raise it to 39 rad/s²?")):
        return False
    _unlock(bus, ids)
    try:
        _store(bus, ids, family.acceleration_limit[0], _HIGHEST_ACCELERATION, "acceleration limit")
    finally:
        bus.line.write_and_verify(family.lock, dict.fromkeys(ids, 1))
    return True


def _question(text: str) -> str:
    return (
        f"{text} This writes the servos' EEPROM and turns their torque off, so support the robot."
    )


def _unlock_and_drop_delay(bus: BusDriver, ids: list[int]) -> None:
    _unlock(bus, ids)
    if bus.family.return_delay:
        _store(bus, ids, bus.family.return_delay, 0, "return delay")


def _unlock(bus: BusDriver, ids: list[int]) -> None:
    zeros = dict.fromkeys(ids, 0)
    bus.line.write_and_verify(bus.family.torque, zeros)
    if bus.family.lock:
        bus.line.write_and_verify(bus.family.lock, zeros)


def _store(bus: BusDriver, ids: list[int], register: Register, value: int, name: str) -> None:
    bus.line.write(register, dict.fromkeys(ids, value))
    time.sleep(_EEPROM_S)
    answers = bus.line.read(ids, register)
    if kept := [servo for servo in ids if answers[servo][register] != value]:
        raise RobotError(f"ID {listed(kept)} kept the {name}. Try again, or use the maker's tool.")
