import codecs
import csv
from dataclasses import replace
from pathlib import Path

import minari
import numpy as np
import pyarrow.parquet
import pytest
from scipy import sparse

import robomdp
from robomdp.errors import ConfigError, FileError, MismatchError
from robomdp.estimation.outcome_file import read_outcomes
from tests.estimation.logs import HEADER, MEANING, cart, transitions, write

LOG_FORMATS = ["parquet", "csv", "minari"]


def assert_same(ours, theirs):
    assert ours.states == theirs.states
    for name in ("N", "P", "ending"):
        assert np.allclose(getattr(ours, name).toarray(), getattr(theirs, name).toarray())
    assert np.allclose(ours.R, theirs.R)
    assert np.array_equal(ours.start, theirs.start)


def cells_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return [cell for row in csv.reader(file) for cell in row]


def eventful():
    """Interleaved episodes that use every action, and end in every way."""
    rows = cart()
    terminated = rows.truncated & (np.arange(400) % 20 == 9)
    rows = replace(rows, action=rows.action + (rows.step == 3), terminated=terminated)
    return rows[np.argsort(rows.step, kind="stable")][:-5]


@pytest.mark.slow
@pytest.mark.parametrize("to", LOG_FORMATS)
def test_an_exported_log_estimates_back_to_the_same_model(tmp_path, to):
    write(tmp_path / "log", eventful())
    write(tmp_path / "log", replace(cart(seed=1), reward_terms=None))
    done = robomdp.export(tmp_path / "log", to, tmp_path / f"out.{to}")
    assert done.transitions == 795
    assert_same(robomdp.estimate(done.out), robomdp.estimate(tmp_path / "log"))


@pytest.mark.slow
@pytest.mark.parametrize("to", LOG_FORMATS)
def test_continuous_actions_are_exported(tmp_path, to):
    rows = cart()
    meaning = MEANING.model_copy(update={"finite_actions": False, "action_names": ("f", "g")})
    pushes = np.column_stack([rows.action - 0.5, rows.step + 0.5])
    header = HEADER.model_copy(update={"meaning": meaning})
    write(tmp_path / "log", replace(rows, action=pushes), header)
    done = robomdp.export(tmp_path / "log", to, tmp_path / f"out.{to}")
    assert_same(robomdp.estimate(done.out, bins=3), robomdp.estimate(tmp_path / "log", bins=3))


@pytest.mark.parametrize("to", LOG_FORMATS)
def test_late_steps_odd_names_and_values_at_an_edge_survive(tmp_path, to):
    names = {"state_names": ("=x", "reward"), "action_names": ("@a", "+b", "-c")}
    grid = {"=x": [0.01], "reward": [0.5]}
    changes = {"meaning": MEANING.model_copy(update=names), "grid": grid, "summaries": {}}
    states = [[0.01, 0], [0.02, 1], [0.01, 1], [0.01, 0]] * 3  # as a float32, 0.01 is below 0.01
    late = np.arange(12) == 5
    rows = transitions(states, [0, 1, 2] * 4, np.arange(12), np.roll(states, -1, 0), late=late)
    write(tmp_path / "log", rows, HEADER.model_copy(update=changes))
    done = robomdp.export(tmp_path / "log", to, tmp_path / f"out.{to}")
    assert_same(robomdp.estimate(done.out), robomdp.estimate(tmp_path / "log"))


def test_an_export_of_a_learned_folder_leaves_out_what_its_log_does_and_says_so(tmp_path):
    path = write(tmp_path / "log", rows := eventful())
    path.with_name(f"{rows.episode[0]}.discarded").touch()
    done = robomdp.export(tmp_path, "csv", tmp_path / "out.csv")
    assert done.notes == ("Left out: steps of discarded episodes: 10.",)
    assert_same(robomdp.estimate(done.out), robomdp.estimate(tmp_path))
    assert_same(
        robomdp.estimate(done.out, bins={"v": 2}), robomdp.estimate(tmp_path, bins={"v": 2})
    )


def test_a_suffix_that_contradicts_the_format_is_refused(tmp_path):
    write(tmp_path / "log", cart())
    with pytest.raises(ConfigError, match=r"End it in \.csv"):
        robomdp.export(tmp_path / "log", "csv", tmp_path / "out.parquet")


def test_no_name_in_an_exported_log_is_a_formula(tmp_path):
    names = {"state_names": ("=x", "v"), "action_names": ("@a", "+b", "-c")}
    changes = {"meaning": MEANING.model_copy(update=names), "grid": {"=x": [0.0]}, "summaries": {}}
    write(tmp_path / "log", eventful(), HEADER.model_copy(update=changes))
    done = robomdp.export(tmp_path / "log", "csv", tmp_path / "out.csv")
    assert not [cell for cell in cells_of(done.out) if cell.startswith(("=", "@", "+", "-c"))]
    assert_same(robomdp.estimate(done.out), robomdp.estimate(tmp_path / "log"))


def test_parquet_holds_the_logged_numbers(tmp_path):
    write(tmp_path / "log", rows := cart())
    robomdp.export(tmp_path / "log", "parquet", tmp_path / "out.parquet")
    table = pyarrow.parquet.read_table(tmp_path / "out.parquet")
    assert table["next_v"].to_pylist() == rows.next_state[:, 1].tolist()
    assert table["episode"].to_pylist() == (np.arange(400) // 10).tolist()


def test_only_a_csv_file_with_special_characters_is_marked_as_utf_8_for_excel(tmp_path):
    write(tmp_path / "log", cart())
    robomdp.estimate(tmp_path / "log").save(tmp_path / "model")
    for name, is_marked in [("log", False), ("model", True)]:
        robomdp.export(tmp_path / name, "csv", out := tmp_path / f"{name}.csv")
        assert out.read_bytes().startswith(codecs.BOM_UTF8) == is_marked
        assert out.read_bytes().isascii() != is_marked


def test_minari_lists_and_loads_the_data_set_by_its_id(tmp_path, monkeypatch):
    write(tmp_path / "log", rows := cart(episodes=12)[:-3])
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "sets"))
    robomdp.export(tmp_path / "log", "minari", tmp_path / "sets/lab/cart-v0")
    with pytest.raises(ConfigError, match="'cart' is not a Minari id"):
        robomdp.export(tmp_path / "log", "minari", tmp_path / "sets/cart")
    assert list(minari.list_local_datasets()) == ["lab/cart-v0"]
    data = minari.load_dataset("lab/cart-v0")
    assert (data.total_episodes, data.total_steps, data.spec.version) == (12, 117, 0)
    last = data[11]
    assert np.array_equal(
        last.observations[:, :2], np.vstack([rows.state[110:], rows.next_state[-1:]])
    )
    assert last.truncations.tolist() == [False] * 6 + [True]
    assert data.observation_space.contains(last.observations[0])
    assert data.action_space.contains(last.actions[0])


@pytest.fixture(params=[0, 0.5], ids=["plain", "prior"])
def model(tmp_path, request):
    """It has an unknown state, and a transition that only sometimes terminates."""
    table = {
        "state": ["=1+1", "=1+1", "=1+1", "b", "b", "b"],
        "action": ["-go", "-go", "-go", "-go", "stay", "stay"],
        "reward": [1, 4, -2, -3, 0.5, 1],
        "next_state": ["b", "b", "@lost", "=1+1", "b", "=1+1"],
        "terminated": [0, 1, 0, 0, 0, 0],
    }
    (model := robomdp.estimate(table, prior=request.param)).save(tmp_path / "model.npz")
    return model


def test_a_model_as_csv_solves_to_the_same_values(tmp_path, model):
    out = robomdp.export(tmp_path / "model.npz", "csv", tmp_path / "model.csv").out
    assert not [cell for cell in cells_of(out) if cell.startswith(("=", "@", "-go"))]
    ours, theirs = robomdp.solve(model, 0.9), robomdp.solve(read_outcomes(out), 0.9)
    assert [*map(theirs.value, model.states)] == pytest.approx(ours.values, abs=1e-5)
    with Path(out).open(encoding="utf-8") as file:
        assert sum(int(row["count"]) for row in csv.DictReader(file)) == 6


def test_a_model_as_npz_needs_only_numpy_and_scipy(tmp_path, model):
    out = robomdp.export(tmp_path / "model.npz", "npz", tmp_path / "tables.npz").out
    P, tables = sparse.load_npz(out), np.load(out)
    ending = sparse.csr_array((tables["ending"], P.indices, P.indptr), P.shape)
    masks = {name: tables[name] for name in ("available", "terminal", "unknown")}
    again = robomdp.FiniteMDP(P, tables["R"], ending=ending, **masks)
    assert robomdp.solve(again, 0.9).values == pytest.approx(robomdp.solve(model, 0.9).values)
    assert (tables["states"].tolist(), tables["count"].sum()) == (model.states, 6)


def test_nothing_is_overwritten(tmp_path, model):
    before = (tmp_path / "model.npz").read_bytes()
    with pytest.raises(FileError, match="exists already"):
        robomdp.export(tmp_path / "model.npz", "npz", tmp_path / "model.npz")
    assert (tmp_path / "model.npz").read_bytes() == before


@pytest.mark.parametrize("to", LOG_FORMATS)
def test_a_damaged_log_leaves_no_export(tmp_path, to):
    write(tmp_path / "log", cart())
    data = bytearray((path := write(tmp_path / "log", cart())).read_bytes())
    data[-2000] ^= 1
    path.write_bytes(data)
    with pytest.raises(FileError, match="damaged"):
        robomdp.export(tmp_path / "log", to, tmp_path / f"out.{to}")
    assert [item.name for item in tmp_path.iterdir()] == ["log"]


def test_a_format_of_the_other_kind_is_refused(tmp_path, model):
    with pytest.raises(ConfigError, match="Choose from: csv, npz"):
        robomdp.export(tmp_path / "model.npz", "minari", tmp_path / "out")


def test_minari_exports_of_different_robots_are_pooled_only_on_request(tmp_path):
    for robot in ("cart", "sledge"):
        write(tmp_path / robot, cart(episodes=2), HEADER.model_copy(update={"robot": robot}))
        robomdp.export(tmp_path / robot, "minari", tmp_path / f"{robot}-v0")
    exports = [tmp_path / "cart-v0", tmp_path / "sledge-v0"]
    with pytest.raises(MismatchError, match="2 robots"):
        robomdp.estimate(exports)
    assert robomdp.estimate(exports, pool=True).n_transitions == 40
