import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomdp.firmware import codec
from robomdp.firmware.board import Stream
from robomdp.firmware.core import Firmware
from tests.boards import RecordingBoard

SLEW_US_S, LOWERING_US_S = 4000, 1000
ARMING = [250, SLEW_US_S, LOWERING_US_S, 6000, 10_000, 1000, 2000, 1900, 1200, 1800, 1300]
REST = [1900, 1300]


class Bench(Stream):
    """Two servos, and a clock that moves only when told."""

    def __init__(self, now_ms=0):
        self.now_ms, self.board, self.inbox, self.replies = now_ms, RecordingBoard(2), b"", []
        self.sequence, self.relay = 0, []
        self.board.switch_supply = lambda on: self.relay.append((on, self.board.pulses))
        self.firmware = Firmware(lambda: self.now_ms % 2**30, self, self.board)

    def read(self):
        data, self.inbox = self.inbox, b""
        return data

    def write(self, data):
        self.replies += codec.Decoder().feed(data)

    def send(self, kind, words=(), version=codec.VERSION):
        self.sequence += 1
        self.frame = codec.encode(kind, self.sequence, codec.pack(words), version)
        self.repeat()

    def repeat(self):
        self.inbox = self.frame
        self.firmware.poll()

    def wait(self, duration_ms, heartbeats=False):
        for _ in range(duration_ms):
            self.now_ms += 1
            self.send(codec.READ) if heartbeats and self.now_ms % 50 == 0 else self.firmware.poll()

    def stand(self):
        self.wait(20)
        self.send(codec.ARM, ARMING)
        self.send(codec.MOVE, [1500, 1500])
        return self

    @property
    def status(self):
        return self.firmware.state, self.firmware.cause


def test_nothing_is_powered_before_arming_or_by_arming():
    bench = Bench()
    for kind, words in [(codec.HELLO, []), (codec.MOVE, [1500, 1500]), (codec.ARM, ARMING)]:
        bench.send(kind, words)
        bench.wait(50)
    assert bench.board.history == [[0, 0]]


def test_a_jump_is_slewed_and_ends_at_the_limits():
    bench = Bench().stand()
    bench.wait(200, heartbeats=True)  # standing still saves up no travel
    bench.send(codec.MOVE, [3000, 1])
    assert bench.board.pulses == [1580, 1420]
    bench.wait(50)
    assert bench.board.pulses == [1780, 1220]
    bench.wait(100)
    assert bench.board.pulses == [2000, 1200]


def test_a_move_within_the_slew_limit_is_not_delayed():
    bench = Bench().stand()
    for pulse in (1570, 1640, 1710):
        bench.wait(20)
        bench.send(codec.MOVE, [pulse, 1500])
        assert bench.board.pulses == [pulse, 1500]


@pytest.mark.parametrize("start_ms", [0, 2**30 - 100])
def test_after_250_ms_of_silence_the_body_is_lowered_and_released(start_ms):
    bench = Bench(start_ms).stand()
    bench.wait(249)
    assert (bench.firmware.state, bench.board.pulses) == (codec.ARMED, [1500, 1500])
    bench.wait(1)
    assert bench.status == (codec.LOWERING, codec.SILENCE)
    bench.wait(200)
    assert bench.board.pulses == pytest.approx([1700, 1400], abs=6)  # both halfway
    bench.wait(220)
    assert bench.board.history[-2:] == [REST, [0, 0]]
    assert bench.status == (codec.RELEASED, codec.SILENCE)


def test_heartbeats_hold_the_pose_and_noise_does_not():
    bench = Bench().stand()
    bench.wait(3000, heartbeats=True)
    assert bench.board.history[1:] == [[1500, 1500]]
    for _ in range(30):
        bench.inbox = codec.encode(codec.READ, 1)[:-3] + b"ab\xc0"
        bench.wait(10)
    assert bench.firmware.state == codec.LOWERING


def test_after_a_fault_late_requests_move_nothing_until_it_is_down_and_armed():
    bench = Bench().stand()
    bench.wait(300)
    for _ in range(30):
        bench.send(codec.MOVE, [1000, 1800])
        bench.wait(20)
    assert (np.diff([pulses[0] for pulses in bench.board.history[1:-1]]) >= 0).all()
    assert bench.board.pulses == [0, 0]
    assert bench.stand().board.pulses == [1500, 1500]


def test_arming_cannot_interrupt_the_way_down():
    bench = Bench().stand()
    bench.send(codec.STOP)
    bench.send(codec.ARM, ARMING)
    assert bench.status == (codec.LOWERING, codec.ASKED)


@pytest.mark.parametrize(
    ("power", "cause", "last_pose"),
    [([5900, 1000], codec.LOW_VOLTAGE, REST), ([7400, 10_100], codec.HIGH_CURRENT, [1500, 1500])],
)
def test_only_a_lasting_power_fault_releases_the_servos(power, cause, last_pose):
    bench = Bench().stand()
    for reading in (power, [7400, 1000], power):
        bench.board.power = reading
        bench.wait(900, heartbeats=True)
    assert bench.firmware.state == codec.ARMED
    bench.wait(600, heartbeats=True)
    assert bench.status == (codec.RELEASED, cause)
    assert bench.board.history[-2:] == [last_pose, [0, 0]]


@pytest.mark.parametrize("kind", [codec.HELLO, codec.QUIT])
def test_a_host_of_any_version_can_take_over_once_the_body_is_down(kind):
    bench = Bench().stand()
    bench.send(kind, version=9)
    assert bench.firmware.running
    bench.wait(500)
    assert bench.board.history[-2:] == [REST, [0, 0]]
    assert bench.firmware.running == (kind == codec.HELLO)


def test_a_move_of_another_version_or_length_is_ignored():
    bench = Bench().stand()
    bench.wait(20)
    bench.send(codec.MOVE, [1550, 1550], version=2)
    bench.send(codec.MOVE, [1550])
    assert (bench.board.pulses, len(bench.replies)) == ([1500, 1500], 2)


def test_a_repeat_is_answered_as_before_without_work_and_counts_as_heard():
    bench = Bench().stand()
    bench.board.read_switches = bench.board.drive = None  # either would now raise
    for _ in range(3):
        bench.wait(200)
        bench.repeat()
    assert bench.replies[-4:] == 4 * bench.replies[-1:]
    assert bench.firmware.state == codec.ARMED


def test_a_repeat_never_hides_a_change_of_state():
    bench, states = Bench().stand(), []
    for wait_ms in (0, 300, 500):
        bench.wait(wait_ms)
        bench.repeat()
        states.append(codec.unpack(bench.replies[-1][3])[0])
    assert states == [codec.ARMED, codec.LOWERING, codec.RELEASED]


def test_a_new_hosts_first_request_is_no_repeat_of_the_old_hosts_last():
    bench = Bench()
    bench.send(codec.READ)
    bench.send(codec.HELLO)
    bench.sequence, bench.board.bits = 0, 0b101
    bench.send(codec.READ)
    assert codec.unpack(bench.replies[-1][3])[2] == 0b101


def test_the_relay_closes_before_the_first_pulse_and_opens_after_the_last():
    bench = Bench().stand()
    assert bench.relay == [(False, [0, 0]), (True, [0, 0])]
    bench.send(codec.STOP)
    bench.wait(390)
    assert (bench.firmware.state, len(bench.relay)) == (codec.LOWERING, 2)
    bench.wait(30)
    assert bench.relay[2:] == [(False, [0, 0])]


words = st.integers(-(2**15), 2**15 - 1) | st.integers(0, 3000)
requests = st.one_of(
    st.tuples(st.just(codec.ARM), st.lists(words, min_size=11, max_size=11)),
    st.tuples(st.just(codec.MOVE), st.lists(words, min_size=2, max_size=2)),
    st.tuples(st.integers(0, 255), st.lists(words, max_size=3)),
)


@given(st.lists(requests, max_size=12))
def test_no_requests_crash_it_or_take_a_pulse_out_of_the_boards_range(sent):
    bench = Bench()
    for request in sent:
        bench.send(*request)
        bench.wait(7)
    assert all(p == 0 or 500 <= p <= 2500 for pulses in bench.board.history for p in pulses)
