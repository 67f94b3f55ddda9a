"""The fields of a bag's topics as signals."""

import pkgutil
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from robomdp.errors import DataError, FileError, RobomdpError, short_list
from robomdp.logs.bags.bag import Bag, Field, MessageBatch, Topic
from robomdp.logs.importers.registry import find_importer
from robomdp.logs.signals.names import Selection
from robomdp.logs.signals.recording import Preview, Recording
from robomdp.logs.signals.signal import Signal, SignalCollector

_PREVIEW_BATCHES = 8
_STAMPS = (  # the fields of seconds and nanoseconds: in ROS, and in Foxglove's JSON and Protobuf
    ("/header/stamp/sec", "/header/stamp/nanosec"),
    ("/stamp/sec", "/stamp/nanosec"),
    ("/timestamp/sec", "/timestamp/nsec"),
    ("/timestamp/seconds", "/timestamp/nanos"),
)
_STAMP_FIELDS = {name for pair in _STAMPS for name in pair}
_IN_HEADER = re.compile(r"/header/(stamp/\w+|seq|frame_id)$")


class BagRecording(Recording):
    def __init__(self, path: Path) -> None:
        self.source = str(path)
        try:
            import mcap  # noqa: F401
            import rosbags  # noqa: F401
        except ImportError as error:
            raise FileError(
                f"To read {path}, install the libraries for bags: pip install 'robomdp[ros]'"
            ) from error
        self._bag: Bag = pkgutil.resolve_name(find_importer(path).opener)(path)

    def read(self, selection: Selection) -> list[Signal]:
        readers = self._readers(selection.may_be_in, selection.__contains__)
        for batch in self._bag.batches(_ids(readers)) if readers else ():
            for reader in readers:
                reader.add(batch)
        return [signal for reader in readers for signal in reader.collector.signals()]

    def preview(self) -> Preview:
        readers = self._readers(lambda topic: True, lambda name: True)
        batches = self._bag.batches(_ids(readers))
        remarks = []
        for batch in islice(batches, _PREVIEW_BATCHES):
            for reader in list(readers):
                try:
                    reader.add(batch)
                except RobomdpError as error:
                    remarks.append(str(error))
                    readers.remove(reader)
        signals = {reader.name: reader.collector.signals() for reader in readers}
        if next(batches, None):
            remarks.append(f"These figures are from the beginning of {self.source}.")
            unseen = [name for name, found in signals.items() if not found]
            if unseen:
                remarks.append(f"It also has the topics {short_list(unseen, 30)}.")
        return Preview([signal for found in signals.values() for signal in found], remarks)

    def _readers(
        self, is_topic_wanted: Callable[[str], bool], is_wanted: Callable[[str], bool]
    ) -> list["_TopicReader"]:
        """One for each topic's name. ROS 1 gives a topic an id for each of its publishers."""
        by_name: dict[str, dict[int, Topic]] = {}
        for number, topic in self._bag.topics.items():
            if is_topic_wanted(topic.name):
                by_name.setdefault(topic.name, {})[number] = topic
        return [_TopicReader(self._bag, topics, is_wanted) for topics in by_name.values()]


def _ids(readers: Iterable["_TopicReader"]) -> set[int]:
    return {number for reader in readers for number in reader.topics}


class _TopicReader:
    def __init__(
        self, bag: Bag, topics: dict[int, Topic], is_wanted: Callable[[str], bool]
    ) -> None:
        self.topics = topics
        self.collector = SignalCollector(str(bag.path))
        self._bag = bag
        self._topic = next(iter(topics.values()))
        self._is_wanted = is_wanted
        self.name = self._topic.name

    def add(self, batch: MessageBatch) -> None:
        batch = batch.take(np.flatnonzero(np.isin(batch.topic_ids, list(self.topics))))
        if not len(batch.starts):
            return
        try:
            fields = self._decode(batch, self._is_field_wanted)
        except Exception as error:  # the parsers of definitions and of messages raise many kinds
            problem = str(error).rstrip(".").partition("\n")[0][:250]
            if isinstance(error, DataError):
                message = f"The topic {self.name} of {self._bag.path} cannot be read: {problem}."
                raise DataError(message) from error
            raise FileError(
                f"{self._bag.path} is damaged, or its topic {self.name} does not hold "
                f"{self._topic.type_name or 'valid messages'} ({problem}). Choose another topic."
            ) from error
        signals = {
            self.name + name: field for name, field in fields.items() if name not in _STAMP_FIELDS
        }
        self.collector.add(signals, batch.received_ns, _stamps_ns(fields, len(batch.starts)))

    def _is_field_wanted(self, name: str) -> bool:
        if name in _STAMP_FIELDS:
            return True
        return self._is_wanted(self.name + name) and not _IN_HEADER.search(name)

    @cached_property
    def _decode(self) -> Callable[[MessageBatch, Callable[[str], bool]], dict[str, Field]]:
        from robomdp.logs.bags.object_decoder import ObjectDecoder
        from robomdp.logs.bags.ros_decoder import RosDecoder

        kinds = sorted({f"{item.type_name} in {item.encoding}" for item in self.topics.values()})
        if len(kinds) > 1:
            raise DataError(f"it holds both {kinds[0]} and {kinds[1]}")
        if self._topic.encoding in ("ros1", "cdr"):
            return RosDecoder(self._topic).decode
        if self._topic.encoding in ("json", "protobuf"):
            return ObjectDecoder(self._topic).decode
        raise DataError(f"it is in '{self._topic.encoding}', and not ROS 1, CDR, JSON or Protobuf")


def _stamps_ns(fields: dict[str, Field], count: int) -> np.ndarray | None:
    for names in _STAMPS:
        found = [fields[name] for name in names if name in fields]
        if len(found) == 2 and all(len(part.rows) == count and not part.texts for part in found):
            seconds, nanoseconds = (part.values.astype(np.int64) for part in found)
            return seconds * 10**9 + nanoseconds
    return None
