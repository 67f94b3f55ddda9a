"""Each episode counts once."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robomdp
from robomdp import LogTransitions, estimate, load_model
from robomdp.errors import FileError, MismatchError
from robomdp.exporting.export import export
from robomdp.logs.identity import Identity
from robomdp.logs.pooling.episode_index import index_episodes
from robomdp.logs.reader import LogInMemory, open_log
from robomdp.logs.recorder import Recorder
from robomdp.logs.transitions import Transitions
from tests.estimation.logs import HEADER, assert_same, cart, transitions, write

STORED = Path(__file__).parents[1] / "stored" / "version_1"
COPIES = "episodes that were counted already"
REPEATS = "episodes that repeat another's seed and actions"
SIMULATED = HEADER.model_copy(update={"identity": Identity(kind="mujoco")})
REAL = HEADER.model_copy(update={"identity": Identity(kind="hardware")})


def episode(seed, actions):
    """A cart whose path is fixed by the seed and the actions."""
    x = np.cumsum([seed - 1, *(np.array(actions) - 0.5)])
    path = np.column_stack([x, 0 * x])
    seeds = np.full(len(actions), seed)
    return transitions(path[:-1], actions, x[1:], path[1:], len(actions), seed=seeds)


def play(folder, env, steps, seed, reseed=False, action_seed=0):
    actions = np.random.default_rng(action_seed).integers(env.action_space.n, size=steps)
    with LogTransitions(env, folder) as env:
        env.reset(seed=seed)
        for action in actions.tolist():
            if any(env.step(action)[2:4]):
                env.reset(seed=seed if reseed else None)
    return folder


def test_a_copy_of_a_log_counts_once_in_estimate_check_and_export(tmp_path):
    write(tmp_path / "a", cart())
    copy = shutil.copytree(tmp_path / "a", tmp_path / "copy")
    model = estimate([tmp_path / "a", copy])
    assert_same(model, estimate(copy))
    assert model.left_out == {COPIES: 40}
    assert robomdp.check([tmp_path / "a", copy]).markov == robomdp.check(copy).markov
    shutil.copy(next(copy.iterdir()), copy / "again.arrows")
    assert export(copy, "csv", tmp_path / "a.csv").transitions == 400


@pytest.mark.parametrize("history", [0, 2])
def test_updates_from_a_growing_log_give_the_model_of_the_whole(tmp_path, history):
    rows, path = cart(), tmp_path / "model.npz"
    rows = rows[np.lexsort((rows.step, np.arange(400) // 40))]  # four episodes at a time
    with Recorder(log := tmp_path / "log", HEADER) as recorder:
        for first, last in [(0, 15), (15, 22), (22, 22), (22, 333), (333, 400)]:
            if first < last:
                recorder.record(rows[first:last])
            recorder.flush()
            model = load_model(path).updated(log) if first else estimate(log, history=history)
            assert_same(model, estimate(log, history=history))
            model.save(path)
    assert (model.n_transitions, model.notes) == (400, ())
    assert model.updated(log).left_out == {COPIES: 40}


def test_the_two_parts_of_an_episode_both_count_in_either_order():
    rows = cart()
    model = estimate((HEADER, rows[15:])).updated((HEADER, rows[:15]))
    assert_same(model, estimate((HEADER, rows)))


def test_a_copy_that_was_split_within_an_episode_counts_once():
    rows = cart()
    model = estimate([(HEADER, rows[:15]), (HEADER, rows[15:]), (HEADER, rows)])
    assert model.n_transitions == len(rows)


def test_rows_that_arrive_while_a_log_is_read_wait_for_the_next_update(tmp_path):
    rows = cart()
    with Recorder(tmp_path, HEADER) as recorder:
        recorder.record(rows[:25])
        recorder.flush()
        (file,) = open_log(tmp_path)
        recorder.record(rows[25:])
    assert index_episodes(file)["stop"].tolist() == [10, 10, 5]
    assert sum(map(len, file)) == 25


def test_an_update_is_refused_once_an_episode_of_the_model_is_discarded(tmp_path):
    write(tmp_path, rows := cart())
    model = estimate(tmp_path)
    (tmp_path / f"{rows.episode[0]}.discarded").touch()
    with pytest.raises(MismatchError, match=f"episode {rows.episode[0]}.*estimate a new model"):
        model.updated(tmp_path)
    assert estimate(tmp_path).updated(tmp_path).left_out["steps of discarded episodes"] == 10


@pytest.mark.slow
def test_a_seeded_run_counts_once_however_often_and_however_long_it_is_repeated(tmp_path):
    config = {"episode": {"max_steps": 8}}
    for name, steps in [("all", 13), ("all", 20), ("all", 20), ("long", 20), ("short", 13)]:
        log = tmp_path / name
        robomdp.run("random", robot="mujoco", config=config, steps=steps, seed=3, log=log)
    long, short = estimate(tmp_path / "long"), estimate(tmp_path / "short")
    assert estimate(tmp_path / "all").left_out == {REPEATS: 5}
    assert_same(estimate(tmp_path / "all"), long)
    assert_same(short.updated(tmp_path / "long"), long)
    assert_same(long.updated([tmp_path / "short", tmp_path / "long"]), long)


@pytest.mark.parametrize("change", [{"start_angle_rad": 0.1}, {"friction": 0.3}])
def test_one_seed_under_other_conditions_is_another_episode(tmp_path, change):
    for config in ({}, {"simulation": change}):
        robomdp.run("tripod", robot="mujoco", config=config, steps=4, seed=3, log=tmp_path)
    assert estimate(tmp_path, pool=True).n_transitions == 8


def test_identical_episodes_all_count_where_no_shared_seed_fixes_them():
    assert estimate([(REAL, episode(1, [0, 1])) for _ in range(3)]).n_transitions == 6
    others = [replace(episode(1, [0, 1]), seed=np.full(2, seed)) for seed in (5, 6, -1, -1)]
    assert estimate([(SIMULATED, rows) for rows in others]).n_transitions == 8


RUNS = st.lists(st.tuples(st.integers(0, 1), st.lists(st.integers(0, 1), min_size=1, max_size=5)))


@pytest.mark.slow
@settings(max_examples=40)
@given(RUNS.filter(len), RUNS)
def test_an_episode_counts_unless_another_one_extends_it(first, later):
    runs = {(seed, *actions) for seed, actions in first + later}
    longest = [a for a in runs if not any(a != b and a == b[: len(a)] for b in runs)]
    expected = estimate([(REAL, episode(seed, actions)) for seed, *actions in longest])
    logs = [(SIMULATED, episode(*run)) for run in first + later]
    assert_same(estimate((SIMULATED, Transitions.join([rows for _, rows in logs]))), expected)
    assert_same(estimate(logs[: len(first)]).updated(logs), expected)


def test_an_update_keeps_a_shorter_episode_that_begins_differently_or_terminates():
    model = estimate((SIMULATED, episode(1, [0, 1, 1, 0, 0, 1])))
    assert model.updated((SIMULATED, episode(1, [0, 1, 1, 0]))).n_transitions == 6
    assert model.updated((SIMULATED, episode(1, [0, 0, 1]))).n_transitions == 9
    fallen = replace(episode(1, [0, 1, 0]), terminated=np.array([False, False, True]))
    assert model.updated((SIMULATED, fallen)).n_transitions == 9


@pytest.mark.parametrize(("last_action", "n_transitions"), [(1, 6), (0, 9)])
def test_an_update_never_guesses_whether_a_shorter_episode_is_a_repeat(last_action, n_transitions):
    long = (SIMULATED, episode(1, [0, 1, 1, 0, 0, 1]))
    short = (SIMULATED, episode(1, [0, 1, last_action]))
    with pytest.raises(MismatchError, match="first 2 actions.*own logs as well"):
        estimate(long).updated(short)
    assert estimate(long).updated([short, long]).n_transitions == n_transitions


def test_all_episodes_of_a_gymnasium_run_with_one_seed_are_recognized_as_repeats(tmp_path):
    def lake(name, steps, seed, **keywords):
        return play(tmp_path / name, gymnasium.make("FrozenLake-v1"), steps, seed, **keywords)

    long, short = lake("long", 300, seed=0), lake("short", 200, seed=0)
    assert estimate(long).n_transitions == 300
    assert_same(estimate([short, long, lake("again", 300, seed=0)]), estimate(long))
    assert_same(estimate(short).updated(long), estimate(long))
    others = [lake("other seed", 300, seed=1), lake("other actions", 300, seed=0, action_seed=1)]
    assert estimate([long, *others]).n_transitions == 900


class Deaf(gymnasium.Env):
    """Ends with a chance of one half at each step, whatever the seed."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def __init__(self):
        self.coin = np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, self.coin.random() < 0.5, False, {}


def test_an_environment_that_ignores_its_seed_loses_no_episode(tmp_path):
    model = estimate(play(tmp_path, Deaf(), 200, seed=0, reseed=True))
    assert model.n_transitions == 200
    assert "the seed does not fix an episode" in model.notes[0]


@pytest.mark.slow
def test_a_stored_model_without_ids_says_that_it_cannot_detect_duplicates(tmp_path, command):
    with pytest.warns(UserWarning, match="cannot tell"):
        model = load_model(STORED / "model.npz").updated(STORED / "log")
    model.save(tmp_path / "model.npz")
    done = command("estimate", STORED / "log", "--update", "model.npz", "--out", "model.npz")
    assert "cannot tell" in " ".join(done.stdout.split())
    assert f"{COPIES}: 2" in done.stdout


def test_the_hashes_that_models_store_never_change():
    (record,) = index_episodes(LogInMemory(SIMULATED, episode(1, [0, 1, 1])))
    assert (record["seed"], record["actions"]) == (2835444455282436270, 6710360181829665477)


def test_a_model_lists_its_episodes_where_older_releases_do_not_look(tmp_path):
    estimate((HEADER, cart())).save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as new, np.load(STORED / "model.npz") as old:
        facts = [json.loads(archive["robomdp"].tobytes()) for archive in (new, old)]
        assert len(new["episodes"]) == 40
    assert facts[0]["arrays"] == facts[1]["arrays"]
    assert facts[0]["origin"]["layout"].keys() <= facts[1]["origin"]["layout"].keys()


def test_a_table_is_recognized_by_its_file_and_never_by_its_content_alone(tmp_path):
    (table := tmp_path / "a.csv").write_text("state,next_state\na,b\nb,a\n")
    estimate([table, tmp_path]).save(tmp_path / "model.npz")
    model = load_model(tmp_path / "model.npz").updated(table)
    assert (model.n_transitions, model.left_out) == (2, {"files that were counted already": 1})
    shutil.copy(table, tmp_path / "b.csv")
    model = model.updated(tmp_path)
    assert model.n_transitions == 4
    assert "b.csv looks the same as another file" in model.notes[0]
    table.write_text(table.read_text() + "a,a\n")
    with pytest.raises(MismatchError, match="a.csv has grown"):
        model.updated(table)
    table.write_text("state,next_state\nb,b\nb,b\nb,b\n")
    assert model.updated(table).n_transitions == 7


@pytest.mark.parametrize(("column", "keywords"), [("Episode", {}), ("trial", {"episode": "trial"})])
def test_a_copy_of_a_table_with_episode_ids_counts_once(tmp_path, column, keywords):
    (table := tmp_path / "a.csv").write_text(f"{column},state,next_state\n7,a,b\n8,b,a\n")
    copy = shutil.copy(table, tmp_path / "b.csv")
    for model in (estimate(tmp_path, **keywords), estimate(table, **keywords).updated(copy)):
        assert (model.n_transitions, model.left_out) == (2, {"files that were counted already": 1})
    copy.write_text(table.read_text().replace("8,b,a", "8,b,b"))
    assert estimate(tmp_path, **keywords).n_transitions == 4


@pytest.mark.slow
def test_damage_that_the_first_pass_does_not_verify_is_never_misread(tmp_path):
    path = write(tmp_path, Transitions.join([episode(1, [0, 1]), episode(1, [0, 1, 1])]), SIMULATED)
    sound, expected = path.read_bytes(), estimate(tmp_path)
    for place in np.random.default_rng(0).choice(len(sound), 150, replace=False):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 0x81]) + sound[place + 1 :])
        with suppress(FileError):
            assert_same(estimate(tmp_path), expected)
