"""What a grid is drawn from: a map's points, and where the sensor saw each from."""

from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.mapping.output.snapshot import Candidates
from pcsimp_ros.poses.transform import Transform


class Survey(NamedTuple):
    """The points of a saved map have no rays. The origin stands in for their sensor."""

    xyz: Floats
    sensors: Floats
    """The sensor's position for each point."""
    has_ray: Bools
    route: Floats
    """The sensor's positions in order. A saved map has none."""
    base_height: float = 0.0
    """The height of the robot's base above the sensor, or 0 if it is not known."""

    @classmethod
    def of_map(cls, points: Candidates) -> "Survey":
        """Returns the survey of the mapper's points."""
        sensors = np.repeat(points.origins, np.diff(points.ends, prepend=0), axis=0)
        sensors[: points.resumed] = 0
        has_ray = np.arange(len(points.xyz)) >= points.resumed
        return cls(points.xyz, sensors, has_ray, points.origins[1:], points.base_height)

    @classmethod
    def of_saved(cls, xyz: Floats) -> "Survey":
        """Returns the survey of a saved map's points."""
        return cls(xyz, np.zeros(xyz.shape), np.zeros(len(xyz), bool), np.zeros((0, 3)))

    @property
    def heights(self) -> Floats:
        """How far each point lies above its sensor."""
        return self.xyz[:, 2] - self.sensors[:, 2]

    def moved(self, motion: Transform) -> "Survey":
        """Returns the survey in another frame."""
        xyz, sensors, route = map(motion.apply, (self.xyz, self.sensors, self.route))
        base_height = self.base_height * float(motion.rotation[0, 2, 2])
        return Survey(xyz, sensors, self.has_ray, route, base_height)

    def only(self, is_kept: Bools) -> "Survey":
        """Returns the survey of these points."""
        if is_kept.all():
            return self
        rows = np.flatnonzero(is_kept)
        xyz, sensors = self.xyz.take(rows, axis=0), self.sensors.take(rows, axis=0)
        return self._replace(xyz=xyz, sensors=sensors, has_ray=self.has_ray[rows])
