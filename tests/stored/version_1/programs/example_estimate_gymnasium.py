"""Log random steps in any Gymnasium environment, and solve the model that they give."""

import gymnasium

import robomdp

with robomdp.LogTransitions(gymnasium.make("FrozenLake-v1"), "runs/lake") as env:
    env.action_space.seed(0)
    env.reset(seed=0)
    for _ in range(20_000):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if terminated or truncated:
            env.reset()

model = robomdp.estimate("runs/lake")
for state, probability in model.successors(0, 2).items():
    low, high = model.interval(0, 2, state)
    print(f"Going right from 0 leads to {state}: {probability:.3f} ({low:.3f} to {high:.3f})")
print(f"The start is worth {robomdp.solve(model, discount=0.99).value(0):.3f}")
