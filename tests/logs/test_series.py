"""Time series: which rows are joined, and resampling."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robomdp import estimate, solve
from robomdp.errors import ConfigError, DataError, MismatchError
from tests.estimation.logs import assert_same, outcomes


def moves(model):
    return [(state, after) for state, _, after in outcomes(model)]


@pytest.mark.parametrize(
    "source",
    [
        {"state": [0, 1, 7, 8], "truncated": [0, 1, 0, 0]},
        {"state": [0, 1, 7, 8], "episode": ["a", "a", "b", "b"]},
        {"state": [0, 1, 7, 8], "traj_id": [0, 0, 1, 1]},
        {"state": [0, 7, 1, 8], "episode": [5, 2, 5, 2]},
        {"state": [0, 1, 7, 8], "time": [0, 0.1, 0, 0.1]},
        {"state": [0, 1, 7, 8], "time": ["0", "1", "0", "1"]},
        {"state": [0, 1, 7, 8], "step": [0, 1, 0, 1]},
        {"state": [0, 1, 7, 8], "step": [0, 1, 0, 1], "time": [0, 0.1, 0.2, 0.3]},
        [{"state": [0, 1], "episode": [0, 0]}, {"state": [7, 8], "episode": [0, 0]}],
    ],
)
def test_rows_are_never_joined_across_episodes_or_files(source):
    model = estimate(source)
    assert moves(model) == [(0, 1), (7, 8)]
    assert model.left_out == {"rows without a successor": 2}
    assert model.start.tolist() == [0.5, 0, 0.5, 0]


def test_a_terminating_row_counts_although_its_successor_is_not_logged():
    model = estimate({"state": [0, 1, 0], "reward": [1, 5, 1], "terminated": [0, 1, 0]})
    assert moves(model) == [(0, 1), (1, "<end>")]
    assert solve(model, discount=0.5).values == pytest.approx([3.5, 5, 0])


@pytest.mark.parametrize(
    ("columns", "reward_row"),
    [
        ({"action": [0, None], "reward": [5, None], "terminated": [1, 0]}, "same"),
        ({"action": [0, None], "reward": [5, None], "terminated": [0, 1]}, "same"),
        ({"action": [0, None], "reward": [5, None], "terminated": [1, 1]}, "same"),
        ({"action": [0, 0], "reward": [None, 5], "terminated": [0, 1]}, "next"),
    ],
)
def test_a_final_state_in_a_row_of_its_own_ends_the_step_before(columns, reward_row):
    twice = {name: 2 * column for name, column in (columns | {"state": ["start", "goal"]}).items()}
    model = estimate(twice, reward_row=reward_row)
    assert outcomes(model) == {("start", 0, "goal"): 2}
    assert solve(model, discount=0.9).value("start") == pytest.approx(5)


def test_a_missing_action_or_reward_inside_an_episode_is_refused():
    with pytest.raises(DataError, match="row 2, column 'action' is empty"):
        estimate({"state": [0, 1, 2], "action": [0, None, 0]})
    with pytest.raises(DataError, match="row 1, column 'reward'.*reward_row='next'"):
        estimate({"state": [0, 1, 2], "reward": [None, 1, 1]})


def ramp(spacing, rows, start=0.0):
    tick = np.arange(rows)
    return {"time": start + tick * spacing, "state": tick, "reward": np.ones(rows)}


def test_resampling_averages_actions_and_sums_rewards():
    table = ramp(0.005, 10) | {"action": [0.0, 0, 0, 4.4, -1, -1, -1, -1, 9, 9]}
    model = estimate(table, time="time", period=0.02, bins={"action": [-0.5, 1, 1.2]})
    assert outcomes(model) == {(0, 2, 4): 1, (4, 0, 8): 1}
    assert (model.reward(0, 2), model.meaning.period_s) == (4, 0.02)
    assert model.left_out == {"rows without a successor": 2}


def test_a_gap_splits_a_series_but_begins_no_episode():
    before, after = ramp(0.01, 7), ramp(0.01, 7, start=1.013)
    table = {name: np.append(before[name], after[name]) for name in before} | {"state": range(14)}
    model = estimate(table, period=0.03)
    assert moves(model) == [(0, 3), (3, 6), (7, 10), (10, 13)]
    assert (model.start[0], model.left_out["rows before a gap in time"]) == (1, 1)
    assert (6, 7) not in moves(estimate(table))


def test_resampling_keeps_a_fall_that_comes_part_way_through_a_step():
    model = estimate(ramp(0.01, 6) | {"terminated": [0, 0, 0, 0, 0, 1]}, period=0.04)
    assert moves(model) == [(0, 4), (4, "<end>")]
    assert model.reward(4) == 2


def test_a_step_within_which_a_label_action_changes_is_left_out():
    model = estimate(ramp(1, 5) | {"action": list("aaabb")}, period=2)
    assert outcomes(model) == {(0, "a", 2): 1}
    assert model.left_out["steps within which the action changed"] == 1


def test_files_of_different_periods_pool_only_when_resampled():
    files = [ramp(0.005, 41), ramp(0.02, 11)]
    with pytest.raises(MismatchError, match="every 0.005 .* every 0.02.*period=0.02"):
        estimate(files)
    with pytest.raises(MismatchError, match="seconds per step"):
        estimate(files[0]).updated(files[1])
    with pytest.raises(ConfigError, match="longer than the period"):
        estimate(files, period=0.01)
    assert estimate(files, period=0.02).n_transitions == 20


def test_a_jittery_clock_loses_no_step():
    table = ramp(0.005, 1201)
    table["time"] += np.random.default_rng(0).uniform(-0.001, 0.001, 1201)
    assert moves(estimate(table, period=0.06)) == [(row, row + 12) for row in range(0, 1200, 12)]


@pytest.mark.parametrize("spelling", ["2024-05-17 09:30:{}", "2024-05-17T09:30:{}Z", "09:30:{}"])
def test_dates_serve_as_times(tmp_path, spelling):
    rows = [spelling.format(f"{row / 2:04.1f}") + f",{row}" for row in range(5)]
    (tmp_path / "log.csv").write_text("\n".join(["time,state", *rows]))
    assert moves(estimate(tmp_path / "log.csv", period=1)) == [(0, 2), (2, 4)]


@pytest.mark.parametrize(
    "times",
    [
        ["2024/05/06 23:59:58", "2024/05/06 23:59:59", "2024/05/07 0:00:00", "2024/05/07 0:00:09"],
        ["6.5.2024 23:59:58", "6.5.2024 23:59:59", "7.5.2024 0:00:00", "7.5.2024 0:00:09"],
        [f"5/17/2024 {at}" for at in ("11:59:58 AM", "11:59:59 AM", "12:00:00 PM", "1:00:00 PM")],
        ["30 Apr 2024", "1 May 2024", "2 May 2024", "9 May 2024"],
        ["12:30.8", "12:30.9", "12:31.0", "12:39.0"],
    ],
)
def test_a_gap_shows_however_the_clock_is_spelled(times):
    assert moves(estimate({"time": times, "state": range(4)}, time="time")) == [(0, 1), (1, 2)]


@pytest.mark.parametrize("spelling", ["5/6/2024 9:30:{}", "lap 1 of 2024, second {}", "1 0{},5"])
def test_a_clock_that_cannot_be_read_does_not_hide_its_gaps(spelling):
    table = {"time": [spelling.format(second) for second in (10, 11, 12, 50)], "state": range(4)}
    with pytest.raises(DataError, match="row 1, column 'time'.*2024-05-17.*time=''"):
        estimate(table)
    assert estimate(table, time="").n_transitions == 3


def test_a_time_column_of_words_is_not_a_clock():
    assert estimate({"time": ["dawn", "noon", "dusk"], "state": range(3)}).n_transitions == 2


def test_rows_out_of_order_are_refused():
    with pytest.raises(DataError, match="Sort it"):
        estimate({"time": range(9, 0, -1), "state": range(9)})


def test_an_uneven_clock_matters_only_if_it_is_named():
    table = {"time": [0, 1, 5, 20, 90, 300], "state": range(6)}
    assert estimate(table).n_transitions == 5
    with pytest.raises(DataError, match="does not tick evenly"):
        estimate(table, time="time")


@pytest.mark.slow
@settings(max_examples=40)
@given(st.integers(0, 999), st.integers(1, 30), st.sampled_from([None, 3]), st.integers(0, 2))
def test_the_size_of_chunks_changes_nothing(seed, chunk, period, history):
    random = np.random.default_rng(seed)
    episode = random.integers(2, size=80)
    waits = random.choice([1, 1, 1, 1, 1, 1, 1, 1, 1, 7], 80)
    table = {
        "episode": episode,
        "time": np.where(episode, (waits * episode).cumsum(), (waits * (1 - episode)).cumsum()),
        "state": random.choice(["a", "b", "c"], 80),
        "action": random.normal(size=80),
        "reward": random.normal(size=80),
        "terminated": random.random(80) < 0.05,
        "truncated": random.random(80) < 0.05,
    }
    keywords = {"time": "time", "period": period, "history": history, "bins": {"action": [0]}}
    whole = estimate(table, **keywords)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robomdp.logs.tables.reader.batch_rows", lambda columns: chunk)
        patch.setattr("robomdp.logs.tables.series.MAX_ROWS_TO_FINAL_STATE", chunk)
        chunked = estimate(table, **keywords)
    assert_same(chunked, whole)
    assert chunked.left_out == whole.left_out


def test_an_episode_whose_first_row_is_lost_to_a_gap_starts_with_the_next():
    model = estimate({"time": [0, 9, 10, 11, 12], "state": [0, 1, 2, 3, 4]})
    assert dict(zip(model.states, model.start, strict=True)) == {1: 1, 2: 0, 3: 0, 4: 0}


def test_a_bad_cell_does_not_switch_the_clock_off():
    with pytest.raises(DataError, match="row 2, column 'time' is 'n/a'"):
        estimate({"time": ["0.1", "n/a", "0.3"], "state": [0, 1, 2]})
    with pytest.raises(DataError, match="row 3, column 'time' is 'Total'"):
        estimate({"time": ["2024-05-17", "2024-05-18", "Total"], "state": [0, 1, 2]})


@pytest.mark.parametrize("chunk", [1, 2, 100])
def test_interleaved_episodes_keep_their_final_states(monkeypatch, chunk):
    monkeypatch.setattr("robomdp.logs.tables.reader.batch_rows", lambda columns: chunk)
    series = {
        "episode": [0, 1, 2, 0, 1, 2],
        "state": [0, 1, 2, 3, 4, 5],
        "action": [0, 0, 0, None, None, None],
        "terminated": [1, 0, 0, 0, 0, 0],
        "truncated": [0, 1, 0, 0, 0, 0],
    }
    model = estimate(series)
    assert moves(model) == [(0, 3), (1, 4), (2, 5)]
    assert model.ending.sum(axis=1).tolist() == [1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("chunk", [1, 3, 100])
@pytest.mark.parametrize(
    ("columns", "row"),
    [
        ({"episode": [0, 0, 1, 1, 0, 0, 1, 1]}, 5),
        ({"episode": list("abbbaabb")}, 5),
        ({"episode": [0, 1, 0, 1, 2, 3, 2, 0]}, 8),
        ({"episode": [0, 0, 1, 0, 0, 2, 2, 1], "truncated": [0, 1, 0, 0, 1, 0, 1, 0]}, 8),
        ({"episode": [0, 0, 1, 1, 0, 0, 1, 1], "time": [0, 1, 2, 9, 20, 50, 90, 300]}, 5),
    ],
)
def test_runs_that_reuse_episode_ids_are_not_taken_for_interleaved(
    monkeypatch, chunk, columns, row
):
    monkeypatch.setattr("robomdp.logs.tables.reader.batch_rows", lambda columns: chunk)
    with pytest.raises(DataError, match=f"row {row}: an episode id comes back"):
        estimate(columns | {"state": range(8)})


@pytest.mark.parametrize("ending", [{"step": [0, 1] * 4}, {"truncated": [0, 1] * 4}])
def test_a_clock_or_a_flag_tells_runs_that_reuse_episode_ids_apart(ending):
    model = estimate({"episode": [0, 0, 1, 1] * 2, "state": range(8)} | ending)
    assert moves(model) == [(0, 1), (2, 3), (4, 5), (6, 7)]


def test_the_members_of_a_vector_environment_may_begin_episodes_at_different_times():
    model = estimate({"episode": [0, 1, 0, 2, 0, 2, 3, 2, 3, 2], "state": range(10)})
    assert moves(model) == [(0, 2), (2, 4), (3, 5), (5, 7), (6, 8), (7, 9)]


def test_a_clock_that_ticks_unevenly_still_tells_where_a_run_begins():
    model = estimate({"time": [0, 1, 5, 0, 9, 12], "state": range(6)})
    assert moves(model) == [(0, 1), (1, 2), (3, 4), (4, 5)]


def test_flags_whose_names_begin_with_is_end_episodes():
    model = estimate({"state": [0, 1, 7, 8], "is_terminal": [0, 1, 0, 0]})
    assert moves(model) == [(0, 1), (1, "<end>"), (7, 8)]


def test_an_action_that_is_an_angle_is_averaged_the_short_way_round():
    series = {"time": [0, 1, 2], "state": [0, 0, 0], "action": [3.0, -3.1, 0]}
    model = estimate(series, period=2, wrap="action", bins={"action": [0.0]})
    assert model.transition_counts.action_sum.item() == pytest.approx((3.0 - 3.1 + 2 * np.pi) / 2)


def test_a_period_that_would_mix_short_and_long_steps_is_refused():
    with pytest.raises(ConfigError, match=r"unequal length.* 0\.04"):
        estimate({"time": np.arange(9) * 0.02, "state": range(9)}, period=0.03)


def test_whole_transitions_have_no_reward_in_the_next_row():
    with pytest.raises(ConfigError, match="reward_row"):
        estimate({"state": [0], "next_state": [1], "reward": [1]}, reward_row="next")


def test_a_reward_function_is_never_given_a_next_state_that_was_not_logged():
    series = {"state": [0, 1], "action": [0, 0], "terminated": [0, 1]}
    model = estimate(series, reward=lambda state, action, after: after["state"] == 1)
    assert solve(model, discount=0.9).value(0) == pytest.approx(1)
    with pytest.raises(DataError, match="needs the next state"):
        estimate(series, reward=lambda state, action, after: after["state"] - state["state"])
