"""A training loop of your own. Usage: python own_loop.py [SEED]"""

import sys

import torch

import brica_agents
import brica_env

seed = int(sys.argv[1]) if sys.argv[1:] else 0
agent = brica_agents.new_agent(brica_agents.Config(language="forward", max_segments=3, seed=seed))
optimiser = torch.optim.AdamW(agent.network.parameters(), lr=0.01)
for epoch in range(25):
    for batch in brica_agents.batches(agent.language, "listener", seed=100 * seed + epoch):
        loss = -agent.log_prob(batch.role, batch.sources, batch.targets) @ batch.weights
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
report = brica_env.evaluate(agent.language, agent)
print(f"{seed},{report['listener_accuracy']:.4f}")
