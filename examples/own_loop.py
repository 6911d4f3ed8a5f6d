"""A training loop of your own. Usage: python own_loop.py [SEED [DEVICE]]"""

import sys

import torch

import brica_agents
import brica_env

seed = int(sys.argv[1]) if sys.argv[1:] else 0
device = sys.argv[2] if sys.argv[2:] else "cpu"
config = brica_agents.Config(language="forward", max_segments=3, seed=seed, device=device)
agent = brica_agents.new_agent(config)
optimiser = torch.optim.AdamW(agent.network.parameters(), lr=0.01)
for epoch in range(25):
    order = 100 * seed + epoch
    for batch in brica_agents.batches(agent.language, "listener", seed=order, device=device):
        loss = -agent.log_prob(batch.role, batch.sources, batch.targets) @ batch.weights
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
report = brica_env.evaluate(agent.language, agent)
print(f"{seed},{report['listener_accuracy']:.4f}")
