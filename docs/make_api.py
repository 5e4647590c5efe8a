"""Write api.md from the docstrings: python docs/make_api.py."""

import ast
import importlib
import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Protocol

import eigenrl

PARTS = ("envs", "bases", "bases.sb3", "agents", "minimization", "experiments")
HEAD = """# API reference

Made from the docstrings by `python docs/make_api.py`. Methods that Gymnasium defines, such as
`reset` and `step`, are left out.
"""
GYMNASIUM = {"reset", "step", "render", "close", "observation"}
FOR_VECTOR_ENVS = {"start_many", "step_many", "observe_many", "picture"}


def reference():
    """Return the text of the page."""
    sections, owners = [HEAD], {}
    for part in PARTS:
        module = importlib.import_module(f"eigenrl.{part}")
        sections.append(f"## eigenrl.{part}\n\n{module.__doc__.splitlines()[0]}\n")
        for name in public_names(module):
            value = getattr(module, name)
            home = "eigenrl" if name in eigenrl.__all__ else module.__name__
            sections.append(f"### {home}.{name}\n\n{entry(name, value)}")
            sections += members(name, value, owners) if inspect.isclass(value) else []
    return "\n".join(sections)


def public_names(module):
    """Return the functions and classes that a package exports, or that a module defines."""
    defined = [n for n, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
    names = getattr(module, "__all__", defined)
    names = [n for n in names if not n.startswith("_") and callable(getattr(module, n))]
    return sorted(names, key=lambda name: name not in eigenrl.__all__)


def members(name, cls, owners):
    """Return the entries of a class's methods and properties; `owners` has those listed so far."""
    found = {}
    for base in reversed(cls.__mro__):
        found |= vars(base) if base.__module__.startswith("eigenrl") else {}
    entries, shared = [], {}
    for member, value in found.items():
        is_property = isinstance(value, property | cached_property)
        is_method = isinstance(value, FunctionType | classmethod | staticmethod)
        hidden = member.startswith("_") or member in GYMNASIUM | FOR_VECTOR_ENVS
        if hidden or not (is_property or is_method):
            continue
        if (owner := owners.setdefault(value, name)) != name:
            shared.setdefault(owner, []).append(f"`{member}`")
        elif is_property:
            entries.append(f"**`{name}.{member}`**\n\n{prose(value)}")
        else:
            entries.append(entry(f"{name}.{member}", getattr(cls, member)))
    return [f"As in `{owner}`: {', '.join(same)}.\n" for owner, same in shared.items()] + entries


def entry(name, value):
    """Return a call's form, with defaults as the source spells them, and its docstring."""
    if inspect.isclass(value) and (issubclass(value, Exception) or Protocol in value.__bases__):
        return f"**`{name}`**\n\n{prose(value)}"
    function = value.__init__ if inspect.isclass(value) else value
    try:
        arguments = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0].args
    except (OSError, TypeError):  # A dataclass or named tuple has no source for its constructor.
        parameters = inspect.signature(value).parameters.values()
        listed = ", ".join(str(p.replace(annotation=p.empty)) for p in parameters)
    else:
        for node in ast.walk(arguments):
            node.annotation = None
        listed = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(arguments))
    return f"**`{name}({listed})`**\n\n{prose(value)}"


def prose(value):
    """Turn a docstring into Markdown: sections become lists, and examples fenced blocks."""
    text, _, example = (inspect.getdoc(value) or "").partition(">>> ")
    text = re.sub(r"^([A-Z]\w+:)$", r"\1\n", text.strip(), flags=re.MULTILINE)
    text = re.sub(r"^    (\w+(?:, \w+)*):", r"- `\1`:", text, flags=re.MULTILINE)
    text = re.sub(r"^ {8}", "  ", text, flags=re.MULTILINE)
    return f"{text}\n\n```pycon\n>>> {example}\n```\n" if example else f"{text}\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
