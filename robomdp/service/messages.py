"""Converts descriptions, steps and episodes to and from the messages of the proto file."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import cast

import numpy as np

from robomdp.channels import Channel, Readings, Source
from robomdp.logs.header import Header
from robomdp.logs.transitions import Transitions
from robomdp.robots.channels import POSE_COMPONENTS, POSE_MIRROR
from robomdp.runtime.results import Episode
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.task.description import Description, Kinematics
from robomdp.task.mirror import Mirror
from robomdp.task.step_paths import NO_GROUP
from robomdp.task.step_table import StepTable
from robomdp.terms.observations import Entry

_CHANNELS_WITH_OWN_FIELDS = ("contacts", "pose")
_POSE = Channel("pose", "m, rad", POSE_COMPONENTS, "true", False, "float64", POSE_MIRROR)


def write_description(description: Description) -> pb.Description:
    robot = Path(description.header.robot).name  # a serial port, without its folder
    header = description.header.model_copy(update={"robot": robot})
    meaning = description.meaning
    steps = description.steps
    action_components = [
        asdict(Entry(name, "rad", low, high, "commanded"))
        for name, (low, high) in zip(
            meaning.action_names, description.action_bounds_rad, strict=False
        )
    ]
    return pb.Description(
        robot=header.robot,
        real_time=description.is_hardware,
        state=[asdict(entry) for entry in description.entries],
        action_set=description.action_set,
        action_names=meaning.action_names if meaning.finite_actions else (),
        action_components=action_components,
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
        steps=_step_actions(steps) if steps else (),
        max_speed_m_s=steps.max_speed_m_s if steps and description.is_hardware else None,
    )


def _step_actions(steps: StepTable) -> list[pb.StepAction]:
    rows = zip(steps.strides.tolist(), steps.swinging.tolist(), steps.allowed.tolist(), strict=True)
    return [
        pb.StepAction(
            forward_m=forward_m,
            left_m=left_m,
            turn_rad=turn_rad,
            swinging_group=None if group == NO_GROUP else group,
            allowed=is_allowed,
        )
        for (forward_m, left_m, turn_rad), group, is_allowed in rows
    ]


def read_description(message: pb.Description) -> Description:
    header = Header.model_validate_json(message.log_header_json)
    # A server of version 0.1.0 sends neither its channels nor the sources of its speeds.
    if not message.speed_source:
        header = header.model_copy(update={"channels": _implied_channels(message, header)})
    speed_source = message.speed_source or ("estimated" if message.real_time else "true")
    knows_turning = header.config["sensing"]["speed"] == "measured"
    entries = [
        Entry(entry.name, entry.unit, entry.low, entry.high, entry.source)
        for entry in message.state
    ]
    return Description(
        header=header,
        entries=tuple(entries),
        action_set=message.action_set,
        action_bounds_rad=tuple((joint.low, joint.high) for joint in message.action_components),
        gaits={name: tuple(cycle.actions) for name, cycle in message.gaits.items()},
        tick_s=message.tick_s,
        ticks_per_step=message.ticks_per_step,
        max_steps=message.max_steps or None,
        is_hardware=message.real_time,
        max_distance_m=message.max_distance_m or None,
        speed_source=speed_source,
        turning_source=message.turning_source or ("true" if knows_turning else "estimated"),
        kinematics=Kinematics(*_field_values(message.kinematics)),
        mirror=Mirror(*_field_values(message.mirror)) if message.HasField("mirror") else None,
    )


def _implied_channels(message: pb.Description, header: Header) -> tuple[Channel, ...]:
    """The channels that the steps of a server of version 0.1.0 carry."""
    channels = []
    names = tuple(f"{foot}_contact" for foot in header.foot_names)
    sources = {entry.name: cast(Source, entry.source) for entry in message.state}
    if names[0] in sources:
        bounds = ((0, 1),) * len(names)
        channels.append(
            Channel("contacts", "flag", names, sources[names[0]], True, "bool", "feet", bounds)
        )
    if not message.real_time:
        channels.append(_POSE)
    return tuple(channels)


def _field_values(message: pb.Kinematics | pb.Mirror) -> list[tuple]:
    return [tuple(getattr(message, field.name)) for field in message.DESCRIPTOR.fields]


def flat(array: np.ndarray | None) -> list:
    return [] if array is None else array.ravel().tolist()


def packed_layout(description: Description, count: int) -> np.dtype:
    """The content of `Stepped.packed`, as one record with a field for each column of the step."""
    ticks = description.ticks_per_step
    columns = [
        ("reward", "float64", ()),
        ("duration_s", "float64", ()),
        ("speed_m_s", "float64", ()),
        ("reward_terms", "float64", (len(description.header.term_names),)),
        ("next_state", "float32", (len(description.entries),)),
        ("terminated", "bool", ()),
        ("truncated", "bool", ()),
        ("late", "bool", ()),
        *((channel.name, channel.dtype, channel.shape(ticks)) for channel in description.channels),
    ]
    # With the widest types first, every array is aligned in memory without padding.
    columns.sort(key=lambda column: -np.dtype(column[1]).itemsize)
    layout = np.dtype([(name, dtype, (count, *shape)) for name, dtype, shape in columns])
    return layout.newbyteorder("<")


def pack_step(row: Transitions, layout: np.dtype) -> bytes:
    columns = row.columns()
    return np.array(tuple([columns[name] for name in layout.names or ()]), layout).tobytes()


def unpack_step(packed: bytes, layout: np.dtype) -> Readings:
    record = np.frombuffer(bytearray(packed), layout)[0]  # a bytearray makes the arrays writable
    return {name: record[name] for name in layout.names or ()}


def write_step(row: Transitions, description: Description, at_distance_limit: bool) -> pb.Stepped:
    return pb.Stepped(
        states=flat(row.next_state),
        cells=flat(description.grid.cells(row.next_state)),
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
            for channel in description.channels
            if channel.name not in _CHANNELS_WITH_OWN_FIELDS
        },
        at_distance_limit=at_distance_limit,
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
        if channel.name not in _CHANNELS_WITH_OWN_FIELDS:
            values = np.frombuffer(message.channels[channel.name], channel.dtype)
            columns[channel.name] = values.reshape(count, *channel.shape(ticks))
    return columns


def write_watched_step(row: Transitions, description: Description) -> pb.WatchedStep:
    stepped = write_step(row, description, at_distance_limit=False)
    (stepped.actions if row.action.ndim == 1 else stepped.targets).extend(flat(row.action))
    return pb.WatchedStep(
        episode=row.episode.item(),
        step=row.step.item(),
        seed=row.seed.item(),
        state=flat(row.state),
        stepped=stepped,
    )


def read_watched_step(message: pb.WatchedStep, description: Description) -> Transitions:
    stepped = message.stepped
    columns = read_step(stepped, description, 1)
    if stepped.actions:
        columns["action"] = np.array(stepped.actions, np.int32)
    else:
        columns["action"] = np.array([stepped.targets], np.float32)
    columns.update(
        episode=np.array([message.episode]),
        step=np.array([message.step], np.int32),
        seed=np.array([message.seed]),
        state=np.array([message.state], np.float32),
        action_probability=np.array([np.nan]),
    )
    return Transitions.from_columns(columns)


def write_episode(episode: Episode) -> pb.Episode:
    return pb.Episode(**asdict(episode))


def read_episode(message: pb.Episode) -> Episode:
    values = {field.name: getattr(message, field.name) for field in fields(Episode)}
    for name in ("turned_rad", "left_m", "condition"):
        if not message.HasField(name):  # a server of an older version does not send it
            values.pop(name, None)
    return Episode(**values)
