import re

import pytest

from robomdp.config import bundled_names, load_config
from robomdp.errors import ConfigError, FileError
from robomdp.task.task import Task


@pytest.mark.parametrize("name", bundled_names())
def test_every_bundled_config_makes_a_task(name):
    assert Task(load_config(name)).meaning.action_names


def test_a_file_overrides_keys_and_replaces_inner_tables(tmp_path):
    (tmp_path / "base.toml").write_text("[servo]\nlag_s = 0.1\n[grid.edges]\nfeet_down = [3.5]")
    (tmp_path / "mine.toml").write_text('extends = "base.toml"\n[servo]\nmax_torque_nm = 1')
    config = load_config(tmp_path / "mine.toml")
    assert (config.servo.lag_s, config.servo.max_torque_nm) == (0.1, 1)
    assert config.servo.max_speed_rad_s == load_config().servo.max_speed_rad_s
    assert config.grid.edges == {"feet_down": [3.5]}


def test_paths_are_relative_to_the_file_that_holds_them(tmp_path):
    (tmp_path / "mine.toml").write_text('[features]\nf = "code.py:f"')
    assert load_config(tmp_path / "mine.toml").features == {"f": f"{tmp_path / 'code.py'}:f"}


def test_a_file_from_windows_reads_the_same(tmp_path):
    (tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbf[servo]\r\nlag_s = 0.1\r\n")
    assert load_config(tmp_path / "mine.toml") == load_config({"servo": {"lag_s": 0.1}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[servo]\nlag = 1", "in servo: Unknown key 'lag'. Did you mean 'lag_s'?"),
        ("[rewards]\nforward = 1", "Did you mean 'reward'?"),
        ("[servo]\nlag_s = -1", "servo.lag_s is -1"),
        ("[servo]\nlag_s = nan", "finite"),
        ("[servo]\nlag_s = true", "servo.lag_s is True"),
        ("[episode]\ndiscount = 1.0", "less than 1"),
        ("[episode]\nmax_steps = 0", "episode.max_steps is 0"),
        ('[sensing]\ncontacts = "guessed"', "'estimated', 'load' or 'absent'"),
        ('[simulation]\ndisabled_legs = ["left_frnt"]', "Did you mean 'left_front'?"),
        ("[grid.edges]\na_swing = [1, 0]", "does not ascend"),
        ("[grid.edges]\na_swng = [0]", "Did you mean 'a_swing'?"),
        ("[actions.positions]\nfar = { forward_m = 3 }", "short of actions.positions.far"),
        ('[actions.groups]\na = ["left_rear"]\nb = ["left_rear"]', "twice"),
        ('[sensing]\norientation = "absent"', "set reward.tilt = 0"),
        ('[body]\nurdf = "none.urdf"', "none.urdf"),
        ('extends = "hexpod"', "Did you mean 'hexapod'?"),
        ('extends = "mine.toml"', "extending itself"),
        ("[servo\n", "line 1"),
        ("discount = 0.9", "Put it under [episode]"),
        ('[episode]\nmax_steps = "none"', 'or "unlimited"'),
        ('[simulation]\ndisabled_legs = "left_front"', "Write a list"),
        ("[simulation]\nfriction = [1]", "simulation.friction is [1], which is too short"),
        ('extends = "mine"', "Did you mean 'mine.toml'?"),
        ('extends = "other.toml"', "There is no config file"),
    ],
)
def test_a_bad_config_names_its_error(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(ConfigError, match=re.escape(message)):
        Task(load_config(tmp_path / "mine.toml"))


def test_a_urdf_in_place_of_a_config_points_to_init():
    with pytest.raises(ConfigError, match="robomdp init"):
        load_config(load_config().body.urdf)


def test_a_newer_config_says_so(tmp_path):
    (tmp_path / "mine.toml").write_text("version = 99")
    with pytest.raises(FileError, match="Upgrade"):
        load_config(tmp_path / "mine.toml")


LEFT, RIGHT = (
    [f"{side}_{leg}" for leg in ("front", "middle", "rear")] for side in ("left", "right")
)


def test_new_groups_take_over_the_bins_of_those_that_they_replace():
    config = load_config({"actions": {"groups": {"left": LEFT, "right": RIGHT}}})
    default = load_config().grid.edges
    renamed = {re.sub("^b_", "right_", re.sub("^a_", "left_", k)): v for k, v in default.items()}
    assert config.grid.edges == renamed
    assert Task(config).meaning.action_names[0] == "left:front_down right:front_down"


@pytest.mark.parametrize(
    ("changes", "removed"),
    [
        ({"actions": {"groups": {"a": LEFT}}}, {"b_swing", "b_lift", "b_swing_speed"}),
        ({"actions": {"groups": {"a": LEFT, "b": RIGHT[:1], "c": RIGHT[1:]}}}, set()),
        ({"sensing": {"velocities": "absent"}}, {"a_swing_speed", "b_swing_speed"}),
        ({"sensing": {"contacts": "absent"}, "reward": {"few_feet": 0}}, {"feet_down"}),
    ],
)
def test_an_inherited_grid_loses_only_what_cannot_be_computed(changes, removed):
    kept = [name for name in load_config().grid.edges if name not in removed]
    assert list(Task(load_config(changes)).config.grid.edges) == kept


def test_a_grid_that_the_config_gives_itself_is_never_adapted():
    changes = {"actions": {"groups": {"left": LEFT}}, "grid": {"edges": {"a_swing": [0]}}}
    with pytest.raises(ConfigError, match="Unknown feature 'a_swing'"):
        Task(load_config(changes))


def test_a_limit_that_was_switched_off_with_a_huge_number_still_loads():
    limits = {"hardware": {"max_distance_m": 1e99}, "servo": {"max_torque_nm": 1e99}}
    assert load_config({"extends": "servo2040"} | limits).hardware.max_distance_m == 1e99
