"""What every driver must do, and how it must handle each fault, on its virtual device."""

import time
from contextlib import ExitStack, closing, suppress
from functools import cache

import numpy as np
import pytest

from firmware_sim import FAULTS, VirtualDevice
from robomdp.config import load_config
from robomdp.envs.opening import open_world
from robomdp.errors import RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.calibration import calibration_path
from robomdp.robots.hardware.driver import ServoRange, connect, require_supply
from robomdp.robots.hardware.robot import open_hardware
from robomdp.robots.hardware.setup.doctor import run_doctor
from robomdp.robots.hardware.wiring import find_wiring
from robomdp.robots.interface import read_ticks
from robomdp.runtime.local_world import LocalWorld
from robomdp.task.task import Task
from tests.boards import eventually, hurry, patient_config
from tests.reading import read_log

pytestmark = pytest.mark.slow

CONFIGS = ["servo2040", "chica", "feetech", "dynamixel-ax", "dynamixel-x"]
BAD_CABLE = {"lost": 0.03, "echo": 1, "late": 0.01}


@pytest.fixture(
    scope="module", params=[pytest.param(c, marks=pytest.mark.xdist_group(c)) for c in CONFIGS]
)
def config(request):
    """Rigid servos arrive within a step, so their angles do not depend on how late it ends."""
    config = patient_config(request.param, tick_s=0.02, ids=list(range(1, 19)))
    return config.model_copy(update={"servo": load_config().servo})


@pytest.fixture(scope="module")
def shared_device(config):
    """Starts one when it is first called, and another after `cache_clear`."""
    with ExitStack() as stack:
        yield cache(lambda: stack.enter_context(VirtualDevice(config, tuned=True)))


@pytest.fixture
def device(shared_device):
    yield (running := shared_device())
    for fault in FAULTS:
        running.inject(fault, 0)


class Host:
    """A driver that is armed to hold the robot where it lies."""

    def __init__(self, device, config):
        self.link, self.driver = connect(device.port, config)
        self._device, self._hardware = device, config.hardware
        self.wiring = find_wiring(self.link, self.driver.identify(), config, Body(config.body))
        self.pose_rad = self.wiring.clamp(device.snapshot().angles_rad)
        self.goals = self.wiring.goals(self.pose_rad)
        self.driver.arm(self.wiring.ranges(self.pose_rad))

    def hold(self, until=lambda: False, goals=None):
        def tick():
            require_supply(self.driver.exchange(goals or self.goals), self._hardware, 0.75)
            return until()

        eventually(tick)

    def power(self):
        self.hold(lambda: self._device.snapshot().powered.all())

    def close(self):
        with suppress(RobotError), closing(self.link):
            self.driver.release()


@pytest.fixture
def host(device, config):
    with closing(Host(device, config)) as armed:
        yield armed


def test_the_doctor_passes_it_and_powers_nothing(device, config):
    driver = config.hardware.driver
    results = run_doctor(device.port, patient_config(driver.replace("robomdp", "servo2040"), 0.1))
    assert [result for result in results if not result.passed] == []
    watchdog = next(result.detail for result in results if result.check == "watchdog")
    assert ("there is none" in watchdog) == (driver in ("chica", "feetech", "dynamixel-ax"))
    assert not device.snapshot().powered.any()


def test_a_calibration_made_for_practice_has_a_file_and_a_serial_of_its_own(host, config, tmp_path):
    virtual, mine = host.driver.identify(), tmp_path / "mine.toml"
    assert virtual.serial.startswith("virtual")
    hardware = config.hardware.model_copy(update={"calibration": mine})
    assert calibration_path(hardware, virtual) == tmp_path / "mine.virtual.toml"


def test_only_a_goal_powers_a_servo_and_after_release_none_does(host, device):
    host.driver.exchange({})
    assert not device.snapshot().powered.any()
    host.hold(lambda: device.snapshot().powered.any(), dict(list(host.goals.items())[:3]))
    assert device.snapshot().powered.tolist() == [True] * 3 + [False] * 15
    host.driver.release()
    with pytest.raises(RobotError):
        host.driver.exchange(host.goals)
    assert not device.snapshot().powered.any()


def test_a_goal_is_clamped_to_its_range(host, device, config):
    channel, count = next(iter(host.goals.items()))
    reach = round(0.1 * config.hardware.counts_per_rad)
    host.driver.arm({channel: ServoRange("hip", count - reach, count + reach, count)})
    for way in (1, -1):
        end_rad = pytest.approx(host.pose_rad[0] + way * 0.1, abs=0.006)
        arrived = lambda end_rad=end_rad: device.snapshot().goals_rad[0] == end_rad  # noqa: E731
        host.hold(arrived, {channel: count + way * 3 * reach})
        host.driver.exchange({channel: count + way * 3 * reach})
        assert arrived()


def test_it_measures_what_its_config_calls_measured(host, device, config):
    host.power()
    measured = host.wiring.measured(host.driver.exchange({}))
    for key in ("angles", "velocities", "contacts", "orientation"):
        channel = "tilt" if key == "orientation" else key
        assert (channel in measured) == (getattr(config.sensing, key) == "measured")
    if "angles" in measured:
        np.testing.assert_allclose(measured["angles"], device.snapshot().angles_rad, atol=0.03)


def test_after_a_restart_it_says_so_and_powers_nothing(host, device):
    host.power()
    device.inject("restart", 0.1)
    with pytest.raises(RobotError, match="restarted"):
        host.hold()
    with pytest.raises(RobotError):
        host.driver.exchange(host.goals)
    assert not device.snapshot().powered.any()


def test_a_sinking_battery_is_named(host, device, config):
    host.power()
    device.inject("battery", 0.3 * config.hardware.min_voltage_v)
    with pytest.raises(RobotError, match=f"stayed below {config.hardware.min_voltage_v:g} V"):
        host.hold()


def test_a_jam_is_named(host, device):
    host.power()
    device.inject("stall")
    with pytest.raises(RobotError, match="jammed leg"):
        host.hold()


def test_a_brownout_is_named(host, device):
    host.power()
    closed_at_s = time.monotonic() + 0.25  # behind an open relay, no supply is expected
    host.hold(lambda: time.monotonic() > closed_at_s)
    device.inject("brownout", 0.5)
    with pytest.raises(RobotError, match="supply"):
        host.hold()


def test_a_latency_timer_of_16_ms_is_refused_with_its_remedy(device, config):
    device.inject("latency", 0.016)
    with pytest.raises(RobotError, match="latency timer"):
        open_hardware(device.port, config, Body(config.body))


def test_over_a_bad_cable_it_walks_as_in_simulation_and_then_lies_down(device, config, monkeypatch):
    hurry(monkeypatch, settling=True)

    def walk(world):
        cycle = world.description.gaits["tripod"]
        return [world.step([cycle[step % 4]]) for step in range(6)]

    with open_world(None, config) as simulated:
        simulated.reset([0])
        expected = walk(simulated)
    task = Task(config)
    with LocalWorld(task, open_hardware(device.port, config, task.body)) as world:
        world.reset([0])
        start = device.snapshot().pose
        for fault, share in BAD_CABLE.items():
            device.inject(fault, share)
        device.inject("noise")
        rows = walk(world)
        distance_m = np.hypot(*(device.snapshot().pose - start)[:2])
        device.inject("lost", 0)
    assert world.description.meaning == simulated.description.meaning
    assert distance_m == pytest.approx(0.2 * sum(row.speed_m_s[0] for row in expected), rel=0.25)
    assert distance_m == pytest.approx(0.2 * sum(row.speed_m_s[0] for row in rows), rel=0.25)
    for row, twin in zip(rows, expected, strict=True):
        np.testing.assert_allclose(row.next_state[:, :18], twin.next_state[:, :18], atol=0.2)
    assert not device.snapshot().powered.any()
    assert device.snapshot().pose[2] < 0.6 * start[2]


@pytest.mark.parametrize("served", [False, True], ids=["local", "served"])
def test_its_log_holds_every_tick_of_what_it_senses(
    served, device, config, serve, tmp_path, monkeypatch
):
    hurry(monkeypatch, settling=True)
    is_bus = config.sensing.angles == "measured"
    is_read = np.isin(range(10), read_ticks(10, config.timing.ticks_per_reading))
    address = serve(device.port, config).url if served else device.port
    with open_world(address, config) as world:
        world.log_to(tmp_path)
        world.reset([0])
        for action in world.description.gaits["tripod"]:
            world.step([action])
        truth = device.snapshot()
    log = read_log(tmp_path)
    logged = log.channels
    assert logged.keys() >= {"targets", "angles", "contacts", "voltage", "reading_time"}
    assert ("load" in logged, "current" in logged) == (is_bus, not is_bus)

    np.testing.assert_allclose(logged["targets"][-1, -1], truth.goals_rad, atol=0.006)
    np.testing.assert_allclose(logged["angles"][-1, -1], truth.angles_rad, atol=0.15)
    assert np.isfinite(logged["angles"]).all()
    assert np.median(logged["contacts"].sum(axis=-1)) == 3  # a tripod
    supply_v = 1.23 * config.hardware.min_voltage_v
    np.testing.assert_allclose(logged["voltage"], np.full((4, 10, 1), supply_v), atol=0.06)

    times_s = logged["reading_time"][..., 0]
    assert (np.isfinite(times_s) == is_read).all()
    assert (np.diff(times_s[:, is_read], prepend=0) > 0).all()
    assert (times_s[:, -1] > 8 * config.timing.tick_s).all()
    assert (times_s[:, -1] <= log.duration_s).all()
    if is_bus:
        assert (np.isfinite(logged["load"]) == is_read[:, None]).all()
        knee_loads = logged["load"][:, is_read, 1::3]
        assert np.median(knee_loads.sum(axis=-1)) < -0.2  # together they carry the body
        assert np.median(knee_loads.max(axis=-1)) == 0  # and some foot is usually in the air
    else:
        assert (logged["current"] > 1).all()  # 18 servos draw 1.44 A at rest


def test_a_port_that_vanishes_is_named(host, device, shared_device):
    shared_device.cache_clear()  # a pty cannot be plugged in again
    device.inject("unplug")
    with pytest.raises(RobotError, match="has vanished"):
        host.hold()
