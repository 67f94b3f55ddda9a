"""Signals at different rates are aligned by time."""

import shlex
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import robomdp
from robomdp.cli.app import app
from robomdp.errors import ConfigError, DataError, MismatchError
from tests.bags import Bag, steps_of


def sparse(**times_ms):
    """A data frame in which each signal's value is its own time."""
    parts = [pd.DataFrame({"time": np.array(t) / 1000, name: t}) for name, t in times_ms.items()]
    return pd.concat(parts).sort_values("time", kind="stable").reset_index(drop=True)


TIMES = st.lists(st.integers(0, 300), min_size=8, max_size=40, unique=True)


@settings(max_examples=15)
@given(TIMES, TIMES, st.integers(20, 80))
def test_each_row_has_the_latest_fresh_values_and_none_from_the_future(x_ms, u_ms, max_age_ms):
    x_ms = sorted({0, 1, 7, 300, *x_ms})
    u_ms = sorted({0, 2, 8, 300, *u_ms})

    def fresh(times, now):
        latest = max(time for time in times if time <= now)
        return latest if now - latest <= max_age_ms + 0.5 else None

    rows = []  # a period of 1 ms, so that restarting after a gap shifts no row
    for now in range(301):
        rows.append((fresh(x_ms, now), fresh(u_ms, now)))
    expected = [
        ((x,), (u,), (next_x,))
        for (x, u), (next_x, next_u) in pairwise(rows)
        if None not in (x, u, next_x, next_u) and max(next_x - x, next_u - u) <= max_age_ms
    ]
    table = sparse(x=x_ms, u=u_ms)
    steps = steps_of(table, state="x", action="u", period=0.001, max_age=(max_age_ms + 0.5) / 1000)
    assert steps[: len(expected)] == expected
    assert set(steps[len(expected) :]) <= {((300,), (300,), (300,))}


def test_a_stale_signal_splits_the_series_and_is_named():
    table = sparse(x=[*range(0, 100, 10), *range(5000, 5100, 10)], u=range(0, 5100, 5))
    steps = steps_of(table, state="x", action="u", period=0.01)
    assert [(x, next_x) for (x,), _, (next_x,) in steps] == [
        (x, x + 10) for x in [*range(0, 90, 10), *range(5000, 5090, 10)]
    ]
    model = robomdp.estimate(table, state="x", action="u", period=0.01, bins=2)
    assert "split at gaps in x (1)" in model.notes[1]
    assert model.n_episodes == 1


def test_max_age_lets_a_command_that_is_sent_on_change_hold():
    table = sparse(x=range(0, 1000, 10), u=[0, 10, 20, 30, 40, 900])
    assert len(steps_of(table, state="x", action="u", period=0.01)) < 20
    assert len(steps_of(table, state="x", action="u", period=0.01, max_age=60)) == 99


def test_jitter_neither_repeats_nor_skips_a_command():
    jitter_ms = np.random.default_rng(0).uniform(-2, 2, 200)
    table = sparse(x=np.arange(-10, 10_000, 5), u=np.arange(0, 10_000, 50) + jitter_ms)
    steps = steps_of(table, state="x", action="u", period=0.05)
    assert [round(u / 50) for _, (u,), _ in steps] == list(range(199))


def test_a_flag_ends_one_episode_and_does_not_hold():
    table = sparse(x=range(0, 100, 10), u=range(0, 100, 10), fell=[35])
    table["fell"] = table["fell"].where(table["fell"].isna(), 1)
    keywords = {"terminated": "fell", "reward_row": "next", "period": 0.01}
    steps = steps_of(table, state="x", action="u", **keywords)
    assert [x for (x,), _, _ in steps] == [0, 10, 20, 30, 50, 60, 70, 80]


def test_plotjuggler_exports_take_the_names_of_the_bag(tmp_path):
    table = sparse(
        **{"/joint_states/hip/position": range(0, 200, 10), "/cmd/data": range(3, 200, 50)}
    )
    table["time"] += 1_700_000_000
    table.rename(columns={"time": "__time"}).to_csv(
        tmp_path / "a.csv", index=False, float_format="%.6f"
    )
    steps = steps_of(tmp_path / "a.csv", state="/joint_states/position", action="/cmd/data")
    assert steps == [((x,), (x + 3,), (x + 50,)) for x in (0, 50, 100)]
    with pytest.raises(ConfigError, match=r"/cmd/data +20 Hz +3 to 153"):
        robomdp.estimate(tmp_path / "a.csv")


def write_topic(path, times_ms, column="field.data"):
    path.parent.mkdir(exist_ok=True)
    stamps_ns = 1_700_000_000 * 10**9 + np.array(times_ms) * 10**6
    pd.DataFrame({"%time": stamps_ns, column: times_ms}).to_csv(path, index=False)


@pytest.mark.parametrize("period", [0.05, "50ms"])
def test_separate_files_are_joined_and_each_folder_is_a_run(tmp_path, period):
    for run in ("a", "b"):
        write_topic(tmp_path / run / "arm.csv", range(0, 200, 10), "field.position0")
        write_topic(tmp_path / run / "cmd.csv", range(3, 200, 50))
    folders = [tmp_path / "a", tmp_path / "b"]
    steps = steps_of(folders, state="field.position0", action="field.data", period=period)
    assert steps == 2 * [((x,), (x + 3,), (x + 50,)) for x in (0, 50, 100)]


def test_columns_of_one_name_are_told_apart_by_their_files(tmp_path):
    write_topic(tmp_path / "angle.csv", range(0, 200, 10))
    write_topic(tmp_path / "cmd.csv", range(3, 200, 50))
    write_topic(tmp_path / "other.csv", range(0, 200, 10), "y")
    steps = steps_of(tmp_path, state="angle/field.data", action="cmd/field.data", period=0.05)
    assert steps == [((x,), (x + 3,), (x + 50,)) for x in (0, 50, 100)]
    write_topic(tmp_path / "z.csv", range(0, 200, 10), "z")
    with pytest.raises(MismatchError, match="have field.data at the same times"):
        robomdp.estimate(tmp_path, state=["y", "z"], action="field.data", period=0.05)


def test_topics_in_separate_bags_are_joined(tmp_path):
    states, commands = Bag("ros1"), Bag("mcap")
    for time_ms in range(0, 200, 10):
        states.number("/x", time_ms, time_ms)
        commands.number("/u", time_ms, -time_ms)
    paths = [states.write(tmp_path / "x"), commands.write(tmp_path / "u")]
    steps = steps_of(paths, state="/x", action="/u", period=0.05)
    assert steps == [((x,), (-x,), (x + 50,)) for x in (0, 50, 100)]


def delayed(tmp_path, command_delay_ms=0):
    """States arrive 25 ms after their stamps."""
    bag = Bag()
    for time_ms in range(0, 300, 10):
        bag.joints("/arm", time_ms, {"hip": time_ms}, delay_ms=25)
        bag.joints("/goal", time_ms, {"hip": time_ms}, delay_ms=command_delay_ms)
        bag.number("/plain", time_ms, time_ms)
    return bag.write(tmp_path / "run")


@pytest.mark.parametrize(
    ("action", "time", "delay_ms", "lag_ms", "note"),
    [
        ("/goal/position", None, 0, 0, "by the header stamps."),
        ("/goal/position", "receipt", 0, 20, "by the time of receipt."),
        ("/goal/position", None, None, 20, "the stamps of /goal/hip/position do not advance"),
        ("/plain/data", None, 0, 20, "since /plain/data has no header stamp"),
        ("/plain/data", "header", 0, 0, "but for /plain/data, which has none"),
    ],
)
def test_the_model_says_which_times_it_used(tmp_path, action, time, delay_ms, lag_ms, note):
    keywords = {"state": "/arm/position", "action": action, "period": 0.05, "time": time}
    path = delayed(tmp_path, delay_ms)
    assert {u - x for (x,), (u,), _ in steps_of(path, **keywords)} == {lag_ms}
    assert note in robomdp.estimate(path, bins=2, **keywords).notes[0]


def test_joints_from_two_publishers_each_keep_their_own_values(tmp_path):
    bag = Bag("ros1")
    for time_ms in range(0, 300, 10):
        bag.joints("/joint_states", time_ms, {"hip": time_ms})
        if time_ms % 50 == 0:
            bag.joints("/joint_states", time_ms, {"gripper": -time_ms}, delay_ms=15)
    steps = steps_of(bag.write(tmp_path / "run"), state="/joint_states/position")
    assert steps == [((-x, x), (), (-x - 50, x + 50)) for x in range(0, 250, 50)]


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"state": "/arm/positon"}, ConfigError, "Did you mean '/arm/position'"),
        ({"period": 0.001}, ConfigError, "a value every 0.01 s, which is longer"),
        ({"period": 1e8}, DataError, "never all fresh for a whole period of 1e\\+08 s"),
        ({"period": 1e-9, "max_age": 1}, ConfigError, "the limit is 1,000,000,000"),
        ({"time": "stamp"}, ConfigError, "Choose from: header, receipt"),
        ({"state": "/plain", "time": "header"}, DataError, "no header stamps"),
        ({"reward": "/goal"}, ConfigError, "`reward` takes one signal"),
        ({"next_state": "/goal"}, ConfigError, "leave out `next_state`"),
        ({"max_age": 0}, ConfigError, "max_age"),
    ],
)
def test_bad_options_are_refused(tmp_path, keywords, error, message):
    bag = Bag()
    for time_ms in range(0, 1500, 10):
        bag.joints("/arm", time_ms, {"hip": time_ms})
        bag.joints("/goal", time_ms, {"hip": time_ms})
        bag.number("/plain", time_ms, time_ms)
    with pytest.raises(error, match=message):
        robomdp.estimate(bag.write(tmp_path / "run"), **{"state": "/arm/position"} | keywords)


def ring(path, seed, slip=0.0):
    """A walk on five cells. A command of 1 moves on, unless it slips."""
    random = np.random.default_rng(seed)
    bag = Bag()
    cell = 0
    counts = Counter()
    for step in range(600):
        command = int(random.integers(2))
        for offset_ms in (0, 25):
            bag.joints("/joint_states", 50 * step + offset_ms, {"hip": cell + 0.5})
        bag.number("/cmd", 50 * step + 3, command, "Int32")
        bag.number("/reward", 50 * step + 3, float(cell == 0))
        next_cell = (cell + command * (random.random() >= slip)) % 5
        counts[cell, command, next_cell] += step < 599
        cell = next_cell
    return bag.write(path), counts


@pytest.mark.slow
def test_estimate_check_and_compare_take_bags(tmp_path):
    first, counts = ring(tmp_path / "a", 0)
    second, _ = ring(tmp_path / "b", 1, slip=0.6)
    keywords = {"state": "/joint_states/position", "action": "/cmd/data", "reward": "/reward"}
    keywords["bins"] = {"/joint_states/position": [1, 2, 3, 4]}
    model = robomdp.estimate(first, **keywords)
    assert sorted(model.N.data) == sorted(counts.values())
    assert model.meaning.period_s == 0.05
    assert "aligned every 0.05 s" in " ".join(robomdp.check(first, discount=0.9, **keywords).notes)
    assert robomdp.compare(first, second, discount=0.9, **keywords).differences


def test_with_no_columns_the_error_lists_the_signals_and_a_command_that_works(tmp_path):
    path, _ = ring(tmp_path / "my run", 0)
    with pytest.raises(ConfigError) as caught:
        robomdp.estimate(path)
    lines = [line.split() for line in str(caught.value).splitlines()]
    assert ["/joint_states/position", "40", "Hz", "0.5", "to", "4.5"] in lines
    assert ["/cmd/data", "20", "Hz", "0", "to", "1"] in lines
    words = shlex.split(str(caught.value).splitlines()[-1])
    assert words[3:9] == [
        "--state",
        "/joint_states/position",
        "--action",
        "/cmd/data",
        "--period",
        "0.05",
    ]
    CliRunner().invoke(app, words[1:], catch_exceptions=False)
    assert robomdp.load_model("model.npz").n_transitions == 599


def run_suggested_command(source):
    with pytest.raises(ConfigError, match="The signals of") as caught:
        robomdp.estimate(source)
    words = shlex.split(str(caught.value).splitlines()[-1])
    CliRunner().invoke(app, words[1:], catch_exceptions=False)
    return robomdp.load_model("model.npz")


def test_files_of_topics_with_no_columns_named_are_listed_together(tmp_path):
    write_topic(tmp_path / "run/arm.csv", range(0, 200, 10), "field.position0")
    write_topic(tmp_path / "run/cmd.csv", range(3, 200, 50))
    model = run_suggested_command(tmp_path / "run")
    assert model.meaning.state_names == ("arm/field.position0",)
    assert model.meaning.action_names == ("cmd/field.data",)
    assert model.n_transitions == 3


def test_the_suggested_command_takes_labels_if_there_is_nothing_else():
    Path("modes.csv").write_text("__time,/mode,/cmd\n0,a,go\n1,b,stop\n2,a,go\n3,b,go\n")
    model = run_suggested_command("modes.csv")
    assert model.count("a", "go", "b") == 2
