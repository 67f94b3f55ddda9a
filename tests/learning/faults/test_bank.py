"""The example learns a bank on MuJoCo, from fewer robots than usual. pybullet tries it."""

import json
import runpy
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import robomdp
from robomdp.cli.app import app
from robomdp.driving.controls import Controls, OperatorInput
from robomdp.driving.session import drive
from robomdp.driving.text_dashboard import TextDashboard
from robomdp.envs.opening import open_world
from robomdp.errors import ActionError, FileError, MismatchError
from robomdp.estimation.bank.belief import ConditionFilter
from robomdp.estimation.bank.conditions import condition_names, named_conditions
from robomdp.learning.faults import experience
from robomdp.runtime.actor import Actor
from robomdp.service.server.control import ControlStream
from robomdp.service.server.world_policy import WorldPolicy
from robomdp.service.v1 import robomdp_pb2 as pb

pytestmark = pytest.mark.slow
EXAMPLE = Path(__file__).parents[3] / "examples" / "walk_on_after_a_fault.py"
LEGS = tuple(robomdp.load_config("omni").body.legs)
NAMES = condition_names(LEGS)
TWO_LEGS = {"left_middle": "limp", "right_middle": "limp"}


def damaged(at_s=1.0, **kinds):
    faults = [{"leg": leg, "kind": kind, "at_s": at_s} for leg, kind in kinds.items()]
    return {"extends": "omni-faults", "simulation": {"faults": faults}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("bank")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(experience, "_ROBOTS_IN_TRIPOD", 16)
        patch.setattr(experience, "_ROBOTS_IN_OWN_GAIT", 12)
        patch.setattr(experience, "_ROBOTS_IN_OTHER_GAIT", 1)
        patch.setattr(experience, "_SOUND_FACTOR", 2)
        patch.chdir(out)
        runpy.run_path(str(EXAMPLE))
    return out / "runs" / "bank"


@pytest.fixture
def policy(folder):
    return robomdp.load_policy(folder / "policy.npz")


def logged(log, name):
    return np.array(robomdp.read_log(log)[name].to_pylist())


@pytest.mark.parametrize(
    ("leg", "kind"), [("left_front", "limp"), ("right_middle", "limp"), ("right_rear", "locked")]
)
def test_it_names_the_leg_in_time_and_follows_the_command(policy, tmp_path, leg, kind):
    command = (0.15, 0, 0.1)
    config = damaged(**{leg: kind})
    summary = robomdp.run(
        policy, robot="pybullet", config=config, command=command, steps=40, seed=1, log=tmp_path
    )
    assert (summary.condition, summary.falls) == (f"{leg} {kind}", 0)
    named = [NAMES[int(index)] for index in logged(tmp_path, "condition").ravel()]
    assert not any(leg in name for name in named[:7])
    assert all(name.startswith(leg) for name in named[15:])  # 1.4 s after the fault
    assert logged(tmp_path, "belief").sum(axis=1) == pytest.approx(1, abs=1e-5)
    velocity = logged(tmp_path, "true_velocity")[-18:].mean(axis=0)
    assert velocity == pytest.approx(command, abs=0.04)


def test_a_sound_robot_takes_exactly_the_steps_of_the_policy_with_no_bank(folder, policy):
    options = {"robot": "mujoco", "command": (0.2, 0.05, -0.3), "episodes": 2, "seed": 3}
    with_bank = robomdp.run(policy, **options)
    plain = robomdp.run(folder / "sound" / "policy.npz", **options)
    assert (with_bank.condition, plain.condition) == ("sound", None)
    assert with_bank.velocity == plain.velocity


def test_each_episode_starts_sound_and_workers_agree_with_a_batch(policy, tmp_path):
    options = {"robot": "mujoco", "config": damaged(left_rear="limp"), "episodes": 2, "seed": 0}
    batch = robomdp.run(policy, **options, log=tmp_path)
    assert (logged(tmp_path, "condition").ravel()[logged(tmp_path, "step") == 0] == 0).all()
    assert robomdp.run(policy, **options, workers=2) == batch


def test_two_failed_legs_are_unknown_and_slow_it(policy):
    summary = robomdp.run(policy, robot="mujoco", config=damaged(0, **TWO_LEGS), steps=40, seed=0)
    assert summary.condition == "unknown"
    assert np.linalg.norm(policy.bank.reachable_m_s(NAMES.index("unknown"), 0, np.eye(3)[0])) < 0.25


def test_a_servos_error_report_names_its_leg_at_once(policy):
    with open_world("mujoco", "omni-faults") as world:
        (state,) = world.reset([0])
        names = world.description.meaning.state_names
    state[names.index("right_rear_error_report")] = 1
    action = policy(state)
    assert policy.condition.startswith("right_rear")
    assert policy.actions[action].startswith("without right_rear")


def test_the_filter_equals_the_forward_algorithm_written_out(policy, tmp_path):
    robomdp.run("tripod", robot="mujoco", config="omni-faults", steps=6, seed=0, log=tmp_path)
    states, actions = logged(tmp_path, "next_state"), logged(tmp_path, "action")
    tables = policy.bank.tables
    bayes = ConditionFilter(tables)
    bayes.reset(1)
    hidden = tables.start
    for step, (state, action) in enumerate(zip(states, actions, strict=True)):
        bayes.update(state[None], action[None], np.array([False]))
        hidden = hidden @ tables.changes
        for (feature, leg), entry in np.ndenumerate(tables.feature_entries) if step else ():
            before, after = np.searchsorted(tables.edges[feature], states[[step - 1, step], entry])
            logs = tables.log_likelihoods[tables.contexts[action], feature, leg, before, after]
            hidden = hidden * np.exp(logs[tables.leg_models[leg]].astype(float))
    expected = np.bincount(tables.conditions, hidden / hidden.sum())
    assert bayes.beliefs[0] == pytest.approx(expected, rel=1e-6)


def test_a_condition_is_named_only_when_nearly_certain():
    beliefs = np.zeros((3, len(NAMES)))
    limp, locked = NAMES.index("left_rear limp"), NAMES.index("left_rear locked")
    beliefs[0, [0, limp]] = 0.1, 0.9
    beliefs[1, [0, limp, locked]] = 0.02, 0.4, 0.58
    beliefs[2, [0, NAMES.index("unknown")]] = 0.5
    assert named_conditions(beliefs, np.array([0, 0, limp])).tolist() == [0, locked, limp]


def test_a_server_logs_a_clients_belief_and_names_its_own_policys(policy, serve, tmp_path):
    config = damaged(0, left_front="limp")
    url = serve("mujoco", config).url
    summary = robomdp.run(policy, robot=url, steps=15, seed=0, log=tmp_path / "client")
    assert summary.condition == "left_front limp"
    with robomdp.Client(url) as client:
        assert client.rollout(policy, steps=15, seed=0).condition == "left_front limp"

    with open_world("mujoco", config) as world:
        stream = ControlStream(None, None, WorldPolicy(Actor(policy, world.description), 1))
        world.reset([0])
        replies = [stream.answer(pb.ControlRequest(step=pb.Step()), world) for _ in range(15)]
        assert replies[0].stepped.conditions == ["sound"]
        assert replies[-1].stepped.conditions == ["left_front limp"]
        with pytest.raises(ActionError, match="28 probabilities"):
            stream.answer(pb.ControlRequest(step=pb.Step(actions=[0], beliefs=[1])), world)


def test_adapting_to_two_failed_legs_beats_the_bank(folder, policy, tmp_path):
    config = tmp_path / "two.toml"
    config.write_text(
        'extends = "omni-faults"\n[simulation]\nfaults = [{ leg = "left_front", kind = "limp" }, '
        '{ leg = "right_rear", kind = "limp" }]'
    )
    out = tmp_path / "adapted"
    arguments = f"learn --robot mujoco --config {config} --prior {folder} --out {out} --seed 0"
    result = CliRunner().invoke(app, [*arguments.split(), "--steps", "375", "--json"])
    assert result.exit_code == 0, result.output
    adapted = json.loads(result.stdout)
    before = robomdp.run(policy, robot="mujoco", config=config, steps=50, seed=0)
    assert adapted["condition"] == "learned"
    assert adapted["speed"] > max(1.5 * before.speed, 0.05)
    with pytest.raises(MismatchError, match="as it came from simulation"):
        robomdp.learn(tmp_path / "again", config=config, prior=out)
    with pytest.raises(FileError, match="another folder"):
        robomdp.learn(folder, config=config, prior=folder)


def test_with_a_prior_a_sound_robot_keeps_the_bank(folder, policy, tmp_path):
    learned = robomdp.learn(
        tmp_path,
        100,
        robot="pybullet",
        config="omni-faults",
        prior=folder / "model.npz",
        seed=0,
        trial_steps=0,
    )
    assert not learned.bank.adapting_steps
    assert (learned.policy.bank.tables.velocities == policy.bank.tables.velocities).all()


def test_a_damaged_bank_is_refused(policy):
    tables = policy.bank.tables
    policy.bank.tables = replace(tables, feature_entries=tables.feature_entries + 1000)
    with pytest.raises(FileError, match="feature_entries"):
        robomdp.Policy.from_bytes(policy.to_bytes())


def test_drive_prints_each_new_condition_once(policy, capsys):
    class ForwardForAWhile(Controls):
        reads = 0

        def read(self):
            self.reads += 1
            return OperatorInput((1, 0, 0), 0.5, time.monotonic(), quits=self.reads > 12)

    config = damaged(0.3, left_rear="limp")
    drive(policy, [ForwardForAWhile()], TextDashboard(""), robot="mujoco", config=config, seed=0)
    lines = [line for line in capsys.readouterr().err.splitlines() if "Condition" in line]
    assert lines == ["Condition: sound", "Condition: left_rear limp"]
