"""brica benchmark, study, reproduce and merge."""

import argparse
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import brica_env
from brica_env import InputError
from brica_env.io.files import user_path

from ..config import METHOD_KEYS, PAPER_STUDIES, PRESETS, STUDIES, TRACKS
from .parsing import (
    Args,
    Commands,
    Parser,
    add_accept_changes,
    add_command,
    add_settings,
    complain,
    given_settings,
    key_value,
)

if TYPE_CHECKING:
    from ..studies import Study

_OVERRIDES = (
    "arch",
    "arch_options",
    "hidden",
    "speaker_arch",
    "listener_arch",
    "optimiser",
    "schedule",
    "loss",
    "measure",
    "holdout",
    "world",
    "world_options",
    "perturb",
    "candidates",
    "distractors",
    "batch_size",
    "epochs",
    "generations",
    "child_seed",
    "max_segments",
    "backend",
    "device",
)


def _add_sweep(parser: Parser, presets: Sequence[str] = PRESETS) -> None:
    """The flags that say which runs to make, and where."""
    add = parser.add_argument
    add("--out", type=user_path, metavar="DIR", help="the folder of runs and results")
    add("--preset", choices=presets, default="standard", help="default: standard")
    add("--seeds", nargs="+", type=int, metavar="N", help="instead of the preset's")
    add(
        "--jobs",
        type=int,
        metavar="N",
        help="worker processes, each with a run (default: all cores)",
    )
    add("--share", type=_share, default=(1, 1), metavar="K/N", help="run the Kth of N parts")
    text = "run only those whose names match; --dry-run shows the names"
    add("--only", nargs="+", default=(), metavar="PATTERN", help=text)
    add("--dry-run", action="store_true", help="list the runs and their cost")
    add("--redraw", action="store_true", help="use the tables in --out; train nothing")
    add_accept_changes(parser)
    add("--cluster", choices=("slurm", "local"), help="submit through submitit")
    text = "a submitit parameter, such as slurm_partition=cpu; may be repeated"
    add("--cluster-option", action="append", type=key_value, metavar="K=V", help=text)


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "benchmark", benchmark, "run the same command")
    text = "open: any method (the default); reward: by reward alone"
    parser.add_argument("--track", choices=TRACKS, default="open", help=text)
    parser.add_argument("--name", help="what the report calls your method")
    _add_sweep(parser, PRESETS[:2])
    about = "what you leave out is the built-in policy's"
    method = parser.add_argument_group("your method", about)
    add_settings(method, METHOD_KEYS, **dict.fromkeys(METHOD_KEYS))
    parser.show_only(
        *("track", "name", "out", "preset", "seeds", "jobs", "dry_run", "cluster"),
        *("arch", "arch_options", "hidden", "algorithm", "auxiliary_loss", "lr", "device"),
    )

    for function in (study, reproduce):
        parser = add_command(commands, function.__name__, function, "run the same command")
        if function is study:
            parser.add_argument("name", metavar="NAME", help=f"{', '.join(STUDIES)}, or a .py file")
            parser.add_argument(
                "--languages", nargs="+", metavar="L", help="instead of the study's"
            )
            text = "the file or folder that daxy and people need"
            parser.add_argument("--data", type=user_path, dest="file", help=text)
        _add_sweep(parser)
        add_settings(parser, _OVERRIDES, **dict.fromkeys(_OVERRIDES))

    parser = add_command(commands, "merge", merge)
    parser.add_argument("sources", nargs="+", metavar="DIR", help="the --out of other sweeps")
    parser.add_argument(
        "--out", type=user_path, required=True, metavar="DIR", help="where they join"
    )
    parser.add_argument(
        "--brief", action="store_true", help="of most epochs, keep only what the study draws"
    )


def _share(text: str) -> tuple[int, int]:
    part, _, parts = text.partition("/")
    if not (part.isdecimal() and parts.isdecimal()):
        raise argparse.ArgumentTypeError(f"expected K/N, such as 1/2, not {text!r}")
    return int(part), int(parts)


def merge(args: Args) -> None:
    """Join the tables of studies that ran on several machines."""
    from ..studies import merge_studies

    for name, count in merge_studies(args.sources, args.out, brief=args.brief).items():
        print(f"{name}: {count} runs")
    print("Give the study's own command --redraw for its figure and verdicts.", file=sys.stderr)


def study(args: Args) -> int:
    """Run one study, draw its figure and judge its claims."""
    from ..studies import find_study

    return _run(args, [find_study(args.name)])


def benchmark(args: Args) -> int:
    """Train a method on the benchmark's eight tasks, and compare it with the baselines."""
    from ..benchmark.entries import benchmark_study, method_name, require_same_version

    study = benchmark_study(args.track, args.name or method_name(given_settings(args)))
    if args.out and not args.redraw:
        require_same_version(study, args.out)
    return _run(args, [study])


def reproduce(args: Args) -> int:
    """Run every experiment of the paper, and say which of its 13 claims hold."""
    from ..studies import find_study

    return _run(args, [find_study(name) for name in PAPER_STUDIES])


def _run(args: Args, studies: Sequence["Study"]) -> int:
    if args.out is None and not args.dry_run:
        raise InputError("give a folder for the results with --out DIR")
    if args.cluster_option and not args.cluster:
        raise InputError("--cluster-option needs a cluster; add --cluster slurm")
    from ..studies import Plan, Sweeper, SweepError, run_studies
    from ..studies.report import NO_EVIDENCE, effect_text, redraw, tally
    from ..studies.running import dry_run

    plan = Plan(
        args.preset,
        getattr(args, "languages", None) or (),
        args.seeds or (),
        given_settings(args),
        getattr(args, "file", None),
    )
    options = dict(args.cluster_option or ())
    sweeper = Sweeper(args.jobs, args.cluster, options, share=args.share, only=args.only)
    for source in plan.languages:
        if summary := brica_env.language(source).summary:
            print(summary, file=sys.stderr)
    if args.dry_run:
        print(dry_run(studies, plan, sweeper))
        return 0
    try:
        claims = (
            redraw(studies, args.out)
            if args.redraw
            else run_studies(studies, args.out, plan, sweeper, accept_changes=args.accept_changes)
        )
    except SweepError as error:
        complain(str(error))
        return 1
    for path in (args.out / study.name / "tables.md" for study in studies if study.tables):
        if path.exists():
            print(path.read_text("utf-8"))
    for claim in claims:
        print(f"{claim['id']:>3}  {claim['verdict']:<15} {claim['claim']}")
        print(f"{'':<21}{claim['statistic']}: {effect_text(claim)}")
    for name, count in {claim["study"]: len(claim["unfinished"]) for claim in claims}.items():
        if count:
            print(f"{name} lacks {count} of its runs, so its verdicts are not final.")
    if claims:
        print(f"{tally(claims)}." if all(claim["evidence"] for claim in claims) else NO_EVIDENCE)
    print(f"Report: {args.out / 'report.html'}")
    return 0
