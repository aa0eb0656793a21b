"""What the map reports of itself, in diagnostics and on the command line."""

from typing import NamedTuple

POOR_AGREEMENT = 0.8
MUCH_ERASED = 0.06
"""Everyday changes of a place seldom erase a larger share of a resumed map than this."""
IF_REGISTERED = (
    "give better poses, such as SLAM's in trajectory_topic, since registering is not enough"
)
IF_AS_GIVEN = "set refine_poses to on, or give SLAM's trajectory_topic"
IF_FINAL = (
    "check that the poses are those of the frame that pose_frame names, and on the same clock"
)


class Figures(NamedTuple):
    """How the map is doing."""

    points: int = 0
    removed: int = 0
    correction: float = 0.0
    """Metres between the sensor's pose in the map and the one that tf gives."""
    correction_angle: float = 0.0
    agreement: float = 1.0
    erased_of_saved_map: float = 0.0
    remedy: str = ""
    """What to do if the frames disagree."""

    def problem(self) -> str | None:
        """Returns a warning with its remedy, if recent frames do not agree with the map."""
        problems = []
        if self.erased_of_saved_map > MUCH_ERASED:
            problems.append(
                f"the frames have erased {self.erased_of_saved_map:.0%} of the map that was "
                "resumed; unless the place has changed, the poses do not start where they did "
                "then, so localise the robot and resume from the earlier file, which is kept"
            )
        if self.agreement < POOR_AGREEMENT:
            problems.append(
                f"frames agree with only {self.agreement:.0%} of the map around them; check the "
                f"sensor's mount and stamps in tf, and then {self.remedy}"
            )
        return ". ".join(problems) or None
