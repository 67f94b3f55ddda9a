import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

from benchmarks.solver_models import anywhere, dense_model, nearby, onward, sparse_model
from robomdp.errors import ConfigError, ModelError
from robomdp.mdp import FiniteMDP, evaluate, examples, solve
from robomdp.mdp.solvers import compiled
from tests.mdp.oracles import random_model

METHODS = pytest.mark.parametrize("method", ["auto", "value_iteration", "policy_iteration"])
SWAP = [[[0, 1]], [[1, 0]]]


def stay_or_leave(staying):
    return FiniteMDP.from_outcomes(
        [("in", "stay", "in", 1, staying), ("in", "leave", "out", 1, -5, True)]
    )


@METHODS
def test_values_are_shifted_after_a_stop_on_the_span(method):
    mixing = solve(FiniteMDP([[[0.6, 0.4]], [[0.4, 0.6]]], [[1], [3]]), 0.99, method=method)
    assert mixing.values == pytest.approx([198.753117, 201.246883], abs=2e-6)
    assert solve(FiniteMDP(SWAP, [[1], [1]]), 0.9, method=method).values == pytest.approx(10)


@METHODS
def test_a_periodic_model_has_a_gain(method):
    assert solve(FiniteMDP(SWAP, [[0], [2]]), criterion="average", method=method).gain == 1


def test_a_gain_that_depends_on_the_start_is_given_by_state():
    moves = [("fork", "left", "poor", 1, 9), ("fork", "right", "rich", 0.5, 0)]
    moves += [("fork", "right", "poor", 0.5, 0), ("poor", "", "poor", 1, 1)]
    best = solve(FiniteMDP.from_outcomes([*moves, ("rich", "", "rich", 1, 3)]), criterion="average")
    assert best.gains == pytest.approx([2, 1, 3])
    assert best.action("fork") == "right"
    with pytest.raises(ModelError, match="1 from 'poor' and 3 from 'rich'"):
        _ = best.gain


@METHODS
@pytest.mark.parametrize(("staying", "value", "action"), [(-1, -5, "leave"), (0, 0, "stay")])
def test_without_a_discount_staying_for_ever_has_the_right_value(method, staying, value, action):
    best = solve(stay_or_leave(staying), 1, method=method)
    assert (best.value("in"), best.action("in")) == (value, action)


@METHODS
def test_an_unbounded_state_is_named(method):
    with pytest.raises(ModelError, match="state 'in' is unbounded"):
        solve(stay_or_leave(1), 1, method=method)
    with pytest.raises(ModelError, match="state 'in' the episode never ends"):
        evaluate(stay_or_leave(-1), {"in": "stay"}, 1)


def test_a_cycle_whose_rewards_cancel_has_no_total():
    moves = [("a", "on", "b", 1, 1), ("b", "on", "a", 1, -1), ("a", "off", "end", 1, 0, True)]
    with pytest.raises(ModelError, match="state 'a' is undefined"):
        solve(FiniteMDP.from_outcomes(moves), 1)


@pytest.mark.slow
def test_a_total_has_an_error_bound_even_if_termination_can_be_delayed_at_no_cost():
    room = ["." * 24] * 24
    mdp = examples.slippery_grid([*room, "#" * 11 + "P.P" + "#" * 10, "#" * 12 + "G"], step=0)
    best = solve(mdp, 1)
    # From the doorway: 0.8 on to the goal, 0.2 / 3 to each pit, and as much back into the room.
    assert 0 < best.value((0, 0)) < best.value((24, 12)) < 10 * (0.8 - 0.4 / 3) / (1 - 0.2 / 3)
    assert evaluate(mdp, best, 1).values == pytest.approx(best.values, abs=1e-6)


def test_a_long_fair_game_is_won_in_proportion_to_the_stake():
    n = 3001
    walk = sparse.diags_array([np.full(n - 1, 0.5)] * 2, offsets=[-1, 1])
    best = solve(FiniteMDP(walk, terminal=[0, n - 1], arrival_reward={n - 1: 1}), 1)
    assert best.values[:-1] == pytest.approx(np.arange(n - 1) / (n - 1), abs=1e-6)


def test_unknown_states_are_valued_pessimistically():
    mdp = FiniteMDP([[[0, 1], [1, 0]], [[0, 0], [0, 0]]], [[1, -2], [0, 0]], unknown=[False, True])
    best = solve(mdp, 0.9)
    assert best.values == pytest.approx([-17, -20])
    assert best.policy.tolist() == [0, -1]
    assert evaluate(mdp, [0, -1], 0.9).values == pytest.approx([-17, -20])
    assert solve(mdp, 1, unknown_value=-7).values == pytest.approx([-6, -7])
    assert solve(mdp, horizon=2, unknown_value=-7).values[:, 0] == pytest.approx([-1, 1, 0])
    assert solve(mdp, criterion="average", unknown_value=-7).gains == pytest.approx([-2, -7])
    for keywords in ({"discount": 1}, {"horizon": 2}, {"criterion": "average"}):
        with pytest.raises(ModelError, match="unknown_value"):
            solve(mdp, **keywords)


def test_final_values_are_paid_at_the_horizon():
    best = solve(FiniteMDP(SWAP, [[1], [0]]), 0.5, horizon=1, final_values=[0, 8])
    assert best.values.tolist() == [[5, 0], [0, 8]]


@pytest.mark.parametrize("n_states", [3, 100])
@pytest.mark.parametrize("keywords", [{"discount": 0.9}, {"horizon": 2}, {"criterion": "average"}])
def test_of_identical_actions_the_first_is_taken(n_states, keywords):
    P, R = dense_model(n_states, 1)
    R = np.hstack([R - 1, R, R])
    assert (solve(FiniteMDP(P.repeat(3, axis=1), R), **keywords).policy == 1).all()


@pytest.mark.parametrize(
    ("mdp", "keywords"),
    [
        (examples.forest(200), {"discount": 0.99}),
        (examples.forest(), {"discount": 0.99, "method": "value_iteration"}),
        (examples.forest(20), {"discount": 0.99}),
        (examples.forest(20), {"criterion": "average"}),
        (examples.slippery_grid(), {"discount": 1, "method": "value_iteration"}),
    ],
)
def test_an_iteration_limit_that_is_reached_raises_an_error(mdp, keywords):
    with pytest.raises(ModelError, match="After 2 iterations"):
        solve(mdp, max_iterations=2, **keywords)


@METHODS
def test_a_tolerance_that_doubles_cannot_hold_is_refused(method):
    with pytest.raises(ModelError, match="Raise the tolerance"):
        solve(FiniteMDP(SWAP, [[1e15], [1 / 3]]), 0.9, method=method)


@METHODS
def test_a_huge_penalty_on_an_unused_action_costs_no_accuracy(method):
    best = solve(FiniteMDP([[[1], [1]]], [[-1e30, 1]]), 0.999, method=method)
    assert best.values == pytest.approx(1000, abs=1e-6)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({}, "No criterion"),
        ({"discount": 1.5}, "not 1.5"),
        ({"discount": float("nan")}, "not nan"),
        ({"discount": 0.9, "tolerance": 0}, "tolerance"),
        ({"discount": 0.9, "criterion": "average"}, "does not go with"),
        ({"criterion": "finite_horizon"}, "needs a horizon"),
        ({"criterion": "avarage"}, "Did you mean 'average'"),
        ({"discount": 0.9, "method": "vi"}, "value_iteration"),
        ({"horizon": 2.5}, "whole number"),
        ({"horizon": 10**12}, "Shorten it"),
        ({"discount": 0.9, "final_values": [0, 0, 0]}, "Give a horizon"),
    ],
)
def test_bad_settings_are_refused(keywords, words):
    with pytest.raises(ConfigError, match=words):
        solve(examples.forest(), **keywords)


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ({"Home": "stay", "Work": "bus"}, "'stay' in state 'Home', which offers only"),
        ({"Home": {"bus": 0.4}, "Work": "bus"}, "state 'Home' sum to 0.4"),
        ({"Home": "bus"}, "state 'Work' sum to 0"),
        ([0, 2, -1], "-1 for state 'Work'"),
        ([0, 2], "must have shape"),
    ],
)
def test_a_bad_policy_is_refused_by_state(policy, words):
    with pytest.raises(ModelError, match=words):
        evaluate(examples.commute(), policy, 0.9)


def test_the_objective_is_the_occupancy_weighted_reward():
    mdp, policy = examples.forest(), [[0.5, 0.5], [1, 0], [0.25, 0.75]]
    found = evaluate(mdp, policy, 0.9)
    assert found.occupancy.sum() == pytest.approx(10)
    assert (found.occupancy * mdp.R).sum() == pytest.approx(found.objective)
    assert found.objective == pytest.approx(found.value(0))
    assert (found.q * policy).sum(axis=1) == pytest.approx(found.values)


def assert_fixed_point(P, R, discount, best):
    q = R + discount * (P @ best.values).reshape(R.shape)
    assert np.abs(q.max(axis=1) - best.values).max() <= 2 * best.error_bound <= 2e-6
    assert np.abs(best.q - q).max() < 1e-9


@pytest.mark.slow
@pytest.mark.parametrize("wiring", [anywhere, nearby, onward])
def test_large_models_need_few_sweeps_and_any_number_of_threads(wiring, monkeypatch):
    P, R = sparse_model(wiring, 4_000)
    alone = solve(FiniteMDP(P, R), 0.999)
    assert_fixed_point(P, R, 0.999, alone)
    assert alone.iterations < 60
    monkeypatch.setattr(compiled, "LEAST_WORK_PER_THREAD", 10_000)
    monkeypatch.setattr(compiled, "usable_cores", lambda: 3)
    with ThreadPoolExecutor(2) as pool:
        for shared in pool.map(lambda _: solve(FiniteMDP(P, R), 0.999), range(2)):
            assert (shared.values == alone.values).all()
            assert (shared.policy == alone.policy).all()


@METHODS
def test_a_large_dense_table_is_solved_without_a_copy(method):
    P, R = dense_model(400, 4)
    assert_fixed_point(P, R, 0.999, solve(FiniteMDP(P, R), 0.999, method=method))


@pytest.mark.parametrize("successors", [1, 3])
def test_a_long_cycle_in_shuffled_order_is_solved(successors):
    random, n = np.random.default_rng(0), 4_500
    order = random.permutation(n)
    steps = [np.roll(order, -step) for step in range(1, successors + 1)]
    places = np.tile(order, successors), np.concatenate(steps)
    P = sparse.csr_array((np.full(n * successors, 1 / successors), places))
    R = random.random((n, 1))
    assert_fixed_point(P, R, 0.999, solve(FiniteMDP(P, R), 0.999))


def test_absorbing_states_do_not_stall_a_discount_near_one():
    mdp = random_model(214, n_states=80, n_actions=3)
    assert solve(mdp, 0.99999).iterations < 100


def test_a_warm_start_from_the_answer_takes_one_sweep():
    mdp = examples.forest(200)
    assert solve(mdp, 0.99, initial_values=solve(mdp, 0.99, 1e-9).values).iterations == 1


@pytest.mark.slow
def test_small_models_load_no_compiler_or_sparse_library_and_get_the_compiled_answer():
    solves = "[solve(examples.forest(n), 0.9).values.tolist() for n in (5, 70)]"
    loaded = "bool({'numba', 'scipy.sparse'} & set(sys.modules))"
    script = f"from robomdp.mdp import *; import sys; print({solves}, {loaded})"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    compiled.stop_interpreting()

    assert printed == f"{[solve(examples.forest(n), 0.9).values.tolist() for n in (5, 70)]} False\n"


@pytest.mark.parametrize(
    ("reward", "keywords", "truth"),
    [
        (1e6, {"discount": 1 - 2**-14}, 1e6 * 2**14),
        (1e3, {"horizon": 2_000}, 2e6),
    ],
)
def test_large_values_are_refused_only_if_a_tolerance_was_asked_for(reward, keywords, truth):
    mdp = FiniteMDP(SWAP, [[reward], [reward]])
    for found in (solve(mdp, **keywords), evaluate(mdp, "uniform", **keywords)):
        assert abs(found.value(0) - truth) <= found.error_bound <= 1e-8 * truth
    with pytest.raises(ModelError, match="Raise the tolerance"):
        solve(mdp, tolerance=1e-6, **keywords)


def test_one_huge_value_does_not_excuse_an_error_in_the_others():
    with pytest.raises(ModelError, match="Raise the tolerance"):
        solve(FiniteMDP(np.eye(3)[:, None], [[1], [1], [-1e11]]), 0.9)


@pytest.mark.parametrize("keywords", [{"discount": 0.9}, {"horizon": 4}])
def test_the_solution_of_another_model_is_matched_by_label(keywords):
    lines = [("a", "go", "b", 1, 0), ("a", "stay", "a", 1, 1), ("b", "go", "b", 1, 3)]
    mdp = FiniteMDP.from_outcomes(lines)
    turned = FiniteMDP.from_outcomes(lines, states=["b", "a"], actions=["stay", "go"])
    for found in (solve(turned, **keywords), evaluate(turned, "uniform", **keywords)):
        assert evaluate(mdp, found, **keywords).values == pytest.approx(found.values[..., ::-1])
    with pytest.raises(ModelError, match="a model with other states"):
        evaluate(examples.forest(), solve(mdp, **keywords), **keywords)


def test_a_long_deterministic_corridor_is_factorized_without_iterating_first(monkeypatch):
    monkeypatch.delattr("robomdp.mdp.solvers.linear.bicgstab")
    corridor = FiniteMDP.from_outcomes([(s, 0, s + 1, 1, -1) for s in range(600)], terminal=[600])
    assert solve(corridor, 1).values == pytest.approx(np.arange(-600, 1))
