"""A client of the Robot service."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

import grpc

from robomdp.errors import ConfigError, ServiceError
from robomdp.estimation.policy import Policy
from robomdp.service import messages
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.service.v1 import robomdp_pb2_grpc as rpc
from robomdp.task.actions import FEET
from robomdp.task.actor import RANDOM, PolicyLike, load_behaviour
from robomdp.task.description import Description
from robomdp.task.episodes import episode_count
from robomdp.task.results import Summary, summarize
from robomdp.task.world import checked_seed

if TYPE_CHECKING:
    from robomdp.estimation.model import EstimatedModel

DEADLINE_S = 30.0
_OPTIONS = [
    *messages.KEEPALIVE,
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),  # or a failed connection's back-off outlives its client
]


class Client:
    """The calls beside reset and step, for which `robot="grpc://HOST:PORT"` is the way."""

    def __init__(self, url: str = "grpc://127.0.0.1:50051") -> None:
        self.url, address = url, url.removeprefix("grpc://").rstrip("/")
        host, _, port = address.rpartition(":")
        if not host or not port.isdecimal():
            raise ConfigError(f"'{url}' is not an address. Write it as grpc://HOST:PORT.")
        self._channel = grpc.insecure_channel(address, _OPTIONS)
        self.stub = rpc.RobotStub(self._channel)

    def describe(self, actions: str = FEET) -> Description:
        with self.errors():
            reply = self.stub.Describe(pb.DescribeRequest(action_set=actions), timeout=DEADLINE_S)
        return messages.read_description(reply)

    def rollout(
        self,
        policy: PolicyLike = RANDOM,
        *,
        epsilon: float = 0,
        episodes: int | None = None,
        steps: int | None = None,
        seed: int | None = None,
        retrace: bool = False,
    ) -> Summary:
        """Like `robomdp.run`, but inside the server, with no round trip for each step."""
        behaviour = load_behaviour(policy)
        if not isinstance(behaviour, str | Policy):
            raise ConfigError(
                f"A server runs no client's code. Use run(robot='{self.url}') for it."
            )
        episode_count(episodes, steps, max_steps=1)
        call = self.stub.Rollout(
            pb.RolloutRequest(
                name=behaviour if isinstance(behaviour, str) else None,
                file=behaviour.to_bytes() if isinstance(behaviour, Policy) else None,
                epsilon=epsilon,
                episodes=episodes,
                steps=steps,
                seed=None if seed is None else checked_seed(seed),
                retrace=retrace,
            )
        )
        try:
            with self.errors():
                start = next(call).start
                done = [messages.read_episode(reply.episode) for reply in call]
        finally:
            call.cancel()  # on Ctrl-C, this stops the robot
        predicted = start.predicted_return if start.HasField("predicted_return") else None
        description = messages.read_description(start.opened.description)
        return summarize(done, description, start.policy, start.seed, predicted)

    def stop(self, reason: str = "", world: int = 0) -> int:
        """Stop every world of the server, or just one. Returns how many were stopped."""
        with self.errors():
            return self.stub.Stop(
                pb.StopRequest(world=world, reason=reason), timeout=DEADLINE_S
            ).stopped

    def estimate(self, actions: str = FEET) -> "EstimatedModel":
        """The model of everything that the server has logged."""
        from robomdp.service.tables import read_file

        with self.errors():
            return read_file(
                self.stub.Estimate(pb.EstimateRequest(action_set=actions, as_file=True))
            )

    def close(self) -> None:
        self._channel.close()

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
            raise self.explain(error) from None

    def explain(self, error: grpc.RpcError) -> Exception:
        details = error.details() or ""
        for item in error.trailing_metadata() or ():
            if item.key == messages.ERROR_KEY:
                return messages.error_named(str(item.value), details)
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            return ServiceError(
                f"No server answers at {self.url}. Check the address, or start one with "
                f"`robomdp serve`. ({details})"
            )
        return ServiceError(f"The call to {self.url} failed with {error.code().name}: {details}")
