"""Watching a server's robot without holding it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from robomdp.logs.header import Header
from robomdp.logs.transitions import Transitions
from robomdp.runtime.viewers.logged_body import find_logged_urdf
from robomdp.service import body_messages, messages
from robomdp.service.client.connection import Connection
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.task.description import Description

_BODY_DEADLINE_S = 120.0


@dataclass(frozen=True)
class WorldInView:
    """The world whose steps come next. Its id is 0 until one has taken a step."""

    id: int
    description: Description
    policy: str


def watch(connection: Connection, world_id: int = 0) -> Iterator[WorldInView | Transitions]:
    """A world, and then its steps one by one, until the connection is closed or fails."""
    call = connection.call("Watch", pb.WatchRequest(world=world_id))
    try:
        with connection.translating_errors():
            for reply in call:
                if reply.HasField("watching"):
                    description = messages.read_description(reply.watching.description)
                    yield WorldInView(reply.watching.world, description, reply.watching.policy)
                else:
                    yield messages.read_watched_step(reply.step, description)
    finally:
        call.cancel()


def served_urdf(connection: Connection, header: Header, scratch: Path) -> Path:
    """The same file on this computer, or else a copy of the server's in the folder `scratch`."""
    own = find_logged_urdf(header)
    if own:
        return own
    with connection.translating_errors():
        pieces = connection.call("GetBody", pb.Empty(), _BODY_DEADLINE_S)
        return body_messages.read_body(pieces, scratch)
