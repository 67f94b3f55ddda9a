"""The user's function, the measured delay, and the virtual robot's own tracker."""

import json
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

import robomdp
from robomdp.errors import ConfigError, RobotError
from robomdp.robots.hardware.setup.tracker_delay import best_delay_s
from robomdp.robots.interface import RobotInfo
from robomdp.robots.sensors.tracking.tracker import open_poses
from tests.tracked import with_tracker

BOARD = RobotInfo("/dev/board", 1, is_hardware=True)


def first_pose(folder, result):
    (folder / "lab.py").write_text(
        "results = iter([None, (float('nan'), 0, 0)])\n"
        f"def pose():\n    for result in results:\n        return result\n    return {result}\n"
    )
    (folder / "lab.toml").write_text('extends = "chica"\n[tracker]\nfunction = "lab.py:pose"\n')
    with closing(open_poses(robomdp.load_config(folder / "lab.toml").tracker, BOARD)) as feed:
        for _ in range(2000):
            for sample in feed.take():
                return sample.pose
            feed.wait()
    return None


def test_a_function_gives_poses_and_may_not_see_the_robot(tmp_path):
    assert first_pose(tmp_path, "[1, 2, 0.5]") == (1 + 2j, 0.5, 0)


@pytest.mark.parametrize(
    ("result", "message"),
    [("1, 2", "Return x and y"), ("'here'", "Return x and y"), ("1 / 0", "line 5 of lab.py")],
)
def test_a_faulty_function_is_named(tmp_path, result, message):
    with pytest.raises(RobotError, match=message):
        first_pose(tmp_path, result)


def test_a_virtual_device_on_a_port_never_opens_the_real_camera():
    tracker = robomdp.load_config(with_tracker()).tracker
    with pytest.raises(ConfigError, match="--robot virtual"):
        open_poses(tracker, RobotInfo("virtual", 1, is_hardware=True))


def test_the_delay_is_found_and_a_mirrored_or_still_heading_is_not_believed():
    times_s = np.arange(0, 5, 0.02)
    arrivals_s = np.arange(0.3, 5, 1 / 30)
    twist_rad = 0.1 * np.sin(times_s * 2 * np.pi / 1.2)
    seen_rad = 2 + 0.08 * np.sin((arrivals_s - 0.13) * 2 * np.pi / 1.2)
    assert best_delay_s(times_s, twist_rad, arrivals_s, seen_rad) == pytest.approx(0.13, abs=0.003)
    for wrong_rad in (-seen_rad, 0 * seen_rad):
        with pytest.raises(RobotError, match="did not see"):
            best_delay_s(times_s, twist_rad, arrivals_s, wrong_rad)


@pytest.mark.slow
def test_doctor_sees_the_virtual_robot_and_its_imu(tmp_path):
    (tmp_path / "my.toml").write_text(
        'extends = "servo2040"\n[imu]\nport = "COM9"\nforward = "-y"\nup = "+x"\n[tracker]\n'
        "camera = 0\ncorners_m = [[0, 0], [2, 0], [2, 1.2], [0, 1.2]]\n"
        "camera_height_m = 2.0\ntag_height_m = 0.14\n"
    )
    line = [sys.executable, "-m", "robomdp", "robot", "doctor", "--robot=virtual", "--json"]
    done = subprocess.run([*line, "--config=my.toml"], cwd=tmp_path, capture_output=True)
    checks = {check["check"]: check for check in json.loads(done.stdout)["checks"]}
    assert all(checks[name]["passed"] for name in ("IMU", "camera", "tracker", "tracker's noise"))
    assert "--sway" in checks["tracker's delay"]["detail"]
    assert (tmp_path / "camera-view.png").read_bytes().startswith(b"\x89PNG")
