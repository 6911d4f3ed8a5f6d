"""brica languages, corpus and demonstrations."""

import sys
from dataclasses import replace
from functools import partial

import numpy as np

import brica_env
from brica_env.core.state import ROLE_NAMES
from brica_env.errors import InputError, check_int
from brica_env.io.files import user_path
from brica_env.languages.registry import LANGUAGE_KEYS
from brica_env.languages.scan import SCAN
from brica_env.languages.spec import PAPER
from brica_env.tools.export import (
    FORMATS,
    all_pairs,
    sampled_pairs,
    spoken_by,
    write_corpus,
    write_demonstrations,
)

from .parsing import (
    Args,
    Commands,
    add_command,
    add_run,
    add_settings,
    add_worlds,
    given_language,
    key_value,
    load_agent,
    require_run_or_language,
    take_world,
)

EXAMPLE = "LEFT LEFT UP RIGHT RIGHT RIGHT"


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "languages", languages)
    parser.add_argument("--language", help="show this name or file in full")
    add_settings(parser, LANGUAGE_KEYS)
    parser.add_argument("--trajectory", help=f"the example (default: {EXAMPLE})")

    parser = add_command(commands, "corpus", corpus)
    add_run(parser, optional=True)
    add_settings(parser, ["language", "split_seed", "samples", *LANGUAGE_KEYS])
    parser.add_argument(
        "--out", type=user_path, required=True, metavar="DIR", help="the folder to write"
    )
    parser.add_argument("--format", choices=FORMATS, default="tsv", help="default: tsv")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="seed of the sampling")
    parser.add_argument(
        "--all", action="store_true", help="every pair (free order has 9.7 million)"
    )

    parser = add_command(commands, "demonstrations", demonstrations)
    parser.add_argument("dataset", metavar="ID", help="such as brica/expert-v0")
    parser.add_argument("--role", choices=ROLE_NAMES, default="listener", help="default: listener")
    parser.add_argument("--episodes", type=int, default=1000, metavar="N", help="default: 1000")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the first episode")
    add_settings(parser, ["language", *LANGUAGE_KEYS])
    add_worlds(parser)
    parser.add_argument(
        "--option",
        type=key_value,
        action="append",
        default=[],
        metavar="K=V",
        help="an option of the environment, such as observation=tokens; may be repeated",
    )


def languages(args: Args) -> None:
    """List the built-in languages, or show one language's utterances."""
    if args.language is not None or args.world is not None:
        language = given_language(args)
        known = language.trajectories()
        trajectory = args.trajectory or (EXAMPLE if EXAMPLE in known else known[-1])
        said = language.utterances(trajectory)
        print(f"{language.name}: {len(known):,} trajectories. For {trajectory}:", *said, sep="\n  ")
        return
    trajectory = args.trajectory or EXAMPLE
    rng = np.random.default_rng(0)
    rows = [("language", "trajectories", "utterances", f"one for {trajectory}")]
    for name in PAPER:
        language = brica_env.language(name)
        try:
            said = language.utterances(trajectory)
        except InputError:
            if len(rows) == 1:  # The first language has every trajectory that the others have.
                raise
            said = []
        count = sum(len(language.task().corpus(s).meanings) for s in ("train", "valid", "test"))
        rows.append((name, f"{count:,}", str(len(said)), rng.choice(said) if said else "-"))
    for row in rows:
        print("{:<23}{:>13}{:>12}  {}".format(*row))
    print(f"\n{'SCAN split':<23}{'train lines':>13}{'test lines':>12}  one to test")
    for name in SCAN:
        task = brica_env.language(name).task()
        train = len(task.train.meanings)
        test = len(task.test.meanings)
        (command,) = task.language.vocabulary.decode(task.test.sample(np.array([99]), 1, rng)[0])
        print(f"{name:<23}{train:>13,}{test:>12,}  {command}")


def corpus(args: Args) -> None:
    """Write a language, or what a trained agent says, as train, valid and test files."""
    require_run_or_language(args)
    rng = np.random.default_rng(check_int("seed", args.seed, 0))
    if args.samples is not None:
        check_int("samples", args.samples, 1, 4096)
    if args.run is None:
        language = given_language(args)
        task = language.task(args.split_seed or 0)
    elif args.all:
        raise InputError("an agent's utterances cannot be listed; use --samples N instead of --all")
    else:
        agent = load_agent(args, args.run, args.generation, args.agent)
        if "speaker" not in agent.roles:
            raise InputError("this agent has only learned to listen; give a run with a Speaker")
        language = agent.language
        game = agent.game
        if args.split_seed is not None:
            game = replace(game, split_seed=args.split_seed)
        task = spoken_by(agent, game.task_of(), samples=args.samples is not None)
    sampled = partial(sampled_pairs, language, samples=args.samples or language.samples, rng=rng)
    pairs_of = partial(all_pairs, language) if args.all else sampled
    counts = write_corpus(task, args.out, pairs_of, args.format)
    if not (args.all or args.samples or task.train.deterministic):
        print(
            f"Up to {language.samples} utterances a trajectory; --all lists all.", file=sys.stderr
        )
    for path, count in counts.items():
        print(f"{path}: {count:,} pairs")


def demonstrations(args: Args) -> None:
    """Write an expert's episodes as a Minari dataset."""
    options = dict(args.option)
    for key in options.keys() & {"language", *LANGUAGE_KEYS}:
        raise InputError(f"{key} has a flag of its own; give it as `{key}`")
    options |= take_world(args)
    language = given_language(args)
    if options.get("info", "numeric") != "numeric":
        raise InputError("Minari stores numeric infos only; leave out the option info")
    folder = write_demonstrations(
        args.dataset, args.role, args.episodes, args.seed, language, **options
    )
    print(f"Wrote {args.episodes:,} episodes to {folder}")
