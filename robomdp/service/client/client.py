"""The Python client of the Robot service."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from robomdp.errors import ConfigError
from robomdp.estimation.command_tracker import checked_commands
from robomdp.estimation.policy import Policy
from robomdp.runtime.actor import RANDOM, TRIPOD, PolicyLike, checked_epsilon, load_behaviour
from robomdp.runtime.results import Episode, Summary, summarize
from robomdp.runtime.world import checked_seed
from robomdp.service import limits, messages
from robomdp.service.client.connection import Connection
from robomdp.service.client.deadlines import DEADLINE_S, ESTIMATE_DEADLINE_S, ReplyStream
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.task.actions import FEET
from robomdp.task.description import Description

if TYPE_CHECKING:
    from robomdp.estimation.model import EstimatedModel


class Client:
    """Asks a server (`robomdp serve`) for its description, rollouts, models and stops.

    To reset and step the served robot, pass `robot="grpc://HOST:PORT"` to an environment instead.
    Use a client in a `with` block, or call `close`. An error on the server is raised here with the
    same type as it would have locally. If no server answers, calls raise `ServiceError`.

    Args:
        url: The server's address, as `grpc://HOST:PORT`.

    Example:
        >>> import json, subprocess, sys
        >>> serve = "-m robomdp serve --robot mujoco --listen 127.0.0.1:0 --json".split()
        >>> server = subprocess.Popen([sys.executable, *serve], stdout=subprocess.PIPE)
        >>> url = json.loads(server.stdout.readline())["url"]
        >>> with robomdp.Client(url) as client:
        ...     client.describe().step_s
        ...     client.rollout("tripod", steps=10, seed=0).steps
        ...     client.estimate().n_transitions
        0.2
        10
        10
        >>> server.terminate()
        >>> _ = server.communicate()
    """

    def __init__(self, url: str = "grpc://127.0.0.1:50051") -> None:
        self.url = url
        self._connection = Connection(url)

    def describe(self, actions: str = FEET) -> Description:
        """Describe the served task. This moves nothing, and works while the robot is busy.

        Args:
            actions: The action set: "feet", "joints", or the name of a gait.

        Returns:
            The names, units and bounds of states and actions, the timing and the channels.
        """
        request = pb.DescribeRequest(action_set=actions)
        with self._connection.translating_errors():
            reply = self._connection.call("Describe", request, DEADLINE_S)
        return messages.read_description(reply)

    def rollout(
        self,
        policy: PolicyLike | None = None,
        *,
        command: Sequence[float] | None = None,
        epsilon: float = 0,
        episodes: int | None = None,
        steps: int | None = None,
        seed: int | None = None,
        retrace: bool = False,
        brought_back: bool = False,
    ) -> Summary:
        """Like `robomdp.run`, but inside the server, with no round trip for each step.

        The steps go to the server's log. Ctrl-C stops the robot.

        Args:
            policy: "random", the name of a gait, a `Policy` or a policy file. A server runs no
                code of its clients, so a function is refused. By default it is "random", or
                "tripod" if there is a command.
            command: m/s forward, m/s to the left and rad/s to the left, on a tuned config.
            epsilon: The probability of taking a random action instead of the policy's.
            episodes: How many episodes to run. One, if neither this nor `steps` is given.
            steps: How many steps to run in total, instead of a number of episodes.
            seed: Makes a simulated run repeatable. If None, the server draws one.
            retrace: Let a real robot walk back by itself at its distance limit.
            brought_back: Tell the server that its robot has been carried back to its start.

        Returns:
            The same summary as `robomdp.run` gives.
        """
        if policy is None:
            policy = RANDOM if command is None else TRIPOD
        behaviour = load_behaviour(policy)
        if not isinstance(behaviour, str | Policy):
            raise ConfigError(
                f"A server runs no client's code. Use run(robot='{self.url}') for it."
            )
        limits.rollout_episodes(episodes, steps, max_steps=1)
        request = pb.RolloutRequest(
            epsilon=checked_epsilon(epsilon),
            episodes=episodes,
            steps=steps,
            seed=None if seed is None else checked_seed(seed),
            retrace=retrace,
            brought_back=brought_back,
        )
        if command is not None:
            request.command.extend(checked_commands(command, 1)[0].tolist())
            if not self.describe().is_steerable:  # a server of an older version would ignore it
                raise ConfigError(
                    f"{self.url} serves a task that cannot be steered. Start it with a tuned "
                    "config, such as omni or one from `robomdp tune`."
                )
        if isinstance(behaviour, str):
            request.name = behaviour
        else:
            request.file = limits.checked_policy(behaviour.to_bytes())
        replies = ReplyStream(self._connection.call("Rollout", request), self.url)
        finished: list[Episode] = []
        try:
            with self._connection.translating_errors():
                start = replies.next().start
                description = messages.read_description(start.opened.description)
                most_steps_to_reply = description.max_steps or steps or 0
                while reply := replies.next(most_steps_to_reply * description.step_s):
                    finished.append(messages.read_episode(reply.episode))
                    if retrace:  # the robot may first walk back along all its earlier steps
                        most_steps_to_reply += reply.episode.steps
        finally:
            replies.cancel()  # on Ctrl-C, this stops the robot
        predicted = start.predicted_return if start.HasField("predicted_return") else None
        return summarize(finished, description, start.policy, start.seed, predicted)

    def stop(self, reason: str = "", world: int = 0) -> int:
        """Stop the server's robots, whichever client drives them, until their next reset.

        Args:
            reason: Shown to the clients that drive them.
            world: The id of one world (`Opened.world` in the proto file), or 0 for every world.

        Returns:
            How many worlds were stopped.
        """
        if not (isinstance(world, int) and 0 <= world < 2**63):
            raise ConfigError(f"The world is {world!r}. Give its id, or 0 for every world.")
        return self._connection.stop(reason, world)

    def estimate(self, actions: str = FEET) -> "EstimatedModel":
        """Estimate a model from all the steps that the server has logged of its robot.

        Args:
            actions: The action set whose log to use: "feet", or the name of a gait.

        Returns:
            The model, over the grid of the server's config.
        """
        from robomdp.service.model_messages import read_file  # imports SciPy, which is slow

        request = pb.EstimateRequest(action_set=actions, as_file=True)
        with self._connection.translating_errors():
            return read_file(self._connection.call("Estimate", request, ESTIMATE_DEADLINE_S))

    def close(self) -> None:
        """Close the connection. The server keeps running."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
