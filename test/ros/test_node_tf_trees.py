"""The same robots as in mapping/test_tf_trees.py, through the node."""

from support.graph import Graph  # noqa: F401, isort: skip
import pytest
from std_srvs.srv import Trigger

from pcsimp_ros.io import files
from support import robots

SPEED_UP = 2


@pytest.mark.parametrize("name", robots.ROBOTS)
def test_the_live_map_is_true(graph, name):
    _, frame, without_pose = robots.ROBOTS[name]
    entries = robots.recording(name)
    graph.start(mode="map")
    graph.play(entries, SPEED_UP)
    frames = sum(entry[0] == "/points" for entry in entries)
    graph.diagnosis(
        lambda s: (
            (s["map frames"], s["dropped: no pose"])
            == (str(frames - without_pose), str(without_pose))
        )
    )
    assert graph.call("save_map", Trigger).success
    saved = files.read(graph.folder / "map.pcd")
    assert saved.header.frame_id == frame
    robots.assert_true(saved.xyz)
