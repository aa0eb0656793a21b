"""The node builds, resumes and serves a site."""

from support.graph import Graph  # noqa: F401, isort: skip
import numpy as np
import pytest
from std_srvs.srv import Trigger

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.io import files
from pcsimp_ros.io.messages import read_message
from pcsimp_ros.poses.buffer import TF
from support import bags, messages, sites

TIMES = range(0, 120, 4)


def test_the_node_extends_a_site_and_publishes_within_its_budget(graph):
    path = graph.folder / "a.site"
    sites.make(path, TIMES[:15])
    graph.start(mode="map", map_file=str(path), resume=True, map_points=5000, keep_moving=True)
    maps = graph.listen("pcsimp/map", latched=True)
    graph.play(sites.drive(TIMES[15:]), 2)
    graph.diagnosis(lambda status: status["map frames"] == "15")
    assert graph.call("save_map", Trigger).success
    assert sites.widest_gap(files.read(path).xyz, sites.stack(TIMES)) <= sites.GAP
    assert {message.width for message in maps} == {5000}


@pytest.mark.parametrize("name", ["a.site", "a.pcd"])
def test_a_saved_map_is_served_unchanged_and_a_site_follows_the_robot(graph, name):
    path = graph.folder / "maps" / name
    files.write(path, PointCloud.from_xyz(sites.stack(TIMES), header=Header(0, "map")))
    before = bags.files_in(path.parent)
    graph.start(mode="serve", map_file=str(path), map_points=5000, map_period=0.1)
    maps = graph.listen("pcsimp/map", latched=True)
    grids = graph.listen("pcsimp/grid", "nav_msgs/OccupancyGrid", latched=True)
    graph.until(lambda: maps and grids)
    assert (maps[0].width, maps[0].header.frame_id, 0 in grids[0].data) == (5000, "map", True)
    assert (grids[0].info.width * grids[0].info.resolution < 125) == (name == "a.site")
    assert graph.diagnosis(lambda _: True)["message"] == "OK"

    if name == "a.site":
        send = graph.sender("tf", TF)
        for second, x in enumerate([20, 450], start=1):
            send(messages.transform("map", "base_link", second * 10**9, (x, 0, 0)))
            graph.until(lambda x=x: abs(np.median(read_message(maps[-1], 5000).xyz[:, 0]) - x) < 20)
    graph.process.terminate()
    assert graph.process.wait(20) == 0
    assert bags.files_in(path.parent) == before
