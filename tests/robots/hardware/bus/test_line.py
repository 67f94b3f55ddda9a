import itertools
import time

import pytest

from tests.boards import patient_config
from tests.robots.hardware.bus.families import AX, IDS, X, armed, each_family

pytestmark = pytest.mark.slow


@each_family
def test_a_late_reply_is_never_taken_for_the_next_reading(name, plug, drive):
    bus = plug(name)
    driver, held, numbers = drive(bus), [], itertools.count()
    armed(driver)
    sent = len(bus.sent)

    def first_answer_waits_for_the_repeat_whose_own_comes_a_request_late(replies):
        held.append((len(bus.sent), replies))
        if len(bus.sent) > sent + 4:
            return b"".join(held.pop(0)[1] for _ in list(held))
        return b"".join(held.pop(0)[1] for number, _ in list(held) if number < len(bus.sent))

    bus.tamper = first_answer_waits_for_the_repeat_whose_own_comes_a_request_late
    for _ in range(5):
        bus.physics.angles_rad[:] = angle_rad = 0.1 * next(numbers)
        count = driver.line.read([1], driver.family.position)[1][driver.family.position]
        centre = driver.device.count_range[1] / 2
        assert count == pytest.approx(
            centre + angle_rad * bus.config.hardware.counts_per_rad, abs=1
        )
    assert driver.line.link.retries > 0


@each_family
def test_readings_stay_true_over_a_cable_that_damages_frames(name, plug, drive):
    bus = plug(name)
    driver = drive(bus, patient_config(name, tick_s=0.02))
    bus.cable.faults.update(corrupt=0.05, lost=0.02, split=0.1, echo=1)
    goals = armed(driver)
    for step in range(6):
        bus.physics.angles_rad[:] = 0.1 * step
        count = goals[1] + 0.1 * step * bus.config.hardware.counts_per_rad
        assert list(driver.exchange(goals).positions.values()) == pytest.approx([count] * 18, abs=2)
    driver.release()
    assert not bus.physics.powered.any()


def test_nothing_is_sent_while_servos_answer_a_repeated_request(plug, drive):
    bus = plug(X, baud=115_200)
    driver, sent_at_s = drive(bus), []
    link, spoil = driver.line.link, iter([lambda replies: replies[1:]])
    bus.tamper = lambda replies: next(spoil, bytes)(replies)  # only the first servo is missed
    send, link.send = link.send, lambda data: (sent_at_s.append(time.perf_counter()), send(data))
    driver.line.read(IDS, driver.family.position)
    driver.line.write(driver.family.torque, {1: 0})
    *_, repeat_s, write_s = sent_at_s
    assert len(sent_at_s) > 2
    assert write_s - repeat_s > 18 * 14 * 10 / 115_200  # 18 replies of 14 bytes


def test_a_reply_that_has_lost_an_ff_is_not_completed_by_the_next_header(plug, drive):
    bus = plug(AX)
    driver, tampered = drive(bus), iter([lambda r: r[:5] + r[6:], lambda r: r[:1]])
    bus.tamper = lambda replies: next(tampered, bytes)(replies)
    _, upper = driver.family.limits
    assert driver.line.read([1], upper)[1][upper] == 0x03FF
