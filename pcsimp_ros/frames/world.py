"""Keeps the name of the map's frame. It changes only for the better, and a given one never."""

from collections.abc import Callable

from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.poses.buffer import PoseBuffer
from pcsimp_ros.poses.link import NoPoseError
from pcsimp_ros.poses.names import is_world_name
from pcsimp_ros.poses.rig import Chain, Rank, Rig


class World:
    """Without `needs_poses`, a sensor that has no tf at all is the world itself."""

    def __init__(
        self, poses: PoseBuffer, rig: Rig, on_note: Callable[[str], None], *, needs_poses: bool
    ) -> None:
        self._poses = poses
        self._rig = rig
        self._on_note = on_note
        self._needs_poses = needs_poses
        self._is_pinned = bool(rig.named_world)
        self._is_fixed = False
        self._chooser: str | None = None
        """The frame id of the sensor for which the world was chosen."""
        self.name = rig.named_world
        self.false_starts = 0
        """How often the world has turned out to ride on the robot."""

    def resume_in(self, name: str) -> None:
        """Takes a saved map's frame, which may have been chosen while there was no odometry."""
        if not self.name:
            self.name, self._is_pinned = name, is_world_name(name)

    def chain_for(self, frame: Frame) -> Chain:
        """Returns the way from the frame to the world, or raises NoPoseError."""
        own = frame.frame_id
        if not self._is_pinned:
            best = self._rig.best_chain(own, frame.stamp)
            if best.world != self.name:
                self._consider(best, own)
        chain = self._rig.chain_to(self.name, own)
        self._rig.check_source(own, chain)
        self._is_fixed |= chain.is_fixed
        return chain

    def check(self) -> None:
        """Raises NoPoseError if the map was made without odometry that has come since."""
        if self._chooser is not None and not self._is_fixed:
            self._rig.check_source(self._chooser, self._rig.best_chain(self._chooser, 0))

    def _consider(self, best: Chain, own: str) -> None:
        self._rig.check_source(own, best)
        route = *best.motion, *best.correction
        is_cut_off = own == self._chooser and self.name not in self._poses.routes_from(own)
        if not self.name:
            self._refuse_without_poses(best)
            note = f"the map's frame is {best.world!r}"
            note += "".join(f", with poses from {s.link.topic}" for s in route if s.link.topic)
            note += "" if best.is_fixed else ", as it is at the start, since no odometry has come"
        elif self._is_fixed and any(step.start == self.name for step in best.correction):
            note = f"the map has moved from {self.name!r} into {best.world!r}"
        elif not self._is_fixed and (best.is_fixed or is_cut_off):
            note = (
                f"{self.name!r} is not fixed to the world: the map starts afresh in {best.world!r}"
            )
            self.false_starts += 1
        else:
            return
        self.name, self._chooser = best.world, own
        self._on_note(note)

    def _refuse_without_poses(self, best: Chain) -> None:
        if best.rank is Rank.OWN and self._needs_poses:
            raise NoPoseError(
                f"nothing gives the pose of {best.world!r} ({self._poses.describe_frames()}); "
                f"publish tf or set pose_topic, or, if {best.world!r} does not move, make it the "
                "map's frame"
            )
