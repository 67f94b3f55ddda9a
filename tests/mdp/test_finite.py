import pickle
import tracemalloc
from collections.abc import Sequence

import numpy as np
import pytest
from scipy import sparse

from robomdp.errors import ModelError
from robomdp.mdp import FiniteMDP, examples, solve

NAMES = {"states": ["near", "far"], "actions": ["stay", "go"]}


def tables():
    return np.array([[[1, 0], [0.25, 0.75]], [[0, 1], [0.5, 0.5]]]), np.array([[0.0, 1], [2, 3]])


def as_sparse(table):
    return sparse.coo_array(table.reshape(-1, table.shape[-1]))


LAYOUTS = pytest.mark.parametrize("layout", [np.asarray, as_sparse])


@LAYOUTS
def test_methods_take_labels(layout):
    P, R = tables()
    mdp = FiniteMDP(layout(P), R, **NAMES)
    assert mdp.successors("near", "go") == {"near": 0.25, "far": 0.75}
    assert mdp.reward("far", "stay") == 2
    assert (mdp.P.toarray() == P.reshape(4, 2)).all()
    with pytest.raises(ModelError, match="Did you mean 'near'"):
        mdp.successors("naer", "go")


@LAYOUTS
def test_each_form_of_reward_has_its_own_keyword(layout):
    P, _ = tables()
    by_transition = layout(np.arange(8.0).reshape(2, 2, 2))
    assert FiniteMDP(layout(P), state_reward=[4, 8]).R.tolist() == [[4, 4], [8, 8]]
    assert FiniteMDP(layout(P), arrival_reward={0: 4, 1: 8}).R.tolist() == [[4, 7], [8, 6]]
    assert FiniteMDP(layout(P), transition_reward=by_transition).R.tolist() == [[0, 2.75], [5, 6.5]]


@LAYOUTS
@pytest.mark.parametrize(
    ("row", "words"),
    [((0.6, 0.6), "sum to 1.2"), ((1.2, -0.2), "-0.2"), ((np.nan, 1), "nan"), ((0, 0), "sum to 0")],
)
def test_a_bad_row_is_refused_by_state_and_action(layout, row, words):
    P, R = tables()
    P[1, 0] = row
    with pytest.raises(ModelError, match=f"state 'far', action 'stay'.*{words}"):
        FiniteMDP(layout(P), R, **NAMES)


@pytest.mark.parametrize("entry", [-0.5, np.nan, 0.5])
def test_a_bad_row_is_found_in_a_large_dense_table(entry):
    P = np.full((400, 8, 400), 1 / 400)
    P[399, 5, :2] = entry, 0.5 + 2 / 400
    with pytest.raises(ModelError, match="state 399, action 5"):
        FiniteMDP(P)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"R": [1, 2]}, "state_reward="),
        ({"R": [[0, np.inf], [0, 0]]}, "state 'near', action 'go' is inf"),
        ({"R": [[0, "x"], [0, 0]]}, "numbers"),
        ({"R": np.eye(2), "state_reward": [1, 2]}, "only one"),
        ({"state_reward": [1, 2], "terminal": ["far"]}, "'far' is terminal"),
        ({"available": [[1, 1], [0, 0]]}, "'far' has no action"),
        ({"terminal": ["moon"]}, "Unknown state 'moon'"),
        ({"start": [0.5, 0.6]}, "start sum to 1.1"),
        ({"states": ["a", "a"]}, "both labelled 'a'"),
        ({"actions": ["a"]}, "2 actions"),
        ({"ending": np.ones((2, 2, 2))}, "state 'near', action 'stay'"),
        ({"P": np.eye(2)}, "MarkovChain"),
        ({"P": sparse.eye_array(3, 2)}, "states \\* actions"),
    ],
)
def test_bad_arguments_are_refused_by_name(keywords, words):
    with pytest.raises(ModelError, match=words):
        FiniteMDP(**{"P": tables()[0], **NAMES, **keywords})


def test_a_column_outside_the_matrix_is_refused():
    P = sparse.eye_array(2, format="csr")
    P.indices[1] = -7
    with pytest.raises(ModelError, match="outside P"):
        FiniteMDP(P)


@LAYOUTS
def test_rows_that_are_not_used_may_hold_anything(layout):
    P, R = tables()
    P[0, 0] = R[0, 0] = P[1] = R[1] = np.nan
    mdp = FiniteMDP(layout(P), R, terminal=[1], available=[[0, 1], [1, 1]])
    assert solve(mdp, 1).values == pytest.approx([4 / 3, 0])
    assert solve(mdp, 0.8).q.tolist() == [[-np.inf, pytest.approx(1.25)], [-np.inf, -np.inf]]


def test_float32_thirds_are_read_as_thirds():
    best = solve(FiniteMDP(np.full((3, 1, 3), 1 / 3, np.float32), np.ones((3, 1))), 0.999)
    assert np.abs(best.values - 1 / (1 - 0.999)).max() <= best.error_bound


def test_a_later_change_to_the_arrays_leaves_the_model_alone():
    P, R = tables()
    mdp, expected = FiniteMDP(P, R), solve(FiniteMDP(P, R), 0.5).values
    P[:], R[:] = 0, 0
    assert (solve(mdp, 0.5).values == expected).all()


def test_a_sparse_identity_takes_a_few_megabytes():
    P, R = sparse.eye_array(100_000, format="csr"), np.ones((100_000, 1))
    FiniteMDP(P, R)  # loads the compiler
    tracemalloc.start()
    mdp = FiniteMDP(P, R)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6e6
    assert solve(mdp, 0.9).values == pytest.approx(10)


def test_a_lazy_sequence_of_labels_is_never_iterated():
    class Squares(Sequence):
        def __len__(self):
            return 3

        def __getitem__(self, position):
            raise AssertionError("a label was read")

        def index(self, label):
            return round(label**0.5)

    mdp = FiniteMDP(sparse.eye_array(3), [[0], [1], [2]], states=Squares())
    assert solve(mdp, 0.5).value(4) == pytest.approx(4)


def test_only_the_probability_that_does_not_terminate_is_bootstrapped():
    mdp = FiniteMDP([[[1.0]]], [[1]], ending=[[[0.25]]])
    assert mdp.successors(0, 0) == {0: 1}
    assert solve(mdp, 0.8).value(0) == pytest.approx(1 / (1 - 0.8 * 0.75))
    assert solve(mdp, 1).value(0) == pytest.approx(4)
    assert solve(mdp, criterion="average").gain == pytest.approx(0)


@pytest.mark.parametrize("layout", [np.float32, lambda a: sparse.coo_array(a.reshape(-1, 70))])
def test_any_part_of_any_transition_may_end(layout):
    random = np.random.default_rng(0)
    P, R = random.dirichlet(np.full(70, 0.1), (70, 1)), random.normal(size=(70, 1))
    ending = P * random.choice([0, 0.5, 1 + 1e-9], P.shape)
    mdp = FiniteMDP(layout(P), R, ending=layout(ending))
    truth = np.linalg.solve(np.eye(70) - (P - ending)[:, 0], R[:, 0])
    assert solve(mdp, 1).values == pytest.approx(truth, abs=1e-5)
    assert mdp.ending.toarray() == pytest.approx(ending[:, 0], abs=1e-6)


@pytest.mark.parametrize("wrong", [[0, 0.6, 0], [-0.1, 0, 0], [0, 0, 0.1], [np.nan, 0, 0]])
def test_ending_may_not_exceed_the_transition_probability(wrong):
    with pytest.raises(ModelError, match="state 2, action 0, ending is not between 0 and P"):
        FiniteMDP([[[0.5, 0.5, 0]]] * 3, ending=[[[0, 0, 0]], [[0.5, 0, 0]], [wrong]])


def test_a_model_without_rewards_can_be_built_but_not_solved():
    with pytest.raises(ModelError, match="no rewards"):
        solve(FiniteMDP(tables()[0]), 0.9)


@pytest.mark.parametrize(
    ("outcomes", "words"),
    [
        ([], "no outcomes"),
        ([("a", "go", "a")], "not an outcome"),
        ([("a", "go", "a", 1.5, 0), ("a", "go", "a", -0.5, 0)], "state 'a', action 'go'"),
        ([("a", "go", "a", 0.9, 0)], "state 'a', action 'go' sum to 0.9"),
        ([("a", "go", "b", 1, 0)], "'b' has no action"),
    ],
)
def test_bad_outcomes_are_refused_by_name(outcomes, words):
    with pytest.raises(ModelError, match=words):
        FiniteMDP.from_outcomes(outcomes)


def test_a_solution_can_be_sent_to_another_process():
    best = pickle.loads(pickle.dumps(solve(examples.student(), 1)))
    assert best.action_value("Class 3", "Pub") == pytest.approx(9.4)


@pytest.mark.parametrize(
    "terminal", [[0, 0, 1], list(np.arange(3) == 2), np.arange(3) == 2, [2], 2]
)
def test_a_mask_of_terminal_states_is_never_read_as_the_labels_0_and_1(terminal):
    arrays = FiniteMDP(np.eye(3)[:, None], np.ones((3, 1)), terminal=terminal)
    lines = FiniteMDP.from_outcomes([(s, "stay", s, 1, 1) for s in range(3)], terminal=terminal)
    assert arrays.terminal.tolist() == lines.terminal.tolist() == [False, False, True]


def test_numbered_outcomes_give_arrays_in_the_order_of_their_numbers():
    best = solve(FiniteMDP.from_outcomes([(1, 1, 1, 1, 5), (0, 0, 0, 1, 2)]), 0.5)
    assert (best.values.tolist(), best.policy.tolist()) == ([4, 10], [0, 1])


def test_the_text_false_does_not_end_an_episode():
    with pytest.raises(ModelError, match="True or False"):
        FiniteMDP.from_outcomes([("in", "stay", "in", 1, 1, "False")])
