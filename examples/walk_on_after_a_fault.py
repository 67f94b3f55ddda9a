"""A leg goes limp in mid-stride. The policy names it, and walks on with five. Takes a minute."""

import gymnasium

import robomdp

learned = robomdp.learn("runs/bank", robot="mujoco", config="omni-faults", seed=0, trial_steps=0)
policy = learned.policy

fault = {"leg": "left_front", "kind": "limp", "at_s": 2}
config = {"extends": "omni-faults", "simulation": {"faults": [fault]}}
command = (0.2, 0, 0)
with gymnasium.make("robomdp/Hexapod-v0", robot="mujoco", config=config) as env:
    observation, _ = env.reset(seed=0, options={"command": command})
    condition = None
    for step in range(40):
        action = policy(observation, step, command)
        if policy.condition != condition:
            condition = policy.condition
            print(f"{step * env.unwrapped.description.step_s:.2f} s: {condition}")
        observation, *_ = env.step(action)

print(robomdp.run(policy, robot="mujoco", config=config, command=command))
