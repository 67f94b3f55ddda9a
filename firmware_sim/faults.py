"""The faults that can be injected into a virtual device."""

from dataclasses import dataclass
from typing import NamedTuple

from robomdp.errors import ConfigError, unknown


@dataclass(frozen=True)
class Fault:
    meaning: str
    default: float
    largest: float


# A value of 0 ends a fault that lasts.
FAULTS = {
    "lost": Fault("this share of frames, either way, is lost", 0.01, 1),
    "corrupt": Fault("this share has a byte changed, added or dropped", 0.01, 1),
    "split": Fault("this share arrives in two pieces", 0.5, 1),
    "late": Fault("this share is held up for 50 ms, with all behind it", 0.01, 1),
    "latency": Fault("replies take this many seconds longer", 0.016, 10),
    "echo": Fault("this share of requests comes back to the host", 1, 1),
    "noise": Fault("the board prints its boot message", 1, 1),
    "brownout": Fault("the supply collapses for this many seconds", 0.3, 3600),
    "battery": Fault("the supply sinks by this many volts", 2, 30),
    "stall": Fault("the servos draw this many amperes more", 12, 30),
    "restart": Fault("the board restarts, which takes this many seconds", 0.1, 60),
    "unplug": Fault("the port vanishes", 1, 1),
    "lifted": Fault("a hand holds the robot this many metres higher", 0.25, 1),
    "overturned": Fault("the robot is laid on its back", 1, 1),
    "moved": Fault("the robot is put down this many metres to the side", 0.2, 10),
    "covered": Fault("the tracker cannot see the robot", 1, 1),
    "frozen": Fault("the tracker repeats its last frame", 1, 1),
    "tracker_delay": Fault("poses take this many seconds more than tracker.delay_s", 0.05, 10),
    "imu": Fault("the IMU falls silent", 1, 1),
}
BUS_FAULTS = {
    "missing": Fault("the servo of this joint, counting from 1, is cut off", 5, 253),
    "overvoltage": Fault("the supply rises by this many volts", 1, 30),
    "factory": Fault("the servos go back to their factory settings, but keep their IDs", 1, 1),
}


def checked_value(name: str, value: float | None) -> float:
    known = FAULTS | BUS_FAULTS
    if name not in known:
        raise ConfigError(unknown("fault", name, known))
    fault = known[name]
    if value is not None and not 0 <= value <= fault.largest:
        raise ConfigError(f"The fault {name} is {value:g}. Give 0 to {fault.largest:g}.")
    return fault.default if value is None else value


class PlannedFault(NamedTuple):
    at_s: float
    name: str
    value: float


def parse_fault(text: str) -> PlannedFault:
    """From `NAME[=VALUE][@SECONDS]`."""
    fault, _, when = text.partition("@")
    name, _, amount = fault.partition("=")
    message = f"Cannot read the fault '{text}'. Write it like lost=0.01 or restart@20."
    try:
        at_s = float(when or 0)
        value = float(amount) if amount else None
    except ValueError:
        raise ConfigError(message) from None
    if not at_s >= 0:  # NaN too
        raise ConfigError(message)
    return PlannedFault(at_s, name, checked_value(name, value))
