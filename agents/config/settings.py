"""Dataclass fields that know their help text and their range, and so can be flags."""

from collections.abc import Callable
from dataclasses import Field, field, fields
from typing import Any

from brica_env.errors import InputError, check_bool, check_choice, check_float, check_int
from brica_env.io.functions import is_code

CODE = "file.py:function"
"""Among a setting's choices, it allows a function or a reference to one."""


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
        vars(settings)[setting.name] = checked_value(setting, getattr(settings, setting.name))


def checked_value(setting: Field[Any], value: Any) -> Any:
    """A value that is within a field's range."""
    name = setting.name
    kind = setting.metadata["kind"]
    allowed = setting.metadata["in"]
    if not allowed or isinstance(value, Default) or (value is None and setting.default is None):
        return value
    if CODE in allowed and is_code(value):
        return value
    if allowed == (CODE,):
        raise InputError(f"`{name}` must be a function or file.py:function, not {value!r:.80}")
    if kind is bool:
        return check_bool(name, value)
    if kind is str:
        return check_choice(name, value, allowed)
    return (check_int if kind is int else check_float)(name, value, *allowed)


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
