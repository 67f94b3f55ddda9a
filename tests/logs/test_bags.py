"""Bags of every kind give the numbers that their libraries wrote, or a clear error."""

import json
import sqlite3
import struct
import sys
from contextlib import closing, suppress

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, type_pb2
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.writer import CompressionType, IndexType, Writer
from mcap_ros2.writer import Writer as Ros2McapWriter
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import robomdp
from robomdp.errors import ConfigError, DataError, FileError, RobomdpError
from robomdp.logs.bags import bag as bag_module
from robomdp.logs.bags.bag import Topic, in_batches
from robomdp.logs.bags.ros_decoder import RosDecoder
from robomdp.logs.signals import spool
from tests.bags import KINDS, MS, Bag, steps_of

NAMES = {"state": "/joint_states/position", "action": "/cmd/data", "period": 0.05}
# The joints are sent every 10 ms and the command every 50 ms. Each value tells its own time.
EXPECTED = [((t, 1000 + t), (t + 3,), (t + 50, 1050 + t)) for t in range(0, 950, 50)]


def arm(kind="mcap"):
    bag = Bag(kind)
    random = np.random.default_rng(0)
    for time_ms in range(0, 1000, 10):
        positions = {"hip": time_ms, "knee_joint": 1000 + time_ms}
        bag.joints(
            "/joint_states", time_ms, {n: positions[n] for n in random.permutation(list(positions))}
        )
    for time_ms in range(3, 1000, 50):
        bag.number("/cmd", time_ms, time_ms)
        bag.number("/mode", time_ms, "walk" if time_ms < 500 else "rest", "String")
    return bag


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_bag_gives_the_same_steps_whatever_the_order_of_joints(tmp_path, kind):
    assert steps_of(arm(kind).write(tmp_path / "run"), **NAMES) == EXPECTED


@pytest.mark.parametrize(
    "options",
    [
        {"use_chunking": False},
        {"compression": CompressionType.LZ4},
        {"compression": CompressionType.NONE, "index_types": IndexType.NONE},
        {"repeat_channels": False, "repeat_schemas": False, "use_statistics": False},
        {"repeat_schemas": False},
    ],
)
def test_the_optional_parts_of_mcap_may_be_absent(tmp_path, options):
    assert steps_of(arm().write(tmp_path / "run", **options), **NAMES) == EXPECTED


@pytest.mark.parametrize("kind", ["ros1", "sqlite", "ros2 mcap"])
def test_small_batches_and_signals_on_disk_change_nothing(tmp_path, monkeypatch, kind):
    path = arm(kind).write(tmp_path / "run")
    monkeypatch.setattr(bag_module, "BATCH_BYTES", 700)
    monkeypatch.setattr(spool, "BLOCK", 7)
    assert steps_of(path, **NAMES) == EXPECTED


def test_an_old_sqlite_file_without_definitions_has_the_standard_types(tmp_path):
    file = next(arm("sqlite").write(tmp_path / "run").glob("*.db3"))
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("DELETE FROM message_definitions")
        database.execute("UPDATE topics SET type = 'my_msgs/msg/Mode' WHERE name = '/mode'")
        database.execute("UPDATE schema SET schema_version = 3")
    assert steps_of(file, **NAMES) == EXPECTED
    with pytest.raises(DataError, match="does not define its type my_msgs/msg/Mode"):
        robomdp.estimate(file, state="/mode/data")


def test_the_metadata_may_differ_from_the_files_in_their_quality_of_service(tmp_path):
    folder = arm("sqlite").write(tmp_path / "run")
    metadata = folder / "metadata.yaml"
    never = "{sec: 0, nsec: 0}"
    profile = (
        f"[{{history: 1, depth: 9, reliability: 1, durability: 2, deadline: {never}, "
        f"lifespan: {never}, liveliness: 1, liveliness_lease_duration: {never}, "
        "avoid_ros_namespace_conventions: false}]"
    )
    assert "profiles: []" in metadata.read_text()
    metadata.write_text(metadata.read_text().replace("profiles: []", f"profiles: {profile}"))
    assert steps_of(folder, **NAMES) == EXPECTED


def test_a_type_of_ones_own_is_read_by_the_definition_in_the_file(tmp_path):
    path = tmp_path / "own.mcap"
    with Ros2McapWriter(str(path)) as writer:
        schema = writer.register_msgdef("lab/msg/Cart", "bool on\nfloat32[2] gains\nint16 cell")
        for step in range(5):
            message = {"on": True, "gains": [0.5, step], "cell": -step}
            writer.write_message("/cart", schema, message, log_time=step * 100 * MS)
    steps = steps_of(path, state="/cart/cell", action="/cart/gains")
    assert steps == [((-step,), (0.5, step), (-step - 1,)) for step in range(4)]


def test_a_definition_may_be_in_idl(tmp_path):
    definition = (
        f"{'=' * 80}\nIDL: lab/msg/Cart\n"
        '#include "lab/msg/Wheel.idl"\n'
        "module lab { module msg { struct Cart { boolean on; lab::msg::Wheel wheel; }; }; };\n"
        f"{'=' * 80}\nIDL: lab/msg/Wheel\n"
        "module lab { module msg { struct Wheel { double angle; }; }; };\n"
    )
    path = tmp_path / "idl.mcap"
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start("ros2")
        schema = writer.register_schema("lab/msg/Cart", "ros2idl", definition.encode())
        channel = writer.register_channel("/cart", "cdr", schema)
        for step in range(3):
            writer.add_message(channel, step * MS, b"\0\1\0\0" + struct.pack("<?7xd", 1, step), 0)
        writer.finish()
    assert steps_of(path, state="/cart/wheel") == [((0,), (), (1,)), ((1,), (), (2,))]


MIXED = """
uint8 flag
float64[] values
string label
Part[] parts
int16[3] fixed
Nothing nothing
string[] notes
int64 last
================================================================================
MSG: lab/Part
string note
float32 size
uint8[] tail
================================================================================
MSG: lab/Nothing
uint8 ONLY_A_CONSTANT=1
"""
PARTS = st.tuples(st.text("ab", max_size=5), st.integers(0, 99), st.binary(max_size=3))
CONTENTS = st.tuples(
    st.lists(st.floats(allow_nan=False), max_size=3),
    st.text("xyé", max_size=9),
    st.lists(PARTS, max_size=3),
    st.booleans(),
)
MIXED_STORE = get_typestore(Stores.EMPTY)
MIXED_STORE.register(get_types_from_msg(MIXED, "lab/msg/Mixed"))


@settings(max_examples=40)
@given(st.lists(CONTENTS, min_size=1, max_size=6), st.sampled_from(["ros1", "cdr"]))
def test_messages_of_any_layout_are_decoded_as_rosbags_encoded_them(contents, encoding):
    types = MIXED_STORE.types
    messages = []
    expected = {}
    for row, (values, label, parts, is_little) in enumerate(contents):
        members = [types["lab/msg/Part"](a, b, np.frombuffer(c, np.uint8)) for a, b, c in parts]
        nothing = types["lab/msg/Nothing"]()
        fixed = np.array([1, -2, row], np.int16)
        message = types["lab/msg/Mixed"](
            7, np.array(values), label, members, fixed, nothing, [label], -row
        )
        if encoding == "cdr":
            data = MIXED_STORE.serialize_cdr(message, "lab/msg/Mixed", little_endian=is_little)
        else:
            data = MIXED_STORE.serialize_ros1(message, "lab/msg/Mixed")
        messages.append((0, row, bytes(data)))
        cells = {"/flag": 7, "/label": label, "/notes[0]": label, "/last": -row}
        cells |= {f"/values[{index}]": value for index, value in enumerate(values)}
        cells |= {f"/fixed[{index}]": value for index, value in enumerate(fixed)}
        for index, (note, size, tail) in enumerate(parts):
            cells |= {f"/parts[{index}]/note": note, f"/parts[{index}]/size": size}
            cells |= {f"/parts[{index}]/tail[{at}]": value for at, value in enumerate(tail)}
        expected |= {(name, row): value for name, value in cells.items()}
    decoder = RosDecoder(Topic("/t", "lab/msg/Mixed", encoding, MIXED.encode()))
    fields = decoder.decode(next(in_batches(messages)), lambda name: True)
    assert expected == {
        (name, row): texts[value] if texts else value
        for name, (rows, values, texts) in fields.items()
        for row, value in zip(rows, values, strict=True)
    }


def test_transforms_go_by_their_frames(tmp_path):
    bag = Bag()
    for step in range(8):
        rotation = bag.make("geometry_msgs/Quaternion", 0, 0, 0, 1)
        translation = bag.make("geometry_msgs/Vector3", step, 0, 0)
        transform = bag.make("geometry_msgs/Transform", translation, rotation)
        frame = ("base", "camera")[step % 2]
        stamped = bag.make("geometry_msgs/TransformStamped", bag.header(0), frame, transform)
        bag.add("/tf", 10 * step, bag.make("tf2_msgs/TFMessage", [stamped]))
    steps = steps_of(
        bag.write(tmp_path / "tf"), state="/tf/transforms/camera/transform/translation/x"
    )
    assert steps == [((x,), (), (x + 2,)) for x in (1, 3, 5)]


def test_json_and_protobuf_messages_are_read(tmp_path):
    files = descriptor_pb2.FileDescriptorSet()
    for file in (*type_pb2.DESCRIPTOR.dependencies, type_pb2.DESCRIPTOR):
        file.CopyToProto(files.file.add())
    path = tmp_path / "mixed.mcap"
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start()
        schema = writer.register_schema(
            "google.protobuf.Field", "protobuf", files.SerializeToString()
        )
        commands = writer.register_channel("/cmd", "protobuf", schema)
        states = writer.register_channel("/arm", "json", 0)
        other = writer.register_channel("/map", "flatbuffer", 0)
        for step in range(4):
            joints = [{"name": "hip", "position": step}, {"name": "knee", "position": -step}]
            state = json.dumps({"joints": joints[:: (-1) ** step]}).encode()
            writer.add_message(states, step * MS, state, 0)
            writer.add_message(
                commands, step * MS, type_pb2.Field(number=step).SerializeToString(), 0
            )
            writer.add_message(other, step * MS, b"?", 0)
        writer.finish()
    steps = steps_of(path, state="/arm/joints/position", action="/cmd/number")
    assert steps == [((step, -step), (step,), (step + 1, -step - 1)) for step in range(3)]
    with pytest.raises(ConfigError, match="/map of .* cannot be read: it is in 'flatbuffer'"):
        robomdp.estimate(path)


def test_text_fields_are_labels(tmp_path):
    model = robomdp.estimate(arm().write(tmp_path / "run"), state="/mode/data")
    assert list(model.states) == ["walk", "rest"] or list(model.states) == ["rest", "walk"]
    assert model.n_transitions == 19


@pytest.mark.parametrize(
    ("kind", "remedy"),
    [("ros1", "rosbag reindex"), ("mcap", "mcap recover"), ("sqlite", "ros2 bag reindex")],
)
@pytest.mark.parametrize("share", [0, 0.001, 0.6])
def test_a_file_that_is_cut_short_is_refused_with_its_remedy(tmp_path, kind, remedy, share):
    path = arm(kind).write(tmp_path / "run")
    file = next(path.glob("*.db3")) if path.is_dir() else path
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(FileError, match=f"run.* is damaged, cut short.*{remedy}"):
        robomdp.estimate(path, **NAMES)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["ros1", "mcap"])
def test_damage_anywhere_gives_no_traceback_and_in_mcap_no_wrong_number(tmp_path, kind):
    path = arm(kind).write(tmp_path / "run")
    whole = path.read_bytes()
    random = np.random.default_rng(1)
    refused = 60
    for position in random.integers(len(whole), size=refused):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0xFF]) + whole[position + 1 :])
        with suppress(RobomdpError):
            steps = steps_of(path, **NAMES)
            refused -= 1
            assert kind == "ros1" or steps == EXPECTED  # a ROS 1 bag has no checksum
    assert refused > 5


@pytest.mark.parametrize("kind", ["ros1", "mcap"])
def test_a_huge_chunk_is_refused_before_it_is_unpacked(tmp_path, monkeypatch, kind):
    path = arm(kind).write(tmp_path / "run")
    monkeypatch.setattr(bag_module, "MAX_CHUNK_BYTES", 4000)
    with pytest.raises(FileError, match="has a chunk of .* bytes, and the limit is 4,000"):
        robomdp.estimate(path, **NAMES)


def test_a_missing_library_gets_its_install_command(tmp_path, monkeypatch):
    path = arm().write(tmp_path / "run")
    monkeypatch.setitem(sys.modules, "rosbags", None)
    with pytest.raises(FileError, match=r"pip install 'robomdp\[ros\]'"):
        robomdp.estimate(path, **NAMES)


@pytest.mark.parametrize("kind", ["mcap", "sqlite"])
def test_a_folder_of_bags_is_read_and_a_copy_or_an_update_counts_once(tmp_path, kind):
    first = arm(kind).write(tmp_path / "a")
    arm(kind).write(tmp_path / "b")
    if first.is_dir():
        (tmp_path / "b" / "metadata.yaml").write_bytes((first / "metadata.yaml").read_bytes())
    model = robomdp.estimate(tmp_path, bins=3, **NAMES)
    assert model.n_transitions == len(EXPECTED)
    assert model.updated(first).n_transitions == len(EXPECTED)


@pytest.mark.parametrize("kind", KINDS)
def test_a_bag_given_as_a_log_gets_the_command_that_converts_it(tmp_path, kind):
    bag = Bag(kind)
    bag.number("/x", 0, 1)
    with pytest.raises(FileError, match=r"is a bag.*`robomdp import`"):
        robomdp.read_log(bag.write(tmp_path / "run"))
