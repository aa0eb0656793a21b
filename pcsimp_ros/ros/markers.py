"""The cluster tree as the values of a MarkerArray, for the node and for bags alike."""

from typing import Any, NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.core.api import Result
from pcsimp_ros.core.contours import PLANES, polygons
from pcsimp_ros.core.tree import ADJACENT, INTERSECTING, ISOLATED, ClusterTree
from pcsimp_ros.ros.colours import Colours, hue
from pcsimp_ros.settings import Settings

MARKERS = "visualization_msgs/msg/MarkerArray"
MOST_VERTICES = 20_000
"""A longer list stalls RViz."""
MOST_LABELS = 200
MOST_SENSORS = 64

# These are constants of visualization_msgs/Marker, which a machine without ROS lacks.
_LINE_LIST, _CUBE_LIST, _SPHERE_LIST, _TEXT = 5, 6, 7, 9
_ADD, _DELETE = 0, 2

# Sizes follow the clusters' own, so that a statuette and a street are equally readable.
LINES_ACROSS_A_CLUSTER = 40
DEFAULT_LINE = 0.01
# The sizes below are multiples of that line width.
CONTOUR_WIDTH = 0.6
CENTRE_SIZE = 5
ROOT_SIZE = 10
ISOLATED_SIZE = 7
LABEL_SIZE = 7
LABEL_LIFT = 1.5
"""A label floats this many times its own height above the centre."""

Colour = tuple[float, float, float, float]
_WHITE: Colour = (1.0, 1.0, 1.0, 1.0)
_GOLD: Colour = (1.0, 0.82, 0.0, 1.0)
_RED: Colour = (1.0, 0.15, 0.15, 1.0)
_ORANGE: Colour = (1.0, 0.55, 0.0, 1.0)
_GREY: Colour = (0.6, 0.6, 0.6, 0.7)


class _ContourStyle(NamedTuple):
    namespace: str
    planes: list[int]
    opacity: float


class _EdgeStyle(NamedTuple):
    namespace: str
    colour: Colour
    dashes: int
    width: float


_LEVEL = _ContourStyle("contours", [0], 0.9)
_UPRIGHT = _ContourStyle("contours_upright", [1, 2], 0.35)
_NO_UPRIGHT = {"ns": _UPRIGHT.namespace, "id": 0, "action": _DELETE}
_EDGES = {
    INTERSECTING: _EdgeStyle("edges_intersecting", _WHITE, dashes=1, width=1.3),
    ADJACENT: _EdgeStyle("edges_adjacent", _ORANGE, dashes=4, width=1.3),
    ISOLATED: _EdgeStyle("edges_separate", _GREY, dashes=12, width=0.65),
}


class TreeMarkers:
    """Draws one tree after another. Each array names the same markers, and deletes empty ones."""

    def __init__(self) -> None:
        self._colours: dict[str, Colours] = {}
        self._trees: dict[str, ClusterTree] = {}
        self._most_labels = 0

    def of_frame(self, result: Result, header: Header, settings: Settings) -> dict[str, Any]:
        """Draws a tree that follows the last frame's, unless the points name their own clusters."""
        earlier = None if settings.cluster_fields else self._trees.get(header.frame_id)
        tree = result.tree_after(earlier)
        values = self.values(tree, header, settings)
        self._trees[header.frame_id] = tree
        return values

    def values(self, tree: ClusterTree, header: Header, settings: Settings) -> dict[str, Any]:
        """Returns the fields of the MarkerArray that shows this tree."""
        if len(self._colours) > MOST_SENSORS:
            self._colours.clear()
            self._trees.clear()
        centres = tree.centers
        numbers = self._colours.setdefault(header.frame_id, Colours()).match(centres)
        colours = np.array([(*hue(number), 1.0) for number in numbers.tolist()]).reshape(-1, 4)
        line = _line_width(tree)
        root = centres[[] if tree.root is None else [tree.root]]
        markers = [
            _contours(tree, _LEVEL, colours, line),
            _contours(tree, _UPRIGHT, colours, line) if settings.upright_contours else _NO_UPRIGHT,
            *_edges(tree, line),
            _marker("centres", _SPHERE_LIST, CENTRE_SIZE * line, centres, tints=colours),
            _marker("root", _SPHERE_LIST, ROOT_SIZE * line, root, _GOLD),
            _marker("isolated", _CUBE_LIST, ISOLATED_SIZE * line, centres[tree.isolated], _RED),
            *self._labels(
                centres[: MOST_LABELS if settings.cluster_labels else 0], LABEL_SIZE * line
            ),
        ]
        return {"markers": [{"header": header.values(), **marker} for marker in markers]}

    def _labels(self, centres: Floats, height: float) -> list[dict[str, Any]]:
        labels = []
        for cluster, (x, y, z) in enumerate(centres.tolist()):
            marker = _marker("labels", _TEXT, height, np.zeros((0, 3)))
            marker["pose"]["position"] = {"x": x, "y": y, "z": z + LABEL_LIFT * height}
            labels.append(marker | {"id": cluster, "action": _ADD, "text": str(cluster)})
        self._most_labels = max(self._most_labels, len(labels))
        stale = range(len(labels), self._most_labels)
        return labels + [{"ns": "labels", "id": cluster, "action": _DELETE} for cluster in stale]


def _line_width(tree: ClusterTree) -> float:
    if not len(tree):
        return DEFAULT_LINE
    widths = (tree.hi - tree.lo).max(axis=(1, 2))
    return float(np.median(widths)) / LINES_ACROSS_A_CLUSTER or DEFAULT_LINE


def _contours(
    tree: ClusterTree, style: _ContourStyle, colours: Floats, line: float
) -> dict[str, Any]:
    """Draws each cluster's contour polygons, in planes through its centre."""
    outlines = []
    for plane in style.planes:
        corners = np.zeros((len(tree), 2 * tree.lo.shape[2], 3))
        corners[..., PLANES[plane]] = polygons(tree.lo[:, plane], tree.hi[:, plane])
        # A line list wants both ends of each side.
        outlines.append(np.roll(np.repeat(corners, 2, axis=1), -1, axis=1))
    ends = np.concatenate(outlines, axis=1) + tree.centers[:, None]
    tints = np.repeat(colours * (1, 1, 1, style.opacity), ends.shape[1], axis=0)
    return _marker(style.namespace, _LINE_LIST, CONTOUR_WIDTH * line, ends, tints=tints)


def _edges(tree: ClusterTree, line: float) -> list[dict[str, Any]]:
    """Draws the tree's edges, in one marker for each kind of relation."""
    edges = tree.edges()
    markers = []
    for kind, style in _EDGES.items():
        pairs = [(parent, child) for parent, child, relation in edges if relation.kind == kind]
        parents, children = np.array(pairs, int).reshape(-1, 2).T
        start, end = tree.centers[parents, None], tree.centers[children, None]
        ends = start + (end - start) * np.linspace(0, 1, 2 * style.dashes)[:, None]
        markers.append(_marker(style.namespace, _LINE_LIST, style.width * line, ends, style.colour))
    return markers


def _marker(
    namespace: str,
    kind: int,
    size: float,
    points: Floats,
    colour: Colour = _WHITE,
    tints: Floats | None = None,
) -> dict[str, Any]:
    points = points.reshape(-1, 3)[:MOST_VERTICES]
    scaled_axes = {_LINE_LIST: "x", _TEXT: "z"}.get(kind, "xyz")
    return {
        "ns": namespace,
        "id": 0,
        "type": kind,
        "action": _ADD if len(points) else _DELETE,
        # Without this, RViz hides a marker whose stamp tf has not reached when it arrives.
        "frame_locked": True,
        "pose": {"orientation": {"w": 1.0}},
        "scale": dict.fromkeys(scaled_axes, size),
        "color": dict(zip("rgba", colour, strict=True)),
        "points": _entries("xyz", points),
        "colors": [] if tints is None else _entries("rgba", tints[:MOST_VERTICES]),
    }


def _entries(fields: str, rows: Floats) -> list[dict[str, float]]:
    """Returns each row's values by field. Equal rows that follow each other share one entry."""
    is_new = np.ones(len(rows), bool)
    is_new[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    entries = [dict(zip(fields, row, strict=True)) for row in rows[is_new].tolist()]
    return [entries[number] for number in (is_new.cumsum() - 1).tolist()]
