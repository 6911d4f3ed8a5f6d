"""Makes the manual's diagram, and the picture of each environment."""

from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

import brica_agents
import brica_env

HERE = Path(__file__).parent
STEPS = [
    ("resolve", "every setting, with its origin"),
    ("make_game", "the world's Game"),
    ("update", "one file in algorithms/"),
    ("EvalSet", "each epoch, and evaluate"),
]
AGENTS = [
    ("cli, benchmark, papers, studies", "flags; frozen tasks; experiments; sweeps"),
    ("runs", "the folder: train, resolve, resume, load"),
    ("training", "recipes, generations and the loop of epochs"),
    ("algorithms", "collect, advantages, loss, step"),
    ("agent, player, presets", "a network as an Agent, and as a Player"),
    ("networks, backends, fused", "Policy and Seq2Seq; torch and the kernel"),
    ("config", "Config, and the Settings that it becomes"),
]
ENV = [
    ("tools", "explain, check, export, play"),
    ("evaluation, metrics", "EvalSet; measures of a language"),
    ("envs, render", "Gymnasium and PettingZoo; pictures"),
    ("core", "GameSpec, Game, step, Player, rollout"),
    ("languages", "grammars and tables"),
    ("worlds", "paths, maze, items, each with its Game"),
    ("options, drawing, io", "fields with a help text; a painter; files"),
]


def diagram() -> None:
    figure, ax = plt.subplots(figsize=(9.6, 6.2), layout="constrained")
    arrow = {"arrowstyle": "-|>", "lw": 2}

    def box(left: float, height: float, width: float, name: str, about: str, colour: str) -> None:
        ax.add_patch(plt.Rectangle((left, height - 0.42), width, 0.86, color=colour))
        ax.text(left + 0.1, height + 0.08, name, size=12, weight="bold")
        ax.text(left + 0.1, height - 0.26, about, size=10 if width > 3 else 9)

    for nth, step in enumerate(STEPS):
        box(2.45 * nth, 2, 2.05, *step, "#fbe3b5")
        if nth:
            ax.annotate("", (2.45 * nth - 0.03, 2), (2.45 * nth - 0.37, 2), arrowprops=arrow)
    for left, title, layers in (0, "brica_agents", AGENTS), (5.2, "brica_env", ENV):
        ax.text(left + 2.1, 0.7, title, ha="center", size=14, weight="bold")
        for depth, layer in enumerate(layers):
            box(left, -depth, 4.2, *layer, "#e3edf5")
    ax.annotate("", (5.1, -3), (4.3, -3), arrowprops=arrow)
    ax.text(4.7, -2.8, "imports", ha="center")
    ax.set(xlim=(-0.05, 9.45), ylim=(-6.5, 2.55))
    ax.axis("off")
    figure.savefig(HERE / "architecture.png", dpi=100)


def episode(name: str, view: str | None) -> None:
    env = brica_env.parallel_env(render_mode="rgb_array", render_view=view)
    env.reset(options={"trajectory": "RIGHT RIGHT UP UP UP LEFT"})
    frames = [env.render()]
    while env.agents:
        env.step(env.expert_action())
        frames.append(env.render())
    first, *rest = (Image.fromarray(frame) for frame in frames)
    durations = [400] * len(rest) + [2000]
    first.save(HERE / f"{name}.gif", save_all=True, append_images=rest, duration=durations, loop=0)


diagram()
episode("listener", "listener")
episode("speaker", "speaker")
episode("both", None)
for name, options in ("attributes", {"attributes": 5}), ("scenes", {}):
    brica_env.render_episodes(HERE / f"{name}.png", brica_env.language(name, **options))
paths = brica_env.language(max_segments=3)
brica_env.render_episodes(HERE / "referential.png", paths, candidates=6, distractors="near")
seeds = {
    "open": 31,
    "rooms": 15,
    "corridors": 38,
    "two-way": 10,
    "dark": 3,
    "keys": 2,
    "dialogue": 3,
}
for level, seed in seeds.items():
    brica_env.render_episodes(HERE / f"maze-{level}.gif", world=f"maze-{level}", seed=seed)
pair = brica_agents.load("pretrained:maze-keys")
gloss = brica_env.explain(pair).gloss
brica_env.render_episodes(
    HERE / "glossed.gif", speaker=pair, listener=pair, episodes=2, gloss=gloss
)
key_door = f"{HERE.parents[1]}/examples/key_door.py:KeyDoor"
brica_env.render_episodes(HERE / "key-door.gif", world=key_door, seed=3)
