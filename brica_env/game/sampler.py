"""Drawing what new episodes are about."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from ..arrays import Floats, Indices, Mask, RowIndex, Tokens, widen
from ..errors import InputError
from ..languages.holdout import selected
from ..worlds.grounded import Situations
from . import step
from .frequencies import Frequencies, checked_length_weights
from .players import Player
from .rules import SPEAKER, Rules
from .spec import LengthWeights
from .state import GameState

MOST_SITUATIONS = 2048
RESET_OPTIONS = {"trajectory", "map", "reset_mask"}
Targets = Iterable[str] | Callable[[str], bool]


class EpisodeSampler:
    """Draws the targets of a split, or a grounded world's situations."""

    def __init__(self, rules: Rules, partner: Player | None = None) -> None:
        self.rules = rules
        self.partner = partner
        """Plays the role that the environment's user does not."""
        self._ahead: Situations = np.zeros(0, [])
        self._drawn_by: np.random.Generator | None = None
        self._batch_size = 0
        weights = None if rules.grounded else rules.spec.length_weights
        self._frequencies = self._weighed(checked_length_weights(weights), None)
        self._curriculum: tuple[Any, Mask | None] = weights, None

    def set_targets(self, length_weights: LengthWeights | None, targets: Targets | None) -> None:
        """Change how often each target of the split comes up."""
        if self.rules.grounded:
            raise InputError("a maze draws maps and not trajectories; choose a level or a `size`")
        weights = checked_length_weights(length_weights)
        kept = None if targets is None else self._rows_of(targets)
        self._frequencies = self._weighed(weights, kept)
        self._curriculum = weights, kept

    def _rows_of(self, targets: Targets) -> Mask:
        rules = self.rules
        vocabulary = rules.language.vocabulary
        meanings = rules.corpus.meanings
        if callable(targets):
            targets = selected(vocabulary.decode(meanings), targets, "trajectories")
        is_many = isinstance(targets, Iterable) and not isinstance(targets, str)
        texts: list[Any] = list(targets) if is_many else [targets]
        if not texts:
            raise InputError(f"that leaves no target in the {rules.spec.split} split; keep some")
        found, rows = RowIndex(meanings).find(vocabulary.encode(texts, rules.moves.symbols))
        missing = np.setdiff1d(np.arange(len(texts)), found)
        if len(missing):
            raise InputError(
                f"{texts[missing[0]]!r} is not in the {rules.spec.split} split; leave it out, or"
                " give a function, which chooses among the split's own"
            )
        return np.isin(np.arange(len(meanings)), rows)

    def _weighed(self, weights: str | tuple[float, ...] | None, kept: Mask | None) -> Frequencies:
        rules = self.rules
        if weights is None and kept is None:
            return rules.frequencies
        meanings = rules.corpus.meanings
        frequencies = Frequencies(len(meanings), rules.spec.zipf, rules.spec.split_seed)
        kept = np.ones(len(meanings), bool) if kept is None else kept
        frequencies.reweigh(rules.world.lengths(meanings), weights, kept)
        if rules.candidates:  # Too few are refused now, and not when an episode begins.
            rules.candidates.pool(frequencies)
        return frequencies

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out a number for each target, which follows from the rest."""
        return {key: value for key, value in vars(self).items() if key != "_frequencies"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._frequencies = self._weighed(*self._curriculum)

    def start(
        self,
        state: GameState,
        rows: Indices,
        rng: np.random.Generator,
        chosen: Any = None,
        word_costs: Floats | float = 0,
    ) -> None:
        """Begin episodes in some rows, and let the partner take any turn that comes first."""
        rules = self.rules
        if rules.grounded:
            step.start(rules, state, rows, self._situations(len(rows), rng, chosen), word_costs)
            if self.partner:
                self.partner.play(state, rng)
            return
        targets, said, candidates = self.sample(len(rows), rng, chosen)
        step.start(rules, state, rows, targets, word_costs)
        if rules.candidates:
            state.candidates[rows] = candidates
        if self.partner and self.partner.role == SPEAKER:
            step.say(state, rows, said, rules.channel(said, rng))

    def sample(
        self, count: int, rng: np.random.Generator, chosen: Any = None
    ) -> tuple[Tokens, Tokens, Tokens]:
        """Targets, the utterances of a partner that speaks, and any candidates."""
        rules = self.rules
        rows = None
        if chosen is None:
            rows, candidates = rules.draw(count, rng, self._frequencies)
            targets = rules.corpus.meanings.take(rows, axis=0)
        else:
            meanings = map(rules.language.meaning, _for_each(chosen, count))
            targets = np.concatenate([widen(meaning, rules.moves.limit) for meaning in meanings])
            candidates = np.zeros((count, 0, rules.moves.limit), np.int32)
            if rules.candidates:
                candidates = rules.candidates.around(targets, rng, rules.spec.split)
        targets = widen(targets, rules.moves.limit)
        if self.partner is None or self.partner.role != SPEAKER:
            said = np.zeros((count, 0), np.int32)
        elif rows is None or not self.partner.is_teacher:
            said = self.partner.speak(targets, rng)
        else:  # By row: speaking from the meaning could leak another split's utterances.
            said = rules.corpus.sample(rows, 1, rng)[:, 0]
        return targets, widen(said, rules.words.limit)[:, : rules.words.limit], candidates

    def _situations(self, count: int, rng: np.random.Generator, chosen: Any) -> Situations:
        """They are drawn ahead in growing batches, which makes resets cheap."""
        world = self.rules.grounded
        assert world
        if chosen is not None:
            return np.concatenate([world.parse(text) for text in _for_each(chosen, count)])
        if rng is not self._drawn_by:
            self._drawn_by = rng
            self._ahead = np.zeros(0, world.dtype)
            self._batch_size = 0
        if len(self._ahead) < count:
            spec = self.rules.spec
            self._batch_size = max(count, min(4 * self._batch_size, MOST_SITUATIONS))
            fresh = world.sample(self._batch_size, spec.split, spec.split_seed, rng)
            self._ahead = np.concatenate([self._ahead, fresh])
        drawn, self._ahead = self._ahead[:count], self._ahead[count:]
        return drawn


def _for_each(chosen: Any, count: int) -> Sequence[Any]:
    texts = chosen if isinstance(chosen, list | tuple) else [chosen] * count
    if len(texts) != count:
        raise InputError(f"got {len(texts)} trajectories or maps; give one, or {count}")
    return texts


def chosen_episode(rules: Rules, options: Mapping[str, Any] | None) -> Any:
    """The target or map that `reset` was asked for. Others are ignored, as PettingZoo asks."""
    if not options:
        return None
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a dict, such as {{'trajectory': 'UP'}}, not {options!r}")
    for key in options.keys() - RESET_OPTIONS:
        for meant in get_close_matches(str(key).lower(), RESET_OPTIONS, 1, 0.55):
            warnings.warn(
                f"reset ignores the option {key!r}; did you mean {meant!r}?", stacklevel=3
            )
    own, other = ("map", "trajectory") if rules.grounded else ("trajectory", "map")
    if options.get(other) is not None:
        raise InputError(f"an episode of {rules.world.name} has no {other}; give a {own}")
    return options.get(own)
