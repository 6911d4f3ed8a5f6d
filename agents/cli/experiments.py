"""brica experiment serve, simulate, export and delete."""

from contextlib import closing
from typing import Any

from brica_env import InputError
from brica_env.io.files import user_path

from .parsing import Args, Commands, add_command, key_value

MODEL_KEYS = "arch", "hidden", "lr", "updates", "seed"


def add_commands(commands: Commands) -> None:
    group = add_command(commands, "experiment", experiment)
    steps = group.add_subparsers(title="steps", metavar="STEP")
    serving = add_command(steps, "serve", serve)
    simulating = add_command(steps, "simulate", simulate)
    for parser in serving, simulating:
        parser.add_argument(
            "file", metavar="FILE", help="a TOML file, example:orders or example:chains"
        )
        parser.add_argument(
            "--out", type=user_path, required=True, metavar="DIR", help="its folder"
        )
    serving.add_argument("--host", default="127.0.0.1", help="the address to listen on (127.0.0.1)")
    serving.add_argument(
        "--port", type=int, default=8000, metavar="N", help="0 is any free one (8000)"
    )

    add = simulating.add_argument
    add(
        "--arch",
        help="any network or language model; with none, the file's `learners` take their places",
    )
    add("--name", help="the model's, in the results (its architecture)")
    add(
        "--arch-option",
        type=key_value,
        action="append",
        default=[],
        metavar="K=V",
        help="as in train",
    )
    add("--hidden", type=int, metavar="N", help="the network's size (64)")
    add("--lr", type=float, metavar="X", help="the learning rate (0.003)")
    add("--updates", type=int, metavar="N", help="after each pair that it is shown (2)")
    add("--seed", type=int, metavar="N", help="varies the first weights (0)")
    add(
        "--replay",
        type=int,
        nargs="*",
        metavar="ID",
        help="take these people's trials, or everyone's",
    )

    exporting = add_command(steps, "export", export)
    deleting = add_command(steps, "delete", delete)
    for parser in exporting, deleting:
        parser.add_argument("folder", type=user_path, metavar="DIR", help="an experiment's folder")
    exporting.add_argument(
        "--out", type=user_path, required=True, metavar="FILE", help="a .csv file"
    )
    exporting.add_argument("--ids", action="store_true", help="add Prolific's ids")
    whom = deleting.add_mutually_exclusive_group(required=True)
    whom.add_argument("--participant", type=int, metavar="ID", help="the number in the export")
    whom.add_argument("--prolific-id", metavar="PID", help="the id on Prolific")


def experiment(args: Args) -> None:
    """Give the same trials to people in a browser, to networks and to language models."""
    raise InputError("name a step: serve, simulate, export or delete")


def serve(args: Args) -> None:
    """Run an experiment for people. Stop it with Ctrl-C, and go on with the same command."""
    from ..experiments import design, server

    server.serve(design.find_file(args.file), args.out, args.host, args.port)


def simulate(args: Args) -> None:
    """Let a network or a language model take an experiment."""
    from ..experiments import design, simulation

    given = {key: value for key in MODEL_KEYS if (value := getattr(args, key)) is not None}
    given |= {"arch_options": dict(args.arch_option)} if args.arch_option else {}
    models = {}
    if given or args.name:
        models[args.name or args.arch] = design.checked(design.Model, given, "the model")

    def report(row: Any) -> None:
        place = f"{row['condition']}, chain {row['chain']}, generation {row['generation']}"
        print(f"Simulated participant {row['id']}, {row['learner']}: {place}", flush=True)

    simulation.simulate(design.find_file(args.file), args.out, models, args.replay, report)


def export(args: Args) -> None:
    """Write a table with a row for each answered trial."""
    from ..experiments.results import trial_table
    from ..reporting.tables import write_table

    if args.out.suffix.lower() != ".csv":
        raise InputError(f"the table is CSV; end the name {args.out} in .csv")
    table = trial_table(args.folder, args.ids)
    write_table(args.out, table)
    counts = table.groupby("simulated")["participant"].nunique()
    print(
        f"Wrote {args.out}: {len(table):,} trials of {counts.get(False, 0):,} people and"
        f" {counts.get(True, 0):,} simulated participants"
    )


def delete(args: Args) -> None:
    """Remove one participant's responses and ids for good."""
    from ..experiments.folder import Folder

    with closing(Folder.open(args.folder)) as folder:
        found = folder.participants(id=args.participant)
        for token_hash, recruit in folder.recruits().items():
            if recruit.prolific_pid == args.prolific_id:
                found = folder.participants(token_hash=token_hash)
        if not found:
            raise InputError(f"{args.folder} has no such participant; `export --ids` lists them")
        folder.delete(found[0])
    print(f"Deleted participant {found[0]['id']}. Exports and copies still have that data.")
