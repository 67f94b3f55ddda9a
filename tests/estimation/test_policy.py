import pickle
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from robomdp import FiniteMDP, estimate, load_model, load_policy, solve
from robomdp.errors import DataError, FileError
from robomdp.estimation.policy import Policy
from robomdp.runtime.actor import load_behaviour
from tests.estimation.logs import HEADER, MEANING, cart, write


def solved(model, **keywords):
    solution = solve(model, **{"discount": 0.9} | keywords)
    return Policy.from_bytes(Policy.from_solution(model, solution).to_bytes()), solution


def one_step(state, action, reward, **keywords):
    """A model in which every step ends the episode."""
    table = {"state": state, "action": action, "reward": reward, "next_state": state}
    return estimate(table | {"terminated": [True] * len(state)}, **keywords)


def test_a_saved_policy_acts_as_its_solution_says(tmp_path):
    rows = cart()
    model = estimate((HEADER, rows))
    policy, solution = solved(model)
    policy.save(tmp_path / "policy.npz")
    policy = load_policy(tmp_path / "policy.npz")
    expected = solution.policy[model.states.find(model.discretizer.cells(rows.state))]
    actions, known = policy.act(rows.state)
    assert actions.tolist() == [policy(state) for state in rows.state] == expected.tolist()
    assert known.all()
    assert (policy.meaning, policy.reward, policy.discount) == (MEANING, "speed", 0.9)
    assert policy.predicted_return == pytest.approx(solution.value((2, 1)))


def test_an_unseen_cell_acts_as_the_nearest_known_one():
    model = one_step([0.5, 9.5], ["up", "down"], [1, 1], bins={"state": range(10)})
    actions, known = solved(model)[0].act(np.array([[0.1], [3.0], [7.0]]))
    assert (actions.tolist(), known.tolist()) == (["up", "up", "down"], [True, False, False])


def test_the_nearest_angle_may_lie_across_the_wrap():
    model = one_step([-3.0, 1.5], ["a", "b"], [1, 1], bins={"state": 12}, wrap="state")
    assert solved(model)[0](3.0) == "a"


def test_a_binned_action_comes_back_as_the_mean_of_its_bin():
    model = one_step(["s"] * 3, [-1.0, 0.5, 1.5], [0, 1, 1], bins={"action": [0]})
    policy, _ = solved(model)
    assert policy("s") == policy({"state": "s"}) == 1.0


def test_a_policy_with_history_follows_a_pattern_step_by_step():
    random = np.random.default_rng(0)
    state = np.tile([0, 0, 1, 1], 200)
    action = random.integers(2, size=800)
    table = {"episode": np.arange(800) // 8, "state": state, "action": action}
    policy, _ = solved(estimate(table | {"reward": action == np.roll(state, -1)}, history=2))
    for _ in range(2):
        policy.reset()
        assert [policy(s) for s in (0, 0, 1, 1, 0, 0)] == [0, 1, 1, 0, 0, 1]
    batch = policy.copy()
    batch.act(np.array([[0], [0]]), steps=np.array([0, 0]))
    actions, known = batch.act(np.array([[0], [0]]), steps=np.array([1, 0]))
    assert (actions.tolist(), known.all()) == ([1, 0], True)
    with pytest.raises(DataError, match="from step 0"):
        policy.copy()(0, step=3)


FOREST = FiniteMDP(
    np.array([[[0.1, 0.9, 0], [1, 0, 0]], [[0.1, 0, 0.9], [1, 0, 0]], [[0.1, 0, 0.9], [1, 0, 0]]]),
    [[0, 0], [0, 1], [4, 2]],
    states=["young", (1, "grown"), "old"],
    actions=["wait", "cut"],
    start=[1, 0, 0],
)


def test_a_policy_prints_its_features_and_converts_to_a_table():
    policy, _ = solved(one_step([0.5, 9.5], ["up", "down"], [1, 1], bins={"state": [5]}))
    lines = {" ".join(line.split()) for line in repr(policy).splitlines()}
    assert {"Known states 2", "Features state (2 bins)", "Actions 2: down, up"} <= lines
    assert policy.to_arrow().to_pydict() == {"state": ["(0,)", "(1,)"], "action": ["up", "down"]}


def test_the_table_of_a_finite_horizon_policy_has_every_step():
    frame = solved(FOREST, horizon=3)[0].to_pandas()
    grown = frame[frame["state"] == "(1, 'grown')"]
    assert grown["step"].tolist() == [0, 1, 2]
    assert grown["action"].tolist() == ["wait", "wait", "cut"]


def test_a_hand_written_model_keeps_its_labels():
    policy, _ = solved(FOREST)
    assert (policy((1, "grown")), policy.meaning) == ("wait", None)
    assert policy.predicted_return == pytest.approx(26.244)
    with pytest.raises(DataError, match="Did you mean 'young'"):
        policy("yung")


def test_a_finite_horizon_policy_depends_on_the_step():
    policy, _ = solved(FOREST, horizon=3)
    assert [policy((1, "grown")) for _ in range(3)] == ["wait", "wait", "cut"]
    assert policy.predicted_return == pytest.approx(2.6973)
    actions, known = policy.act([(1, "grown")] * 2, steps=np.array([0, 3]))
    assert (actions.tolist(), known.tolist()) == (["wait", "cut"], [True, False])


@pytest.mark.parametrize("state", [[0.0], [0.0, np.nan], ["a", "b"], None])
def test_a_faulty_state_is_refused(state):
    with pytest.raises(DataError, match="Give"):
        solved(estimate((HEADER, cart(3))))[0](state)


def test_a_model_or_damaged_bytes_are_no_policy(tmp_path):
    model = estimate((HEADER, cart(3)))
    model.save(tmp_path / "model.npz")
    with pytest.raises(FileError, match="holds a model"):
        load_policy(tmp_path / "model.npz")
    with pytest.raises(FileError, match="damaged"):
        Policy.from_bytes(solved(model)[0].to_bytes()[:-9])


@pytest.mark.parametrize("name", ["net.onnx", "net.pt", "ppo.zip", "net.pkl", "net.npz", "net"])
def test_the_error_for_another_librarys_file_suggests_a_function(tmp_path, name):
    path = tmp_path / name
    if path.suffix in (".pt", ".zip", ".npz"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("weights", bytes(100))
    else:
        path.write_bytes(pickle.dumps([0.5] * 100))
    with pytest.raises(FileError, match=r"not a policy that robomdp saved.*file\.py:function"):
        load_behaviour(path)


@pytest.mark.parametrize("name", ["policy.npz", "policy.pkl"])
def test_our_own_file_loads_under_any_name_and_is_called_damaged_when_cut(tmp_path, name):
    policy = solved(estimate((HEADER, cart(3))))[0]
    path = tmp_path / name
    policy.save(path)
    assert np.array_equal(load_policy(path).table, policy.table)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(FileError, match="damaged"):
        load_policy(path)


SMALL_JOBS = """
import sys, robomdp

def none_loaded(*names):
    assert not set(names) & set(sys.modules), set(names) & set(sys.modules)

robomdp.load_policy("policy.npz")([9, -99])
none_loaded("numba", "scipy", "pyarrow")
robomdp.solve(robomdp.load_model("model.npz"))
none_loaded("numba", "scipy.sparse", "pyarrow")
robomdp.estimate("log")
none_loaded("numba", "scipy.sparse", "pandas")
"""


@pytest.mark.slow
def test_small_jobs_load_no_slow_library_that_they_can_do_without(tmp_path):
    write(tmp_path / "log", replace(cart(), terminated=np.arange(400) % 10 == 9))
    model = estimate(tmp_path / "log")
    model.save(tmp_path / "model.npz")
    solved(model)[0].save(tmp_path / "policy.npz")
    subprocess.run([sys.executable, "-c", SMALL_JOBS], cwd=tmp_path, check=True)


def test_files_of_format_1_still_open():
    """Both were made from the rows x = -1, 1, 1, -1, the last of which terminates."""
    stored = Path(__file__).parent / "stored"
    model = load_model(stored / "model-v1.npz")
    policy = load_policy(stored / "policy-v1.npz")
    assert model.successors((0, "wet"), 0) == {(1, "dry"): 0.5, "<end>": 0.5}
    assert (model.reward((1, "dry"), 1), model.reward_variance((1, "dry"), 1)) == (3, 2)
    assert (policy([-3, "wet"]), policy({"floor": "dry", "x": 2})) == (-0.5, 0.5)
    assert policy.predicted_return == pytest.approx(18 / 11)


def test_named_states_are_read_by_name_and_never_by_position():
    table = {"x": [0, 1], "y": [1, 0], "action": ["a", "b"], "reward": [1, 1]}
    model = estimate(table | {"next_x": [1, 0], "next_y": [0, 1]}, state=["x", "y"])
    policy = Policy.from_solution(model, solve(model, discount=0.5))
    swapped = pd.DataFrame({"Y": [1, 0], "X": [0, 1]})
    assert policy(swapped.iloc[0]) == policy({"Y": 1, "x": 0}) == "a"
    assert policy.act(swapped)[0].tolist() == ["a", "b"]
    with pytest.raises(DataError, match="no 'x'"):
        policy({"p": 0, "q": 1})
