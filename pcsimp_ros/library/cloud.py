"""The cloud that the library returns."""

from dataclasses import dataclass, field

import numpy as np

from pcsimp_ros.arrays import Column, Floats
from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.cloud.records import Columns
from pcsimp_ros.core.cloud import as_floats
from pcsimp_ros.library import notebook


@dataclass(frozen=True, eq=False, repr=False)
class Cloud:
    """Points with their fields. The arrays are the cloud's own, and may be changed in place."""

    xyz: Floats
    """(N, 3) coordinates, float32 or float64."""
    fields: Columns = field(default_factory=dict)
    """Every other field by its name, with a row for each point."""
    frame: str = ""
    """The tf frame that the coordinates are in, if it is known."""
    stamp: int = 0
    """When it was measured, in nanoseconds, or 0 if that is not known."""
    _source: PointCloud | None = None
    """The cloud as its file had it, if that held more than a Cloud does."""

    @classmethod
    def of(cls, cloud: PointCloud) -> "Cloud":
        """Returns a copy of the package's inner cloud."""
        fields = {name: _own_copy(values) for name, values in cloud.others().items()}
        xyz = as_floats(_own_copy(cloud.xyz))
        source = None if cloud.file == FileDetails() else cloud
        return cls(xyz, fields, cloud.header.frame_id, cloud.header.stamp, source)

    def __len__(self) -> int:
        return len(self.xyz)

    def __repr__(self) -> str:
        return (
            f"<Cloud of {len(self):,} points, fields={list(self.fields)}, "
            f"frame={self.frame!r}, stamp={self.stamp}>"
        )

    def _repr_html_(self) -> str:
        """Jupyter shows this in place of the plain text."""
        return notebook.as_html(self.xyz, self.fields, self.frame, self.stamp)


def _own_copy(values: Column) -> Column:
    """A message's bytes are read-only, and may be in the other byte order."""
    return np.array(values, values.dtype.newbyteorder("="), order="C")
