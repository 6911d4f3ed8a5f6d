"""brica demo, train, evolve and communicate."""

import json
import sys
from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import brica_env
from brica_env.core.make import make_game
from brica_env.errors import InputError
from brica_env.io.files import user_path
from brica_env.io.usercode import function_reference
from brica_env.options import is_code
from brica_env.worlds.items import Items

from ..config import Config
from ..config.config import TOPICS
from ..config.networks import ARCH_KEYS
from ..config.settings import COMMUNICATION_EPOCHS, USER
from ..reporting.progress import headline
from .parsing import (
    Args,
    Commands,
    add_accept_changes,
    add_command,
    add_run_folder,
    add_settings,
    add_trust,
    add_worlds,
    given_settings,
    given_world_options,
)
from .texts import matrices_text

CHILDREN = 10
FROM_SCRATCH = {"language": "forward", "vocab_size": 20}
OWN_DEFAULTS = (
    "The defaults of sizes and of learning above are the LSTM's. A policy has its own, which suit"
    " the world. --dry-run shows those of your run."
)
USUAL = {
    "train": ("world", "language", "data", "max_segments", "epochs", "hidden", "lr", "json"),
    "evolve": (
        *("world", "language", "start", "generations", "epochs", "communication_epochs"),
        *("bottleneck_share", "population"),
    ),
    "communicate": (
        *("world", "file", "vocab_size", "max_words", "communication_epochs"),
        *("reward_only", "algorithm", "population"),
    ),
}
"""The settings that --help shows."""
DEMO = Config(language="forward", epochs=5, generations=1)
MAZE_DEMO = Config(world="maze-rooms", vocab_size=20, communication_epochs=10)


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "demo", demo, "run the same command")
    parser.add_argument(
        "--out", type=user_path, default=Path("runs/demo"), help="default: runs/demo"
    )
    alone = [topic for topic in TOPICS if topic not in ("transmission", "communication")]
    talking = {"communication_epochs": f"--epochs if given, or {COMMUNICATION_EPOCHS}"}
    talking |= {"world": "paths"}
    shown = {
        "arch": "lstm with a teacher, and policy from scratch or in a grounded world",
        "estimator": "gumbel, or for a Seq2Seq reinforce",
    }
    for function, topics, defaults in (
        (train, alone, shown),
        (evolve, TOPICS, shown | {"generations": CHILDREN}),
        (communicate, TOPICS, shown | FROM_SCRATCH | talking),
    ):
        parser = add_command(
            commands, function.__name__, function, "add --resume to the same command"
        )
        parser.epilog = OWN_DEFAULTS
        add_run_folder(parser, required=False)
        add_worlds(parser)
        add_trust(parser)
        add_accept_changes(parser)
        parser.add_argument(
            "--tensorboard", action="store_true", help="also log to RUN/tensorboard"
        )
        text = "print every setting and where it came from, and write nothing"
        parser.add_argument("--dry-run", action="store_true", help=text)
        for topic in topics:
            names = [field.name for field in fields(Config) if field.metadata["topic"] == topic]
            if function is train and topic == "pressures":
                names.remove("word_cost")
            add_settings(parser.add_argument_group(topic), names, **defaults)
        parser.show_only(
            "out", *USUAL[function.__name__], "arch", "seed", "device", "resume", "dry_run"
        )


def demo(args: Args) -> None:
    """Teach an agent and its child a language, and let two agents invent one in the maze."""
    from ..runs.run import load
    from ..runs.train import train

    run = train(DEMO, args.out, resume=True)
    for summary in run.summaries():
        print(f"Generation {summary['generation']}, {headline(summary)}")
    child = load(args.out)
    gif = args.out / "episodes.gif"
    scenes = brica_env.render_episodes(
        gif, child.language, speaker=child, listener=child, episodes=3
    )
    print(f'For {" ".join(scenes[0].target)} the child says "{" ".join(scenes[0].words)}".')
    print(f"Watch it: {gif}\nCurves:   {run.path / 'curves.png'}\n")

    run = train(MAZE_DEMO, args.out / "maze", resume=True)
    print(f"In the maze, with no teacher: {headline(run.summaries()[-1])}")
    pair = load(run.path)
    gif = run.path / "episodes.gif"
    brica_env.render_episodes(gif, speaker=pair, listener=pair, episodes=3)
    print(f"Watch them: {gif}\nCurves:     {run.path / 'curves.png'}")


def train(args: Args) -> None:
    """Teach one agent a language."""
    _run(args, given_settings(args), {})


def evolve(args: Args) -> None:
    """Pass a language down a lineage: generation 0 and N children."""
    _run(args, given_settings(args), {"generations": CHILDREN})


def communicate(args: Args) -> None:
    """Let agents invent a language, or change the one of --start or --founders."""
    given = given_settings(args)
    if "epochs" in given:
        given.setdefault("communication_epochs", given["epochs"])
    defaults: dict[str, Any] = {"communication_epochs": COMMUNICATION_EPOCHS}
    if not given.keys() & {"start", "founders"}:
        defaults |= FROM_SCRATCH | ({"language": None} if "data" in given else {})
    _run(args, given, defaults)


def _run(args: Args, given: dict[str, Any], defaults: dict[str, Any]) -> None:
    from ..runs.run import Run
    from ..runs.train import train

    if not (args.out or args.dry_run):
        raise InputError("a run needs a folder; give --out")
    if options := given_world_options(args):
        given["world_options"] = given.get("world_options", {}) | options
    if args.file and "start" not in given:
        defaults = defaults | {"world": Items.name}
    if args.resume and args.out and Run.exists(args.out):  # What is not given again is as it was.
        config = Run(args.out).config(trust=args.trust, **given)
    else:
        if args.trust and "start" in given:
            start = Run(given["start"])
            start.config(trust=True)  # This imports its language or its world.
            defaults = defaults | {key: start.last_network()[key] for key in ARCH_KEYS}
        config = Config(**(defaults | given))
    if args.dry_run:
        _print_settings(args, config, defaults.keys() - given.keys())
        return
    on_epoch = None
    if args.tensorboard:
        from ..reporting.tensorboard import tensorboard_logger

        on_epoch = tensorboard_logger(args.out)
    run = train(
        config, args.out, resume=args.resume, accept_changes=args.accept_changes, on_epoch=on_epoch
    )
    result = {k: v for k, v in run.summaries()[-1].items() if k != "examples"}
    print(f"The run is in {run.path}, with its curves in curves.png.", file=sys.stderr)
    if args.json:
        print(json.dumps({"run": str(run.path), "language": run.language.name} | result))
    else:
        print(f"Generation {result['generation']}, {headline(result)}{matrices_text(result)}")


def _print_settings(args: Args, config: Config, from_command: Iterable[str]) -> None:
    """Those that a run would use. What it would refuse is refused here too."""
    from ..presets import for_communication, has_policies
    from ..runs.resume import code_digests, require_resumable, resolve, stored_settings
    from ..runs.run import Run, sources_of
    from ..runs.train import checked_method
    from ..training.learners import algorithm_for
    from ..training.lessons import budget_of

    settings = resolve(config, args.out if args.resume else None)
    rules = make_game(settings.spec)
    checked_method(replace(settings, device="cpu"), rules)  # A login node has no GPU.
    origins = dict(settings.origins)
    origins |= {key: "command" for key in from_command if origins[key] == USER}
    phase = settings.learning(0)
    size: int | None = budget_of(rules, phase).size_of(0)
    values = stored_settings(settings) | {"samples": settings.samples}
    if args.resume and args.out and Run.exists(args.out):
        run = Run(args.out)
        require_resumable(run, settings, code_digests(settings), args.accept_changes)
        values |= {key: run.settings[key] for key in sources_of(run.settings)}
        origins = dict.fromkeys(origins, "run") | dict.fromkeys(given_settings(args), USER)
    if settings.communication_epochs:
        phase = for_communication(settings, {}, False, settings.spec.built_language.has_teacher)
        values["communication_lr"] = phase.lr
        if not settings.communication_lr:  # It is `lr`, or the limit for a taught language.
            origins["communication_lr"] = origins["lr"] if phase.lr == settings.lr else "base"
        size = (
            None
            if settings.learners(0) or settings.generations
            else phase.updates_an_epoch * phase.batch_size
        )
    values["epoch_size"] = settings.epoch_size or size
    if not is_code(settings.algorithm):
        values["algorithm"] = function_reference(algorithm_for(phase, has_policies(settings)))
    if args.json:
        print(json.dumps(values | {"origins": {key: origins[key] for key in values}}))
        return
    for key, value in values.items():
        print(f"{key:<22} {origins[key]:<10} {'-' if value in (None, {}, []) else value}")
