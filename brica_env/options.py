"""Options: dataclass fields that know their help text and their range.

An option is declared once, in the record of whatever it belongs to. The checks on it, its flag and
its line in the manual all follow from that field.
"""

from collections.abc import Callable
from dataclasses import Field, field, fields
from typing import Any

from .errors import InputError, check_bool, check_choice, check_float, check_int

CODE = "file.py:function"
"""Among an option's choices, it allows a function or a reference to one."""


def about(topic: str) -> Callable[..., Any]:
    """Makes the options of one topic, which is their heading in `--help`.

    Each takes its default, its help text, and then its least and its greatest value or its choices.
    `check` is a function that returns the value in its plain form, or refuses it. An option that
    cannot change whether an episode succeeds says so with `is_scored=False`.
    """

    def option(
        default: Any,
        text: str,
        *allowed: Any,
        check: Callable[[Any], Any] | None = None,
        is_scored: bool = True,
    ) -> Any:
        kind = type(allowed[0]) if allowed else str
        metadata = {"help": text, "topic": topic, "kind": kind, "in": allowed}
        return field(default=default, metadata=metadata | {"check": check, "is_scored": is_scored})

    return option


def unset(record: Any, name: str) -> Any:
    """An option of another dataclass, with None as its default."""
    return field(default=None, metadata=options_of(record)[name].metadata)


def options_of(record: Any) -> dict[str, Field[Any]]:
    """The options of a dataclass, or of an object of one, by name."""
    return {option.name: option for option in fields(record) if "help" in option.metadata}


def check_options(record: Any) -> None:
    """Hold each option of a frozen dataclass to its range, and give it its plain type."""
    for name, option in options_of(record).items():
        vars(record)[name] = checked_value(option, getattr(record, name))


def checked_value(option: Field[Any], value: Any) -> Any:
    """A value that is within an option's range."""
    name = option.name
    kind = option.metadata["kind"]
    allowed = option.metadata["in"]
    if CODE in allowed and is_code(value):
        return value
    if option.metadata["check"]:
        return option.metadata["check"](value)
    if not allowed or (value is None and option.default is None):
        return value
    if allowed == (CODE,):
        raise InputError(f"`{name}` must be a function or file.py:function, not {value!r:.80}")
    if kind is bool:
        return check_bool(name, value)
    if kind is str:
        return check_choice(name, value, allowed)
    return (check_int if kind is int else check_float)(name, value, *allowed)


def describe_options(record: Any) -> str:
    """The "Attributes" section of a docstring, from the options' help texts."""
    lines = ["Attributes:"]
    for name, option in options_of(record).items():
        text = option.metadata["help"]
        allowed = option.metadata["in"]
        if allowed and option.metadata["kind"] is str:
            text += f": {', '.join(map(repr, allowed))}"
        lines.append(f"    {name}: {text[0].upper()}{text[1:]}.")
    return "\n".join(lines)


def is_code(setting: object) -> bool:
    """Whether a setting is a function or a class, or names one."""
    return callable(setting) or (
        isinstance(setting, str) and ":" in setting and not is_model(setting)
    )


def is_model(setting: object) -> bool:
    """Whether a setting names a Hugging Face model, as "hf:NAME" does."""
    return isinstance(setting, str) and setting.startswith("hf:")
