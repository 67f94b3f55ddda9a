"""Explaining the errors that servos report and the slowness of a bus, with their remedies."""

from collections.abc import Mapping, Sequence

from robomdp.robots.hardware.drivers.bus.discovery import ServoSettings
from robomdp.robots.hardware.drivers.bus.families import REMEDIES, VOLTAGE, Family, Register
from robomdp.robots.hardware.drivers.bus.line import Line, RegisterValues
from robomdp.robots.serial_port import LATENCY_REMEDY

_ALERT = 0x80
_BEST_TRIP_S = 0.001
_DOCTOR = "`robomdp robot doctor` offers to"


def reports_error(family: Family, answer: RegisterValues) -> bool:
    if family.error_register:
        return bool(answer.error & _ALERT)
    return any(answer.error >> bit & 1 for bit in family.errors)


def error_causes(line: Line, family: Family, id_: int, answer: RegisterValues) -> list[str]:
    bits = answer.error
    if family.error_register:
        bits = line.read([id_], family.error_register)[id_][family.error_register]
    return [cause for bit, cause in family.errors.items() if bits >> bit & 1]


def explain_error(
    line: Line, family: Family, id_: int, servo: ServoSettings, answer: RegisterValues
) -> str:
    """What the servo reports, and then the remedies."""
    causes = error_causes(line, family, id_, answer)
    remedies = [REMEDIES[cause] for cause in causes if cause != VOLTAGE]
    if VOLTAGE in causes:
        voltage_v = line.read([id_], family.voltage)[id_][family.voltage] / 10
        remedies.insert(0, explain_voltage(servo, voltage_v))
    problem = " and ".join(causes) or "a hardware error"
    return " ".join([f"{problem}.", *dict.fromkeys(remedies)])


def explain_voltage(servo: ServoSettings, voltage_v: float) -> str:
    low_v, high_v = servo.voltage_range_v
    if voltage_v > high_v:
        return (
            f"The supply is too high: {voltage_v:g} V, and this {servo.model.name} takes no more "
            f"than {servo.max_voltage_v:g} V. Switch it off and lower it. A full lithium battery "
            "has 4.2 V a cell, so it may need a regulator."
        )
    if voltage_v < low_v:
        return (
            f"The supply is too low: {voltage_v:g} V, and the servo needs {low_v:g} V. Check the "
            f"cables, or charge the battery to no more than {servo.max_voltage_v:g} V."
        )
    return (
        f"The supply has been outside {low_v:g} to {high_v:g} V, and is at {voltage_v:g} V now. "
        "Check the cables, and that it can carry the load."
    )


def why_slow(
    line: Line,
    family: Family,
    servos: Mapping[int, ServoSettings],
    registers: Sequence[Register],
    read_s: float,
) -> str:
    """Name the setting that would speed up a reading of `registers` most, and how to change it."""
    ids = list(servos)
    baud = line.link.baud
    # A tick also checks one servo's restart marker and voltage, in a round trip of its own.
    wire_s = line.wire_s(ids, *registers)
    wire_s += line.wire_s(ids[:1], family.restart_marker, family.voltage)
    trips = len(line.groups(ids)) + 1
    delays_s = sum(servo.delay_s for servo in servos.values())
    usb_s = read_s - wire_s - delays_s
    slower = "timing.tick_s" if family.sync_read else "timing.tick_s or timing.ticks_per_reading"
    savings_s = {
        f"The bus is as fast as it gets. Raise {slower}.": _BEST_TRIP_S,
        f"Each of its {trips} round trips loses {1000 * usb_s / trips:.1f} ms on USB, or to a busy "
        f"computer. {LATENCY_REMEDY}, or raise {slower}.": usb_s - _BEST_TRIP_S * trips,
        f"The servos' return delay takes {1000 * delays_s:.0f} ms of that. {_DOCTOR} set it "
        "to 0.": delays_s,
        f"The baud rate of {baud:,} takes {1000 * wire_s:.0f} ms of that. Set hardware.baud = "
        f"1_000_000, and {_DOCTOR} set the servos to it.": wire_s * (1 - baud / 1_000_000),
    }
    return max(savings_s, key=savings_s.__getitem__)
