"""Colour naming (Chaabouni et al. 2021): are invented systems of colour words efficient?

brica study examples/colour_naming.py --data cnum-vhcm-lab-new.txt --out runs/papers
"""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

import brica_agents
from brica_agents.studies import Check, Claim, Study, after, minus, panels
from brica_env import metrics

PERCENTILES = 20, 50, 80
LAB = 6, 7, 8  # The columns of the file, from 0.
SIGMA = 8  # Of the perceptual noise, in CIELAB (Zaslavsky et al. 2018).
GAME = {"candidates": 2, "split_sizes": (1, 0, 0), "vocab_size": 100, "max_words": 1}
LEARNING = {"fixed_length": True, "estimator": "reinforce", "samples": 4, "entropy_bonus": 0.01}


def beyond(targets, pool, percentile):
    """A distractor is farther from the target than this percentage of the chips."""
    distances = cdist(targets["features"], pool["features"])
    return distances >= np.percentile(distances, percentile, axis=1, keepdims=True)


def trials(plan):
    chips = {"world": "items", "world_options": {"file": np.loadtxt(plan.data, usecols=LAB)}}
    settings = chips | GAME | LEARNING | {"communication_epochs": plan.pick(1, 20, 100)}
    games = {n: settings | {"distractors": partial(beyond, percentile=n)} for n in PERCENTILES}
    return [t for n in games for t in plan.trials([], 5, {"percentile": n}, **games[n])]


def probe(agent, trial):
    chips = trial.config.world_options["file"]
    encoder = brica_agents.utterance_probabilities(agent, range(len(chips))).to_numpy()
    distances = cdist(chips, chips)
    best = metrics.frontier(distances, sigma=SIGMA)
    own = metrics.efficiency(encoder, distances, sigma=SIGMA)
    mixed = metrics.efficiency(
        np.random.default_rng(0).permutation(encoder), distances, sigma=SIGMA
    )
    summary = own._asdict() | {"gap": best.gap(own), "terms": len(set(encoder.argmax(axis=1)))}
    summary |= {"shuffled": mixed.informativeness, "shuffled_gap": best.gap(mixed)}
    points = zip(best.complexity, best.informativeness, strict=True)
    return [summary, *({"frontier_x": x, "frontier_y": y} for x, y in points)]


def figure(results):
    drawn, (ax,) = panels(1, 1)
    frontier = results.groupby("frontier_x")["frontier_y"].max()
    ax.plot(frontier, color="black", lw=1, label="the frontier")
    systems = results.dropna(subset="gap")
    for percentile, rows in systems.groupby("percentile"):
        ax.plot("complexity", "informativeness", "o", data=rows, label=f"beyond {percentile:g}%")
    ax.plot("complexity", "shuffled", "x", data=systems, color="grey", label="chips shuffled")
    ax.set(xlabel="complexity (bits)", ylabel="informativeness (bits)", xlim=(0, 5))
    ax.legend()
    return drawn


near, middle, far = (after("probe", "complexity", percentile=n) for n in PERCENTILES)
GAPS = [
    Check(f"bits below it, {n}%", after("probe", "gap", percentile=n), below=0.3)
    for n in PERCENTILES
]
GAPS += [Check("bits below it, with the chips shuffled", after("probe", "shuffled_gap"))]
NEED = [
    Check("complexity: 20% - 50%", minus(near, middle), above=0),
    Check("complexity: 50% - 80%", minus(middle, far), above=0),
]
CLAIMS = [
    Claim("efficient", "The systems lie near the frontier.", GAPS),
    Claim("need", "Nearer distractors make them more complex.", NEED),
]
DATA = "the World Color Survey's chips, with CIELAB in columns 7 to 9"
STUDY = Study("colours", "Colour naming", trials, figure, CLAIMS, probe=probe, needs_data=DATA)
