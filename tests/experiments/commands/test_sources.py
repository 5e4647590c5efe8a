import json
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from umb_files import DETOUR, DETOUR_COSTS, umb_members, write_tar

from eigenrl import TabularMDP, solve
from eigenrl.core.archive import save_archive
from eigenrl.experiments.cli import main, parse
from eigenrl.experiments.commands.sources import env_recipe

MODULE = """
import gymnasium as gym
from gymnasium.envs.toy_text import FrozenLakeEnv

class Lake(FrozenLakeEnv):
    def __init__(self, heater="auto", size=1.5, extra=None, **options):
        super().__init__(desc=["SFG"], **options)

class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward

def dry_lake():
    return Lake(is_slippery=False)

gym.register("OwnLake-v0", Lake, max_episode_steps=20)
"""


@pytest.fixture(autouse=True)
def beside_the_users_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    Path("own_work.py").write_text(MODULE)
    yield
    sys.modules.pop("own_work", None)
    gym.registry.pop("OwnLake-v0", None)


def result_of(capsys, line, *more):
    assert main([*line.split(), *more, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def error_of(capsys, line):
    assert main(line.split()) == 2
    (message,) = capsys.readouterr().err.splitlines()
    return message


@pytest.mark.parametrize(
    "name",
    [
        "own_work:OwnLake-v0 --set is_slippery=no",
        "own_work:Lake --set is_slippery=OFF",
        "own_work.py:dry_lake",
    ],
)
def test_an_id_a_class_or_a_function_in_the_current_folder(name, capsys):
    assert result_of(capsys, f"minimize {name} --gamma 0.5")["start_value"] == pytest.approx(0.5)


def test_wrappers_apply_in_order_with_their_arguments(capsys):
    line = "train own_work:dry_lake --steps 200 --episodes 2 --wrapper own_work:Doubled --wrapper"
    assert result_of(capsys, line, "ClipReward(0, max_reward=1.5)")["return"] == 1.5


def test_compare_runs_own_work(capsys):
    line = "compare own_work:dry_lake --wrapper own_work.Doubled --agents rpi --threshold 2"
    result = result_of(capsys, f"{line} --steps 100 --seeds 2 --checkpoints 1 --jobs 1")
    assert result["agents"][0]["steps_to_threshold"] == 100


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("is_slippery=yes", True),
        ("is_slippery=0", False),
        ("heater=off", "off"),
        ("heater=12", "12"),
        ("heater=None", None),
        ("size=-inf", -np.inf),
        ("size='big'", "big"),
        ("extra=8x8", "8x8"),
        ("extra=false", False),
        ("extra=[1,2]", [1, 2]),
        ("layout=wide", "wide"),
    ],
)
def test_a_keyword_is_read_as_its_parameter_expects(setting, value):
    (found,) = env_recipe(parse(["train", "own_work:Lake", "--set", setting])).keywords.values()
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("FrozenLake-v1 --set is_slippery=nope", "true or false"),
        ("own_work:Lake --set extra=no", "true, false or none"),
        ("own_work:Lake --set size=0,8", "a number"),
        ("own_work", "own_work:MyEnv"),
        ("own_work.py", "Python source"),
        ("own_work:Pond", "Pond"),
        ("absent:Lake", "No module named 'absent'"),
        ("broken:Lake", "broken.py, line 1"),
        ("Taxi-v4 --wrapper Absent", "has no Absent"),
        ("Taxi-v4 --wrapper TimeLimit(n)", "literals"),
        ("Taxi-v4 --goal done", "only to a UMB file"),
        ("log.csv", "a table of data"),
        ("agent.npz", "holds a saved agent"),
        ("model.nm", "export it as a UMB file"),
        ("missing.umb", "no file missing.umb"),
        ("folder", "is a folder"),
    ],
)
@pytest.mark.parametrize("command", ["train", "minimize"])
def test_what_is_not_an_environment_is_named(command, arguments, cause, capsys):
    Path("log.csv").write_text("state,action\n0,1\n")
    Path("model.nm").write_text("mdp\nmodule m endmodule\n")
    Path("broken.py").write_text("def (")
    Path("folder").mkdir()
    save_archive("agent.npz", "agent", {})
    assert cause in error_of(capsys, f"{command} {arguments}")


def test_a_saved_model_goes_wherever_an_environment_does(capsys):
    TabularMDP.from_env("FrozenLake-v1").save("lake")
    trained = result_of(capsys, "train lake --steps 50 --set max_episode_steps=100")
    assert trained["optimal_return"] == pytest.approx(0.744190, abs=1e-6)
    assert result_of(capsys, "basis lake --steps 3000 --features 4")["vertices"] == 11
    write_tar("detour", umb_members(DETOUR, {"finished": [2]}, DETOUR_COSTS), "gz")
    assert result_of(capsys, "train detour --reward cost --steps 50")["optimal_return"] == 3


@pytest.mark.parametrize(("objective", "value"), [("max", 3), ("min", 2)])
def test_the_value_of_a_umb_file_is_its_quotients(objective, value, capsys):
    write_tar("model.umb", umb_members(DETOUR, {"done": [2]}, DETOUR_COSTS))
    line = f"minimize model.umb --goal done --reward cost --objective {objective}"
    result = result_of(capsys, line)
    assert result["value"] == pytest.approx(value)
    assert result["query"] == f'R{{"cost"}}{objective}=? [F "done"]'
    quotient = TabularMDP.from_umb("results/minimize/quotient.umb", "done", "cost", objective)
    assert abs(quotient.start @ solve(quotient, 1).values) == pytest.approx(value)
    assert main(line.split()) == 0
    assert ["value", str(value)] in [row.split() for row in capsys.readouterr().out.splitlines()]


def test_an_error_in_the_users_module_gives_its_line(capsys):
    Path("own_work.py").write_text("def make():\n    return None + 1\n")
    message = error_of(capsys, "basis own_work:make")
    assert "unsupported operand" in message
    assert "line 2 of" in message
