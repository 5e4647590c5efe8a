"""UMB files written straight from the specification, without the code under test."""

import io
import itertools
import json
import struct
import tarfile
from fractions import Fraction

# State 0 pays 1 for an even chance of the goal, or 3 to get there by way of state 1.
DETOUR = [[{0: 0.5, 2: 0.5}, {1: 1}], [{2: 1}], [{2: 1}]]
DETOUR_COSTS = {"choices": [1, 3, 0, 7]}


def indices(values):
    return struct.pack(f"<{len(values)}Q", *values)


def numbers(values, bits):
    if bits == 64:
        return struct.pack(f"<{len(values)}d", *values)
    parts = [part for value in values for part in Fraction(value).as_integer_ratio()]
    return b"".join(part.to_bytes(bits // 16, "little", signed=True) for part in parts)


def bitset(states, n):
    return sum(1 << int(state) for state in states).to_bytes((n + 63) // 64 * 8, "little")


def umb_members(model, labels, rewards=None, initial=(0,), bits=64):
    """`model[state]` lists choices, each `{target: probability}`; `rewards` are named "cost"."""
    choices = [choice for state in model for choice in state]
    kind = {"type": "double"} if bits == 64 else {"type": "rational", "size": bits}
    flag = {"applies-to": ["states"], "type": {"type": "bool"}}
    index = {
        "format-version": 1,
        "format-revision": 0,
        "transition-system": {
            "time": "discrete",
            "#players": 1,
            "#states": len(model),
            "#initial-states": len(initial),
            "#choices": len(choices),
            "#choice-actions": 0,
            "#branches": sum(map(len, choices)),
            "#branch-actions": 0,
            "#observations": 0,
            "branch-probability-type": kind,
        },
        "annotations": {"aps": {f"l{i}": {"alias": name, **flag} for i, name in enumerate(labels)}},
    }
    members = {
        "index.json": index,
        "state-to-choices.bin": indices([0, *itertools.accumulate(map(len, model))]),
        "choice-to-branches.bin": indices([0, *itertools.accumulate(map(len, choices))]),
        "branch-to-target.bin": indices([target for choice in choices for target in choice]),
        "branch-to-probability.bin": numbers([p for c in choices for p in c.values()], bits),
        "state-is-initial.bin": bitset(initial, len(model)),
    }
    for i, states in enumerate(labels.values()):
        members[f"annotations/aps/l{i}/states/values.bin"] = bitset(states, len(model))
    for entity, values in (rewards or {}).items():
        index["annotations"]["rewards"] = {"cost": {"applies-to": list(rewards), "type": kind}}
        members[f"annotations/rewards/cost/{entity}/values.bin"] = numbers(values, bits)
    return members


def write_tar(path, members, compression=""):
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, content in members.items():
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path
