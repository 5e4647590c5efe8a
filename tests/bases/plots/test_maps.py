import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from eigenrl import FourierBasis, LaplacianBasis, RadialBasis, TabularMDP, Transitions, collect
from eigenrl.bases import TableBasis

CLOUD = np.random.default_rng(0).uniform(-1, 1, (600, 3))


def panels(figure):
    return [axes for axes in figure.axes if axes.get_title()]


def labels(figure):
    (pair,) = {(axes.get_xlabel(), axes.get_ylabel()) for axes in panels(figure)}
    return pair


@pytest.mark.parametrize("kind", [LaplacianBasis, RadialBasis, FourierBasis])
@pytest.mark.parametrize("env", ["FrozenLake-v1", "Blackjack-v1", "CartPole-v1"])
def test_every_panel_has_labels_and_a_colour_bar(kind, env, tmp_path):
    kind(3).fit(collect(env, 200)).save(tmp_path / "basis")
    figure = kind.load(tmp_path / "basis").plot(features=[1, 2])
    assert len(figure.axes) == 2 * len(panels(figure)) == 4
    assert all(labels(figure))


def test_a_cosine_and_its_sine_are_drawn_as_an_angle():
    basis = LaplacianBasis(3).fit(collect("Pendulum-v1", 600))
    assert labels(basis.plot()) == ("angle of (observation[0],\nobservation[1])", "observation[2]")
    assert labels(basis.plot((2, 0), features=[1])) == ("observation[2]", "observation[0]")
    assert labels(basis.plot(1, features=[1])) == ("observation[1]", "value")


def test_the_default_columns_are_those_that_the_features_vary_with():
    basis = FourierBasis(3, low=[-1, 0, -1], high=[1, 0, 1]).fit(CLOUD)
    assert labels(basis.plot(observations=CLOUD)) == ("observation[0]", "observation[2]")


def test_a_grid_world_is_drawn_on_its_map():
    env = gym.make("eigenrl/Maze-v0", layout="..#\n#..")
    figure = TableBasis([[1.0], [2.0], [3.0], [4.0]]).plot(env=env)
    picture = panels(figure)[0].images[0].get_array().filled(0)
    assert (picture.tolist(), labels(figure)) == ([[1, 2, 0], [0, 3, 4]], ("column", "row"))


def test_whole_numbers_get_the_mean_of_each_cell():
    table = TableBasis(np.arange(8.0)[:, None]).for_space(spaces.MultiDiscrete([2, 2, 2]))
    picture = panels(table.plot((0, 1)))[0].collections[0].get_array()
    assert picture.tolist() == [[0.5, 4.5], [2.5, 6.5]]


def test_numbered_states_are_placed_by_their_graph():
    env = gym.make("eigenrl/Maze-v0", layout="." * 9)
    figure = LaplacianBasis(2).fit(TabularMDP.from_env(env)).plot(features=[1])
    x = panels(figure)[0].collections[0].get_offsets()[:, 0]
    assert abs(np.corrcoef(x, np.arange(9))[0, 1]) > 0.9999


def test_keys_are_drawn_as_text():
    space = spaces.Dict({"$a^^$": spaces.Discrete(2), "b": spaces.Discrete(2)})
    states, zeros = [{"$a^^$": 0, "b": 1}, {"$a^^$": 1, "b": 0}], [0, 0]
    data = Transitions(states, zeros, zeros, states[::-1], zeros, zeros, space)
    figure = LaplacianBasis(1).fit(data).plot((0, 1), features=[0])
    figure.draw_without_rendering()
    assert labels(figure) == (r"observation['\$a^^\$']", "observation['b']")


def test_what_cannot_be_drawn_is_named(monkeypatch):
    basis = RadialBasis(2).fit(CLOUD)
    for columns in (0, 3), (0, 0), (0, 1, 2), ():
        with pytest.raises(ValueError, match="from 0 to 2"):
            basis.plot(columns)
    with pytest.raises(ValueError, match="some of 0 to 1"):
        basis.plot(features=[2])
    with pytest.raises(ValueError, match="not fitted"):
        LaplacianBasis().plot()
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(ModuleNotFoundError, match="'plot' extra"):
        basis.plot()
