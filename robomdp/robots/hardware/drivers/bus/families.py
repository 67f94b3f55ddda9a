"""The registers, units and error bits of each family of servos."""

from collections.abc import Mapping
from dataclasses import dataclass

from robomdp.robots.hardware.drivers.bus.framing import Framing, Protocol1, Protocol2


@dataclass(frozen=True)
class Register:
    """Where a value is in a servo's control table, and how it is encoded."""

    address: int
    size: int = 1
    signed: bool = False  # in two's complement
    sign_bit: int | None = None  # or as a sign and a magnitude
    mask: int = -1

    def decode(self, block: bytes, start: int) -> int:
        """Its value in a block that was read from the address `start`."""
        offset = self.address - start
        value = int.from_bytes(block[offset : offset + self.size], "little", signed=self.signed)
        value &= self.mask
        if self.sign_bit is not None and value >> self.sign_bit & 1:
            return -(value % (1 << self.sign_bit))
        return value


@dataclass(frozen=True)
class Model:
    name: str
    cut_off_v: float  # suits its usual supply
    max_voltage_v: float  # as its maker rates it
    # The load register's value at full effort toward higher counts. Some models report a current
    # there, and for those it is the highest current limit.
    full_load: int = 1000


@dataclass(frozen=True)
class Family:
    """Servo models that share a protocol and a control table."""

    name: str
    framing: Framing
    sync_read: bool
    models: Mapping[int, Model]
    table_size: int  # of its registers, in bytes
    top_count: int
    velocity_unit_counts_s: float
    baud_codes: Mapping[int, int]  # the likeliest rates first
    errors: Mapping[int, str]  # by bit

    # Settings, in EEPROM.
    model: Register
    baud: Register
    limits: tuple[Register, Register]  # both 0 means that it turns without end
    voltage_range: tuple[Register, Register]  # in 0.1 V. Outside it, the servo reports an error

    torque: Register
    goal: Register
    position: Register
    velocity: Register
    load: Register
    voltage: Register  # in 0.1 V
    # Arming writes this and a restart wipes it, so it shows a restart. It is the watchdog if
    # there is one, or else the speed cap, which is set to `full_speed`.
    restart_marker: Register
    full_speed: int | None = None
    ramp_registers: tuple[Register, ...] = ()  # are set to 0, since targets are ramped already

    # In 100 counts/s², with 0 for none, and its multiplier. It applies even with the ramps at 0.
    acceleration_limit: tuple[Register, Register] | None = None
    return_delay: Register | None = None  # in 2 µs
    position_mode: tuple[Register, int] | None = None
    oldest_firmware: tuple[Register, int] | None = None
    count_settings: tuple[Register, ...] = ()  # settings that change what a count means
    homing_offset: Register | None = None  # shifts the counts, but not the encoder's zero
    fine_speed: Register | None = None  # if set, velocity is in counts a second
    lock: Register | None = None  # must be 0 for a setting to last
    # Holds the error bits, if replies have only an alert flag. Only a reboot clears them.
    error_register: Register | None = None
    # The torque limit, which a shutdown sets to 0, and the setting that holds its usual value.
    torque_limit: tuple[Register, Register] | None = None
    unconfirmed_bauds: tuple[int, ...] = ()  # sources disagree on their codes, so never set

    @property
    def watchdog(self) -> bool:
        return self.full_speed is None


VOLTAGE = "a supply out of range"
_HEAT = "overheating"
_OVERLOAD = "overload"
_CURRENT = "too much current"
_ENCODER = "an encoder fault"
_ELECTRICAL = "an electrical fault"
LEG_ERRORS = frozenset({_HEAT, _OVERLOAD, _ENCODER, _ELECTRICAL})  # that harm no other servo
REMEDIES = {
    _HEAT: "Let it cool.",
    **dict.fromkeys([_OVERLOAD, _CURRENT], "Look for a jammed leg, or too heavy a load."),
    **dict.fromkeys([_ENCODER, _ELECTRICAL], "Switch it off and on, and replace it if that fails."),
}
_HOMING_OFFSET = Register(20, 4, signed=True)

FEETECH = Family(
    name="Feetech STS",
    framing=Protocol1(),
    sync_read=True,
    # An STS3215 is made for 7.4 V or for 12 V, and only its voltage range tells which.
    # The load's sign bit is set while the servo pushes toward higher counts.
    models={
        777: Model("STS3215", 6, 12.6, full_load=-1000),
        2825: Model("STS3250", 9, 12.6, full_load=-1000),
    },
    table_size=87,
    top_count=4095,
    velocity_unit_counts_s=50,
    baud_codes={1_000_000: 0, 115_200: 4, 500_000: 1, 250_000: 2, 128_000: 3},
    unconfirmed_bauds=(76_800, 57_600, 38_400),
    errors={0: VOLTAGE, 1: _ENCODER, 2: _HEAT, 3: _CURRENT, 5: _OVERLOAD},
    model=Register(3, 2),
    baud=Register(6),
    limits=(Register(9, 2), Register(11, 2)),
    voltage_range=(Register(15), Register(14)),
    torque=Register(40),
    goal=Register(42, 2),
    position=Register(56, 2, sign_bit=15),
    velocity=Register(58, 2, sign_bit=15),
    load=Register(60, 2, sign_bit=10),
    voltage=Register(62),
    restart_marker=Register(46, 2),
    full_speed=101,  # not 0, which a phase bit can make mean "stop"
    ramp_registers=(Register(41), Register(44, 2)),
    acceleration_limit=(Register(85), Register(86)),
    position_mode=(Register(33), 0),
    count_settings=(Register(31, 2, sign_bit=11),),
    fine_speed=Register(18, mask=0b100),
    lock=Register(55),
)

DYNAMIXEL_AX = Family(
    name="Dynamixel AX",
    framing=Protocol1(),
    sync_read=False,
    models={12: Model("AX-12A", 9, 12, full_load=1023), 18: Model("AX-18A", 9, 12, full_load=1023)},
    table_size=50,
    top_count=1023,
    velocity_unit_counts_s=0.111 * 6 * 1023 / 300,
    baud_codes={1_000_000: 1, 57_600: 34, 115_200: 16, 500_000: 3, 9600: 207},
    errors={0: VOLTAGE, 2: _HEAT, 5: _OVERLOAD},
    model=Register(0, 2),
    baud=Register(4),
    limits=(Register(6, 2), Register(8, 2)),
    voltage_range=(Register(12), Register(13)),
    torque=Register(24),
    goal=Register(30, 2),
    position=Register(36, 2),
    velocity=Register(38, 2, sign_bit=10),
    load=Register(40, 2, sign_bit=10),
    voltage=Register(42),
    restart_marker=Register(32, 2),
    full_speed=1023,
    return_delay=Register(5),
    torque_limit=(Register(34, 2), Register(14, 2)),
)

DYNAMIXEL_X = Family(
    name="Dynamixel X",
    framing=Protocol2(),
    sync_read=True,
    models={
        1020: Model("XM430-W350", 10, 14.8, full_load=1193),
        1030: Model("XM430-W210", 10, 14.8, full_load=1193),
        1060: Model("XL430-W250", 9, 12),
        1070: Model("XC430-W150", 9, 14.8),
        1120: Model("XM540-W270", 10, 14.8, full_load=2047),
        1200: Model("XL330-M288", 3.7, 6, full_load=1750),
    },
    table_size=147,
    top_count=4095,
    velocity_unit_counts_s=0.229 * 4096 / 60,
    baud_codes={
        57_600: 1,
        1_000_000: 3,
        115_200: 2,
        2_000_000: 4,
        3_000_000: 5,
        4_000_000: 6,
        4_500_000: 7,
        9600: 0,
    },
    errors={0: VOLTAGE, 2: _HEAT, 3: _ENCODER, 4: _ELECTRICAL, 5: _OVERLOAD},
    model=Register(0, 2),
    baud=Register(8),
    limits=(Register(52, 4), Register(48, 4)),
    voltage_range=(Register(34, 2), Register(32, 2)),
    torque=Register(64),
    goal=Register(116, 4),
    position=Register(132, 2, mask=4095),  # the other bits count whole turns
    velocity=Register(128, 4, signed=True),
    load=Register(126, 2, signed=True),
    voltage=Register(144, 2),
    restart_marker=Register(98, signed=True),
    ramp_registers=(Register(108, 4), Register(112, 4)),
    return_delay=Register(9),
    position_mode=(Register(11), 3),
    oldest_firmware=(Register(6), 38),  # the first with a watchdog
    count_settings=(Register(10, mask=1), _HOMING_OFFSET),
    homing_offset=_HOMING_OFFSET,
    error_register=Register(70),
)
