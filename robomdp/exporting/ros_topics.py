"""Writing ROS 2 messages to an MCAP file, with the definition of each type."""

import re
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from mcap.writer import Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

_LITTLE_ENDIAN_CDR = b"\x00\x01\x00\x00"
_WORLD_FRAME = "world"
_TORSO_FRAME = "base_link"


class RosTopics:
    """A topic appears in the file with its first message."""

    def __init__(self, file: BinaryIO, metadata: dict[str, str]) -> None:
        self._writer = Writer(file)
        self._writer.start(profile="ros2", library="robomdp")
        self._writer.add_metadata("robomdp", metadata)
        self._store = get_typestore(Stores.ROS2_HUMBLE)
        self._fields: dict[str, list[str]] = {}
        self._schema_ids: dict[str, int] = {}
        self._channel_ids: dict[str, int] = {}

    def declare(self, topic: str, names: Sequence[str]) -> None:
        """Give a topic its own type, with a number for each name, so that plots show the names."""
        fields: dict[str, None] = {}
        for name in names:
            field = "_".join(re.findall("[a-z0-9]+", name.lower()))  # as ROS demands
            field = field if field[:1].isalpha() else f"entry_{field}".rstrip("_")
            while field in fields:
                field += "_2"
            fields[field] = None
        self._fields[topic] = list(fields)

    def signal_names(self, topic: str) -> list[str]:
        return [f"{topic}/{field}" for field in self._fields[topic]]

    def numbers(self, topic: str, time_ns: int, values: np.ndarray) -> None:
        if not len(values):
            return
        if topic not in self._channel_ids:
            type_name = "robomdp_msgs/msg/" + re.sub("[^A-Za-z0-9]", "", topic.title())
            definition = "".join(f"float64 {field}\n" for field in self._fields[topic])
            self._add_topic(topic, type_name, definition)
        self._add(topic, time_ns, _LITTLE_ENDIAN_CDR + values.astype("<f8").tobytes())

    def text(self, topic: str, time_ns: int, text: str) -> None:
        self._add_standard(topic, time_ns, self._make("std_msgs/msg/String", text))

    def joints(self, topic: str, time_ns: int, names: list[str], angles_rad: np.ndarray) -> None:
        header = self._header(time_ns, "")
        arrays = (angles_rad.astype(np.float64), np.zeros(0), np.zeros(0))
        message = self._make("sensor_msgs/msg/JointState", header, names, *arrays)
        self._add_standard(topic, time_ns, message)

    def pose(self, time_ns: int, pose: np.ndarray) -> None:
        """`pose` holds x, y and z in m, and roll, pitch and yaw in rad."""
        quaternion = Rotation.from_euler("xyz", pose[3:]).as_quat()
        transform = self._make(
            "geometry_msgs/msg/Transform",
            self._make("geometry_msgs/msg/Vector3", *pose[:3]),
            self._make("geometry_msgs/msg/Quaternion", *quaternion),
        )
        header = self._header(time_ns, _WORLD_FRAME)
        stamped = self._make("geometry_msgs/msg/TransformStamped", header, _TORSO_FRAME, transform)
        self._add_standard("/tf", time_ns, self._make("tf2_msgs/msg/TFMessage", [stamped]))

    def finish(self) -> None:
        self._writer.finish()

    def _make(self, type_name: str, *fields: Any) -> Any:
        return self._store.types[type_name](*fields)

    def _header(self, time_ns: int, frame: str) -> Any:
        stamp = self._make("builtin_interfaces/msg/Time", *divmod(time_ns, 10**9))
        return self._make("std_msgs/msg/Header", stamp, frame)

    def _add_standard(self, topic: str, time_ns: int, message: Any) -> None:
        type_name = message.__msgtype__
        if topic not in self._channel_ids:
            definition, _ = self._store.generate_msgdef(type_name, ros_version=2)
            self._add_topic(topic, type_name, definition)
        self._add(topic, time_ns, bytes(self._store.serialize_cdr(message, type_name)))

    def _add_topic(self, topic: str, type_name: str, definition: str) -> None:
        writer = self._writer
        if type_name not in self._schema_ids:
            schema_id = writer.register_schema(type_name, "ros2msg", definition.encode())
            self._schema_ids[type_name] = schema_id
        metadata = {"offered_qos_profiles": ""}  # MCAP's ros2 profile demands this key
        schema_id = self._schema_ids[type_name]
        self._channel_ids[topic] = writer.register_channel(topic, "cdr", schema_id, metadata)

    def _add(self, topic: str, time_ns: int, data: bytes) -> None:
        self._writer.add_message(self._channel_ids[topic], time_ns, data, time_ns)
