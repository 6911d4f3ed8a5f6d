"""Deciding every setting once, before anything is trained.

Each layer replaces those before it:

    base       `BASE` in config/config.py, and the defaults of `Config`
    language   its `batch_size` and `samples`
    game       for policies, the `preset` of the world's `Game`, in brica_env/worlds/
    network    the `preset` of a network's class, and what that has for the way of learning
    algorithm  the `PRESET` in an algorithm's file
    run, start what comes with the run that is resumed, and with the run to start from
    user       what the `Config` says; `--dry-run` calls it "command" if the command has set it
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from brica_env.core.spec import GameOptions
from brica_env.errors import InputError
from brica_env.io.usercode import find_function, function_reference, name_of
from brica_env.options import is_code, options_of

from .config import BASE, Code, Config, Settings, checked_changes
from .config.networks import ARCH_KEYS
from .config.settings import COMMUNICATION_EPOCHS, USER, Layers
from .networks import Architecture, Policy, find_architecture
from .networks.given_route_policy import former_preset
from .networks.policy import plain_rules
from .networks.recurrent_policy import RecurrentPolicy

PRESET_KEYS = (
    *(key for key in BASE if key != "split_seed"),
    "batch_size",
    "samples",
    "epoch_size",
    "anneal",
)
"""The settings that the preset of a network or of an algorithm may have."""
WAY_KEYS = ("estimator", "listener_loss")
ALGORITHMS = {
    "reinforce": ("reinforce", "reinforce"),
    "gumbel": ("gumbel", "cross-entropy"),
    "ppo": ("ppo", "ppo"),
    "labels": ("ppo", "labels"),
    "autoencoder": ("autoencoder", "labels"),
}
"""The values of those keys that each name of an `algorithm` stands for."""
WAYS = ("imitation", "gumbel", "reward", "autoencoder")
"""A game has a preset for each of these, and so may a network."""
_FOR_THE_RUN = (
    "split_seed",
    "split_sizes",
    "relabel",
    "exchanges",
    "report_vocab_size",
    "max_report_words",
)
GAME_KEYS = [key for key in options_of(GameOptions) if key not in _FOR_THE_RUN]
_COMMON_KEYS = (
    *("epochs", "epoch_size", "batch_size", "samples", "teacher_forcing", "optimiser", "schedule"),
    *("algorithm", "loss", "auxiliary_loss", "lr", "weight_decay", "anneal"),
)
PHASE_KEYS = {
    "learning": (
        *(*_COMMON_KEYS, "patience", "updates", "examples", "roles", "temperature", "best_of"),
        *("selection", "bottleneck_share"),
    ),
    "communication": (
        *(*_COMMON_KEYS, "estimator", "listener_loss", "freeze", "entropy_bonus", "entropy"),
        *("gumbel_temperature", "curriculum", "positive_signalling", "positive_listening"),
        *("move_entropy_bonus", "discount", "ppo_epochs", "graph", "lr_of", *GAME_KEYS),
    ),
}
"""The settings that a recipe can change for one phase."""
GENTLE_LR = 1e-3
"""In communication, a higher learning rate than this can wreck a language that was taught."""


def with_presets(config: Config, inherited: Layers | None = None) -> Settings:
    """The settings of a run, with the origin of each. This imports the user's networks."""
    algorithm = _preset_of(config.algorithm, vars(config))
    if phase_of(config.algorithm) == "communication" and "lr" in algorithm:
        rate = algorithm.pop("lr")  # It is not for a phase with a teacher.
        algorithm |= {"communication_lr": rate} if config.lr is None else {}
    if algorithm.get("estimator") == "autoencoder" and not _has_labels(config):
        algorithm["listener_loss"] = "ppo"
    upper = {"algorithm": algorithm, **(inherited or {})}
    plain = Settings.layered(config, upper)
    spec = plain.spec
    language = plain.founding
    # The paper's LSTM cannot see, and finds a language of its own far more slowly than a policy.
    game: dict[str, Any] = (
        {"arch": "policy"} if spec.is_grounded or not language.has_teacher else {}
    )
    networks = architectures_of(Settings.layered(config, {"game": game, **upper}, language))
    is_policy = any(issubclass(network, Policy) for network in networks)
    own = _network_preset(plain, networks, None)
    layers = {"game": game, "network": own, **upper}
    communicates = bool(config.communication_epochs or config.recipe)
    if communicates:
        game |= _way_of_learning(config, plain, is_policy)
    way = Settings.layered(config, layers, language).way if communicates else "imitation"
    own |= _network_preset(plain, networks, way)
    if is_policy:
        game |= _game_preset(plain, way)
    for preset in (game, own) if is_code(config.optimiser) else ():
        preset.pop("weight_decay", None)  # A user's optimiser has its own.
    settings = Settings.layered(config, layers, None if "max_words" in game else language)
    if is_policy and not (config.recipe or is_code(config.algorithm)):
        _refuse_idle(settings, BASE | game | own)
    return settings


def architectures_of(settings: Settings) -> list[Architecture]:
    """The Speaker's and the Listener's, in generation 0."""
    common, *own = (getattr(settings, key) for key in ARCH_KEYS)
    return [find_architecture(arch or common) for arch in own]


def has_policies(settings: Settings) -> bool:
    return any(issubclass(network, Policy) for network in architectures_of(settings))


def _constants(algorithm: Code) -> Mapping[str, Any]:
    """The globals of the file that an algorithm is written in."""
    function: Any = find_function("algorithm", algorithm)
    function = getattr(function, "func", function)  # That of a partial.
    return dict(getattr(function, "__globals__", {}))


def phase_of(algorithm: Code | None) -> str | None:
    """The kind of phase whose updates an algorithm makes: its file's `PHASE`, if it has one."""
    if algorithm is None or not is_code(algorithm):
        return algorithm and "communication"
    phase = _constants(algorithm).get("PHASE", "communication")
    if phase not in PHASE_KEYS:
        raise InputError(f"the algorithm's PHASE is {phase!r}; make it {' or '.join(PHASE_KEYS)}")
    return str(phase)


def _preset_of(algorithm: Code | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """That of an algorithm, beside which the user may have given other settings."""
    preset: dict[str, Any] = {}
    if algorithm is not None and is_code(algorithm):
        # How long agents communicate is for the run to say.
        idle = ("epochs", "patience") if phase_of(algorithm) == "communication" else ()
        try:
            own = _constants(algorithm).get("PRESET", {})
            preset = checked_changes(own, [key for key in PRESET_KEYS if key not in idle])
        except (InputError, AttributeError) as error:
            raise InputError(f"in the algorithm's PRESET, which is a dict: {error}") from None
    elif algorithm is not None:
        preset = dict(zip(WAY_KEYS, ALGORITHMS[str(algorithm)], strict=True))
    estimator, listener_loss = map(given.get, WAY_KEYS)
    if listener_loss == "labels" != preset.get("listener_loss", "labels") and is_code(algorithm):
        raise InputError(
            "that `algorithm` reads no labels; copy labels.py, or leave out `listener_loss`"
        )
    if estimator not in (None, preset.get("estimator", estimator)):
        raise InputError("`algorithm` and `estimator` name different ways; give one")
    return preset


def _way_of_learning(config: Config, given: Settings, is_policy: bool) -> dict[str, str]:
    """A reward or an algorithm of the user's is of no use to a policy that is supervised."""
    is_own = is_code(given.algorithm) and phase_of(given.algorithm) == "communication"
    if not is_policy:
        return dict.fromkeys(WAY_KEYS, "reinforce") if given.reward_only else {}
    if is_own or is_code(given.reward):
        return dict.fromkeys(WAY_KEYS, "ppo")
    if not given.reward_only:
        return {"estimator": "ppo" if given.listener_loss == "labels" else "gumbel"}
    best = "ppo" if given.given_routes else plain_rules(given.spec).best_by_reward
    way = dict(zip(WAY_KEYS, ALGORITHMS[best], strict=True))
    return way if _has_labels(config) else way | {"listener_loss": "ppo"}


def _has_labels(config: Config) -> bool:
    """Whether a Listener can learn from labels. If not, the autoencoder's learns by PPO."""
    return config.reward in (None, "dense") and config.loss is None


def _network_preset(
    settings: Settings, networks: Sequence[Architecture], way: str | None
) -> dict[str, Any]:
    """What some classes' `preset` has for every way of learning, and under the name of one."""
    preset: dict[str, Any] = {}
    for network in networks:
        if settings.given_routes and network.preset is RecurrentPolicy.preset:
            continue
        preset |= {key: value for key, value in network.preset.items() if key not in WAYS}
        preset |= network.preset.get(way or "", {})
    return checked_changes(preset, PRESET_KEYS)


def _game_preset(settings: Settings, way: str) -> dict[str, Any]:
    """That of policies which learn in one of the `WAYS`."""
    rules = plain_rules(settings.spec)
    preset = rules.preset(way) | (former_preset(rules, way) if settings.given_routes else {})
    preset["epoch_size"] = preset.pop("updates_an_epoch") * preset["batch_size"]
    if settings.schedule is not None:
        del preset["anneal"]
    if not settings.vocab_size:  # A language with a teacher, or that of `start`, has its limit.
        preset.pop("max_words", None)
    return preset


def _refuse_idle(settings: Settings, defaults: Mapping[str, Any]) -> None:
    """Refuse a setting that policies do not read in this way of learning."""
    needs = {
        "reward": settings.is_guided and "listener_loss='ppo'",
        "move_entropy_bonus": settings.listener_loss in ("cross-entropy", "labels")
        and "listener_loss='ppo'",
        "discount": not settings.is_by_reward and "estimator='ppo'",
        "ppo_epochs": not settings.uses_ppo and "estimator='ppo'",
        "gumbel_temperature": settings.estimator not in ("gumbel", "autoencoder")
        and "estimator='gumbel'",
    }
    for key, fix in needs.items():
        if fix and settings.origins[key] == USER and getattr(settings, key) != defaults[key]:
            raise InputError(f"`{key}` would change nothing here; leave it out, or give `{fix}`")


# The phases of a recipe.


def with_changes(phase: Settings, changes: Mapping[str, Any]) -> Settings:
    """The settings of a phase, with those that a recipe gives it."""
    assert phase.phase
    changes = checked_changes(changes, PHASE_KEYS[phase.phase])
    changes = {k: v for k, v in changes.items() if v is not None or k not in BASE}
    asked = {*changes, *(key for key, origin in phase.origins.items() if origin == USER)}
    algorithm = changes.get("algorithm")
    if phase_of(algorithm) not in (None, phase.phase):
        raise InputError(f"that `algorithm` is for {phase_of(algorithm)}; give it to such a phase")
    preset = _preset_of(algorithm, changes)
    given = {key for key, origin in phase.origins.items() if origin == USER} - set(WAY_KEYS)
    given |= {"lr"} if "communication_lr" in given and phase.phase == "communication" else set()
    changes = {k: v for k, v in preset.items() if k in {*PHASE_KEYS[phase.phase]} - given} | changes
    game = {key: changes[key] for key in GAME_KEYS if key in changes}
    if is_code(game.get("reward")):
        game["reward"] = "graded"
    changes["epochs"] = changes.get("epochs") or phase.epochs or COMMUNICATION_EPOCHS
    origins = {**phase.origins, **dict.fromkeys(changes, USER)}
    spec = replace(phase.spec, **game) if game else phase.spec
    phase = replace(phase, **changes, spec=spec, origins=origins)
    if is_code(phase.optimiser) and origins["weight_decay"] != USER:
        phase = replace(phase, weight_decay=0.0)  # A user's optimiser has its own.
    if phase.estimator == "autoencoder" and not (_has_labels(phase) or "listener_loss" in asked):
        phase = replace(phase, listener_loss=phase.listener_loss.replace("labels", "ppo"))
    if phase.phase == "communication" and is_code(phase.reward) and phase.estimator == "gumbel":
        raise InputError(
            "Gumbel-softmax follows the Listener's loss; leave out `reward`, or give"
            " `estimator='reinforce'`"
        )
    return phase


def for_communication(
    run: Settings, changes: Mapping[str, Any], are_policies: bool, are_taught: bool
) -> Settings:
    """The settings of a phase of communication.

    Policies that learn in another way than the run's get the game's preset for that way.
    """
    usual = run.communication
    if are_taught:
        usual = replace(usual, lr=run.communication_lr or min(run.lr, GENTLE_LR))
    if are_policies and is_code(changes.get("algorithm")):
        usual = replace(usual, estimator="ppo", listener_loss="ppo")
    phase = with_changes(usual, changes)
    if not are_policies or phase.way == run.way:
        return phase
    networks = architectures_of(run)
    before, now = (
        BASE | _game_preset(run, way) | _network_preset(run, networks, way)
        for way in (run.way, phase.way)
    )
    preset = {
        key: now[key]
        for key in now.keys() & PHASE_KEYS["communication"]
        if run.origins[key] != USER and getattr(usual, key) == before[key] != now[key]
    }
    spec = replace(run.spec, reward=preset["reward"]) if "reward" in preset else run.spec
    return with_changes(replace(usual, **preset, spec=spec), changes)


def described(phase: Settings) -> dict[str, Any]:
    """A phase's settings as JSON data, with code by its name. Its rows tell the epochs."""
    assert phase.phase
    values = {key: getattr(phase, key) for key in PHASE_KEYS[phase.phase] if key != "epochs"}
    values |= {
        key: getattr(phase.spec, key) for key in GAME_KEYS if key in values and key != "reward"
    }
    return {
        k: name_of(stored(k, value)) if is_code(value) else value for k, value in values.items()
    }


def stored(key: str, value: Any) -> Any:
    """A setting as JSON data, with a function as its reference."""
    return function_reference(find_function(key, value)) if is_code(value) else value
