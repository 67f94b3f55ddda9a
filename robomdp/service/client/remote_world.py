"""The world whose robots are behind a server."""

import math
import time
import weakref
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import grpc
import numpy as np

from robomdp.channels import Readings
from robomdp.config import Config
from robomdp.errors import MismatchError, ServiceError
from robomdp.runtime.limits.steering import NO_INPUT_S
from robomdp.runtime.world import World
from robomdp.service import limits, messages, status
from robomdp.service.client.connection import Connection
from robomdp.service.client.deadlines import ReplyStream
from robomdp.service.client.watching import served_urdf
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.task.command import COMMAND
from robomdp.task.description import Description

_OPENING_S = 0.2  # the time allowed for opening each robot of a world


class RemoteWorld(World):
    def __init__(self, url: str, action_set: str, count: int, config: Config | None) -> None:
        limits.require_batch(count)
        self._connection = Connection(url)
        self._own_urdf = config.body.urdf if config else None
        self._retrace_s = 0.0  # an upper bound on the time that retracing would take
        try:
            description = self._open_stream(action_set, count)
            if config:
                _require_same_config(config.portable(), description.header.config)
        except BaseException:
            self._end_stream()
            self._connection.close()
            raise
        super().__init__(description, count)
        self._takes_commands = COMMAND in description.channels
        self._has_finite_actions = description.meaning.finite_actions
        self._step_s = description.step_s
        self._packed_layout = messages.packed_layout(description, count)

    @property
    def at_distance_limit(self) -> bool:
        return self._at_distance_limit

    def find_urdf(self, scratch: Path) -> Path:
        return self._own_urdf or served_urdf(self._connection, self.description.header, scratch)

    def discard(self) -> None:
        self._ask(discard=pb.Empty())
        super().discard()

    def retrace(self) -> None:
        self._ask(self._retrace_s, retrace=pb.Empty())
        self._retrace_s = 0.0
        self._at_distance_limit = False

    def stop_for_carrying(self) -> None:
        self._ask(stop_for_carrying=pb.Empty())

    def _begin(
        self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool, brought_back: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        if self._has_stream_ended:
            self._reopen_stream()
        reset = pb.Reset(
            seeds=seeds.tolist(),
            mask=mask.tolist(),
            unless_stopped=unless_stopped,
            brought_back=brought_back,
            no_time_limit=not self.has_time_limit,
            steered=self.is_steered,
        )
        started = self._move(reset=reset).started
        self._at_distance_limit = started.at_distance_limit
        states = np.array(started.states, np.float32).reshape(self.count, -1)
        return states[mask], np.array(started.episodes)[mask]

    def _advance(self, actions: np.ndarray, probabilities: np.ndarray, last: bool) -> Readings:
        step: dict[str, object] = {"last": last}
        if self._has_finite_actions:
            step["actions"] = actions.tolist()
        else:
            step["targets"] = messages.flat(actions)
        if not math.isnan(probabilities[0]):
            step["probabilities"] = probabilities.tolist()
        if self._takes_commands:
            step["commands"] = messages.flat(self.commands)
        if self._beliefs is not None:
            step["beliefs"] = messages.flat(self._beliefs)
        if self.last_input_s != NO_INPUT_S:
            step["input_time_s"] = self.last_input_s - self._replied_at_s
        stepped = self._move(step=step).stepped
        self._at_distance_limit = stepped.at_distance_limit
        packed = stepped.packed
        if not packed:  # a server of version 0.1.0 cannot pack
            return messages.read_step(stepped, self.description, self.count)
        columns = messages.unpack_step(packed, self._packed_layout)
        if stepped.actions:
            columns["action"] = np.array(stepped.actions, np.int32)
        elif stepped.targets:
            columns["action"] = np.array(stepped.targets, np.float32).reshape(self.count, -1)
        return columns

    def _halt(self, reason: str) -> None:
        self._connection.stop(reason, self._world_id)

    def _release(self) -> None:
        with closing(self._connection):
            if self._has_stream_ended:
                return
            self._call.send(None)
            try:  # wait until the server has lowered the robot and closed its log
                with suppress(ServiceError), self._connection.translating_errors():
                    self._replies.next()
            finally:
                self._end_stream()

    def _open_stream(self, action_set: str, count: int) -> Description:
        self._call = self._connection.start_control()
        self._replies = ReplyStream(self._call, self._connection.url)
        # The call also ends if this world is dropped without being closed.
        self._close_call = weakref.finalize(self._replies, self._call.close)
        self._close_call.atexit = False
        wanted = pb.Open(action_set=action_set, robots=count, packed=True)
        opened = self._exchange(count * _OPENING_S, open=wanted).opened
        if opened.description.real_time and not opened.HasField("at_distance_limit"):
            raise ServiceError(
                f"{self._connection.url} does not keep its robot within hardware.max_distance_m. "
                "Upgrade robomdp there."
            )
        self._world_id = opened.world
        self._has_stream_ended = False
        self._at_distance_limit = opened.at_distance_limit
        return messages.read_description(opened.description)

    def _reopen_stream(self) -> None:
        try:
            if self._open_stream(self.description.action_set, self.count) != self.description:
                raise MismatchError(
                    f"{self._connection.url} now serves another task. Connect again."
                )
        except BaseException:
            self._end_stream()
            raise

    def _end_stream(self) -> None:
        self._has_stream_ended = True
        self._close_call()

    def _move(self, **request: Any) -> pb.ControlReply:
        self._retrace_s += self._step_s
        return self._ask(self.count * self._step_s, **request)

    def _ask(self, motion_s: float = 0, **request: Any) -> pb.ControlReply:
        try:
            return self._exchange(motion_s, **request)
        except (KeyboardInterrupt, SystemExit):
            # gRPC cannot resume a read that was interrupted, so the next reset opens a new stream.
            try:
                with suppress(ServiceError):
                    self.stop("it was interrupted")
            finally:
                self._end_stream()
            raise

    def _exchange(self, motion_s: float, **request: Any) -> pb.ControlReply:
        self._call.send(pb.ControlRequest(**request))
        try:
            reply = self._replies.next(motion_s)
            self._replied_at_s = time.monotonic()
            if reply is None:
                raise ServiceError(f"{self._connection.url} has ended the stream. Reset to go on.")
        except grpc.RpcError as error:
            self._end_stream()  # nothing is sent again, and only a reset opens a new stream
            raise self._connection.translate(error) from None
        except ServiceError:
            self._end_stream()
            raise
        if reply.HasField("error"):
            raise status.read_error(reply.error.type, reply.error.message)
        return reply


def _require_same_config(
    ours: Mapping[str, Any], theirs: Mapping[str, Any], prefix: str = ""
) -> None:
    for key in {**ours, **theirs}:
        here = ours.get(key)
        there = theirs.get(key)
        if isinstance(here, dict) and isinstance(there, dict):
            _require_same_config(here, there, f"{prefix}{key}.")
        elif here != there:
            raise MismatchError(
                f"Your config conflicts with the server's in {prefix}{key} "
                f"({here} against {there}). Leave yours out, or start the server with it."
            )
