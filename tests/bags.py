"""Bags for tests, written by the libraries of the formats' makers."""

import numpy as np
from mcap.writer import Writer as McapWriter
from rosbags.rosbag1 import Writer as Ros1Writer
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin
from rosbags.rosbag2 import Writer as Ros2Writer
from rosbags.typesys import Stores, get_typestore

EPOCH_NS = 1_700_000_000 * 10**9
MS = 10**6
KINDS = ("ros1", "ros1 lz4", "ros1 bz2", "sqlite", "sqlite zstd", "ros2 mcap", "mcap", "mcap ros1")
STORES = {1: get_typestore(Stores.ROS1_NOETIC), 2: get_typestore(Stores.ROS2_HUMBLE)}


class Bag:
    """Collects messages, and writes them in the order of their receipt. Times are in ms."""

    def __init__(self, kind="mcap"):
        self.kind = kind
        self.version = 1 if "ros1" in kind else 2
        self.store = STORES[self.version]
        self.messages = []

    def make(self, type_name, *fields):
        return self.store.types[type_name.replace("/", "/msg/")](*fields)

    def header(self, time_ms):
        stamp_ns = 0 if time_ms is None else EPOCH_NS + round(time_ms * MS)
        stamp = self.make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9))
        return self.make("std_msgs/Header", *[0] * (self.version == 1), stamp, "base")

    def add(self, topic, time_ms, message):
        self.messages.append((EPOCH_NS + round(time_ms * MS), topic, message))

    def number(self, topic, time_ms, value, type_name="Float64"):
        self.add(topic, time_ms, self.make(f"std_msgs/{type_name}", value))

    def array(self, topic, time_ms, values):
        layout = self.make("std_msgs/MultiArrayLayout", [], 0)
        values = np.array(values, float)
        self.add(topic, time_ms, self.make("std_msgs/Float64MultiArray", layout, values))

    def joints(self, topic, time_ms, positions, delay_ms=0):
        """With a delay of None, the stamp is left at zero."""
        values = np.array(list(positions.values()), float)
        header = self.header(None if delay_ms is None else time_ms)
        fields = (header, list(positions), values, -values, np.zeros(0))
        self.add(topic, time_ms + (delay_ms or 0), self.make("sensor_msgs/JointState", *fields))

    def write(self, stem, **options):
        messages = sorted(self.messages, key=lambda item: item[0])
        types = {topic: message.__msgtype__ for _, topic, message in messages}
        serialize = self.store.serialize_ros1 if self.version == 1 else self.store.serialize_cdr
        encoded = [
            (topic, time, bytes(serialize(item, types[topic]))) for time, topic, item in messages
        ]
        if self.kind.startswith("mcap"):
            return self._write_mcap(stem.with_suffix(".mcap"), types, encoded, options)
        if self.version == 1:
            path = stem.with_suffix(".bag")
            writer = Ros1Writer(path)
            writer.chunk_threshold = 5000
            if " " in self.kind:
                writer.set_compression(Ros1Writer.CompressionFormat[self.kind[5:].upper()])
        else:
            path = stem
            plugin = StoragePlugin.MCAP if "mcap" in self.kind else StoragePlugin.SQLITE3
            writer = Ros2Writer(path, version=9, storage_plugin=plugin)
            if "zstd" in self.kind:
                writer.set_compression(CompressionMode.FILE, CompressionFormat.ZSTD)
        with writer:
            connections = {
                topic: writer.add_connection(topic, name, typestore=self.store)
                for topic, name in types.items()
            }
            for topic, time_ns, data in encoded:
                writer.write(connections[topic], time_ns, data)
        return path

    def _write_mcap(self, path, types, encoded, options):
        with path.open("wb") as file:
            writer = McapWriter(file, chunk_size=5000, **options)
            writer.start(profile=f"ros{self.version}")
            channels = {}
            for topic, name in types.items():
                definition, _ = self.store.generate_msgdef(name, ros_version=self.version)
                name = name.replace("/msg/", "/") if self.version == 1 else name
                schema = writer.register_schema(name, f"ros{self.version}msg", definition.encode())
                encoding = "ros1" if self.version == 1 else "cdr"
                channels[topic] = writer.register_channel(topic, encoding, schema)
            for topic, time_ns, data in encoded:
                writer.add_message(channels[topic], time_ns, data, time_ns)
            writer.finish()
        return path


def steps_of(source, **keywords):
    """Each transition as `estimate` reads it: (state, action, next state), as tuples of values."""
    from robomdp.estimation.data import prepare_data

    dataset = prepare_data(source, keywords).dataset
    steps = []
    for rows in dataset.read():
        parts = [
            [tuple(column[row].item() for column in part.values()) for row in range(len(rows))]
            for part in (rows.state, rows.action, rows.next_state)
        ]
        steps += zip(*parts, strict=True)
    return steps
