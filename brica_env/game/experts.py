"""The actions of perfect play. Unlike an agent, an expert Listener knows the target."""

import numpy as np

from ..arrays import Indices, RowIndex, Tokens, common_prefixes, widen
from ..vocabulary import FIRST_SYMBOL
from .actions import Actions
from .rules import LISTENER, REPORT, ROLE_OF, SPEAKER, WAIT, Rules
from .state import GameState


class Expert:
    """Speaks the language and walks the target. After a mistake it gives the next symbol."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._index = RowIndex(rules.corpus.meanings)

    def action(self, state: GameState, role: int, actions: Actions) -> Indices:
        """An action for each episode. Outside its turn, a role waits."""
        chosen = np.full((len(state.turn), *actions.shape), WAIT, np.intp)
        for turn in (SPEAKER, LISTENER, REPORT):
            rows = np.flatnonzero(state.turn == turn)
            if ROLE_OF[turn] == role and len(rows):
                plans, done = self._plans(state, turn, rows)
                turns = actions.of_turns(plans, turn)
                chosen[rows] = turns if actions.is_whole_turn else turns[np.arange(len(rows)), done]
        return chosen

    def _plans(self, state: GameState, turn: int, rows: Indices) -> tuple[Tokens, Indices]:
        """What to output in a turn, and how much of that has been output."""
        world = self._rules.grounded
        targets = state.target[rows]
        done = state.lengths[turn][rows]
        if turn == SPEAKER:
            return self._utterances(targets, state.said[rows], done), done
        if self._rules.candidates:
            is_target = (state.candidates[rows] == targets[:, None]).all(axis=2)
            return FIRST_SYMBOL + is_target.argmax(axis=1)[:, None].astype(np.int32), done
        if world is None:
            return targets, done
        if turn == REPORT:
            return world.report(state.situation, rows), done
        return world.remainder(state.situation, rows, targets), np.zeros_like(done)

    def _utterances(self, targets: Tokens, said: Tokens, done: Indices) -> Tokens:
        """The likeliest utterance or, if the Speaker has begun another right one, that one."""
        language = self._rules.language
        corpus = self._rules.corpus
        width = language.speaker.limit
        plans = widen(language.speak(targets), width)
        if corpus.deterministic:  # In a table, the likeliest could be a line of another split.
            found, rows = self._index.find(targets)
            plans[found] = widen(corpus.sample(rows, 1, np.random.default_rng(0))[:, 0], width)
        for row in np.flatnonzero((common_prefixes(plans, said) < done) & targets.any(axis=1)):
            texts = language.utterances(language.vocabulary.decode(targets[row, None])[0])
            options = widen(language.vocabulary.encode(texts, language.speaker.symbols), width)
            fits = common_prefixes(options, said[row, None]) == done[row]
            if fits.any():
                plans[row] = options[fits.argmax()]
        return plans
