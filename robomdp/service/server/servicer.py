"""The calls of the Robot service. The proto file documents each."""

import itertools
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import grpc

from robomdp.errors import (
    ConfigError,
    DataError,
    FileError,
    RobomdpError,
    ServiceError,
)
from robomdp.estimation.command_tracker import checked_commands
from robomdp.estimation.policy import Policy
from robomdp.logs.pooling.robots import files_of_robot
from robomdp.runtime.actor import RANDOM, Actor, Behaviour, action_set_for
from robomdp.runtime.episodes import EpisodeLoop, episode_seeds, seed_or_random
from robomdp.runtime.results import Episode
from robomdp.service import body_messages, limits, messages, status
from robomdp.service.server.control import ControlStream
from robomdp.service.server.leases import Lease, Leases
from robomdp.service.server.memory import policy_bytes, rollout_bytes
from robomdp.service.server.world_policy import WorldPolicy
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.task.actions import FEET
from robomdp.task.description import Description

Context = grpc.ServicerContext
_logger = logging.getLogger(__name__)  # for whoever runs the server


class RobotService:
    def __init__(self, leases: Leases) -> None:
        self._leases = leases
        self._estimating = threading.Lock()  # one estimate at a time, to limit memory

    def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.Description:
        with self._errors_as_status(context):
            return messages.write_description(self._describe(request.action_set))

    def Control(
        self, requests: Iterator[pb.ControlRequest], context: Context
    ) -> Iterator[pb.ControlReply]:
        first = next(requests, None)
        if first is None:
            return
        with self._errors_as_status(context), ExitStack() as stack:
            lease, policy = self._lease_for(first.open, stack)
            opened = self._open_world(lease, context)
            packed_layout = None
            if first.open.packed:
                with self._leases.using(lease) as world:
                    packed_layout = messages.packed_layout(world.description, lease.count)
            stream = ControlStream(lease, packed_layout, policy)
            if first.HasField("open"):
                yield pb.ControlReply(opened=opened)
            else:
                requests = itertools.chain([first], requests)
            for request in requests:
                try:
                    if lease.world is None and _is_full_reset(request):
                        self._open_world(lease, context)
                    reply = self._answer(request, lease, stream)
                except RobomdpError as error:
                    reply = pb.ControlReply(error=self._error_for_client(error))
                stream.replied_at_s = time.monotonic()
                yield reply

    def Rollout(self, request: pb.RolloutRequest, context: Context) -> Iterator[pb.RolloutReply]:
        with self._errors_as_status(context):
            file = request.file if request.HasField("file") else None
            behaviour = _behaviour(request.name, file)
            seed = seed_or_random(request.seed if request.HasField("seed") else None)
            episodes = request.episodes if request.HasField("episodes") else None
            steps = request.steps if request.HasField("steps") else None
            action_set = action_set_for(behaviour)
            description = self._describe(action_set)
            actor = Actor(behaviour, description, request.epsilon)
            command = None
            if request.command:  # a bad one is refused before it can evict anyone
                actor.require_commands()
                command = checked_commands(request.command[:], 1)[0]
            count = limits.rollout_episodes(episodes, steps, description.max_steps)
            robots = self._leases.worlds.batch_size(count, steps)
            extra_bytes = rollout_bytes(description, robots)
            extra_bytes += policy_bytes(description, request.ByteSize())
            with self._leases.lease(action_set, robots, actor.name, seed, extra_bytes) as lease:
                opened = self._open_world(lease, context)
                self._leases.require_put_down(request.brought_back)
                start = pb.RolloutStart(
                    opened=opened,
                    policy=actor.name,
                    seed=seed,
                    predicted_return=actor.predicted_return if command is None else None,
                )
                yield pb.RolloutReply(start=start)
                with self._leases.using(lease) as world:
                    world.set_commands(command)
                    loop = EpisodeLoop(world, None, request.retrace, request.brought_back)
                results = loop.run(actor, episode_seeds(seed, count), steps)
                while episode := self._next_episode(results, lease):
                    yield pb.RolloutReply(episode=messages.write_episode(episode))

    def Stop(self, request: pb.StopRequest, context: Context) -> pb.StopReply:
        # The reason appears in another user's terminal, so control characters are removed.
        printable = filter(str.isprintable, request.reason[: limits.MAX_NAME_LENGTH])
        reason = "".join(printable) or "a client called Stop"
        with self._errors_as_status(context):
            self._leases.end_carrying(request.world)
            return pb.StopReply(stopped=self._leases.stop(reason, request.world))

    def Estimate(self, request: pb.EstimateRequest, context: Context) -> Iterator[pb.EstimateReply]:
        from robomdp.estimation.estimate import estimate  # SciPy, which other calls do without
        from robomdp.service import model_messages

        with self._errors_as_status(context):
            description = self._describe(request.action_set)
            if not description.meaning.finite_actions:
                raise ConfigError("Joint targets need bins. Run `robomdp estimate` on their log.")
            folder = self._leases.log_of(description)
            if folder is None:
                raise DataError("This server keeps no log. Start it without --no-log.")
            self._leases.flush()
            paths = files_of_robot(folder, description.header.robot_identity)
            if not paths:
                raise DataError(
                    "The server has logged nothing of this robot yet. Run some episodes first."
                )
            with self._estimating:
                if not context.is_active():  # its client left while it waited
                    return
                model = estimate(paths)
            if request.as_file:
                yield from model_messages.write_file(model)
            else:
                yield from model_messages.write_tables(model)

    def Watch(self, request: pb.WatchRequest, context: Context) -> Iterator[pb.WatchReply]:
        with self._errors_as_status(context), self._leases.watchers.added(request.world) as watcher:
            description = messages.write_description(self._describe(FEET))
            yield pb.WatchReply(watching=pb.Watching(description=description))
            described = None
            while context.is_active():
                for world, row in watcher.take():
                    if world is not described:
                        described = world
                        description = messages.write_description(world.description)
                        watching = pb.Watching(
                            world=world.id, description=description, policy=world.policy
                        )
                        yield pb.WatchReply(watching=watching)
                    yield pb.WatchReply(step=messages.write_watched_step(row, world.description))

    def GetBody(self, request: pb.Empty, context: Context) -> Iterator[pb.BodyFile]:
        with self._errors_as_status(context):
            yield from body_messages.write_body(self._leases.worlds.urdf)

    def _describe(self, action_set: str) -> Description:
        return self._leases.worlds.describe(limits.checked_name(action_set) or FEET)

    def _lease_for(self, wanted: pb.Open, stack: ExitStack) -> tuple[Lease, WorldPolicy | None]:
        count = wanted.robots or 1
        if wanted.WhichOneof("policy") is None:
            return stack.enter_context(self._leases.lease(wanted.action_set or FEET, count)), None
        file = wanted.policy_file if wanted.HasField("policy_file") else None
        behaviour = _behaviour(wanted.policy_name, file)
        action_set = wanted.action_set or action_set_for(behaviour)
        description = self._describe(action_set)
        actor = Actor(behaviour, description)
        extra_bytes = policy_bytes(description, wanted.ByteSize())
        leasing = self._leases.lease(action_set, count, actor.name, None, extra_bytes)
        lease = stack.enter_context(leasing)
        return lease, WorldPolicy(actor, count)

    def _open_world(self, lease: Lease, context: Context) -> pb.Opened:
        self._leases.open_world(lease)
        with self._leases.using(lease) as world:
            # By its id, so that a late callback cannot stop the robot under its next client.
            if not context.add_callback(partial(self._stop_in_background, lease.id)):
                raise ServiceError("The client left while it waited for the robot.")
            return pb.Opened(
                world=lease.id,
                description=messages.write_description(world.description),
                at_distance_limit=world.at_distance_limit,
            )

    def _next_episode(self, results: Iterator[Episode], lease: Lease) -> Episode | None:
        """Between episodes the world is not in use, so a client that stops reading is idle."""
        with self._leases.using(lease):
            return next(results, None)

    def _stop_in_background(self, world_id: int) -> None:
        # Callbacks run on the thread that serves every call, and lowering a robot takes time.
        threading.Thread(target=self._leases.stop, args=("its client has gone", world_id)).start()

    @contextmanager
    def _errors_as_status(self, context: Context) -> Iterator[None]:
        try:
            yield
        except RobomdpError as error:
            public = self._error_for_client(error)
            context.set_trailing_metadata(((status.ERROR_KEY, public.type),))
            context.abort(status.status_code(error), public.message)
        except grpc.RpcError:  # the client has gone
            raise
        except Exception:  # gRPC would send its text to the client
            _logger.exception("A call has failed.")
            context.abort(grpc.StatusCode.INTERNAL, "The server has failed. Its output says why.")

    def _error_for_client(self, error: RobomdpError) -> pb.Error:
        if isinstance(error, FileError):
            _logger.error("%s", error)
        return status.write_error(error, self._leases.log)

    def _answer(
        self, request: pb.ControlRequest, lease: Lease, stream: ControlStream
    ) -> pb.ControlReply:
        limits.require_size("The request", request.ByteSize(), limits.MAX_CONTROL_BYTES)
        world = self._leases.begin_use(lease)  # quicker than `using`, and this runs at every step
        try:
            if request.HasField("reset"):
                self._leases.require_put_down(request.reset.brought_back)
            return stream.answer(request, world)
        finally:
            self._leases.end_use(lease)


def _behaviour(name: str, file: bytes | None) -> Behaviour:
    """Only a gait's name or a table of numbers: a client can name no path and send no code."""
    if file is None:
        return limits.checked_name(name) or RANDOM
    return Policy.from_bytes(limits.checked_policy(file))


def _is_full_reset(request: pb.ControlRequest) -> bool:
    """Only such a request can be answered by a new world, after an eviction."""
    reset = request.reset
    return request.HasField("reset") and not reset.unless_stopped and all(reset.mask)
