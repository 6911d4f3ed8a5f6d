"""Word-order and marker statistics of aligned utterances."""

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens, lengths, row_hashes
from ..errors import InputError
from ..languages import LanguageLike
from ..languages import language as find_language
from ..languages.base import Alignment, Language, world_of
from ..languages.perturbed import PerturbedLanguage
from ..worlds import World
from ..worlds.paths import segment_counts
from ..worlds.slots import COMMAND, QUANTIFIER, kind_of, segment_of
from .information import entropy_of_counts
from .inputs import Sequences, undefined
from .trajectories import as_tokens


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
    commands = _places(slots, COMMAND)
    quantifiers = _places(slots, QUANTIFIER)
    return np.asarray(np.abs(commands - quantifiers).sum(axis=1) / (commands >= 0).sum(axis=1))


def construction_shares(alignment: Alignment) -> dict[str, float]:
    """The shares of local, long-distance and ungrammatical utterances. They sum to 1."""
    split = is_split(alignment.slots)
    return {
        "local": float((alignment.grammatical & ~split).mean()),
        "long_distance": float((alignment.grammatical & split).mean()),
        "ungrammatical": float((~alignment.grammatical).mean()),
    }


def type_shares(alignment: Alignment, segments: Indices) -> dict[str, float]:
    """The shares of utterances by phrase order and by marking. They sum to 1."""
    orders = phrase_orders(alignment.slots)
    forward = ((orders == np.arange(1, orders.shape[1] + 1)) | (orders == 0)).all(axis=1)
    markings = {
        "marked": alignment.markers >= segments,
        "partly_marked": (alignment.markers > 0) & (alignment.markers < segments),
        "unmarked": alignment.markers == 0,
    }
    return {
        f"{order}_{marking}": float((alignment.complete & in_order & so_marked).mean())
        for order, in_order in (("forward", forward), ("reordered", ~forward))
        for marking, so_marked in markings.items()
    } | {"incomplete": float((~alignment.complete).mean())}


def speech_record(
    language: Language, meanings: Tokens, utterances: Tokens
) -> dict[str, float | None]:
    """How some utterances order and mark their phrases.

    Orders are counted on the trajectories with the most segments, over the utterances that
    describe theirs completely, grammatical or not. With no such utterance the entropy is None.
    A perturbation is undone first, so that the figures are those of its source.
    """
    if isinstance(language, PerturbedLanguage):
        return speech_record(language.source, meanings, language.perturbation(utterances, True))
    statistics: dict[str, float | None] = {"length": float(lengths(utterances).mean())}
    world = world_of(language)
    if type(world).statistics is not World.statistics:
        statistics |= world.statistics(*map(language.vocabulary.decode, (meanings, utterances)))
    alignment = language.align(meanings, utterances)
    if alignment is None:
        return statistics
    segments = segment_counts(meanings)
    counted = alignment.complete & (segments == segments.max())
    _, counts = np.unique(row_hashes(phrase_orders(alignment.slots[counted])), return_counts=True)
    distances = dependency_lengths(alignment.slots[alignment.complete])
    return statistics | {
        "markers": float(alignment.markers.mean()),
        "marker_rate": float(alignment.markers.sum() / segments.sum()) if segments.any() else None,
        "order_entropy": entropy_of_counts(counts) if len(counts) else None,
        "orders": len(counts),
        "dependency_length": float(distances.mean()) if len(distances) else None,
        **construction_shares(alignment),
        **type_shares(alignment, segments),
    }


def speech_statistics(
    language: LanguageLike, meanings: Sequences, utterances: Sequences
) -> dict[str, float]:
    """Length, markers, order entropy, orders in use, dependency length and construction shares.

    Args:
        language: Tells which segment each word is about.
        meanings: Trajectories, as strings or as ids of its vocabulary, padded with 0 or ragged.
        utterances: One for each, in the same forms. Nothing after an EOS counts.

    Returns:
        The figures that docs/metrics.md defines. One that is undefined is NaN, with a warning.
    """
    language = find_language(language)
    vocabulary = language.vocabulary
    walks = as_tokens(meanings, vocabulary, vocabulary.ids)
    said = as_tokens(utterances, vocabulary, vocabulary.word_ids)
    if len(walks) != len(said) or not len(walks):
        raise InputError(f"got {len(walks)} meanings and {len(said)} utterances; give pairs")
    why = "no utterance describes its trajectory completely"
    return {
        name: undefined(name, why) if value is None else value
        for name, value in speech_record(language, walks, said).items()
    }
