"""brica demo, train and evolve."""

import json
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

import brica_env

from ..config import Config
from .parsing import Args, Commands, add_command, add_settings, add_trust, given_settings

CHILDREN = 10
DEMO = Config(language="forward", epochs=5, generations=1)


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "demo", demo, "run the same command")
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), help="default: runs/demo")
    for name, function, left_out in (
        ("train", train, ("generations", "child_seed")),
        ("evolve", evolve, ()),
    ):
        parser = add_command(commands, name, function, "add --resume to the same command")
        parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run folder")
        names = [field.name for field in fields(Config) if field.name not in left_out]
        add_settings(parser, names, generations=CHILDREN)
        parser.add_argument("--resume", action="store_true", help="go on with the run in --out")
        add_trust(parser)
        parser.add_argument(
            "--tensorboard", action="store_true", help="also log to RUN/tensorboard"
        )
        parser.add_argument(
            "--json", action="store_true", help="print the result as one JSON object"
        )


def demo(args: Args) -> None:
    """Train an agent and its child, and draw the child playing."""
    from ..runs import load
    from ..training.iterated import train
    from ..training.supervised import accuracies

    run = train(DEMO, args.out, resume=True)
    for summary in run.summaries():
        print(f"Generation {summary['generation']}, held-out accuracy: {accuracies(summary)}")
    child, gif = load(args.out), args.out / "episodes.gif"
    scenes = brica_env.render_episodes(
        gif, child.language, speaker=child, listener=child, episodes=3
    )
    print(f'For {" ".join(scenes[0].target)} the child says "{" ".join(scenes[0].words)}".')
    print(f"Watch it: {gif}\nCurves:   {run.path / 'curves.png'}")


def train(args: Args) -> None:
    """Teach one agent a language."""
    _run(args, 0)


def evolve(args: Args) -> None:
    """Pass a language down a lineage: generation 0 and N children."""
    _run(args, CHILDREN)


def _run(args: Args, generations: int) -> None:
    from ..runs import Run
    from ..training.iterated import train
    from ..training.supervised import accuracies

    given = given_settings(args)
    settings: dict[str, Any] = {"generations": generations}
    if args.resume and Run.exists(args.out):  # What is not given again is as it was.
        earlier = Run(args.out)
        settings = vars(earlier.config(args.arch, args.trust))
        if given.keys() & {"language", "data"}:
            settings |= {"language": None, "max_segments": earlier.settings["max_segments"]}
    on_epoch = None
    if args.tensorboard:
        from ..boards import tensorboard_logger

        on_epoch = tensorboard_logger(args.out)
    run = train(Config(**(settings | given)), args.out, resume=args.resume, on_epoch=on_epoch)
    result = {k: v for k, v in run.summaries()[-1].items() if k != "examples"}
    print(f"The run is in {run.path}, with its curves in curves.png.", file=sys.stderr)
    if args.json:
        print(json.dumps({"run": str(run.path), "language": run.language.name} | result))
    else:
        print(f"Generation {result['generation']}, held-out accuracy: {accuracies(result)}")
