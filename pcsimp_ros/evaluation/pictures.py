"""Pictures of clouds, errors and clusters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pcsimp_ros.arrays import Floats
from pcsimp_ros.core.contours import PLANES, polygons
from pcsimp_ros.core.tree import ADJACENT, INTERSECTING, ClusterTree

_MOST_DRAWN = 400_000


class View:
    """Looks along the axis in which the cloud is thinnest, at all but its few outermost points."""

    def __init__(self, points: Floats, share: float = 0.998) -> None:
        """The view takes in about `share` of a large cloud's points."""
        edge = 50 * (1 - share) if len(points) > 5000 else 0
        low, high = np.percentile(points, [edge, 100 - edge], axis=0)
        self.plane = int(np.argmin(((high - low) * (1, 1, 0.6))[[2, 0, 1]]))
        self.axes, self.depth = sorted(PLANES[self.plane]), (self.plane + 2) % 3
        margin = 0.08 * float((high - low).max()) or 1.0
        self._limits = np.stack([low - margin, high + margin], axis=1)[self.axes]
        self._depths = np.percentile(points[:, self.depth], [1, 99])
        spans = np.ptp(self._limits, axis=1)
        self._aspect = float(np.clip(spans[1] / spans[0], 0.25, 1.3))

    def panels(self, titles: Sequence[str]) -> tuple[Figure, list[Any]]:
        width = min(16 / len(titles), 10 / self._aspect, 12)
        figure = Figure(
            (width * len(titles), (width - 0.6) * self._aspect + 1.3), constrained_layout=True
        )
        panels = list(figure.subplots(1, len(titles), sharey=True, squeeze=False)[0])
        for panel, title in zip(panels, titles, strict=True):
            panel.set(xlim=self._limits[0], ylim=self._limits[1], aspect="equal", title=title)
            panel.set_xlabel("xyz"[self.axes[0]])
        panels[0].set_ylabel("xyz"[self.axes[1]])
        return figure, panels

    def draw(self, panel: Any, points: Floats, values: Floats | None = None, **style: Any) -> Any:
        """Coloured by `values`, or else by depth."""
        order = np.argsort(points[:, self.depth])[:: len(points) // _MOST_DRAWN + 1]
        if values is None:
            values, (low, high) = points[:, self.depth], self._depths
            style = {"vmin": low, "vmax": max(high, low + 1e-9), "cmap": "viridis"} | style
        style = {"s": float(np.clip(200 / np.sqrt(len(order) + 1), 0.6, 10))} | style
        x, y = points[order][:, self.axes].T
        return panel.scatter(x, y, c=values[order], linewidths=0, **style)


def side_by_side(clouds: Mapping[str, Floats], heading: str = "") -> Figure:
    """Several clouds are shown from close by, since from afar any reduction looks the same."""
    view = View(max(clouds.values(), key=len), 0.9 if len(clouds) > 1 else 0.998)
    titles = [f"{title}: {len(points):,} points" for title, points in clouds.items()]
    figure, panels = view.panels(titles)
    for panel, points in zip(panels, clouds.values(), strict=True):
        view.draw(panel, points)
    if heading:
        figure.suptitle(heading)
    return figure


def heat_maps(points: Floats, distances: Mapping[str, Floats]) -> Figure:
    view = View(points)
    figure, panels = view.panels(list(distances))
    top = max(float(np.percentile(d, 99)) for d in distances.values()) or 1.0
    for panel, values in zip(panels, distances.values(), strict=True):
        drawn = view.draw(panel, points, values, cmap="plasma_r", vmin=0, vmax=top)
    figure.colorbar(drawn, ax=panels, label="distance to the nearest kept point", shrink=0.8)
    return figure


def clusters(points: Floats, tree: ClusterTree) -> Figure:
    view = View(points)
    figure, (panel,) = view.panels([f"{len(tree)} clusters"])
    view.draw(panel, points, tree.labels % 20, cmap="tab20", vmin=0, vmax=19)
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


def error_curves(
    ratios: Sequence[float], curves: Mapping[str, Sequence[dict[str, float]]]
) -> Figure:
    figure = Figure((12, 3.8), constrained_layout=True)
    for panel, measure in zip(figure.subplots(1, 3), ("mean", "plane", "feature"), strict=True):
        for method, errors in curves.items():
            panel.plot([100 * r for r in ratios], [e[measure] for e in errors], "o-", label=method)
        panel.set(xlabel="points kept (%)", ylabel=f"{measure} error", ylim=(0, None))
    panel.legend()
    return figure
