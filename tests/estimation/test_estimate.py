"""Estimating from robomdp's own logs."""

from collections import Counter

import numpy as np
import pytest

from robomdp import estimate, load_model, solve
from robomdp.errors import ConfigError, DataError, FileError, MismatchError
from robomdp.estimation.discretize.grid import Grid
from robomdp.logs.recorder import Recorder
from robomdp.logs.transitions import Transitions
from robomdp.user_code import UserFunction, append_features
from tests.estimation.logs import HEADER, MEANING, assert_same, cart, outcomes, transitions, write


def test_counts_match_a_plain_loop(tmp_path):
    rows = cart()
    write(tmp_path, rows)

    def cell(x, v):
        return sum(x >= edge for edge in (-1, 0, 1)), int(x + 0.5 * v >= 0)

    expected = Counter(
        (cell(*state), MEANING.action_names[action], cell(*after))
        for state, action, after in zip(
            rows.state.tolist(), rows.action, rows.next_state.tolist(), strict=True
        )
    )
    model = estimate(tmp_path)
    assert outcomes(model) == expected
    assert (model.n_transitions, model.discount, model.meaning) == (400, 0.9, MEANING)
    assert model.actions == ["left", "right", "rest"]
    assert not model.available[:, 2].any()
    assert model.start[model.states.index((2, 1))] == 1


def test_a_model_depends_on_neither_episode_ids_nor_flushes(tmp_path):
    rows = cart()
    with Recorder(tmp_path, HEADER) as recorder:
        for part in (rows[:7], rows[7:203], rows[203:]):
            recorder.record(part)
            recorder.flush()
    first, second = (estimate(source, bins="auto") for source in (tmp_path, (HEADER, cart())))
    second.provenance.episodes["id"] = first.provenance.episodes["id"]  # stored, but not used
    np.testing.assert_equal(first.to_record(), second.to_record())


def test_a_file_named_twice_counts_once_and_a_learning_folder_is_a_source(tmp_path):
    path = write(tmp_path / "log", cart())
    (tmp_path / "link").symlink_to(tmp_path / "log")
    assert estimate([tmp_path, tmp_path / "log", path, tmp_path / "link"]).n_transitions == 400


def test_truncation_is_not_counted_as_termination():
    still = np.zeros((50, 2))
    model = estimate((HEADER, transitions(still, [0] * 50, [1] * 50, still)))
    assert solve(model, discount=0.9).values == pytest.approx([10])


def test_termination_wins_where_both_flags_are_set():
    still = np.zeros((50, 2))
    last = np.arange(50) % 10 == 9
    model = estimate((HEADER, transitions(still, [0] * 50, [1] * 50, still, terminated=last)))
    assert solve(model, discount=0.9).values == pytest.approx([1 / (1 - 0.9 * 0.9)])


def test_a_killed_writer_leaves_its_whole_batches_and_the_rest_is_reported(tmp_path):
    with Recorder(tmp_path, HEADER) as recorder:
        for part in (cart()[:100], cart()[100:]):
            recorder.record(part)
            recorder.flush()
    recorder.path.write_bytes(recorder.path.read_bytes()[:-50])
    model = estimate(tmp_path)
    assert model.n_transitions == 100
    assert model.left_out["bytes that a stopped writer left unfinished"] > 1000


def steps_with(falls, late_falls, on_time, late):
    """From one cell: falls, steps to x = 5 on time, and late steps that overshoot to x = -5."""
    kinds = np.repeat(np.arange(4), [falls, late_falls, on_time, late])
    after = np.column_stack([np.array([0, 0, 5, -5])[kinds], 0 * kinds])
    flags = {"terminated": kinds < 2, "late": kinds % 2 == 1}
    reward = np.array([-1, -1, 1, 7])[kinds]
    return HEADER, transitions(0 * after, 0 * kinds, reward, after, length=1, **flags)


def test_late_steps_are_left_out_and_counted():
    model = estimate(steps_with(falls=0, late_falls=0, on_time=6, late=4))
    assert model.successors((2, 1), "left") == {(3, 1): 1}
    assert (model.n_transitions, model.left_out) == (6, {"late steps": 4})
    assert (0, 0) not in model.states


@pytest.mark.parametrize(("on_time", "late"), [(80, 0), (50, 30), (0, 80)])
def test_late_steps_do_not_bias_the_chance_of_a_fall(on_time, late):
    model = estimate(steps_with(falls=10, late_falls=10, on_time=on_time, late=late))
    assert model.ending.sum() == pytest.approx(0.2)
    assert model.count((2, 1), "left") == 20 + on_time
    if on_time:
        assert model.reward((2, 1), "left") == pytest.approx(0.6)


def test_a_log_of_late_steps_only_is_refused():
    with pytest.raises(DataError, match="All 3 steps were late"):
        estimate(steps_with(0, 0, 0, 3))


def test_logs_of_another_meaning_are_not_pooled():
    faster = HEADER.model_copy(update={"meaning": MEANING.model_copy(update={"period_s": 0.1})})
    with pytest.raises(MismatchError, match="seconds per step"):
        estimate([(HEADER, cart()), (faster, cart())])
    with pytest.raises(MismatchError, match="seconds per step"):
        estimate((HEADER, cart())).updated((faster, cart()))


def test_logs_of_another_reward_pool_only_under_a_reward_function():
    logs = [(HEADER, cart()), (HEADER.model_copy(update={"reward": "turn"}), cart())]
    with pytest.raises(MismatchError, match="speed against turn"):
        estimate(logs)
    model = estimate(logs, reward=lambda state, action, after: 2 * after["term.speed"] + action)
    plain = estimate(logs[0])
    np.testing.assert_allclose(model.R, (2 * plain.R + [0, 1, 2]) * plain.available)


def is_fast(state):
    return abs(state["v"]) > 0.5


def test_a_feature_added_later_equals_one_that_was_logged():
    rows = cart()
    features = {"fast": UserFunction(is_fast)}
    wider = {
        side: append_features(MEANING.state_names, getattr(rows, side), features)
        for side in ("state", "next_state")
    }
    header = HEADER.model_copy(update={"meaning": MEANING.with_features(features)})
    logged = estimate(
        (header, Transitions.from_columns(rows.columns() | wider)), state=["x", "fast"]
    )
    added = estimate((HEADER, rows), state=["x", "fast"], features={"fast": is_fast})
    assert added.meaning == logged.meaning
    assert_same(added, logged)


@pytest.mark.parametrize(
    "keywords",
    [{}, {"bins": 4}, {"clusters": 6}, {"history": 2}, {"prior": 0.5}, {"bins": {"v": "auto"}}],
)
def test_updating_a_saved_model_equals_estimating_from_everything(tmp_path, keywords):
    old = (HEADER, cart(10))
    new = (HEADER, cart(30, seed=1))
    first = estimate(old, **keywords)
    first.save(tmp_path / "model.npz")
    whole = estimate([old, new], discretizer=first.discretizer, prior=keywords.get("prior"))
    assert_same(load_model(tmp_path / "model.npz").updated(new), whole)


def test_a_saved_model_needs_its_reward_function_again(tmp_path):
    def pay(state, action, after):
        return after["v"]

    model = estimate((HEADER, cart()), reward=pay)
    model.save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    more = (HEADER, cart(seed=1))
    with pytest.raises(MismatchError, match="reward function"):
        loaded.updated(more)
    assert_same(loaded.updated(more, reward=pay), model.updated(more))


def test_a_single_state_gets_the_cell_that_it_gets_in_a_batch():
    random = np.random.default_rng(0)
    names = [f"joint{i}" for i in range(18)]
    states = random.normal(size=(300, 18)).astype(np.float32)
    summaries = {"mean": dict.fromkeys(names, 1 / 18)}
    edges = np.sort(
        Grid(names, {"mean": []}, summaries).values(dict(zip(names, states.T, strict=True)))["mean"]
    )
    grid = Grid(names, {"mean": edges}, summaries)  # every state lies exactly on an edge
    assert [grid.cells(state[None]).item() for state in states] == grid.cells(states)[:, 0].tolist()
    assert sorted(grid.cells(states)[:, 0]) == list(range(1, 301))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"bin": 3}, "Did you mean 'bins'"),
        ({"bins": {"ahed": 3}}, "Did you mean 'ahead'"),
        ({"bins": {"x": 0}}, "The bins of 'x' are 0"),
        ({"bins": {"x": [1, 0]}}, "rising order"),
        ({"bins": {"x": {"width": 1e-9}}}, "larger width"),
        ({"bins": {"v": 2}, "state": "x"}, "'v' has bins but is not in the state"),
        ({"bins": {"x": 2}, "clusters": 3}, "either a grid or clusters"),
        ({"history": -1}, "history"),
        ({"period": 0.4}, "describes itself"),
        ({"features": is_fast}, "name: function"),
    ],
)
def test_bad_keywords_are_refused_by_name(keywords, message):
    with pytest.raises(ConfigError, match=message):
        estimate((HEADER, cart(2)), **keywords)


def test_a_source_that_holds_no_transitions_is_refused(tmp_path):
    with pytest.raises(FileError, match="no log and no table"):
        estimate(tmp_path)
    with pytest.raises(FileError, match="no file or folder"):
        estimate(tmp_path / "missing.csv")
    with pytest.raises(ConfigError, match="not a source"):
        estimate(3)
    with pytest.raises(MismatchError, match="is a table"):
        estimate([(HEADER, cart(1)), {"state": [0, 1]}])


def test_discarded_episodes_are_reported(tmp_path):
    rows = cart(3)
    with Recorder(tmp_path, HEADER) as recorder:
        recorder.record(rows)
        recorder.discard([int(rows.episode[0])])
    model = estimate(tmp_path)
    assert (model.n_transitions, model.left_out) == (20, {"steps of discarded episodes": 10})


def test_no_history_is_made_up_from_rows_that_do_not_follow_each_other():
    model = estimate({"state": [0, 1, 7, 8], "next_state": [1, 2, 8, 9]}, history=1)
    assert [state for state, _, _ in outcomes(model)] == [(0, None), (1, 0), (8, 7)]
    assert model.left_out == {"steps whose history falls into a gap": 1}


def test_a_discretizer_does_not_take_its_action_for_part_of_the_state():
    table = {"x": [0.1, 0.5, 0.9], "u": [0.1, 0.2, 0.3]}
    model = estimate(table, action="u", bins={"x": 2, "u": 2})
    with pytest.raises(MismatchError, match="only one has 'u'"):
        estimate(table, discretizer=model.discretizer)


def test_the_labels_option_takes_a_vectors_name():
    table = {"state_0": [1, 2], "state_1": [3, 4]}
    assert estimate(table, labels="state").states == [("1", "3"), ("2", "4")]
    with pytest.raises(ConfigError, match="'stat'"):
        estimate(table, labels="stat")
