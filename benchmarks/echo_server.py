"""The least that gRPC can cost: a bare stream that echoes, and one that also takes a step.

Run as a script, it prints its port. It uses only robomdp's public API, so that it can run with
another checkout's package.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import gymnasium
import numpy as np

import robomdp  # noqa: F401 (registers the environments)

ECHO = "/bench.Echo/Echo"
STEPPING_ECHO = "/bench.Echo/Step"


def stepping_echo(requests, _):
    random = np.random.default_rng(0)
    with closing(gymnasium.make_vec("robomdp/Hexapod-v0", 1, robot="mujoco")) as envs:
        envs.reset(seed=0)
        for request in requests:
            envs.step(random.integers(16, size=1))
            yield request


def main() -> None:
    server = grpc.server(ThreadPoolExecutor(8))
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
