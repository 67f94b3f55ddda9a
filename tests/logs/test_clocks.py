"""A time column is never ignored in silence, however it is spelled."""

import re

import numpy as np
import pandas as pd
import pytest

from robomdp import estimate
from robomdp.errors import ConfigError, DataError, MismatchError
from tests.estimation.logs import outcomes

WITH_A_GAP = np.r_[0:20, 500:520]
STATES = np.arange(40)


def assert_split_at_the_gap(model):
    moves = [(state, after) for state, _, after in outcomes(model)]
    assert moves == [(row, row + 1) for row in range(39) if row != 19]
    assert model.left_out["rows before a gap in time"] == 1


NAMES = """t; %time; __time; Time (s); time_ms; Time [µs]; timestamp_ns; TimeStamp; simTime; stamp;
    field.header.stamp; /imu/header/stamp; elapsed; secs; millis; Zeit; timestep; frame_index"""


@pytest.mark.parametrize("name", [name.strip() for name in NAMES.split(";")])
def test_a_clock_is_recognized_by_its_name(name):
    assert_split_at_the_gap(estimate({"state": STATES, name: WITH_A_GAP}))
    with pytest.raises(DataError, match=f"runs backward in its column '{re.escape(name)}'"):
        estimate({"state": STATES, name: WITH_A_GAP[::-1]})
    assert estimate({"state": STATES, name: WITH_A_GAP}, time="").n_transitions == 39


def test_a_clock_is_recognized_by_its_dates():
    dates = pd.Timestamp("2024-05-17 09:30") + pd.to_timedelta(WITH_A_GAP, "s")
    for column in (dates, dates.time, dates.astype(str), dates.strftime("%d.%m.%Y %H:%M:%S")):
        assert_split_at_the_gap(estimate({"state": STATES, "when": list(column)}))
    assert_split_at_the_gap(estimate(pd.DataFrame({"state": STATES}, index=dates)))


def test_a_gap_splits_a_csv_file_from_rostopic(tmp_path):
    rows = [f"{17 * 10**17 + tick * 10_037_000},{row},hip" for row, tick in enumerate(WITH_A_GAP)]
    (tmp_path / "log.csv").write_text("\n".join(["%time,field.position0,field.name0", *rows]))
    assert_split_at_the_gap(estimate(tmp_path / "log.csv", state="field.position0"))


def test_seconds_and_nanoseconds_make_one_clock():
    seconds, tenths = np.divmod(np.r_[0:20, 23:43], 10)
    stamps = {"header.stamp.sec": 17 * 10**8 + seconds, "header.stamp.nanosec": tenths * 10**8}
    model = estimate(stamps | {"state": STATES})
    assert_split_at_the_gap(model)
    assert model.meaning.period_s == 0.1


@pytest.mark.parametrize("beside", [{}, {"step": STATES}])
@pytest.mark.parametrize("seed", range(5))
def test_with_an_uneven_clock_only_a_long_gap_splits_the_series(seed, beside):
    waits = np.random.default_rng(seed).exponential(0.5, 40)
    waits[20] = 86_400
    assert_split_at_the_gap(estimate({"time": waits.cumsum(), "state": STATES} | beside))


def test_a_clock_that_is_coarser_than_the_rows_shows_gaps_and_order():
    seconds = np.repeat([0, 1, 6, 7], 10)
    assert_split_at_the_gap(estimate({"time": seconds, "state": STATES}))
    with pytest.raises(DataError, match="runs backward"):
        estimate({"time": seconds[::-1], "state": STATES})


def test_dates_with_the_newest_first_are_refused():
    table = {"date": [f"2024-01-0{day}" for day in (6, 5, 4, 3)], "state": list("cbac")}
    with pytest.raises(DataError, match="runs backward in its column 'date'.*earliest first"):
        estimate(table)


def test_the_time_of_day_is_the_main_clock_if_a_date_stands_beside_it():
    times = [f"09:{tick // 60:02}:{tick % 60:02}" for tick in WITH_A_GAP]
    assert_split_at_the_gap(estimate({"Date": ["5/6/2024"] * 40, "Time": times, "state": STATES}))


@pytest.mark.parametrize(
    "spelling",
    ["27.10.2024 {} +0{}00", "2024/10/27 {}+0{}:00", "Sun Oct 27 2024 {} GMT+0{}00"],
)
def test_utc_offsets_keep_dates_continuous_across_daylight_saving(spelling):
    moments = [("02:59:58", 2), ("02:59:59", 2), ("02:00:00", 1), ("02:00:01", 1)]
    model = estimate({"time": [spelling.format(*at) for at in moments], "state": range(4)})
    assert (model.n_transitions, model.meaning.period_s) == (3, 1)


@pytest.mark.parametrize("name", ["aika", "motor_time", "T"])
def test_a_suspected_clock_is_asked_about_only_where_it_jumps(name):
    assert estimate({"state": STATES, name: STATES / 10}).n_transitions == 39
    table = {"state": STATES, name: WITH_A_GAP / 10}
    with pytest.raises(DataError, match=f"row 21, column '{name}'.*time='{name}'.*time=''"):
        estimate(table)
    assert_split_at_the_gap(estimate(table, time=name))
    assert estimate(table, time="").n_transitions == 39


def test_a_second_clock_is_asked_about_only_where_the_first_shows_no_gap():
    assert_split_at_the_gap(estimate({"time": WITH_A_GAP, "stamp": WITH_A_GAP, "state": STATES}))
    with pytest.raises(DataError, match="row 21, column 'stamp'"):
        estimate({"time": STATES, "stamp": WITH_A_GAP, "state": STATES})


def test_a_clock_in_the_state_is_asked_about():
    with pytest.raises(DataError, match="row 21, column 'time'"):
        estimate({"time": WITH_A_GAP, "x": STATES}, state=["time", "x"])


def test_durations_and_cycles_are_not_clocks():
    durations = np.random.default_rng(0).lognormal(0, 3, 40)
    table = {"state": STATES, "solve_time": durations, "phase": STATES % 4, "cost": -STATES}
    assert estimate(table).n_transitions == 39


@pytest.mark.parametrize("name", ["time_left", "Remaining time (s)"])
def test_a_countdown_is_not_a_clock_that_runs_backward(name):
    assert estimate({"state": STATES, name: 40 - STATES}).n_transitions == 39


def test_history_does_not_reach_across_a_gap_between_whole_transitions():
    table = {"t": WITH_A_GAP, "state": STATES, "next_state": STATES + 1}
    left = [state for state, _, _ in outcomes(estimate(table, history=1))]
    assert [state for state, before in left if before is None] == [0, 20]


@pytest.mark.parametrize("spacings_ms", [(2, 3), (3, 4), (5, 7, 11), (10, 25), (1, 100)])
def test_the_period_that_an_error_suggests_is_accepted(spacings_ms):
    tables = [{"time": np.arange(600) * ms / 1000, "state": [0, 1] * 300} for ms in spacings_ms]
    for period in (None, min(spacings_ms) / 1000, 1.3 * max(spacings_ms) / 1000):
        with pytest.raises((MismatchError, ConfigError)) as refusal:
            estimate(tables, period=period)
        advised = float(re.search(r"such as (period=)?([\d.]*\d)", str(refusal.value))[2])
        assert estimate(tables, period=advised).meaning.period_s == advised


TICKS = np.arange(40)  # of 20 ms


@pytest.mark.parametrize(
    "clock",
    [
        {"time_s": TICKS * 0.02},
        {"Time [ms]": TICKS * 20},
        {"micros": TICKS * 20_000},
        {"%time": TICKS * 20_000_000},
        {"time": 1.7e9 + TICKS * 0.02},
        {"timestamp": 17 * 10**11 + TICKS * 20},
        {"stamp": 17 * 10**17 + TICKS * 20_000_000},
        {"stamp.sec": 0 * TICKS, "stamp.nanosec": TICKS * 20_000_000},
        {"when": pd.Timestamp("2024-05-17") + pd.to_timedelta(TICKS * 20, "ms")},
        {"time": pd.to_timedelta(TICKS * 20, "ms")},
    ],
)
@pytest.mark.parametrize("period", ["0.1s", "100 ms"])
def test_a_period_may_have_a_unit_where_the_clock_has_one(clock, period):
    model = estimate(clock | {"state": STATES}, period=period)
    assert list(outcomes(model)) == [(row, 0, row + 5) for row in range(0, 35, 5)]
    assert model.meaning.period_s == 0.1


def test_a_bare_period_is_in_the_unit_of_the_clock():
    for period in (100, "100"):
        assert estimate({"time_ms": TICKS * 20, "state": STATES}, period=period).n_transitions == 7


@pytest.mark.parametrize("times", [TICKS * 20, 2 * 10**9 + TICKS * 20_000_000])
def test_the_unit_of_a_clock_is_not_guessed(times):
    with pytest.raises(ConfigError, match="nothing tells the unit of the column 'time'"):
        estimate({"time": times, "state": STATES}, period="0.1s")


@pytest.mark.parametrize("period", ["0s", "-1s", "fast", "1 day", "nan"])
def test_a_period_that_is_no_length_of_time_is_refused(period):
    with pytest.raises(ConfigError, match="such as 0.1s"):
        estimate({"time_s": TICKS, "state": STATES}, period=period)


def test_seconds_given_as_a_bare_period_for_nanoseconds_get_the_right_spelling():
    table = {"state": STATES, "%time": 1_700_000_000 * 10**9 + np.arange(len(STATES)) * 10**7}
    with pytest.raises(ConfigError, match=r"\(--period 0\.02s\)"):
        estimate(table, period=0.02)
    assert estimate(table, period="0.02s").n_transitions == 19
