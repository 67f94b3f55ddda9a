"""Cells, actions and policies in words."""

import csv
import itertools
import json
import re
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import robomdp
from robomdp.analysis.gait import policy_gait
from robomdp.analysis.naming import action_words, state_text, words_of
from robomdp.analysis.readable.policy_flow import STEPS, PolicyFlow
from robomdp.cli.app import app
from robomdp.logs.reader import open_log
from robomdp.logs.transitions import Transitions


@pytest.fixture(scope="module")
def tripod(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tripod")
    robomdp.run("tripod", robot="mujoco", steps=100, seed=0, log=folder)
    return folder, Transitions.join(list(open_log(folder)[0]))


def flow_of(outcomes):
    """Each outcome is a state, its action and a next state. The first is the start."""
    columns = zip(("state", "action", "next_state"), zip(*outcomes, strict=True), strict=True)
    log = {name: list(values) for name, values in columns}
    model = robomdp.estimate(log | {"reward": [0.0] * len(outcomes)})
    model.start = np.eye(model.n_states)[0]
    return PolicyFlow(model, model.visits.argmax(axis=1))


def test_a_cycle_is_found_with_its_shortest_period_and_its_lead_in_departs():
    flow = flow_of([(0, 2, 1), (1, 0, 2), (2, 1, 3), (3, 0, 4), (4, 1, 1)])
    assert flow.cycle == (0, 1)
    assert [vars(each) for each in flow.departures()] == [
        {"state": 0, "action": 2, "share": pytest.approx(1 / STEPS)}
    ]


def test_a_stumble_that_repeats_an_action_departs_as_often_as_it_happens():
    flow = flow_of([(0, 0, 1)] * 9 + [(0, 0, 2), (2, 0, 1), (1, 1, 0)])
    (stumble,) = flow.departures()
    assert (flow.cycle, stumble.state) == ((0, 1), 2)
    assert stumble.share == pytest.approx(0.1 / 2.1, abs=0.002)


def test_a_policy_that_wanders_has_no_cycle():
    assert flow_of([(a, a, b) for a in range(4) for b in range(4)]).cycle == ()


def test_a_robots_cluster_is_told_by_where_its_feet_are(tripod):
    folder, rows = tripod
    tripod_names = open_log(folder)[0].header.meaning.state_names
    model = robomdp.estimate(folder, state=tripod_names, clusters=5)
    names = model.meaning.action_names
    step = rows.action[4:].tolist().index(names.index("a:front_up b:back_down")) + 4
    (state,) = model.states.find(model.discretizer.cells(rows.next_state[[step]]))
    left, right = state_text(model, state).split("; ")
    assert re.match(r"#\d: left tripod [23][.\d]* cm forward, [23][.\d]* cm up", left)
    assert re.match(r"right tripod [23][.\d]* cm back", right)
    words = action_words(model, rows.action[step])
    assert words == "left tripod front up, right tripod back down"


def test_a_robots_bins_are_told_from_standing(tripod):
    folder, rows = tripod
    model = robomdp.estimate(folder)
    standing, walking = model.states.find(model.discretizer.cells(rows.state[[0, 9]]))
    assert state_text(model, standing) == "as if standing"
    assert "over 1 cm forward" in state_text(model, walking)


def test_a_cell_of_many_features_names_the_unusual_one():
    states = np.random.default_rng(0).normal(size=(600, 12)) * 0.01
    kinds = np.arange(600) % 12
    states[np.arange(600), kinds] = 5
    names = [f"x{index}" for index in range(12)]
    model = robomdp.estimate(dict(zip(names, states.T, strict=True)), state=names, clusters=12)
    (state,) = model.states.find(model.discretizer.cells(states[[7]]))
    assert state_text(model, state).startswith(f"#{state}: x7 high (5), ")


def test_the_commanded_footfall_matches_the_feet(tripod):
    folder, rows = tripod
    model = robomdp.estimate(folder)
    robot = words_of(model).robot
    names = [model.meaning.action_names[action] for action in rows.action]
    commanded = [robot.feet_down(*pair, 10) for pair in itertools.pairwise(names)]
    assert np.mean(commanded == rows.channels["contacts"][1:]) > 0.8  # the servos lag
    assert len(policy_gait(model, model.visits.argmax(axis=1)).cycle) == 4


def test_solve_prints_the_gait_and_export_takes_its_policy(tripod):
    model = robomdp.estimate(tripod[0])
    model.save("model.npz")
    line = ["solve", "model.npz", "--out", "policy.npz"]
    printed = CliRunner().invoke(app, line).stdout
    assert "a cycle of 4 steps" in printed
    assert re.search(r"left_front +[#. ]{35}\n", printed)
    assert len(json.loads(CliRunner().invoke(app, [*line, "--json"]).stdout)["gait"]["cycle"]) == 4

    assert robomdp.export("policy.npz", "csv", "policy.csv").kind == "policy"
    with Path("policy.csv").open(encoding="utf-8-sig") as file:
        table = list(csv.DictReader(file))
    (standing,) = (row for row in table if row["meaning"] == "as if standing")
    assert standing["action"] == model.actions[tripod[1].action[0]]
    assert (float(standing["a_swing_from"]), float(standing["a_swing_below"])) == (-0.01, 0.01)


def test_a_hand_written_models_policy_is_exported_too():
    model = robomdp.FiniteMDP.from_outcomes([("=home", "rest", "=home", 1.0, 2.0)])
    robomdp.Policy.from_solution(model, robomdp.solve(model, discount=0.9)).save("p.npz")
    robomdp.export("p.npz", "csv", "p.csv")
    lines = Path("p.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines == ['"state","action"', '"\N{NO-BREAK SPACE}=home","rest"']
