import math
import re
import threading
import time

import numpy as np
import pytest

from robomdp.errors import RobotError
from robomdp.robots.hardware.driver import ServoRange, SilenceError
from tests.boards import eventually
from tests.robots.hardware.bus.families import AX, IDS, ONE, STS, X, armed, each_family

pytestmark = pytest.mark.slow


def keep_sending(driver, goals):
    eventually(lambda: not driver.exchange(goals))


@each_family
def test_angles_and_speeds_have_their_sign_and_unit_whatever_the_phase(name, plug, drive):
    bus = plug(name)
    if name == STS:
        bus.store(1, 18, 0b1000)  # its speed has another unit than the others'
    truth = np.linspace(-2, 2, 18)
    bus.physics.angles_rad[:], bus.physics.velocities_rad_s[:] = truth, -2 * truth
    driver, scale = drive(bus), bus.config.hardware.counts_per_rad
    reading, centre = driver.exchange({}), driver.device.count_range[1] / 2
    np.testing.assert_allclose(
        [(reading.positions[i] - centre) / scale for i in IDS], truth, atol=0.004
    )
    np.testing.assert_allclose([reading.velocities[i] / scale for i in IDS], -2 * truth, atol=0.04)
    assert reading.voltage_v == 11.1


@each_family
def test_loads_have_their_sign_and_scale(name, plug, drive):
    bus = plug(name)
    bus.physics.loads[:] = truth = np.linspace(-1, 1, 18)
    driver = drive(bus)
    loads = driver.exchange(armed(driver)).loads
    np.testing.assert_allclose([loads[servo] for servo in IDS], truth, atol=0.001)


def test_a_bus_with_no_time_for_every_load_reads_one_at_each_tick(plug, robot_on):
    bus = plug(X, baud=115_200)  # a reading then takes 32 of the 44 ms that it may
    bus.physics.loads[:] = truth = np.linspace(-1, 1, 18)
    robot = robot_on(bus)
    assert "load" in [channel.name for channel in robot.info.channels]
    robot.reset(*ONE)
    [loads] = robot.move(np.zeros((1, 6, 18)))["load"]
    ticks, joints = np.nonzero(np.isfinite(loads))
    assert ticks.tolist() == list(range(6))
    assert len(set(joints)) == 6
    np.testing.assert_allclose(loads[ticks, joints], truth[joints], atol=0.001)


@each_family
def test_servos_are_powered_where_they_are_and_eeprom_is_left_alone(name, plug, robot_on, body):
    bus, first_goals = plug(name), {}
    bus.physics.angles_rad[:] = start_rad = np.tile([0.3, body.upper_rad[1] + 0.2, -0.4], 6)
    before = bus.eeproms()

    def watch(replies):
        for joint in np.flatnonzero(bus.physics.powered):
            first_goals.setdefault(joint, bus.physics.goals_rad[joint])
        return replies

    bus.tamper = watch
    robot = robot_on(bus)
    robot.reset(*ONE)
    np.testing.assert_allclose([first_goals[joint] for joint in range(18)], start_rad, atol=0.006)
    readings = robot.move(np.zeros((1, 6, 18)))
    was_read = np.isfinite(readings["angles"][0, :, 0]).tolist()
    assert was_read == ([True, False, False, False, False, True] if name == AX else [True] * 6)
    robot.close()
    assert not bus.physics.powered.any()
    assert bus.eeproms() == before


def test_goals_go_out_in_the_middle_of_a_reading_that_outlasts_a_tick(plug, robot_on):
    bus = plug(AX)
    bus.cable.faults["latency"] = 0.003  # so that 18 reads take longer than the tick of 50 ms
    robot = robot_on(bus)
    robot.reset(*ONE)
    with bus.lock:
        bus.sent.clear()
    robot.move(np.zeros((1, 5, 18)))
    requests = re.findall(rb"\xff\xff(\xfe.\x83|.\x04\x02\x24)", b"".join(bus.sent), re.S)
    kinds = "".join("g" if request[0] == 254 else "r" for request in requests)
    assert re.search("g+r+g[gr]*r$", kinds[kinds.index("g") :])
    assert kinds.count("g") == 5


def test_angles_that_were_read_early_are_extrapolated_by_their_speed(plug, drive):
    bus = plug(AX)
    bus.physics.velocities_rad_s[:], pauses_s = -2.0, iter([0.06])
    reading = drive(bus).read(lambda: time.sleep(next(pauses_s, 0)))
    assert reading.positions[1] == pytest.approx(512 - 2.0 * 0.05 * 195.4, abs=0.2)
    assert reading.positions[1] < reading.positions[18] <= 512


def test_a_servo_that_came_up_with_torque_on_neither_drops_nor_runs_to_its_old_goal(plug, drive):
    bus = plug(STS)
    bus.store(1, 18, 0b0100)  # with a speed of 0, it waits
    driver = drive(bus)
    with bus.lock:
        bus.servos[0].write(40, b"\1")
    armed(driver)
    assert bus.physics.powered.tolist() == [True] + [False] * 17
    assert bus.physics.goals_rad[0] == pytest.approx(0, abs=0.002)


def test_a_stop_during_power_up_lowers_a_robot_that_was_left_standing(plug, drive, robot_on):
    bus = plug(STS)
    (killed := drive(bus)).exchange(armed(killed))
    killed.line.link.close()
    robot = robot_on(bus)

    def press_ctrl_c(replies):
        bus.tamper = bytes
        threading.Thread(target=robot.stop).start()
        return replies

    bus.tamper = press_ctrl_c
    with pytest.raises(RobotError, match="asked to stop"):
        robot.reset(*ONE)
    assert bus.physics.goals_rad[1::3] == pytest.approx([1] * 6, abs=0.01)  # the knees, at rest
    assert not bus.physics.powered.any()


def test_a_reading_that_stalled_is_taken_again(plug, robot_on):
    bus = plug(AX)
    robot = robot_on(bus)
    robot.reset(*ONE)

    def stall_while_the_joints_move_on(replies):
        if b"\x09\x04\x02\x24" in bus.sent[-1]:  # the ninth servo's position
            bus.tamper, bus.physics.angles_rad[:] = bytes, 0.5
            time.sleep(0.2)
        return replies

    def from_the_first_goal_on(replies):
        if b"\x83\x1e" in b"".join(bus.sent[sent:]):
            bus.tamper = stall_while_the_joints_move_on
        return replies

    sent, bus.tamper = len(bus.sent), from_the_first_goal_on
    np.testing.assert_allclose(robot.move(np.zeros((1, 5, 18)))["angles"][0, -1], 0.5, atol=0.006)


@each_family
def test_overload_names_the_joint_and_arming_recovers_once_it_is_gone(name, plug, drive):
    bus = plug(name)
    goals = armed(driver := drive(bus))
    driver.exchange(goals)
    bus.physics.stall_a = 1
    with pytest.raises(RobotError, match=r"joint 2 \(ID 2\) reports overload"):
        keep_sending(driver, goals)
    bus.physics.stall_a = 0
    driver.release()
    driver.exchange(armed(driver))
    assert bus.physics.powered.all()


@pytest.mark.parametrize("name", [AX, X])  # read in turns, and all at once
def test_the_body_is_lowered_and_released_although_a_servo_is_gone(name, plug, robot_on):
    bus = plug(name, max_silence_s=0.6)
    robot = robot_on(bus)
    robot.reset(*ONE)
    bus.cable.faults["missing"] = 4
    with (
        pytest.warns(UserWarning, match="Servo 4 did not confirm"),
        pytest.raises(RobotError, match=r"left_middle_hip \(ID 4\) stopped answering"),
    ):
        robot.move(np.zeros((1, 999, 18)))
    assert bus.physics.goals_rad[1::3] == pytest.approx([1] * 6, abs=0.01)  # the knees, at rest
    assert [servo.driving for servo in bus.servos] == [i == 4 for i in IDS]


def test_one_servo_that_restarts_gets_no_goal_while_the_others_do(plug, drive):
    bus = plug(STS)
    goals = armed(driver := drive(bus))
    driver.exchange(goals)
    driver.line.link.send(driver.family.framing.reboot(9))
    with pytest.raises(RobotError, match=r"joint 9 \(ID 9\) restarted"):
        keep_sending(driver, {})
    with pytest.raises(RobotError, match="restarted"):
        driver.exchange(dict.fromkeys(IDS, 2500))
    eventually(lambda: bus.physics.goals_rad[17] > 0.6)
    assert bus.physics.powered.tolist() == [i != 9 for i in IDS]


def test_the_watchdog_is_armed_its_expiry_is_seen_and_the_body_can_still_be_lowered(plug, drive):
    bus = plug(X, max_silence_s=0.6)
    goals = armed(driver := drive(bus))
    driver.exchange(goals)
    assert {servo.table[98] for servo in bus.servos} == {30}
    eventually(lambda: bus.servos[-1].table[98] == 255)
    for _ in range(2):
        with pytest.raises(SilenceError, match="heard nothing for 0.6 s"):
            driver.exchange(dict.fromkeys(IDS, 2500))
    eventually(lambda: (bus.physics.goals_rad > 0.6).all())
    driver.release()
    assert {servo.table[98] for servo in bus.servos} == {0}


def test_turns_counted_while_limp_are_folded_or_refused(plug, drive):
    bus = plug(X)
    bus.physics.angles_rad[0] = -math.tau
    assert drive(bus).exchange({}).positions[1] == pytest.approx(2048, abs=1)
    bus = plug(STS)
    bus.store(1, 18, 0b11100)
    bus.physics.angles_rad[0] = -math.tau
    with pytest.raises(RobotError, match=r"joint 1 \(ID 1\) reads -204.*past one turn"):
        armed(drive(bus))


@pytest.mark.parametrize(
    ("setting", "raw_count", "span", "message"),
    [
        ((20, 2**32 - 512, 4), 116, (3500, 3900), "set to stay within 0 to 3583"),
        ((20, 2**32 - 512, 4), 10, (3000, 3500), "at count 3594, and its servo would jump"),
        ((20, 512, 4), 4090, (600, 900), "at count 506, and its servo would jump"),
        ((48, 3000, 4), 3200, (1000, 3000), "at count 3200, and its servo would jump"),
    ],
)
def test_a_joint_beyond_its_servos_own_range_is_not_powered(
    setting, raw_count, span, message, plug, drive
):
    """With a homing offset, an X would reach a count beyond its turn by the long way round."""
    bus = plug(X)
    bus.store(1, *setting)
    bus.physics.angles_rad[0] = (raw_count - 2047.5) * math.tau / 4096
    with pytest.raises(RobotError, match=message):
        drive(bus).arm({1: ServoRange("hip", *span, None)})
    assert not bus.physics.powered.any()


def test_a_leg_that_moves_while_it_waits_for_power_is_powered_where_it_then_is(plug, robot_on):
    bus, last_goals = plug(STS), []

    def sag_and_watch(replies):
        bus.physics.angles_rad[17] = -0.5 * bus.physics.powered[0]
        last_goals.extend(bus.physics.goals_rad[17:][bus.physics.powered[17:]])
        return replies

    bus.tamper = sag_and_watch
    robot_on(bus).reset(*ONE)
    assert last_goals[0] == pytest.approx(-0.5, abs=0.006)
