"""Any step of a log is found, and drawn where the robot was."""

import shutil
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import trimesh
from PIL import Image

import robomdp
from robomdp.errors import ConfigError, DataError
from robomdp.logs.reader import open_log
from robomdp.logs.recorder import Recorder
from robomdp.logs.transitions import Transitions
from robomdp.runtime.viewers.poses import floor_path
from robomdp.viewer.log_index import IndexedLog
from robomdp.viewer.logged_robot import LoggedRobot
from robomdp.viewer.models import LogModel
from robomdp.viewer.opening import film_log
from robomdp.viewer.shapes import solid
from tests.importing.test_import_bag import angles_at, walk
from tests.robots.meshes import write_meshed_urdf

STORED = Path(__file__).parent.parent / "stored"


def rows_of(path):
    return Transitions.join([batch for file in open_log(path) for batch in file])


def write(folder, header, batches):
    with Recorder(folder, header) as recorder:
        for batch in batches:
            recorder.record(batch)
            recorder.flush()
    return recorder.path


def all_poses(path, config=None):
    """The torso and the angles at each tick of the first episode."""
    robot = LoggedRobot(Path(path), config)
    robot.log.read_through()
    order = robot.log.order
    steps = [robot.poses(order, 0, index) for index in range(len(order.places(0)))]
    return [np.concatenate(part) for part in zip(*steps, strict=True)]


@pytest.mark.parametrize(("base", "error_rad"), [("hexapod", 0.003), ("omni", 0.035)])
def test_ticks_that_were_not_logged_are_filled_in_close_to_the_truth(base, error_rad):
    """Straight lines between the ends of the steps are off by 0.017 and 0.069 rad."""
    config = {"extends": base, "log": {"channels": ["true_pose", "true_angles"]}}
    robomdp.run("tripod", robot="mujoco", config=config, steps=8, seed=0, log="full")
    robomdp.run("tripod", robot="mujoco", config=base, steps=8, seed=0, log="plain")
    truth = rows_of("full").channels
    true_angles = truth["true_angles"].reshape(-1, 18)
    assert all_poses("full")[1] == pytest.approx(true_angles)
    torso, angles = all_poses("plain")
    assert np.abs(angles - true_angles).mean() < error_rad
    assert torso[:, :3] == pytest.approx(truth["true_pose"].reshape(-1, 6)[:, :3], abs=0.02)


def test_odometry_adds_up_to_a_circle_and_a_lost_robot_stays_put():
    moves = np.tile([2 * np.sin(np.pi / 12), 0, np.pi / 6], (12, 1))  # chords of a unit circle
    path = floor_path(np.full((12, 3), np.nan), moves)
    assert np.hypot(path[:, 0], path[:, 1] - 1) == pytest.approx(1)
    known = np.array([[1, 0, 0], [np.nan] * 3, [3, 0, 0]])
    assert floor_path(known, np.tile([1.0, 0, 0], (3, 1)))[:, 0].tolist() == [0, 1, 1, 3]


@pytest.mark.parametrize("name", ["version_1/log", "version_1/learned", "version_2/log"])
def test_logs_of_earlier_formats_play(name):
    torso, angles = all_poses(STORED / name)
    rows = rows_of(STORED / name)
    assert angles[9] == pytest.approx(rows.next_state[0, :18], abs=1e-6)
    assert torso[:, 2] == pytest.approx(0.1, abs=0.04)  # it stands on the floor


def test_a_log_from_a_bag_plays_and_is_filmed(tmp_path):
    robomdp.import_bag(walk(tmp_path / "a"), targets="/commands/data", pose="/mocap", out="log")
    torso, angles = all_poses("log")
    ends_ms = np.arange(20, 1020, 20)
    assert angles == pytest.approx(angles_at(ends_ms[:, None] - 40), abs=1e-5)
    assert torso[:, 0] == pytest.approx(0.0002 * ends_ms, abs=1e-4)
    film_log(Path("log"), None, 1, tmp_path / "bag.gif")
    assert Image.open(tmp_path / "bag.gif").n_frames == 17


def test_interleaved_repeated_and_discarded_episodes_come_out_in_order():
    robomdp.run(robot="mujoco", config={"episode": {"max_steps": 5}}, episodes=4, seed=0, log="a")
    rows = rows_of("a")
    episodes = rows.episode[::5]
    by_step = rows[np.argsort(rows.step, kind="stable")]
    file = write("b", open_log("a")[0].header, [by_step[i : i + 3] for i in range(0, 20, 3)])
    shutil.copy(file, file.with_name("copy.arrows"))
    Path(f"b/{episodes[1]}.discarded").touch()
    log = IndexedLog(open_log("b"))
    log.read_through()
    assert log.order.episodes == 3
    for number, episode in enumerate(episodes[[0, 2, 3]]):
        found = log.rows(log.order, log.order.places(number))
        assert np.array_equal(found.next_state, rows.next_state[rows.episode == episode])


def test_the_steps_before_damage_play_and_the_damage_is_told():
    robomdp.run(robot="mujoco", steps=6, seed=0, log="a")
    rows = rows_of("a")
    file = write("b", open_log("a")[0].header, [rows[:3], rows[3:]])
    content = file.read_bytes()
    file.write_bytes(content.replace(rows.reward[4].tobytes(), bytes(8)))
    log = IndexedLog(open_log("b"))
    log.read_through()
    assert len(log.order) == 3
    assert "checksum" in log.problem


@pytest.mark.slow
def test_a_step_that_was_tampered_with_is_the_least_likely():
    robomdp.run("tripod", robot="mujoco", steps=100, seed=0, log="a")
    rows = rows_of("a")
    next_states = rows.next_state.copy()
    next_states[60] = rows.next_state[61]
    write("b", open_log("a")[0].header, [replace(rows, next_state=next_states)])
    log = IndexedLog(open_log("b"))
    log.read_through()
    model = LogModel(log, None)
    model.prepare()
    assert model.unlikely[0] == (60, "probability 0.042")  # one of 24 tries


def test_the_urdf_is_found_near_the_log_and_otherwise_asked_for(tmp_path):
    urdf = write_meshed_urdf(tmp_path)
    config = {"body": {"urdf": str(urdf)}}
    robomdp.run(robot="mujoco", config=config, steps=1, log=tmp_path / "bug" / "log")
    assert LoggedRobot(tmp_path / "bug" / "log").builder.config.body.urdf == urdf
    urdf.write_text(urdf.read_text().replace("1e-4", "2e-4"))
    with pytest.raises(ConfigError, match="bug.urdf.*--config"):
        LoggedRobot(tmp_path / "bug" / "log")
    assert "not the very URDF" in LoggedRobot(tmp_path / "bug" / "log", config).notes[0]


def test_a_log_of_no_robot_is_refused():
    with robomdp.LogTransitions(gymnasium.make("FrozenLake-v1"), "lake") as env:
        env.reset(seed=0)
        env.step(0)
    with pytest.raises(DataError, match="nothing to draw"):
        LoggedRobot(Path("lake"))


@pytest.mark.parametrize(
    ("kind", "size", "extents", "volume"),
    [
        ("box", (1, 2, 3), (1, 2, 3), 6),
        ("cylinder", (1, 3), (2, 2, 3), 3 * np.pi),
        ("sphere", (1,), (2, 2, 2), 4 / 3 * np.pi),
        ("capsule", (1, 3), (2, 2, 5), 13 / 3 * np.pi),
    ],
)
def test_simple_shapes_have_their_size_and_face_outward(kind, size, extents, volume):
    mesh = trimesh.Trimesh(*solid(kind, size))
    assert mesh.extents == pytest.approx(extents, rel=0.04)
    assert mesh.volume == pytest.approx(volume, rel=0.06)
