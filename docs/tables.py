"""Writes options.md and commands.md from the code. A test holds those pages to it."""

import argparse
from pathlib import Path

import pandas as pd

from brica_agents import Config, Policy, RecurrentPolicy, resolve
from brica_agents.cli import GROUPS, make_parser
from brica_agents.config import BASE
from brica_agents.experiments import design
from brica_agents.presets import WAYS
from brica_env import GameSpec, Maze
from brica_env.io.tables import TableOptions
from brica_env.options import options_of
from brica_env.worlds.attributes import Attributes
from brica_env.worlds.items import Items
from brica_env.worlds.scenes import Scenes

NOTICE = "<!-- docs/tables.py writes this page. -->"
GAMES = {
    "paths": {"language": "forward"},
    "attributes": {"world": "attributes"},
    "rooms": {"world": "maze-rooms"},
    "keys": {"world": "maze-keys"},
    "dark": {"world": "maze-dark"},
    "items": {"world": "items", "world_options": {"file": [[n, n % 7] for n in range(200)]}},
}
TALK = {"vocab_size": 20, "communication_epochs": 1}
ALGORITHMS = {"gumbel": "gumbel", "reward": "ppo", "autoencoder": "autoencoder"}
COMMON = ("hidden", "lr", "batch_size", "samples", "epoch_size")
FURTHER = (
    *("weight_decay", "teacher_forcing", "max_words", "gumbel_temperature", "positive_signalling"),
    *("entropy_bonus", "move_entropy_bonus", "discount"),
)
SECTIONS = {
    "At the top": design.Design,
    "`[meanings]`": design.Meanings,
    "`[meanings]`, with a table": design.MeaningsTable,
    "`[conditions.NAME]`": design.Condition,
    "`[words]`": design.Words,
    "`[[training]]` and `[[test]]`": design.Phase,
    "`[exclusion]`": design.Exclusion,
    "`[texts]`": design.Texts,
    "`[models.NAME]`": design.Model,
}
PRESETS = """\
A setting's origins replace each other in this order: `base`, `language`, `game`, `network`,
`algorithm`, `run` (one that is resumed), `start`, `command` and `user`. A run has one preset, which
follows the networks of generation 0. If it communicates, its phases with a teacher have that preset
too. A setting that a way of learning does not read is refused.

Policies have Adam, 30 epochs, a learning rate that falls to 0 over a phase's second half, and by
reward the dense one. `paths` stands for any list of meanings, and `attributes` for those of at most
5 symbols. `rooms` stands for a maze with only walls and without reports, `keys` for one whose goals
are named, and `dark` for any other grounded world."""


class Plain(Policy):
    """It has no preset of its own."""


def table(rows):
    frame = pd.DataFrame(rows).astype(str)
    lines = [frame.columns, ["---"] * frame.shape[1], *frame.to_numpy()]
    cells = ([cell.replace("|", "&#124;").replace("<", "&lt;") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def shown(default):
    default = round(default, 4) if isinstance(default, float) else default
    return "" if default in (None, (), "", {}) else f"`{default!r}`".replace("'", '"')


def options(fields, defaults=None):
    rows = []
    for name, option in fields.items():
        about = option.metadata
        choices = about["in"] if about["kind"] is str else ()
        text = about["help"] + (f" ({', '.join(f'`{c}`' for c in choices)})" if choices else "")
        default = (defaults or {}).get(name, option.default)
        rows.append({"Option": f"`{name}`", "Default": shown(default), "Meaning": text})
    return table(rows)


def keys(section):
    return table(
        {
            "Key": f"`{name}`",
            "Default": "required" if field.is_required() else shown(field.default),
            "Meaning": field.description,
        }
        for name, field in section.model_fields.items()
        if field.description
    )


def in_words(values):
    return ", ".join(f"`{key}` {value:g}" for key, value in values.items())


def presets():
    for way in WAYS:
        learning = TALK | {"algorithm": ALGORITHMS[way]} if way in ALGORITHMS else {}
        for name, game in GAMES.items():
            settings = resolve(Config(arch=Plain, **game, **learning))
            own = {k: getattr(settings, k) for k in FURTHER if settings.origins[k] == "game"}
            values = {f"`{key}`": getattr(settings, key) for key in COMMON}
            yield {"Way": way, "Game": name} | values | {"Further": in_words(own)}


def options_page():
    of_tables, of_game = options_of(TableOptions), options_of(GameSpec)
    yield from ("# Options", NOTICE)
    yield "An option with no default here is off, or depends on the game; `--dry-run` shows it."
    yield "## The game"
    yield (
        "Every environment, `evaluate` and `rollout` take these. The defaults are"
        " those of `v0`. `Config` takes those that are not about the form of an environment."
    )
    yield options({k: v for k, v in of_game.items() if k not in of_tables})
    worlds = {"The maze": Maze, "Attributes": Attributes, "Scenes": Scenes, "Items": Items}
    for title, world in worlds.items():
        yield f"## {title}"
        yield "`Config` takes these as `world_options`."
        yield options({k: v for k, v in options_of(world).items() if k not in of_tables})
    yield from ("## Tables", options(of_tables), "## Training")
    yield "These are the fields of `Config`. The defaults are the LSTM's, and a policy has presets."
    own = {k: v for k, v in options_of(Config).items() if k not in of_game}
    for topic in dict.fromkeys(option.metadata["topic"] for option in own.values()):
        yield f"### {topic.capitalize()}"
        yield options({k: v for k, v in own.items() if v.metadata["topic"] == topic}, BASE)
    yield from ("## Presets", PRESETS, table(presets()))
    yield "A network's own `preset` replaces those. This is the built-in policy's:"
    preset = RecurrentPolicy.preset
    always = {key: value for key, value in preset.items() if key not in WAYS}
    yield table({"Way": way, "Settings": in_words(always | preset[way])} for way in WAYS)
    yield "## An experiment's file"
    for title, section in SECTIONS.items():
        yield from (f"### {title}", keys(section))


def steps_of(parser):
    groups = (a for a in parser._actions if isinstance(a, argparse._SubParsersAction))
    return {name: own for group in groups for name, own in group.choices.items()}


def command(parser, known):
    yield from (f"## {parser.prog}", parser.description)
    rows, shared = [], []
    for action in parser._actions:
        name = (action.option_strings or [action.metavar or action.dest])[0]
        if action.dest in known and (action.help or "").startswith(known[action.dest]):
            shared.append(f"`{name}`")
        elif action.dest != "help" and not isinstance(action, argparse._SubParsersAction):
            choices = f": {', '.join(map(str, action.choices))}" if action.choices else ""
            rows.append({"Flag": f"`{name}`{choices}", "Meaning": action.help or ""})
    if rows:
        yield table(rows)
    if shared:
        yield f"It takes [these options](options.md): {', '.join(shared)}."
    for step in steps_of(parser).values():
        yield from command(step, ())


def commands_page():
    yield from ("# Commands", NOTICE)
    records = map(options_of, (GameSpec, Maze, Items, Config))
    known = {name: own.metadata["help"] for record in records for name, own in record.items()}
    parsers = steps_of(make_parser())
    for name in (name for names in GROUPS.values() for name in names):
        yield from command(parsers[name], known)


def pages():
    made = {"options.md": options_page(), "commands.md": commands_page()}
    return {Path(__file__).with_name(name): "\n\n".join(own) + "\n" for name, own in made.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
