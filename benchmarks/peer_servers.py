"""What the service is compared with: a bare stream echo, and robomdp's simulator in dm_env_rpc.

`python -m benchmarks.peer_servers` serves both, and prints its port. Neither logs.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import gymnasium
import numpy as np
from dm_env_rpc.v1 import dm_env_rpc_pb2 as pb
from dm_env_rpc.v1 import dm_env_rpc_pb2_grpc as rpc
from dm_env_rpc.v1.connection import Connection
from dm_env_rpc.v1.tensor_utils import pack_tensor, unpack_tensor

from robomdp.envs.opening import open_world

ECHO, STEPPING_ECHO = "/bench.Echo/Echo", "/bench.Echo/Step"
_ACTION, _STATE, _REWARD = 1, 1, 2  # the ids of the tensors


class Servicer(rpc.EnvironmentServicer):
    def Process(self, requests, context):
        settings = next(requests).join_world.settings
        robots = unpack_tensor(settings["robots"]).item()
        with open_world("mujoco", count=robots) as world:
            yield pb.EnvironmentResponse(join_world=pb.JoinWorldResponse())
            for request in requests:
                response = pb.EnvironmentResponse()
                if request.HasField("reset"):
                    world.reset(range(robots))
                    response.reset.SetInParent()
                else:
                    row = world.step(unpack_tensor(request.step.actions[_ACTION]))
                    ended = (row.terminated | row.truncated).any()
                    response.step.state = pb.INTERRUPTED if ended else pb.RUNNING
                    response.step.observations[_STATE].CopyFrom(pack_tensor(row.next_state))
                    response.step.observations[_REWARD].CopyFrom(pack_tensor(row.reward))
                yield response


class DmEnvRpcClient:
    """The plain connection, without the adaptor's checks, shaped like a vector environment."""

    def __init__(self, address: str, robots: int) -> None:
        self.num_envs, self._channel = robots, grpc.insecure_channel(address)
        self._connection = Connection(self._channel)
        self._connection.send(pb.JoinWorldRequest(settings={"robots": pack_tensor(robots)}))

    def reset(self, seed: int) -> None:
        self._connection.send(pb.ResetRequest())

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        request = pb.StepRequest(
            actions={_ACTION: pack_tensor(actions)}, requested_observations=[_STATE, _REWARD]
        )
        reply = self._connection.send(request)
        if reply.state != pb.RUNNING:
            self.reset(0)
        return unpack_tensor(reply.observations[_STATE]), unpack_tensor(reply.observations[_REWARD])

    def close(self) -> None:
        self._channel.close()


def stepping_echo(requests, _):
    random = np.random.default_rng(0)
    with closing(gymnasium.make_vec("robomdp/Hexapod-v0", 1, robot="mujoco")) as envs:
        envs.reset(seed=0)
        for request in requests:
            envs.step(random.integers(16, size=1))
            yield request


def main() -> None:
    server = grpc.server(ThreadPoolExecutor(8))
    rpc.add_EnvironmentServicer_to_server(Servicer(), server)
    echo = grpc.stream_stream_rpc_method_handler(lambda requests, _: requests)
    step = grpc.stream_stream_rpc_method_handler(stepping_echo)
    service = grpc.method_handlers_generic_handler("bench.Echo", {"Echo": echo, "Step": step})
    server.add_generic_rpc_handlers([service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
