"""Tries the names, keywords and flags that the released manual shows, from `surface.txt`."""

import argparse
import inspect
import pkgutil
import re

import gymnasium

import brica_env
from brica_agents.cli import make_parser
from brica_env.errors import UnknownOptionError


def faults(line):
    """What no longer works of a line: a command with flags, a name with arguments, or an id."""
    if line.startswith("brica "):
        return _faults_of_command(line)
    if line.startswith("brica/"):
        return [name for name in line.split() if name not in gymnasium.registry]
    if line.startswith("languages "):
        return sorted(set(line.split()[1:]) - set(brica_env.language_names()))
    name, _, arguments = line.removesuffix(")").partition("(")
    found = pkgutil.resolve_name(name)
    return _faults_of_call(found, arguments) if arguments else []


def _faults_of_command(line):
    parser = make_parser()
    for word in re.findall(r"(?<= )[a-z][\w-]*", line):
        (commands,) = (a for a in parser._actions if isinstance(a, argparse._SubParsersAction))
        parser = commands.choices[word]
    return [
        flag for flag in re.findall(r"--[\w-]+", line) if flag not in parser._option_string_actions
    ]


def _faults_of_call(function, arguments):
    """Arguments before a * keep their places. Any that has a default, marked with =, keeps one."""
    by_place, _, by_name = (side.replace(",", " ").split() for side in arguments.partition("*"))
    parameters = inspect.signature(function).parameters
    takes_options = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    lost = [a for a, name in zip(by_place, parameters, strict=False) if a.rstrip("=") != name]
    for argument in by_place + by_name:
        name = argument.rstrip("=")
        if name not in parameters:
            lost += [] if takes_options and _is_option(name) else [name]
        elif argument != name and parameters[name].default is inspect.Parameter.empty:
            lost.append(argument)
    required = (n for n, p in parameters.items() if p.default is p.empty and p.kind < p.VAR_KEYWORD)
    return lost + [name for name in required if name not in by_place + by_name]


def _is_option(name):
    try:
        brica_env.GameSpec(**{name: getattr(brica_env.GameSpec(), name)})
    except (AttributeError, UnknownOptionError):
        return False
    return True
