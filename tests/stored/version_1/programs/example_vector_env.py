"""Log 12,800 random transitions from 64 robots at once, and estimate a model from them."""

from contextlib import closing

import gymnasium

import robomdp

with closing(
    gymnasium.make_vec("robomdp/Hexapod-v0", 64, robot="mujoco", log="runs/batch")
) as envs:
    envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(200):  # a robot whose episode ends starts the next one by itself
        envs.step(envs.action_space.sample())

model = robomdp.estimate("runs/batch")
print(f"{model.n_transitions} transitions among {len(model.states)} cells")
