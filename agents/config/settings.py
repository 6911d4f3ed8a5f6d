"""A `Config` with every default filled in. Training reads this, and decides nothing."""

import math
import typing
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from brica_env import GameSpec, Language
from brica_env.core.spec import MAX_SEED

from .config import BASE, Code, Config
from .networks import NETWORK_KEYS, NetworkChoice, choice_in
from .population import Population

Layers = Mapping[str, Mapping[str, Any]]
"""Some settings under the name of each origin. A later layer replaces an earlier one's."""
USER = "user"
COMMUNICATION_EPOCHS = 30


@dataclass(frozen=True, kw_only=True)
class Settings(Config):
    """The settings of a run or of one of its phases. It has the fields of `Config`, and these.

    Attributes:
        spec: The game.
        origins: Where each value came from: "base", "language", "game", "network", "algorithm",
            "start", "run" or "user".
        eval_samples: The run's `samples`, with which every phase is measured.
        phase: "learning" or "communication", in the settings of a phase. `epochs` and `lr` are then
            that phase's.
        answers: The file in which a language model's answers are kept.
    """

    spec: GameSpec
    origins: Mapping[str, str]
    eval_samples: int
    phase: str | None = None
    answers: Path | None = None

    # These are no longer None.
    split_seed: int
    arch: str | type
    hidden: int
    given_routes: bool
    epochs: int
    patience: int
    batch_size: int
    samples: int
    teacher_forcing: float
    optimiser: Code
    lr: float
    weight_decay: float
    estimator: str
    listener_loss: str
    reward: Code
    entropy_bonus: float
    gumbel_temperature: float
    fixed_length: bool
    curriculum: float
    positive_signalling: float
    positive_listening: float
    move_entropy_bonus: float
    discount: float
    ppo_epochs: int

    def __post_init__(self) -> None:
        """Its values were checked when they were given."""

    @classmethod
    def layered(
        cls, config: Config, presets: Layers | None = None, language: Language | None = None
    ) -> Self:
        """Lay the base, some presets and the user's settings over each other.

        It imports none of the user's code. `language` saves building that again.
        """
        usual = Config.__dataclass_fields__
        given = {k: v for k, v in config.given().items() if v not in (usual[k].default, {})}
        layers = {"base": config.to_dict() | BASE, **(presets or {}), USER: given}
        values = {key: value for layer in layers.values() for key, value in layer.items()}
        origins = {key: origin for origin, layer in layers.items() for key in layer}
        spec = cls(**values, spec=None, origins=origins, eval_samples=0).game(language)  # type: ignore[arg-type]
        for key in ("batch_size", "samples"):
            if values[key] is None:
                values[key] = getattr(spec.built_language, key)
                origins[key] = "language"
        return cls(**values, spec=spec, origins=origins, eval_samples=values["samples"])

    @property
    def founding(self) -> Language:
        """The language of generation 0, as the run stores it. A maze adds its shortest routes."""
        return typing.cast(Language, self.spec.language)

    @property
    def own_samples(self) -> int | None:
        """`samples`, or None where each language is to have its usual number."""
        return None if self.origins["samples"] == "language" else self.eval_samples

    # Generations.

    def network_in(self, generation: int) -> NetworkChoice:
        """The settings of the networks that are born in a generation."""
        first = {key: getattr(self, key) for key in (*NETWORK_KEYS, "given_routes")}
        return choice_in(first, self.from_generation, generation)

    def seed_of(self, generation: int) -> int:
        """The seed from which a generation's random streams are made."""
        if generation == 0 or self.child_seed is None:
            return self.seed
        return self.seed + (self.child_seed + 1) * (MAX_SEED + 1)  # Distinct for every pair.

    @property
    def cast(self) -> Population | None:
        """The names of a population's Speakers and Listeners."""
        return Population.of(vars(self))

    def learners(self, generation: int) -> int:
        """How many agents learn from a teacher. None do from scratch, or as copies of a run."""
        if generation:
            return 1
        if self.start is not None or not self.spec.built_language.has_teacher:
            return 0
        return len(self.cast.members) if self.cast else 1

    # Phases.

    def learning(self, generation: int) -> Self:
        """The phase in which a teacher teaches. A child's passes through the bottleneck."""
        if not generation:
            return replace(self, phase="learning", bottleneck_share=1.0)
        updates = min(filter(None, (self.updates, self.bottleneck_updates)), default=None)
        return replace(self, phase="learning", updates=updates)

    @property
    def communication(self) -> Self:
        """The phase in which agents play, and learn from that."""
        lr = self.communication_lr or self.lr
        return replace(self, phase="communication", epochs=self.communication_epochs, lr=lr)

    @property
    def updates_an_epoch(self) -> int:
        """In communication. A pass over a small world is too few to be worth measuring."""
        return math.ceil(self.epoch_size / self.batch_size) if self.epoch_size else 100

    @property
    def episodes(self) -> int:
        """All that a phase of communication plays."""
        return self.epochs * self.updates_an_epoch * self.batch_size * self.samples

    # Ways of communicating.

    @property
    def is_by_reward(self) -> bool:
        """Whether either role learns from the game's reward."""
        return (self.estimator, self.listener_loss) != ("gumbel", "cross-entropy")

    @property
    def uses_ppo(self) -> bool:
        return bool({self.estimator, self.listener_loss} & {"ppo", "labels", "autoencoder"})

    @property
    def way(self) -> str:
        """The name under which games and networks keep their presets for this way."""
        if not self.is_by_reward:
            return "gumbel"
        return "autoencoder" if self.estimator == "autoencoder" else "reward"

    @property
    def is_guided(self) -> bool:
        """Whether a policy Listener makes the right moves. The game's reward then says nothing."""
        follows = self.freeze != "listener" or self.estimator == "gumbel"
        return self.listener_loss == "cross-entropy" and follows

    @property
    def is_supervised(self) -> bool:
        """Whether more than words and rewards reaches a role that learns."""
        is_relaxed = self.estimator == "gumbel" and self.freeze != "speaker"
        return is_relaxed or (self.listener_loss == "cross-entropy" and self.freeze != "listener")
