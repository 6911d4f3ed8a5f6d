"""Letting any agent pick among the candidates of the referential game."""

import numpy as np

from ..arrays import Indices, Tokens, as_array, equal_rows, widen
from ..errors import InputError
from ..languages.base import Agent, Language


def choose(
    listener: Agent, utterances: Tokens, candidates: Tokens, rng: np.random.Generator | None = None
) -> Indices:
    """The candidate that a Listener picks for each utterance, or -1 for none.

    An agent with a `choose` method is asked. Any other listens, and the candidate that shares the
    most places with its answer counts as its pick, unless it is silent. A language also tries its
    other readings.
    """
    if hasattr(listener, "choose"):
        picks = as_array(listener.choose(utterances.copy(), candidates.copy(), rng))
        is_whole = picks.shape == (len(candidates),) and picks.dtype.kind in "iu"
        if not is_whole or not np.isin(picks, range(-1, candidates.shape[1])).all():
            raise InputError("an agent's choose() must return a candidate's place for each row")
        return picks
    answers = as_array(listener.listen(utterances.copy(), rng))
    picks = nearest(answers, candidates)
    if isinstance(listener, Language):
        decode = listener.vocabulary.decode
        for row in np.flatnonzero(~equal_rows(picked(candidates, picks), answers)):
            readings = listener.interpret(decode(utterances[row, None])[0])
            fits = np.isin(decode(candidates[row]), readings)
            picks[row] = fits.argmax() if fits.any() else picks[row]
        return picks
    return np.where(answers.any(axis=1), picks, -1)


def nearest(answers: Tokens, candidates: Tokens) -> Indices:
    """The place of the first candidate that shares the most places with each answer."""
    width = candidates.shape[2]
    shared = candidates == widen(answers, width)[:, None, :width]
    return np.asarray(shared.sum(axis=2).argmax(axis=1))


def picked(candidates: Tokens, picks: Indices) -> Tokens:
    """[rows, length]: each row's pick, or nothing if that is no candidate's place."""
    is_valid = (picks >= 0) & (picks < candidates.shape[1])
    return np.asarray(candidates[np.arange(len(picks)), picks * is_valid] * is_valid[:, None])
