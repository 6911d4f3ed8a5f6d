"""Pass free word order down three generations, and watch what the agents say."""

import brica_agents

config = brica_agents.Config(
    language="free-markers", max_segments=3, lr=0.005, epochs=25, generations=3
)
run = brica_agents.train(config, "runs/lineage", resume=True)

for summary in run.summaries():
    agent = brica_agents.load(run.path, generation=summary["generation"])
    print(
        f"generation {summary['generation']}: Speaker {summary['speaker_accuracy']:.0%},"
        f" {summary['greedy_orders']} of 6 orders: {agent.describe('LEFT UP UP RIGHT')}"
    )
