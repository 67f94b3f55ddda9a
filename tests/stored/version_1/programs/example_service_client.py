"""Start a server, fill its log with a rollout, and solve the model that it sends back."""

import json
import subprocess
import sys

import robomdp

command = [sys.executable, "-m", "robomdp", "serve", "--listen", "127.0.0.1:0", "--json"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        url = json.loads(server.stdout.readline())["url"]
        with robomdp.Client(url) as client:
            client.rollout("tripod", epsilon=0.2, steps=500, seed=0)
            model = client.estimate().cautious()
            policy = robomdp.Policy.from_solution(model, robomdp.solve(model, discount=0.95))
            print(f"The solved policy walks at {client.rollout(policy, seed=1).speed:.3f} m/s")
    finally:
        server.terminate()
