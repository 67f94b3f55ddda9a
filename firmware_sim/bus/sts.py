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
    eeprom_size, id_at, baud_at, torque_at = 40, 5, 6, 40
    also_stored = range(80, 87)

    @property
    def driving(self) -> bool:
        # Overload leaves it a fifth of its torque.
        return super().driving and not self.errors & self.table[19] & ~32

    @property
    def max_acceleration_rad_s2(self) -> float:
        steps = self.table[41] or self.table[85] * max(self.table[86], 1)
        return steps * 100 * math.tau / 4096 or math.inf

    def tune(self) -> None:
        self._store(85, bytes([254]))

    def update_registers(self) -> None:
        phase, decivolts = self.table[18], round(10 * self.inputs.voltage_v)
        position = self._count() - self._offset()
        self.set(56, 2, with_sign_bit(position if phase & 16 else position % 4096, 15))
        speed = round(self._rpm() * 4096 / 60 / 50) * (50 if phase & 4 else 1)
        self.set(58, 2, with_sign_bit(speed, 15))
        overloaded = self.driving and (self.inputs.jammed or bool(self.errors & 32))
        self.set(60, 2, with_sign_bit(-1000 if overloaded else 0, 10))
        self.errors = 32 * overloaded | (not self.table[15] <= decivolts <= self.table[14])
        self.table[62], self.table[65] = min(decivolts, 255), self.errors

    def write(self, address: int, data: bytes) -> int:
        written = self._store(address, data, lasting=not self.table[55])
        if self.table[40] == 128:  # for good, this pose now reads 2048
            self._store(31, with_sign_bit(self._count() - 2048, 11).to_bytes(2, "little"))
            self.table[40] = 0
        if 41 in written and self.table[85]:
            self.table[41] = min(self.table[41], self.table[85])
        if 42 in written:
            self.table[40] = 1
        if {40, 42, 46} & set(written):
            low, high, goal = self.get(9), self.get(11), from_sign_bit(self.get(42), 15)
            goal = min(max(goal, low), high) if low or high else goal
            still = self.table[33] or not (self.get(46) or self.table[18] & 8)
            self.goal_rad = (
                self.inputs.angle_rad if still else self._angle_rad(goal + self._offset())
            )
        return 0

    def replies_to(self, code: int) -> bool:
        return code in (PING, READ, SYNC_READ) or (self.table[8] == 1 and code != REBOOT)

    def _offset(self) -> int:
        return from_sign_bit(self.get(31), 11)


class STS3215For12V(STS3215):
    factory: ClassVar = STS3215.factory | {(14, 1): 140}
