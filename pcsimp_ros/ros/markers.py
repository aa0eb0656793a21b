"""The cluster tree as the values of a MarkerArray, for the node and for bags alike."""

import colorsys
from typing import Any

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.core.contours import PLANES, polygons
from pcsimp_ros.core.tree import ADJACENT, INTERSECTING, ISOLATED, ClusterTree
from pcsimp_ros.io.frame import Header

MARKERS = "visualization_msgs/msg/MarkerArray"
MOST_VERTICES = 20_000
MOST_LABELS = 200
MOST_SENSORS = 64
_LINE_LIST, _CUBE_LIST, _SPHERE_LIST, _TEXT = 5, 6, 7, 9
_ADD, _DELETE = 0, 2
_WHITE, _GOLD, _RED = (1.0, 1.0, 1.0, 1.0), (1.0, 0.82, 0.0, 1.0), (1.0, 0.15, 0.15, 1.0)
_EDGES = {
    # namespace, colour, dashes, width
    INTERSECTING: ("edges_intersecting", _WHITE, 1, 1.0),
    ADJACENT: ("edges_adjacent", (1.0, 0.55, 0.0, 1.0), 4, 1.0),
    ISOLATED: ("edges_separate", (0.6, 0.6, 0.6, 0.7), 12, 0.5),
}


def hue(number: int) -> tuple[float, float, float]:
    """Successive numbers get colours far apart."""
    return colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.65, 1.0)


class Colours:
    """Gives a cluster the colour number of the previous frame's cluster in its place."""

    def __init__(self) -> None:
        self._centres: Floats = np.zeros((0, 3))
        self._numbers: Ints = np.zeros(0, int)

    def match(self, centres: Floats) -> Ints:
        numbers = np.full(len(centres), -1)
        distances = np.square(centres[:, None] - self._centres).sum(axis=2)
        while distances.size and distances.min() < np.inf:
            # Pairs that are each other's nearest, of which there is always one.
            nearest = distances.argmin(axis=1)
            new = np.flatnonzero(distances.argmin(axis=0)[nearest] == np.arange(len(centres)))
            new = new[distances[new, nearest[new]] < np.inf]
            numbers[new] = self._numbers[nearest[new]]
            distances[new], distances[:, nearest[new]] = np.inf, np.inf
        fresh = numbers < 0
        numbers[fresh] = np.setdiff1d(np.arange(len(centres)), numbers)[: fresh.sum()]
        if len(centres):
            self._centres, self._numbers = centres, numbers
        return numbers


class TreeMarkers:
    """Every array names the same markers, and deletes those with nothing to show."""

    def __init__(self) -> None:
        self._colours: dict[str, Colours] = {}
        self._most_labels = 0

    def values(self, tree: ClusterTree, header: Header, *, labels: bool) -> dict[str, Any]:
        if len(self._colours) > MOST_SENSORS:
            self._colours.clear()
        numbers = self._colours.setdefault(header.frame_id, Colours()).match(tree.centers)
        colours = np.array([(*hue(n), 1.0) for n in numbers.tolist()]).reshape(-1, 4)
        centres = tree.centers
        # Sizes follow the clusters', so that a statuette and a street are equally readable.
        line = float(np.median((tree.hi - tree.lo).max(axis=(1, 2)))) / 40 if len(tree) else 0
        line = line or 0.01

        markers = []
        for name, planes, alpha in ("contours", [0], 0.9), ("contours_upright", [1, 2], 0.35):
            ends = _outlines(tree, planes)
            tints = np.repeat(colours * (1, 1, 1, alpha), ends.shape[1], axis=0)
            markers.append(_marker(name, _LINE_LIST, 0.6 * line, ends, tints=tints))
        edges = tree.edges()
        for kind, (name, colour, dashes, width) in _EDGES.items():
            pairs = np.array([(a, b) for a, b, r in edges if r.kind == kind], int).reshape(-1, 2)
            start, end = centres[pairs[:, 0], None], centres[pairs[:, 1], None]
            ends = start + (end - start) * np.linspace(0, 1, 2 * dashes)[:, None]
            markers.append(_marker(name, _LINE_LIST, 1.3 * width * line, ends, colour))
        root = centres[[] if tree.root is None else [tree.root]]
        markers += [
            _marker("centres", _SPHERE_LIST, 5 * line, centres, tints=colours),
            _marker("root", _SPHERE_LIST, 10 * line, root, _GOLD),
            _marker("isolated", _CUBE_LIST, 7 * line, centres[tree.isolated], _RED),
        ]
        markers += self._labels(tree if labels else None, 7 * line)
        return {"markers": [{"header": header.values(), **marker} for marker in markers]}

    def _labels(self, tree: ClusterTree | None, height: float) -> list[dict[str, Any]]:
        labels = []
        for c, (x, y, z) in enumerate(tree.centers[:MOST_LABELS].tolist() if tree else []):
            marker = _marker("labels", _TEXT, height, np.zeros((0, 3)))
            marker["pose"]["position"] = {"x": x, "y": y, "z": z + 1.5 * height}
            labels.append(marker | {"id": c, "action": _ADD, "text": str(c)})
        self._most_labels = max(self._most_labels, len(labels))
        stale = range(len(labels), self._most_labels)
        return labels + [{"ns": "labels", "id": c, "action": _DELETE} for c in stale]


def _outlines(tree: ClusterTree, planes: list[int]) -> Floats:
    """(k, n, 3): both ends of each side of the contour polygons, in planes through the centres."""
    outlines = []
    for plane in planes:
        corners = np.zeros((len(tree), 2 * tree.lo.shape[2], 3))
        corners[..., PLANES[plane]] = polygons(tree.lo[:, plane], tree.hi[:, plane])
        outlines.append(np.roll(np.repeat(corners, 2, axis=1), -1, axis=1))
    ends: Floats = np.concatenate(outlines, axis=1) + tree.centers[:, None]
    return ends


def _marker(
    name: str,
    kind: int,
    size: float,
    points: Floats,
    colour: tuple[float, ...] = _WHITE,
    tints: Floats | None = None,
) -> dict[str, Any]:
    points = points.reshape(-1, 3)[:MOST_VERTICES]
    scale = {_LINE_LIST: "x", _TEXT: "z"}.get(kind, "xyz")
    return {
        "ns": name,
        "id": 0,
        "type": kind,
        "action": _ADD if len(points) else _DELETE,
        # Without this, RViz hides a marker whose stamp tf has not reached when it arrives.
        "frame_locked": True,
        "pose": {"orientation": {"w": 1.0}},
        "scale": dict.fromkeys(scale, size),
        "color": dict(zip("rgba", colour, strict=True)),
        "points": [{"x": x, "y": y, "z": z} for x, y, z in points.tolist()],
        "colors": [
            {"r": r, "g": g, "b": b, "a": a}
            for r, g, b, a in ([] if tints is None else tints[:MOST_VERTICES].tolist())
        ],
    }
