import gymnasium
import robomdp

with gymnasium.make("robomdp/Hexapod-v0", log="runs/a") as env:
    observation, info = env.reset(seed=0)
    for _ in range(20):
        observation, reward, terminated, truncated, info = env.step(env.action_space.sample())
    print(info["cell"], info["speed_m_s"], env.unwrapped.description.meaning.state_names[:2])
