import gymnasium
import robomdp

with gymnasium.make("robomdp/Hexapod-v0", log="runs/a") as env:
    env.reset(seed=0)
    for _ in range(100):
        env.step(env.action_space.sample())
model = robomdp.estimate("runs/a")  # model.P, model.R, model.N
best = robomdp.solve(model, discount=0.95)  # best.values, best.policy, best.error_bound
print(robomdp.check("runs/a").summary)  # whether to believe it: 100 steps are too few
