"""What the service is compared with: robomdp's simulator in dm_env_rpc.

`python -m benchmarks.peer_servers` serves it, and prints its port. It logs nothing.
"""

from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
from dm_env_rpc.v1 import dm_env_rpc_pb2 as pb
from dm_env_rpc.v1 import dm_env_rpc_pb2_grpc as rpc
from dm_env_rpc.v1.connection import Connection
from dm_env_rpc.v1.tensor_utils import pack_tensor, unpack_tensor

from robomdp.envs.opening import open_world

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
        self.num_envs = robots
        self._channel = grpc.insecure_channel(address)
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


def main() -> None:
    server = grpc.server(ThreadPoolExecutor(8))
    rpc.add_EnvironmentServicer_to_server(Servicer(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
