"""From a fast CSV log of a pendulum, with no reward in it, to a policy that swings it up."""

import numpy as np

import robomdp

TICK_S, TICKS_PER_STEP = 0.01, 10


def tick(angle, speed, torque):
    """The torque is too weak to lift the pendulum in one go. The angle is 0 where it hangs."""
    speed = speed + TICK_S * (torque - 9.81 * np.sin(angle) - 0.1 * speed)
    return angle + TICK_S * speed, speed


def height(state, action, next_state):
    return -np.cos(next_state["angle"])


random = np.random.default_rng(0)
runs = np.arange(400)
angle, speed = random.uniform(-np.pi, np.pi, len(runs)), random.uniform(-4, 4, len(runs))
rows = []
for count in range(501):
    if count % TICKS_PER_STEP == 0:
        torque = random.choice([-4.0, 0.0, 4.0], len(runs))
    rows.append(np.column_stack([runs, np.full(len(runs), count * TICK_S), angle, speed, torque]))
    angle, speed = tick(angle, speed, torque)
header = "episode,time,angle,speed,torque"
np.savetxt("pendulum.csv", np.vstack(rows), fmt="%.5g", delimiter=",", header=header)

model = robomdp.estimate(
    "pendulum.csv",
    state=["angle", "speed"],
    action="torque",
    reward=height,
    period=TICK_S * TICKS_PER_STEP,
    wrap=["angle"],
    bins={"angle": 31, "speed": {"width": 0.5}, "torque": [-2, 2]},
)
policy = robomdp.Policy.from_solution(model, robomdp.solve(model, discount=0.95))

angle, speed = 0.0, 0.0
for _ in range(100):
    torque = policy([angle, speed])
    for _ in range(TICKS_PER_STEP):
        angle, speed = tick(angle, speed, torque)
print(f"{model.n_transitions} transitions among {model.n_states} cells.")
print(f"After 10 s the pendulum is {np.degrees(np.arccos(-np.cos(angle))):.0f}° from upright.")
