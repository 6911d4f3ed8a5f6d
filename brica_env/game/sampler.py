"""Drawing the targets of new episodes, and the turns of a partner."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from ..arrays import Mask, RowIndex, Tokens, widen
from ..errors import InputError
from ..languages.base import Agent
from ..languages.holdout import selected
from .frequencies import Frequencies, checked_length_weights
from .partners import in_vocabulary
from .rules import Rules
from .spec import LengthWeights

RESET_OPTIONS = {"trajectory", "reset_mask"}
Targets = Iterable[str] | Callable[[str], bool]


class EpisodeSampler:
    """Draws targets, and plays the role that the environment's user does not."""

    def __init__(
        self, rules: Rules, partner: Agent | None = None, sample_partner: bool = False
    ) -> None:
        self.rules = rules
        self.is_teacher = partner is None
        self._samples = sample_partner
        language = rules.language
        self._partner = language if partner is None else in_vocabulary(partner, language.vocabulary)
        self.set_targets(rules.spec.length_weights, None)

    def set_targets(self, length_weights: LengthWeights | None, targets: Targets | None) -> None:
        """Change how often each target of the split comes up."""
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
        return frequencies

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out a number for each target, which follows from the rest."""
        return {key: value for key, value in vars(self).items() if key != "_frequencies"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._frequencies = self._weighed(*self._curriculum)

    def sample(
        self, count: int, rng: np.random.Generator, describe: bool, chosen: Any = None
    ) -> tuple[Tokens, Tokens]:
        """Targets and, if asked, the partner's utterances, each as wide as its role's limit."""
        rules = self.rules
        rows = None
        if chosen is None:
            rows = self._frequencies.draw(count, rng)
            targets = widen(rules.corpus.meanings.take(rows, axis=0), rules.moves.limit)
        else:
            texts = chosen if isinstance(chosen, list | tuple) else [chosen] * count
            if len(texts) != count:
                raise InputError(f"got {len(texts)} trajectories; give one, or {count}")
            targets = np.concatenate(
                [widen(rules.language.meaning(text), rules.moves.limit) for text in texts]
            )
        if not describe:
            said = np.zeros((count, 0), np.int32)
        elif not self.is_teacher:
            spoken = self._partner.speak(targets.copy(), rng if self._samples else None)
            said = rules.words.checked(spoken, count, "speak")
        elif rows is None:
            said = rules.language.speak(targets, rng)
        else:  # By row: speaking from the meaning could leak another split's utterances.
            said = rules.corpus.sample(rows, 1, rng)[:, 0]
        return targets, widen(said, rules.words.limit)[:, : rules.words.limit]

    def follow(self, utterances: Tokens, rng: np.random.Generator) -> Tokens:
        """The partner's walks."""
        walked = self._partner.listen(utterances.copy(), rng if self._samples else None)
        return self.rules.moves.checked(walked, len(utterances), "listen")


def chosen_trajectory(options: Mapping[str, Any] | None) -> Any:
    """The target that `reset` was asked for. Other options are ignored, as PettingZoo asks."""
    if not options:
        return None
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a dict, such as {{'trajectory': 'UP'}}, not {options!r}")
    for key in options.keys() - RESET_OPTIONS:
        for meant in get_close_matches(str(key).lower(), RESET_OPTIONS, 1, 0.55):
            warnings.warn(
                f"reset ignores the option {key!r}; did you mean {meant!r}?", stacklevel=3
            )
    return options.get("trajectory")
