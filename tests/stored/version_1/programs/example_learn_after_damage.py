"""A hexapod loses a leg, and starts from what it knew when it had six."""

import robomdp

limping = {"simulation": {"disabled_legs": ["left_middle"]}}
common = {"robot": "mujoco", "seed": 0}

# One episode's return varies widely on five legs, so take three, as a trial does.
intact = robomdp.learn("intact", 200, **common)
unchanged = robomdp.run(intact.policy, config=limping, episodes=3, **common)
adapted = robomdp.learn("limping", 150, config=limping, prior=intact.model, **common)

walks = {"Six legs": intact.trial, "Five, old policy": unchanged, "Five, adapted": adapted.trial}
for name, walk in walks.items():
    print(f"{name:<17} {walk.speed:.3f} m/s, return {walk.discounted_return:.2f}")
