"""Printing models and results, and converting them to data frames."""

import numpy as np
import pytest
from scipy import sparse

from robomdp.mdp import (
    FiniteEnv,
    FiniteMDP,
    MarkovChain,
    evaluate,
    examples,
    q_learning,
    solve,
    td_zero,
)


def test_a_model_prints_its_states_actions_and_rewards():
    assert repr(examples.student()).splitlines() == [
        "FiniteMDP",
        "States    5: Class 1, Class 2, Class 3, Facebook, Sleep",
        "Actions   5: Study, Facebook, Sleep, Pub, Quit",
        "Terminal  1: Sleep",
        "Start     1: Class 1",
        "Rewards   -2 to 10",
    ]
    assert "Actions" not in repr(examples.commute_chain())
    assert "Rewards   -2 to 10" in repr(examples.student_reward_process())


def test_a_large_model_and_its_solution_print_in_a_few_short_lines():
    mdp = FiniteMDP(sparse.eye_array(5_000, format="csr"), np.ones((5_000, 1)))
    assert "5,000: 0, 1, 2, 3, 4, 5, ..." in repr(mdp)
    assert len(repr(solve(mdp, 0.5))) < 300


def test_a_solution_prints_its_criterion_values_and_policy():
    overview = solve(examples.student(), 1).overview()
    assert overview["Criterion"] == "total reward until termination"
    assert overview["From the start"] == "6"
    assert overview["Values"].startswith("Class 1: 6, Class 2: 8")
    assert overview["Policy"] == "Class 1: Study, Class 2: Study, Class 3: Study, Facebook: Quit"
    assert solve(examples.forest(), criterion="average").overview()["Gain"] == "3.24"
    two_gains = FiniteMDP(np.eye(2)[:, None], [[0], [1]])
    assert "depends on the start" in repr(evaluate(two_gains, "uniform", criterion="average"))


def test_labels_are_escaped_in_a_notebook():
    mdp = FiniteMDP([[[1]]], [[1]], states=["a<b"])
    for shown in (mdp, solve(mdp, 0.5), MarkovChain.under(mdp)):
        assert "a&lt;b" in shown._repr_html_()


def test_model_free_results_print_their_number_of_steps():
    env = FiniteEnv(examples.student())
    assert td_zero(env, "uniform", discount=1, steps=40, seed=0).overview()["Steps"] == "40"
    assert q_learning(env, discount=1, steps=40, seed=0).overview()["Steps"] == "40"


@pytest.mark.parametrize("build", [examples.commute, examples.student, examples.forest])
def test_a_model_can_be_rebuilt_from_its_data_frame(build):
    mdp = build()
    rows = mdp.to_pandas().itertuples(index=False)
    rebuilt = FiniteMDP.from_outcomes(rows, states=mdp.states, actions=mdp.actions)
    assert rebuilt.P.toarray() == pytest.approx(mdp.P.toarray())
    assert solve(rebuilt, 0.9).values == pytest.approx(solve(mdp, 0.9).values)


def test_a_models_table_lists_only_what_can_happen():
    lines = [("a", "go", "b", 0.999999, 1), ("a", "go", "a", 0, 5), ("b", "go", "a", 1, 2)]
    assert FiniteMDP.from_outcomes(lines, terminal=["b"]).to_arrow().to_pylist() == [
        {
            "state": "a",
            "action": "go",
            "next_state": "b",
            "probability": 1,
            "reward": 1,
            "terminated": True,
        }
    ]
    assert FiniteMDP([[[1]]]).to_arrow()["reward"].to_pylist() == [None]


def test_chains_have_no_action_column():
    columns = ["state", "next_state", "probability", "reward", "terminated"]
    assert examples.student_reward_process().to_arrow().column_names == columns
    columns.remove("reward")
    assert examples.commute_chain().to_polars().columns == columns


def test_a_solutions_table_has_a_row_for_each_state_with_tuples_as_text():
    best = solve(examples.slippery_grid(["S.G"]), 0.9)
    assert best.to_arrow().to_pydict() == {
        "state": ["(0, 0)", "(0, 1)", "(0, 2)"],
        "action": ["right", "right", None],
        "value": best.values.tolist(),
    }


def test_a_horizon_adds_a_step_column_and_the_average_criterion_a_gain_column():
    best = solve(examples.forest(), 0.9, horizon=3)
    rows = best.to_arrow().to_pylist()
    assert len(rows) == 9
    for row in rows:
        assert row["action"] == best.action(row["state"], row["step"])
        assert row["value"] == best.value(row["state"], row["step"])
    found = evaluate(examples.forest(), "uniform", criterion="average")
    assert found.to_arrow().column_names == ["state", "value", "gain"]
    assert found.to_arrow()["gain"].to_pylist() == found.gains.tolist()
