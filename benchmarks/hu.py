"""Hu et al.'s experiments: errors on the bunny and horse, the feature ratio, a meshed Armadillo."""

import itertools
from functools import partial
from typing import Any

import numpy as np
import open3d
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from benchmarks import common, literal_hu
from benchmarks.common import MODELS, reference, relative, table
from pcsimp_ros import simplify
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.evaluation import peers
from pcsimp_ros.evaluation.comparison import VOXEL, sampler
from pcsimp_ros.evaluation.measures import MEASURES
from pcsimp_ros.settings import Settings

METHODS = ("paper", "adaptive", "farthest point", "random")


def chosen(name: str, method: str, ratio: float, **changes: Any) -> Floats:
    points = reference(name).points
    return points[sampler(method, points, round(ratio * len(points)), Settings(**changes))()]


def main() -> None:
    rows = []
    for name, ratio in itertools.product(MODELS[:2], (0.1, 0.2, 0.3, 0.4)):
        found = [relative(reference(name), chosen(name, method, ratio)) for method in METHODS]
        rows.append(
            [
                f"{name[7:-4]}, {ratio:.0%}",
                *(f"{e[0]:.2f} / {e[2]:.2f} / {e[3]:.2f}" for e in found),
            ]
        )
    table("Mean / plane / feature error, over the voxel grid's", ["", *METHODS], rows)

    bunny = reference(MODELS[0])
    variants = {
        f"feature_ratio {f}": chosen(MODELS[0], "paper", 0.1, feature_ratio=f) for f in (0.4, 0.1)
    }
    variants["Zhang's partition"] = chosen(MODELS[0], "paper", 0.1, partition="density")
    variants["literal scikit-learn"] = bunny.points[literal_hu.simplify(bunny.points, 3595)]
    table(
        "The bunny at 10%", ["", *MEASURES], ([n, *relative(bunny, p)] for n, p in variants.items())
    )
    armadillo()

    points = reference(common.KITTI[0]).points
    count = round(0.1 * len(points))
    calls = {
        "literal scikit-learn": partial(literal_hu.simplify, points, count),
        "paper": partial(simplify, points, method="paper", threads=2),
        "paper, Zhang's partition": partial(
            simplify, points, method="paper", partition="density", threads=2
        ),
        "farthest point": partial(peers.farthest_points, points, count),
    }
    seconds = common.timings(calls, 5)
    rows = [
        [n, f"{s * 1e3:.0f}", f"{seconds['literal scikit-learn'] / s:.0f}"]
        for n, s in seconds.items()
    ]
    table("KITTI frame 0 at 10%", ["", "ms", "times faster"], rows)


def armadillo() -> None:
    """Poisson reconstruction from the kept vertices and their normals in the original mesh."""
    original = open3d.io.read_triangle_mesh(str(common.data(MODELS[2]))).compute_vertex_normals()
    vertices, normals = np.asarray(original.vertices), np.asarray(original.vertex_normals)
    figure, rows = Figure((15, 11), constrained_layout=True), []
    shade(figure.add_subplot(2, 3, 1, title="original"), vertices, np.asarray(original.triangles))
    for place, method in enumerate((*METHODS, VOXEL), start=2):
        kept = sampler(method, vertices, round(0.2 * len(vertices)), Settings())()
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(vertices[kept]))
        cloud.normals = open3d.utility.Vector3dVector(normals[kept])
        mesh, _ = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(
            cloud, 8, n_threads=1
        )
        scene = open3d.t.geometry.RaycastingScene()
        scene.add_triangles(open3d.t.geometry.TriangleMesh.from_legacy(mesh))
        distances = scene.compute_distance(vertices.astype(np.float32)).numpy()
        rows.append([method, f"{distances.mean():.3f}", f"{np.percentile(distances, 99):.3f}"])
        panel = figure.add_subplot(2, 3, place, title=f"{method}, 20%")
        shade(panel, np.asarray(mesh.vertices), np.asarray(mesh.triangles))
    figure.savefig(common.output("armadillo.png"), dpi=110)
    table(
        "The Armadillo at 20%: from the original vertices to the new mesh",
        ["", "mean", "p99"],
        rows,
    )


def shade(panel: Any, vertices: Floats, triangles: Ints) -> None:
    corners = (vertices * (-1, 1, -1))[triangles]
    corners = corners[np.argsort(corners[..., 2].sum(axis=1))]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    light = np.abs(normals @ (0.36, 0.48, 0.8)) / (np.linalg.norm(normals, axis=1) + 1e-12)
    panel.add_collection(
        PolyCollection(
            corners[..., :2], array=light, cmap="gray", clim=(-0.2, 1.2), antialiased=False
        )
    )
    panel.autoscale()
    panel.set_aspect("equal")
    panel.set_axis_off()
