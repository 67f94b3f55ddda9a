"""ROS 2 bags: a folder with a metadata.yaml, or one SQLite file of it."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
from rosbags.interfaces import MessageDefinitionFormat
from rosbags.rosbag2 import Reader
from ruamel.yaml import YAML

from robomdp.logs.bags.bag import Bag, MessageBatch, Topic, in_batches
from robomdp.logs.bags.mcap_file import McapFile


class Ros2Bag(Bag):
    format_name = "a ROS 2 bag"
    repair = "If its recording was interrupted, run `ros2 bag reindex` on its folder."

    def _read_topics(self) -> dict[int, Topic]:
        self._files = self._open_files()
        if self._files:
            topics = [topic for file in self._files for topic in file.topics.values()]
            return dict(enumerate(dict.fromkeys(topics)))
        with Reader(self.path) as reader:
            return {
                item.id: Topic(
                    item.topic,
                    item.msgtype,
                    "cdr",
                    item.msgdef.data.encode(),
                    is_idl=item.msgdef.format == MessageDefinitionFormat.IDL,
                )
                for item in reader.connections
            }

    def _read_chunks(self, topic_ids: Collection[int]) -> Iterator[MessageBatch]:
        if self._files:
            yield from self._read_files(topic_ids)
            return
        with Reader(self.path) as reader:
            connections = [item for item in reader.connections if item.id in topic_ids]
            messages = reader.messages(connections)
            yield from in_batches((item.id, time_ns, data) for item, time_ns, data in messages)

    def _read_files(self, topic_ids: Collection[int]) -> Iterator[MessageBatch]:
        """Each file numbers its topics in its own way."""
        wanted = {self.topics[number]: number for number in topic_ids}
        for file in self._files:
            in_bag = {own: wanted[topic] for own, topic in file.topics.items() if topic in wanted}
            for batch in file.batches(in_bag):
                numbers = np.full(len(batch.topic_ids), -1)
                for own, number in in_bag.items():
                    numbers[batch.topic_ids == own] = number
                yield batch._replace(topic_ids=numbers)

    def _open_files(self) -> list[Bag]:
        """The folder's files, unless ROS has compressed them or their messages.

        Given the folder, `rosbags` skips a topic whose QoS is written differently in the metadata.
        """
        if not self.path.is_dir():
            return []
        metadata = YAML(typ="safe").load(self.path / "metadata.yaml")["rosbag2_bagfile_information"]
        if str(metadata.get("compression_mode")).lower() in ("file", "message"):
            return []
        paths = [self.path / Path(name).name for name in metadata["relative_file_paths"]]
        return [McapFile(path) if path.suffix == ".mcap" else Ros2Bag(path) for path in paths]
