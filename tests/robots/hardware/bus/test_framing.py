import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomdp.robots.hardware.drivers.bus.families import DYNAMIXEL_AX, DYNAMIXEL_X, FEETECH
from robomdp.robots.hardware.drivers.bus.framing import Protocol1, Protocol2, crc
from tests.vectors import AX, STS, X

ONE, TWO = Protocol1(), Protocol2()
AWKWARD = [0xFF, 0xFF, 0xFF, 0xFD, 0xFD, 0x00, 0x55, 0x01]


def status(framing, servo, data):
    if framing is ONE:
        return framing.frame(servo, 0, data)
    return framing.frame(servo, 0x55, b"\0" + data)


def test_requests_are_the_published_bytes():
    assert ONE.read([1], 43, 1) == AX.read_temperature
    assert ONE.write(30, 2, {1: 512, 2: 1023}) == AX.goals_512_1023
    assert ONE.write(30, 4, {0: 0x150_0010, 1: 0x360_0220}) == AX.goals_and_speeds
    assert ONE.read([1], FEETECH.position.address, 2) == STS.read_position
    assert ONE.read([1, 2], 56, 8) == STS.read_states
    assert ONE.write(42, 6, dict.fromkeys([1, 2, 3, 4], 1000 << 32 | 2048)) == STS.four_goals_2048
    assert TWO.read([1], DYNAMIXEL_X.position.address, 4) == X.read_position
    assert TWO.read([1, 2], 132, 4) == X.read_positions
    assert TWO.write(DYNAMIXEL_X.goal.address, 4, {1: 150, 2: 170}) == X.goals_150_170
    assert TWO.reboot(1) == X.reboot
    assert TWO.frame(1, 3, bytes.fromhex("E0 00 FF FF FD 00")) == X.stuffed_write
    assert crc(b"123456789") == 0xFEE8


@pytest.mark.parametrize(
    ("family", "frame", "start", "size", "values"),
    [
        (DYNAMIXEL_AX, AX.state, 36, 8, {"position": 512, "velocity": -300, "voltage": 120}),
        (FEETECH, STS.position_1304, 56, 2, {"position": 1304}),
        (FEETECH, STS.second_state, 56, 8, {"position": 2047, "velocity": 0, "voltage": 119}),
        (FEETECH, STS.speed_minus_100, 56, 4, {"position": 2048, "velocity": -100}),
        (FEETECH, STS.model_777, 3, 2, {"model": 777}),
        (DYNAMIXEL_X, X.position_166, 132, 4, {"position": 166}),
        (DYNAMIXEL_X, X.velocity_minus_10, 128, 4, {"velocity": -10}),
        (DYNAMIXEL_X, X.stuffed_state, 128, 8, {"velocity": -1, "position": 2045}),
        (DYNAMIXEL_X, X.alert_overload, 70, 1, {"error_register": 32}),
    ],
)
def test_published_replies_give_their_values(family, frame, start, size, values):
    [reply] = family.framing.take_replies(bytearray(frame), size)
    assert {name: getattr(family, name).decode(reply.data, start) for name in values} == values


def test_published_error_bits_have_their_meanings():
    for family, frame, causes in [
        (DYNAMIXEL_AX, AX.overloaded_and_hot, ["overheating", "overload"]),
        (FEETECH, STS.overloaded, ["overload"]),
    ]:
        [reply] = ONE.take_replies(bytearray(frame), 0)
        assert [cause for bit, cause in family.errors.items() if reply.error >> bit & 1] == causes


@given(
    st.sampled_from([ONE, TWO]),
    st.lists(st.sampled_from(AWKWARD), min_size=3, max_size=12).map(bytes),
    st.integers(1, 30),
)
def test_replies_survive_any_split_behind_the_echo_of_their_request(framing, data, piece):
    stream = framing.read([1], 0, len(data)) + status(framing, 1, data) + status(framing, 2, data)
    received, replies = bytearray(), []
    for at in range(0, len(stream), piece):
        received += stream[at : at + piece]
        replies += framing.take_replies(received, len(data))
    assert replies == [(1, 0, data), (2, 0, data)]


@pytest.mark.parametrize("framing", [ONE, TWO])
def test_a_damaged_reply_is_never_accepted_and_the_next_one_is(framing):
    chance = random.Random(0)
    for _ in range(5000):
        data = bytes(chance.choice([*AWKWARD, chance.randrange(256)]) for _ in range(6))
        frame = status(framing, 1, data)
        at, dropped = chance.randrange(len(frame)), chance.randrange(2)
        added = chance.randbytes(chance.randrange(1 - dropped, 2))
        damaged = frame[:at] + added + frame[at + dropped :]
        replies = framing.take_replies(bytearray(damaged + status(framing, 2, data)), 6)
        assert replies in ([(2, 0, data)], [(1, 0, data), (2, 0, data)])


@pytest.mark.parametrize("framing", [ONE, TWO])
def test_noise_never_piles_up(framing):
    chance, received = random.Random(0), bytearray()
    for _ in range(2000):
        received += bytes(chance.choices(AWKWARD, k=20))
        assert framing.take_replies(received, 6) == []
        assert len(received) < 20
