"""Word-order and marker statistics of aligned utterances."""

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens, lengths, row_hashes
from ..grammar import COMMAND, QUANTIFIER, kind_of, segment_of
from ..task import Alignment, Language


def _places(slots: Tokens, kind: int) -> Indices:
    """[rows, segments]: where each segment's word of one kind stands, or -1."""
    segments = segment_of(slots)
    places = np.full((len(slots), int(segments.max(initial=0)) + 1), -1)
    rows, columns = np.nonzero(kind_of(slots) == kind)
    places[rows, segments[rows, columns]] = columns
    return places


def phrase_orders(slots: Tokens) -> Tokens:
    """[rows, segments]: the segments, from 1, in the order in which their phrases begin."""
    starts = np.minimum(_places(slots, COMMAND), _places(slots, QUANTIFIER))
    order = np.argsort(np.where(starts < 0, slots.shape[1], starts), axis=1, kind="stable")
    present = np.take_along_axis(starts, order, axis=1) >= 0
    return np.asarray((order + 1) * present, np.int32)


def is_split(slots: Tokens) -> Mask:
    """Whether some phrase of each utterance is wrapped around another."""
    segments = segment_of(slots)
    stretches = ((np.diff(segments, axis=1, prepend=-1) != 0) & (slots > 0)).sum(axis=1)
    return np.asarray(stretches > segments.max(axis=1, initial=-1) + 1)


def dependency_lengths(slots: Tokens) -> Floats:
    """For each utterance, the mean distance in words from a command to its quantifier."""
    commands, quantifiers = _places(slots, COMMAND), _places(slots, QUANTIFIER)
    return np.asarray(np.abs(commands - quantifiers).sum(axis=1) / (commands >= 0).sum(axis=1))


def entropy_of_counts(counts: Indices) -> float:
    """The entropy, in bits, of a distribution given by positive counts."""
    shares = counts / counts.sum()
    return float((shares * np.log2(1 / shares)).sum())


def construction_shares(alignment: Alignment) -> dict[str, float]:
    """The shares of local, long-distance and ungrammatical utterances. They sum to 1."""
    split = is_split(alignment.slots)
    return {
        "local": float((alignment.grammatical & ~split).mean()),
        "long_distance": float((alignment.grammatical & split).mean()),
        "ungrammatical": float((~alignment.grammatical).mean()),
    }


def speech_statistics(
    language: Language, meanings: Tokens, utterances: Tokens
) -> dict[str, float | None]:
    """How some utterances order and mark their phrases.

    Orders are counted on the trajectories with the most segments, over the utterances that
    describe theirs completely, grammatical or not. With no such utterance the entropy is None.
    """
    statistics: dict[str, float | None] = {"length": float(lengths(utterances).mean())}
    alignment = language.align(meanings, utterances)
    if alignment is None:
        return statistics
    segments = lengths(meanings * (np.diff(meanings, axis=1, prepend=0) != 0))
    counted = alignment.complete & (segments == segments.max())
    _, counts = np.unique(row_hashes(phrase_orders(alignment.slots[counted])), return_counts=True)
    distances = dependency_lengths(alignment.slots[alignment.complete])
    return statistics | {
        "markers": float(alignment.markers.mean()),
        "order_entropy": entropy_of_counts(counts) if len(counts) else None,
        "orders": len(counts),
        "dependency_length": float(distances.mean()) if len(distances) else None,
        **construction_shares(alignment),
    }
