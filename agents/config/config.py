"""The settings of a run. Each field is also a command-line flag."""

import inspect
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from brica_env import GameSpec, Language, language
from brica_env.core.spec import MAX_SEED, REWARDS, GameOptions
from brica_env.core.state import ROLE_NAMES
from brica_env.errors import InputError, check_choice, check_int
from brica_env.io.tables import TABLE_KEYS
from brica_env.languages import LanguageLike, mixture
from brica_env.languages.registry import (
    BLANK_KEYS,
    LANGUAGE_KEYS,
    BlankOptions,
    CorpusOptions,
    LanguageOptions,
    game_keys,
    language_in,
)
from brica_env.options import (
    CODE,
    about,
    check_options,
    checked_value,
    describe_options,
    is_code,
    options_of,
    unset,
)
from brica_env.worlds.items import Items, changed_options, with_arrays_read

from .networks import NETWORK_KEYS
from .population import Population, checked_graph, checked_rates, require_learners

MAX_COUNT = 10**12
MAX_UTTERANCES_A_BATCH = 500_000
TOPICS = ("task", "network", "learning", "transmission", "communication", "pressures", "machine")
Code = str | Callable[..., Any]
"""A built-in name, a function, or a reference such as file.py:function."""
BASE: dict[str, Any] = {
    "split_seed": 0,
    "distractors": "random",
    "arch": "lstm",
    "hidden": 20,
    "given_routes": False,
    "observation": "dict",
    "epochs": 500,
    "patience": 5,
    "teacher_forcing": 1.0,
    "optimiser": "amsgrad",
    "lr": 1e-3,
    "weight_decay": 0.0,
    "estimator": "reinforce",
    "listener_loss": "cross-entropy",
    "reward": "graded",
    "entropy_bonus": 0.01,
    "entropy": "neutral",
    "gumbel_temperature": 1.0,
    "fixed_length": False,
    "curriculum": 0.0,
    "positive_signalling": 0.0,
    "positive_listening": 0.0,
    "move_entropy_bonus": 0.01,
    "discount": 0.5,
    "ppo_epochs": 1,
}
"""What holds for a setting that is None, unless a preset has it. These suit the paper's LSTM.

`presets.py` lays the presets of the game, the network and the algorithm over them.
"""


task, network, learning, transmission, communication, _, machine = map(about, TOPICS)


@dataclass(frozen=True, kw_only=True)
class Config(GameOptions, BlankOptions, CorpusOptions, LanguageOptions):
    """What to learn, with which network, and for how long.

    A setting whose default depends on the game or the network is None until you give it.
    `resolve` shows what a run will use. Each field is also a flag of `brica evolve`:
    `max_segments` is `--max-segments`.
    """

    split_seed: int | None = unset(GameOptions, "split_seed")  # type: ignore[assignment]
    distractors: Code | None = unset(GameOptions, "distractors")  # type: ignore[assignment]
    data: str | os.PathLike[str] | None = task(None, "a file or folder of pairs, instead")

    arch: str | type | None = network(
        None,
        "lstm, gru, transformer, decoder-only, policy, file.py:Class, or hf:NAME"
        " to learn in context",
    )
    arch_options: Mapping[str, Any] = network(
        None, "keywords for the architecture, such as attention=none"
    )
    hidden: int | None = network(None, "hidden and embedding size", 1, 4096)
    speaker_arch: str | type | None = network(None, "a network of its own for the Speaker (arch)")
    speaker_arch_options: Mapping[str, Any] = network(None, "keywords for the Speaker's alone")
    speaker_hidden: int | None = network(None, "the Speaker's size (hidden)", 1, 4096)
    listener_arch: str | type | None = network(None, "a network of its own for the Listener (arch)")
    listener_arch_options: Mapping[str, Any] = network(None, "keywords for the Listener's alone")
    listener_hidden: int | None = network(None, "the Listener's size (hidden)", 1, 4096)

    given_routes: bool | None = network(
        None, "use the presets and the policy of 0.3.0, which is given a maze's routes", False, True
    )
    observation: str | None = network(
        None, "what a policy sees of a maze's cells", "dict", "pixels"
    )

    epochs: int | None = learning(None, "the most epochs of learning from a teacher", 1, 10**6)
    patience: int | None = learning(
        None, "epochs without a gain before stopping; 0 never stops", 0, 10**6
    )
    updates: int | None = learning(None, "stop teaching after this many updates", 1, MAX_COUNT)
    examples: int | None = learning(
        None, "stop teaching after this many trajectories", 1, MAX_COUNT
    )
    epoch_size: int | None = learning(
        None, "trajectories an epoch (the training split; 100 batches in communication)", 1, 10**8
    )
    batch_size: int | None = learning(
        None, "trajectories an update (32; 16 in the distance languages)", 1, 65536
    )
    samples: int | None = learning(
        None, "utterances for each trajectory (6; all in the distance languages)", 1, 4096
    )
    roles: str = learning("both", "the roles that a teacher teaches", "both", *ROLE_NAMES)
    teacher_forcing: float | None = learning(
        None,
        "share of pairs, or of a policy's moves, that follow the teacher and not the network",
        0.0,
        1.0,
    )
    optimiser: Code | None = learning(
        None,
        "the update rule, or a factory such as torch.optim:AdamW",
        "amsgrad",
        "adam",
        "sgd",
        CODE,
    )
    schedule: Code | None = learning(
        None, "makes a torch scheduler of an optimiser; it steps once an epoch", CODE
    )
    algorithm: Code | None = learning(
        None,
        "what makes the updates: a name, or an edited copy of a file in algorithms/",
        "reinforce",
        "gumbel",
        "ppo",
        "labels",
        "autoencoder",
        CODE,
    )
    loss: Code | None = learning(None, "a function (agent, batch) that returns the loss", CODE)
    auxiliary_loss: Code | None = learning(None, "the same, to add to any algorithm's loss", CODE)
    measure: Code | None = learning(None, "a function (agent) with figures for each epoch", CODE)
    recipe: Code | None = learning(None, "a function (generation) that trains each one", CODE)
    lr: float | None = learning(None, "learning rate", 1e-12, math.inf)
    weight_decay: float | None = learning(
        None, "as in AdamW: each update shrinks the weight matrices by lr times this", 0.0, 100.0
    )
    anneal: bool | None = learning(
        None,
        "the learning rate falls to 0 over a phase's second half (a policy's does)",
        False,
        True,
    )
    seed: int = learning(0, "seed of the initial weights and of sampling", 0, MAX_SEED)

    generations: int = transmission(0, "children after generation 0", 0, 10_000)
    child_seed: int | None = transmission(
        None, "varies the children of one generation 0", 0, MAX_SEED
    )
    from_generation: Mapping[int, Mapping[str, Any]] = transmission(
        None, "network settings that hold from a generation on, such as 1 arch=gru hidden=32"
    )
    temperature: float = transmission(1.0, "of the parent's sampling; 0 is greedy", 0.0, 1000.0)
    best_of: int = transmission(1, "the parent says the best of this many samples", 1, 256)
    selection: Code = transmission(
        "shortest", "which sample is the best", "shortest", "understood", CODE
    )
    bottleneck_share: float = transmission(
        1.0, "share of the training trajectories that a child is told about", 1e-12, 1.0
    )
    bottleneck_updates: int | None = transmission(
        None, "the most updates in which a child learns from its parent", 1, MAX_COUNT
    )

    communication_epochs: int = communication(
        0, "epochs of learning from reward in each generation", 0, 10**6
    )
    start: str | os.PathLike[str] | None = communication(
        None, "start from copies of this run's last agent, in its language"
    )
    population: int | None = communication(
        None, "this many agents, paired at random; each generation replaces the oldest", 2, 64
    )
    speakers: int | None = communication(
        None, "a population with separate roles has this many Speakers (1)", 1, 64
    )
    listeners: int | None = communication(None, "and this many Listeners (1)", 1, 64)
    graph: Any = communication(
        None,
        "who talks to whom: all, ring, star, groups:N, groups:N:WEIGHT, or a table of weights",
        check=checked_graph,
    )
    founders: Sequence[LanguageLike] = communication(
        (), "the languages that a population's members first learn, dealt out in turn"
    )
    estimator: str | None = communication(
        None,
        "how the Speaker learns",
        "reinforce",
        "gumbel",
        "ppo",
        "autoencoder",
    )
    listener_loss: str | None = communication(
        None, "how the Listener learns", "cross-entropy", "reinforce", "ppo", "labels"
    )
    freeze: str | None = communication(None, "a role that does not learn", *ROLE_NAMES)
    reward: Code | None = communication(
        None,
        "as in the environments, or a function (played, speaker, listener)",
        *REWARDS,
        CODE,
    )
    entropy_bonus: float | None = communication(None, "reward for a nat of entropy", 0.0, math.inf)
    entropy: str | None = communication(
        None, "which entropy: total pays for long utterances", "neutral", "total"
    )
    gumbel_temperature: float | None = communication(None, "of the relaxed words", 1e-3, 1000.0)
    fixed_length: bool | None = communication(
        None, "a policy cannot end an utterance or a report before its limit", False, True
    )
    curriculum: float | None = communication(
        None, "share of the epochs over which longer targets come in", 0.0, 1.0
    )
    positive_signalling: float | None = communication(
        None, "a policy's bonus for words that depend on what it sees", 0.0, math.inf
    )
    positive_listening: float | None = communication(
        None, "a policy's bonus for moves that depend on the words", 0.0, math.inf
    )
    move_entropy_bonus: float | None = communication(
        None, "a policy's entropy bonus for moves, by reward", 0.0, math.inf
    )
    discount: float | None = communication(
        None, "of a policy's rewards, for each move or round that they wait", 0.0, 1.0
    )
    ppo_epochs: int | None = communication(None, "PPO's passes over its episodes", 1, 100)
    communication_lr: float | None = communication(
        None,
        "learning rate in communication (lr; in a taught language, at most 0.001)",
        1e-12,
        math.inf,
    )
    lr_of: Mapping[str, float] | None = communication(
        None, "the same for a role or a member, such as listener=0.001", check=checked_rates
    )
    max_episodes: int | None = communication(
        None, "refuse phases that would play more than this in a generation", 1, MAX_COUNT
    )
    reward_only: bool | None = communication(
        None, "learn by reward alone, and refuse phases that would not", False, True
    )

    backend: str = machine("auto", "what runs the network", "auto", "fused", "torch")
    device: str = machine("cpu", "a torch device, such as cuda")
    threads: int = machine(1, "CPU threads of the torch backend", 1, 1024)
    max_calls: int | None = machine(
        None, "the most prompts that a run's language models may be asked", 0, MAX_COUNT
    )

    def __post_init__(self) -> None:
        if isinstance(self.founders, str) or not isinstance(self.founders, Iterable):
            raise InputError(f"founders must be a list, such as [{self.founders!r}]")
        checked: dict[str, Any] = {
            **{key: _as_dict(key, getattr(self, key)) for key in NETWORK_KEYS[2::3]},
            "from_generation": _network_changes(self.from_generation),
            "founders": tuple(self.founders),
        }
        options = self.world_options if isinstance(self.world_options, Mapping) else {}
        if self.world == Items.name and options:  # Their table is the one that is meant.
            table = {key: vars(self)[key] for key in TABLE_KEYS if vars(self)[key] is not None}
            checked |= dict.fromkeys(table, None)
            checked["world_options"] = with_arrays_read(changed_options(options, table))
        vars(self).update(checked)
        check_options(self)
        self._refuse_conflicts()

    def to_dict(self) -> dict[str, Any]:
        """Every setting, by its name."""
        return {name: getattr(self, name) for name in options_of(Config)}

    def given(self) -> dict[str, Any]:
        """The settings that are not None."""
        return {name: value for name, value in self.to_dict().items() if value is not None}

    @property
    def game_keys(self) -> Sequence[str]:
        """The settings of the world that are no part of the language, as in a maze."""
        return game_keys(self.world)

    @property
    def language_keys(self) -> list[str]:
        """The settings that have become part of the founding language."""
        return [key for key in LANGUAGE_KEYS if key not in self.game_keys]

    def _refuse_conflicts(self) -> None:
        if self.anneal and self.schedule:
            raise InputError("`anneal` and `schedule` both set the learning rate; give one")
        if self.world == Items.name and self.data is not None:
            raise InputError("`data` is a corpus of utterances; give the items as `file`")
        named = [source for source in (self.language, self.data) if source is not None]
        if len(named) > 1 or not (named or self.start or self.founders or self.world):
            raise InputError("give either `language` or a corpus as `data`")
        is_named = isinstance(self.algorithm, str) and not is_code(self.algorithm)
        if is_named and not (self.communication_epochs or self.recipe):
            raise InputError(f"{self.algorithm} is for communicating; add `communication_epochs`")
        for setting in fields(self):
            needs_talk = setting.metadata["topic"] == "communication" or setting.name == "word_cost"
            needs_talk &= not (setting.name == "start" and self.generations)
            value = getattr(self, setting.name)
            changed = value not in (setting.default, BASE.get(setting.name))
            if needs_talk and changed and not (self.communication_epochs or self.recipe):
                raise InputError(
                    f"{setting.name} acts when agents communicate; add `communication_epochs`"
                    + ", `generations`" * (setting.name == "start")
                    + " or a `recipe`"
                )
        self._check_population()
        origins = [name for name in ("vocab_size", "start", "founders") if getattr(self, name)]
        if len(origins) > 1:
            raise InputError(f"{' and '.join(origins)} are different ways to start; give one")
        if self.max_words and not self.vocab_size:
            raise InputError("max_words is for starting from scratch; add `vocab_size`")
        if self.roles == "listener" and self.generations and not self.recipe:
            raise InputError("a parent must speak; leave out `roles`")
        if self.roles != "both" and self.communication_epochs:
            raise InputError("a pair must speak and listen; leave out `roles`")
        if self.selection != "shortest" and self.best_of == 1:
            raise InputError("a selection needs samples to choose from; add `best_of`")
        if self.best_of > 1 and not self.temperature:
            raise InputError(
                "a greedy parent has one utterance to choose from; raise `temperature` above 0"
            )
        if (self.batch_size or 1) * (self.samples or 1) > MAX_UTTERANCES_A_BATCH:
            raise InputError(
                f"batch_size times samples is over {MAX_UTTERANCES_A_BATCH:,}; lower one of them"
            )

    def _check_population(self) -> None:
        for name in ("population", "speakers", "listeners", "founders"):
            if self.recipe and getattr(self, name):
                raise InputError(f"a recipe makes its own agents; leave out `{name}`")
        if self.population and (self.speakers or self.listeners):
            raise InputError("give either `population`, or separate `speakers` and `listeners`")
        population = Population.of(vars(self))
        if len(self.founders) > max(map(len, population or [()])):
            raise InputError(
                f"{len(self.founders)} founders need as many members; give a larger `population`"
            )
        if population:
            population.weights(self.graph)
        elif self.graph is not None and not self.recipe:
            raise InputError("`graph` is for a population; add `population`, or `listeners`")
        require_learners(self.lr_of, population.members if population else ())
        if self.freeze in (self.lr_of or ()):
            raise InputError(f"a frozen {self.freeze} has no rate; leave it out of `lr_of`")

    def founding_language(self) -> Language:
        """The language of generation 0. For several founders, it is their mixture."""
        if self.founders and self.language is None and self.data is None:
            own = {key: getattr(self, key) for key in self.language_keys}
            if self.perturb or own.get("world"):
                raise InputError(
                    "give founders as complete languages; leave out `perturb` and `world`"
                )
            return language(mixture(self.founders, self.max_segments), holdout=own.get("holdout"))
        source = self.language if self.data is None else {"data": self.data}
        if source is None and self.world is not None:
            source = "forward"  # This stands for the world's own.
        if source is None:
            raise InputError(f"the language is that of {self.start}; use Run(start).language")
        return language_in(source, {k: getattr(self, k) for k in (*BLANK_KEYS, *LANGUAGE_KEYS)})

    def game(self, founding: Language | None = None) -> GameSpec:
        """The game that the agents learn. `founding` saves building the language again."""
        values = BASE | self.given()
        options = {name: values[name] for name in options_of(GameOptions) if name in values}
        if is_code(self.reward):  # The function is given the graded reward.
            options["reward"] = "graded"
        options |= {key: getattr(self, key) for key in self.game_keys}
        if self.observation == "pixels":
            options["observation"] = "pixels"
        return GameSpec(founding or self.founding_language(), **options)


def checked_changes(changes: Mapping[str, Any], allowed: Iterable[str]) -> dict[str, Any]:
    """Some of a `Config`'s settings, each held to its range."""
    checked = {}
    for key, value in changes.items():
        name = check_choice("setting", key, allowed)
        is_options = name.endswith("arch_options")
        setting = Config.__dataclass_fields__[name]
        checked[name] = _as_dict(name, value) if is_options else checked_value(setting, value)
    return checked


def _as_dict(name: str, given: object) -> dict[Any, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{name} must be a dict, not {given!r}")
    return dict(given or {})


def _network_changes(given: object) -> dict[int, dict[str, Any]]:
    """JSON has turned the numbers of a stored run's generations into text."""
    return {
        check_int("a generation", int(n) if str(n).isdecimal() else n, 0): checked_changes(
            _as_dict("each value of from_generation", changes), NETWORK_KEYS
        )
        for n, changes in _as_dict("from_generation", given).items()
    }


Config.__doc__ = f"{inspect.getdoc(Config)}\n\n{describe_options(Config)}"
