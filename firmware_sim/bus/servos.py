"""What every emulated servo has: a control table, an EEPROM and sensors."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from firmware_sim.bus.packets import Version1, Version2

PING = 0x01
READ = 0x02
WRITE = 0x03
REBOOT = 0x08
SYNC_READ = 0x82
SYNC_WRITE = 0x83


class ServoInputs(NamedTuple):
    """What a servo's sensors measure."""

    angle_rad: float  # from the middle of its range
    speed_rad_s: float
    voltage_v: float
    jammed: bool
    load: float  # the share of its greatest torque with which it pushes toward a larger angle


class EmulatedServo(ABC):
    protocol: ClassVar[Version1 | Version2] = Version1()
    instructions: ClassVar[set[int]] = {PING, READ, WRITE, SYNC_WRITE}
    factory: ClassVar[dict[tuple[int, int], int]]  # by address and size
    bauds: ClassVar[dict[int, int]]  # by code
    top_count = 4095
    span_rad = math.tau * 4095 / 4096  # from count 0 to the top count
    error_codes: tuple[int, int] | None = None  # of a damaged packet, and of an unknown instruction
    eeprom_size: int
    also_stored = range(0)  # addresses beyond the EEPROM area that outlast a restart too
    id_at: int
    baud_at: int
    torque_at: int
    delay_at: int | None = None

    def __init__(self, eeprom: bytearray) -> None:
        self.eeprom = eeprom
        self.inputs = ServoInputs(0, 0, 0, jammed=False, load=0)
        self.restart()

    @classmethod
    def fresh_eeprom(cls, id_: int, baud: int | None) -> bytearray:
        """As from the factory. With a baud rate, it is set to that, with no return delay."""
        eeprom = cls._factory_table()
        eeprom[cls.id_at] = id_
        if baud:
            codes = {rate: code for code, rate in cls.bauds.items()}
            eeprom[cls.baud_at] = codes.get(baud, eeprom[cls.baud_at])
            if cls.delay_at:
                eeprom[cls.delay_at] = 0
        return eeprom

    @classmethod
    def _factory_table(cls) -> bytearray:
        table = bytearray(256)
        for (address, size), value in cls.factory.items():
            table[address : address + size] = value.to_bytes(size, "little")
        return table

    def restart(self) -> None:
        self.table = self._factory_table()
        for address in (*range(self.eeprom_size), *self.also_stored):
            self.table[address] = self.eeprom[address]
        self.goal_rad = self.inputs.angle_rad
        self.errors = 0

    @property
    def id(self) -> int:
        return self.table[self.id_at]

    @property
    def baud(self) -> int:
        return self.bauds.get(self.table[self.baud_at], 1)

    @property
    def delay_s(self) -> float:
        return 2e-6 * self.table[self.delay_at] if self.delay_at else 0

    @property
    def driving(self) -> bool:
        return self.table[self.torque_at] == 1

    @property
    def max_acceleration_rad_s2(self) -> float:
        return math.inf

    @property
    def error_byte(self) -> int:
        return self.errors

    @property
    def ping_data(self) -> bytes:
        return b""

    def get(self, address: int, size: int = 2, signed: bool = False) -> int:
        return int.from_bytes(self.table[address : address + size], "little", signed=signed)

    def set(self, address: int, size: int, value: int) -> None:
        self.table[address : address + size] = (value % 256**size).to_bytes(size, "little")

    def tune(self) -> None:  # noqa: B027
        """Raise a factory limit that is too low for walking, if there is one."""

    def check_watchdog(self, duration_s: float) -> None:  # noqa: B027
        """Called while the bus is silent. Only a servo with a watchdog reacts."""

    @abstractmethod
    def update_registers(self) -> None:
        """Bring the registers and errors up to date with `inputs`."""

    @abstractmethod
    def write(self, address: int, data: bytes) -> int:
        """Returns the error bits or code that this request adds to the reply."""

    @abstractmethod
    def replies_to(self, code: int) -> bool: ...

    def _store(self, address: int, data: bytes, lasting: bool = True) -> range:
        end = address + len(data)
        self.table[address:end] = data
        if lasting and (address < self.eeprom_size or address in self.also_stored):
            self.eeprom[address:end] = data
        return range(address, end)

    def _count(self) -> int:
        return round(self.top_count * (0.5 + self.inputs.angle_rad / self.span_rad))

    def _angle_rad(self, count: int) -> float:
        return (count / self.top_count - 0.5) * self.span_rad

    def _load(self) -> float:
        """A limp servo has none, and a jammed one pushes with all its torque."""
        if not self.driving:
            return 0
        return 1 if self.inputs.jammed else self.inputs.load

    def _rpm(self) -> float:
        return self.inputs.speed_rad_s * 60 / math.tau


def with_sign_bit(value: int, bit: int) -> int:
    return min(abs(value), (1 << bit) - 1) | (value < 0) << bit


def from_sign_bit(word: int, bit: int) -> int:
    return word % (1 << bit) * (-1 if word >> bit & 1 else 1)
