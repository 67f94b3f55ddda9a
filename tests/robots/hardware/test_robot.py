"""The host against the firmware core, over a pty that counts as a real port."""

import errno
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from robomdp.config import load_config
from robomdp.errors import ActionError, ConfigError, RobotError
from robomdp.firmware import codec
from robomdp.robots.hardware.driver import find_driver
from robomdp.robots.hardware.poses import rest_pose
from robomdp.robots.hardware.robot import open_hardware
from robomdp.robots.hardware.setup.doctor import run_doctor
from robomdp.robots.serial_port import explain_refusal
from tests.boards import eventually, quick_config

ONE = np.array([0]), np.array([True])
STANDING, OFF = [1500] * 18, [0] * 18
REST = pytest.approx([1500, 2100, 1344] * 6, abs=3)  # knees at 1 rad, and 0.1 cos(0.74) m of tibia


def hold(angle_rad, ticks=2):
    return np.full((1, ticks, 18), angle_rad)


def moves(board):
    return np.array([words for kind, words in board.requests if kind == codec.MOVE and any(words)])


def assert_lowered_then_released(board):
    assert board.pulses == OFF
    assert [pulses for pulses in board.history if any(pulses)][-1] == REST


def test_the_rest_pose_has_every_foot_at_the_height_asked_for(body):
    angles = rest_pose(body, 0.85, body.lower_rad, body.upper_rad)
    np.testing.assert_allclose(body.feet(angles)[:, 2], -0.015, atol=1e-4)


def test_a_config_without_hardware_is_refused_with_those_that_have_it(board, body):
    with pytest.raises(ConfigError, match=r"no \[hardware\].*servo2040"):
        open_hardware(board.port, load_config("hexapod"), body)


@pytest.mark.slow
def test_a_real_port_is_refused_until_calibrated_whatever_the_board_calls_itself(
    board, body, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    board.name, board.serial = "virtual Servo 2040", "virtual"
    for _ in range(2):  # a refusal frees the port
        with pytest.raises(ConfigError, match="not calibrated.*robomdp robot calibrate"):
            open_hardware(board.port, quick_config(), body)
    assert board.history == [OFF]


@pytest.mark.slow
def test_missing_busy_and_forbidden_ports_each_get_their_own_remedy(connect, body, tmp_path):
    with pytest.raises(RobotError, match="There is no port"):
        open_hardware(str(tmp_path / "ttyACM0"), quick_config(), body)
    connect()
    with pytest.raises(RobotError, match="is in use"):
        connect()
    assert "dialout" in explain_refusal("p", PermissionError(errno.EACCES, "denied"), "linux")
    assert "in use" in explain_refusal("COM3", OSError("PermissionError(13, ...)"), "win32")


def test_a_driver_is_found_through_an_entry_point(tmp_path, monkeypatch):
    (folder := tmp_path / "mine-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (folder / "entry_points.txt").write_text("[robomdp.drivers]\nmine = time:sleep\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert find_driver("mine") is time.sleep
    with pytest.raises(ConfigError, match="Did you mean 'mine'"):
        find_driver("mone")


@pytest.mark.slow
def test_firmware_of_another_version_is_named(board, connect):
    board.tamper = lambda _: codec.encode(codec.IDENTITY, 0, version=2)
    with pytest.raises(RobotError, match="protocol 2.*robot flash"):
        connect()


@pytest.mark.slow
def test_nothing_moves_until_a_reset_which_powers_leg_by_leg_and_rises_gently(board, connect):
    robot = connect(gentle_speed_rad_s=3.0)
    with pytest.raises(RobotError, match="until the next reset"):
        robot.move(hold(0.1))
    assert board.history == [OFF]
    first = robot.reset(*ONE)
    assert first["contacts"].shape == (1, 1, 6)
    assert first.keys().isdisjoint({"true_pose", "angles"})
    powered = (moves(board) > 0).sum(axis=1)
    assert list(dict.fromkeys(powered)) == [3, 6, 9, 12, 15, 18]
    rising = moves(board)[powered == 18]
    assert (rising[0].tolist(), rising[-1].tolist()) == (REST, STANDING)
    assert np.abs(np.diff(rising, axis=0)).max() <= 3 * 0.02 * 600 + 1


@pytest.mark.slow
def test_the_way_from_one_episode_to_the_next_is_gentle_and_stays_powered(board, connect):
    robot = connect()
    robot.reset(*ONE)
    robot.move(hold(0.8))
    before = len(moves(board))
    robot.reset(*ONE)
    assert np.abs(np.diff(moves(board)[before - 1 :], axis=0)).max() <= 6 * 0.02 * 600 + 1


@pytest.mark.slow
def test_servos_with_feedback_are_powered_where_they_are(board, connect):
    board.positions = [1400] * 18
    np.testing.assert_allclose(connect().reset(*ONE)["angles"], -100 / 600)
    assert moves(board)[0, :4].tolist() == [1400, 1400, 1400, 0]


@pytest.mark.slow
def test_targets_are_clamped_and_must_be_finite(board, connect, calibration_file):
    text = calibration_file.read_text()
    calibration_file.write_text(text.replace("1.6666666666666667]", "0.5]", 1))
    robot = connect()
    robot.reset(*ONE)
    with pytest.raises(ActionError, match="not finite"):
        robot.move(hold(np.nan))
    sent_rad = robot.move(hold(5.0))["targets"][0, -1]
    assert sent_rad[0] == pytest.approx(sent_rad[1] / 2)
    assert moves(board)[-1].tolist() == [1800] + [2100] * 17


@pytest.mark.slow
def test_each_reading_is_of_the_end_of_its_tick_despite_lost_and_stale_replies(board, connect):
    robot, held_back = connect(), {}
    robot.reset(*ONE)

    def each_first_reply_comes_a_request_late(reply):
        kind, pulses = board.requests[-1]
        [(_, _, sequence, _)] = codec.Decoder().feed(reply)
        if sequence not in held_back:
            held_back[sequence] = reply
            return held_back.get(sequence - 1, b"")
        if kind == codec.MOVE:  # the foot that this move picks is down from now on
            board.bits = 1 << (pulses[0] - 1500) // 6
        return reply

    board.tamper = each_first_reply_comes_a_request_late
    readings = robot.move(np.arange(6)[None, :, None] * hold(0.01, 6))
    assert (readings["contacts"][0] == np.eye(6)).all()
    assert robot.link_counts().retries >= 7


@pytest.mark.slow
def test_a_pause_between_steps_is_covered_by_heartbeats_and_counts_in_the_duration(board, connect):
    robot = connect()
    robot.reset(*ONE)
    start_s, heard = time.perf_counter(), len(board.requests)
    eventually(lambda: len(board.requests) >= heard + 8)
    pause_s = time.perf_counter() - start_s
    assert {kind for kind, _ in board.requests[heard:]} == {codec.READ}
    assert robot.move(hold(0.0))["duration_s"][0] > pause_s


@pytest.mark.slow
def test_an_idle_host_lowers_the_body_and_says_so(board, connect):
    robot = connect(idle_limit_s=0.1)
    robot.reset(*ONE)
    eventually(lambda: board.pulses == OFF)
    assert_lowered_then_released(board)
    with pytest.raises(RobotError, match="No action came for 0.1 s"):
        robot.move(hold(0.0))


@pytest.mark.slow
def test_another_thread_stops_a_move_and_nothing_moves_until_a_reset(board, connect):
    robot = connect()
    robot.reset(*ONE)
    with ThreadPoolExecutor() as pool:
        walking = pool.submit(robot.move, hold(0.1, ticks=5000))
        eventually(lambda: board.pulses == [1560] * 18)
        robot.stop()
        assert_lowered_then_released(board)
        assert "asked to stop" in str(walking.exception())
    with pytest.raises(RobotError, match="asked to stop"):
        robot.move(hold(0.0))
    robot.reset(*ONE)
    eventually(lambda: board.pulses == STANDING)
    robot.close()
    assert_lowered_then_released(board)
    robot.stop()
    with pytest.raises(RobotError, match="closed"):
        robot.reset(*ONE)


@pytest.mark.slow
def test_a_flat_battery_is_refused_before_anything_is_powered(board, connect):
    board.power = [5500, 0]
    with pytest.raises(RobotError, match="5.5 V.*charge the battery"):
        connect().reset(*ONE)
    assert not np.any(board.history)


def test_the_doctor_names_every_fault_and_moves_nothing(board, tmp_path):
    board.power, board.bits = [100, 0], 0b10
    results = run_doctor(board.port, quick_config(calibration=str(tmp_path / "none.toml")))
    assert [f.check for f in results if not f.passed] == ["supply", "calibration"]
    assert "1 low, 2 high, 3 low" in {f.check: f.detail for f in results}["switches"]
    assert not np.any(board.history)


def test_the_doctor_suggests_flashing_a_silent_board(board, monkeypatch):
    monkeypatch.setattr("robomdp.robots.hardware.drivers.own_firmware._BOOT_S", 0.05)
    board.tamper = lambda _: b">>> "
    port, handshake = run_doctor(board.port, quick_config())
    assert (port.passed, handshake.passed) == (True, False)
    assert "robomdp robot flash" in handshake.detail


@pytest.mark.slow
@pytest.mark.parametrize("then_stop", [False, True])
def test_a_loop_does_not_get_up_after_a_jam_between_episodes(board, connect, then_stop):
    robot = connect()
    robot.reset(*ONE)
    board.power = [7400, 20_000]
    eventually(lambda: board.pulses == OFF)
    board.power, sent = [7400, 1000], len(board.history)
    with pytest.raises(RobotError, match="jammed leg"):
        robot.reset(*ONE, unless_stopped=True)
    assert len(board.history) == sent
    if then_stop:  # as when a served robot changes hands
        robot.stop()
    robot.reset(*ONE, unless_stopped=then_stop)
    assert board.pulses == STANDING


@pytest.mark.slow
def test_a_loop_gets_up_after_a_stop_caused_by_silence(board, connect):
    robot = connect()
    robot.reset(*ONE)
    board.firmware._lower(codec.SILENCE)
    eventually(lambda: board.pulses == OFF)
    robot.reset(*ONE, unless_stopped=True)
    assert board.pulses == STANDING
