"""Where the time of a reading goes."""

from collections.abc import Mapping

from robomdp.robots.hardware.drivers.bus.families import Family
from robomdp.robots.hardware.drivers.bus.line import Line
from robomdp.robots.hardware.drivers.bus.roster import Servo
from robomdp.robots.hardware.port import LATENCY_REMEDY

_BEST_TRIP_S = 0.001
_DOCTOR = "`robomdp robot doctor` offers to"


def why_slow(line: Line, family: Family, servos: Mapping[int, Servo], read_s: float) -> str:
    """Name the setting that would save most, and how to change it."""
    ids, baud = list(servos), line.link.baud
    wire_s = line.wire_s(ids, family.position, family.velocity)
    wire_s += line.wire_s(ids[:1], family.mark, family.voltage)
    delays_s = sum(servo.delay_s for servo in servos.values())
    trips, usb_s = len(line.groups(ids)) + 1, read_s - wire_s - delays_s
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
