import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import robomdp
from robomdp.errors import ConfigError, FileError, MismatchError
from tests.estimation.logs import HEADER, MEANING, cart, write
from tests.reading import read_log as read_transitions


def metadata(table, key):
    return json.loads(table.schema.metadata[f"robomdp.{key}".encode()])


def with_load(rows, ticks=4):
    load = np.arange(len(rows) * ticks * 2, dtype=np.float32).reshape(-1, ticks, 2)
    return replace(rows, channels={"load": load})


def test_the_table_holds_every_logged_value_and_the_header(tmp_path):
    rows = with_load(cart(episodes=3))
    file = write(tmp_path / "log", rows)
    for path in (
        tmp_path / "log",
        str(file),
        tmp_path,
        [file],
    ):  # `tmp_path` is as `learn` leaves it
        table = robomdp.read_log(path)
        for name, column in rows.columns().items():
            np.testing.assert_equal(np.array(table[name].to_pylist()), column)
        assert metadata(table, "header") == json.loads(HEADER.model_dump_json())
        assert metadata(table, "left_out") == {}
    assert table.to_pandas()["reward"].tolist() == rows.reward.tolist()


def test_discarded_episodes_are_left_out_even_if_that_leaves_nothing(tmp_path):
    rows = cart(episodes=2)
    write(tmp_path, rows)
    (tmp_path / f"{rows.episode[0]}.discarded").touch()
    table = robomdp.read_log(tmp_path)
    assert table["episode"].to_pylist() == rows.episode[10:].tolist()
    assert metadata(table, "left_out") == {"steps of discarded episodes": 10}
    (tmp_path / f"{rows.episode[-1]}.discarded").touch()
    assert robomdp.read_log(tmp_path).shape == (0, table.num_columns)


def test_a_cut_file_gives_a_warning_and_the_rows_that_are_whole(tmp_path):
    write(tmp_path, cart(episodes=2))
    cut = write(tmp_path, cart(episodes=3))
    cut.write_bytes(cut.read_bytes()[:-100])
    with pytest.warns(UserWarning, match=f"Cut short.*{cut.name}"):
        table = robomdp.read_log(tmp_path)
    assert len(table) == 20
    assert metadata(table, "left_out")["bytes that a stopped writer left unfinished"] > 0


def test_a_changed_value_is_refused_even_in_a_channel_that_is_not_read(tmp_path):
    rows = with_load(cart(episodes=3))
    file = write(tmp_path, rows)
    data = bytearray(file.read_bytes())
    data[data.index(rows.channels["load"].tobytes()) + 50] ^= 1
    file.write_bytes(data)
    with pytest.raises(FileError, match="fails its checksum"):
        robomdp.read_log(tmp_path, channels=[])


def test_a_copy_is_read_once_but_a_repeated_run_is_kept(tmp_path):
    for _ in range(2):
        robomdp.run("tripod", robot="mujoco", steps=3, seed=0, log=tmp_path)
    shutil.copy(next(tmp_path.glob("*.arrows")), tmp_path / "copy.arrows")
    table = robomdp.read_log(tmp_path)
    assert (len(table), len(table["episode"].unique())) == (6, 2)
    assert metadata(table, "left_out") == {"episodes that were counted already": 1}


def test_rows_name_their_policy_and_their_robot_as_estimate_does(tmp_path):
    write(tmp_path, cart(episodes=1), HEADER.model_copy(update={"policy": "push"}))
    write(tmp_path, cart(episodes=2), HEADER.model_copy(update={"robot": "sledge"}))
    table = robomdp.read_log(tmp_path)
    assert table["policy"].to_pylist() == ["push"] * 10 + ["unknown"] * 20
    assert robomdp.estimate(tmp_path, robot=table["robot"][0].as_py()).n_transitions == 10
    assert robomdp.estimate(tmp_path, robot=table["robot"][-1].as_py()).n_transitions == 20


def test_a_channel_may_be_missing_from_a_file_or_have_another_number_of_ticks(tmp_path):
    write(tmp_path, cart(episodes=1))
    write(tmp_path, with_load(cart(episodes=1), ticks=4))
    write(tmp_path, with_load(cart(episodes=1), ticks=2))
    load = robomdp.read_log(tmp_path)["load"].to_pylist()
    assert [ticks and len(ticks) for ticks in load] == [None] * 10 + [4] * 10 + [2] * 10


def test_channels_can_be_chosen_by_name(tmp_path):
    write(tmp_path, with_load(cart(episodes=1)))
    assert robomdp.read_log(tmp_path, channels="load").column_names[-1] == "load"
    assert "load" not in robomdp.read_log(tmp_path, channels=[]).column_names
    with pytest.raises(ConfigError, match="Did you mean 'load'"):
        robomdp.read_log(tmp_path, channels=["lod"])


def test_files_that_do_not_fit_together_are_refused(tmp_path):
    rows = cart(episodes=1)
    write(tmp_path / "a", with_load(rows))
    slower = MEANING.model_copy(update={"period_s": 0.5})
    write(tmp_path / "b", cart(), HEADER.model_copy(update={"meaning": slower}))
    with pytest.raises(MismatchError, match=r"seconds per step \(0.2 against 0.5\). Read them"):
        robomdp.read_log([tmp_path / "a", tmp_path / "b"])
    write(tmp_path / "a", replace(cart(episodes=1), channels={"load": rows.state}))
    with pytest.raises(MismatchError, match="load.*name the channels"):
        robomdp.read_log(tmp_path / "a")
    assert len(robomdp.read_log(tmp_path / "a", channels=[])) == 20


@pytest.mark.parametrize("path", [None, [], 3])
def test_what_is_not_a_path_is_refused(path):
    with pytest.raises(ConfigError, match="Give its path"):
        robomdp.read_log(path)


def test_a_robots_log_gives_the_rows_of_the_batch_reader(tmp_path):
    robomdp.run(robot="mujoco", steps=12, seed=1, log=tmp_path)
    table = robomdp.read_log(tmp_path)
    for name, column in read_transitions(tmp_path).columns().items():
        np.testing.assert_equal(np.array(table[name].to_pylist()), column)
