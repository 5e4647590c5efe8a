import dataclasses
import importlib
import inspect
import re

import pytest

PARTS = ("envs", "bases", "bases.sb3", "agents", "minimization", "experiments")


def exported_calls(part):
    """Yield each function, class and public method of ours that the part exports, by name."""
    module = importlib.import_module(f"eigenrl.{part}")
    for name in getattr(module, "__all__", ["policy_kwargs"]):
        value = getattr(module, name)
        methods = inspect.getmembers(value, inspect.isroutine) if inspect.isclass(value) else []
        public = [(f"{name}.{key}", each) for key, each in methods if not key.startswith("_")]
        for label, call in [(name, value), *public]:
            ours = (getattr(call, "__module__", None) or "").startswith("eigenrl")
            if ours and not (inspect.isclass(call) and issubclass(call, Exception)):
                yield label, call


@pytest.mark.parametrize("part", PARTS)
def test_a_call_with_over_two_parameters_describes_each(part):
    """A record's arguments are its attributes, and may be listed as those."""
    calls = dict(exported_calls(part))
    assert calls
    missing = {}
    for label, call in calls.items():
        names = [name for name in inspect.signature(call).parameters if name != "self"]
        text = inspect.getdoc(call) or ""
        is_record = dataclasses.is_dataclass(call) and "Args:" not in text
        section = text.partition("Attributes:\n" if is_record else "Args:\n")[2].split("\n\n")[0]
        heads = " ".join(re.findall(r"^    \**([\w, ]+):", section, flags=re.MULTILINE))
        if len(names) > 2 and (left := set(names) - set(re.findall(r"\w+", heads))):
            missing[label] = sorted(left)
    assert not missing
