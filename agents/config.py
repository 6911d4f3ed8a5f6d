"""The settings of a run. Each field is also a command-line flag."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from brica_env import Language, language
from brica_env.errors import InputError, check_choice, check_float, check_int
from brica_env.languages import LanguageLike, corpus_language

BACKENDS = ("auto", "fused", "torch")
MAX_SEED = 2**63 - 1


def setting(default: Any, text: str, span: tuple[int, int] | None = None) -> Any:
    """A field with its help text and, for a whole number, its range."""
    return field(default=default, metadata={"help": text, "span": span})


@dataclass(frozen=True, kw_only=True)
class Config:
    """What to learn, with which network, and for how long. The defaults are the paper's."""

    language: LanguageLike | None = setting(None, "a language's name, or a .toml file")
    data: str | os.PathLike[str] | None = setting(None, "a file or folder of pairs, instead")
    max_segments: int | None = setting(None, "the most segments in a trajectory", (1, 12))
    split_seed: int = setting(0, "seed of the train/valid/test split", (0, MAX_SEED))
    arch: str | type = setting("lstm", "lstm, gru, transformer, module:Class or file.py:Class")
    arch_options: Mapping[str, Any] = field(default_factory=dict)
    hidden: int = setting(20, "hidden and embedding size", (1, 4096))
    batch_size: int = setting(
        None, "trajectories an update (32; 16 in the distance languages)", (1, 65536)
    )
    samples: int | None = setting(
        None, "utterances a trajectory an epoch (6; all in the distance languages)", (1, 4096)
    )
    epochs: int = setting(500, "the most epochs in a generation", (1, 1_000_000))
    patience: int = setting(5, "epochs without a gain before stopping; 0 never stops", (0, 10**6))
    lr: float = setting(1e-3, "learning rate")
    generations: int = setting(0, "children after generation 0", (0, 10_000))
    seed: int = setting(0, "seed of the initial weights and of sampling", (0, MAX_SEED))
    child_seed: int | None = setting(None, "varies the children of one generation 0", (0, MAX_SEED))
    backend: str = setting("auto", "auto, fused or torch")
    device: str = setting("cpu", "a torch device, such as cuda")
    threads: int = setting(1, "CPU threads of the torch backend", (1, 1024))

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "backend": check_choice("backend", self.backend, BACKENDS),
            "lr": check_float("lr", self.lr, 1e-12),
            "arch_options": dict(self.arch_options),
        }
        for name, about in self.__dataclass_fields__.items():
            value, span = getattr(self, name), about.metadata.get("span")
            if span and not (value is None and about.default is None):
                checked[name] = check_int(name, value, *span)
        vars(self).update(checked)
        if (self.language is None) == (self.data is None):
            raise InputError("give either a language (--language) or a corpus (--data)")
        if self.batch_size is None:
            founder = Language if self.data is not None else self.founding_language()
            vars(self)["batch_size"] = founder.batch_size

    def founding_language(self) -> Language:
        """The language that generation 0 learns."""
        source = self.language if self.data is None else corpus_language(self.data)
        assert source is not None
        return language(source, max_segments=self.max_segments)

    def seed_of(self, generation: int) -> int:
        """The seed from which a generation's random streams are made."""
        if generation == 0 or self.child_seed is None:
            return self.seed
        return self.seed + (self.child_seed + 1) * (MAX_SEED + 1)  # Distinct for every pair.
