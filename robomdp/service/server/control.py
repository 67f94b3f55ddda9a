"""Answers the requests of one `Control` stream."""

import math
import time

import numpy as np
from numpy.typing import ArrayLike

from robomdp.errors import ActionError, ConfigError, EpisodeError
from robomdp.logs.transitions import Transitions
from robomdp.runtime.episodes import seed_or_random
from robomdp.runtime.world import World
from robomdp.service import messages
from robomdp.service.server.leases import Lease
from robomdp.service.server.world_policy import WorldPolicy
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.task.command import COMMAND


class ControlStream:
    def __init__(
        self, lease: Lease, packed_layout: np.dtype | None, policy: WorldPolicy | None
    ) -> None:
        self._policy = policy
        self._lease = lease
        self._packed_layout = packed_layout
        self.replied_at_s = time.monotonic()  # the client dates its operator's input from then

    def answer(self, request: pb.ControlRequest, world: World) -> pb.ControlReply:
        match request.WhichOneof("request"):
            case "step":
                return self._step(request.step, world)
            case "reset":
                started = self._reset(request.reset, world)
                self._lease.is_carried = False  # a refused reset does not end the hold
                return pb.ControlReply(started=started)
            case "discard":
                world.discard()
            case "retrace":
                world.retrace()
            case "stop_for_carrying":
                world.stop_for_carrying()
                self._lease.is_carried = world.description.is_hardware
            case other:
                raise ConfigError(
                    f"The request is {other or 'empty'}. Send reset, step, discard, retrace "
                    "or stop_for_carrying."
                )
        return pb.ControlReply(done=pb.Empty())

    def _reset(self, reset: pb.Reset, world: World) -> pb.Started:
        seeds = list(reset.seeds) or [seed_or_random(None) for _ in range(world.count)]
        mask = np.array(reset.mask) if reset.mask else None
        world.has_time_limit = not reset.no_time_limit
        world.is_steered = reset.steered
        states = world.reset(seeds, mask, reset.unless_stopped, reset.brought_back)
        if self._policy:
            self._policy.restart(seeds, mask)
        return pb.Started(
            states=messages.flat(states),
            cells=messages.flat(world.description.grid.cells(states)),
            episodes=world.episodes.tolist(),
            at_distance_limit=world.at_distance_limit,
        )

    def _step(self, step: pb.Step, world: World) -> pb.ControlReply:
        actions = _actions(step, world)
        probabilities = _probabilities(step, world)
        beliefs = np.array(step.beliefs[:]) if step.beliefs else None
        if step.HasField("input_time_s"):
            world.last_input_s = self._input_time_s(step.input_time_s)
        earlier_commands = world.commands
        has_commands = bool(step.commands)
        if has_commands:
            world.set_commands(_by_robot(step.commands[:], world, len(COMMAND.components)))
        try:
            if self._policy and not (step.actions or step.targets):
                actions, probabilities = self._policy.choose(world)
                beliefs = self._policy.beliefs
            row = world.step(actions, probabilities, step.last, beliefs=beliefs)
        except (ActionError, EpisodeError):  # a refused request changes nothing
            if has_commands:
                world.set_commands(earlier_commands)
            raise
        if self._policy:
            self._policy.taken = row.action
        reply = _write_reply(row, world, self._packed_layout)
        if beliefs is not None:
            named = row.channels["condition"][:, 0].astype(int)
            reply.stepped.conditions.extend(world.description.conditions[each] for each in named)
        taken = messages.flat(row.action)
        if row.action.ndim == 1 and taken != step.actions[:]:
            reply.stepped.actions.extend(taken)
        elif row.action.ndim == 2 and taken != step.targets[:]:
            reply.stepped.targets.extend(taken)
        return reply

    def _input_time_s(self, after_reply_s: float) -> float:
        """By our clock. The reply's time on the way makes the input seem older, never newer."""
        if not math.isfinite(after_reply_s):
            raise ConfigError(
                f"input_time_s is {after_reply_s}. Give the time from the latest reply to the "
                "operator's last input, in s, or leave it out."
            )
        return min(self.replied_at_s + after_reply_s, time.monotonic())


def _write_reply(row: Transitions, world: World, packed_layout: np.dtype | None) -> pb.ControlReply:
    if packed_layout is None:
        stepped = messages.write_step(row, world.description, world.at_distance_limit)
        return pb.ControlReply(stepped=stepped)
    reply = pb.ControlReply()
    reply.stepped.packed = messages.pack_step(row, packed_layout)
    reply.stepped.at_distance_limit = world.at_distance_limit
    return reply


def _actions(step: pb.Step, world: World) -> ArrayLike:
    if world.description.meaning.finite_actions:
        return step.actions[:]
    return _by_robot(step.targets[:], world, len(step.targets) // world.count)


def _by_robot(values: list[float], world: World, width: int) -> ArrayLike:
    """One row for each robot, if there are enough values. The world refuses a wrong shape."""
    if len(values) == world.count * width:
        return np.reshape(values, (world.count, width))
    return values


def _probabilities(step: pb.Step, world: World) -> np.ndarray | None:
    values = step.probabilities[:]
    if not values:
        return None
    if len(values) != world.count or not all(0 <= value <= 1 for value in values):
        raise ActionError(f"The probabilities are {values}. Give one from 0 to 1 for each robot.")
    return np.array(values)
