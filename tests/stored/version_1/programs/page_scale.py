import gymnasium
import robomdp

envs = gymnasium.make_vec("robomdp/Hexapod-v0", num_envs=16, robot="mujoco", log="runs/a")
states, info = envs.reset(seed=0)
for _ in range(20):
    states, rewards, terminated, truncated, info = envs.step(envs.action_space.sample())
envs.close()
