"""What the map reports of itself, in diagnostics and on the command line."""

from typing import NamedTuple

POOR_AGREEMENT = 0.8


class Figures(NamedTuple):
    """How the map is doing."""

    points: int = 0
    removed: int = 0
    correction: float = 0.0
    """Metres between the sensor's pose in the map and the one that tf gives."""
    correction_angle: float = 0.0
    agreement: float = 1.0
    contradicts_saved_map: bool = False

    def problem(self) -> str | None:
        """Returns a warning with its remedy, if recent frames do not agree with the map."""
        if self.contradicts_saved_map:
            return (
                "the frames have erased part of the map that was resumed; unless the place has "
                "changed, the poses do not start where they did then, so localise the robot "
                "and resume from the earlier file, which is kept"
            )
        if self.agreement >= POOR_AGREEMENT:
            return None
        return (
            f"frames agree with only {self.agreement:.0%} of the map around them; check the "
            "sensor's mount and stamps in tf, and then set refine_poses to on, or give SLAM's "
            "trajectory_topic"
        )
