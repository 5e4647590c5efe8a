import numpy as np

from eigenrl.bases.plots.grids import grid_layout
from eigenrl.envs import Maze
from eigenrl.experiments.plots import blocks


def test_merged_cells_share_a_colour_and_lone_ones_are_white(monkeypatch):
    figures = []
    monkeypatch.setattr(blocks, "save_figure", lambda figure, path: figures.append(figure))
    grid = grid_layout(Maze("..G.."))
    blocks.draw_blocks(grid, np.array([0, 1, 2, 1, 0]), np.array([0.9, 1, 0, 1, 0.9]), "unused")
    left, right = figures[0].axes[:2]
    (colours,) = left.images[0].to_rgba(left.images[0].get_array()).tolist()
    assert colours[0] == colours[4] != colours[1] == colours[3]
    assert colours[2] == [1, 1, 1, 1]
    assert left.get_title() == "5 states in 3 blocks"
    assert [text.get_text() for text in left.texts] == list("01210")
    assert right.images[0].get_array().tolist() == [[0.9, 1, 0, 1, 0.9]]
