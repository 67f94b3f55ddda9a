"""The control table of a Feetech STS3215, and how it behaves when it is written to."""

import math
from typing import ClassVar

from firmware_sim.bus.servos import (
    PING,
    READ,
    REBOOT,
    SYNC_READ,
    EmulatedServo,
    from_sign_bit,
    with_sign_bit,
)

# Error bits.
_BAD_VOLTAGE = 1
_OVERLOAD = 32
# Bits of the phase register.
_FINE_SPEED = 4
_ZERO_IS_FULL_SPEED = 8
_MULTI_TURN = 16
_SET_CENTRE = 128  # a value of the torque register


class STS3215(EmulatedServo):
    """The 7.4 V kind."""

    instructions = EmulatedServo.instructions | {SYNC_READ, REBOOT}
    factory: ClassVar = {
        (0, 2): 0x0A03,  # firmware
        (3, 2): 777,  # model
        (8, 1): 1,  # reply level
        (11, 2): 4095,  # upper limit
        (13, 1): 70,  # highest temperature
        (14, 1): 80,  # highest voltage
        (15, 1): 40,  # lowest voltage
        (18, 1): 0b1100,  # phase
        (19, 1): 44,  # the errors that unload it: heat, current and overload, but not voltage
        (48, 2): 1000,  # torque limit
        (55, 1): 1,  # lock
        (63, 1): 30,  # temperature
        (85, 1): 50,  # acceleration limit, in 100 counts/s²
        (86, 1): 1,  # its multiplier
    }
    bauds: ClassVar = dict(
        enumerate([1_000_000, 500_000, 250_000, 128_000, 115_200, 76_800, 57_600, 38_400])
    )
    eeprom_size = 40
    id_at = 5
    baud_at = 6
    torque_at = 40
    also_stored = range(80, 87)
    # Register addresses.
    _REPLY_LEVEL = 8
    _LOWER_LIMIT = 9
    _UPPER_LIMIT = 11
    _HIGHEST_VOLTAGE = 14
    _LOWEST_VOLTAGE = 15
    _PHASE = 18
    _SHUTDOWN_MASK = 19
    _OFFSET = 31
    _MODE = 33
    _ACCELERATION = 41
    _GOAL = 42
    _SPEED_CAP = 46
    _LOCK = 55
    _POSITION = 56
    _SPEED = 58
    _LOAD = 60
    _VOLTAGE = 62
    _STATUS = 65
    _ACCELERATION_LIMIT = 85
    _ACCELERATION_MULTIPLIER = 86

    @property
    def driving(self) -> bool:
        # Overload leaves it a fifth of its torque.
        return super().driving and not self.errors & self.table[self._SHUTDOWN_MASK] & ~_OVERLOAD

    @property
    def max_acceleration_rad_s2(self) -> float:
        multiplier = max(self.table[self._ACCELERATION_MULTIPLIER], 1)
        steps = self.table[self._ACCELERATION] or self.table[self._ACCELERATION_LIMIT] * multiplier
        return steps * 100 * math.tau / 4096 or math.inf

    def tune(self) -> None:
        self._store(self._ACCELERATION_LIMIT, bytes([254]))

    def update_registers(self) -> None:
        phase = self.table[self._PHASE]
        decivolts = round(10 * self.inputs.voltage_v)
        position = self._count() - self._offset()
        if not phase & _MULTI_TURN:
            position %= 4096
        self.set(self._POSITION, 2, with_sign_bit(position, 15))
        speed = round(self._rpm() * 4096 / 60 / 50) * (50 if phase & _FINE_SPEED else 1)
        self.set(self._SPEED, 2, with_sign_bit(speed, 15))
        overloaded = self.driving and (self.inputs.jammed or bool(self.errors & _OVERLOAD))
        load = 1 if overloaded else self._load()
        self.set(self._LOAD, 2, with_sign_bit(round(-1000 * load), 10))  # its sign is reversed
        self.errors = _OVERLOAD if overloaded else 0
        if not self.table[self._LOWEST_VOLTAGE] <= decivolts <= self.table[self._HIGHEST_VOLTAGE]:
            self.errors |= _BAD_VOLTAGE
        self.table[self._VOLTAGE] = min(decivolts, 255)
        self.table[self._STATUS] = self.errors

    def write(self, address: int, data: bytes) -> int:
        written = self._store(address, data, lasting=not self.table[self._LOCK])
        if self.table[self.torque_at] == _SET_CENTRE:  # from now on, this angle reads 2048
            self._store(self._OFFSET, with_sign_bit(self._count() - 2048, 11).to_bytes(2, "little"))
            self.table[self.torque_at] = 0
        if self._ACCELERATION in written and self.table[self._ACCELERATION_LIMIT]:
            self.table[self._ACCELERATION] = min(
                self.table[self._ACCELERATION], self.table[self._ACCELERATION_LIMIT]
            )
        if self._GOAL in written:
            self.table[self.torque_at] = 1
        if {self.torque_at, self._GOAL, self._SPEED_CAP} & set(written):
            low = self.get(self._LOWER_LIMIT)
            high = self.get(self._UPPER_LIMIT)
            goal = from_sign_bit(self.get(self._GOAL), 15)
            goal = min(max(goal, low), high) if low or high else goal
            has_speed = self.get(self._SPEED_CAP) or self.table[self._PHASE] & _ZERO_IS_FULL_SPEED
            still = self.table[self._MODE] or not has_speed
            self.goal_rad = (
                self.inputs.angle_rad if still else self._angle_rad(goal + self._offset())
            )
        return 0

    def replies_to(self, code: int) -> bool:
        return code in (PING, READ, SYNC_READ) or (
            self.table[self._REPLY_LEVEL] == 1 and code != REBOOT
        )

    def _offset(self) -> int:
        return from_sign_bit(self.get(self._OFFSET), 11)


class STS3215For12V(STS3215):
    factory: ClassVar = STS3215.factory | {(14, 1): 140}
