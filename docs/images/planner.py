"""Makes planner.png: what the planners of two trained Speakers make of a map."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch

import brica_agents
import brica_env

EPISODES = 40

figure, rows = plt.subplots(2, 4, figsize=(10, 5.4), layout="constrained")
for axes, level in zip(rows, ("maze-dark", "maze-dialogue"), strict=True):
    pair = brica_agents.load(f"pretrained:{level}")
    played = brica_env.rollout(pair, pair, episodes=EPISODES, steps="speaker", observation="dict")
    episode = played.distances.argmax()
    steps = played.steps["speaker"]
    first = steps.observations[steps.acted[:, episode].argmax()]
    seen = {name: torch.as_tensor(part[episode : episode + 1]) for name, part in first.items()}
    with torch.no_grad():
        (plan,) = pair.part("speaker").network.plans(seen)

    tiles = pair.game.built_world.tile_set
    cells = seen["cells"][0].numpy()
    codes = (cells[:, :, None] == tiles.features).all(axis=3).argmax(axis=2)
    side = len(codes)
    picture = tiles.pictures(32)[codes].swapaxes(1, 2).reshape(32 * side, 32 * side, 3)
    for ax in (axes[0], axes[3]):
        ax.imshow(picture, extent=(-0.5, side - 0.5, side - 0.5, -0.5))
    axes[1].imshow(plan.gates[0], cmap="gray", vmin=0, vmax=1)
    ends = np.stack([plan.source[0], plan.start[0]], axis=2)
    axes[2].imshow((ends @ np.array([[1, 0.6, 0], [0.3, 0.7, 1]])).clip(0, 1))
    down, across = np.divmod(plan.visits[0].numpy(), side)
    axes[3].plot(across, down, color="white", linewidth=3)
    axes[0].set_ylabel(level, fontsize=12)
    for ax in axes:
        ax.set(xticks=[], yticks=[])
titles = "The Speaker's map", "Gates (white is open)", "Source (orange), start (blue)", "Route"
for ax, title in zip(rows[0], titles, strict=True):
    ax.set_title(title)
figure.savefig(Path(__file__).with_name("planner.png"), dpi=80)
