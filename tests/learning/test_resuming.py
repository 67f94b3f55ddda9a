"""A folder belongs to one robot, and counts each of its episodes once."""

import re
import shutil

import numpy as np
import pytest

from robomdp.errors import MismatchError
from robomdp.files import configs_folder
from tests.learning.running import ScriptedOperator, learn
from tests.learning.test_keeping import RELEASED
from tests.pretend import PORT, pretend_hardware
from tests.reading import read_log

pytestmark = pytest.mark.slow


def heavier(folder):
    """The default config, with the URDF's masses times 8."""
    text = (configs_folder() / "hexapod.urdf").read_text()
    text = re.sub(r'<mass value="([^"]+)"', lambda m: f'<mass value="{8 * float(m[1])}"', text)
    urdf = folder / "hexapod.urdf"
    urdf.write_text(text)
    return {"body": {"urdf": str(urdf)}}


@pytest.mark.parametrize("age", ["today's", "version 1"])
def test_a_heavier_body_is_refused_and_may_use_the_model_as_its_prior(tmp_path, walked, age):
    folder = shutil.copytree(RELEASED if age == "version 1" else walked[0], tmp_path / "light")
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    with pytest.raises(MismatchError, match="differ in body.*as the prior"):
        learn(folder, 10, config=heavier(tmp_path))
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before
    heavy = learn(tmp_path / "heavy", 10, config=heavier(tmp_path), prior=folder / "model.npz")
    assert heavy.model.n_transitions == 10


def test_another_robot_does_not_add_to_a_folder(walked):
    limping = {"simulation": {"disabled_legs": ["left_front"]}}
    with pytest.raises(MismatchError, match="disabled_legs.*as the prior"):
        learn(walked[0], 10, config=limping)


def test_hardware_resumes_with_a_better_config_and_another_port(tmp_path, monkeypatch):
    pretend_hardware(monkeypatch)
    learn(tmp_path / "real", 10, robot=PORT, config="servo2040", observer=ScriptedOperator())
    better = heavier(tmp_path) | {
        "extends": "servo2040",
        "servo": {"lag_s": 0.05, "max_torque_nm": 1.5},
        "simulation": {"friction": 0.5},
    }
    learned = learn(
        tmp_path / "real", 10, robot=f"{PORT}2", config=better, observer=ScriptedOperator()
    )
    assert learned.model.n_transitions == 20
    with pytest.raises(MismatchError, match="hardware against mujoco"):
        learn(tmp_path / "real", 10, config="servo2040")


def test_a_resume_with_the_same_seed_plays_new_episodes(tmp_path, monkeypatch):
    with monkeypatch.context() as slow:  # steps that no fit has counted
        slow.setattr("robomdp.runtime.local_world.LATE_FACTOR", 0)
        with pytest.raises(KeyboardInterrupt):
            learn(tmp_path, 10, observer=ScriptedOperator(fail_at=3, failure=KeyboardInterrupt()))
    for steps in (1, 1, 20):
        learn(tmp_path, steps)
    rows = read_log(tmp_path / "log")
    assert len(np.unique(rows.seed)) == len(np.unique(rows.episode)) == 5


def test_a_copied_file_and_a_repeated_run_count_once(tmp_path):
    for name in ("plain", "doubled", "repeat"):
        learn(tmp_path / name, 20)
    log = tmp_path / "doubled/log"
    shutil.copy(next(log.iterdir()), log / "copy.arrows")
    shutil.copytree(tmp_path / "repeat/log", log, dirs_exist_ok=True)
    plain, doubled = (learn(tmp_path / name, 10) for name in ("plain", "doubled"))
    assert doubled.policy.to_bytes() == plain.policy.to_bytes()
    assert (doubled.model.n_transitions, sum(doubled.left_out.values())) == (30, 4)
    assert "Left out: episodes that were counted already: 2." in doubled.notes
