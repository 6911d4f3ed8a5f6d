"""Two agents take turns through PettingZoo's AEC API. Here they act at random."""

import brica_env

env = brica_env.env(language="forward-markers", max_segments=2, render_mode="ansi")
env.reset(seed=0)
for agent in env.agent_iter():
    observation, reward, terminated, truncated, info = env.last()
    if terminated or truncated:
        print(f"{agent} got {reward}")
        env.step(None)
    else:
        env.step(env.action_space(agent).sample(info["action_mask"]))
print(env.render())
env.close()
