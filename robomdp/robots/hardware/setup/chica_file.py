"""The text file in which the owner of a MakeYourPet hexapod describes it to the Chica app.

It is read into the conventions of configs/hexapod.urdf: x is forward and y left; at zero the
femur is level and the tibia upright; positive angles swing a leg forward, raise it, and move the
foot outward. docs/how-to/chica.md lists what we assume, since the file does not say it.
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from robomdp.errors import FileError
from robomdp.files import PathLike

MAX_BYTES = 1_000_000
CALIBRATED_RAD = math.pi / 4  # the owner has measured each servo this far to either side
_LEGS = {
    f"{letter}{number}": f"{side}_{place}"
    for letter, side in (("L", "left"), ("R", "right"))
    for number, place in enumerate(("front", "middle", "rear"), 1)
}
_SERVO_PINS = range(18)
_SWITCH_PINS = range(18, 24)
_RELAY_PINS = range(26, 27)
_LEAST_SWING_US = 300  # between the two pulses. A servo that turns 360° still has 500


@dataclass(frozen=True)
class ChicaServo:
    label: str  # as in the file, such as L11
    channel: int  # the header as the board labels it: P0 is 1
    centre_us: float
    us_per_rad: float  # of the joint's angle, and so signed


@dataclass(frozen=True)
class ChicaLeg:
    name: str  # left_front to right_rear
    hip_m: tuple[float, float, float]
    yaw_rad: float  # where the coxa points when its servo is centred; pi / 2 is to the left
    servos: tuple[ChicaServo, ...]  # hip, knee, ankle
    switch: int | None  # the sensor header, from 1
    high_when_down: bool


@dataclass(frozen=True)
class ChicaFile:
    legs: tuple[ChicaLeg, ...]
    coxa_m: float
    femur_m: float
    tibia_m: float
    stand_rad: tuple[float, float, float]  # hip, knee and ankle when their servos are centred
    belly_m: float  # how far the floor is below the torso's origin when the robot sits
    min_voltage_v: float | None  # the cut-offs, if the file has them
    max_current_a: float | None


def read_chica_file(path: PathLike) -> ChicaFile:
    """Read the geometry and the wiring. Lines of any other kind are skipped."""
    lines = _Lines(path)
    if "RELAY" in lines:
        relay = lines.find("RELAY", "P26 1")
        relay.pin(_RELAY_PINS)
        if not relay.flag():
            raise relay.error(
                "the firmware sends pulses only while P26 is high, which would switch this relay "
                "off. Make the relay active high, and write 1"
            )
    legs = tuple(_leg(lines, label) for label in _LEGS)
    femur_deg = lines.find("FEMUR_ATTACH_ANGLE", "35").number(-90, 90)
    knee_deg = lines.find("TIBIA_ATTACH_ANGLE", "68").number(10, 170)  # between femur and tibia
    return ChicaFile(
        legs=legs,
        coxa_m=lines.find("COXA_LEN", "43").length_m(),
        femur_m=lines.find("FEMUR_LEN", "80").length_m(),
        tibia_m=lines.find("TIBIA_LEN", "134").length_m(),
        stand_rad=(0.0, math.radians(femur_deg), math.radians(knee_deg - 90)),
        belly_m=-lines.find("LEG_SITTING_Z", "-40").number(-500, 0) / 1000,
        min_voltage_v=_cut_off(lines, "WARN_VOL", "2 6.4 6 3", lowest=0),
        max_current_a=_cut_off(lines, "WARN_CUR", "2 8 10 3", lowest=0.1),
    )


def _cut_off(lines: "_Lines", key: str, example: str, lowest: float) -> float | None:
    """The line's values are a time, a warning level, the cut-off level and a number of beeps."""
    return lines.find(key, example).number(lowest, 32, at=2) if key in lines else None


def _leg(lines: "_Lines", label: str) -> ChicaLeg:
    left = 1 if label[0] == "L" else -1
    ahead = 2 - int(label[1])  # 1 for the front legs, 0 for the middle and -1 for the rear
    servos = tuple(
        _servo(lines, f"{label}{joint}", left * sense) for joint, sense in enumerate((-1, 1, -1), 1)
    )
    width = lines.find("L1_TO_R1", "126") if ahead else lines.find("L2_TO_R2", "163")
    x = ahead * lines.find("L1_TO_L3", "167").length_m() / 2
    y = width.length_m() / 2
    z = lines.find("LEG_CONNECTION_Z", "-10").number(-500, 500) / 1000
    # Measured from the line through the body's centre and the hip, toward the nearer end.
    attach_rad = math.radians(lines.find("COXA_ATTACH_ANGLE", "-8").number(-90, 90))
    switch = None
    high_when_down = True
    if f"TS_{label}" in lines:
        line = lines.find(f"TS_{label}", "P23 1")
        switch = line.pin(_SWITCH_PINS)
        high_when_down = line.flag()
    yaw_rad = left * (math.atan2(y, x) - ahead * attach_rad)
    return ChicaLeg(_LEGS[label], (x, left * y, z), yaw_rad, servos, switch, high_when_down)


def _servo(lines: "_Lines", label: str, sense: int) -> ChicaServo:
    line = lines.find(label, "P15 2000 1000")
    channel = line.pin(_SERVO_PINS)
    minus_us, plus_us = (line.number(500, 2500, at) for at in (1, 2))
    if abs(plus_us - minus_us) < _LEAST_SWING_US:
        raise line.error("the pulses are too close to be 90° apart. Measure them again")
    us_per_rad = sense * (plus_us - minus_us) / (2 * CALIBRATED_RAD)
    return ChicaServo(label, channel, (minus_us + plus_us) / 2, us_per_rad)


@dataclass(frozen=True)
class _Line:
    place: str
    key: str
    fields: list[str]
    pin_users: dict[int, str]  # of the whole file

    def error(self, problem: str) -> FileError:
        return FileError(f"{self.place}, {self.key}: {problem}.")

    def number(self, low: float, high: float, at: int = 0) -> float:
        text = self.fields[at].replace(",", ".")
        if not (re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", text) and low <= float(text) <= high):
            raise self.error(f"found {self.fields[at]!r:.40}. Give a number from {low} to {high}")
        return float(text)

    def length_m(self) -> float:
        return self.number(5, 1000) / 1000

    def flag(self) -> bool:
        if self.fields[1] not in ("0", "1"):
            raise self.error(f"found {self.fields[1]!r:.40}. Give 1 for active high, or else 0")
        return self.fields[1] == "1"

    def pin(self, pins: range) -> int:
        """The place of the line's pin among `pins`, counting from 1."""
        name = self.fields[0]
        if re.fullmatch(r"S\d+", name):
            raise self.error(
                f"{name:.9} is on a second board, and robomdp drives a single Servo 2040. "
                "Wire everything to that, and give P pins"
            )
        pin = int(name[1:]) if re.fullmatch(r"P\d{1,3}", name) else -1
        if pin not in pins:
            allowed = f"P{pins[0]} to P{pins[-1]}" if len(pins) > 1 else f"P{pins[0]}"
            raise self.error(f"found the pin {name!r:.40}. On a Servo 2040, give {allowed}")
        if self.pin_users.setdefault(pin, self.key) != self.key:
            raise self.error(f"{self.pin_users[pin]} is on {name} too. Give each its own pin")
        return pins.index(pin) + 1


class _Lines:
    def __init__(self, path: PathLike) -> None:
        try:
            with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
        if len(text) > MAX_BYTES or "\0" in text:
            raise FileError(f"{path} is not a Chica file. Give text in UTF-8, of at most 1 MB.")
        self._path = path
        self._lines: dict[str, list[_Line]] = {}
        pin_users: dict[int, str] = {}
        for number, content in enumerate(text.split("\n"), 1):
            words = content.partition("#")[0].upper().split()
            if words:
                line = _Line(f"{path}, line {number}", words[0], words[1:], pin_users)
                self._lines.setdefault(line.key, []).append(line)

    def __contains__(self, key: str) -> bool:
        return key in self._lines

    def find(self, key: str, example: str) -> _Line:
        if key not in self:
            raise FileError(f"{self._path} has no line for {key}. Add one like `{key} {example}`.")
        first, *repeats = self._lines[key]
        for line in repeats:
            if line.fields != first.fields:
                raise line.error("an earlier line gives it other values. Keep one of them")
        if len(first.fields) != len(example.split()):
            raise first.error(f"found {len(first.fields)} values. Write it like `{key} {example}`")
        return first
