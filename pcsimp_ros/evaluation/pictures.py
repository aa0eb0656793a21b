"""Pictures of clouds, errors and clusters."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pcsimp_ros.arrays import Column, Floats
from pcsimp_ros.core.contours import NORMALS, PLANES, polygons
from pcsimp_ros.core.tree import ADJACENT, INTERSECTING, ClusterTree
from pcsimp_ros.errors import OutputError
from pcsimp_ros.evaluation.units import METRES

DPI = 110
PICTURE_FORMATS = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
MOST_DRAWN = 400_000
WHOLE_VIEW, CLOSE_VIEW = 0.998, 0.9
"""The share of a large cloud's points that a view takes in."""
SMALL_CLOUD = 5000
"""A cloud with up to this many points is always shown whole."""
PLAN_PREFERENCE = 0.6
"""The height counts for this much when the thinnest axis is chosen, so that plans are preferred."""
MARGIN = 0.08
ASPECT_LIMITS = 0.25, 1.3
# The sizes of figures are in inches.
WIDEST_FIGURE, WIDEST_PANEL, TALLEST_PANEL = 16, 12, 10
AXIS_WIDTH, TITLES_HEIGHT = 0.6, 1.3
DOT_SCALE = 200
DOT_AREAS = 0.6, 10
"""A dot's area is the scale over the root of the number of dots, within these limits."""
CLUSTER_COLOURS = 20
KEY_WIDTH, KEY_HEIGHT = 1.0, 0.7
"""The colour key's width in inches, and its height as a share of the panels'."""


class View:
    """Looks along the axis in which the cloud is thinnest, at all but its few outermost points."""

    def __init__(self, points: Floats, share: float = WHOLE_VIEW, unit: str = METRES) -> None:
        self._unit = unit
        outer_percent = 50 * (1 - share) if len(points) > SMALL_CLOUD else 0
        low, high = np.percentile(points, [outer_percent, 100 - outer_percent], axis=0)
        thickness = (high - low) * (1, 1, PLAN_PREFERENCE)
        self.plane = int(np.argmin(thickness[NORMALS]))
        self.axes = sorted(PLANES[self.plane])
        self.depth = NORMALS[self.plane]
        margin = MARGIN * float((high - low).max()) or 1.0
        self._limits = np.stack([low - margin, high + margin], axis=1)[self.axes]
        lowest, highest = np.percentile(points[:, self.depth], [1, 99])
        self._depths = (lowest, highest) if highest > lowest else (lowest - 1, highest + 1)
        width, height = np.ptp(self._limits, axis=1)
        self._aspect = float(np.clip(height / width, *ASPECT_LIMITS))

    def panels(self, titles: Sequence[str]) -> tuple[Figure, list[Any]]:
        """Returns a figure with an empty panel of this view for each title."""
        width = min(WIDEST_FIGURE / len(titles), TALLEST_PANEL / self._aspect, WIDEST_PANEL)
        height = (width - AXIS_WIDTH) * self._aspect + TITLES_HEIGHT
        figure = Figure((width * len(titles) + KEY_WIDTH, height), constrained_layout=True)
        panels = list(figure.subplots(1, len(titles), sharey=True, squeeze=False)[0])
        for panel, title in zip(panels, titles, strict=True):
            panel.set(xlim=self._limits[0], ylim=self._limits[1], aspect="equal")
            panel.set_title(title.replace("$", r"\$"))  # A file's name is no formula.
            panel.set_xlabel(self.label(self.axes[0]))
        panels[0].set_ylabel(self.label(self.axes[1]))
        return figure, panels

    def label(self, axis: int) -> str:
        """Returns the name of an axis with its unit."""
        return f"{'xyz'[axis]} ({self._unit})"

    def draw(self, panel: Any, points: Floats, values: Column | None = None, **style: Any) -> Any:
        """Draws the points, coloured by `values` or else by depth, and returns the plot."""
        on_top = points[:, self.depth] if values is None else values
        order = np.argsort(on_top)[:: len(points) // MOST_DRAWN + 1]
        if values is None:
            values = points[:, self.depth]
            low, high = self._depths
            style = {"vmin": low, "vmax": high, "cmap": "viridis"} | style
        dot_area = float(np.clip(DOT_SCALE / np.sqrt(len(order) + 1), *DOT_AREAS))
        x, y = points[order][:, self.axes].T
        return panel.scatter(x, y, c=values[order], s=dot_area, linewidths=0, **style)


def check_format(path: Path) -> None:
    """Refuses a name whose extension is no picture format."""
    if path.suffix.lower() not in PICTURE_FORMATS:
        raise OutputError(
            f"cannot draw {path}: its name must end in one of {' '.join(PICTURE_FORMATS)}"
        )


def side_by_side(
    clouds: Mapping[str, Floats], heading: str = "", share: float = 0, unit: str = METRES
) -> Figure:
    """Draws each cloud in a panel. Unless `share` is given, several are shown from close by."""
    share = share or (CLOSE_VIEW if len(clouds) > 1 else WHOLE_VIEW)
    view = View(max(clouds.values(), key=len), share, unit)
    titles = [f"{title}: {len(points):,} points" for title, points in clouds.items()]
    figure, panels = view.panels(titles)
    for panel, points in zip(panels, clouds.values(), strict=True):
        drawn = view.draw(panel, points)
    figure.colorbar(drawn, ax=panels, label=view.label(view.depth), shrink=KEY_HEIGHT)
    if heading:
        figure.suptitle(heading)
    return figure


def changes(points: Floats, added: Floats, removed: Floats) -> Figure:
    """Draws a map in grey, and over it what has been added and what has been removed."""
    view = View(points)
    figure, (panel,) = view.panels(["Changes"])
    layers = {"map": (points, "0.8"), "added": (added, "#0072b2"), "removed": (removed, "#d55e00")}
    for name, (xyz, colour) in layers.items():
        x, y = xyz[:: len(xyz) // MOST_DRAWN + 1, view.axes].T
        label = name if xyz is points else f"{name}: {len(xyz):,} points"
        panel.scatter(
            x, y, s=DOT_AREAS[0] * (1 if xyz is points else 5), c=colour, linewidths=0, label=label
        )
    panel.legend(loc="upper right", markerscale=4)
    return figure


def heat_maps(
    clouds: Mapping[str, tuple[Floats, Floats]],
    meaning: str = "distance to the nearest kept point",
    unit: str = METRES,
) -> Figure:
    """Draws each cloud, coloured by a distance that is given for each of its points."""
    view = View(max((points for points, _ in clouds.values()), key=len), unit=unit)
    figure, panels = view.panels(list(clouds))
    distances = np.concatenate([values for _, values in clouds.values()])
    top = float(np.percentile(distances[distances > 0], 99)) if distances.any() else 1.0
    for panel, (points, values) in zip(panels, clouds.values(), strict=True):
        drawn = view.draw(panel, points, values, cmap="plasma_r", vmin=0, vmax=top)
    figure.colorbar(drawn, ax=panels, label=f"{meaning} ({unit})", shrink=KEY_HEIGHT, extend="max")
    return figure


def clusters(points: Floats, tree: ClusterTree, unit: str = METRES) -> Figure:
    """Draws the clusters, their contours and the tree's edges."""
    view = View(points, unit=unit)
    figure, (panel,) = view.panels([f"{len(tree)} clusters, told apart by colour"])
    view.draw(
        panel, points, tree.labels % CLUSTER_COLOURS, cmap="tab20", vmin=0, vmax=CLUSTER_COLOURS - 1
    )
    centres = tree.centers[:, view.axes]
    corners = polygons(tree.lo[:, view.plane], tree.hi[:, view.plane])
    corners = corners if list(PLANES[view.plane]) == view.axes else corners[..., ::-1]
    for outline in corners + centres[:, None]:
        panel.fill(*outline.T, fill=False, edgecolor="0.5", linewidth=0.5)
    styles = {INTERSECTING: "k-", ADJACENT: "k--"}
    for a, b, relation in tree.edges():
        style = styles.get(relation.kind, "k:")
        panel.plot(*centres[[a, b]].T, style, marker=".", linewidth=1, label=relation.kind)
    if tree.root is not None:
        panel.plot(*centres[tree.root], "o", color="gold", markeredgecolor="k", ms=10, label="root")
    if tree.isolated:
        panel.plot(*centres[tree.isolated].T, "rs", label="no relation")
    lines, labels = panel.get_legend_handles_labels()
    legend = dict(zip(labels, lines, strict=True))
    panel.legend(legend.values(), legend.keys(), loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def as_png(figure: Figure) -> bytes:
    """Returns the bytes of the figure's PNG file."""
    png = BytesIO()
    figure.savefig(png, format="png", dpi=DPI)
    return png.getvalue()
