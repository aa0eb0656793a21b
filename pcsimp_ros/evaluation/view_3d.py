"""A page on which a cloud can be turned and zoomed. It holds all that it needs."""

from typing import Any

import numpy as np
from plotly import graph_objects

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.records import AXES
from pcsimp_ros.evaluation import page

MOST_SHOWN = 500_000
"""A map of the default size is shown whole."""
DOT_SCALE = 200
DOT_SIZES = 0.6, 1.5
"""A dot's size is the scale over the root of the number of dots, within these limits."""
BULK_PERCENTILES = (1, 99)
"""The colours and the first view span these, so that a few stray points do not set them."""
ORIGIN_STEP = 1000
"""WebGL draws in float32, so a far cloud is shown about an origin that is a multiple of this."""
EYE = np.array([-0.6, -1.1, 1.4])
"""Where the camera starts, from the middle of the bulk, in lengths of the bulk's longest side."""
MARGIN = 0.01
"""The room around the cloud, in the same unit."""
HEIGHT_TICKS = 3
"""A map is low, so more labels would overlap."""
_CONFIG = {"displaylogo": False, "showSendToCloud": False, "displayModeBar": True}
_HELP = "Drag to turn, drag with the right button to move, and scroll to zoom."


def as_page(xyz: Floats, title: str, summary: str, unit: str) -> str:
    """Returns the HTML that shows these valid points, coloured by height."""
    origin = np.trunc(np.median(xyz, axis=0).astype(np.float64) / ORIGIN_STEP) * ORIGIN_STEP
    if origin.any():
        place = ", ".join(str(int(offset)) for offset in origin)
        summary += f" Coordinates are measured from ({place})."
    near = (xyz - origin).astype(np.float32)
    bulk = np.percentile(near, BULK_PERCENTILES, axis=0)
    figure = graph_objects.Figure(_dots(near, bulk, unit))
    figure.update_layout(
        scene=_scene(near, bulk, unit), margin=dict.fromkeys("lrtb", 0), template="plotly_white"
    )
    view = figure.to_html(_CONFIG, full_html=False, default_height="75vh", div_id="view")
    return page.document(title, [page.paragraph(f"{summary} {_HELP}"), view])


def _dots(xyz: Floats, bulk: Floats, unit: str) -> object:
    x, y, z = xyz.T
    low, high = bulk[:, 2]
    key = {"title": {"text": f"z ({unit})"}, "len": 0.6, "thickness": 15}
    colours = {"color": z, "cmin": low, "cmax": high, "colorscale": "Viridis", "colorbar": key}
    size = np.clip(DOT_SCALE / np.sqrt(len(xyz)), *DOT_SIZES)
    return graph_objects.Scatter3d(
        x=x,
        y=y,
        z=z,
        mode="markers",
        # Each dot is a mesh, and a square has far fewer triangles than a circle.
        marker={"symbol": "square", "size": size, **colours},
        hovertemplate="%{x:.3f}, %{y:.3f}, %{z:.3f}<extra></extra>",
    )


def _scene(xyz: Floats, bulk: Floats, unit: str) -> dict[str, object]:
    """Returns axes of one scale around all the points, and a camera that looks at the bulk."""
    longest = np.ptp(bulk, axis=0).max() or 1.0
    low = xyz.min(axis=0).astype(np.float64) - MARGIN * longest
    high = xyz.max(axis=0).astype(np.float64) + MARGIN * longest
    scene: dict[str, Any] = {
        f"{axis}axis": {"title": {"text": f"{axis} ({unit})"}, "range": ends, "showspikes": False}
        for axis, *ends in zip(AXES, low, high, strict=True)
    }
    scene["zaxis"]["nticks"] = HEIGHT_TICKS
    # Plotly places the camera from the middle of the axes, in the unit of their aspect ratio.
    target = (bulk.mean(axis=0) - (low + high) / 2) / longest
    camera = {"center": _by_axis(target), "eye": _by_axis(target + EYE)}
    return scene | {"aspectratio": _by_axis((high - low) / longest), "camera": camera}


def _by_axis(vector: Floats) -> dict[str, float]:
    return dict(zip(AXES, vector.tolist(), strict=True))
