"""The emulated servos against the published frames, and under their makers' own SDKs."""

import math
import random
from contextlib import closing

import dynamixel_sdk as dxl
import pytest
import scservo_sdk as scs

from firmware_sim.bus.packets import Version1, Version2
from robomdp.config import load_config
from tests.boards import PluggedBus, emulated_bus
from tests.vectors import AX, STS, X


class Desk:
    """A bus on a clock that only the test moves."""

    def __init__(self, name):
        self.now_s = 1.0
        self.bus, self.cable, self.physics = emulated_bus(load_config(name), lambda: self.now_s)
        self.first, self.top = self.bus.servos[0], self.bus.servos[0].top_count

    def turn(self, joint, count, rpm=0.0):
        span_rad = math.radians(300) if self.top == 1023 else math.tau * 4095 / 4096
        self.physics.angles_rad[joint] = (count / self.top - 0.5) * span_rad
        self.physics.velocities_rad_s[joint] = rpm * math.tau / 60

    def ask(self, request):
        self.cable.from_host(request)
        self.bus.poll()
        start_s, replies = self.now_s, b""
        while self.cable.next_arrival_s < math.inf:
            self.now_s = self.cable.next_arrival_s
            replies += self.cable.to_host()
        self.took_s = self.now_s - start_s
        return replies

    def wait(self, duration_s):
        self.now_s += duration_s
        self.bus.poll()


def test_an_ax_answers_as_published():
    desk = Desk("dynamixel-ax")
    assert desk.ask(AX.ping) == AX.fine
    assert desk.ask(AX.read_temperature) == AX.temperature_32
    desk.turn(0, 512, rpm=-300 * 0.111)
    desk.physics.voltage_v, desk.first.table[43] = 12.0, 40
    assert desk.ask(AX.read_state) == AX.state
    assert desk.ask(AX.goals_512_1023) == b""
    assert desk.physics.powered[:3].tolist() == [True, True, False]
    assert desk.physics.goals_rad[1] == pytest.approx(math.radians(150))
    assert desk.ask(AX.all_torque_off) == b""
    assert not desk.physics.powered.any()
    assert desk.ask(STS.read_states) == b""  # it has no sync read
    assert desk.ask(AX.ping[:-1] + b"\0")[4] == 0b10000
    desk.first.errors = 0x24
    assert desk.ask(AX.ping) == AX.overloaded_and_hot
    assert desk.first.get(34) == 0


def test_an_sts_answers_as_published():
    desk = Desk("feetech")
    assert desk.ask(STS.read_model) == STS.model_777
    desk.turn(0, 1304)
    assert desk.ask(STS.read_position) == STS.position_1304
    desk.turn(0, 2048)
    desk.turn(1, 2047)
    desk.physics.voltage_v, desk.bus.servos[1].table[63] = 12.1, 35
    assert desk.ask(STS.read_states).startswith(STS.first_state)
    desk.physics.voltage_v = 11.9
    assert desk.ask(STS.read_states).endswith(STS.second_state)
    assert desk.ask(STS.goal_2048) == AX.fine
    assert desk.ask(STS.four_goals_2048) == b""
    assert desk.physics.powered[:5].tolist() == [True] * 4 + [False]
    desk.ask(STS.all_torque_off)
    assert not desk.physics.powered.any()


def test_an_x_answers_as_published():
    desk = Desk("dynamixel-x")
    desk.first.table[0:2], desk.first.table[6] = (1030).to_bytes(2, "little"), 38
    assert desk.ask(X.ping) == X.model_1030_firmware_38
    desk.turn(0, 166)
    desk.turn(1, 2079)
    assert desk.ask(X.read_position) == X.position_166
    assert desk.ask(X.read_positions) == X.position_166 + X.second_at_2079
    assert desk.ask(X.goal_512) == desk.ask(X.stuffed_write) == X.fine
    assert desk.first.table[224:229] == b"\xff\xff\xfd\0\0"
    assert desk.ask(X.goals_150_170) == b""
    assert ([s.get(116, 4) for s in desk.bus.servos[:2]], desk.physics.powered.any()) == (
        [150, 170],
        0,
    )
    assert Version2().status(1, 0, bytes.fromhex("FFFFFFFF FD070000")) == X.stuffed_state
    assert Version2().status(1, 0x80, b"\x20") == X.alert_overload
    assert desk.ask(X.torque_on) == desk.ask(X.reboot) == X.fine
    assert (desk.ask(X.ping), desk.physics.powered.any()) == (b"", False)


def test_an_expired_watchdog_halts_the_servo_and_refuses_goals():
    desk = Desk("dynamixel-x")
    for request in (X.goal_512, X.watchdog_500_ms, X.torque_on):
        desk.ask(request)
    desk.wait(0.48)
    assert desk.physics.goals_rad[0] < -2
    desk.wait(0.04)
    assert (desk.physics.goals_rad[0], desk.physics.powered[0], desk.first.table[98]) == (
        0,
        True,
        255,
    )
    assert desk.ask(X.goal_512)[8] == 4


@pytest.mark.parametrize(
    ("baud_code", "baud", "least_s"), [(1, 57_600, 0.0802), (3, 10**6, 0.0131)]
)
def test_a_read_takes_its_wire_time_and_return_delays_and_up_to_a_usb_timer(
    baud_code, baud, least_s
):
    desk = Desk("dynamixel-x")
    for servo in desk.bus.servos:
        servo.table[8:10] = [baud_code, 250]
    head = bytes.fromhex("FF FF FD 00 FE 19 00 82 7E 00 0A 00") + bytes(range(1, 19))
    request = head + dxl.PacketHandler(2.0).updateCRC(0, head, len(head)).to_bytes(2, "little")
    desk.cable.baud = baud
    assert len(request + desk.ask(request)) == 410
    assert least_s < desk.took_s < least_s + 0.0012
    desk.cable.baud = 115_200
    assert desk.ask(request) == b""


@pytest.mark.parametrize(
    ("name", "frames"), [("feetech", STS), ("dynamixel-ax", AX), ("dynamixel-x", X)]
)
def test_no_bytes_break_a_bus(name, frames):
    desk, chance = Desk(name), random.Random(0)
    protocol = desk.first.protocol
    for _ in range(1500):
        frame = bytearray(chance.choice(list(vars(frames).values())))
        frame[chance.randrange(len(frame))] = chance.randrange(256)
        desk.ask(bytes(frame[: chance.randrange(len(frame) + 9)]))
        # In protocol 1.0 a status packet is a sound instruction, with the error byte for a code.
        if isinstance(protocol, Version1):
            code = chance.choice([1, 2, 3, 0x82, 0x83])
            desk.ask(protocol.status(2, code, chance.randbytes(chance.randrange(6))))
    desk.wait(1)
    assert desk.ask(X.ping if name == "dynamixel-x" else AX.ping).startswith(b"\xff\xff")


@pytest.fixture
def plugged(request, monkeypatch):
    sdk = scs if request.param == "feetech" else dxl
    monkeypatch.setattr(sdk.port_handler, "LATENCY_TIMER", 5000)  # for a loaded machine
    with closing(PluggedBus(load_config(request.param))) as bus:
        port = sdk.PortHandler(bus.port)
        assert port.setBaudRate(1_000_000)
        bus.physics.angles_rad[2], bus.physics.velocities_rad_s[2] = -0.5, -1.0
        yield bus, port
        port.closePort()


@pytest.mark.parametrize("plugged", ["feetech"], indirect=True)
def test_feetechs_sdk_drives_the_emulated_bus(plugged):
    bus, port = plugged
    sdk = scs.sms_sts(port)
    assert sdk.ping(18) == (777, 0, 0)
    assert sdk.ReadPosSpeed(3) == (1722, -650, 0, 0)
    bus.store(3, 18, 0b1000)
    assert sdk.ReadSpeed(3) == (-13, 0, 0)
    for servo in (1, 2):
        sdk.SyncWritePosEx(servo, 3072, 1000, 0)
    sdk.groupSyncWrite.txPacket()
    group = scs.GroupSyncRead(sdk, scs.SMS_STS_TORQUE_ENABLE, 1)
    assert all(map(group.addParam, (3, 2, 1)))
    assert group.txRxPacket() == 0
    assert [group.getData(servo, 40, 1) for servo in (1, 2, 3)] == [1, 1, 0]
    assert bus.physics.goals_rad[:2] == pytest.approx([math.pi / 2] * 2, abs=0.002)
    bus.physics.stall_a = 1
    assert "Overload" in sdk.getRxPacketError(sdk.ReadPos(2)[2])
    sdk.write1ByteTxRx(3, 40, 128)
    assert sdk.ReadPos(3)[0] == 2048
    sdk.write1ByteTxRx(4, 13, 60)
    sdk.unLockEprom(5)
    sdk.write1ByteTxRx(5, 13, 60)
    assert [servo.eeprom[13] for servo in bus.servos[3:5]] == [70, 60]


@pytest.mark.parametrize(
    ("name", "address", "word"),
    [("feetech", 60, 250), ("dynamixel-ax", 40, 1024 + 256), ("dynamixel-x", 126, 2**16 - 250)],
)
def test_a_clockwise_load_of_a_quarter_has_each_familys_encoding(name, address, word):
    desk = Desk(name)
    desk.physics.loads[0] = -0.25
    desk.wait(1)
    assert desk.first.get(address) == 0  # it is limp
    desk.first.table[desk.first.torque_at] = 1
    desk.wait(1)
    assert desk.first.get(address) == word


@pytest.mark.parametrize("plugged", ["dynamixel-ax"], indirect=True)
def test_robotis_sdk_drives_the_emulated_ax_bus(plugged):
    bus, port = plugged
    sdk = dxl.PacketHandler(1.0)
    assert sdk.ping(port, 18) == (12, 0, 0)
    assert sdk.read4ByteTxRx(port, 3, 36) == (414 | (1024 + 86) << 16, 0, 0)
    group = dxl.GroupSyncWrite(port, sdk, 30, 2)
    group.addParam(2, [0xFF, 0x03])
    group.txPacket()
    assert "Angle limit" in sdk.getRxPacketError(sdk.write2ByteTxRx(port, 1, 30, 1024)[1])
    assert (bus.physics.powered[:2].tolist(), bus.physics.goals_rad[1]) == (
        [0, 1],
        math.radians(150),
    )
    bus.physics.stall_a = 1
    limit, _, error = sdk.read2ByteTxRx(port, 2, 34)
    assert (limit, "Overload" in sdk.getRxPacketError(error)) == (0, True)


@pytest.mark.parametrize("plugged", ["dynamixel-x"], indirect=True)
def test_robotis_sdk_drives_the_emulated_x_bus(plugged):
    bus, port = plugged
    sdk = dxl.PacketHandler(2.0)
    assert sdk.ping(port, 18) == (1060, 0, 0)
    bus.physics.angles_rad[0], bus.physics.velocities_rad_s[0] = -0.0038, -0.024  # needs stuffing
    group = dxl.GroupSyncRead(port, sdk, 128, 8)
    assert all(map(group.addParam, (1, 3)))
    assert group.txRxPacket() == 0
    values = [group.getData(servo, address, 4) for servo in (1, 3) for address in (128, 132)]
    assert values == [2**32 - 1, 2045, 2**32 - 42, 1722]
    assert sdk.write4ByteTxRx(port, 2, 116, 4096) == (0, 6)
    assert sdk.write4ByteTxRx(port, 2, 116, 3072) == sdk.write1ByteTxRx(port, 2, 64, 1) == (0, 0)
    assert sdk.write1ByteTxRx(port, 2, 9, 0) == (0, 7)  # EEPROM, with torque on
    assert bus.physics.goals_rad[1] == pytest.approx(math.pi / 2, abs=0.002)
    bus.physics.stall_a = 1
    assert sdk.read1ByteTxRx(port, 2, 70) == (32, 0, 0x80)
    bus.physics.stall_a = 0
    sdk.write1ByteTxRx(port, 2, 64, 1)
    assert sdk.read1ByteTxRx(port, 2, 64)[0] == 0  # until a reboot
