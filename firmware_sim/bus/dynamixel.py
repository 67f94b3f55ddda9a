"""The control tables of three Dynamixels, and how each behaves when it is written to."""

import math
from typing import ClassVar

from firmware_sim.bus.packets import Version2
from firmware_sim.bus.servos import PING, READ, REBOOT, SYNC_READ, EmulatedServo, with_sign_bit


class AX12A(EmulatedServo):
    factory: ClassVar = {
        (0, 2): 12,  # model
        (2, 1): 24,  # firmware
        (4, 1): 1,  # baud
        (5, 1): 250,  # return delay
        (8, 2): 1023,  # upper limit
        (12, 1): 60,  # lowest voltage
        (13, 1): 140,  # highest voltage
        (14, 2): 1023,  # most torque
        (16, 1): 2,  # reply level
        (18, 1): 36,  # shutdown
        (43, 1): 32,  # temperature
    }
    bauds: ClassVar = {1: 1_000_000, 3: 500_000, 16: 115_200, 34: 57_600, 207: 9600}
    top, span_rad = 1023, math.radians(300)
    eeprom_size, id_at, baud_at, delay_at, torque_at = 24, 3, 4, 5, 24
    refusals = 16, 64

    def restart(self) -> None:
        super().restart()
        self.set(34, 2, self.get(14))

    @property
    def driving(self) -> bool:
        return super().driving and self.get(34) > 0

    def update_registers(self) -> None:
        decivolts = round(10 * self.inputs.voltage_v)
        self.set(36, 2, min(max(self._count(), 0), 1023))
        self.set(38, 2, with_sign_bit(round(self._rpm() / 0.111), 10))
        self.table[42] = min(decivolts, 255)
        self.errors = self.errors & ~1 | (not self.table[12] <= decivolts <= self.table[13])
        if self.driving and self.inputs.jammed:
            self.errors |= 32
        if self.errors & self.table[18]:
            self.set(34, 2, 0)

    def write(self, address: int, data: bytes) -> int:
        before = self.table[30:32]
        written = self._store(address, data)
        if 34 in written:
            self.errors = 0
        wheel = self.get(6) == self.get(8) == 0
        if 30 in written:
            if not (wheel or self.get(6) <= self.get(30) <= self.get(8)):
                self.table[30:32] = before
                return 2
            self.table[24] = 1
        if 24 in written or 30 in written:
            self.goal_rad = self.inputs.angle_rad if wheel else self._angle_rad(self.get(30))
        return 0

    def replies_to(self, code: int) -> bool:
        return self.table[16] >= {PING: 0, READ: 1}.get(code, 2)


class XL430(EmulatedServo):
    protocol = Version2()
    instructions = EmulatedServo.instructions | {SYNC_READ, REBOOT}
    factory: ClassVar = {
        (0, 2): 1060,  # model
        (6, 1): 42,  # firmware
        (8, 1): 1,  # baud
        (9, 1): 250,  # return delay
        (11, 1): 3,  # operating mode
        (32, 2): 140,  # highest voltage
        (34, 2): 60,  # lowest voltage
        (48, 4): 4095,  # upper limit
        (63, 1): 52,  # shutdown
        (68, 1): 2,  # reply level
        (146, 1): 30,  # temperature
    }
    bauds: ClassVar = dict(
        enumerate([9600, 57_600, 115_200, 1_000_000, 2_000_000, 3_000_000, 4_000_000, 4_500_000])
    )
    eeprom_size, id_at, baud_at, delay_at, torque_at = 64, 7, 8, 9, 64
    refusals = 3, 2
    _RANGE, _LIMIT, _ACCESS, _EXPIRED = 4, 6, 7, 255

    def restart(self) -> None:
        super().restart()
        self._turns = 0  # forgotten when torque came on

    @property
    def error_byte(self) -> int:
        return 128 if self.errors else 0

    @property
    def ping_data(self) -> bytes:
        return bytes(self.table[0:2] + self.table[6:7])

    def update_registers(self) -> None:
        decivolts, way = round(10 * self.inputs.voltage_v), -1 if self.table[10] & 1 else 1
        self.set(128, 4, round(way * self._rpm() / 0.229))
        self.set(132, 4, self._mirrored(self._count()) - 4096 * self._turns + self.get(20, 4, True))
        self.set(144, 2, decivolts)
        self.errors |= not self.get(34) <= decivolts <= self.get(32)
        self.errors |= 32 * (self.driving and self.inputs.jammed)
        self.table[70] = self.errors
        if self.errors & self.table[63]:
            self.table[64] = 0

    def check_watchdog(self, duration_s: float) -> None:
        if self.driving and 0 < self.table[98] < 128 and duration_s > 0.02 * self.table[98]:
            self.table[98], self.goal_rad = self._EXPIRED, self.inputs.angle_rad

    def write(self, address: int, data: bytes) -> int:
        was_driving, end = self.driving, address + len(data)
        if (address < 64 and was_driving) or (address < 147 and end > 120):
            return self._ACCESS
        if (
            self.table[98] == self._EXPIRED
            and address < 120
            and end > 98
            and (address, data) != (98, b"\0")
        ):
            return self._RANGE
        before = self.table[116:120]
        written = self._store(address, data)
        if 116 in written:
            if not self.get(52, 4) <= self.get(116, 4, True) <= self.get(48, 4):
                self.table[116:120] = before
                return self._LIMIT
            self.table[64] |= self.table[10] >> 3 & 1  # the drive mode in which a goal does this
        if self.errors & self.table[63]:
            self.table[64] = 0
        if self.driving and not was_driving:
            self._turns = self._mirrored(self._count()) // 4096
        if (64 in written or 116 in written) and self.table[11] == 3:
            goal = self.get(116, 4) - self.get(20, 4, True) + 4096 * self._turns
            self.goal_rad = self._angle_rad(self._mirrored(goal))
        return 0

    def replies_to(self, code: int) -> bool:
        return self.table[68] >= {PING: 0, READ: 1, SYNC_READ: 1}.get(code, 2)

    def _mirrored(self, count: int) -> int:
        return 4095 - count if self.table[10] & 1 else count


class XL330(XL430):
    factory: ClassVar = XL430.factory | {
        (0, 2): 1200,  # model
        (32, 2): 70,  # highest voltage
        (34, 2): 35,  # lowest voltage
        (63, 1): 53,  # shutdown, on a bad voltage too
    }
