"""brica evaluate, render, play, pretrained, check-arch and check-world."""

import argparse
import json
import sys
import warnings
from itertools import count
from pathlib import Path
from typing import Any

import brica_env
from brica_env.core.agents import game_of, traits_of
from brica_env.core.spec import GameOptions
from brica_env.core.state import ROLE_NAMES
from brica_env.errors import InputError, check_int
from brica_env.io.files import user_path
from brica_env.io.tables import TABLE_KEYS, TableOptions
from brica_env.languages.registry import LANGUAGE_KEYS, SHAPING_KEYS
from brica_env.options import options_of
from brica_env.tools.explaining.tables import UNITS, TrialOptions
from brica_env.tools.world_checks import Finding
from brica_env.worlds.items import Items
from brica_env.worlds.splits import SPLITS

from .. import explaining
from ..trained import catalogue, run_folder
from .parsing import (
    Args,
    Commands,
    Parser,
    add_command,
    add_language_model,
    add_run,
    add_settings,
    add_trust,
    add_worlds,
    given_language,
    given_settings,
    is_language_model,
    key_value,
    load_agent,
    refuse_unused_model_flags,
    require_run_or_language,
    take_world,
)
from .texts import catalogue_text, cross_play_text, evaluation_text

_CHANGES = [key for key, option in options_of(GameOptions).items() if option.metadata["is_scored"]]
"""The options of a run's game that can be replaced."""


def add_commands(commands: Commands) -> None:
    _add_explain(commands)
    parser = add_command(commands, "evaluate", evaluate)
    add_run(parser)
    parser.add_argument("others", nargs="*", metavar="RUN", help="further runs, for cross-play")
    _add_pairing(parser)
    add_settings(parser, ["holdout"], holdout="the run's")
    parser.add_argument(
        "--world", help="a level of the maze, or file.py:Class (default: the run's world)"
    )
    add_worlds(parser)
    add_language_model(parser)
    add_settings(parser, ["language", "max_segments", "world_options", "perturb"])
    parser.add_argument("--sample-size", type=int, metavar="N", help="trajectories or maps to try")
    text = "for the metrics: in a maze route, offset, colour or goals; anywhere file.py:function"
    parser.add_argument("--meanings", metavar="NAME", help=text)
    parser.add_argument("--errors", type=int, default=3, metavar="N", help="examples of each kind")
    parser.add_argument(
        "--attention", type=user_path, metavar="FILE", help="also plot attention maps"
    )
    parser.add_argument("--trajectory", help="the trajectory of the attention maps")
    parser.add_argument("--json", action="store_true", help="print one JSON object")

    parser = add_command(commands, "render", render)
    add_run(parser, optional=True)
    _add_pairing(parser)
    _add_episode(parser)
    text = "a .gif, an .mp4 or a .png (default: a new GIF here, named after the run)"
    parser.add_argument("--out", type=user_path, metavar="FILE", help=text)
    parser.add_argument(
        "--episodes", type=int, default=1, metavar="N", help="how many (default: 1)"
    )
    parser.add_argument("--utterance", help="what the Listener hears, instead of the Speaker's")
    parser.add_argument("--sample", action="store_true", help="a run's Speaker samples its words")
    text = "write under each word what the dictionary takes it for, where that is reliable"
    parser.add_argument("--gloss", action="store_true", help=text)

    parser = add_command(commands, "play", play)
    add_run(parser, optional=True)
    _add_episode(parser)
    parser.add_argument("--role", choices=ROLE_NAMES, default="listener", help="default: listener")
    add_settings(parser, _CHANGES, **dict.fromkeys(_CHANGES, "the run's"))

    parser = add_command(commands, "pretrained", pretrained)
    parser.add_argument("--json", action="store_true", help="print one JSON object")

    parser = add_command(commands, "check-world", check_world)
    parser.add_argument("world", metavar="WORLD", help="module:Class or file.py:Class")
    add_settings(parser, ["world_options"])

    parser = add_command(commands, "check-arch", check_arch)
    parser.add_argument(
        "arch", metavar="ARCH", help="a built-in name, module:Class or file.py:Class"
    )
    add_settings(parser, ["hidden", "arch_options", "language"], language="forward-markers")
    add_settings(
        parser,
        ["world", "world_options", "candidates", "observation"],
        world="for a policy maze-rooms",
    )
    add_settings(parser, ["file"], Items)


def _add_pairing(parser: Parser) -> None:
    parser.add_argument("--listener", metavar="RUN", help="take the Listener from another run")
    parser.add_argument(
        "--listener-generation", type=int, metavar="N", help="or from this generation"
    )
    parser.add_argument("--listener-agent", metavar="NAME", help="or this one of several")
    parser.add_argument("--split", choices=SPLITS, default="test", help="default: test")
    add_settings(parser, _CHANGES, **dict.fromkeys(_CHANGES, "the run's"))


def _add_episode(parser: Parser) -> None:
    add_settings(parser, ["language", *LANGUAGE_KEYS])
    parser.add_argument("--trajectory", help='such as "LEFT UP UP" (default: drawn at random)')
    parser.add_argument("--seed", type=int, metavar="N", help="seed of that draw")
    add_language_model(parser)
    add_worlds(parser)


def _listener(args: Args, otherwise: Any) -> Any:
    generation = args.listener_generation
    name = args.listener_agent
    if args.listener is not None:
        return load_agent(args, args.listener, generation, name, otherwise)
    if args.run is None or (generation is None and name is None):
        return otherwise
    generation = args.generation if generation is None else generation
    return load_agent(args, args.run, generation, name)


def _changes(args: Args) -> dict[str, Any]:
    return {name: getattr(args, name) for name in _CHANGES if getattr(args, name) is not None}


def _matrices(path: str, generation: int | None) -> dict[str, Any]:
    """What training measured of a population, if the generation has ended."""
    from ..runs.run import Run

    run = Run(path)
    generation = run.generations_started - 1 if generation is None else generation
    summary = run.summary(generation) or {}
    keys = ("members", "speakers", "listeners", "understanding", "similarity")
    return {key: summary[key] for key in keys if key in summary}


def evaluate(args: Args) -> None:
    """Measure a trained agent, or each Speaker of several runs with each Listener."""
    refuse_unused_model_flags(args)
    options = take_world(args) | {"sample_size": args.sample_size, "meanings": args.meanings}
    is_run = not is_language_model(args.run)
    for key in ("language", "max_segments", "world_options", "perturb") if is_run else ():
        if getattr(args, key) is not None:
            raise InputError(f"a run has its own language; leave out `{key}`")
    speaker = load_agent(args, args.run, args.generation, args.agent)
    if args.attention and not is_run:
        raise InputError("a language model has no attention maps here; leave out --attention")
    if args.attention:
        from ..reporting.plots import plot_attention

        meanings = speaker.game.task_of().corpus(args.split).meanings
        (middle,) = speaker.vocabulary.decode(meanings[None, len(meanings) // 2])
        plot_attention(speaker, args.trajectory or middle, args.attention)
    listener = _listener(args, speaker)
    options |= {"split": args.split, "errors": args.errors, **_changes(args)}
    if is_run:  # A language model has them in its language.
        options = {"world": args.world, "holdout": args.holdout} | options
    _describe_runs(args)
    if args.others:
        _cross_play(args, speaker, options)
        return
    report = brica_env.evaluate(speaker, listener, **options)
    for role, agent in zip(ROLE_NAMES, (speaker, listener), strict=True):
        if role not in traits_of(agent).roles:
            print(f"The run has no {role}, so that role is not measured.", file=sys.stderr)
    if is_run:
        report["backend"] = speaker.backend.name
    if is_run and args.agent is None:
        report |= _matrices(args.run, args.generation)
    print(json.dumps(report) if args.json else evaluation_text(report))


def _describe_runs(args: Args) -> None:
    """Say what could mislead: one pair that stands for a population, and runs of one seed."""
    from ..runs.run import Run

    runs = [Run(path) for path in (args.run, *args.others) if not is_language_model(path)]
    for run in runs if args.agent is None and args.listener_agent is None else ():
        if pair := run.which_pair():
            print(pair, file=sys.stderr)
    invented = [run.settings["seed"] for run in runs if not run.language.has_teacher]
    if len(set(invented)) < len(invented):
        warnings.warn(
            "some of these runs have the same seed, and so may have begun with the same weights;"
            " to test strangers, train each with its own `seed`",
            stacklevel=1,
        )


def _cross_play(args: Args, first: Any, options: dict[str, Any]) -> None:
    for key in ("listener", "listener_generation", "listener_agent", "meanings"):
        if getattr(args, key) is not None:
            flag = key.replace("_", "-")
            raise InputError(f"several runs each play both roles; leave out --{flag}")
    if len({args.run, *args.others}) <= len(args.others):
        raise InputError("a run is named twice; give each once")
    agents = {args.run: first}
    agents |= {run: load_agent(args, run, args.generation, args.agent) for run in args.others}
    report = brica_env.evaluate(agents, **options)
    print(json.dumps(report) if args.json else cross_play_text(report))


def render(args: Args) -> None:
    """Save a GIF, MP4 or PNG of a trained run, or of a language's teacher, playing."""
    refuse_unused_model_flags(args)
    world = take_world(args)
    require_run_or_language(args)
    language = None
    agent = None
    if args.run is None:
        language = given_language(args)
    else:
        agent = load_agent(args, args.run, args.generation, args.agent)
    out = args.out or _new_gif(args.run)
    gloss = None
    if args.gloss:
        speaker = agent or brica_env.GameSpec(language or "forward", **world).built_language
        gloss = brica_env.explain(speaker, **world).gloss
    scenes = brica_env.render_episodes(
        out,
        language,
        speaker=agent,
        listener=_listener(args, agent),
        trajectory=args.trajectory,
        utterance=args.utterance,
        episodes=args.episodes,
        split=args.split,
        sample=args.sample,
        seed=args.seed or 0,
        gloss=gloss,
        **_changes(args) | world,
    )
    for scene in scenes:
        rounds = (f'{" ".join(r.target)}: "{" ".join(r.words)}"' for r in scene.rounds)
        rounds = (text.removeprefix(": ") for text in rounds)  # A round may have no route.
        print(f"{'. '.join(rounds)}. {scene.status(scene.now)}.")
    if args.gloss and not any(any(own.glosses) for scene in scenes for own in scene.rounds):
        print("None of these words has a reliable gloss; `brica explain` says why.")
    print(f"Wrote {out}")


def _new_gif(run: str | None) -> Path:
    stem = run_folder(run).resolve().name if run and not is_language_model(run) else "episodes"
    paths = (Path(f"{stem}-{n}.gif" if n > 1 else f"{stem}.gif") for n in count(1))
    return next(path for path in paths if not path.exists())


def pretrained(args: Args) -> None:
    """List the trained agents that come with the package, with their scores and their commands."""
    print(json.dumps(catalogue()) if args.json else catalogue_text(catalogue()))


def play(args: Args) -> None:
    """Play a role yourself, at the keyboard, with the teacher or a run's agent as your partner."""
    from brica_env.envs.single import ListenerEnv, SpeakerEnv
    from brica_env.tools.play import play

    seed = None if args.seed is None else check_int("seed", args.seed, 0)
    options = take_world(args) | _changes(args)
    if args.run is None:
        options["language"] = given_language(args)
    else:
        require_run_or_language(args)
        partner = load_agent(args, args.run, args.generation, args.agent)
        game = game_of([partner], None, options)
        options = {key: getattr(game, key) for key in options_of(game)} | {"partner": partner}
    if args.role == "listener":
        scores = play(ListenerEnv(**options), seed, args.trajectory)
        print("You followed {} of {} utterances.".format(*scores))
    else:
        scores = play(SpeakerEnv(**options), seed, args.trajectory)
        print("You were understood in {} of {} episodes.".format(*scores))


def check_arch(args: Args) -> int:
    """Tell the author of an architecture what is wrong with it, if anything."""
    from ..networks.checks import check_architecture

    items: dict[str, Any] = {"world": Items.name, "file": args.file} if args.file else {}
    return _print_findings(check_architecture(**items | given_settings(args)))


def check_world(args: Args) -> int:
    """Tell the author of a world what is wrong with it, if anything."""
    return _print_findings(brica_env.check_world(**given_settings(args)))


def _print_findings(findings: list[Finding]) -> int:
    for check, problem in findings:
        print(f"FAIL  {check}: {problem}" if problem else f"ok    {check}")
    return int(any(problem for _, problem in findings))


# brica explain.


GAME_KEYS = ("candidates", "augment", "channel", "report_channel")
AGENT_KEYS = ("sample", "sample_size", "generation", "agent", "arch")


def _add_explain(commands: Commands) -> None:
    parser = add_command(commands, "explain", explain)
    text = "runs, a study, or a file of meanings and utterances: CSV, JSON lines or one of EGG's"
    parser.add_argument("source", nargs="*", metavar="SOURCE", help=text)
    parser.add_argument("--out", type=user_path, metavar="FILE", help="the page, a .html file")
    parser.add_argument("--json", action="store_true", help="print every figure as one JSON object")
    text = "in a grounded world a candidate, such as offset; anywhere file.py:function"
    parser.add_argument("--meanings", metavar="NAME", help=text)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")

    add = parser.add_argument_group("meanings with distances").add_argument
    text = "an ordered attribute, such as height or size=small,medium,big; may be repeated"
    add("--ordered", action="append", metavar="NAME", help=text)
    text = "one that wraps around, such as angle=360; may be repeated"
    add("--circular", action="append", type=key_value, metavar="NAME=PERIOD", help=text)
    text = "euclidean, a square table of ratings, or file.py:function"
    add("--distances", metavar="FILE", help=text)
    text = "how far a meaning reaches (default: the mean distance to the nearest other)"
    add("--sigma", type=float, metavar="X", help=text)

    add = (group := parser.add_argument_group("a run")).add_argument
    add("--generation", type=int, metavar="N", help="default: the last")
    add("--agent", metavar="NAME", help="one of several, such as member2")
    text = "sample the utterances (default: only a teacher's)"
    add("--sample", action=argparse.BooleanOptionalAction, help=text)
    text = "the most meanings to ask about (default: 4000)"
    add("--sample-size", type=int, metavar="N", help=text)
    add("--transfer", action="store_true", help="also train a new Listener with this Speaker")
    add("--arch", action="append", help="the run's own architecture, as file.py:Class")
    add_trust(group)
    add("--file", help="with items: where they are now, or others of the same shape")
    add_settings(group, GAME_KEYS, **dict.fromkeys(GAME_KEYS, "the run's"))

    add = (group := parser.add_argument_group("a table")).add_argument
    add_settings(group, TABLE_KEYS)
    text = "whether a meaning in one cell is a set of symbols"
    add("--unordered", action=argparse.BooleanOptionalAction, help=text)
    add("--speakers", metavar="COLUMN", help="who spoke, to show who speaks like whom")
    add("--generations", metavar="COLUMN", help="the generation, to show how the language changes")
    add("--chains", metavar="COLUMN", help="the chain, to test trends across chains; or none")
    add("--conditions", metavar="COLUMN", help="what puts the chains into groups")
    add("--unit", choices=UNITS, help="default: letters, if the utterances have no spaces")
    add("--eos", metavar="SYMBOL", help="what ends an utterance, or none")

    group = parser.add_argument_group("a teacher, in the place of SOURCE")
    add_settings(group, ["language", *SHAPING_KEYS])


def explain(args: Args) -> None:
    """Say what a language means, and write a page with its dictionary, word order and structure."""
    if args.out and args.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the page is HTML; end the name {args.out} in .html")
    keys = *TrialOptions._fields, *AGENT_KEYS, "meanings", "seed", "distances", "sigma"
    options = {key: getattr(args, key) for key in keys} | given_settings(args, TableOptions)
    given = {k: v for k, v in given_settings(args).items() if k in ("language", *SHAPING_KEYS)}
    orders = (text.partition("=") for text in args.ordered or ())
    options["ordered"] = {name: values or None for name, _, values in orders}
    options["circular"] = dict(args.circular or ())
    if bool(args.source) == bool(given):
        raise InputError("give either a SOURCE, or a teacher's `language` or `world`")
    options |= {key: value for key in ("file", *GAME_KEYS) if (value := getattr(args, key))}
    source: Any = args.source[0] if len(args.source) == 1 else args.source
    if given:
        given |= {"file": args.file} if args.file else {}
        game = brica_env.GameSpec(**given)
        source = game.built_language
        options |= {key: given[key] for key in game.world_settings if key in given}
    found = explaining.explain(source, trust=args.trust, transfer=args.transfer, **options)
    if args.out:
        found.save(args.out)
    print(json.dumps(found.figures) if args.json else "\n\n".join(found.summary))
    note = f"Wrote {args.out}" if args.out else "For the whole page, add --out page.html"
    print(note, file=sys.stderr)
