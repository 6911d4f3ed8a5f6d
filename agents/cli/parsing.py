"""The argument parser, and the flags that several commands share."""

import argparse
import ast
import difflib
import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

import brica_env
from brica_env.errors import InputError, suggest
from brica_env.io.files import user_path
from brica_env.io.tables import TABLE_KEYS, TableOptions
from brica_env.io.usercode import find_function
from brica_env.languages.registry import LANGUAGE_KEYS
from brica_env.options import checked_value, is_model, options_of
from brica_env.worlds import is_grounded
from brica_env.worlds.items import Items
from brica_env.worlds.maze import Maze

from ..config import BASE, Config
from ..trained import is_pretrained

Args = argparse.Namespace
Commands = Any
ITEM_KEYS = [key for key in options_of(Items) if key not in ("digest", *TABLE_KEYS)]


class Parser(argparse.ArgumentParser):
    """Reports a mistake on one line. Flags are never abbreviated, so new ones break no script."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self._sections: dict[str, list[argparse.Action]] = {}

    @property
    def flags(self) -> list[str]:
        return [flag for action in self._actions for flag in action.option_strings if "--" in flag]

    def show_only(self, *settings: str) -> None:
        """Let --help list these settings, which most people need, and --help-all every one."""
        by_name = {action.dest: action for action in self._actions}
        self._sections = {"the usual flags": [by_name[name] for name in settings]}
        self._footer = f"--help-all lists {len(by_name) - len(settings) - 1} more."
        self.add_argument("--help-all", action=_HelpAll, nargs=0, help="list every flag")
        self.usage = "%(prog)s [flags]"

    def show_commands(self, commands: Commands, groups: Mapping[str, Iterable[str]]) -> None:
        """Let --help list the commands under headings."""
        about = {name: parser.description for name, parser in commands.choices.items()}
        self._sections = {
            title: [argparse.Action([], name, help=about[name]) for name in names]
            for title, names in groups.items()
        }
        self._footer = "`brica COMMAND --help` says more about each."

    def format_help(self) -> str:
        if not self._sections:
            return super().format_help()
        formatter = self._get_formatter()
        formatter.add_usage(self.usage, [], [])
        formatter.add_text(self.description)
        for title, actions in self._sections.items():
            formatter.start_section(title)
            formatter.add_arguments(actions)
            formatter.end_section()
        formatter.add_text(self._footer)
        return formatter.format_help()

    def error(self, message: str) -> NoReturn:
        wrong = re.fullmatch(
            r"argument (\S+): invalid choice: '(.*)' \(choose from (.*)\)", message
        )
        if wrong:
            what = wrong[1] if wrong[1].startswith("-") else wrong[1].lower()
            choices = [choice.strip("'") for choice in wrong[3].split(", ")]
            raise InputError(f"unknown {what} {wrong[2]!r}; {suggest(wrong[2], choices)}")
        raise InputError(f"{message}; see `{self.prog} --help`")

    def parse_known_args(self, *args: Any, **options: Any) -> Any:
        parsed, unknown = super().parse_known_args(*args, **options)
        if unknown and unknown[0].startswith("-"):
            raise InputError(f"unknown flag {unknown[0]}; {self._advice(unknown[0].split('=')[0])}")
        if unknown:
            self.error(f"unexpected {unknown[0]!r} (put a value with spaces in quotes)")
        return parsed, unknown

    def _advice(self, given: str) -> str:
        """A flag that is spelled nearly so, or else one whose help has that word."""
        word = rf"\b{re.escape(given.lstrip('-').removesuffix('s'))}s?\b"
        about = (
            a.option_strings[0]
            for a in self._actions
            if a.option_strings and re.search(word, a.help or "")
        )
        found = [*difflib.get_close_matches(given, self.flags, 1, 0.75), *about]
        return f"did you mean {found[0]!r}?" if found else f"see `{self.prog} --help`"


class _HelpAll(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(argparse.ArgumentParser.format_help(parser), end="")
        parser.exit()


_PARSERS: dict[str, Parser] = {}


def known_flags() -> set[str]:
    """The flags of all the commands that have been added."""
    return {flag for parser in _PARSERS.values() for flag in parser.flags}


def add_command(
    commands: Commands,
    name: str,
    function: Callable[[Args], int | None],
    resuming: str | None = None,
) -> Parser:
    """A command, described by its function's docstring. `resuming` is the advice after Ctrl-C."""
    parser: Parser = commands.add_parser(name, help=function.__doc__, description=function.__doc__)
    _PARSERS[parser.prog] = parser
    parser.set_defaults(command=function, resuming=resuming)
    return parser


def key_value(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where a value that reads as a number, true, false or a list is one."""
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    try:
        return key, json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return key, value


def _condition(text: str) -> tuple[str, str]:
    return key_value(text)[0].strip(), text.partition("=")[2].strip()


def add_settings(parser: Any, names: Iterable[str], of: type = Config, /, **defaults: Any) -> None:
    """A flag for some settings. One that is not given stays out of `given_settings`."""
    known = {field.name: field for field in fields(of)}
    for name in names:
        default = ((BASE if of is Config else {}) | defaults).get(name, known[name].default)
        about = known[name].metadata
        flag = f"--{name.replace('_', '-')}"
        kind = about["kind"]
        text = about["help"]
        options = {"type": kind, "metavar": {int: "N", float: "X"}.get(kind)}
        if name in ("split_sizes", "frequencies"):
            options["metavar"] = "|".join(["X,X,...", *about["in"]])
        elif kind is str and about["in"]:
            options["metavar"] = "|".join(about["in"])
        elif name.endswith("_options"):
            flag = flag[:-1]
            text += "; may be repeated"
            options = {"type": key_value, "metavar": "K=V", "action": "append"}
        elif name == "from_generation":
            options = {"nargs": "+", "metavar": ("N", "K=V"), "action": "append"}
        elif kind is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif name in ("founders", "columns", "drop"):
            options = {"nargs": "+", "metavar": "L" if name == "founders" else "C"}
        elif name == "missing":
            options = {"nargs": "*", "metavar": "TEXT"}
        elif name == "where":
            text += "; may be repeated, and one column's values are alternatives"
            options = {"type": _condition, "metavar": "COLUMN=VALUE", "action": "append"}
        elif name in ("splits", "lr_of"):
            metavar = "SPLIT=FILE" if name == "splits" else "NAME=X"
            options = {"nargs": "+", "type": key_value, "metavar": metavar, "action": "extend"}
        if default not in (None, ()):
            text += f" (default: {default})"
        parser.add_argument(flag, dest=name, help=text, **options)


def given_settings(args: Args, of: type = Config) -> dict[str, Any]:
    """The settings that the user set."""
    given: dict[str, Any] = {field.name: getattr(args, field.name, None) for field in fields(of)}
    for name in given:
        if given[name] and name.endswith(("_options", "splits", "lr_of")):
            given[name] = dict(given[name])
    if conditions := given.get("where"):
        given["where"] = {key: [v for k, v in conditions if k == key] for key, _ in conditions}
    if given.get("from_generation"):
        try:
            changes = {n: dict(map(key_value, rest)) for n, *rest in given["from_generation"]}
        except argparse.ArgumentTypeError as error:
            raise InputError(f"--from-generation: {error}, as in 1 arch=gru") from None
        given["from_generation"] = {
            n: {key.replace("-", "_"): value for key, value in own.items()}
            for n, own in changes.items()
        }
    return {name: value for name, value in given.items() if value is not None}


def given_language(args: Args) -> brica_env.Language:
    """The language of the flags. What was understood of a corpus goes to stderr."""
    given = given_settings(args)
    settings = {key: given.get(key) for key in LANGUAGE_KEYS}
    language = brica_env.language(args.language or "forward", **settings)
    if language.summary:
        print(language.summary, file=sys.stderr)
    return language


def add_worlds(parser: Parser) -> None:
    """The options of the maze and of items."""
    add_settings(parser.add_argument_group("items", "with --world items"), ITEM_KEYS, Items)
    group = parser.add_argument_group("maze", "with --world maze or a level, such as maze-rooms")
    add_settings(group, options_of(Maze), Maze, **dict.fromkeys(options_of(Maze), "the level's"))


def given_world_options(args: Args) -> dict[str, Any]:
    """Those of `add_worlds` that the user set. A user's level stores its own as it gets them."""
    given = {key: getattr(args, key, None) for key in (*options_of(Maze), *ITEM_KEYS)}
    given = {key: value for key, value in given.items() if value is not None}
    of_maze = {key: option for key, option in options_of(Maze).items() if key in given}
    return given | {key: checked_value(option, given[key]) for key, option in of_maze.items()}


def take_world(args: Args) -> dict[str, Any]:
    """The flags' grounded world. It is no part of a language, so it is taken out of `args`."""
    options = given_world_options(args)
    if args.file and not (args.world or args.run):
        args.world = Items.name
    if args.world == Items.name:
        options |= given_settings(args, TableOptions)
        vars(args).update(dict.fromkeys(TABLE_KEYS))
    if is_grounded(args.world):
        options["world"] = args.world
        if getattr(args, "world_options", None):
            options["world_options"] = dict(args.world_options)
        if getattr(args, "holdout", None) is not None:
            options["holdout"] = args.holdout
        args.world = args.world_options = args.holdout = None
        if getattr(args, "run", None) is None:
            args.language = args.language or "forward"
    return options


def add_run_folder(parser: Parser, required: bool = True) -> None:
    """The flags of every command that trains one run."""
    parser.add_argument(
        "--out", type=user_path, required=required, metavar="RUN", help="the run folder"
    )
    parser.add_argument("--resume", action="store_true", help="go on with the run in --out")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def add_accept_changes(parser: Parser) -> None:
    text = "go on even though your code has changed, and keep the results so far"
    parser.add_argument("--accept-changes", action="store_true", help=text)


def add_trust(parser: Any) -> None:
    parser.add_argument("--trust", action="store_true", help="import the code that the run names")


def add_language_model(parser: Parser) -> None:
    """The flags of a language model that stands in the place of a run."""
    about = "give hf:NAME, or file.py:function from a prompt to text, in the place of a run"
    group = parser.add_argument_group("language model", about)
    group.add_argument("--examples", type=int, metavar="N", help="default: 20")
    group.add_argument(
        "--unconstrained", action="store_true", default=None, help="let it write any text"
    )
    group.add_argument("--answers", type=user_path, metavar="FILE", help="keep its answers here")
    group.add_argument("--model-name", metavar="NAME", help="sets its answers apart in that file")
    group.add_argument("--max-calls", type=int, metavar="N", help="the most prompts to ask")


def is_language_model(source: str | None) -> bool:
    """Whether what stands in the place of a run is a model or a function."""
    return (
        source is not None
        and ":" in source
        and not user_path(source).exists()
        and not (Path(source).drive or is_pretrained(source))
    )


def add_run(parser: Parser, optional: bool = False) -> None:
    """The arguments that pick an agent of a run."""
    text = "a run folder, or pretrained:NAME"
    parser.add_argument("run", nargs="?" if optional else None, metavar="RUN", help=text)
    parser.add_argument("--generation", type=int, metavar="N", help="default: the last")
    parser.add_argument("--agent", metavar="NAME", help="one of several, such as member2")
    parser.add_argument(
        "--arch",
        action="append",
        help="the run's own architecture, as module:Class or file.py:Class; may be repeated",
    )
    add_trust(parser)
    add_settings(parser, ["backend", "device"])


def load_agent(
    args: Args, path: str, generation: int | None, name: str | None, partner: Any = None
) -> Any:
    """An agent of a run, or a language model that speaks as its partner or as the flags say."""
    from ..huggingface.completion import LanguageModel
    from ..runs.run import load

    if is_language_model(path) and "examples" in args:
        complete = (
            LanguageModel(path, not args.unconstrained, args.device or "cpu")
            if is_model(path)
            else find_function("model", path)
        )
        game = partner.game if partner else brica_env.GameSpec(given_language(args))
        options = {"answers": args.answers, "max_calls": args.max_calls, "name": args.model_name}
        options |= {} if args.examples is None else {"examples": args.examples}
        return brica_env.TextAgent(
            complete,
            game.built_language,
            split_seed=game.split_seed,
            split_sizes=game.split_sizes,
            **options,
        )
    machine: dict[str, Any] = {"backend": args.backend or "auto", "device": args.device or "cpu"}
    code = {"arch": args.arch, "trust": args.trust}
    agent = load(path, generation, name, file=getattr(args, "file", None), **code, **machine)
    if getattr(args, "max_calls", None) is not None:
        for model in agent.text_agents:
            model.answers.allow(args.max_calls)
    return agent


def refuse_unused_model_flags(args: Args) -> None:
    """A model in a run has its own examples and answers. Only a budget applies to it too."""
    if not (is_language_model(args.run) or is_language_model(args.listener)):
        for key in ("examples", "unconstrained", "answers", "model_name"):
            if getattr(args, key) is not None:
                raise InputError(
                    f"--{key.replace('_', '-')} is for hf:NAME or file.py:function in the place of"
                    " a run; leave it out"
                )


def require_run_or_language(args: Args) -> None:
    if is_language_model(args.run):
        return
    if (args.run is None) == (args.language is None and args.world is None):
        raise InputError("give either a run folder or --language, and put a trajectory in quotes")
    for key in LANGUAGE_KEYS:
        if args.run is not None and getattr(args, key) is not None:
            raise InputError(f"a run has its own language; leave out `{key}`")


# Errors and warnings for the command line.
#
# The library speaks of settings in backticks, as Python would write them: `resume=True`. Here
# they become flags: --resume. Any other name, such as a method's, stays as it is.


_SETTING = re.compile(r"`([a-z_]+)(?:=([^`]+))?`")


def complain(text: str) -> None:
    """Print a message to stderr."""
    print(f"brica: {as_flags(text)}", file=sys.stderr)


def as_flags(text: str) -> str:
    """A message with each setting written as its flag."""
    return _SETTING.sub(_flag, text)


def _flag(setting: re.Match[str]) -> str:
    name = setting[1].replace("_options", "_option").replace("_", "-")
    name = "model-name" if name == "name" else name
    if f"--{name}" not in known_flags():
        return setting[0]
    try:
        value = ast.literal_eval(setting[2] or "True")
    except (ValueError, SyntaxError):
        value = setting[2]
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    return " ".join([f"--{name}", *map(str, value if isinstance(value, list) else [value])])
