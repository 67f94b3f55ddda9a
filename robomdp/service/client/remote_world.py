"""The world whose robots are behind a server."""

import queue
import weakref
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from robomdp.channels import Readings
from robomdp.config import Config
from robomdp.errors import MismatchError, RobomdpError, ServiceError
from robomdp.runtime.world import World
from robomdp.service import limits, messages
from robomdp.service.client.client import Client
from robomdp.service.client.deadlines import Replies
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.task.command import COMMAND
from robomdp.task.description import Description

_OPENING_S = 0.2  # for each robot


class RemoteWorld(World):
    def __init__(self, url: str, action_set: str, count: int, config: Config | None) -> None:
        limits.require_batch(count)
        self._client = Client(url)
        self._trail_s = 0.0  # no less than a retrace would take
        try:
            description = self._open_stream(action_set, count)
            if config:
                _require_no_conflict(config.portable(), description.header.config)
        except BaseException:
            self._hang_up()
            self._client.close()
            raise
        super().__init__(description, count)
        self._takes_commands = COMMAND in description.channels

    @property
    def at_distance_limit(self) -> bool:
        return self._at_distance_limit

    def discard(self) -> None:
        self._ask(discard=pb.Empty())
        super().discard()

    def retrace(self) -> None:
        self._ask(self._trail_s, retrace=pb.Empty())
        self._trail_s = 0.0
        self._at_distance_limit = False

    def stop_for_carrying(self) -> None:
        self._ask(stop_for_carrying=pb.Empty())

    def _begin(
        self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool, brought_back: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        if self._has_hung_up:
            self._reopen_stream()
        reset = pb.Reset(
            seeds=seeds.tolist(),
            mask=mask.tolist(),
            unless_stopped=unless_stopped,
            brought_back=brought_back,
        )
        started = self._move(reset=reset).started
        self._at_distance_limit = False
        states = np.array(started.states, np.float32).reshape(self.count, -1)
        return states[mask], np.array(started.episodes)[mask]

    def _advance(self, actions: np.ndarray, probabilities: np.ndarray, last: bool) -> Readings:
        finite = self.description.meaning.finite_actions
        step = pb.Step(
            actions=actions.tolist() if finite else None,
            targets=None if finite else messages.flat(actions),
            probabilities=None if np.isnan(probabilities[0]) else probabilities.tolist(),
            last=last,
            commands=messages.flat(self.commands) if self._takes_commands else None,
        )
        stepped = self._move(step=step).stepped
        self._at_distance_limit = stepped.at_distance_limit
        return messages.read_step(stepped, self.description, self.count)

    def _halt(self, reason: str) -> None:
        self._client.stop(reason, self._world_id)

    def _release(self) -> None:
        with self._client:
            self._requests.put(None)
            if not self._has_hung_up:  # let the server park the robot and close its log
                with suppress(ServiceError), self._client.errors():
                    self._replies.next()

    def _open_stream(self, action_set: str, count: int) -> Description:
        self._requests: queue.SimpleQueue[pb.ControlRequest | None] = queue.SimpleQueue()
        call = self._client.call("Control", iter(self._requests.get, None))
        self._replies = Replies(call, self._client.url)
        # If this world is dropped unclosed, gRPC's thread must not wait for requests for ever.
        weakref.finalize(self._replies, self._requests.put, None).atexit = False
        wanted = pb.Open(action_set=action_set, robots=count)
        opened = self._exchange(count * _OPENING_S, open=wanted).opened
        if opened.description.real_time and not opened.HasField("at_distance_limit"):
            raise ServiceError(
                f"{self._client.url} does not keep its robot within hardware.max_distance_m. "
                "Upgrade robomdp there."
            )
        self._world_id, self._has_hung_up = opened.world, False
        self._at_distance_limit = opened.at_distance_limit
        return messages.read_description(opened.description)

    def _reopen_stream(self) -> None:
        try:
            if self._open_stream(self.description.action_set, self.count) != self.description:
                raise MismatchError(f"{self._client.url} now serves another task. Connect again.")
        except BaseException:
            self._hang_up()
            raise

    def _hang_up(self) -> None:
        self._has_hung_up = True
        self._replies.cancel()
        self._requests.put(None)

    def _move(self, **request: Any) -> pb.ControlReply:
        self._trail_s += self.description.step_s
        return self._ask(self.count * self.description.step_s, **request)

    def _ask(self, motion_s: float = 0, **request: Any) -> pb.ControlReply:
        try:
            return self._exchange(motion_s, **request)
        except (KeyboardInterrupt, SystemExit):
            # gRPC cannot resume a read that was interrupted, so the next reset opens a new stream.
            try:
                with suppress(ServiceError):
                    self.stop("it was interrupted")
            finally:
                self._hang_up()
            raise

    def _exchange(self, motion_s: float, **request: Any) -> pb.ControlReply:
        self._requests.put(pb.ControlRequest(**request))
        try:
            with self._client.errors():
                if (reply := self._replies.next(motion_s)) is None:
                    raise ServiceError(f"{self._client.url} has ended the stream. Reset to go on.")
        except RobomdpError:
            self._hang_up()  # nothing is sent again, and only a reset opens a new stream
            raise
        if reply.HasField("error"):
            raise messages.error_named(reply.error.type, reply.error.message)
        return reply


def _require_no_conflict(ours: Mapping[str, Any], theirs: Mapping[str, Any], at: str = "") -> None:
    for key in {**ours, **theirs}:
        here, there = ours.get(key), theirs.get(key)
        if isinstance(here, dict) and isinstance(there, dict):
            _require_no_conflict(here, there, f"{at}{key}.")
        elif here != there:
            raise MismatchError(
                f"Your config conflicts with the server's in {at}{key} ({here} against {there}). "
                "The server's rules: leave yours out, or start the server with it."
            )
