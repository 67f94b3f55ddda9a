"""The errors that servos report, and their remedies."""

from robomdp.robots.hardware.drivers.bus.families import REMEDIES, VOLTAGE, Family
from robomdp.robots.hardware.drivers.bus.line import Answer, Line
from robomdp.robots.hardware.drivers.bus.roster import Servo

_ALERT = 0x80


def reports_error(family: Family, answer: Answer) -> bool:
    if family.error_register:
        return bool(answer.error & _ALERT)
    return any(answer.error >> bit & 1 for bit in family.errors)


def explain_error(line: Line, family: Family, id_: int, servo: Servo, answer: Answer) -> str:
    """What the servo reports, and then the remedies."""
    bits = answer.error
    if family.error_register:
        bits = line.read([id_], family.error_register)[id_][family.error_register]
    causes = [cause for bit, cause in family.errors.items() if bits >> bit & 1]
    remedies = [REMEDIES[cause] for cause in causes if cause != VOLTAGE]
    if VOLTAGE in causes:
        voltage_v = line.read([id_], family.voltage)[id_][family.voltage] / 10
        remedies.insert(0, explain_voltage(servo, voltage_v))
    problem = " and ".join(causes) or "a hardware error"
    return " ".join([f"{problem}.", *dict.fromkeys(remedies)])


def explain_voltage(servo: Servo, voltage_v: float) -> str:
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
