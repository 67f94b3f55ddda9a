"""The world whose robots are behind a server."""

import queue
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import grpc
import numpy as np

from robomdp.config import Config
from robomdp.errors import MismatchError, ServiceError
from robomdp.service import messages
from robomdp.service.client import Client
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.task.world import Outcome, World


class RemoteWorld(World):
    def __init__(self, url: str, action_set: str, count: int, config: Config | None) -> None:
        self._client = Client(url)
        self._requests: queue.SimpleQueue[pb.ControlRequest | None] = queue.SimpleQueue()
        self._replies = self._client.stub.Control(iter(self._requests.get, None))
        self._awaiting_reply = False
        try:
            opened = self._ask(open=pb.Open(action_set=action_set, robots=count)).opened
            description = messages.read_description(opened.description)
            if config and (conflict := _conflict(config.portable(), description.header.config)):
                raise MismatchError(
                    f"Your config conflicts with the server's in {conflict}. The server's rules: "
                    "leave yours out, or start the server with it."
                )
        except BaseException:
            self._hang_up()
            raise
        super().__init__(description, count)
        self._world_id = opened.world

    def discard(self) -> None:
        self._ask(discard=pb.Empty())
        super().discard()

    def retrace(self) -> None:
        self._ask(retrace=pb.Empty())

    def _begin(
        self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        reset = pb.Reset(seeds=seeds.tolist(), mask=mask.tolist(), unless_stopped=unless_stopped)
        started = self._ask(reset=reset).started
        states = np.array(started.states, np.float32).reshape(self.count, -1)
        return states[mask], np.array(started.episodes)[mask]

    def _advance(self, actions: np.ndarray, probabilities: np.ndarray, last: bool) -> Outcome:
        finite = self.description.meaning.finite_actions
        step = pb.Step(
            actions=actions.tolist() if finite else None,
            targets=None if finite else messages.flat(actions),
            probabilities=None if np.isnan(probabilities[0]) else probabilities.tolist(),
            last=last,
        )
        return messages.read_step(self._ask(step=step).stepped, self.description, self.count)

    def _halt(self, reason: str) -> None:
        self._client.stop(reason, self._world_id)

    def _release(self) -> None:
        try:
            if not self._awaiting_reply:  # let the server park the robot and close its log
                self._requests.put(None)
                with suppress(grpc.RpcError):
                    list(self._replies)
        finally:
            self._hang_up()

    def _hang_up(self) -> None:
        self._requests.put(None)
        self._client.close()

    def _ask(self, **request: Any) -> pb.ControlReply:
        try:
            if self._awaiting_reply:  # to a request that Ctrl-C interrupted
                next(self._replies)
            self._awaiting_reply = True
            self._requests.put(pb.ControlRequest(**request))
            reply = next(self._replies)
            self._awaiting_reply = False
        except grpc.RpcError as error:
            raise self._client.explain(error) from None
        except StopIteration:
            raise ServiceError(f"{self._client.url} has ended the stream. Connect again.") from None
        if reply.HasField("error"):
            raise messages.error_named(reply.error.type, reply.error.message)
        return reply


def _conflict(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str | None:
    """The first setting that differs."""
    for key in {**ours, **theirs}:
        here, there = ours.get(key), theirs.get(key)
        if isinstance(here, dict) and isinstance(there, dict):
            if inner := _conflict(here, there):
                return f"{key}.{inner}"
        elif here != there:
            return f"{key} ({here} against {there})"
    return None
