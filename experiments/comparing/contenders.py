"""The agents of a comparison, from the names, rules and contenders that a user gives."""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from gymnasium import Space, spaces

from ...core.extras import require
from .curves import Contender, Fixed, Stepwise

AGENTS = ("RPI", "PPO", "DQN", "SAC", "A2C")
_ONLY_FOR = {"DQN": spaces.Discrete, "SAC": spaces.Box}


def choose_contenders(
    agents: Iterable[Any] | Mapping[str, Any] | None, action_space: Space[Any]
) -> dict[str, Contender]:
    """Return `agents` by label; for None, each built-in one that takes `action_space`."""
    if agents is None:
        agents = [name for name in AGENTS if isinstance(action_space, _ONLY_FOR.get(name, Space))]
    if not isinstance(agents, Mapping):
        alone = isinstance(agents, str) or not isinstance(agents, Iterable)
        agents = _labelled([agents] if alone else agents)
    if not agents:
        raise ValueError("agents is empty")
    return {str(label): _contender(agent, action_space) for label, agent in agents.items()}


def _labelled(agents: Iterable[Any]) -> dict[str, Any]:
    labelled: dict[str, Any] = {}
    for given in agents:
        agent = given.upper() if isinstance(given, str) else given
        label = (
            agent if isinstance(agent, str) else getattr(agent, "__name__", type(agent).__name__)
        )
        if labelled.setdefault(label, agent) != agent:
            raise ValueError(f"two agents would be called {label!r}; pass a mapping from labels")
    return labelled


def _contender(agent: Any, action_space: Space[Any]) -> Contender:
    if isinstance(agent, str):
        return _built_in(agent.upper(), action_space)
    if isinstance(agent, type) or not (callable(agent) or hasattr(agent, "predict")):
        raise TypeError(
            f"{agent!r} is no agent; pass a name, a function of one observation, a trained model, "
            'Peer("PPO", settings) or Stepwise(agent_class, settings)'
        )
    return Fixed(agent) if hasattr(agent, "predict") or not _is_contender(agent) else agent


def _is_contender(function: Any) -> bool:
    """Tell whether `function` needs a contender's four arguments, where a rule needs one."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # A built-in, such as `int`, may have no signature.
        return False
    return sum(each.default is each.empty for each in parameters) == 4


def _built_in(name: str, action_space: Space[Any]) -> Contender:
    if name not in AGENTS:
        raise ValueError(f"unknown agent {name!r}; choose from {', '.join(AGENTS)}")
    if not isinstance(action_space, kind := _ONLY_FOR.get(name, Space)):
        raise ValueError(
            f"{name} needs {kind.__name__} actions, not {action_space}; leave it out, or leave "
            "the choice of agents to compare"
        )
    if name == "RPI":
        from ...agents import RPI

        return Stepwise(RPI)
    require("stable_baselines3", "sb3")
    from .peers import Peer

    return Peer(name)
