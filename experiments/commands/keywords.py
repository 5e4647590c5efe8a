"""Values typed on the command line, read as the parameter that they are for expects."""

import ast
import inspect
from collections.abc import Callable
from typing import Any

_TRUTH = dict.fromkeys(["true", "yes", "on", "y", "t"], True)
_TRUTH |= dict.fromkeys(["false", "no", "off", "n", "f"], False)


def read_literal(text: str) -> Any:
    """Read a Python literal; any other text stands for itself."""
    if text.lower() in ("true", "false", "none"):
        text = text.capitalize()
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
    return text if value is Ellipsis else value


def keyword_value(key: str, text: str, default: Any) -> Any:
    """Read the `text` of `--set key=text`.

    Any text is true to Python, so text never reaches a flag or a number unless it is in quotes.

    Args:
        key: the parameter's name.
        text: what was typed.
        default: the parameter's default, whose type says what is expected; None if unknown.

    >>> keyword_value("slippery", "off", True), keyword_value("heater", "off", "auto")
    (False, 'off')
    """
    value = read_literal(text)
    word = text.strip().lower()
    if value is None or (isinstance(value, str) and value != text):
        return value
    if isinstance(default, str):
        return text if isinstance(value, int | float) else value
    if isinstance(default, bool):
        if word in _TRUTH or value in (0, 1):
            return _TRUTH.get(word, bool(value))
        expected = "true or false"
    elif isinstance(default, int | float):
        if not (isinstance(value, str) or (isinstance(value, tuple) and "(" not in text)):
            return value
        if word.lstrip("+-") == "inf":
            return float(word)
        expected = "a number, such as 1500 or 0.8"
    elif isinstance(value, str) and (word in _TRUTH or word in ("null", "nil", "")):
        expected = "true, false or none"
    else:
        return value
    raise ValueError(
        f"--set {key} expects {expected}, not {text!r}; to pass that as text, write "
        f"--set \"{key}='{text}'\""
    )


def parameter_defaults(creator: Callable[..., Any]) -> dict[str, Any]:
    """Return the defaults of a function, or of a class and those that it inherits from."""
    functions = [creator]
    if isinstance(creator, type):
        functions = [vars(kind)["__init__"] for kind in creator.__mro__ if "__init__" in vars(kind)]
    return {
        name: parameter.default
        for function in reversed(functions)
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is not parameter.empty
    }
