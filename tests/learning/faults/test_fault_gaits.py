"""The steps that spare a leg, and the search for them."""

import numpy as np
import pytest

import robomdp
from robomdp.errors import ConfigError
from robomdp.learning.faults.layout import BankLayout
from robomdp.robots.interface import RobotInfo
from robomdp.task.mirror import opposite_legs
from robomdp.task.task import Task

GAITS = robomdp.load_config("omni-faults").steps.model_dump(mode="json")["fault_gaits"]


@pytest.fixture(scope="module")
def task():
    return Task(robomdp.load_config("omni-faults"))


def test_the_tripods_steps_are_those_of_omni(task):
    omni = Task(robomdp.load_config("omni")).actions
    previous, actions = np.random.default_rng(0).integers(len(omni.names), size=(2, 20))
    assert task.actions.names[: len(omni.names)] == omni.names
    assert (task.actions.targets(previous, actions) == omni.targets(previous, actions)).all()
    assert "fault_gaits" not in robomdp.load_config("omni").portable()["steps"]


def test_any_move_ends_in_its_actions_pose_and_starts_near_the_last(task):
    actions = task.actions
    previous, taken = np.random.default_rng(0).integers(len(actions.names), size=(2, 500))
    offsets_m = actions.feet_m(previous, taken) - task.body.stand_feet_m
    assert offsets_m[:, -1] == pytest.approx(actions.poses_m[taken], abs=1e-9)
    assert np.abs(offsets_m[:, 0] - actions.poses_m[previous]).max() < 0.035


def test_in_a_steady_walk_three_feet_are_down_and_move_together(task):
    table = task.actions.fault_table
    for index, leg in enumerate(table.spared_legs):
        cycle = table.cycle(index, (3, 0, 0))
        feet_m = np.concatenate(task.actions.feet_m(np.roll(cycle, 1), cycle))
        offsets_m = feet_m - task.body.stand_feet_m
        assert offsets_m[:, task.body.leg_names.index(leg)] == pytest.approx(0)
        is_down = np.isclose(offsets_m[..., 2], -GAITS[leg]["raise_m"])
        is_near = offsets_m[..., 2] < 0.2 * GAITS[leg]["lift_m"] - GAITS[leg]["raise_m"]
        assert is_near.sum(axis=1).min() >= 3
        pushes_m = np.diff(feet_m[..., 0], axis=0)[is_down[1:] & is_down[:-1]]
        assert pushes_m == pytest.approx(-GAITS[leg]["forward_m"] / 8)


def test_every_action_has_a_mirror_image_unless_a_gait_differs(task):
    def images(task):
        layout = BankLayout(task.describe(RobotInfo("mujoco", 1, is_hardware=False)))
        return layout.mirrored_actions(opposite_legs(task.config, task.body))

    assert (images(task)[images(task)] == np.arange(len(task.actions.names))).all()
    gaits = GAITS | {"left_rear": GAITS["left_rear"] | {"raise_m": 0.022}}
    config = robomdp.load_config({"extends": "omni", "steps": {"fault_gaits": gaits}})
    assert images(Task(config)) is None


@pytest.mark.parametrize(
    ("gaits", "message"),
    [
        ({"left": GAITS["left_front"]}, "Unknown leg 'left'"),
        ({"left_front": GAITS["left_front"] | {"phases": [0, 0.5]}}, "Give 5 of each"),
        ({"left_front": GAITS["left_front"] | {"raise_m": 0.3}}, "short of its path"),
    ],
)
def test_a_bad_gait_is_refused(gaits, message):
    with pytest.raises(ConfigError, match=message):
        Task(robomdp.load_config({"extends": "omni", "steps": {"fault_gaits": gaits}}))


def test_a_robot_that_cannot_sense_its_legs_is_refused_before_it_learns(tmp_path):
    blind = {"extends": "omni-faults", "sensing": {"angles": "commanded", "contacts": "estimated"}}
    with pytest.raises(ConfigError, match="cannot sense a failed leg"):
        robomdp.learn(tmp_path, config=blind)
    assert not list(tmp_path.iterdir())


def test_too_few_legs_are_refused_before_any_search(tmp_path):
    legs = robomdp.load_config("hexapod").body.model_dump(mode="json")["legs"]
    four = {name: leg for name, leg in legs.items() if "middle" not in name}
    groups = {"a": ["left_front", "right_rear"], "b": ["right_front", "left_rear"]}
    config = {"body": {"legs": four}, "actions": {"groups": groups}, "reward": {"min_feet_down": 2}}
    with pytest.raises(ConfigError, match="needs 5 to 8 legs"):
        robomdp.tune(config, out=tmp_path / "tuned.toml", faults=True)


@pytest.mark.slow
def test_a_short_search_writes_a_gait_and_its_image_and_keeps_the_steps(tmp_path, monkeypatch):
    monkeypatch.setattr("robomdp.learning.tuning.fault_search.searched_legs", lambda *_: [0])
    result = robomdp.tune("omni", out=tmp_path / "tuned.toml", budget=120, faults=True)
    config = robomdp.load_config(result.config)
    assert list(config.steps.fault_gaits) == ["left_front", "right_front"]
    assert config.steps.model_copy(update={"fault_gaits": {}}) == robomdp.load_config("omni").steps
    assert min(result.fault_speeds_m_s.values()) > 0.05
    Task(config)
