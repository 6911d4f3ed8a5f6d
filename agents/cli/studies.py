"""brica study and reproduce."""

import sys
from collections.abc import Sequence
from pathlib import Path

from brica_env import InputError

from ..catalogue import PAPER_STUDIES, PRESETS, STUDIES
from .parsing import Args, Commands, add_command, add_settings, given_settings, key_value

_OVERRIDES = (
    "arch",
    "arch_options",
    "hidden",
    "batch_size",
    "epochs",
    "generations",
    "max_segments",
    "backend",
    "device",
)


def add_commands(commands: Commands) -> None:
    for function in (study, reproduce):
        parser = add_command(commands, function.__name__, function, "run the same command")
        if function is study:
            parser.add_argument("name", metavar="NAME", help=f"{', '.join(STUDIES)}, or a .py file")
            parser.add_argument(
                "--languages", nargs="+", metavar="L", help="instead of the study's"
            )
            parser.add_argument("--data", type=Path, dest="file", help="the file that daxy needs")
        parser.add_argument(
            "--out", type=Path, metavar="DIR", help="the folder of runs and results"
        )
        parser.add_argument(
            "--preset", choices=PRESETS, default="standard", help="default: standard"
        )
        parser.add_argument(
            "--jobs", type=int, metavar="N", help="runs at a time (default: all cores)"
        )
        parser.add_argument("--dry-run", action="store_true", help="list the runs and their cost")
        parser.add_argument(
            "--redraw", action="store_true", help="use the tables in --out; train nothing"
        )
        parser.add_argument("--cluster", choices=("slurm", "local"), help="submit through submitit")
        text = "a submitit parameter, such as slurm_partition=cpu; may be repeated"
        parser.add_argument(
            "--cluster-option", action="append", type=key_value, metavar="K=V", help=text
        )
        parser.add_argument(
            "--seeds", nargs="+", type=int, metavar="N", help="instead of the preset's"
        )
        add_settings(parser, _OVERRIDES, **dict.fromkeys(_OVERRIDES))


def study(args: Args) -> int:
    """Run one study, draw its figure and judge its claims."""
    return _run(args, [args.name])


def reproduce(args: Args) -> int:
    """Run every experiment of the paper, and say which of its 13 claims hold."""
    return _run(args, PAPER_STUDIES)


def _run(args: Args, names: Sequence[str]) -> int:
    if args.out is None and not args.dry_run:
        raise InputError("give a folder for the results with --out DIR")
    if args.cluster_option and not args.cluster:
        raise InputError("--cluster-option needs a cluster; add --cluster slurm")
    from ..studies import Plan, Sweeper, SweepError, find_study, run_studies
    from ..studies.cost import dry_run
    from ..studies.report import NO_EVIDENCE, effect_text, redraw, tally

    studies = [find_study(name) for name in names]
    plan = Plan(
        args.preset,
        getattr(args, "languages", None) or (),
        args.seeds or (),
        given_settings(args),
        getattr(args, "file", None),
    )
    sweeper = Sweeper(args.jobs, args.cluster, dict(args.cluster_option or ()))
    if args.dry_run:
        print(dry_run(studies, plan, sweeper.workers))
        return 0
    try:
        claims = (
            redraw(studies, args.out)
            if args.redraw
            else run_studies(studies, args.out, plan, sweeper)
        )
    except SweepError as error:
        print(f"brica: {error}", file=sys.stderr)
        return 1
    for tabled in (study for study in studies if study.tables):
        print((args.out / tabled.name / "tables.md").read_text("utf-8"))
    for claim in claims:
        print(f"{claim['id']:>3}  {claim['verdict']:<15} {claim['claim']}")
        print(f"{'':<21}{claim['statistic']}: {effect_text(claim)}")
    if claims:
        print(f"{tally(claims)}." if all(claim["evidence"] for claim in claims) else NO_EVIDENCE)
    print(f"Report: {args.out / 'report.html'}")
    return 0
