"""Find a policy that swings a pendulum up, from a 100 Hz CSV log that has no reward column."""

import numpy as np

import robomdp

TICK_S = 0.01  # the time between two rows of the log
TICKS_PER_STEP = 10  # the policy decides at every tenth row
EPISODES = 400


def tick(angle, speed, torque):
    """Advance the pendulum, which hangs at angle 0. The torque cannot lift it in one swing."""
    speed = speed + TICK_S * (torque - 9.81 * np.sin(angle) - 0.1 * speed)
    return angle + TICK_S * speed, speed


def height(state, action, next_state):
    """The reward: -1 when the pendulum hangs, and 1 when it is upright."""
    return -np.cos(next_state["angle"])


# Write the log: all episodes are simulated at once, with a new random torque at each step.
random = np.random.default_rng(0)
angle = random.uniform(-np.pi, np.pi, EPISODES)
speed = random.uniform(-4, 4, EPISODES)
rows = []
for tick_index in range(501):
    if tick_index % TICKS_PER_STEP == 0:
        torque = random.choice([-4.0, 0.0, 4.0], EPISODES)
    time_s = np.full(EPISODES, tick_index * TICK_S)
    rows.append(np.column_stack([np.arange(EPISODES), time_s, angle, speed, torque]))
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

# Control the pendulum with the policy, starting from rest.
angle = 0.0
speed = 0.0
for _ in range(100):
    torque = policy([angle, speed])
    for _ in range(TICKS_PER_STEP):
        angle, speed = tick(angle, speed, torque)
print(f"{model.n_transitions} transitions among {model.n_states} cells.")
from_upright_deg = np.degrees(np.arccos(-np.cos(angle)))
print(f"After 10 s the pendulum is {from_upright_deg:.0f}° from upright.")
