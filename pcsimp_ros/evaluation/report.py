"""The HTML page of `pcsimp compare`."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from pcsimp_ros import pipeline
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import page, pictures, plots
from pcsimp_ros.evaluation.comparison import METHODS, VOXEL, compare
from pcsimp_ros.evaluation.map_differences import distances_to
from pcsimp_ros.evaluation.tally import ComparedFrame, Tally
from pcsimp_ros.evaluation.units import FILE_UNIT, METRES
from pcsimp_ros.settings import Settings

RATIOS = (0.02, 0.05, 0.1, 0.2, 0.3)


def figures_of(tally: Tally, *, in_metres: bool) -> dict[str, Figure]:
    """Returns the pictures by their captions. Of many frames, our worst one is drawn."""
    assert tally.worst
    figures = _figures_of_frame(tally.worst, tally.settings, in_metres=in_metres)
    if len(tally.frames) == 1:
        return figures
    stamps = np.array([frame["stamp"] for frame in tally.frames])
    curves = {method: tally.series(method) for method in METHODS}
    over_time = plots.errors_over_time(stamps - stamps[0], curves, ("mean", "plane", "feature"))
    of_worst = f", in frame {tally.worst.number}, where our mean error is largest"
    return {"Error over time": over_time} | {name + of_worst: f for name, f in figures.items()}


def _figures_of_frame(
    frame: ComparedFrame, settings: Settings, *, in_metres: bool
) -> dict[str, Figure]:
    _, reference, outcomes = frame
    unit = METRES if in_metres else FILE_UNIT
    ours, points = settings.method, reference.points
    kept = {name: outcomes[name].kept for name in (ours, VOXEL)}
    distances = {name: (points, distances_to(points, xyz)) for name, xyz in kept.items()}
    same_count = settings.changed(points=len(kept[ours]))
    tree = pipeline.reduce(PointCloud.from_xyz(points), same_count).result.tree
    sweep = [compare(reference, max(round(r * reference.valid), 1), settings) for r in RATIOS]
    curves = {method: [step[method].errors for step in sweep] for method in METHODS}
    return {
        "Before and after": pictures.side_by_side({"input": points, ours: kept[ours]}, unit=unit),
        "Where the error lies": pictures.heat_maps(distances, unit=unit),
        "Clusters and their tree": pictures.clusters(points, tree, unit),
        "Error against ratio": plots.errors_against_ratio(RATIOS, curves, unit),
    }


def document(
    title: str, rows: Sequence[Sequence[str]], notes: Sequence[str], figures: Mapping[str, Figure]
) -> str:
    """Returns the page's HTML. `rows` is the table of errors, with its headings first."""
    meaning = (
        "Errors are distances from each input point to the nearest kept point, in the cloud's "
        "unit, which for a bag is the metre. The plane error is the part along the surface normal. "
        "The feature error is the mean over the tenth of the input with the highest curvature."
    )
    parts = [page.table(rows), page.paragraph(" ".join([meaning, *notes]))]
    parts += [page.picture(name, pictures.as_png(figure)) for name, figure in figures.items()]
    return page.document(title, parts)
