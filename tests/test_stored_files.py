"""Files that a release has written must open in every later one. Never regenerate these."""

from pathlib import Path

import pytest

import robomdp
from robomdp.learning.folder import LearnFolder
from robomdp.robots.hardware.calibration import load_calibration
from robomdp.robots.hardware.driver import Device
from tests.reading import read_log

VERSION_1 = Path(__file__).parent / "stored" / "version_1"
VERSION_2 = VERSION_1.with_name("version_2")


def test_a_log_opens_whole_and_gives_the_stored_model():
    rows = read_log(VERSION_1 / "log")
    assert rows.action.tolist() == [3, 6, 12, 9] * 2
    assert rows.reward.sum() == pytest.approx(0.76477018)
    stored, fresh = robomdp.load_model(VERSION_1 / "model.npz"), robomdp.estimate(VERSION_1 / "log")
    assert (list(stored.states), stored.n_transitions) == (list(fresh.states), 8)
    assert (stored.N != fresh.N).nnz == 0


def test_a_log_of_version_2_opens_with_its_channels():
    rows = read_log(VERSION_2 / "log")
    assert rows.action.tolist() == [3, 6, 12, 9]
    assert {name: array.shape for name, array in rows.channels.items()} == {
        "targets": (4, 10, 18),
        "angles": (4, 10, 18),
        "contacts": (4, 10, 6),
        "pose": (4, 6),
        "velocity": (4, 3),
    }
    assert (rows.channels["angles"][:, -1] == rows.next_state[:, :18]).all()
    assert robomdp.estimate(VERSION_2 / "log").n_transitions == 4


def test_a_policy_acts_as_it_did_and_still_fits_the_task_of_its_config():
    policy, rows = robomdp.load_policy(VERSION_1 / "policy.npz"), read_log(VERSION_1 / "log")
    assert policy.act(rows.state)[0].tolist() == rows.action.tolist()
    summary = robomdp.run(policy, config=VERSION_1 / "config.toml")
    assert (summary.steps, summary.predicted_return) == (4, policy.predicted_return)


def test_a_learning_curve_opens_whole():
    assert [point.steps for point in LearnFolder(VERSION_1).curve] == [10, 20, 30, 40, 50]


def test_an_export_and_its_recipe_give_the_stored_model():
    stored, fresh = (
        robomdp.load_model(VERSION_1 / "model.npz"),
        robomdp.estimate(VERSION_1 / "log.csv"),
    )
    assert list(stored.states) == list(fresh.states)
    assert stored.N.sum(axis=0).tolist() == fresh.N.sum(axis=0).tolist()


def test_a_calibration_opens_whole():
    board = Device("board", "stored", tuple(range(1, 19)), (500, 2500), switches=6, watchdog=True)
    calibration = load_calibration(VERSION_1 / "calibration.toml", board)
    assert [joint.channel for joint in calibration.joints.values()] == list(board.channels)
    assert len(calibration.feet) == 6
