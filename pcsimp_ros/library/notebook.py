"""A cloud as HTML: a table of its fields, and a view from above. It needs no plotting library."""

from html import escape

import numpy as np

from pcsimp_ros.arrays import Column, Floats
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.cloud.records import AXES, Columns
from pcsimp_ros.core.cloud import is_valid

_PIXELS = 320
_MOST_DRAWN = 20_000
_PERCENTILES = (0.5, 99.5)
"""The view spans these percentiles of the points, so that a far stray does not shrink the rest."""


def as_html(xyz: Floats, fields: Columns, frame: str, stamp: int) -> str:
    """Returns the HTML, in which every name is escaped."""
    valid = xyz[is_valid(xyz, skip_origin=False)]
    title = f"{len(xyz):,} points"
    if len(valid) < len(xyz):
        title += f" ({len(xyz) - len(valid):,} invalid)"
    if frame:
        title += f" in {frame}"
    if stamp:
        title += f" at {stamp / SECOND:.3f} s"
    columns = dict(zip(AXES, valid.T, strict=True)) | fields
    rows = [_row("th", "field", "type", "lowest", "highest")]
    rows += [
        _row("td", name, values.dtype.name, *_range(values)) for name, values in columns.items()
    ]
    return (
        f"<div><b>{escape(title)}</b>"
        '<div style="display:flex;flex-wrap:wrap;gap:2em;align-items:flex-start">'
        f"<table>{''.join(rows)}</table>{_view_from_above(valid)}</div></div>"
    )


def _row(tag: str, *cells: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _range(values: Column) -> tuple[str, str]:
    finite = values[np.isfinite(values)] if values.dtype.kind in "fiu" else np.zeros(0)
    return (str(finite.min()), str(finite.max())) if len(finite) else ("", "")


def _view_from_above(xyz: Floats) -> str:
    """Returns an SVG with a dot in each pixel that has a point. x runs right, and y up."""
    if not len(xyz):
        return ""
    rows = np.random.default_rng(0).choice(len(xyz), min(len(xyz), _MOST_DRAWN), replace=False)
    xy = xyz[rows, :2].astype(np.float64)
    low, high = np.percentile(xy, _PERCENTILES, axis=0)
    side = float((high - low).max()) or 1.0
    places = np.rint(((xy - (low + high) / 2) / side * (1, -1) + 0.5) * _PIXELS)
    places = places[((places >= 0) & (places <= _PIXELS)).all(axis=1)]
    dots = "".join(f"M{x} {y}h1" for x, y in np.unique(places.astype(int), axis=0).tolist())
    return (
        f'<div><svg xmlns="http://www.w3.org/2000/svg" width="{_PIXELS}" height="{_PIXELS}">'
        f'<path d="{dots}" stroke="currentColor"/></svg><br>From above, {side:.3g} across</div>'
    )
