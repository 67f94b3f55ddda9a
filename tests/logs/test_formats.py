"""Every format, as written by the library that owns it."""

import json
import warnings

import gymnasium
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robomdp import LogTransitions, estimate
from robomdp.errors import DataError, FileError, RobomdpError
from robomdp.logs.importers.registry import is_table_file
from tests.estimation.logs import assert_same, outcomes

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "episode": np.arange(200) // 8,
        "x": RANDOM.normal(size=200).round(3),
        "floor": RANDOM.choice(["wet", "dry"], 200),
        "action": RANDOM.integers(3, size=200),
        "reward": RANDOM.normal(size=200).round(3),
        "terminated": np.arange(200) % 16 == 7,
    }
)
KEYWORDS = {"state": ["x", "floor"], "bins": {"x": [-1, 0, 1]}}
WRITERS = {
    "pandas.csv": lambda path: FRAME.to_csv(path),
    "pandas.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "pandas.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "small groups.parquet": lambda path: FRAME.to_parquet(path, row_group_size=7),
    "one group.parquet": lambda path: FRAME.to_parquet(path),
    "polars.parquet": lambda path: pl.from_pandas(FRAME).write_parquet(path),
    "pandas.feather": lambda path: FRAME.to_feather(path),
    "polars.arrow": lambda path: pl.from_pandas(FRAME).write_ipc(path),
    "pandas.xlsx": lambda path: FRAME.to_excel(path, startrow=2),
    "pandas.txt": lambda path: FRAME.to_csv(path, sep=" ", index=False),
    "aligned.txt": lambda path: path.write_text(FRAME.to_string(index=False)),
    "polars.ndjson": lambda path: pl.from_pandas(FRAME).write_ndjson(path),
}
FRAMES = {
    "categories": lambda: FRAME.astype({"floor": "category", "action": "category"}),
    "nullable": lambda: FRAME.convert_dtypes(),
    "objects": lambda: FRAME.astype(object),
    "indexed": lambda: FRAME.set_index("episode"),
    "polars": lambda: pl.from_pandas(FRAME),
    "polars categories": lambda: pl.from_pandas(FRAME).cast({"floor": pl.Categorical}).lazy(),
    "arrow": lambda: pa.concat_tables([pa.table(FRAME)[:13], pa.table(FRAME)[13:]]),
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("robomdp.logs.tables.reader.batch_rows", lambda columns: 30)


def test_a_frame_gives_the_counts_that_pandas_gives():
    cell = pd.Series(zip(np.digitize(FRAME.x, [-1, 0, 1]), FRAME.floor, strict=True))
    after = cell.groupby(FRAME.episode).shift(-1).mask(FRAME.terminated, "<end>")
    expected = pd.DataFrame({"s": cell, "a": FRAME.action, "t": after}).value_counts(sort=False)
    assert outcomes(estimate(FRAME, **KEYWORDS)) == expected.to_dict()


@pytest.mark.parametrize("name", WRITERS)
def test_every_file_format_gives_the_same_model(tmp_path, name):
    WRITERS[name](tmp_path / name)
    source = tmp_path if is_table_file(tmp_path / name) else tmp_path / name
    assert_same(estimate(source, **KEYWORDS), estimate(FRAME, **KEYWORDS))


def test_a_workbook_gives_the_sheet_with_the_state_and_errors_name_its_row(tmp_path):
    def save(**sheets):
        with pd.ExcelWriter(tmp_path / "log.xlsx") as workbook:
            for name, frame in sheets.items():
                frame.to_excel(workbook, sheet_name=name, startrow=3, index=False)
        return tmp_path / "log.xlsx"

    times = pd.Timestamp("2024-05-17") + pd.to_timedelta([0, 1, 2, 50, 51], "s")
    steps = pd.DataFrame({"when": times, "state": range(5)})
    notes = pd.DataFrame({"author": ["me"]})
    assert [state for state, _, _ in outcomes(estimate(save(notes=notes, log=steps)))] == [0, 1, 3]
    with pytest.raises(DataError, match="sheets 'first' and 'second'"):
        estimate(save(first=steps, second=steps))
    with pytest.raises(DataError, match="log.xlsx, row 7, column 'state' is 'oops'"):
        estimate(save(log=steps.assign(state=[0, 1, "oops", 3, 4])))


@pytest.mark.parametrize("name", ["log.xlsx", "log.feather"])
def test_a_file_that_is_not_what_its_suffix_says_is_refused(tmp_path, name):
    (tmp_path / name).write_text("state\n1\n2\n")
    with pytest.raises(FileError, match=f"{name} cannot be read as"):
        estimate(tmp_path / name)


@pytest.mark.parametrize("name", FRAMES)
def test_every_kind_of_frame_gives_the_same_model(name):
    assert_same(estimate(FRAMES[name](), **KEYWORDS), estimate(FRAME, **KEYWORDS))


@pytest.mark.parametrize("bad", [np.nan, None, "oops"])
def test_a_bad_value_in_a_frame_is_refused_by_row_and_column(bad):
    frame = FRAME.astype({"x": object})
    frame.loc[150, "x"] = bad
    with pytest.raises(DataError, match="row 151, column 'x'"):
        estimate(frame, **KEYWORDS)


def test_lists_become_numbered_columns(tmp_path):
    frame = pl.DataFrame({"state": [[0, 1], [2, 3]], "next_state": [[2, 3], [4, 5]]})
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_ndjson(tmp_path / "b.jsonl")
    assert outcomes(estimate([frame, tmp_path])) == {((0, 1), 0, (2, 3)): 3, ((2, 3), 0, (4, 5)): 3}
    with pytest.raises(DataError, match="row 2, column 'state' has 1 entries"):
        estimate(pl.DataFrame({"state": [[0, 1], [2]]}))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"state": 1, "reward": NaN}', "row 3, column 'reward' is empty or NaN"),
        ('{"state": 1, "reward": "x"}', "row 3, column 'reward' is 'x'"),
        ('{"state": 1}', "row 3, column 'reward' is empty"),
        ('{"state": 1, ', "row 3: .*one JSON object"),
    ],
)
def test_a_bad_json_line_is_refused_by_its_number(tmp_path, line, message):
    good = '{"state": 0, "reward": 1}\n'
    (tmp_path / "log.jsonl").write_text(f"{good}\n{line}\n{good}")
    with pytest.raises(DataError, match=message):
        estimate(tmp_path / "log.jsonl")


def test_an_episode_keeps_its_id_where_json_lines_change_their_types(tmp_path):
    rows = [{"episode": 7, "state": state, "note": state or "first"} for state in range(40)]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert list(outcomes(estimate(tmp_path / "log.jsonl"))) == [(s, 0, s + 1) for s in range(39)]


@pytest.mark.parametrize("name", ["log.parquet", "log.npz"])
def test_a_cut_binary_file_is_refused(tmp_path, name):
    pq.write_table(pa.table(FRAME), tmp_path / "log.parquet")
    np.savez(tmp_path / "log.npz", observations=np.zeros(99))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-40])
    with pytest.raises(FileError, match=name):
        estimate(tmp_path / name)


def test_a_d4rl_terminal_never_points_at_the_next_episode(tmp_path):
    observations = np.arange(6, dtype=np.float32)[:, None]
    arrays = {
        "observations": observations,
        "actions": np.zeros((6, 1), np.float32),
        "rewards": np.ones((6, 1)),
        "terminals": np.array([0, 1, 0, 0, 0, 0], np.float32)[:, None],
        "timeouts": np.array([0, 0, 0, 1, 0, 0], bool),
        "metadata/algorithm": np.array("SAC"),
    }
    np.savez(tmp_path / "old.npz", **arrays)
    np.savez(tmp_path / "new.npz", **arrays, next_observations=observations + 10)
    assert list(outcomes(estimate(tmp_path / "old.npz"))) == [
        (0, 0, 1),
        (1, 0, "<end>"),
        (2, 0, 3),
        (4, 0, 5),
    ]
    assert list(outcomes(estimate(tmp_path / "new.npz"))) == [(s, 0, s + 10) for s in range(6)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "data_format"),
    [("FrozenLake-v1", "hdf5"), ("Blackjack-v1", "arrow"), ("CartPole-v1", "parquet")],
)
def test_minari_data_sets_hold_the_steps_that_were_taken(tmp_path, monkeypatch, name, data_format):
    from minari import create_dataset_from_buffers
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = LogTransitions(gymnasium.make(name, max_episode_steps=9), tmp_path / "log")
    env.action_space.seed(0)
    episodes = []
    for seed in range(12):
        first, steps = env.reset(seed=seed)[0], []
        while not (steps and any(steps[-1][3:])):
            steps.append((action := env.action_space.sample(), *env.step(action)[:4]))
        actions, states, rewards, terminations, truncations = map(list, zip(*steps, strict=True))
        states = [first, *states]
        episodes.append(
            EpisodeBuffer(
                observations=tuple(np.array(states).T) if isinstance(first, tuple) else states,
                actions=actions,
                rewards=rewards,
                terminations=terminations,
                truncations=truncations,
            )
        )
    env.close()
    with warnings.catch_warnings(action="ignore"):
        dataset = create_dataset_from_buffers(
            "test/walk-v0", episodes, env.env, data_format=data_format
        )
    expected = estimate(tmp_path / "log", bins=4)
    assert_same(estimate(tmp_path / "test/walk-v0", bins=4), expected)
    assert_same(estimate(dataset, bins=4), expected)


def test_a_minari_folder_is_not_opened_by_running_its_environment(tmp_path):
    (tmp_path / "metadata.json").write_text('{"data_format": "hdf5", "env_spec": "{}"}')
    with pytest.raises(FileError, match="would run the environment"):
        estimate(tmp_path)


def test_arrays_keep_their_values_in_any_byte_order_and_need_one_length(tmp_path):
    np.savez(tmp_path / "a.npz", state=np.arange(3, dtype=">i4"), action=np.array([b"go"] * 3))
    assert list(outcomes(estimate(tmp_path / "a.npz"))) == [(0, "go", 1), (1, "go", 2)]
    with pytest.raises(DataError, match="'state' has 3 and 'reward' has 2"):
        estimate({"state": [0, 1, 2], "reward": [1, 1]})


def test_rows_as_dicts_may_hold_arrays_of_any_shape():
    rows = [{"state": np.eye(2) * scale, "reward": 1} for scale in (1, 2)]
    assert outcomes(estimate(rows)) == {((1, 0, 0, 1), 0, (2, 0, 0, 2)): 1}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["table.npz", "table.parquet", "table.csv.gz"])
def test_no_flipped_byte_in_a_table_gives_a_traceback(tmp_path, name):
    table = {"state": np.arange(60) % 3}
    np.savez(tmp_path / "table.npz", **table)
    (frame := pd.DataFrame(table)).to_parquet(tmp_path / "table.parquet", index=False)
    frame.to_csv(tmp_path / "table.csv.gz", index=False)
    whole, refused = (path := tmp_path / name).read_bytes(), 0
    for place in range(max(0, len(whole) - 100), len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x84]) + whole[place + 1 :])
        try:
            estimate(path)
        except RobomdpError:
            refused += 1
    assert refused
