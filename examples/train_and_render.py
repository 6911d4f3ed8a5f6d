"""Train an agent, talk to it, and save a GIF of it playing both roles."""

import brica_agents
import brica_env

config = brica_agents.Config(language="backward-markers", max_segments=4, epochs=15)
run = brica_agents.train(config, "runs/backward", resume=True)

agent = brica_agents.load(run.path)
utterance = agent.describe("LEFT UP UP RIGHT")
print(f'"{utterance}" -> {agent.follow(utterance)}')
brica_env.render_episodes(run.path / "agent.gif", speaker=agent, listener=agent)
