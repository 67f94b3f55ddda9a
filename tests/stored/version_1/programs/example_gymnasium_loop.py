"""Walk the scripted tripod through the Gymnasium interface, and estimate a model from the log."""

import itertools

import gymnasium

import robomdp

with gymnasium.make("robomdp/Hexapod-v0", log="runs/tripod") as env:
    env.reset(seed=0)
    for action in itertools.cycle(env.unwrapped.description.gaits["tripod"]):
        _, _, terminated, truncated, info = env.step(action)
        if terminated or truncated:
            break

model = robomdp.estimate("runs/tripod")
print(f"{model.n_transitions} transitions among {len(model.states)} cells. The last one was:")
print(model.ranges(info["cell"]))
