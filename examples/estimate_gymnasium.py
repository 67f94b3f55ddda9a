"""Log random steps in any Gymnasium environment, estimate a model from them, and solve it."""

import gymnasium

import robomdp

START = 0  # the top left square of the lake
GO_RIGHT = 2

with robomdp.LogTransitions(gymnasium.make("FrozenLake-v1"), "runs/lake") as env:
    env.action_space.seed(0)
    env.reset(seed=0)
    for _ in range(20_000):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if terminated or truncated:
            env.reset()

model = robomdp.estimate("runs/lake")
for state, probability in model.successors(START, GO_RIGHT).items():
    low, high = model.interval(START, GO_RIGHT, state)
    print(f"Going right leads to square {state}: {probability:.3f} ({low:.3f} to {high:.3f})")
solution = robomdp.solve(model, discount=0.99)
print(f"The value of the start is {solution.value(START):.3f}")
