"""A client of the Robot service."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import grpc

from robomdp.errors import ConfigError, ServiceError
from robomdp.estimation.policy import Policy
from robomdp.runtime.actor import RANDOM, PolicyLike, checked_epsilon, load_behaviour
from robomdp.runtime.results import Episode, Summary, summarize
from robomdp.runtime.world import checked_seed
from robomdp.service import limits, messages
from robomdp.service.client.connection import Connection
from robomdp.service.client.deadlines import DEADLINE_S, ESTIMATE_DEADLINE_S, Replies
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.service.v1 import robomdp_pb2_grpc as rpc
from robomdp.task.actions import FEET
from robomdp.task.description import Description

if TYPE_CHECKING:
    from robomdp.estimation.model import EstimatedModel


class Client:
    """The calls beside reset and step, for which `robot="grpc://HOST:PORT"` is the way."""

    def __init__(self, url: str = "grpc://127.0.0.1:50051") -> None:
        self.url = url
        self._is_closed = False
        self._connect()

    def _connect(self) -> None:
        self._connection = Connection(self.url)
        self._stub = rpc.RobotStub(self._connection.channel)

    def describe(self, actions: str = FEET) -> Description:
        request = pb.DescribeRequest(action_set=actions)
        with self.errors():
            return messages.read_description(self.call("Describe", request, DEADLINE_S))

    def rollout(
        self,
        policy: PolicyLike = RANDOM,
        *,
        epsilon: float = 0,
        episodes: int | None = None,
        steps: int | None = None,
        seed: int | None = None,
        retrace: bool = False,
        brought_back: bool = False,
    ) -> Summary:
        """Like `robomdp.run`, but inside the server, with no round trip for each step."""
        behaviour = load_behaviour(policy)
        if not isinstance(behaviour, str | Policy):
            raise ConfigError(
                f"A server runs no client's code. Use run(robot='{self.url}') for it."
            )
        limits.rollout_episodes(episodes, steps, max_steps=1)
        request = pb.RolloutRequest(
            name=behaviour if isinstance(behaviour, str) else None,
            file=None
            if isinstance(behaviour, str)
            else limits.checked_policy(behaviour.to_bytes()),
            epsilon=checked_epsilon(epsilon),
            episodes=episodes,
            steps=steps,
            seed=None if seed is None else checked_seed(seed),
            retrace=retrace,
            brought_back=brought_back,
        )
        replies, done = Replies(self.call("Rollout", request), self.url), list[Episode]()
        try:
            with self.errors():
                start = replies.next().start
                description = messages.read_description(start.opened.description)
                ahead = description.max_steps or steps or 0  # the most steps until the next reply
                while reply := replies.next(ahead * description.step_s):
                    done.append(messages.read_episode(reply.episode))
                    ahead += retrace * done[-1].steps
        finally:
            replies.cancel()  # on Ctrl-C, this stops the robot
        predicted = start.predicted_return if start.HasField("predicted_return") else None
        return summarize(done, description, start.policy, start.seed, predicted)

    def stop(self, reason: str = "", world: int = 0) -> int:
        """Stop every world of the server, or just one. Returns how many were stopped."""
        if not (isinstance(world, int) and 0 <= world < 2**63):
            raise ConfigError(f"The world is {world!r}. Give its id, or 0 for every world.")
        with self.errors():
            return self.call("Stop", pb.StopRequest(world=world, reason=reason), DEADLINE_S).stopped

    def estimate(self, actions: str = FEET) -> "EstimatedModel":
        """The model of all that the server has logged of the robot that it serves."""
        from robomdp.service.model_messages import read_file

        request = pb.EstimateRequest(action_set=actions, as_file=True)
        with self.errors():
            return read_file(self.call("Estimate", request, ESTIMATE_DEADLINE_S))

    def call(self, method: str, request: object, deadline_s: float | None = None) -> Any:
        """Any call of the proto file, with the token if the connection has one."""
        if self._is_closed:
            raise ServiceError(f"This client of {self.url} is closed. Make a new one.")
        if self._connection.is_outdated():
            self._connection.channel.close()
            self._connect()
        return getattr(self._stub, method)(request, deadline_s, self._connection.metadata)

    def close(self) -> None:
        self._is_closed = True
        self._connection.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Raise a failed call as the error that the same fault raises locally."""
        try:
            yield
        except grpc.RpcError as error:
            raise self._connection.explain(error) from None
