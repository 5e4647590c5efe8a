"""Every example in the manual and in the docstrings runs."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import pytest

from eigenrl.experiments.cli import main, parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    """Yield the language, the first line's number and the text of each fenced block."""
    text = page.read_text(encoding="utf-8")
    for block in re.finditer(r"^```(\w*)\n(.*?)^```$", text, flags=re.MULTILINE | re.DOTALL):
        yield block[1], text.count("\n", 0, block.start(2)), block[2]


def commands(code, prompt):
    pattern = rf"^{re.escape(prompt)}(?:python -m )?eigenrl (.*)"
    lines = re.findall(pattern, code.replace("\\\n", " "), flags=re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@every_page
def test_the_examples_run(page, tmp_path, monkeypatch):
    """Python and console blocks run in order; the slow commands of sh blocks are only parsed."""
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, line, code in blocks(page):
        if language == "python":
            exec(compile("\n" * line + code, page, "exec"), namespace)
        for arguments in commands(code, "$ ") if language == "console" else ():
            assert main(arguments) == 0, arguments
        for arguments in commands(code, "") if language == "sh" else ():
            assert parse(arguments).command == arguments[0]


@every_page
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("part", ["agents", "bases", "core", "envs", "experiments", "minimization"])
def test_the_docstrings_examples(part, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = pkgutil.walk_packages(
        importlib.import_module(f"eigenrl.{part}").__path__, f"eigenrl.{part}."
    )
    modules = [importlib.import_module(module.name) for module in found]
    assert modules
    assert [module.__name__ for module in modules if doctest.testmod(module).failed] == []


def test_the_api_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs/make_api.py"))["reference"]()
    current = (ROOT / "docs/api.md").read_text(encoding="utf-8") == reference
    assert current, "run python docs/make_api.py"
