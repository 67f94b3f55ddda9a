import numpy as np
import pytest

import robomdp
from robomdp.errors import MismatchError
from robomdp.learning.fitting.replay import replay_episode
from robomdp.logs.reader import open_log
from robomdp.logs.transitions import Transitions

CALM = {"friction": 0.9, "start_angle_rad": 0, "start_heading_rad": 0}


def logged(folder, config):
    robomdp.run("tripod", robot="mujoco", config=config, steps=8, seed=0, log=folder)
    (log,) = open_log(folder)
    return log.header, Transitions.join(list(log))


@pytest.mark.parametrize("channels", [[], ["targets"]])
def test_a_replay_in_the_same_physics_repeats_the_logged_poses(tmp_path, channels):
    config = robomdp.load_config({"simulation": CALM, "log": {"channels": channels}})
    header, rows = logged(tmp_path, config)
    truth = replay_episode(config, header, rows, "mujoco")
    assert truth.angles_rad.shape == (80, 18)
    np.testing.assert_allclose(truth.pose[9::10], rows.channels["pose"], atol=1e-4)


def test_actions_are_not_replayed_with_another_meaning(tmp_path):
    header, rows = logged(tmp_path, "hexapod")
    with pytest.raises(MismatchError, match="config that the log was made with"):
        replay_episode(robomdp.load_config("omni"), header, rows, "mujoco")
