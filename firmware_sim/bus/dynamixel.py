"""The control tables of three Dynamixels, and how each behaves when it is written to."""

import math
from typing import ClassVar

from firmware_sim.bus.packets import Version2
from firmware_sim.bus.servos import PING, READ, REBOOT, SYNC_READ, EmulatedServo, with_sign_bit

# Error bits.
_BAD_VOLTAGE = 1
_OVERLOAD = 32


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
    top_count = 1023
    span_rad = math.radians(300)
    eeprom_size = 24
    id_at = 3
    baud_at = 4
    delay_at = 5
    torque_at = 24
    error_codes = 16, 64
    _ANGLE_LIMIT_ERROR = 2
    # Register addresses.
    _LOWER_LIMIT = 6
    _UPPER_LIMIT = 8
    _LOWEST_VOLTAGE = 12
    _HIGHEST_VOLTAGE = 13
    _MAX_TORQUE = 14
    _REPLY_LEVEL = 16
    _SHUTDOWN_MASK = 18
    _GOAL = 30
    _TORQUE_LIMIT = 34
    _POSITION = 36
    _SPEED = 38
    _LOAD = 40
    _VOLTAGE = 42

    def restart(self) -> None:
        super().restart()
        self.set(self._TORQUE_LIMIT, 2, self.get(self._MAX_TORQUE))

    @property
    def driving(self) -> bool:
        return super().driving and self.get(self._TORQUE_LIMIT) > 0

    def update_registers(self) -> None:
        decivolts = round(10 * self.inputs.voltage_v)
        self.set(self._POSITION, 2, min(max(self._count(), 0), 1023))
        self.set(self._SPEED, 2, with_sign_bit(round(self._rpm() / 0.111), 10))
        self.set(self._LOAD, 2, with_sign_bit(round(1023 * self._load()), 10))
        self.table[self._VOLTAGE] = min(decivolts, 255)
        self.errors &= ~_BAD_VOLTAGE
        if not self.table[self._LOWEST_VOLTAGE] <= decivolts <= self.table[self._HIGHEST_VOLTAGE]:
            self.errors |= _BAD_VOLTAGE
        if self.driving and self.inputs.jammed:
            self.errors |= _OVERLOAD
        if self.errors & self.table[self._SHUTDOWN_MASK]:
            self.set(self._TORQUE_LIMIT, 2, 0)

    def write(self, address: int, data: bytes) -> int:
        old_goal = self.get(self._GOAL)
        written = self._store(address, data)
        if self._TORQUE_LIMIT in written:
            self.errors = 0
        lower = self.get(self._LOWER_LIMIT)
        upper = self.get(self._UPPER_LIMIT)
        wheel = lower == upper == 0
        if self._GOAL in written:
            if not (wheel or lower <= self.get(self._GOAL) <= upper):
                self.set(self._GOAL, 2, old_goal)
                return self._ANGLE_LIMIT_ERROR
            self.table[self.torque_at] = 1
        if self.torque_at in written or self._GOAL in written:
            self.goal_rad = (
                self.inputs.angle_rad if wheel else self._angle_rad(self.get(self._GOAL))
            )
        return 0

    def replies_to(self, code: int) -> bool:
        return self.table[self._REPLY_LEVEL] >= {PING: 0, READ: 1}.get(code, 2)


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
    eeprom_size = 64
    id_at = 7
    baud_at = 8
    delay_at = 9
    torque_at = 64
    error_codes = 3, 2
    full_load = 1000
    _RANGE_ERROR = 4
    _LIMIT_ERROR = 6
    _ACCESS_ERROR = 7
    _ALERT = 128
    _EXPIRED = 255  # the watchdog's value once it has halted the servo
    _POSITION_CONTROL = 3
    _REVERSED = 1  # a bit of the drive mode
    _GOAL_ENABLES_TORQUE = 8  # another
    # Register addresses.
    _MODEL = 0
    _FIRMWARE = 6
    _DRIVE_MODE = 10
    _OPERATING_MODE = 11
    _HOMING_OFFSET = 20
    _HIGHEST_VOLTAGE = 32
    _LOWEST_VOLTAGE = 34
    _UPPER_LIMIT = 48
    _LOWER_LIMIT = 52
    _SHUTDOWN_MASK = 63
    _REPLY_LEVEL = 68
    _HARDWARE_ERROR = 70
    _WATCHDOG = 98
    _GOAL = 116
    _FIRST_READ_ONLY = 120
    _LOAD = 126
    _VELOCITY = 128
    _POSITION = 132
    _VOLTAGE = 144
    _READ_ONLY_END = 147

    def restart(self) -> None:
        super().restart()
        self._turns = 0  # whole turns, which it drops from its count when torque comes on

    @property
    def error_byte(self) -> int:
        return self._ALERT if self.errors else 0

    @property
    def ping_data(self) -> bytes:
        return self.get(self._MODEL).to_bytes(2, "little") + bytes([self.table[self._FIRMWARE]])

    def update_registers(self) -> None:
        decivolts = round(10 * self.inputs.voltage_v)
        sign = -1 if self.table[self._DRIVE_MODE] & self._REVERSED else 1
        offset = self.get(self._HOMING_OFFSET, 4, signed=True)
        self.set(self._LOAD, 2, round(sign * self.full_load * self._load()))
        self.set(self._VELOCITY, 4, round(sign * self._rpm() / 0.229))
        self.set(self._POSITION, 4, self._mirrored(self._count()) - 4096 * self._turns + offset)
        self.set(self._VOLTAGE, 2, decivolts)
        if not self.get(self._LOWEST_VOLTAGE) <= decivolts <= self.get(self._HIGHEST_VOLTAGE):
            self.errors |= _BAD_VOLTAGE
        if self.driving and self.inputs.jammed:
            self.errors |= _OVERLOAD
        self.table[self._HARDWARE_ERROR] = self.errors
        if self.errors & self.table[self._SHUTDOWN_MASK]:
            self.table[self.torque_at] = 0

    def check_watchdog(self, duration_s: float) -> None:
        limit = self.table[self._WATCHDOG]  # in 20 ms
        if self.driving and 0 < limit < 128 and duration_s > 0.02 * limit:
            self.table[self._WATCHDOG] = self._EXPIRED
            self.goal_rad = self.inputs.angle_rad

    def write(self, address: int, data: bytes) -> int:
        was_driving = self.driving
        end = address + len(data)
        is_read_only = address < self._READ_ONLY_END and end > self._FIRST_READ_ONLY
        if is_read_only or (address < self.eeprom_size and was_driving):
            return self._ACCESS_ERROR
        is_blocked = address < self._FIRST_READ_ONLY and end > self._WATCHDOG
        clears_watchdog = (address, data) == (self._WATCHDOG, b"\0")
        if self.table[self._WATCHDOG] == self._EXPIRED and is_blocked and not clears_watchdog:
            return self._RANGE_ERROR
        old_goal = self.get(self._GOAL, 4)
        written = self._store(address, data)
        if self._GOAL in written:
            goal = self.get(self._GOAL, 4, signed=True)
            if not self.get(self._LOWER_LIMIT, 4) <= goal <= self.get(self._UPPER_LIMIT, 4):
                self.set(self._GOAL, 4, old_goal)
                return self._LIMIT_ERROR
            if self.table[self._DRIVE_MODE] & self._GOAL_ENABLES_TORQUE:
                self.table[self.torque_at] |= 1
        if self.errors & self.table[self._SHUTDOWN_MASK]:
            self.table[self.torque_at] = 0
        if self.driving and not was_driving:
            self._turns = self._mirrored(self._count()) // 4096
        has_new_goal = self.torque_at in written or self._GOAL in written
        if has_new_goal and self.table[self._OPERATING_MODE] == self._POSITION_CONTROL:
            goal = (
                self.get(self._GOAL, 4)
                - self.get(self._HOMING_OFFSET, 4, True)
                + 4096 * self._turns
            )
            self.goal_rad = self._angle_rad(self._mirrored(goal))
        return 0

    def replies_to(self, code: int) -> bool:
        return self.table[self._REPLY_LEVEL] >= {PING: 0, READ: 1, SYNC_READ: 1}.get(code, 2)

    def _mirrored(self, count: int) -> int:
        return 4095 - count if self.table[self._DRIVE_MODE] & self._REVERSED else count


class XL330(XL430):
    full_load = 1750  # it reports a current, in mA
    factory: ClassVar = XL430.factory | {
        (0, 2): 1200,  # model
        (32, 2): 70,  # highest voltage
        (34, 2): 35,  # lowest voltage
        (63, 1): 53,  # shutdown, on a bad voltage too
    }
