"""A pendulum's angle alone is not a Markov state. `check` says so, and names what is missing."""

import numpy as np

import robomdp
from robomdp.report.check_page import write_page

EPISODES = 100
STEP_S = 0.1

# Simulate all episodes at once, with random torques.
random = np.random.default_rng(0)
angle = random.uniform(-np.pi, np.pi, EPISODES)
speed = random.normal(0, 2, EPISODES)
steps = []
for _ in range(100):
    torque = random.choice([-2, 0, 2], EPISODES)
    reward = -np.cos(angle)
    steps.append([np.arange(EPISODES), angle, speed, torque, reward])
    speed = speed + STEP_S * (torque - 9.81 * np.sin(angle) - 0.1 * speed)
    angle = angle + STEP_S * speed
column_names = ["episode", "angle", "speed", "action", "reward"]
log = dict(zip(column_names, np.hstack(steps), strict=True))

result = robomdp.check(log, state="angle", wrap="angle", bins={"angle": 12}, discount=0.95)
print(result.summary)
print(result.markov.summary)
for remedy in result.markov.remedies:
    print(f"  {remedy.gain:.2f} nats per step: {remedy.advice}")
write_page("pendulum.html", result, "A pendulum, seen without its speed")
