"""Finding the servos on a bus, and reading their settings."""

import math
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from robomdp.config import Config
from robomdp.errors import ConfigError, RobotError
from robomdp.robots.hardware.driver import hardware_of
from robomdp.robots.hardware.drivers.board_probe import refuse_boards
from robomdp.robots.hardware.drivers.bus.families import Family, Model, Register
from robomdp.robots.hardware.drivers.bus.line import Line, RegisterValues
from robomdp.robots.hardware.link import NoReplyError

_ALL_IDS = (*range(1, 253), 0)
_MOST_SERVOS = 40  # the goals of more would overflow the AX-12A's receive buffer
_LARGEST_OFFSET = 1024  # in position control, an X ignores a larger one
_TOOL = "with the maker's tool"


@dataclass(frozen=True)
class ServoSettings:
    model: Model
    low: int  # the limits that it keeps to by itself
    high: int
    turn: range  # the counts that it can reach without crossing its encoder's zero
    velocity_unit_counts_s: float
    delay_s: float  # before each reply
    count_settings: tuple[int, ...]
    voltage_range_v: tuple[float, float]  # outside which it reports an error
    max_acceleration_rad_s2: float

    @property
    def max_voltage_v(self) -> float:
        return min(self.voltage_range_v[1], self.model.max_voltage_v)


class ServoFinder:
    """It takes the IDs from the config, or else from its first search."""

    def __init__(self, line: Line, family: Family, config: Config) -> None:
        self._line = line
        self._family = family
        self.ids = hardware_of(config).ids
        self.size = sum(len(leg.stand_rad) for leg in config.body.legs.values())
        self.heard: set[int] = set()  # every ID that has answered, even if it is unusable

    def find_all(self) -> dict[int, ServoSettings]:
        """Find one servo for each joint, and refuse any whose settings are unusable."""
        self._check_size()
        # Servo frames can crash a Chica board, and MicroPython takes some bytes for Ctrl-C or -D.
        refuse_boards(self._line.link)
        family = self._family
        try:
            self.ids = self.ids or self._require_all(self.present())
            self._require_models(self._line.read(self.ids, family.model))
            last = family.acceleration_limit[1] if family.acceleration_limit else family.torque
            settings = self._line.read(self.ids, Register(0), last)
        except NoReplyError:
            self._require_all(self.present())
            raise
        return {servo: self._servo(servo, settings[servo]) for servo in self.ids}

    def present(self) -> list[int]:
        answers = self._line.scan(self.ids or _ALL_IDS, self.size, self._family.model)
        self._require_models(answers)
        return list(answers)[: self.size]

    def _check_size(self) -> None:
        if self.size > _MOST_SERVOS:
            raise ConfigError(
                f"The body has {self.size} joints. A bus drives up to {_MOST_SERVOS}."
            )
        if self.ids and not len(set(self.ids)) == len(self.ids) == self.size:
            raise ConfigError(
                f"hardware.ids is {list(self.ids)}. Give {self.size} different IDs, one a joint."
            )

    def _require_all(self, present: list[int]) -> tuple[int, ...]:
        if len(present) == self.size:
            return tuple(present)
        link = self._line.link
        missing = set(self.ids) - set(present)
        if not present:
            problem = f"No {self._family.name} servo answers"
        elif missing:
            problem = f"No answer comes from ID {format_ids(missing)}"
        else:
            problem = (
                f"The body has {self.size} joints, and only ID {format_ids(present)} can be found"
            )
        raise MissingServoError(
            f"{problem} on {link.name} at {link.baud:,} baud. Check the power and the cables, and "
            "that each servo has an ID of its own and replies to reads."
            + ("" if present else " For other servos, give their --config.")
        )

    def _require_models(self, answers: Mapping[int, RegisterValues]) -> None:
        """Two families share a framing, and one's goal address is in the other's EEPROM."""
        family = self._family
        self.heard.update(answers)
        names = ", ".join(model.name for model in family.models.values())
        for servo, answer in list(answers.items())[: self.size]:
            if answer[family.model] not in family.models:
                raise RobotError(
                    f"Servo {servo} gives the model number {answer[family.model]}, and this driver "
                    f"knows {names}. Check hardware.driver or, if "
                    "that servo is no joint, list the joints' servos in hardware.ids."
                )

    def _servo(self, servo: int, settings: RegisterValues) -> ServoSettings:
        family = self._family
        low, high = (settings[limit] for limit in family.limits)
        turns_without_end = low == high == 0
        if family.position_mode:
            mode, position_control = family.position_mode
            turns_without_end |= settings[mode] != position_control
        if turns_without_end:
            raise RobotError(
                f"Servo {servo} is in a wheel or multi-turn mode. Set it to position control "
                f"within one turn, {_TOOL}."
            )
        if family.oldest_firmware:
            firmware, oldest = family.oldest_firmware
            if settings[firmware] < oldest:
                raise RobotError(
                    f"Servo {servo} has firmware {settings[firmware]}, which has no watchdog. "
                    f"Update it to {oldest} or later, {_TOOL}."
                )
        offset = settings[family.homing_offset] if family.homing_offset else 0
        if abs(offset) > _LARGEST_OFFSET:
            offset = 0
        has_fine_speed = family.fine_speed and settings[family.fine_speed]
        turn = range(max(offset, 0), family.top_count + min(offset, 0) + 1)
        low_v, high_v = (settings[limit] / 10 for limit in family.voltage_range)
        return ServoSettings(
            model=family.models[settings[family.model]],
            low=max(low, turn[0]),
            high=min(high, turn[-1]),
            turn=turn,
            velocity_unit_counts_s=1 if has_fine_speed else family.velocity_unit_counts_s,
            delay_s=2e-6 * settings[family.return_delay] if family.return_delay else 0,
            count_settings=tuple(settings[register] for register in family.count_settings),
            voltage_range_v=(low_v, high_v),
            max_acceleration_rad_s2=self._max_acceleration_rad_s2(settings),
        )

    def _max_acceleration_rad_s2(self, settings: RegisterValues) -> float:
        family = self._family
        if not family.acceleration_limit:
            return math.inf
        limit, multiplier = (settings[register] for register in family.acceleration_limit)
        # Tools that write the limit as two bytes leave the multiplier at 0, and it still moves.
        counts_s2 = 100 * limit * max(multiplier, 1)
        return counts_s2 * math.tau / (family.top_count + 1) if limit else math.inf


class MissingServoError(RobotError):
    """Fewer servos answer than the body has joints."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} `robomdp robot doctor` looks at other baud rates.")
        self.problem = problem


def settings_checksum(servos: Mapping[int, ServoSettings]) -> str:
    """Changes with every setting that would make a calibration wrong."""
    facts = [(id_, servo.model.name, servo.count_settings) for id_, servo in sorted(servos.items())]
    return f"{zlib.crc32(repr(facts).encode()):08x}"


def format_ids(ids: Iterable[int]) -> str:
    """Such as "1-6, 8-18"."""
    ids = set(ids)
    firsts = sorted(id_ for id_ in ids if id_ - 1 not in ids)
    lasts = sorted(id_ for id_ in ids if id_ + 1 not in ids)
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))
