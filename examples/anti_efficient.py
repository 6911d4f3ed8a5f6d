"""Anti-efficient coding (Chaabouni et al. 2019): do frequent meanings get the long messages?

brica study examples/anti_efficient.py --out runs/papers
"""

import numpy as np

import brica_env
from brica_agents.studies import Check, Claim, Study, after, band, minus, panels

VALUES, WORDS, LONGEST = 100, 39, 11
OBJECTS = {"world": "attributes", "attributes": 1, "values": VALUES}
MEANINGS = brica_env.language(OBJECTS).trajectories()
RANKS = np.arange(1, VALUES + 1)
POWER_LAW = (1 / RANKS) / (1 / RANKS).sum()
# The shortest code: silence, then every single word, then pairs of words.
SHORTEST = np.searchsorted(np.cumsum(WORDS ** np.arange(3)), RANKS)
GAME = {"split_sizes": (1, 0, 0), "frequencies": POWER_LAW, "vocab_size": WORDS}
LEARNING = {"estimator": "reinforce", "listener_loss": "cross-entropy", "samples": 4}
# Without a bonus that pays for length, a cost silences the Speaker before it is understood.
COSTS = {"free": {}, "costly": {"word_cost": 0.05, "entropy": "total", "entropy_bonus": 0.1}}


def trials(plan):
    settings = GAME | LEARNING | {"max_words": LONGEST}
    settings["communication_epochs"] = plan.pick(1, 40, 200)
    return [
        trial
        for words, cost in COSTS.items()
        for trial in plan.trials(
            [OBJECTS], plan.pick(2, 5, 10), {"words": words}, **cost, **settings
        )
    ]


def probe(agent, trial):
    said = [agent.describe(meaning) for meaning in MEANINGS]
    lengths = np.array([len(utterance.split()) for utterance in said])
    is_understood = [agent.follow(own) == meant for own, meant in zip(said, MEANINGS, strict=True)]
    summary = {
        "understood": POWER_LAW @ is_understood,
        "excess": lengths[:10].mean() - SHORTEST[:10].mean(),
        "skew": POWER_LAW @ lengths - lengths.mean(),  # Below 0 if the frequent ones are shorter.
    }
    return [summary, *({"rank": r, "words_said": n} for r, n in zip(RANKS, lengths, strict=True))]


def figure(results):
    drawn, (ax,) = panels(1, 1)
    for words, rows in results.dropna(subset="rank").groupby("words"):
        band(ax, rows, "rank", "words_said", f"{words} words")
    ax.plot(RANKS, SHORTEST, ":", color="grey", label="the shortest code")
    ax.set(xlabel="frequency rank", ylabel="words", xscale="log", ylim=(-0.3, LONGEST + 0.5))
    ax.legend(loc="center right")
    return drawn


free, costly = (after("probe", "excess", words=words) for words in COSTS)
LONG = [
    Check("understood, by frequency", after("probe", "understood", words="free"), above=0.9),
    Check("words beyond the shortest code, for the top ten", free, above=3),
]
LONGER = [
    Check("mean length by frequency - mean length", after("probe", "skew", words="free"), above=0)
]
SHORT = [
    Check("understood, by frequency", after("probe", "understood", words="costly"), above=0.9),
    Check("words for the top ten: costly - free", minus(costly, free), below=0),
    Check(
        "mean length by frequency - mean length", after("probe", "skew", words="costly"), below=0
    ),
]
CLAIMS = [
    Claim("long", "Where words are free, frequent meanings get long messages.", LONG),
    Claim("longer", "Those are even longer than the rare meanings' messages.", LONGER),
    Claim("short", "Where words cost, frequent meanings get the shorter messages.", SHORT),
]
STUDY = Study("anti-efficient", "Anti-efficient coding", trials, figure, CLAIMS, probe=probe)
