"""The baselines, and the note that `learn` gives when it found no walk."""

import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.learning.baselines import find_baselines, makes_progress
from tests.learning.running import ScriptedOperator, as_json, invoke, learn
from tests.reading import read_log


def described(config):
    with open_world("mujoco", config) as world:
        return world.description


def test_the_tripods_calculated_motion_is_a_stride_in_two_steps():
    forward, turning = (find_baselines(described(config))[1] for config in ("hexapod", "turn"))
    assert forward.ideal == pytest.approx(
        {"forward": 0.06 / 0.4, "sideways": 0, "turn": 0}, abs=1e-3
    )
    assert turning.ideal["turn"] == pytest.approx(0.3 / 0.4, rel=0.02)


@pytest.mark.slow
def test_geometry_alone_matches_the_learned_walk_on_flat_ground(walked):
    geometry, tripod = (baseline.trial for baseline in walked[1].baselines)
    assert geometry.discounted_return == pytest.approx(walked[1].trial.discounted_return, rel=0.04)
    assert geometry.speed > 1.15 * tripod.speed > 0.16
    assert geometry.steps == tripod.steps == walked[1].trial.steps


def test_geometry_follows_the_reward():
    assert find_baselines(described("backward"))[0].ideal["forward"] < -0.15


@pytest.mark.parametrize("robot", ["mujoco", None])
def test_the_fast_tripod_goes_three_times_as_fast(robot):
    fast = robomdp.run("tripod", robot=robot, config="fast-tripod", seed=0)
    assert (fast.speed > 3 * 0.15, fast.falls) == (True, 0)


@pytest.mark.slow
def test_hardware_takes_no_step_for_a_baseline(tmp_path, hardware):
    operator = ScriptedOperator()
    learned = learn(tmp_path, 10, trial_steps=None, observer=operator)
    assert operator.steps == 10 + len(read_log(tmp_path / "trial"))
    assert learned.comparison()["Scripted tripod"].startswith("about 0.150 m/s forward, calculated")


def test_a_reward_function_has_no_geometric_baseline_and_no_verdict(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("def pay(s, a, n):\n    return n['torso_roll']")
    description = described({"reward": {"function": f"{file}:pay"}})
    assert [baseline.name for baseline in find_baselines(description)] == ["tripod"]
    assert makes_progress(description, {"forward": 0, "sideways": 0, "turn": 0}) is None


@pytest.mark.parametrize(
    ("config", "forward", "turn", "walks"),
    [
        ("hexapod", 0.006, 0.5, False),
        ("hexapod", 0.03, 0, True),
        ("backward", 0.15, 0, False),
        ("backward", -0.15, 0, True),
        ("turn", 0.15, 0.02, False),
        ("turn", 0, 0.3, True),
    ],
)
def test_only_the_motion_that_the_reward_asks_for_is_a_walk(config, forward, turn, walks):
    terms = {"forward": forward, "sideways": 0, "turn": turn}
    assert makes_progress(described(config), terms) is walks


@pytest.mark.slow
def test_with_two_disabled_legs_the_command_says_that_it_found_no_walk(tmp_path):
    config = tmp_path / "dead.toml"
    config.write_text('[simulation]\ndisabled_legs = ["left_middle", "right_middle"]')
    line = "learn --robot mujoco --steps 60 --trial-steps 100 --seed 0 --config"
    done = invoke(*line.split(), config, "--out", tmp_path / "dead")
    assert "No walk was found" in done.stdout
    assert "Watch it" not in done.stdout
    assert "reward.min_feet_down = 2" in done.stderr
    assert "No walk was found" in (tmp_path / "dead/report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_advice_for_two_disabled_legs_finds_a_walk(tmp_path):
    dead = {"simulation": {"disabled_legs": ["left_middle", "right_middle"]}}
    config = dead | {"reward": {"min_feet_down": 2}}
    assert learn(tmp_path, 150, config=config, trial_steps=100).walks


@pytest.mark.slow
def test_the_turning_task_is_reported_by_its_turning_rate(tmp_path):
    line = "learn --robot mujoco --config turn --steps 40 --trial-steps 50 --seed 0 --out"
    shown = as_json(*line.split(), tmp_path)
    tripod = shown["baselines"]["tripod"]["trial"]["turning_rate"]
    assert tripod == pytest.approx(0.3 / 0.4, rel=0.05)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"{shown['turning_rate']:.3f} rad/s" in page
    assert f"{tripod:.3f} rad/s" in page
    assert "m/s forward" not in page


@pytest.mark.slow
def test_the_result_prints_its_trial_beside_the_baselines(walked):
    _, learned = walked
    for shown in (repr(learned), learned._repr_html_()):
        assert f"{learned.model.n_transitions} transitions" in shown
        assert f"{learned.trial.predicted_return:.3f}" in shown
        assert all(text in shown for text in learned.comparison().values())
    tripod = learned.baselines[-1]
    assert f"{tripod.trial.speed:.3f} m/s" in repr(tripod)
