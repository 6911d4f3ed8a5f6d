"""Opening a run folder for writing: starting a run, or making sure that one can go on."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import brica_env
from brica_env.core.history import History, TrainingSplit, require_held_out, splits_of
from brica_env.core.make import make_game
from brica_env.errors import InputError
from brica_env.io.digests import differ, digest_of, digest_of_files
from brica_env.io.usercode import (
    CodeError,
    find_function,
    is_users,
    name_of,
    subclasses_of,
    without_paths,
)
from brica_env.languages.base import world_of
from brica_env.languages.registry import checked_definition
from brica_env.options import is_code
from brica_env.worlds.items import SOURCES, Items, ItemSet, changed_options

from ..agent import require_same_sight
from ..config import BASE, Config, Settings
from ..config.networks import ARCH_KEYS, NETWORK_KEYS
from ..networks import Policy, Seq2Seq, find_architecture
from ..networks import name_of as name_of_architecture
from ..networks.in_context import InContext
from ..presets import PRESET_KEYS, has_policies, with_presets
from ..presets import stored as stored_code
from ..reporting.progress import Row
from ..trained import run_folder
from ..training.budget import EpisodeBudget
from . import migrations
from .folder import SUMMARY
from .run import CODE_KEYS, FUNCTION_KEYS, ITEMS, SPLIT, Run, code_in, has_items, sources_of

Digests = dict[str, str]
"""By the setting that names the code."""
MACHINE = ("backend", "device", "threads", "max_calls")
"""Settings that change a result by rounding at most."""
_INHERITED = (*NETWORK_KEYS, "given_routes", "split_seed", "split_sizes", "observation")


def resolve(config: Config, out: Path | None = None) -> Settings:
    """Every setting that a run will use, with its origin, as `--dry-run` prints them.

    Args:
        config: What the user gave.
        out: The folder of a run that is to be resumed. That keeps the defaults that it began with.

    Returns:
        A `Config` with its defaults filled in. Its `origins` say where each value came from.
    """
    inherited: dict[str, Row] = {}
    earlier = Run(out) if out is not None and Run.exists(out) else None
    if earlier:
        config = migrations.for_resuming(config, earlier.settings, earlier.definition)
        inherited["run"] = earlier.defaults
    if config.start is not None:
        config, inherited["start"] = _from_start(config, earlier)
    settings = with_presets(config, inherited)
    if earlier:  # A recipe's phases go by the origins, which a stored config has lost.
        same = [key for key in earlier.origins if getattr(settings, key) == earlier.settings[key]]
        origins = {**settings.origins, **{key: earlier.origins[key] for key in same}}
        settings = replace(settings, origins=origins)
        is_table = "pairs" in earlier.definition and not is_users(settings.founding)
        if is_table and is_same_language(settings.founding, earlier.definition, config):
            settings = replace(settings, spec=settings.game(earlier.language))  # It keeps its ids.
    return settings


def _from_start(config: Config, earlier: Run | None) -> tuple[Config, Row]:
    """The config in the world and the language of `start`, and that run's networks and split."""
    # Once it has begun, a run no longer needs the one that it started from.
    begun = earlier.path if earlier and earlier.generations_started else None
    source = start_of(config, begun)
    theirs = source.game.world_settings
    if theirs and config.world in (None, Items.name):
        options = changed_options(source.settings["world_options"], config.world_options)
        if options.get("file") == str((source.path / ITEMS).absolute()):
            options["file"] = Items(**options).items  # The new run gets a copy of its own.
        config = replace(config, world=source.settings["world"], world_options=options or None)
    if config.holdout is None:
        config = replace(config, holdout=theirs.get("holdout"))
    if (config.language, config.data) != (None, None) or (
        config.world and "world" in config.language_keys
    ):
        if not is_same_language(config.founding_language(), source.definition, config):
            raise InputError(f"{source.path} has its own language; leave out `language` and `data`")
    else:
        for key in ("max_segments", "holdout", "perturb", "world_options"):
            if key in config.language_keys and getattr(config, key) is not None:
                raise InputError(f"{source.path} has its own language; leave out `{key}`")
    inherited: dict[str, Any] = {}
    stored = source.settings | dict({} if begun else source.last_network())
    for key in _INHERITED:
        ours, old = getattr(config, key), stored[key]
        if ours in (None, {}):
            source.refuse_code(key, old)
            inherited[key] = old
        elif not code_in(key, old) and _stored_value(key, ours) != old:
            raise InputError(f"{source.path} has {key}={old}; leave out {key}")
    if stored["fixed_length"]:  # Its Speaker has never learned when to end.
        inherited["fixed_length"] = True
    own: Row = dict.fromkeys(["data", *config.language_keys]) | {"language": source.language}
    config = replace(config, **own)
    networks = Settings.layered(config, {"start": inherited})
    if has_policies(networks) and config.candidates is None:  # They are part of what it sees.
        if config.distractors is None:
            source.refuse_code("distractors", stored["distractors"])
        inherited |= {key: stored[key] for key in ("candidates", "distractors")}
    if has_policies(networks):
        inherited |= {
            key: stored[key] for key in ("exchanges", "report_vocab_size", "max_report_words")
        }
    return config, inherited


def require_fit_start(settings: Settings) -> None:
    """Refuse, before anything is written, what generation 0 would refuse of the run in `start`."""
    known = known_architectures(settings)
    agent = start_of(settings).load(architectures=known, backend="torch", device="cpu")
    rules = make_game(settings.spec)
    require_same_sight(agent, rules)
    if splits := splits_of(agent, rules):
        require_held_out(splits, rules)
    allowance = EpisodeBudget(settings)
    allowance.admit(agent.history)
    if settings.communication_epochs and not settings.recipe:
        allowance.communicate(settings.communication, settings.freeze)


def start_of(config: Config, instead: Path | None = None) -> Run:
    """The run to start from. Its agents see the items of the new run, if that names any."""
    assert config.start is not None
    run = Run(instead or config.start)
    given = {key: own for key, own in (config.world_options or {}).items() if key in SOURCES}
    if given and has_items(run.settings):
        run.use_items(given, warns=not instead)
    return run


def is_same_language(language: brica_env.Language, stored: dict[str, Any], config: Config) -> bool:
    """Whether a run's copy is of this language."""
    definition = migrations.as_it_was_stored(language, stored, config)
    return bool(without_paths(definition) == without_paths(stored))  # A user's file may have moved.


def check_continues(run: Run, config: Settings) -> None:
    """Refuse settings under which going on would differ from an unbroken run."""
    old = run.settings
    new = stored_settings(config)
    language = config.founding
    if has_items(old) and has_items(new):
        ours, theirs = new["world_options"], old["world_options"]
        if ours["digest"] != theirs["digest"]:
            raise InputError(
                f"{run.path} was started on other items or labels than these, which were in"
                f" {theirs['file']}; resume with those, or choose another `out`"
            )
    if not is_same_language(language, run.definition, config):
        name = run.definition.get("name")
        if old.get("holdout") or new["holdout"]:
            name = f"{name}, with the holdout {old.get('holdout') or 'left out'}"
        raise InputError(
            f"{run.path} was started on another language or corpus ({name});"
            " resume with that one, or with no `data` for the run's own copy, or choose another"
            " `out`"
        )
    started = run.generations_started
    phases = {row["phase"] for row in run.recorded(0).values()}
    may_differ: dict[str, object] = dict.fromkeys((*sources_of(old), *MACHINE), True)
    for key, value in new.items():  # A file may have moved.
        ours, theirs = (without_files(key, side) for side in (value, old[key]))
        if ours == theirs:
            may_differ[key] = True
    sides = (without_files("from_generation", s["from_generation"]) or {} for s in (old, new))
    before, now = ({n: own for n, own in side.items() if int(n) < started} for side in sides)
    can_grow = started <= 1
    is_longer = any(new[key] > old[key] for key in ("epochs", "communication_epochs"))
    if is_longer and (old["anneal"] or old["curriculum"]):
        raise InputError(
            f"{run.path} cannot take more epochs, since its learning rate or its curriculum was"
            " planned for its end; choose another `out`, and there give `start` to go on from it"
        )
    may_differ |= {
        "from_generation": before == now,
        "founders": list(map(migrations.language_definition, old["founders"])) == new["founders"],
        "start": old["start"] and new["start"] and started,
        "generations": new["generations"] >= started - 1,
        "epochs": new["epochs"] > old["epochs"] and can_grow and len(phases) <= 1,
        "communication_epochs": (
            new["communication_epochs"] > old["communication_epochs"] > 0 and can_grow
        ),
    }
    run.require_same(new, may_differ)


def without_files(key: str, value: Any) -> Any:
    """A stored setting with its code by name alone, for comparing across machines."""
    if key == "from_generation" and value:
        return {n: {k: without_files(k, v) for k, v in c.items()} for n, c in value.items()}
    if key == "world_options" and value and "digest" in value:  # That stands for the items.
        return {k: v for k, v in value.items() if k not in SOURCES}
    if key == "world":
        return without_paths(value)
    return name_of(value) if key in CODE_KEYS and value else value


def known_architectures(config: Config) -> list[str | type]:
    """Those that a run may use: the ones that its settings name, or that its recipe has defined."""
    named = [getattr(config, key) for key in ARCH_KEYS]
    named += [c.get(key) for c in config.from_generation.values() for key in ARCH_KEYS]
    if config.recipe is not None:
        find_function("recipe", config.recipe)
        named += [*subclasses_of(Seq2Seq), *subclasses_of(Policy)][::-1]
    return [arch for arch in named if arch is not None]


def stored_settings(config: Settings) -> Row:
    """The settings as JSON data."""
    language = config.founding
    settings = config.to_dict() | {
        "samples": config.own_samples,
        "language": language.name,
        "world": config.world and world_of(language).name,
        "holdout": None
        if config.holdout is None or "holdout" in config.game_keys
        else _holdout_in_brief(language),
        "world_options": config.world_options
        and {k: str(v) for k, v in config.world_options.items()},
        "data": config.data and str(config.data),
        "splits": config.splits and {key: str(name) for key, name in config.splits.items()},
        "start": config.start and str(config.start),
        "founders": [
            checked_definition(brica_env.language(founder, max_segments=config.max_segments))
            for founder in config.founders
        ],
    }
    if config.game_keys:
        game = config.spec.to_dict()
        settings |= {key: game[key] for key in config.game_keys}
        if has_items(settings) and isinstance(game["world_options"]["file"], ItemSet):
            settings["world_options"] = game["world_options"] | {"file": ITEMS}
    settings = {key: _stored_value(key, value) for key, value in settings.items()}
    try:
        return dict(json.loads(json.dumps(settings)))
    except TypeError as error:
        raise InputError(f"arch_options must be numbers, text or lists ({error})") from None


def _stored_value(key: str, value: Any) -> Any:
    """A setting with each piece of code as a reference."""
    if key == "from_generation":
        return {n: {k: _stored_value(k, v) for k, v in c.items()} for n, c in value.items()}
    if key in ARCH_KEYS and value is not None:
        return name_of_architecture(find_architecture(value))
    value = list(value) if key == "split_sizes" and value else value
    return stored_code(key, value) if key in FUNCTION_KEYS else value


def _holdout_in_brief(language: brica_env.Language) -> str:
    """The rule, or a count. The trajectories themselves are in the run's copy of the language."""
    holdout = language.definition()["holdout"]
    return holdout if isinstance(holdout, str) else f"{len(holdout):,} trajectories"


def require_resumable(run: Run, config: Settings, code: Digests, accept_changes: bool) -> None:
    """Refuse other settings, and other code unless that is meant."""
    check_continues(run, config)
    if run.generations_started and not accept_changes:
        require_same_code(run.path, run.code, code)


@contextmanager
def open_run(path: Path, config: Settings, resume: bool, accept_changes: bool) -> Iterator[Run]:
    """Start a run, or with `resume` take one up, and keep other processes out meanwhile."""
    settings = stored_settings(config)
    code = code_digests(config)
    language = config.founding

    def go_on(earlier: Run) -> Row:
        require_resumable(earlier, config, code, accept_changes)
        if any(settings[k] > earlier.settings[k] for k in ("epochs", "communication_epochs")):
            (earlier.folder(0) / SUMMARY).unlink(missing_ok=True)
        return {key: earlier.settings[key] for key in sources_of(earlier.settings)}

    files: dict[str, object] = {"language.json": checked_definition(language)}
    file = settings["world_options"]["file"] if has_items(settings) else None
    if file == str((path / ITEMS).absolute()):
        settings["world_options"]["file"] = ITEMS
    elif file == ITEMS:
        files[ITEMS] = config.spec.to_dict()["world_options"]["file"].save
    if file:
        split = TrainingSplit.of(make_game(config.spec))
        files[SPLIT] = History(other_splits=frozenset([split])).to_dict()
    origins = {
        key: config.origins[key] for key in (*BASE, *PRESET_KEYS, "max_words", "communication_lr")
    }
    with Run.opened(path, settings, files, resume, go_on, origins) as run:
        run.store_code(run.code | code)
        try:
            yield run
        except CodeError as error:  # It has to be mended, and so may change. A recipe may hold it.
            mended = (key for key in run.code if error.setting in key or key == "recipe")
            run.store_code({key: run.code[key] for key in run.code.keys() - mended})
            raise


# Noticing that a user's code has changed since a run or a study used it.


def code_digests(config: Settings) -> Digests:
    """All that a run's settings name but do not hold."""
    settings = vars(config)
    code: dict[str, object] = {
        key: find_function(key, settings[key]) for key in FUNCTION_KEYS if is_code(settings[key])
    }
    changes = {f" from generation {n}": own for n, own in config.from_generation.items()}
    for when, own in {"": settings, **changes}.items():
        for key in filter(lambda key: is_code(own.get(key)), ARCH_KEYS):
            found = find_architecture(own[key])
            code[key + when] = found.model if issubclass(found, InContext) else found
    parts = {"language": config.founding, "world": config.spec.built_world}
    code |= {key: type(part) for key, part in parts.items() if is_users(part)}
    digests = {key: digest_of(value) for key, value in code.items()}
    if config.start is not None:
        generations = sorted(run_folder(config.start).glob("generation-*/agents"))
        if generations:  # Once a run has begun, the one that it started from may go.
            digests["start"] = digest_of_files(generations[-1].glob("[!.]*.safetensors"))
    return digests


def changed_code(stored: Digests, now: Digests) -> str | None:
    """The first setting whose code differs. One without a stored digest cannot be compared."""
    return next((key for key in now if differ(stored.get(key, now[key]), now[key])), None)


def require_same_code(where: object, stored: Digests, now: Digests) -> None:
    """Refuse to mix the results of two versions."""
    if changed := changed_code(stored, now):
        what = f"the code of the {changed}, or a value that it reads,"
        raise InputError(
            f"{'the run in `start`' if changed == 'start' else what} has changed since {where}"
            " was trained; choose another `out` to start anew, or add `accept_changes=True` to"
            " keep its results so far and go on"
        )
