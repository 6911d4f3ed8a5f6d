"""Who speaks like whom, and whether the speakers fall into groups."""

import math
from collections import Counter
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from ...arrays import Floats
from ...metrics.association import LEVEL
from .language import Figures
from .speech import Speech

MOST_SPEAKERS = 200
MOST_MEANINGS = 200


def population_figures(speakers: Mapping[str, Speech], seed: int) -> Figures:
    """Speakers are clustered by average linkage, and listed in the order of that tree."""
    from scipy.cluster.hierarchy import linkage, to_tree

    names = list(speakers)[:MOST_SPEAKERS]
    alike = _similarities([speakers[name] for name in names], np.random.default_rng(seed))
    means = _mean(alike, axis=0)
    mean = _mean(means)
    pairs = np.nan_to_num(means, nan=np.nan_to_num(mean))[np.triu_indices(len(names), 1)]
    tree: Any = to_tree(linkage(1 - pairs, "average"))
    groups = sorted(map(sorted, _groups(tree, alike)), key=lambda own: (-len(own), own))
    group_of = np.full(len(names), np.nan)
    for number, own in enumerate(groups):
        group_of[own] = number
    gaps = abs(group_of - group_of[:, None])
    order = tree.pre_order()
    return {
        "speakers": [names[n] for n in order],
        "left_out": len(speakers) - len(names),
        "similarity": np.where(np.eye(len(names)), 1, means)[np.ix_(order, order)].tolist(),
        "mean_similarity": mean,
        "groups": [[names[n] for n in own] for own in groups],
        "within": _mean(means[gaps == 0]),
        "between": _mean(means[gaps > 0]),
    }


def _similarities(speakers: list[Speech], rng: np.random.Generator) -> Floats:
    """[meanings, speakers, speakers]: 1 less the relative edit distance, or else NaN."""
    said = [speech.by_topic() for speech in speakers]
    counts = Counter(chain.from_iterable(said))
    topics = sorted(counts, key=lambda topic: rng.random() - counts[topic])[:MOST_MEANINGS]
    alike = np.full((len(topics), len(said), len(said)), np.nan)
    for own, topic in zip(alike, topics, strict=True):
        who = [number for number, utterances in enumerate(said) if topic in utterances]
        utterances = [said[number][topic] for number in who]
        scorer = Levenshtein.normalized_similarity
        own[np.ix_(who, who)] = process.cdist(utterances, utterances, scorer=scorer)
        np.fill_diagonal(own, np.nan)
    return alike


def _groups(node: Any, alike: Floats) -> list[list[int]]:
    """The dialects below a node of the tree, or none.

    Both branches must stand apart. Careful speakers of one language are closer to each other than
    to careless ones, but the careless are not.
    """
    if node.count < 4:
        return []
    branches = node.left, node.right
    members = [branch.pre_order() for branch in branches]
    inner = [_groups(branch, alike) for branch in branches]
    found = [
        groups or [own] * _stands_apart(alike, own, others)
        for groups, own, others in zip(inner, members, members[::-1], strict=True)
    ]
    return [*chain(*(found if all(found) else inner))]


def _stands_apart(alike: Floats, members: list[int], others: list[int]) -> bool:
    """A paired t-test over each member's meanings: is it closer to the members than to the others?

    The tree has picked this group from all of its size, so the level is divided by their number.
    """
    within, between = (_mean(alike[:, members][:, :, own], axis=2) for own in (members, others))
    leads = (within - between)[np.isfinite(within - between)]
    if len(leads) < 2 or leads.mean() <= 1e-9:
        return False
    surprisal = (len(leads) - 1) / 2 * math.log1p(leads.mean() ** 2 / max(leads.var(), 1e-2))
    return surprisal > math.log(math.comb(alike.shape[1], len(members))) - math.log(LEVEL)


def _mean(values: Floats, axis: int | None = None) -> Any:
    """Of those that are not NaN, or NaN without a warning if there are none."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.isfinite(values).sum(axis)
