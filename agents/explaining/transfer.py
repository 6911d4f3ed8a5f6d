"""Ease of transfer (Chaabouni et al. 2022): how fast a new Listener learns a language."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from brica_env import Agent, GameSpec
from brica_env.core.agents import game_of

from ..config import Config
from ..reporting.progress import Row
from ..runs.train import train
from ..training.generation import Generation

EPOCHS = 10
EPISODES_AN_EPOCH = 1280
BATCH = 64
LEARNING_RATE = 0.006
KEPT = (
    "candidates",
    "distractors",
    "augment",
    "split_seed",
    "split_sizes",
    "relabel",
    "exchanges",
    "report_vocab_size",
    "max_report_words",
)
CURVES = ("train_success", "success", "success_shuffled")


def ease_of_transfer(speaker: Agent, seed: int = 0, **changes: Any) -> dict[str, Any]:
    """The learning curve of a new Listener, and its mean."""
    _, rows = new_listener(speaker, game_of([speaker], None, changes), seed)
    if not rows[0].get("held_out", True):
        rows = [row | {"success": None} for row in rows]
    curve = [
        {"episodes": row["epoch"] * EPISODES_AN_EPOCH} | {key: row[key] for key in CURVES}
        for row in rows
    ]
    return {"curve": curve, "ease": sum(row["train_success"] for row in curve) / len(curve)}


def new_listener(
    speaker: Agent, game: GameSpec, seed: int, given_routes: bool = False
) -> tuple[Agent, list[Row]]:
    """The built-in policy, taught the right moves for a Speaker's words, and its epochs."""
    options = {key: getattr(game, key) for key in KEPT} | game.world_settings
    if game.observation == "pixels":
        options["observation"] = "pixels"

    listeners: list[Agent] = []

    def recipe(generation: Generation) -> None:
        listeners.append(generation.new_agent("listener"))
        generation.communicate(speaker, listeners[0], freeze="speaker")

    config = Config(
        language=game.built_language,
        arch="policy",
        given_routes=given_routes,
        recipe=recipe,
        estimator="reinforce",  # No gradient reaches the Speaker.
        communication_epochs=EPOCHS,
        epoch_size=EPISODES_AN_EPOCH,
        batch_size=BATCH,
        samples=1,
        communication_lr=LEARNING_RATE,
        seed=seed,
        **options,
    )
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        rows = train(config, Path(folder) / "run", progress=False, plot=False).metrics()
    return listeners[0], rows
