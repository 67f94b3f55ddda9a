"""The calls of the Robot service. The proto file documents each."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
import numpy as np

from robomdp.errors import ActionError, ConfigError, DataError, RobomdpError, ServiceError
from robomdp.estimation.policy import Policy
from robomdp.logs.reader import log_paths
from robomdp.service import messages
from robomdp.service.leases import Leases
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.task.actions import FEET
from robomdp.task.actor import RANDOM, Actor, Behaviour, action_set_for
from robomdp.task.episodes import EpisodeLoop, episode_count, episode_seeds, seed_or_random
from robomdp.task.world import World

Context = grpc.ServicerContext


class RobotServicer:
    def __init__(self, leases: Leases) -> None:
        self._leases = leases
        self._estimating = threading.Lock()  # one at a time bounds their memory

    def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.Description:
        with _errors_as_status(context):
            return messages.write_description(
                self._leases.factory.describe(request.action_set or FEET)
            )

    def Control(
        self, requests: Iterator[pb.ControlRequest], context: Context
    ) -> Iterator[pb.ControlReply]:
        if (first := next(requests, None)) is None:
            return
        wanted = first.open.action_set or FEET, first.open.robots or 1
        with _errors_as_status(context), self._lease(context, *wanted) as (opened, world):
            self._leases.start_log(world)
            if first.HasField("open"):
                yield pb.ControlReply(opened=opened)
            for request in itertools.chain([] if first.HasField("open") else [first], requests):
                try:
                    yield _answer(request, world)
                except RobomdpError as error:
                    yield pb.ControlReply(
                        error=pb.Error(type=messages.name_of(error), message=str(error))
                    )

    def Rollout(self, request: pb.RolloutRequest, context: Context) -> Iterator[pb.RolloutReply]:
        with _errors_as_status(context):
            # Only a gait's name or a table of numbers: a client can name no path and send no code.
            behaviour: Behaviour = (
                Policy.from_bytes(request.file) if request.file else request.name or RANDOM
            )
            seed = seed_or_random(request.seed if request.HasField("seed") else None)
            episodes = request.episodes if request.HasField("episodes") else None
            steps = request.steps if request.HasField("steps") else None
            with self._lease(context, action_set_for(behaviour), 1) as (opened, world):
                actor = Actor(behaviour, world.description, request.epsilon)
                seeds = episode_seeds(
                    seed, episode_count(episodes, steps, world.description.max_steps)
                )
                self._leases.start_log(world, actor.name, seed)
                start = pb.RolloutStart(
                    opened=opened,
                    policy=actor.name,
                    seed=seed,
                    predicted_return=actor.predicted_return,
                )
                yield pb.RolloutReply(start=start)
                for episode in EpisodeLoop(world, retrace=request.retrace).run(actor, seeds, steps):
                    yield pb.RolloutReply(episode=messages.write_episode(episode))

    def Stop(self, request: pb.StopRequest, context: Context) -> pb.StopReply:
        reason = request.reason[:200] or "a client called Stop"
        with _errors_as_status(context):
            return pb.StopReply(stopped=self._leases.stop(reason, request.world))

    def Estimate(self, request: pb.EstimateRequest, context: Context) -> Iterator[pb.EstimateReply]:
        from robomdp.estimation.estimate import estimate  # SciPy, which other calls do without
        from robomdp.service import tables

        with _errors_as_status(context):
            folder = self._leases.log_of(self._leases.factory.describe(request.action_set or FEET))
            if folder is None:
                raise DataError("This server keeps no log. Start it without --no-log.")
            self._leases.flush()
            if not log_paths(folder):
                raise DataError("The server has logged nothing yet. Run some episodes first.")
            with self._estimating:
                model = estimate(folder)
        yield from tables.write_file(model) if request.as_file else tables.write_tables(model)

    @contextmanager
    def _lease(
        self, context: Context, action_set: str, count: int
    ) -> Iterator[tuple[pb.Opened, World]]:
        with self._leases.lease(action_set, count) as (world_id, world):
            # By its id, so that a late callback cannot stop the robot under its next client.
            if not context.add_callback(lambda: self._stop_quietly(world_id)):
                raise ServiceError("The client left while it waited for the robot.")
            yield (
                pb.Opened(
                    world=world_id, description=messages.write_description(world.description)
                ),
                world,
            )

    def _stop_quietly(self, world_id: int) -> None:
        # Callbacks run on the thread that serves every call, and lowering a robot takes time.
        threading.Thread(target=self._leases.stop, args=("its client has gone", world_id)).start()


@contextmanager
def _errors_as_status(context: Context) -> Iterator[None]:
    try:
        yield
    except RobomdpError as error:
        context.set_trailing_metadata(((messages.ERROR_KEY, messages.name_of(error)),))
        context.abort(messages.status_of(error), str(error)[:1500])  # gRPC caps metadata


def _answer(request: pb.ControlRequest, world: World) -> pb.ControlReply:
    description = world.description
    match request.WhichOneof("request"):
        case "step":
            row = world.step(*_actions(request.step, world), request.step.last)
            return pb.ControlReply(stepped=messages.write_step(row, description))
        case "reset":
            seeds = list(request.reset.seeds) or [seed_or_random(None) for _ in range(world.count)]
            mask = np.array(request.reset.mask) if request.reset.mask else None
            states = world.reset(seeds, mask, request.reset.unless_stopped)
            cells, episodes = messages.flat(description.grid.cells(states)), world.episodes.tolist()
            return pb.ControlReply(
                started=pb.Started(states=messages.flat(states), cells=cells, episodes=episodes)
            )
        case "discard":
            world.discard()
        case "retrace":
            world.retrace()
        case other:
            raise ConfigError(
                f"The request is {other or 'empty'}. Send reset, step, discard or retrace."
            )
    return pb.ControlReply(done=pb.Empty())


def _actions(step: pb.Step, world: World) -> tuple[np.ndarray, np.ndarray | None]:
    chances = step.probabilities
    if chances and (len(chances) != world.count or not all(0 <= p <= 1 for p in chances)):
        raise ActionError(f"The probabilities are {chances}. Give one from 0 to 1 for each robot.")
    finite = world.description.meaning.finite_actions
    actions = np.array(step.actions if finite else step.targets)
    if not finite and actions.size % world.count == 0:
        actions = actions.reshape(world.count, -1)
    return actions, np.array(chances) if chances else None
