"""What RViz is given: the map as it can draw it, and the two frames that it looks by."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from pcsimp_ros.io.messages import read_message
from pcsimp_ros.poses.buffer import TF
from pcsimp_ros.ros.launcher import node_process
from support import messages, require

require("rclpy", "tf2_msgs")

from pcsimp_ros.ros import qos  # noqa: E402
from pcsimp_ros.ros.messages import message_class  # noqa: E402

CONFIG = Path(__file__).parents[2] / "config"
UTM = 456_700, 5_430_800, 115
WALL = [(5, y / 10, z / 10) for y in range(-20, 21) for z in range(21)]


def helper(graph, entry, **remaps):
    graph.enter_context(node_process({}, graph.remaps | remaps, subprocess.DEVNULL, entry))


def links_in(inbox):
    """Returns each frame's parent and position, by the last part of its name."""
    found = {}
    for link in (link for message in inbox for link in message.transforms):
        shift = link.transform.translation
        name = link.child_frame_id.rpartition("/")[2]
        found[name] = link.header.frame_id, (shift.x, shift.y, shift.z)
    return found


def test_a_stray_point_does_not_stretch_the_heights_that_colour_the_map(graph):
    graph.start(mode="map", map_frame="lidar", map_period=0.1)
    local = graph.listen("pcsimp/map/local", latched=True)
    graph.sender()(messages.cloud([*WALL, (5, 0, 90), (5, 0, -40)]))
    graph.until(lambda: local)
    cloud = read_message(local[-1], 10**6)
    assert (cloud.xyz[:, 2].min(), cloud.xyz[:, 2].max()) == (-40, 90)
    assert cloud.records["height"] == pytest.approx(np.clip(cloud.xyz[:, 2], 0, 2))
    assert graph.probe.count_publishers(f"{graph.namespace}/tf_static") == 0


@pytest.mark.parametrize("source", ["pcsimp", "pcsimp_receiver"])
def test_a_utm_map_keeps_its_precision_and_tf_places_its_local_copy(graph, source):
    require("point_cloud_interfaces")
    graph.start(mode="map", map_frame="utm", map_period=0.1)
    helper(graph, "receive")
    whole = graph.listen(f"{source}/map", latched=True)
    local = graph.listen(f"{source}/map/local", latched=True)
    graph.sender("tf_static", TF, latched=True)(messages.transform("utm", "lidar", 0, UTM))
    static = graph.listen("tf_static", TF, latched=True)
    graph.sender()(messages.cloud(WALL))
    graph.until(lambda: all(inbox and inbox[-1].width == len(WALL) for inbox in (whole, local)))
    frame = local[-1].header.frame_id.rpartition("/")[2]
    graph.until(lambda: frame in links_in(static))
    parent, origin = links_in(static)[frame]
    exact, shifted = (read_message(inbox[-1], 10**6).xyz for inbox in (whole, local))
    assert (parent, shifted.dtype) == ("utm", np.float32)
    for xyz in exact, shifted + np.array(origin):
        assert np.sort(xyz, axis=0) == pytest.approx(np.sort(np.add(WALL, UTM), axis=0), abs=0.01)


@pytest.mark.parametrize(
    ("parent", "position", "map_frame", "world", "focus"),
    [
        (None, None, None, ("laser", (0, 0, 0)), ("laser", (0, 0, 0))),
        ("odom", (3, 4, 0), None, ("odom", (0, 0, 0)), ("laser", (0, 0, 0))),
        ("odom", (3, 4, 0), "odom", ("odom", (0, 0, 0)), ("laser", (0, 0, 0))),
        ("utm", UTM, None, ("utm", UTM), ("laser", (0, 0, 0))),
        (None, None, "site", ("site", (0, 0, 0)), ("site", (5, 0, 1))),
    ],
)
def test_the_viewpoint_finds_the_world_and_the_robot(
    graph, parent, position, map_frame, world, focus
):
    helper(graph, "viewpoint")
    send_tf, send_map = graph.sender("tf", TF), graph.sender("map", latched=True)
    send = graph.sender()
    static = []
    profile = qos.profile(10, latched=True)
    graph.probe.create_subscription(message_class(TF), "tf_static", static.append, profile)
    if map_frame:
        send_map(messages.cloud(WALL, frame_id=map_frame))

    def is_found():
        if parent:
            send_tf(messages.transform(parent, "laser", messages.STAMP, position))
        send(messages.cloud(WALL, frame_id="laser"))
        graph.stay_away(0.05)
        return links_in(static) == {"pcsimp_world": world, "pcsimp_focus": focus}

    graph.until(is_found)


def test_the_viewpoint_lies_amid_a_map_that_has_no_robot(graph):
    helper(graph, "viewpoint")
    graph.sender("map", latched=True)(messages.cloud(WALL, frame_id="campus"))
    static = graph.listen("tf_static", TF, latched=True)
    graph.until(lambda: static)
    assert links_in(static)["pcsimp_focus"] == ("campus", (5, 0, 1))


def test_the_file_for_cyclone_sets_its_buffer_and_nothing_of_the_network():
    elements = ElementTree.parse(CONFIG / "cyclonedds_large_clouds.xml").iter()
    names = [element.tag.rpartition("}")[2] for element in elements]
    assert names == ["CycloneDDS", "Domain", "Internal", "SocketReceiveBufferSize"]
