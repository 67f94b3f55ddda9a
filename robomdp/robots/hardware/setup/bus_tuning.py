"""The only writes to EEPROM: baud rate, return delay and acceleration limit, once confirmed."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from robomdp.errors import ConfigError, RobotError
from robomdp.robots.hardware.drivers.bus.discovery import format_ids
from robomdp.robots.hardware.drivers.bus.driver import BusDriver
from robomdp.robots.hardware.drivers.bus.families import Register
from robomdp.robots.hardware.drivers.bus.limits import explain_slow_acceleration

Confirm = Callable[[str], bool]
_EEPROM_S = 0.1  # for a write to be stored, and for its last byte to have left at any rate
_HIGHEST_ACCELERATION = 254  # 39 rad/s²


def find_at_other_bauds(bus: BusDriver) -> dict[int, list[int]]:
    """The IDs that answer at baud rates other than the link's, by baud rate."""
    link = bus.line.link
    family = bus.family
    finder = bus.finder
    wanted_baud = link.baud
    found = set(finder.present())
    ids_by_baud = {}
    try:
        for baud in (*family.baud_codes, *family.unconfirmed_bauds):
            if baud == wanted_baud or len(found) >= finder.size:
                continue
            with suppress(ConfigError):  # a rate that the adapter lacks
                link.set_baud(baud)
                ids = [servo for servo in finder.present() if servo not in found]
                if ids:
                    ids_by_baud[baud] = ids
                    found.update(ids)
    finally:
        link.set_baud(wanted_baud)
    return ids_by_baud


def describe(ids_by_baud: Mapping[int, list[int]]) -> str:
    return " and ".join(
        f"ID {format_ids(ids)} at {baud:,} baud" for baud, ids in ids_by_baud.items()
    )


def set_baud_rates(bus: BusDriver, ids_by_baud: Mapping[int, list[int]], confirm: Confirm) -> bool:
    """Set these servos to the link's baud rate, if the owner agrees."""
    family = bus.family
    line = bus.line
    wanted_baud = line.link.baud
    if wanted_baud not in family.baud_codes:
        rates = ", ".join(map(str, sorted(family.baud_codes)))
        raise ConfigError(f"hardware.baud is {wanted_baud}. These servos can be set to {rates}.")
    delay = ", with no return delay" if family.return_delay else ""
    if not confirm(
        _question(f"Found {describe(ids_by_baud)}. Set them to {wanted_baud:,} baud{delay}?")
    ):
        return False
    for baud, ids in ids_by_baud.items():
        line.link.set_baud(baud)
        try:
            _unlock_and_zero_delay(bus, ids)
            line.write(family.baud, dict.fromkeys(ids, family.baud_codes[wanted_baud]))
            time.sleep(_EEPROM_S)
        finally:
            line.link.set_baud(wanted_baud)
        if family.lock:
            line.write_and_verify(family.lock, dict.fromkeys(ids, 1))
    return True


def zero_return_delays(bus: BusDriver, confirm: Confirm) -> bool:
    """Set every return delay to 0, if there is one and the owner agrees."""
    ids = [id_ for id_, servo in bus.servos.items() if servo.delay_s]
    question = f"The bus is too slow. Set the return delay of ID {format_ids(ids)} to 0?"
    agreed = bool(ids) and confirm(_question(question))
    if agreed:
        _unlock_and_zero_delay(bus, ids)
    return agreed


def raise_acceleration(bus: BusDriver, ids: list[int], confirm: Confirm) -> bool:
    """Set the acceleration limit of these servos to its highest value, if the owner agrees."""
    family = bus.family
    assert family.acceleration_limit is not None
    assert family.lock is not None
    problem = explain_slow_acceleration(bus.servos, ids)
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


def _unlock_and_zero_delay(bus: BusDriver, ids: list[int]) -> None:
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
    kept = [servo for servo in ids if answers[servo][register] != value]
    if kept:
        raise RobotError(
            f"ID {format_ids(kept)} kept the {name}. Try again, or use the maker's tool."
        )
