import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomdp.robots.hardware.clock import TickClock

TICK_S = 0.02


class Time:
    """Every wait overshoots, as sleeping does."""

    def __init__(self, overshoot_s=0.0):
        self.now_s, self.overshoot_s = 0.0, overshoot_s
        self.clock = TickClock(TICK_S, lambda: self.now_s, self.wait)

    def wait(self, moment_s):
        if moment_s > self.now_s:
            self.now_s = moment_s + self.overshoot_s

    def tick(self, after_s=0.0):
        self.now_s += after_s
        self.clock.await_tick()
        return self.now_s

    def step(self, thinking_s):
        for tick in range(10):
            self.tick(0 if tick else thinking_s)
        self.clock.await_reading()
        return self.clock.lap_s()


def test_ten_minutes_of_oversleeping_do_not_add_up():
    time = Time(overshoot_s=0.001)
    assert [time.tick(0.003) for _ in range(30_001)][-1] == pytest.approx(600.001, abs=1e-9)


def test_a_computer_that_always_oversleeps_still_ticks():
    time = Time(overshoot_s=0.015)
    assert [time.tick() for _ in range(4)] == pytest.approx([0, 0.035, 0.075, 0.115])


@given(st.lists(st.floats(0, 0.3), min_size=2, max_size=30))
def test_delays_cause_no_burst_and_do_not_shift_the_grid(delays_s):
    time = Time()
    assert np.diff([time.tick(delay_s) for delay_s in delays_s]).min() >= TICK_S / 2 - 1e-9
    slots = time.tick() / TICK_S
    assert slots == pytest.approx(round(slots))


@pytest.mark.parametrize(("thinking_s", "elapsed_s"), [(0.001, 0.2), (0.014, 0.2), (0.1, 0.3)])
def test_the_wait_for_an_action_counts_once_it_costs_a_slot(thinking_s, elapsed_s):
    time = Time()
    time.step(0)
    assert [time.step(thinking_s), time.step(0)] == pytest.approx([elapsed_s, 0.2])
