"""Between our records and the messages of protos/robomdp/service/v1/robomdp.proto."""

import re
from dataclasses import asdict, fields
from pathlib import Path

import grpc
import numpy as np

from robomdp import errors
from robomdp.channels import Readings
from robomdp.logs.header import Header
from robomdp.logs.transitions import Transitions
from robomdp.runtime.results import Episode
from robomdp.runtime.world import World
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.task.description import Description, Kinematics
from robomdp.task.mirror import Mirror
from robomdp.terms.observations import Entry

ERROR_KEY = "robomdp-error"
PING_PERIOD_S, PING_LIMIT_S = 5.0, 10.0
# The folders of an absolute path, on any system.
_FOLDERS = re.compile(r"""(?<![^\s'"`(])(?:/(?:[^\s/'"]+/)+|[A-Z]:\\+(?:[^\s\\'"]+\\+)*)""")
_LONGEST_ERROR = 600  # gRPC caps metadata, and spends up to 12 bytes on a character
_CHANNELS_WITH_FIELDS = ("contacts", "pose")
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
        real_time=description.is_hardware,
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
        channels=[
            {field.name: getattr(channel, field.name) for field in pb.Channel.DESCRIPTOR.fields}
            for channel in description.channels
        ],
        speed_source=description.speed_source,
        turning_source=description.turning_source,
    )


def read_description(message: pb.Description) -> Description:
    header = Header.model_validate_json(message.log_header_json)
    # A server of 0.1.0 tells no sources.
    speed_source = message.speed_source or ("estimated" if message.real_time else "true")
    knows_turning = header.config["sensing"]["speed"] == "measured"
    return Description(
        header=header,
        entries=tuple(Entry(q.name, q.unit, q.low, q.high, q.source) for q in message.state),
        action_set=message.action_set,
        action_bounds_rad=tuple((q.low, q.high) for q in message.action_components),
        gaits={name: tuple(cycle.actions) for name, cycle in message.gaits.items()},
        tick_s=message.tick_s,
        ticks_per_step=message.ticks_per_step,
        max_steps=message.max_steps or None,
        is_hardware=message.real_time,
        max_distance_m=message.max_distance_m or None,
        speed_source=speed_source,
        turning_source=message.turning_source or ("true" if knows_turning else "estimated"),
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
        contacts=row.channels["contacts"].tobytes() if "contacts" in row.channels else None,
        poses=flat(row.channels.get("pose")),
        channels={
            channel.name: row.channels[channel.name].tobytes()
            for channel in world.description.channels
            if channel.name not in _CHANNELS_WITH_FIELDS
        },
        at_distance_limit=world.at_distance_limit,
    )


def read_step(message: pb.Stepped, description: Description, count: int) -> Readings:
    ticks = description.ticks_per_step
    columns = {
        "next_state": np.array(message.states, np.float32).reshape(count, -1),
        "reward": np.array(message.rewards[:]),
        "terminated": np.array(message.terminated[:]),
        "truncated": np.array(message.truncated[:]),
        "duration_s": np.array(message.durations_s[:]),
        "late": np.array(message.late[:]),
        "speed_m_s": np.array(message.speeds_m_s[:]),
        "reward_terms": np.array(message.reward_terms).reshape(count, -1),
    }
    if message.contacts:
        columns["contacts"] = np.frombuffer(message.contacts, bool).reshape(count, ticks, -1)
    if message.poses:
        columns["pose"] = np.array(message.poses).reshape(count, -1)
    for channel in description.channels:
        if channel.name not in _CHANNELS_WITH_FIELDS:
            values = np.frombuffer(message.channels[channel.name], channel.dtype)
            columns[channel.name] = values.reshape(count, *channel.shape(ticks))
    return columns


def write_episode(episode: Episode) -> pb.Episode:
    return pb.Episode(**asdict(episode))


def read_episode(message: pb.Episode) -> Episode:
    values = {field.name: getattr(message, field.name) for field in fields(Episode)}
    if not message.HasField("turned_rad"):  # from an older server
        del values["turned_rad"]
    return Episode(**values)
