"""Drawing the targets of new episodes, and the turns of a partner."""

from typing import Any

import numpy as np

from ..arrays import Tokens, widen
from ..errors import InputError
from ..languages.base import Agent
from .partners import in_vocabulary
from .rules import Rules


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

    def sample(
        self, count: int, rng: np.random.Generator, describe: bool, chosen: Any = None
    ) -> tuple[Tokens, Tokens]:
        """Targets and, if asked, the partner's utterances, each as wide as its role's limit."""
        rules = self.rules
        rows = None
        if chosen is None:
            rows = rules.frequencies.draw(count, rng)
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


def chosen_trajectory(options: dict[str, Any] | None) -> Any:
    """The target that `reset` was asked for. Other options are ignored, as PettingZoo asks."""
    return options.get("trajectory") if options else None
