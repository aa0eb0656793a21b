"""Reads the frames of a recording."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.extras import need
from pcsimp_ros.io.bags import describe_losses
from pcsimp_ros.io.bags.cut import Cut
from pcsimp_ros.library.cloud import Cloud
from pcsimp_ros.library.progress import with_progress
from pcsimp_ros.library.warning import warn_of
from pcsimp_ros.settings import DEFAULT_SETTINGS, Settings

if TYPE_CHECKING:
    from pcsimp_ros.io.bags.reader import Bag
    from pcsimp_ros.io.bags.topics import Topic


class TopicInfo(NamedTuple):
    """A topic's message type, and how many messages it has."""

    type: str
    messages: int


class Recording:
    """An open bag. Use it in a `with` statement, or close it, to remove its temporary files."""

    def __init__(self, bag: "Bag") -> None:
        self._bag = bag
        self._is_closed = False
        self.topics = {topic.name: TopicInfo(topic.type, topic.count) for topic in bag.topics}
        """Every topic, by its name."""

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Recording {str(self._bag.path)!r}, topics={list(self.topics)}>"

    def close(self) -> None:
        """Closes the bag. The clouds that it gave stay usable."""
        self._is_closed = True
        self._bag.close()

    def frames(
        self,
        topic: str | None = None,
        *,
        progress: bool = False,
        skip_damaged: bool = False,
        max_message_points: int = DEFAULT_SETTINGS.max_message_points,
    ) -> Iterator[Cloud]:
        """Yields a topic's clouds or scans in the order of recording, one in memory at a time.

        The topic may be left out if the bag has only one of them. A frame has all its message's
        points, the invalid ones too. One that cannot be read, or has over `max_message_points`,
        raises an InputError, or with `skip_damaged` is left out with a warning.
        """
        self._check_is_open()
        limit = Settings(max_message_points=max_message_points).max_message_points
        found = [each for each in self._bag.lidar_topics([topic] if topic else []) if each.count]
        if len(found) > 1:
            names = ", ".join(each.name for each in found)
            raise SettingError(f"{self._bag.path} has several LiDAR topics; name one of {names}")
        return self._frames(found[0], limit, progress=progress, skip_damaged=skip_damaged)

    def _frames(
        self, topic: "Topic", limit: int, *, progress: bool, skip_damaged: bool
    ) -> Iterator[Cloud]:
        self._check_is_open()
        lost_before = self._bag.lost.copy()
        for message in with_progress(self._bag.messages([topic]), topic.count, "frames", progress):
            try:
                cloud = message.read_cloud(limit)
            except InputError as error:
                if not skip_damaged:
                    raise InputError(
                        f"cannot read the message of {topic.name} that was recorded at "
                        f"{message.time / SECOND:.3f} s: {error}; skip_damaged=True passes over it"
                    ) from error
                self._bag.lose(topic, str(error))
            else:
                yield Cloud.of(cloud)
                self._check_is_open()
        losses = describe_losses(self._bag.lost - lost_before)
        if losses and not skip_damaged:
            raise InputError(f"{losses[0]}; skip_damaged=True passes over them")
        warn_of(losses)

    def _check_is_open(self) -> None:
        if self._is_closed:
            raise InputError(f"{self._bag.path} is closed; read its frames inside the with block")


def open_bag(
    path: str | PathLike[str], *, start: float = 0, duration: float | None = None
) -> Recording:
    """Opens a rosbag2 folder, or a .mcap, .db3 or ROS 1 .bag file. It needs no ROS.

    `start` and `duration` choose a part, in seconds from the bag's first message. What cannot be
    read raises an InputError. A bag that was cut off is read up to there, with a PcsimpWarning.
    """
    cut = Cut(start, duration)
    bag = need("pcsimp_ros.io.bags.reader").Bag(Path(path), cut)
    warn_of(bag.warnings)
    return Recording(bag)
