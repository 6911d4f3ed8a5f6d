"""The `brica` command: parse, call one function, print. Heavy imports wait for their command."""

import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import metadata

from brica_env import InputError

from ..extras import MissingExtraError, naming_the_extra
from . import agreement, experiments, inspecting, languages, studies, training
from .parsing import Parser, complain

BAD_INPUT = 2
INTERRUPTED = 130
GROUPS = {
    "try it": ("demo", "pretrained", "play", "render"),
    "train": ("communicate", "train", "evolve"),
    "measure": ("evaluate", "explain"),
    "compare methods, agents and people": ("benchmark", "study", "merge", "experiment"),
    "check your own code": ("check-arch", "check-world"),
    "write data": ("languages", "corpus", "demonstrations"),
    "repeat published work": ("reproduce", "agreement"),
}
_NO_MEMORY = re.compile("can't allocate memory|out of memory")
"""How torch words it, on a CPU and on a GPU."""


def make_parser() -> Parser:
    parser = Parser(
        prog="brica",
        usage="%(prog)s COMMAND [flags]",
        description="A Speaker describes a path, and a Listener walks it.",
    )
    parser.add_argument("--version", action="version", version=metadata.version("brica-env"))
    commands = parser.add_subparsers(metavar="COMMAND", prog="brica")
    for group in (training, languages, inspecting, studies, experiments, agreement):
        group.add_commands(commands)
    parser.show_commands(commands, GROUPS)
    parser.set_defaults(command=lambda _: parser.print_help(), resuming=None)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    resuming = None
    # Idle threads of torch would spin, and make a command five times slower beside any other work.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Users' words may not fit the terminal's encoding.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), naming_the_extra():
            warnings.showwarning = lambda text, *_: complain(f"warning: {text}")
            args = make_parser().parse_args(argv)
            resuming = args.resuming
            return args.command(args) or 0
    except (InputError, MissingExtraError) as error:
        complain("error: " + " ".join(str(error).splitlines()))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        advice = "check the path, its permissions and the free space"
        print(f"brica: error: {where}{error.strerror or error}; {advice}", file=sys.stderr)
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not _NO_MEMORY.search(str(error)):
            raise
        print("brica: error: out of memory; lower --batch-size or --hidden", file=sys.stderr)
    except KeyboardInterrupt:
        advice = f" Finished epochs are saved; {resuming} to go on." if resuming else ""
        print(f"\nbrica: interrupted.{advice}", file=sys.stderr)
        return INTERRUPTED
    return BAD_INPUT
