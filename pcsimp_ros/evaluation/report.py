"""One self-contained HTML page about one cloud."""

import base64
import html
from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib.figure import Figure

from pcsimp_ros import pipeline
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import pictures
from pcsimp_ros.evaluation.comparison import METHODS, VOXEL, Outcome, compare
from pcsimp_ros.evaluation.measures import Reference
from pcsimp_ros.settings import Settings

RATIOS = (0.02, 0.05, 0.1, 0.2, 0.3)
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem; overflow-wrap: anywhere }
img { max-width: 100% }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .8rem; text-align: right; border-bottom: 1px solid #ccc }
th:first-child, td:first-child { text-align: left }
"""


def page(
    title: str,
    rows: Sequence[Sequence[str]],
    reference: Reference,
    outcomes: dict[str, Outcome],
    settings: Settings,
) -> str:
    """Returns the page's HTML. `rows` is the table of errors, with its headings first."""
    ours, points = settings.method, reference.points
    kept = {name: outcomes[name].kept for name in (ours, VOXEL)}
    distances = {name: np.linalg.norm(reference.offsets(k), axis=1) for name, k in kept.items()}
    same_count = settings.changed(points=len(kept[ours]))
    tree = pipeline.reduce(PointCloud.from_xyz(points), same_count).result.tree
    sweep = [compare(reference, max(round(r * reference.valid), 1), settings) for r in RATIOS]
    curves = {method: [step[method].errors for step in sweep] for method in METHODS}
    figures = {
        "Before and after": pictures.side_by_side({"input": points, ours: kept[ours]}),
        "Where the error lies": pictures.heat_maps(points, distances),
        "Clusters and their tree": pictures.clusters(points, tree),
        "Error against ratio": pictures.error_curves(RATIOS, curves),
    }
    table = "".join(
        "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for row, tag in zip(rows, ["th"] + ["td"] * (len(rows) - 1), strict=True)
    )
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{html.escape(title)}</title>
<style>{_STYLE}</style>
<h1>{html.escape(title)}</h1>
<div><table>{table}</table></div>
<p>Errors are distances from each input point to the nearest kept point, in the cloud's unit.
<i>plane</i> is the part along the surface normal, and <i>feature</i> is the mean over the tenth
of the input with the highest curvature. The voxel grid is timed in NumPy; compiled ones are faster.
{"".join(f"<h2>{name}</h2>{_image(name, figure)}" for name, figure in figures.items())}
</html>
"""


def _image(name: str, figure: Figure) -> str:
    png = BytesIO()
    figure.savefig(png, format="png", dpi=pictures.DPI)
    encoded = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{name}" src="data:image/png;base64,{encoded}">'
