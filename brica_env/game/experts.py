"""The actions of perfect play. Unlike an agent, an expert Listener knows the target."""

import numpy as np

from ..arrays import Indices, RowIndex, Tokens, common_prefixes, widen
from .actions import Actions
from .rules import SPEAKER, WAIT, Rules
from .state import GameState


class Expert:
    """Speaks the language and walks the target. After a mistake it gives the next symbol."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._index = RowIndex(rules.corpus.meanings)

    def action(self, state: GameState, role: int, actions: Actions) -> Indices:
        """An action for each episode. Outside its turn, a role waits."""
        chosen = np.full((len(state.turn), *actions.shape), WAIT, np.intp)
        rows = np.flatnonzero(state.turn == role)
        if not len(rows):
            return chosen
        plans = state.target[rows]
        done = state.lengths[role][rows]
        if role == SPEAKER:
            plans = self._utterances(plans, state.said[rows], done)
        turns = actions.of_turns(plans)
        chosen[rows] = turns if actions.is_whole_turn else turns[np.arange(len(rows)), done]
        return chosen

    def _utterances(self, targets: Tokens, said: Tokens, done: Indices) -> Tokens:
        """The likeliest utterance or, if the Speaker has begun another right one, that one."""
        language = self._rules.language
        corpus = self._rules.corpus
        width = language.speaker.limit
        plans = widen(language.speak(targets), width)
        if corpus.deterministic:  # In a table, the likeliest could be a line of another split.
            found, rows = self._index.find(targets)
            plans[found] = widen(corpus.sample(rows, 1, np.random.default_rng(0))[:, 0], width)
        for row in np.flatnonzero(common_prefixes(plans, said) < done):
            texts = language.utterances(language.vocabulary.decode(targets[row, None])[0])
            options = widen(language.vocabulary.encode(texts, language.speaker.symbols), width)
            fits = common_prefixes(options, said[row, None]) == done[row]
            if fits.any():
                plans[row] = options[fits.argmax()]
        return plans
