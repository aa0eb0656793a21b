import numpy as np

from pcsimp_ros import simplify
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.ros.colours import Colours
from pcsimp_ros.ros.markers import MOST_VERTICES, TreeMarkers
from pcsimp_ros.settings import Settings
from support import require
from support.clouds import room, street

HEADER = Header(5, "lidar")


def tree_of(xyz, **settings):
    return simplify(xyz, **settings).tree


def test_nothing_goes_stale_as_the_tree_shrinks_to_nothing():
    markers, shown = TreeMarkers(), {}
    for tree in tree_of(street()), tree_of(room(), clusters=2), tree_of(np.zeros((0, 3))):
        array = markers.values(tree, HEADER, Settings(cluster_labels=True))["markers"]
        named = {(marker["ns"], marker["id"]): marker for marker in array}
        assert len(named) == len(array)
        assert shown.keys() <= named.keys()
        assert all(marker["header"] == HEADER.values() for marker in array)
        assert all(marker["frame_locked"] for marker in array if marker["action"] == 0)
        shown = {key: marker for key, marker in named.items() if marker["action"] == 0}
        assert sum(ns == "labels" for ns, _ in shown) == len(tree)
    assert shown == {}


def test_edges_join_the_centres_of_related_clusters():
    tree = tree_of(street())
    markers = {
        m["ns"]: m
        for m in TreeMarkers().values(tree, HEADER, Settings(upright_contours=True))["markers"]
    }
    ends = [[p["x"], p["y"], p["z"]] for p in markers["edges_intersecting"]["points"]]
    pairs = [[a, b] for a, b, relation in tree.edges() if relation.kind == "intersecting"]
    assert np.allclose(ends, tree.centers[np.ravel(pairs)])
    assert markers["edges_adjacent"]["color"] != markers["edges_intersecting"]["color"]
    assert list(markers["root"]["points"][0].values()) == tree.centers[tree.root].tolist()


def test_a_huge_tree_is_a_few_capped_lists_that_serialize():
    require("rclpy")
    from rclpy.serialization import serialize_message
    from visualization_msgs.msg import MarkerArray

    from pcsimp_ros.ros.messages import fill

    tree = tree_of(street(), points=50_000, clusters=1000)
    array = fill(MarkerArray(), TreeMarkers().values(tree, HEADER, Settings(upright_contours=True)))
    assert len(array.markers) == 8
    assert max(len(marker.points) for marker in array.markers) == MOST_VERTICES
    assert len(serialize_message(array)) < 3e6


def test_a_cluster_keeps_its_colour_when_it_moves_and_is_renumbered():
    rng, colours = np.random.default_rng(0), Colours()
    centres = rng.uniform(0, 100, (30, 3))
    before, order = colours.match(centres), rng.permutation(30)[:25]
    after = colours.match(np.vstack([centres[order] + 0.2, rng.uniform(200, 300, (9, 3))]))
    assert np.array_equal(after[:25], before[order])
    assert len(set(after)) == 34
