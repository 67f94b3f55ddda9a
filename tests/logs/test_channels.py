"""Log format 2: channels, and how files with and without them mix."""

import json
import re
import shutil
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

import robomdp
from robomdp.logs.recorder import Recorder
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import standard_channels
from robomdp.robots.sensors.suite import SensorSuite
from tests.boards import rigid_servos
from tests.estimation.logs import HEADER, assert_same, cart

ROOT = Path(__file__).parents[2]
VERSION_1 = ROOT / "tests/stored/version_1"
VERSION_2 = ROOT / "tests/stored/version_2"


@pytest.fixture
def both_versions(tmp_path):
    """The stored 8 steps of version 1, to which a run with channels has added 40."""
    folder = shutil.copytree(VERSION_1 / "log", tmp_path / "log")
    config = {"extends": str(VERSION_2 / "config.toml"), "servo": rigid_servos()}  # as it had then
    robomdp.run(robot="mujoco", config=config, steps=40, seed=5, log=folder)
    return folder


def test_both_versions_are_estimated_and_checked_as_one_robot(both_versions):
    model = robomdp.estimate(both_versions)
    assert model.n_transitions == 48
    assert robomdp.check(both_versions).model.n_transitions == 48
    assert robomdp.estimate([VERSION_1 / "log", VERSION_2 / "log"]).n_transitions == 12
    assert_same(robomdp.estimate(VERSION_1 / "log").updated(both_versions), model)


def test_both_versions_are_exported_together(both_versions, tmp_path):
    result = robomdp.export(both_versions, "parquet", tmp_path / "out.parquet")
    table = pyarrow.parquet.read_table(result.out)
    assert (len(table), table["next.pose.x_m"].null_count) == (48, 0)
    assert list(robomdp.estimate(result.out).states) == list(robomdp.estimate(both_versions).states)


def test_both_versions_are_read_together(both_versions):
    table = robomdp.read_log(both_versions)
    assert (len(table), table["angles"].null_count, table["contacts"].null_count) == (48, 8, 0)
    assert len(table["robot"].unique()) == 1
    header = json.loads(table.schema.metadata[b"robomdp.header"])
    assert {"angles", "contacts"} <= {channel["name"] for channel in header["channels"]}


def test_a_stored_export_and_a_new_one_share_their_recipe(tmp_path):
    new = robomdp.export(VERSION_2 / "log", "csv", tmp_path / "new.csv").out
    exported = robomdp.estimate([VERSION_1 / "log.csv", new])
    logged = robomdp.estimate([VERSION_1 / "log", VERSION_2 / "log"])
    assert (list(exported.states), exported.n_transitions) == (list(logged.states), 12)


def test_channels_do_not_change_the_model(tmp_path):
    per_tick = {"log": {"channels": ["targets", "angles", "velocities", "tilt", "true_pose"]}}
    robomdp.run(robot="mujoco", steps=60, seed=0, log=tmp_path / "plain")
    robomdp.run(robot="mujoco", steps=60, seed=0, log=tmp_path / "full", config=per_tick)
    assert "true_pose" in robomdp.read_log(tmp_path / "full").column_names
    assert_same(robomdp.estimate(tmp_path / "full"), robomdp.estimate(tmp_path / "plain"))


@pytest.mark.slow
def test_estimate_does_not_hold_the_channels_in_memory(tmp_path):
    angles = np.ones((100, 100, 18), np.float32)
    with Recorder(tmp_path, HEADER) as recorder:
        for seed in range(80):
            recorder.record(replace(cart(episodes=10, seed=seed), channels={"angles": angles}))
            recorder.flush()
    robomdp.estimate(VERSION_1 / "log")  # so that imports are not measured
    tracemalloc.start()
    try:
        model = robomdp.estimate(tmp_path)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert model.n_transitions == 8000
    assert peak_bytes < 80 * angles.nbytes / 2


def test_the_reference_lists_every_channel_with_its_unit():
    config = robomdp.load_config()
    body = Body(config.body)
    channels = SensorSuite(config, body, offered=standard_channels(body).values()).channels
    page = (ROOT / "docs/reference/formats.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"^\| `(\w+)` \| ([^|]+) \|", page, re.MULTILINE))
    assert {(channel.name, channel.unit) for channel in channels.values()} <= listed
