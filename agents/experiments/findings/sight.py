"""The paper's Listener walks blind. Does its bias for forward order survive in agents that see?"""

import math
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import brica_env
from brica_env.drawing.palette import PALETTE
from brica_env.metrics.order import speech_record
from brica_env.worlds.paths import segment_counts

from ...agent import NeuralAgent
from ...reporting.plots import GREY, band, legend_below, panels, percent
from ...studies.analysis import at_generation, change, family_bands, minus, select, speed
from ...studies.claims import Check, Claim
from ...studies.study import Plan, Study, Trial

FORWARD, BACKWARD, FREE = "forward-markers", "backward-markers", "free-markers"
SEGMENTS = 3
"""The most in an utterance. The rooms have few longer routes, too few to count orders on."""
ORDERS = 6


def trials(plan: Plan) -> list[Trial]:
    shared: dict[str, Any] = {"world": "maze-rooms", "max_segments": SEGMENTS, "measure": orders}
    shared |= {"epochs": plan.pick(2, 6, 12), "epoch_size": plan.pick(256, 6400, 12800)}
    seeds = plan.pick(2, 5, 10)
    return [
        *plan.without("generations").trials([FORWARD, BACKWARD], seeds, **shared),
        *plan.trials([FREE], seeds, generations=plan.pick(1, 5, 10), **shared),
    ]


def orders(agent: NeuralAgent) -> dict[str, float | None]:
    """The order of the sampled utterances that describe a route of three segments completely."""
    played = brica_env.rollout(agent, episodes=1000, sample=True)
    routes, said = played.by_round.targets[:, 0], played.by_round.said[:, 0]
    is_long = segment_counts(routes) == SEGMENTS
    record = speech_record(agent.language, routes[is_long], said[is_long])
    return {"order_entropy": record["order_entropy"], "incomplete": record["incomplete"]}


def figure(results: pd.DataFrame) -> Figure:
    drawn, (speaking, listening, entropy, success) = panels(2, 2, width=5)
    first = select(results, generation=0)
    for ax, role in ((speaking, "speaker"), (listening, "listener")):
        family_bands(ax, first, "epoch", f"{role}_accuracy")
        percent(ax, f"{role.title()}'s success with the teacher")
        ax.set_xlabel("epoch of generation 0")
    kept = select(results, FREE, kept=True)
    band(entropy, kept, "generation", "order_entropy", "", color=PALETTE[3])
    entropy.axhline(math.log2(ORDERS), color=GREY, ls=":")
    entropy.set(xlabel="generation", ylabel="phrase-order entropy (bits)", ylim=(0, 2.8))
    band(success, kept, "generation", "success", "success", color="black")
    band(success, kept, "generation", "success_shuffled", "with shuffled words", color=GREY)
    percent(success, "success of a free-order pair")
    success.set_xlabel("generation")
    legend_below(drawn)
    return drawn


def sooner(role: str, language: str, other: str) -> Check:
    column = f"{role}_accuracy"
    name = f"{role.title()}'s mean accuracy over the epochs: {language} - {other}"
    return Check(name, minus(speed(column, language), speed(column, other)), 0, negligible=0.02)


CLAIMS = [
    Claim(
        "speaker",
        "A Speaker that sees the map learns forward order sooner than backward order.",
        [sooner("speaker", FORWARD, BACKWARD)],
    ),
    Claim(
        "listener",
        "A Listener that sees learns forward order sooner than backward order.",
        [sooner("listener", FORWARD, BACKWARD)],
    ),
    Claim(
        "fixed",
        "Both roles learn a fixed order sooner than free order.",
        [sooner(role, FORWARD, FREE) for role in ("speaker", "listener")],
    ),
    Claim(
        "narrows",
        "Free order narrows over the generations, while the pair still finds the goal.",
        [
            Check("change in order entropy (bits)", change("order_entropy", FREE), below=0),
            Check("last pair's success", at_generation(-1, "success", FREE), above=0.8),
            Check("the same with shuffled words", at_generation(-1, "success_shuffled", FREE)),
        ],
    ),
]
STUDY = Study("sight", "Word order in agents that see", trials, figure, CLAIMS, curves=["success"])
