from pathlib import Path

import robomdp

Path("commute.csv").write_text("""\
state,action,reward,next_state
home,bus,-1,late
late,walk,0,work
work,bus,5,home
home,bus,5,work
""")
model = robomdp.estimate("commute.csv")
print(model.successors("home", "bus"))  # {'late': 0.5, 'work': 0.5}
print(model.count("home", "bus"), model.reward("home", "bus"))  # 2 2.0
model.save("model.npz")
import gymnasium

with robomdp.LogTransitions(gymnasium.make("CartPole-v1"), "runs/pole") as env:
    env.reset(seed=0)
    for _ in range(500):
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
pole = robomdp.estimate("runs/pole", bins={"state_2": 4, "state_3": [-0.5, 0.5]})
upright = robomdp.estimate(
    "runs/pole",
    features={"leaning": lambda state: state["state_2"] + 0.2 * state["state_3"]},
    bins={"leaning": 5},
    reward=lambda state, action, next_state: -abs(next_state["leaning"]),
)
known = [
    {"state": "work", "action": "quit", "next_state": "beach", "reward": 9, "terminated": True}
]
model = robomdp.estimate("commute.csv", known=known)
policy = robomdp.Policy.from_solution(pole, robomdp.solve(pole, discount=0.95))
policy.save("policy.npz")
action = robomdp.load_policy("policy.npz")([0.0, 0.1, -0.02, 0.3])
