"""The type that holds a message's points, a file's, a placed frame's and the map's."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from pcsimp_ros.arrays import Bytes, Column, Floats, Ints, Records
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.message_layout import MessageLayout
from pcsimp_ros.cloud.records import AXES, Columns, field_names, join, take_records
from pcsimp_ros.errors import InputError


class ScanGeometry(NamedTuple):
    """The fan of beams that a LaserScan came from. Each point's `index` field is its beam."""

    angle_min: float
    angle_increment: float
    beams: int
    range_min: float
    range_max: float
    duration: int = 0
    """Nanoseconds from the first beam to the last, if the scan says so."""
    time_increment: float = 0.0
    scan_time: float = 0.0
    has_intensities: bool = False


@dataclass(frozen=True)
class FileDetails:
    """What a file holds besides its points, kept so that a writer can put it back."""

    viewpoint: str = ""
    """A PCD file's viewpoint, unless that is the identity."""
    las: Any = None
    """A LAS file's header and raw points, so that LAS to LAS changes nothing."""
    surfaces: bytes = b""
    """The .pcsimp file that the points were filled in from, if they are not measurements."""
    is_filled_in: bool = False
    """Whether a file of another format says that its points are not measurements."""
    gap: float | None = None
    """The map_gap of a site."""
    precision: float | None = None
    """The step that the file's coordinates were rounded to, or None if it states none."""
    recipe: str = ""
    """The settings with which `pcsimp map` made it. Only PCD and PLY files hold them."""
    notes: tuple[str, ...] = ()
    """A sentence for each thing that reading had to leave behind."""

    @property
    def is_measured(self) -> bool:
        """Whether the points are measurements, and none was filled in from surfaces."""
        return not (self.surfaces or self.is_filled_in)

    @property
    def has_coordinate_system(self) -> bool:
        """Whether the file names a geographic coordinate system."""
        records = [*self.las.header.vlrs, *(self.las.header.evlrs or ())] if self.las else []
        return any(record.user_id == "LASF_Projection" for record in records)


@dataclass(frozen=True, eq=False)
class PointCloud:
    """Points with all their fields. Invalid points stay in it until a filter removes them."""

    records: Records
    header: Header = field(default_factory=Header)
    times: Ints | None = None
    """When each point was measured, in nanoseconds after the header's stamp, if that is known."""
    scan: ScanGeometry | None = None
    layout: MessageLayout | None = None
    """The fields as a sensor's message declared them, so that the output can repeat them."""
    file: FileDetails = field(default_factory=FileDetails)
    ranges: Floats | None = None
    """A whole scan's ranges as they came, one for each record. Taking rows drops them."""

    def __post_init__(self) -> None:
        if self.layout:  # The message's reader has checked it.
            return
        if any(axis not in self.names or self.records[axis].ndim > 1 for axis in AXES):
            raise InputError(f"it needs the fields x, y and z, but has {list(self.names)}")
        for name in self.names:
            allowed_kinds = "fiu" if name in AXES else "fiubUS"
            if self.records.dtype[name].base.kind not in allowed_kinds:
                raise InputError(f"its field {name!r} does not hold plain numbers; convert it")

    @classmethod
    def from_xyz(cls, xyz: Floats, others: Columns | None = None, **details: Any) -> "PointCloud":
        """Returns the cloud of (N, 3) coordinates and further columns."""
        return cls(join(dict(zip(AXES, xyz.T, strict=True)) | (others or {})), **details)

    def __len__(self) -> int:
        return len(self.records)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the fields."""
        return self.records.dtype.names or ()

    @property
    def nbytes(self) -> int:
        """The memory that the points and their times take."""
        return self.records.nbytes + (0 if self.times is None else self.times.nbytes)

    @property
    def is_from_sensor(self) -> bool:
        """Whether the cloud is a sensor's message, in which (0, 0, 0) means "no return"."""
        return self.layout is not None

    @property
    def xyz(self) -> Floats:
        """The (N, 3) coordinates. They are a view of the records wherever their layout allows."""
        x, y, z = (self.records[axis] for axis in AXES)
        offsets: Any = self.records.dtype.fields
        step = offsets["y"][1] - offsets["x"][1]
        if x.dtype == y.dtype == z.dtype and offsets["z"][1] - offsets["y"][1] == step:
            return np.lib.stride_tricks.as_strided(x, (len(x), 3), (x.strides[0], step))
        return np.stack([x, y, z], axis=1)

    @property
    def record_bytes(self) -> Bytes:
        """The records as (N, record size) bytes, padding included."""
        return self.records.view((np.uint8, (self.records.itemsize,)))

    def columns(self) -> Columns:
        """Returns a view of each field, by name."""
        return {name: self.records[name] for name in self.names}

    def others(self) -> Columns:
        """Returns a view of each field but x, y and z."""
        return {name: self.records[name] for name in self.names if name not in AXES}

    def column(self, name: str) -> Column | None:
        """Returns the field that has this lower-case name in any case, or None."""
        found = (own for own in self.names if own.lower() == name)
        return next((self.records[own] for own in found), None)

    def take(self, rows: Ints) -> "PointCloud":
        """Returns the cloud of these rows, each byte for byte as it was."""
        file = self.file
        if file.recipe and len(rows) < len(self):
            file = replace(file, recipe="")  # It would no longer give these points.
        if file.las:
            las = type(file.las)(copy.deepcopy(file.las.header), file.las.points[rows])
            file = replace(file, las=las)
        times = None if self.times is None else self.times.take(rows)
        records = take_records(self.records, rows)
        return PointCloud(records, self.header, times, self.scan, self.layout, file)

    def with_columns(self, columns: Columns) -> "PointCloud":
        """Returns the cloud with further fields. A name that is in use is changed."""
        if self.layout is None:
            names = field_names([*self.names, *columns])
            values = [*self.columns().values(), *columns.values()]
            return replace(self, records=join(dict(zip(names, values, strict=True))))
        layout = self.layout.extended(columns)
        extended = replace(self, records=np.zeros(len(self), layout.dtype), layout=layout)
        extended.record_bytes[:, : self.records.itemsize] = self.record_bytes
        for name, column in zip(extended.names[-len(columns) :], columns.values(), strict=True):
            extended.records[name] = column
        return extended
