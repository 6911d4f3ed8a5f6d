"""A lazy Speaker and an impatient Listener (Rita et al. 2020): are frequent meanings said briefly?

Run it with `brica study examples/lazy_and_impatient.py --out runs/recipes`.
"""

import torch

from brica_agents.studies import Check, Claim, Study, at_generation, band, minus, panels

OBJECTS = {"world": "attributes", "attributes": 1, "values": 30}
SETTINGS = {"arch": "gru", "hidden": 32, "vocab_size": 8, "max_words": 6, "samples": 4}
# The total entropy bonus is the paper's. It pays for long utterances, which the method needs at
# first: an impatient Listener gives a new Speaker no other reason to speak.
SETTINGS |= {"zipf": 1.0, "lr": 0.005, "entropy_bonus": 0.02, "entropy": "total"}


def impatience(listener, heard, targets):
    """The target's mean log-probability after each word. Silence counts as one word."""
    heard, targets = (torch.as_tensor(ids).cpu() for ids in (heard, targets))
    counts = (heard != 0).sum(dim=1).clamp(min=1)
    rows, ends = (torch.arange(heard.shape[1]) < counts[:, None]).nonzero(as_tuple=True)
    prefixes = heard[rows] * (torch.arange(heard.shape[1]) <= ends[:, None])
    log_probs = listener.log_prob("listener", prefixes, targets[rows]).cpu()
    return torch.zeros(len(heard)).index_add(0, rows, log_probs) / counts


def loss(agent, batch):
    if batch.role == "listener":
        return -impatience(agent, batch.sources, batch.targets) @ batch.weights.cpu()
    return -agent.log_prob("speaker", batch.sources, batch.targets) @ batch.weights


def reward(played, speaker, listener):
    cost = played.success.mean() ** 45 / 10  # Words cost only once the pair succeeds.
    words = (played.said != 0).sum(axis=1)
    return impatience(listener, played.heard, played.targets).numpy() - cost * words


def trials(plan):
    seeds, shared = plan.pick(2, 5, 10), SETTINGS | {"communication_epochs": plan.pick(1, 15, 60)}
    own = plan.trials([OBJECTS], seeds, {"agents": "lazimpa"}, loss=loss, reward=reward, **shared)
    return own + plan.trials([OBJECTS], seeds, {"agents": "standard"}, **shared)


def figure(results):
    drawn, (ax,) = panels(1, 1)
    for agents, rows in results[results["kept"]].groupby("agents"):
        table = rows.filter(like="length_from_rank_").melt(value_name="words")
        table["rank"] = table["variable"].str.extract(r"(\d+)").astype(int)
        band(ax, table, "rank", "words", agents)
    ax.set(xlabel="frequency rank", xticks=[1, 2, 4, 8, 16], ylabel="words", ylim=(0, 6.5))
    ax.legend()
    return drawn


COLUMNS = {"length_rank_correlation": {"above": 0}, "length_from_rank_1": {}, "train_success": {}}
checks = []
for column, bounds in COLUMNS.items():
    ours, plain = (at_generation(0, column, agents=name) for name in ("lazimpa", "standard"))
    checks += [Check(column, ours, **bounds), Check(f"{column} - standard's", minus(ours, plain))]
claim = Claim("brevity", "Lazy and impatient agents say frequent meanings in fewer words.", checks)
STUDY = Study("lazimpa", "A lazy Speaker and an impatient Listener", trials, figure, [claim])
