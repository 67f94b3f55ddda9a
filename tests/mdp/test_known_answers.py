"""Textbook problems whose answers are published, or follow from a closed form."""

import gymnasium
import numpy as np
import pytest

from robomdp.mdp import FiniteMDP, discounted_return, evaluate, examples, solve

METHODS = pytest.mark.parametrize("method", ["auto", "value_iteration", "policy_iteration"])
STEPS = {"^": (-1, 0), ">": (0, 1), "v": (1, 0), "<": (0, -1)}


def near(expected, digits=6):
    return pytest.approx(np.array(expected), abs=1.5 * 10**-digits)


def moved(cell, move, cells):
    landing = (cell[0] + STEPS[move][0], cell[1] + STEPS[move][1])
    return landing if landing in cells else cell


@pytest.mark.parametrize(
    ("discount", "expected"),
    [
        (0, [-2, -2, -2, 10, 1, -1, 0]),
        (0.9, [-5.012729, 0.942655, 4.087021, 10, 1.908392, -7.637608, 0]),
        (1, [-12.543210, 1.456790, 4.320988, 10, 0.802469, -22.543210, 0]),
    ],
)
def test_silvers_student_reward_process(discount, expected):
    found = examples.student_reward_process().evaluate(discount)
    states = ["Class 1", "Class 2", "Class 3", "Pass", "Pub", "Facebook", "Sleep"]
    assert [found.value(state) for state in states] == near(expected)


@pytest.mark.parametrize(
    ("rewards", "discount", "expected"),
    [
        ([-2, -2, -2, 10], 0.5, -2.25),
        ([-2, -1, -1, -2, -2], 0.5, -3.125),
        ([-0.1, -0.1, -0.1, 10], 0.9, 7.019),
    ],
)
def test_a_discounted_return_matches_the_textbook(rewards, discount, expected):
    assert discounted_return(rewards, discount) == pytest.approx(expected)


@METHODS
def test_silvers_student_mdp(method):
    mdp, states = examples.student(), ["Class 1", "Class 2", "Class 3", "Facebook"]
    best, uniform = solve(mdp, 1, method=method), evaluate(mdp, "uniform", 1)
    assert [13 * uniform.value(state) for state in states] == near([-17, 35, 96, -30])
    assert [best.value(state) for state in states] == near([6, 8, 10, 6])
    assert [best.action(state) for state in states] == ["Study", "Study", "Study", "Quit"]
    q = [[best.action_value(s, a) for a in mdp.available_actions(s)] for s in states]
    assert np.array(q) == near([[6, 5], [8, 0], [10, 9.4], [5, 6]])
    assert best.action("Sleep") is None
    assert best.policy[mdp.state_index("Sleep")] == -1


@METHODS
def test_sutton_and_bartos_5x5_gridworld(method):
    cells, jumps = list(np.ndindex(5, 5)), {(0, 1): ((4, 1), 10), (0, 3): ((2, 3), 5)}
    outcomes = []
    for cell in cells:
        for move in STEPS:
            landing = moved(cell, move, cells)
            landing, reward = jumps.get(cell, (landing, -(landing == cell)))
            outcomes.append((cell, move, landing, 1, reward))
    mdp = FiniteMDP.from_outcomes(outcomes)
    uniform, best = evaluate(mdp, "uniform", 0.9).values, solve(mdp, 0.9, method=method).values
    assert uniform[:5] == near([3.308996, 8.789292, 4.427619, 5.322368, 1.492179])
    assert uniform[5:].reshape(4, 5).round(1).tolist() == [
        [1.5, 3.0, 2.3, 1.9, 0.5],
        [0.1, 0.7, 0.7, 0.4, -0.4],
        [-1.0, -0.4, -0.4, -0.6, -1.2],
        [-1.9, -1.3, -1.2, -1.4, -2.0],
    ]
    assert best[1] == near(10 / (1 - 0.9**5))
    assert best.reshape(5, 5).round(1).tolist() == [
        [22.0, 24.4, 22.0, 19.4, 17.5],
        [19.8, 22.0, 19.8, 17.8, 16.0],
        [17.8, 19.8, 17.8, 16.0, 14.4],
        [16.0, 17.8, 16.0, 14.4, 13.0],
        [14.4, 16.0, 14.4, 13.0, 11.7],
    ]


def test_sutton_and_bartos_4x4_gridworld():
    mdp = examples.slippery_grid("G... .... .... ...G", slip=0, step=-1, goal=-1)
    expected = [[0, 14, 20, 22], [14, 18, 20, 20], [20, 20, 18, 14], [22, 20, 14, 0]]
    assert -evaluate(mdp, "uniform", 1).values.reshape(4, 4) == near(expected)


@METHODS
def test_russell_and_norvigs_4x3_world(method):
    cells = [cell for cell in np.ndindex(3, 4) if cell != (1, 1)]
    P, rewards = np.zeros((12, 4, 12)), np.r_[np.full(11, -0.04), 0]
    for s, a in np.ndindex(11, 4):
        for turn, chance in {0: 0.8, 1: 0.1, -1: 0.1}.items():
            P[s, a, cells.index(moved(cells[s], "^>v<"[(a + turn) % 4], cells))] += chance
    exits, others = [3, 6], [0, 1, 2, 4, 5, 7, 8, 9, 10]
    P[exits], rewards[exits] = np.eye(12)[11], [1, -1]
    mdp = FiniteMDP(P, actions=list(STEPS), terminal=[11], state_reward=rewards)
    best = solve(mdp, 1, method=method)
    top, middle = [0.811558, 0.867808, 0.917808, 1], [0.761558, 0.660274, -1]
    assert best.values == near([*top, *middle, 0.705308, 0.655308, 0.611416, 0.387925, 0])
    assert "".join(best.action(s) for s in others) == ">>>^^^<<<"
    top, middle = [0.509416, 0.649586, 0.795362, 1], [0.398511, 0.486440, -1]
    discounted = solve(mdp, 0.9, method=method).values
    assert discounted == near([*top, *middle, 0.296467, 0.253961, 0.344788, 0.129942, 0])
    on_arrival = FiniteMDP(P, terminal=[*exits, 11], arrival_reward=rewards)
    assert solve(on_arrival, 1).values[others] == near(best.values[others] + 0.04)


@METHODS
@pytest.mark.parametrize(
    ("discount", "expected"), [(0.9, [26.244, 29.484, 33.484]), (0.96, [74.6496, 78.1056, 82.1056])]
)
def test_the_discounted_forest(method, discount, expected):
    best = solve(examples.forest(), discount, method=method)
    assert best.values == near(expected)
    assert {best.action(age) for age in range(3)} == {"wait"}


def test_the_forest_over_three_steps():
    best = solve(examples.forest(), 0.9, horizon=3)
    assert best.values == near([[2.6973, 5.9373, 9.9373], [0.81, 3.24, 7.24], [0, 1, 4], [0, 0, 0]])
    assert best.policy.tolist() == [[0, 0, 0], [0, 0, 0], [0, 1, 0]]
    assert best.q.max(axis=2) == near(best.values[:-1])
    assert (best.action(1), best.action(1, step=2)) == ("wait", "cut")


@METHODS
def test_the_forest_on_average(method):
    young, old = (solve(examples.forest(n), criterion="average", method=method) for n in (3, 10))
    assert (young.gain, old.gain) == near([3.24, 4 * 0.9**9], digits=9)
    assert young.values == near([0, 3.6, 7.6])
    assert young.q.max(axis=1) == near(young.values)
    assert not young.policy.any()
    assert not old.policy.any()


@METHODS
def test_the_small_example_of_pymdptoolbox(method):
    mdp = FiniteMDP([[[0.5, 0.5], [0, 1]], [[0.8, 0.2], [0.1, 0.9]]], [[5, 10], [-1, 2]])
    assert solve(mdp, 0.99, method=method).values == near([392.299107, 386.160714])
    assert solve(mdp, 0.9, method=method).values == near([42.441860, 36.046512])
    average = solve(mdp, criterion="average", method=method)
    assert (average.gain, *average.policy) == near([35 / 9, 1, 0])


@METHODS
@pytest.mark.parametrize("b", [0.5, 10 / 11, 0.95])
def test_putermans_two_states(method, b):
    mdp = FiniteMDP.from_outcomes(
        [(0, 0, 0, 0.5, 5), (0, 0, 1, 0.5, 5), (0, 1, 1, 1, 10), (1, 0, 1, 1, -1)]
    )
    staying, leaving = (5 - 5.5 * b) / ((1 - 0.5 * b) * (1 - b)), 10 - b / (1 - b)
    best = solve(mdp, b, method=method)
    assert best.values == near([max(staying, leaving), -1 / (1 - b)])
    assert b == 10 / 11 or best.policy.tolist() == [b < 10 / 11, 0]


@METHODS
def test_the_commute(method):
    stationary = examples.commute_chain().stationary_distribution()
    assert stationary == near(np.array([0.95, 0.095, 1]) / 2.045)
    best = solve(examples.commute(), 0.9, method=method)
    assert best.values == near([24.507824, 24.351338, 27.057042])
    assert (best.action("Home"), best.action("Work")) == ("underground", "bus")
    assert solve(examples.commute(), criterion="average", method=method).gain == near(18 / 7)


def test_the_slippery_grid_slips_to_the_other_three_sides():
    mdp = examples.slippery_grid(["#G.", "#SP"], slip=0.3)
    assert mdp.successors((1, 1), "up") == pytest.approx({(0, 1): 0.7, (1, 2): 0.1, (1, 1): 0.2})
    assert mdp.reward((1, 1), "up") == pytest.approx(0.7 * 10 - 0.1 * 10 - 0.2 * 0.1)
    assert mdp.available_actions((0, 1)) == mdp.available_actions((1, 2)) == []


@pytest.mark.parametrize(
    ("name", "expected"), [("FrozenLake-v1", 14 / 17), ("CliffWalking-v1", -13)]
)
def test_toy_text_tables_load_directly(name, expected):
    best = solve(FiniteMDP.from_gymnasium(gymnasium.make(name)), 1)
    assert best.objective == near(expected)


def test_a_taxi_earns_what_was_predicted():
    env = gymnasium.make(next(name for name in gymnasium.registry if name.startswith("Taxi")))
    best = solve(FiniteMDP.from_gymnasium(env), 1)
    state = first = env.reset(seed=3)[0]
    total, terminated = 0, False
    while not terminated:
        state, reward, terminated, *_ = env.step(best.action(state))
        total += reward
    assert total == near(best.value(first))
