"""Lists the public names, signatures and flags. `python tests/surface.py` prints them."""

import argparse
import importlib
import inspect
from dataclasses import is_dataclass

import gymnasium

import brica_env
from brica_agents.cli import make_parser

PACKAGES = (
    "brica_env",
    "brica_env.metrics",
    "brica_agents",
    "brica_agents.studies",
    "brica_agents.agreement",
)
MEMBERS = {
    "Agent": "speak listen",
    "Language": "trajectories utterances interpret speak listen definition",
    "GameSpec": "to_dict",
    "PolicyAgent": "speak listen",
    "TextAgent": "speak listen calls",
    "PretrainedScorer": "log_probabilities",
    "NeuralAgent": "speak listen describe follow log_prob choose logits sample part",
    "Run": "metrics summaries finished language game",
    "Seq2Seq": "encode decode encode_soft attention_weights last_state",
    "World": "meanings describe statistics features success progress draw draw_text signs colours",
    "Vocabulary": "encode decode names",
    "Generation": "parent elder new_agent copy_of reset learn communicate communicate_in_pairs",
    "Plan": "pick trials",
    "ModelConfig": "preset",
    "Scorer": "log_probabilities",
}
MADE_BY_US = ("Agent", "Language", "NeuralAgent", "Scorer", "Seq2Seq", "World", "Generation")


def parameters(name, function):
    """A line for each, so that a new keyword only adds one."""
    for place, p in enumerate(inspect.signature(function).parameters.values()):
        kind = p.kind.name.lower() + (f" {place}" if "POSITIONAL_O" in p.kind.name else "")
        default = getattr(p.default, "__name__", None) or repr(p.default)
        yield f"{name}({p.name}) {kind}" + ("" if p.default is p.empty else f" = {default}")


def names():
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            value, full = getattr(package, name), f"{package.__name__}.{name}"
            yield full
            built = inspect.isclass(value) and not issubclass(value, BaseException)
            if (
                inspect.isfunction(value)
                or (is_dataclass(value) and name not in MADE_BY_US)
                or (built and name not in MADE_BY_US)
            ):
                yield from parameters(full, value)
            for member in MEMBERS.get(name, "").split():
                yield f"{full}.{member}"
                if callable(method := getattr(value, member)):
                    yield from parameters(f"{full}.{member}", method)


def flags(parser):
    yield parser.prog
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from flags(command)
        elif action.dest != "help":
            for flag in action.option_strings or [action.dest.upper()]:
                yield f"{parser.prog} {flag}" + " (required)" * action.required


def surface():
    ids = sorted(key for key in gymnasium.registry if key.startswith("brica/"))
    languages = [f"language {name}" for name in brica_env.language_names()]
    return [
        *names(),
        *ids,
        *parameters("environment", brica_env.GameSpec),
        *languages,
        *flags(make_parser()),
    ]


if __name__ == "__main__":
    print(*surface(), sep="\n")
