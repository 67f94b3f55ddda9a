import json
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import robomdp
from robomdp.cli.app import app
from robomdp.errors import ConfigError, MismatchError
from robomdp.logs.reader import LogFile, log_paths
from robomdp.logs.transitions import Transitions
from tests.boards import rigid_servos

ROOMS = np.array(["attic", "cellar", "hall", "kitchen", "yard"])


def rooms(seed, episodes=20, steps=50, go=0.5, jam=0.2, spread=0.0):
    """A ring in which "go" fails 1 time in 5, or by `jam` in the hall. The yard pays 1.

    Each episode shifts those probabilities by up to `spread`, so its steps are correlated.
    """
    random = np.random.default_rng(seed)
    room = np.zeros(episodes, int)
    shift = random.uniform(-spread, spread, episodes)
    rows = []
    for _ in range(steps):
        goes = random.random(episodes) < go
        moves = goes & (random.random(episodes) > np.where(room == 2, jam, 0.2) + shift)
        next_room = (room + moves) % 5
        rows.append((np.arange(episodes), room, goes, next_room))
        room = next_room
    episode, state, goes, after = np.array(rows).transpose(1, 2, 0).reshape(4, -1)
    return {
        "episode": episode,
        "state": ROOMS[state],
        "action": np.where(goes, "go", "wait"),
        "reward": (state == 4).astype(float),
        "next_state": ROOMS[after],
    }


def value_in_rooms(jam, go=0.5, discount=0.9):
    moving = go * (1 - np.where(np.arange(5) == 2, jam, 0.2))
    P = np.diag(1 - moving) + np.roll(np.diag(moving), 1, axis=1)
    return np.linalg.solve(np.eye(5) - discount * P, np.arange(5) == 4)[0]


def cart(seed, episodes=20, steps=50, push=1.0, aim=None):
    """A time series. A step moves `x` by 0.1 times `push`, either way, and a spring pulls back."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, episodes)
    rows = []
    for _ in range(steps):
        action = random.choice([-1, 1], episodes)
        if aim is not None:
            action = np.where(random.random(episodes) < 0.6, np.where(x < aim, 1, -1), action)
        rows.append((np.arange(episodes), x, action))
        x = 0.95 * x + 0.1 * push * action + random.normal(0, 0.02, episodes)
    episode, x, action = np.array(rows).transpose(1, 2, 0).reshape(3, -1)
    return {"episode": episode.astype(int), "x": x, "action": action.astype(int)}


CART = {"state": "x", "bins": {"x": [-0.4, 0, 0.4]}}


def save(path, table):
    lines = [table, *zip(*table.values(), strict=True)]
    path.write_text("\n".join(",".join(map(str, line)) for line in lines))
    return path


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walks")

    def log(seed, **config):
        path = folder / str(seed)
        if not path.exists():
            config |= {"episode": {"max_steps": 50}}
            how = {"robot": "mujoco", "config": config, "epsilon": 0.3, "seed": seed}
            robomdp.run("tripod", steps=500, log=path, **how)
        return path

    return log


def test_a_changed_probability_is_found_with_its_pair_and_its_size():
    found = robomdp.compare(rooms(0, 60), rooms(1, 60, jam=0.6))
    assert found.verdict == "different"
    assert [difference.outcome for difference in found.differences] == ["next state"]
    (place,) = found.places
    assert (place.state, place.action) == ("hall", "go")
    expected = {"going to hall": (0.2, 0.6), "going to kitchen": (0.8, 0.4)}[place.outcome]
    assert (place.a, place.b) == pytest.approx(expected, abs=0.06)


def test_with_discrete_states_a_change_is_found_even_if_the_policies_differ():
    found = robomdp.compare(rooms(0), rooms(1, go=0.9, jam=0.6))
    assert found.policies_differ
    assert found.verdict == "different"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "first", "second", "keywords"),
    [
        (rooms, {"spread": 0.2}, {"spread": 0.2}, {}),
        (rooms, {"go": 0.2}, {"go": 0.9, "episodes": 6}, {}),
        (rooms, {"episodes": 1, "steps": 400}, {"episodes": 1, "steps": 150}, {}),
        (cart, {}, {}, {"state": "x", "bins": {"x": 150}}),
        (cart, {}, {"aim": 0.3}, CART),
    ],
    ids=["dependent steps", "other policy and length", "one episode", "sparse", "aliased"],
)
def test_logs_of_one_system_seldom_differ(make, first, second, keywords):
    verdicts = [
        robomdp.compare(make(seed, **first), make(100 + seed, **second), **keywords).verdict
        for seed in range(20)
    ]
    assert verdicts.count("no difference") >= 18


def test_a_difference_is_measured_in_physical_units_even_if_it_is_smaller_than_a_cell():
    found = robomdp.compare(cart(0), cart(1, push=0.8), **CART)
    assert found.differences[0].outcome == "x"
    assert found.differences[0].size == pytest.approx(0.02, rel=0.15)
    place = next(place for place in found.places if place.outcome == "change of x")
    assert place.a - place.b == pytest.approx(0.02 * int(place.action), abs=0.008)
    assert found.value is None


@pytest.mark.slow
def test_the_values_are_the_true_ones_and_the_interval_holds_their_change():
    truth = value_in_rooms(0.2), value_in_rooms(0.7)
    values = [
        robomdp.compare(rooms(seed), rooms(100 + seed, jam=0.7), discount=0.9).value
        for seed in range(20)
    ]
    assert np.mean([(v.a, v.b) for v in values], axis=0) == pytest.approx(truth, rel=0.05)
    assert sum(v.low < truth[1] - truth[0] < v.high for v in values) >= 18
    assert sum(v.high < 0 for v in values) >= 15


def test_a_solved_policy_has_the_same_value_as_in_each_model_alone():
    a, b = rooms(0), rooms(1, jam=0.7)
    model = robomdp.estimate(a)
    best = robomdp.solve(model, discount=0.9)
    value = robomdp.compare(a, b, policy=robomdp.Policy.from_solution(model, best)).value
    in_b = robomdp.evaluate(robomdp.estimate(b), best.policy, discount=0.9)
    assert (value.a, value.b) == pytest.approx((best.objective, in_b.objective), abs=1e-5)
    assert value.covered == pytest.approx(1)


def test_a_pair_with_only_late_steps_keeps_its_termination_rate():
    """One punctual step, then ten late ones of which the last falls. Each pays 1."""
    step = np.tile(np.arange(11), 40)
    log = {
        "state": np.minimum(step, 1),
        "reward": np.ones(len(step)),
        "next_state": np.ones(len(step), int),
        "terminated": step == 10,
        "late": step > 0,
    }
    value = robomdp.compare(log, dict(log), discount=0.9).value
    assert (value.a, value.b) == pytest.approx([1 + 0.9 / (1 - 0.9 * 0.9)] * 2)


def test_logs_that_never_take_the_same_action_have_too_little_overlap():
    found = robomdp.compare(rooms(0, go=0), rooms(1, go=1), discount=0.9)
    assert (found.verdict, found.p_value, found.value) == ("too little overlap", None, None)


@settings(max_examples=12)
@given(st.integers(1, 12), st.integers(1, 30), st.sampled_from([0, 0.5, 1]))
def test_a_log_of_any_shape_never_differs_from_its_copy(episodes, steps, go):
    a, b = (rooms(0, episodes, steps, go) for _ in "ab")
    found = robomdp.compare(a, b, discount=0.9)
    assert found.verdict != "different"
    assert found.value is None or found.value.a == pytest.approx(found.value.b)
    json.dumps(found.as_dict(), allow_nan=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "config", "leg"), [(0, "hexapod", "right_rear"), (2, "servo2040", "left_middle")]
)
def test_a_disabled_leg_is_named_from_angles_or_from_contacts_alone(walk, seed, config, leg):
    sound = {"extends": config, "servo": rigid_servos()}
    damaged = walk(seed + 1, **sound, simulation={"disabled_legs": [leg]})
    found = robomdp.compare(walk(seed, **sound), damaged)
    assert found.leg == leg
    assert found.value.high < 0


@pytest.mark.slow
def test_with_soft_servos_contacts_show_a_disabled_leg_and_blame_no_other(walk):
    """The body sinks onto the other legs, so their contacts change as much."""
    damaged = walk(11, extends="servo2040", simulation={"disabled_legs": ["left_middle"]})
    found = robomdp.compare(walk(10, extends="servo2040"), damaged)
    assert found.verdict == "different"
    assert found.leg in (None, "left_middle")
    assert found.value.high < 0


@pytest.mark.slow
def test_slower_servos_are_not_attributed_to_one_leg(walk):
    found = robomdp.compare(walk(0), walk(4, servo={"lag_s": 0.05}))
    assert (found.verdict, found.leg) == ("different", None)
    assert len({difference.leg for difference in found.differences} - {None}) == 6


def test_one_robot_does_not_differ_from_itself(walk):
    assert robomdp.compare(walk(0), walk(5)).verdict == "no difference"


@pytest.mark.slow
def test_the_next_states_of_late_steps_are_not_compared(walk):
    log = LogFile(log_paths(walk(5))[0])
    rows = Transitions.join(list(log))
    late = np.arange(len(rows)) % 3 == 0
    shifted = replace(rows, next_state=rows.next_state + late[:, None] * np.float32(0.5))
    assert robomdp.compare(walk(0), (log.header, shifted)).verdict == "different"
    found = robomdp.compare(walk(0), (log.header, replace(shifted, late=late)))
    assert found.verdict == "no difference"


def test_logs_and_policies_of_a_different_task_are_refused(walk):
    with pytest.raises(MismatchError, match=r"cannot be compared.*state entries"):
        robomdp.compare(walk(0), walk(2, extends="servo2040"))
    model = robomdp.estimate(rooms(0))
    policy = robomdp.Policy.from_solution(model, robomdp.solve(model, discount=0.9))
    with pytest.raises(MismatchError, match="The policy and the logs differ"):
        robomdp.compare(walk(0), walk(5), policy=policy)
    with pytest.raises(ConfigError, match="discount is 1"):
        robomdp.compare(walk(0), walk(5), discount=1)


def test_one_environment_is_compared_under_two_settings_that_could_not_be_pooled(tmp_path):
    for name, is_slippery in [("ice", True), ("dry", False)]:
        lake = gymnasium.make("FrozenLake-v1", is_slippery=is_slippery)
        with robomdp.LogTransitions(lake, tmp_path / name) as env:
            env.reset(seed=0)
            for action in np.random.default_rng(0).integers(4, size=1000):
                if any(env.step(action)[2:4]):
                    env.reset()
    ice, dry = tmp_path / "ice", tmp_path / "dry"
    model = robomdp.estimate(dry)
    best = robomdp.solve(model, discount=0.9)
    found = robomdp.compare(ice, dry, policy=robomdp.Policy.from_solution(model, best))
    assert (found.verdict, found.policies_differ) == ("different", False)
    with pytest.raises(MismatchError, match="is_slippery"):
        robomdp.estimate([ice, dry])
    with pytest.raises(ConfigError, match="from_solution"):
        robomdp.compare(ice, dry, policy=best)


def test_tables_in_memory_are_named_by_their_position():
    unpaid = {name: column for name, column in rooms(1).items() if name != "reward"}
    with pytest.raises(MismatchError, match="table 1 and table 2"):
        robomdp.compare(rooms(0), unpaid)


def test_the_command_compares_two_csv_files(tmp_path):
    files = save(tmp_path / "a.csv", rooms(0)), save(tmp_path / "b.csv", rooms(1, jam=0.7))

    def printed(*flags):
        return CliRunner().invoke(app, ["compare", *map(str, files), *flags]).stdout

    assert "Action go in state hall" in printed("--discount", "0.9")
    result = json.loads(printed("--json"))
    assert (result["verdict"], result["transitions"]) == ("different", [1000, 1000])
