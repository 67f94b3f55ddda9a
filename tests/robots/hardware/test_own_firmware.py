"""The driver against the firmware core, on a clock that moves only while the host waits."""

from types import SimpleNamespace

import numpy as np
import pytest

from firmware_sim import FAULTS
from firmware_sim.cable import Cable
from firmware_sim.own_firmware import RP2040, RequestTimes, TimedStream, VirtualBoard
from robomdp.config import load_config
from robomdp.errors import RobotError
from robomdp.firmware import codec
from robomdp.firmware.core import Firmware
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware import driver, link
from robomdp.robots.hardware.driver import ServoRange, SlowLinkError, timed_round_trip_s
from robomdp.robots.hardware.drivers import own_firmware

CONFIG = load_config("servo2040")
BODY = Body(CONFIG.body)
TICK_S = CONFIG.timing.tick_s
RANGES = {channel: ServoRange("joint", 600, 2400, rest=1500) for channel in range(1, 19)}
GOALS = dict.fromkeys(RANGES, 1500)
# Firmware 0.1.0 on the emulated chip. A repeat cost it nearly as much as a move.
OLD_TIMES = RequestTimes(
    move_s=0.0137, dry_run_s=0.0101, arm_s=0.0234, other_s=0.0066, repeat_s=0.0116
)


class Bench(link.Link):
    def __init__(self, relay=True, voltage_v=7.4, times=RP2040):
        self.now_s = 0.0
        self.cable = Cable(dict.fromkeys(FAULTS, 0), 0, self.clock)
        self.physics = SimpleNamespace(feet_down=np.ones(6, bool), voltage_v=voltage_v, current_a=0)
        self.board = VirtualBoard(self.physics, CONFIG, BODY, self.clock)
        if not relay:
            self.board.read_power = lambda: [round(1000 * voltage_v), 0]
        stream = TimedStream(self.cable, times)
        self.firmware = Firmware(lambda: int(1000 * self.now_s), stream, self.board)
        self.ever_powered = False
        super().__init__("bench", 115_200, retry_s=TICK_S / 2)
        self.driver = own_firmware.OwnFirmware(self, CONFIG)

    def clock(self):
        return self.now_s

    def wait(self, duration_s):
        self.now_s += duration_s
        self.firmware.poll()
        self.ever_powered |= self.physics.powered.any()

    def _open(self):
        self.virtual = True

    def send(self, request):
        self.cable.from_host(request)
        self.wait(0)

    def _receive(self):
        self.wait(0.0001)
        return self.cable.to_host()


@pytest.fixture
def identified(monkeypatch):
    def start(**options):
        bench = Bench(**options)
        for module in (driver, link, own_firmware):
            clock = SimpleNamespace(perf_counter=bench.clock, sleep=bench.wait)
            monkeypatch.setattr(module, "time", clock)
        bench.driver.identify()
        return bench

    return start


@pytest.mark.parametrize("times", [RP2040, OLD_TIMES], ids=["current", "0.1.0"])
def test_no_request_is_repeated_while_the_board_works_on_it(identified, times):
    bench = identified(times=times)
    bench.driver.arm(RANGES)
    for tick in range(50):
        start_s = bench.now_s
        bench.driver.exchange(GOALS)
        assert bench.now_s - start_s < 0.75 * TICK_S, tick
    assert bench.retries == 0


def test_the_virtual_board_works_through_requests_one_after_another(identified):
    bench, decoder, times_s = identified(), codec.Decoder(), []
    move = codec.encode(codec.MOVE, 100, codec.pack([1500] * 18))
    start_s = bench.now_s
    bench.send(move + move + codec.encode(codec.READ, 101))
    while bench.now_s < start_s + TICK_S:
        times_s += [bench.now_s - start_s for _ in decoder.feed(bench._receive())]
    expected_s = np.cumsum([RP2040.move_s, RP2040.repeat_s, RP2040.other_s])
    np.testing.assert_allclose(times_s, expected_s, atol=0.00011)


def test_a_lost_move_is_repeated_in_time_for_the_next_tick(identified):
    bench = identified()
    bench.driver.arm(RANGES)
    send, start_s = bench.send, bench.now_s
    bench.send = lambda _: setattr(bench, "send", send)
    bench.driver.exchange(GOALS)
    assert bench.retries == 1
    assert bench.now_s - start_s < 1.5 * TICK_S


def test_the_connection_check_times_a_move_and_powers_nothing(identified):
    bench = identified()
    best_s = timed_round_trip_s(bench, bench.driver, TICK_S)
    assert best_s == pytest.approx(RP2040.dry_run_s, abs=0.0002)
    assert not bench.ever_powered


def test_a_board_that_reads_in_time_but_cannot_move_in_time_is_refused(identified):
    bench = identified(times=OLD_TIMES)
    with pytest.raises(SlowLinkError, match="takes 10 ms.* leaves 9 ms.*robomdp robot flash"):
        timed_round_trip_s(bench, bench.driver, tick_s=0.012)


def test_a_dry_run_never_drops_a_standing_robot(identified):
    bench = identified()
    bench.driver.arm(RANGES)
    bench.driver.exchange(GOALS)
    with pytest.raises(RobotError, match="Release them first"):
        bench.driver.dry_run()
    assert bench.physics.powered.all()


@pytest.mark.parametrize(("relay", "unarmed_v"), [(True, None), (False, 7.4)])
def test_the_supply_is_read_with_a_relay_and_without(identified, relay, unarmed_v):
    bench = identified(relay=relay)
    assert bench.driver.exchange({}).voltage_v == unarmed_v
    assert bench.driver.read_supply().voltage_v == 7.4
    assert bench.driver.exchange({}).voltage_v == unarmed_v
    assert not bench.ever_powered
    bench.driver.arm(RANGES)
    assert bench.driver.exchange(GOALS).voltage_v == 7.4
    assert bench.physics.powered.all()


@pytest.mark.parametrize("relay", [True, False])
@pytest.mark.parametrize(
    ("voltage_v", "message"), [(5.9, "at 5.9 V.*charge the battery"), (0, "0.0 V. Switch it on")]
)
def test_a_flat_battery_is_refused_before_any_pulse(identified, relay, voltage_v, message):
    bench = identified(relay=relay, voltage_v=voltage_v)
    with pytest.raises(RobotError, match=message):
        bench.driver.arm(RANGES)
    assert bench.firmware.state == codec.RELEASED
    assert not bench.ever_powered
