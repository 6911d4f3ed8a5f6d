"""Dataclass fields that know their help text and their range, and so can be flags."""

from collections.abc import Callable
from dataclasses import field, fields
from typing import Any

from brica_env.errors import check_bool, check_choice, check_float, check_int


class Default:
    """Marks a value that the user did not set, so that it can give way to a better default."""


class DefaultInt(int, Default):
    """A whole number that the user did not set."""


class DefaultText(str, Default):
    """Text that the user did not set."""


def about(topic: str) -> Callable[..., Any]:
    """Makes the fields of one topic, each with its help text and its range or choices."""

    def setting(default: Any, text: str, *allowed: Any) -> Any:
        kind = type(allowed[0]) if allowed else str
        return field(
            default=default, metadata={"help": text, "topic": topic, "kind": kind, "in": allowed}
        )

    return setting


def check_settings(settings: Any) -> None:
    """Hold each field of a frozen dataclass to its range, and give it its plain type."""
    for setting in fields(settings):
        name = setting.name
        kind = setting.metadata["kind"]
        allowed = setting.metadata["in"]
        value = getattr(settings, name)
        if not allowed or isinstance(value, Default) or (value is None and setting.default is None):
            continue
        if kind is bool:
            check_bool(name, value)
        elif kind is str:
            vars(settings)[name] = check_choice(name, value, allowed)
        else:
            check = check_int if kind is int else check_float
            vars(settings)[name] = check(name, value, *allowed)


def describe_settings(kind: Any) -> str:
    """The "Attributes" section of a docstring, from the fields' help texts."""
    lines = ["Attributes:"]
    for setting in fields(kind):
        text = setting.metadata["help"]
        allowed = setting.metadata["in"]
        if allowed and setting.metadata["kind"] is str:
            text += f": {', '.join(map(repr, allowed))}"
        lines.append(f"    {setting.name}: {text[0].upper()}{text[1:]}.")
    return "\n".join(lines)
