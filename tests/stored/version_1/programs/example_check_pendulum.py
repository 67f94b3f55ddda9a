"""A pendulum's angle alone is no Markov state. `check` says so, and names what is missing."""

import numpy as np

import robomdp
from robomdp.report.check_page import write_page

random, runs, rows = np.random.default_rng(0), np.arange(100), []
angle, speed = random.uniform(-np.pi, np.pi, len(runs)), random.normal(0, 2, len(runs))
for _ in range(100):
    torque = random.choice([-2, 0, 2], len(runs))
    rows.append([runs, angle, speed, torque, -np.cos(angle)])
    speed = speed + 0.1 * (torque - 9.81 * np.sin(angle) - 0.1 * speed)
    angle = angle + 0.1 * speed
names = ["episode", "angle", "speed", "action", "reward"]
log = dict(zip(names, np.hstack(rows), strict=True))

found = robomdp.check(log, state="angle", wrap="angle", bins={"angle": 12}, discount=0.95)
print(found.summary)
print(found.markov.summary)
for remedy in found.markov.remedies:
    print(f"  {remedy.gain:.2f} nats a step: {remedy.advice}")
write_page("pendulum.html", found, "A pendulum, seen without its speed")
