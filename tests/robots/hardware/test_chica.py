import random
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

import robomdp
from firmware_sim import VirtualDevice
from firmware_sim.chica import ChicaBoard, nominal_wiring
from robomdp.errors import RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.driver import ServoRange
from robomdp.robots.hardware.drivers import chica
from robomdp.robots.hardware.link import Link, NoReplyError
from robomdp.robots.hardware.robot import open_hardware
from tests.boards import patient_config, settings

CONFIG = robomdp.load_config(settings() | {"extends": "chica"})
WIRING = nominal_wiring(CONFIG, Body(CONFIG.body))
RANGES = {channel: ServoRange("joint", 1000, 2000, 1200) for channel in range(1, 19)}
GOALS = dict.fromkeys(RANGES, 1300)
ENABLE, DISABLE = bytes.fromhex("D3 1A 01 01 00"), bytes.fromhex("D3 1A 01 00 00")
THREE_PULSES = bytes.fromhex("D3 03 03 68 07 5C 0B 50 0F")
REPLY = bytes.fromhex("C7 12 08 00 08 00 00 00 00 00 00 00 00 00 00 19 04 78 11")


class Bench(Link):
    """A link straight to an emulated board, which answers within each write."""

    def __init__(self, **options):
        self.options, self.writes, self.outputs, self.now_s = options, [], [], 0.0
        self.physics = SimpleNamespace(feet_down=np.arange(6) == 0, voltage_v=7.4, current_a=2.0)
        self.request, self.reply = b"", b""
        self.spoil_request = self.spoil_reply = bytes
        self.restart()
        super().__init__("bench", 115_200, retry_s=0.0001)
        self.driver = chica.Chica(self, CONFIG, lambda: self.now_s)

    def restart(self):
        self.board = board = ChicaBoard(self, self.physics, WIRING, **self.options)
        load = board._load
        board._load = lambda: (load(), self.outputs.append(board.pulses_us.tolist()))

    def powered(self):
        self.driver.identify()
        self.driver.arm(RANGES)
        self.driver.exchange(GOALS)
        return self

    @property
    def pulses(self):
        return self.board.pulses_us.tolist()

    def _open(self):
        self.virtual = True

    def send(self, request):
        self.writes.append(request)
        self.request = self.spoil_request(request)
        self.board.poll()

    def _receive(self):
        data, self.reply = self.reply, b""
        return data

    def read(self):
        return self.request

    def write(self, data):
        self.reply += self.spoil_reply(data)


def once(spoil, start=b""):
    """Spoils the first frame that begins with `start`."""
    spoils = [spoil]
    return lambda data: spoils.pop()(data) if spoils and data.startswith(start) else data


def test_the_driver_uses_the_documented_bytes():
    assert chica.set_frame(0, [1500]) == bytes.fromhex("D3 00 01 5C 0B")
    assert chica.set_frame(3, [1000, 1500, 2000]) == THREE_PULSES
    assert (chica.set_frame(26, [1]), chica.set_frame(26, [0])) == (ENABLE, DISABLE)
    assert chica.get_frame(18, 8) == REPLY[:3]
    reading = chica.to_reading(chica.decode(REPLY[3:]))
    assert reading.switches == (True, False, False, False, False, False)
    assert (reading.current_a, reading.voltage_v) == pytest.approx((2.0, 7.4), abs=0.04)


def test_the_emulator_uses_the_documented_bytes():
    bench = Bench()
    bench.send(REPLY[:3])
    assert bench.reply == REPLY
    bench.send(THREE_PULSES)
    assert not any(bench.pulses)
    bench.send(ENABLE)
    assert bench.pulses == [1500] * 3 + [1000, 1500, 2000] + [1500] * 12
    bench.send(DISABLE)
    assert not bench.physics.powered.any()


def test_the_emulator_has_the_faults_of_the_firmware():
    bench = Bench()
    bench.send(DISABLE[:-1])  # a missing byte is 7F
    bench.send(b"\x01\x02\x99\xc7\x00" + THREE_PULSES[:-1])
    assert (bench.reply, bench.pulses[3:6]) == (b"", [1000, 1500, 2500])
    bench.send(bytes(59) + THREE_PULSES)  # across two USB packets
    assert bench.pulses[3:6] == [1000, 2500, 2500]
    bench.send(bytes.fromhex("D3 03 01 00 00  C7 03 01  C7 1A 03"))
    assert (bench.pulses[3], bench.reply) == (0, bytes.fromhex("C7 03 01 68 07  C7 1A 03"))
    bench.send(b"\xd3\x00")
    bench.send(DISABLE)
    assert bench.board.enabled


@pytest.mark.parametrize("trailer", [b"", b"\xf2", b"\xc7"])
def test_legs_are_powered_one_by_one_and_none_is_ever_centred(trailer):
    bench = Bench(trailer=trailer)
    bench.driver.identify()
    bench.driver.arm(RANGES)
    assert not np.any(bench.outputs)
    bench.driver.exchange({1: 1200, 2: 1200, 3: 1200})
    assert bench.pulses == [1200] * 3 + [0] * 15
    assert np.unique(bench.outputs).tolist() == [0, 1200, 1201]
    reading = bench.driver.exchange(GOALS | {1: 9000, 2: -5})
    assert bench.pulses == [2000, 1000] + [1300] * 16
    assert (reading.switches[:2], round(reading.voltage_v, 1)) == ((True, False), 7.4)
    bench.driver.release()
    assert not any(bench.pulses)
    assert (bench.retries, max(map(len, bench.writes)) <= 64) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_robot_that_was_left_standing_is_lowered_and_a_limp_one_stays_limp(is_enabled):
    bench = Bench().powered()
    bench.driver.exchange(dict.fromkeys(RANGES, 1800))
    if not is_enabled:
        bench.send(DISABLE)
    bench.outputs.clear()
    bench.driver.identify()
    bench.driver.arm(RANGES)
    way_us = [pulses[0] for pulses in bench.outputs if pulses[0]]
    assert way_us[-1:] == [1200] * is_enabled
    most_us = 6.0 * 0.02 * CONFIG.hardware.counts_per_rad
    assert all(0 <= move_us <= most_us for move_us in -np.diff([1800, *way_us]))
    assert not any(bench.pulses)


@pytest.mark.parametrize("start", [b"\xd3\x00", ENABLE])
@pytest.mark.parametrize("spoil", [lambda frame: b"", lambda frame: frame[:-1]])
def test_a_frame_that_is_lost_or_cut_at_power_up_is_sent_again(start, spoil):
    bench = Bench()
    bench.spoil_request = once(spoil, start)
    assert (bench.powered().pulses, bench.retries) == ([1300] * 18, 1)
    assert 1500 not in np.unique(bench.outputs)


def test_a_garbled_pulse_is_corrected_at_the_next_reading_and_ends_the_step():
    bench = Bench().powered()
    bench.spoil_request = once(lambda frame: frame[:-1], b"\xd3")
    bench.driver.exchange(GOALS)
    assert bench.pulses[17] == 2500
    with pytest.raises(RobotError, match="does not store the pulses"):
        bench.driver.exchange({})
    assert bench.pulses == [1300] * 18
    bench.driver.exchange(dict.fromkeys(GOALS, 1250))  # so that the body can be lowered
    assert bench.pulses == [1250] * 18


def test_a_reply_with_a_wrong_pulse_within_range_is_asked_for_again():
    bench = Bench().powered()
    bench.spoil_reply = once(lambda reply: reply[:3] + b"\0" + reply[4:])
    bench.driver.exchange({})
    assert (bench.pulses, bench.retries) == ([1300] * 18, 0)


def test_lost_pulses_are_sent_again_and_the_servos_released_if_they_stay_lost():
    bench = Bench().powered()
    bench.spoil_request = once(lambda frame: b"", b"\xd3")
    bench.driver.exchange(dict.fromkeys(GOALS, 1400))
    bench.driver.exchange({})
    assert (bench.pulses, bench.retries) == ([1400] * 18, 1)
    bench.spoil_request = lambda frame: b"" if len(frame) == 39 else frame
    with pytest.raises(RobotError, match="does not store the pulses"):
        [bench.driver.exchange(GOALS) for _ in range(10)]
    assert not any(bench.pulses)


def test_a_stale_reply_is_not_taken_for_a_new_one():
    bench, replies = Bench().powered(), []
    bench.spoil_reply = lambda reply: replies.append(reply) or reply
    bench.driver.exchange({})
    bench.physics.voltage_v, bench.spoil_reply = 7.0, once(lambda _: replies[0])
    assert bench.driver.exchange({}).voltage_v == pytest.approx(7.0, abs=0.01)


def test_a_reply_with_a_byte_added_dropped_or_out_of_range_is_asked_for_again():
    bench, chance = Bench().powered(), random.Random(0)
    true = bench.driver.exchange({})
    for at in range(55):
        damage = [(at, b""), (at, chance.randbytes(2))] + [(at, b"\x7f")] * (at % 2 == 0)
        for at, scrap in damage:
            bench.spoil_reply = once(lambda r, at=at, scrap=scrap: r[:at] + scrap + r[at + 1 :])
            assert bench.driver.exchange({}) == true
    assert bench.pulses == [1300] * 18


def test_after_a_restart_nothing_moves_until_the_next_arming():
    bench = Bench().powered()
    bench.restart()
    bench.outputs.clear()
    for message in ("restarted", "Nothing moves"):
        with pytest.raises(RobotError, match=message):
            bench.driver.exchange(GOALS)
    assert not bench.outputs
    assert bench.powered().pulses == [1300] * 18


@pytest.mark.parametrize(
    ("field", "value", "message", "pulse"),
    [("voltage_v", 5.9, "below 6 V", 1100), ("current_a", 10.2, "above 10 A", 0)],
)
def test_the_host_cuts_off_after_a_second_and_not_for_a_moment(field, value, message, pulse):
    bench = Bench().powered()
    fine = getattr(bench.physics, field)
    for level in (value, fine, value):
        setattr(bench.physics, field, level)
        bench.now_s += 0.9
        bench.driver.exchange(GOALS)
    bench.now_s += 0.2
    with pytest.raises(RobotError, match=message):
        bench.driver.exchange(dict.fromkeys(GOALS, 1100))
    assert bench.pulses == [pulse] * 18  # a weak battery still lowers the body


def test_a_supply_behind_an_open_relay_is_unknown_rather_than_zero():
    bench = Bench(relay=True)
    assert bench.driver.exchange({}).voltage_v is None
    bench.powered().physics.voltage_v = 0
    bench.now_s += 0.3
    assert bench.driver.exchange({}).voltage_v == 0


def test_a_board_with_other_firmware_is_named(monkeypatch):
    monkeypatch.setattr(chica, "_BOOT_S", 0.01)
    bench = Bench()
    bench.spoil_reply = lambda _: b">>> "
    with pytest.raises(NoReplyError, match="No Chica firmware answers"):
        bench.driver.identify()


@pytest.mark.slow
def test_a_flat_battery_behind_the_relay_is_refused_before_the_body_rises():
    config = patient_config("chica")
    with (
        VirtualDevice(config) as device,
        closing(open_hardware(device.port, config, Body(config.body))) as robot,
    ):
        device.inject("battery", 2)
        with pytest.raises(RobotError, match="supply is at 5.4 V"):  # not "stayed below", later
            robot.reset([0], [True])
        assert not device.snapshot().powered.any()
