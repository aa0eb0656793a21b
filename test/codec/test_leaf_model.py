"""The model that foresees leaves, and the tool that fits it."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.codec import leaf_models, surfaces
from pcsimp_ros.codec.container import VERSION
from pcsimp_ros.codec.samples import sample
from pcsimp_ros.codec.search_rules import USUAL_PRICE
from pcsimp_ros.settings import Settings
from support.maps import room

TOOL = Path(__file__).parents[2] / "tools" / "fit_leaf_model.py"


def size_with(model, xyz):
    compiled = model.compiled()
    (region,) = surfaces.regions(sample(xyz, 0.3, Settings()))
    found = region.search(USUAL_PRICE, compiled)
    return len(kernels.encode_leaves(found.rows, found.level, compiled))


def test_the_network_saves_bytes_on_a_place_that_it_was_not_fitted_to():
    xyz, model = room(0)[0], leaf_models.stored(VERSION)
    with_first_priors = leaf_models.stored(1)._replace(
        height_steps=model.height_steps, slope_steps=model.slope_steps
    )
    assert size_with(model, xyz) < 0.9 * size_with(with_first_priors, xyz)


def test_fitting_to_one_room_saves_bytes_in_another(tmp_path):
    np.save(tmp_path / "room.npy", room(1)[0])
    command = [sys.executable, TOOL, "room.npy", "-o", "fitted.npz", "--rounds", "1"]
    subprocess.run(command, cwd=tmp_path, check=True)
    model = leaf_models.stored(VERSION)
    fitted = model._replace(**np.load(tmp_path / "fitted.npz"))
    assert size_with(fitted, room(2)[0]) < size_with(model, room(2)[0])
