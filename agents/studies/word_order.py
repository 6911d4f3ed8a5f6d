"""Figure 2: which word orders are learned fastest, with and without attention?"""

import inspect

import pandas as pd
from matplotlib.figure import Figure

from brica_env.languages import LanguageLike

from ..networks import find_architecture
from ..plots import ROLES, legend_below, panels, percent, plain
from .analysis import chance_line, curves, family_bands, minus, select, speed
from .claims import Check, Claim, Statistic
from .study import PAPER_GRID, Plan, Study, Trial

ORDERS = ("forward", "backward", "noniconic1", "noniconic2", "noniconic3", "free")
LANGUAGES = [order + markers for order in ORDERS for markers in ("", "-markers")]
SPEAKER, LISTENER = ROLES
AS_GIVEN = "as given"
"""A user's network runs once, and stands in for the paper's agent with or without attention."""
FIXED = [o + m for o in ("forward", "backward", "noniconic") for m in ("", "-markers")]


def trials(plan: Plan) -> list[Trial]:
    def seeds(language: LanguageLike) -> int:
        return int(plan.pick(2, 3 if language in ("free", "free-markers") else 5, 5))

    epochs = {"none": 20, "dot": 8}
    options = inspect.signature(find_architecture(plan.settings.get("arch", "lstm"))).parameters
    if "attention" not in options:
        epochs = {AS_GIVEN: 20}
    elif chosen := plan.settings.get("arch_options", {}).get("attention"):
        epochs = {chosen: epochs[chosen]} if chosen in epochs else {AS_GIVEN: 20}
    return [
        trial
        for attention, cap in epochs.items()
        for trial in plan.trials(
            LANGUAGES,
            seeds,
            labels={"attention": attention},
            arch_options={"attention": attention} if len(epochs) > 1 else {},
            **plan.pick(
                quick={"max_segments": 3, "lr": 0.005, "epochs": 20, "patience": 0},
                standard={"epochs": cap, "patience": 0},
                paper={"grid": PAPER_GRID},
            ),
        )
    ]


def figure(results: pd.DataFrame) -> Figure:
    kinds = results["attention"].unique()
    drawn, axes = panels(len(kinds), 2, width=4.8)
    titles = {"none": ", no attention", "dot": ", attention"}
    for row, attention in enumerate(kinds):
        rows = curves(select(results, attention=attention))
        for ax, (column, role) in zip(axes[2 * row :], ROLES.items(), strict=False):
            family_bands(ax, rows, "epoch", column)
            chance_line(ax, rows)
            percent(ax, "test accuracy")
            ax.set(title=plain(role + titles.get(attention, "")), xlabel="epoch")
    legend_below(drawn)
    return drawn


def gap(column: str, attention: str, faster: str, slower: str, below: float | None = None) -> Check:
    """One family is learned faster than another, or with `below`, by no more than that."""

    def statistic(results: pd.DataFrame) -> "pd.Series[float]":
        rows = results[results["attention"].isin([attention, AS_GIVEN])]
        return minus(speed(column, faster), speed(column, slower))(rows)

    name = f"{ROLES[column]} speed: {faster} - {slower}"
    return Check(name, statistic, 0 if below is None else None, below)


def attention_gain(column: str) -> Statistic:
    """Over the fixed orders, and over the epochs that both kinds of agent ran."""

    def statistic(results: pd.DataFrame) -> "pd.Series[float]":
        shared = results[results["epoch"] <= results.groupby("attention")["epoch"].max().min()]
        return minus(*(speed(column, FIXED, attention=kind) for kind in ("dot", "none")))(shared)

    return statistic


CLAIMS = [
    Claim(
        1,
        "Without attention, backward is learned fastest in both roles.",
        [
            gap(role, "none", "backward", other)
            for role in ROLES
            for other in ("forward", "noniconic")
        ],
    ),
    Claim(
        2,
        "Without attention, forward beats non-iconic for the Speaker only.",
        [
            gap(SPEAKER, "none", "forward", "noniconic"),
            gap(LISTENER, "none", "forward", "noniconic", below=0.05),
        ],
    ),
    Claim(
        3,
        "Attention converges much faster than no attention.",
        [
            Check(f"{role} speed: attention - none", attention_gain(column), above=0.1)
            for column, role in ROLES.items()
        ],
    ),
    Claim(
        4,
        "With attention, the Speaker learns forward first, then backward;"
        " non-iconic without markers is hardest.",
        [gap(SPEAKER, "dot", "forward", "backward")]
        + [
            gap(SPEAKER, "dot", easier, "noniconic")
            for easier in ("backward", *FIXED[1::2], "free", "free-markers")
        ],
    ),
    Claim(
        5,
        "With attention, the Listener learns backward fastest.",
        [gap(LISTENER, "dot", "backward", other) for other in ("forward", "noniconic")],
    ),
    Claim(
        6,
        "With attention, the Speaker finds iconic orders easier without markers,"
        " and free order easier with them.",
        [
            gap(SPEAKER, "dot", "forward", "forward-markers"),
            gap(SPEAKER, "dot", "backward", "backward-markers"),
            gap(SPEAKER, "dot", "free-markers", "free"),
        ],
    ),
    Claim(
        7,
        "With attention, markers help the Listener in free, backward and non-iconic orders.",
        [gap(LISTENER, "dot", f"{o}-markers", o) for o in ("free", "backward", "noniconic")],
    ),
]

STUDY = Study("word-order", "Figure 2: learning word orders", trials, figure, CLAIMS)
