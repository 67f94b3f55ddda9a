"""A hexapod loses a leg, and starts from what it knew when it had six."""

import robomdp

limping = {"simulation": {"disabled_legs": ["left_middle"]}}
common = {"robot": "mujoco", "seed": 0}

intact = robomdp.learn("intact", 200, trial_steps=100, **common)
unchanged = robomdp.run(intact.policy, config=limping, **common)
adapted = robomdp.learn(
    "limping", 150, config=limping, prior=intact.model, trial_steps=100, **common
)

walks = {"Six legs": intact.trial, "Five, old policy": unchanged, "Five, adapted": adapted.trial}
for name, walk in walks.items():
    print(f"{name:<17} {walk.speed:.3f} m/s, return {walk.discounted_return:.2f}")
