"""A user's function as a setting: finding it, storing it, and naming it when it fails.

It is written `module:name` or `file.py:name`, perhaps with keywords, as in
`torch.optim:SGD(momentum=0.9)`.
"""

import ast
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NoReturn

from ..errors import InputError
from .usercode import describe_error, find_code, reference_to

Function = Callable[..., Any]
_REFERENCE = re.compile(r"(.+?):([\w<>]+)(\(.*\))?", re.S)


class CodeError(InputError):
    """A user's function has failed.

    Attributes:
        setting: The one that names it, such as "loss".
    """

    def __init__(self, message: str, setting: str = "") -> None:
        super().__init__(message)
        self.setting = setting


class Withheld:
    """Stands for a function that stored data names, until the user allows it to be imported."""

    def __init__(self, refusal: str) -> None:
        self._refusal = refusal

    def __call__(self, *args: object) -> NoReturn:
        raise InputError(self._refusal)


def is_code(setting: object) -> bool:
    """Whether a setting is a function or a class, or names one."""
    return callable(setting) or (
        isinstance(setting, str) and ":" in setting and not is_model(setting)
    )


def is_model(setting: object) -> bool:
    """Whether a setting names a Hugging Face model, as "hf:NAME" does."""
    return isinstance(setting, str) and setting.startswith("hf:")


def find_function(what: str, given: object) -> Function:
    """The function itself, or the one that a reference stands for, which is imported."""
    if isinstance(given, Withheld):
        given()
    if callable(given):
        return given
    match = _REFERENCE.fullmatch(given.strip()) if isinstance(given, str) else None
    if match is None:
        raise InputError(f"`{what}` must be a function or file.py:function, not {given!r:.80}")
    if not match[2].isidentifier():
        raise InputError(f"the {what} {given} has no name to import; pass it again as `{what}`")
    found = find_code(f"{match[1]}:{match[2]}", "function", callable)
    if not callable(found):
        raise InputError(f"the {what} {given} is no function; give one")
    if match[3] is None:
        return found  # type: ignore[no-any-return]
    with suppress(SyntaxError, ValueError):
        call = ast.parse("f" + match[3], mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return partial(found, **{str(k.arg): ast.literal_eval(k.value) for k in call.keywords})
    raise InputError(
        f"cannot read the arguments of {given}; write keywords with plain values, as in"
        f" {match[2]}(rate=0.1), or pass the function itself as `{what}`"
    )


def function_reference(function: Function) -> str:
    """What a run stores. A `partial` keeps its arguments, so that a change of them is noticed."""
    if not isinstance(function, partial):
        is_named = inspect.isroutine(function) or inspect.isclass(function)
        return reference_to(function) if is_named else f"{reference_to(type(function))}(...)"
    arguments = [*map(_shown, function.args)]
    arguments += [f"{key}={_shown(value)}" for key, value in sorted(function.keywords.items())]
    return f"{function_reference(function.func)}({', '.join(arguments)})"


def _shown(value: object) -> str:
    """A value as Python would read it back or, if it has no such form, by its name or kind."""
    with suppress(SyntaxError, ValueError):
        ast.literal_eval(repr(value))
        return repr(value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def name_of(code: str | Function) -> str:
    """A function or its reference, without the module or the file, which may move."""
    reference = code if isinstance(code, str) else function_reference(code)
    match = _REFERENCE.fullmatch(reference)
    return match[2] + (match[3] or "") if match else reference


@contextmanager
def blaming(what: str, function: Function) -> Iterator[None]:
    """Turn an exception in a block into an error that names the user's function."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else describe_error(error)
        raise CodeError(f"the {what} {name_of(function)} failed: {cause}; mend it", what) from error
