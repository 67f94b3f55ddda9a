"""Between our records and the messages of protos/robomdp/service/v1/robomdp.proto."""

import re
from dataclasses import asdict, fields
from pathlib import Path

import grpc
import numpy as np

from robomdp import errors
from robomdp.logs.header import Header
from robomdp.logs.transitions import Transitions
from robomdp.robots.senses import Entry
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.task.description import Description
from robomdp.task.kinematics import Kinematics
from robomdp.task.mirror import Mirror
from robomdp.task.results import Episode
from robomdp.task.world import Outcome, World

ERROR_KEY = "robomdp-error"
PING_PERIOD_S, PING_LIMIT_S = 5.0, 10.0
# The folders of an absolute path, on any system.
_FOLDERS = re.compile(r"""(?<![^\s'"`(])(?:/(?:[^\s/'"]+/)+|[A-Z]:\\+(?:[^\s\\'"]+\\+)*)""")
_LONGEST_ERROR = 600  # gRPC caps metadata, and spends up to 12 bytes on a character
_STATUS: dict[type, grpc.StatusCode] = {
    errors.ActionError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.ConfigError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.MismatchError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.RobotError: grpc.StatusCode.ABORTED,
    errors.ServiceError: grpc.StatusCode.RESOURCE_EXHAUSTED,
}


def keepalive() -> list[tuple[str, int]]:
    """Pings find a peer that vanished without closing its socket. Both ends agree on their rate."""
    return [
        ("grpc.keepalive_time_ms", int(1000 * PING_PERIOD_S)),
        ("grpc.keepalive_timeout_ms", int(1000 * PING_LIMIT_S)),
        ("grpc.http2.ping_timeout_ms", int(1000 * PING_LIMIT_S)),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.http2.min_ping_interval_without_data_ms", int(400 * PING_PERIOD_S)),
    ]


def status_of(error: errors.RobomdpError) -> grpc.StatusCode:
    return _STATUS.get(errors.public_type(error), grpc.StatusCode.FAILED_PRECONDITION)


def write_error(error: errors.RobomdpError, log: Path | None) -> pb.Error:
    """Clients learn the cause, but not how the server's disk is laid out."""
    text = str(error).replace(str(log), "<the server's log>") if log else str(error)
    text = _FOLDERS.sub("", text.replace(f"{Path.home()}/", "/home/"))
    return pb.Error(type=errors.public_type(error).__name__, message=text[:_LONGEST_ERROR])


def error_named(type_name: str, message: str) -> errors.RobomdpError:
    kinds = {kind.__name__: kind for kind in errors.RobomdpError.__subclasses__()}
    return kinds.get(type_name, errors.ServiceError)(message)


def write_description(description: Description) -> pb.Description:
    # A serial port is a path.
    header = description.header.model_copy(update={"robot": Path(description.header.robot).name})
    meaning = description.meaning
    components = zip(meaning.action_names, description.action_bounds_rad, strict=False)
    return pb.Description(
        robot=header.robot,
        real_time=description.real_time,
        state=[asdict(entry) for entry in description.entries],
        action_set=description.action_set,
        action_names=meaning.action_names if meaning.finite_actions else (),
        action_components=[asdict(Entry(n, "rad", *b, "commanded")) for n, b in components],
        gaits={name: pb.Cycle(actions=cycle) for name, cycle in description.gaits.items()},
        features=[
            pb.Feature(name=name, weights=header.summaries.get(name, {name: 1}), edges=edges)
            for name, edges in header.grid.items()
        ],
        reward_terms=header.term_names,
        feet=header.foot_names,
        tick_s=description.tick_s,
        ticks_per_step=description.ticks_per_step,
        max_steps=description.max_steps,
        discount=header.discount,
        max_distance_m=description.max_distance_m,
        fingerprint=meaning.fingerprint,
        log_header_json=header.model_dump_json(),
        kinematics=asdict(description.kinematics),
        mirror=asdict(description.mirror) if description.mirror else None,
    )


def read_description(message: pb.Description) -> Description:
    return Description(
        header=Header.model_validate_json(message.log_header_json),
        entries=tuple(Entry(q.name, q.unit, q.low, q.high, q.source) for q in message.state),
        action_set=message.action_set,
        action_bounds_rad=tuple((q.low, q.high) for q in message.action_components),
        gaits={name: tuple(cycle.actions) for name, cycle in message.gaits.items()},
        tick_s=message.tick_s,
        ticks_per_step=message.ticks_per_step,
        max_steps=message.max_steps or None,
        real_time=message.real_time,
        max_distance_m=message.max_distance_m or None,
        kinematics=Kinematics(*_arrays(message.kinematics)),
        mirror=Mirror(*_arrays(message.mirror)) if message.HasField("mirror") else None,
    )


def _arrays(message: pb.Kinematics | pb.Mirror) -> list[tuple]:
    return [tuple(getattr(message, field.name)) for field in message.DESCRIPTOR.fields]


def flat(array: np.ndarray | None) -> list:
    return [] if array is None else array.ravel().tolist()


def write_step(row: Transitions, world: World) -> pb.Stepped:
    return pb.Stepped(
        states=flat(row.next_state),
        cells=flat(world.description.grid.cells(row.next_state)),
        rewards=row.reward.tolist(),
        terminated=row.terminated.tolist(),
        truncated=row.truncated.tolist(),
        durations_s=row.duration_s.tolist(),
        late=row.late.tolist(),
        speeds_m_s=flat(row.speed_m_s),
        reward_terms=flat(row.reward_terms),
        contacts=None if row.contacts is None else row.contacts.tobytes(),
        poses=flat(row.pose),
        at_distance_limit=world.at_distance_limit,
    )


def read_step(message: pb.Stepped, description: Description, count: int) -> Outcome:
    contacts = np.frombuffer(message.contacts, bool).reshape(count, description.ticks_per_step, -1)
    return {
        "next_state": np.array(message.states, np.float32).reshape(count, -1),
        "reward": np.array(message.rewards[:]),
        "terminated": np.array(message.terminated[:]),
        "truncated": np.array(message.truncated[:]),
        "duration_s": np.array(message.durations_s[:]),
        "late": np.array(message.late[:]),
        "speed_m_s": np.array(message.speeds_m_s[:]),
        "reward_terms": np.array(message.reward_terms).reshape(count, -1),
        "contacts": contacts if contacts.size else None,
        "pose": np.array(message.poses).reshape(count, 6) if message.poses else None,
    }


def write_episode(episode: Episode) -> pb.Episode:
    return pb.Episode(**asdict(episode))


def read_episode(message: pb.Episode) -> Episode:
    values = {field.name: getattr(message, field.name) for field in fields(Episode)}
    if not message.HasField("turned_rad"):  # from an older server
        del values["turned_rad"]
    return Episode(**values)
