"""The points of a posed frame that the map may use."""

from functools import cached_property

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.filters import is_within_range, ranges_of
from pcsimp_ros.frames.posed_frame import PosedFrame
from pcsimp_ros.poses.registration import MOST_MATCHED, sample_of, voxel_for
from pcsimp_ros.poses.transform import Transform


class Sighting:
    """Its places are those among the frame's valid points."""

    def __init__(self, posed: PosedFrame) -> None:
        self.posed = posed
        frame, settings = posed.frame, posed.frame.settings
        xyz = frame.valid_xyz
        self._cloud_to_sensor = None
        if posed.sensor_poses is None:
            is_near = is_within_range(ranges_of(xyz - np.median(xyz, axis=0)), 0, None)
            is_ray = is_near
        else:
            if posed.sensor_poses is not posed.motion.poses:
                self._cloud_to_sensor = posed.viewpoint.inverse() @ posed.motion.poses.middle
            ranges = ranges_of(self.as_measured(slice(None)))
            is_near = is_within_range(ranges, settings.min_range, settings.max_range)
            is_ray = (
                is_near & (ranges <= settings.crop_range[1]) if settings.crop_range else is_near
            )
        self.is_filtered_out = False
        self.rays: Ints | None = None
        """The places of all rays, if some end on points that the filters drop. Those still vote."""
        if settings.filters:
            passes = frame.passes(posed.box_from_cloud).take(frame.valid_rows)
            self.is_filtered_out = not passes.any()
            self.rays, is_near = np.flatnonzero(is_ray), is_near & passes
        self.kept = np.flatnonzero(is_near)
        """The places of the points that belong in the map."""

    def as_measured(self, places: Ints | slice) -> Floats:
        """Returns points in the sensor's own frame."""
        xyz = self.posed.frame.valid_xyz[places]
        return self._cloud_to_sensor.apply(xyz) if self._cloud_to_sensor else xyz

    @cached_property
    def voxel(self) -> float:
        """The voxel size that suits this frame's ranges."""
        return voxel_for(self.as_measured(self.kept[sample_of(len(self.kept), MOST_MATCHED)]))

    def placed(self, offsets: Transform, places: Ints) -> Floats:
        """Returns points moved by their given poses, and then by these offsets."""
        return self.posed.frame.placed(offsets @ self.posed.motion.poses, places)

    def sample(self, offsets: Transform) -> Floats:
        """Returns enough of the kept points to compare the frame with others, placed likewise."""
        return self.placed(offsets, self.kept[sample_of(len(self.kept))])
