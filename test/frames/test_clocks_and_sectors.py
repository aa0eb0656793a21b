import re

import numpy as np
import pytest

from pcsimp_ros.errors import SettingError
from pcsimp_ros.settings import Settings
from support import messages, robots
from support.frames import read, through
from support.rig import Rig

ANGLES = np.arange(-175, 180, 10)


@pytest.mark.parametrize(
    ("sectors", "dropped"),
    [
        ((-10, 10), [-5, 5]),
        ((170, -170), [-175, 175]),
        ((170, 190), [-175, 175]),
        ((0, 10, 90, 110), [5, 95, 105]),
    ],
)
def test_crop_angles_drops_sectors(sectors, dropped):
    turns = np.radians(ANGLES)
    ring = read(messages.cloud(np.stack([np.cos(turns), np.sin(turns), 0 * turns], axis=1)))
    x, y, _ = through(ring, crop_angles=sectors).reduced.cloud.xyz.T
    assert sorted(set(ANGLES) - set(np.rint(np.degrees(np.arctan2(y, x))))) == dropped


@pytest.mark.parametrize("sectors", [(10,), (10, 10), (0, 500)])
def test_sectors_that_say_nothing_are_refused(sectors):
    with pytest.raises(SettingError, match="crop_angles"):
        Settings(crop_angles=sectors)


def test_the_message_about_clocks_gives_the_time_offset_to_use():
    frames = [robots.cloud(t, robots.view(t), stamped=t - 5000) for t in robots.ticks(0, 3)]
    entries = robots.mount(), robots.odometry(), frames
    (offset,) = re.findall(r"add about ([\d.]+) to time_offset", Rig().play(*entries).drops[5])
    assert float(offset) == pytest.approx(5000, abs=0.03)
    robots.assert_true(Rig(time_offset=5000).play(*entries).map.xyz)


def test_a_reduced_frame_carries_the_corrected_stamp():
    found = through(read(messages.cloud([[1, 2, 3]], stamp=10**9)), time_offset=2.5)
    assert found.reduced.cloud.header.stamp == 35 * 10**8
