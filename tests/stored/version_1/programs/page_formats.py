import json
from pathlib import Path

import gymnasium
import numpy as np
import pyarrow as pa

import robomdp

with robomdp.LogTransitions(gymnasium.make("CartPole-v1"), "runs/pole") as env:
    env.reset(seed=0)
    env.step(1)

for path in sorted(Path("runs/pole").glob("[!.]*.arrows")):
    stream = pa.ipc.open_stream(path)
    print(json.loads(stream.schema.metadata[b"robomdp.header"])["meaning"])
    for batch in stream:
        print(batch["next_state"].to_pylist())
robomdp.estimate("runs/pole", bins=2).save("model.npz")
with np.load("model.npz") as archive:
    facts = json.loads(archive["robomdp"].tobytes())
    print(facts["discretizer"]["states"]["edges"], archive["count"])
