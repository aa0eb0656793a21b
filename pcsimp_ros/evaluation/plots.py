"""Plots of errors against the ratio and against time."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from pcsimp_ros.arrays import Floats

LIMIT = "limit"
"""A curve of this name is drawn as a dashed line."""
Curves = Mapping[str, Sequence[Mapping[str, float]]]
"""For each name, the errors by measure at each step."""
# The sizes of figures are in inches.
WIDTH, RATIO_HEIGHT, TIME_HEIGHT = 12, 3.8, 1.9


def errors_against_ratio(ratios: Sequence[float], curves: Curves, unit: str) -> Figure:
    """Plots each method's errors against the share of the points kept."""
    figure = Figure((WIDTH, RATIO_HEIGHT), constrained_layout=True)
    percentages = [100 * ratio for ratio in ratios]
    for panel, measure in zip(figure.subplots(1, 3), ("mean", "plane", "feature"), strict=True):
        for method, steps in curves.items():
            panel.plot(percentages, [errors[measure] for errors in steps], "o-", label=method)
        panel.set(xlabel="points kept (%)", ylabel=f"{measure} error ({unit})", ylim=(0, None))
    panel.legend()
    return figure


def errors_over_time(
    seconds: Floats, curves: Curves, measures: Sequence[str], failed: Sequence[bool] = ()
) -> Figure:
    """Plots a panel for each measure. The frames that failed are marked on the first curve."""
    figure = Figure((WIDTH, TIME_HEIGHT * len(measures) + 1), constrained_layout=True)
    panels = figure.subplots(len(measures), sharex=True, squeeze=False)[:, 0]
    marked = np.flatnonzero(failed)
    legend = {}
    for panel, measure in zip(panels, measures, strict=True):
        for place, (name, steps) in enumerate(curves.items()):
            values = np.array([errors.get(measure, np.nan) for errors in steps])
            if np.isfinite(values).any():
                style = "k--" if name == LIMIT else f"C{place}.-"
                (legend[name],) = panel.plot(seconds, values, style, linewidth=1, markersize=3)
            if place == 0 and len(marked):
                (legend["failed"],) = panel.plot(seconds[marked], values[marked], "rx", ms=5)
        panel.set(ylabel=f"{measure} error (m)", ylim=(0, 1.1 * panel.dataLim.y1 or None))
    panels[-1].set_xlabel("time since the first frame (s)")
    panels[0].legend(legend.values(), legend.keys(), loc="upper left", bbox_to_anchor=(1, 1))
    return figure
