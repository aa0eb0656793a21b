"""Puts the map together from the sender's messages, in whatever order and number they come.

The link repairs its own losses. A reliable reader would hold everything up behind one lost packet,
and would not help after a restart.
"""

from collections import Counter, deque

import numpy as np

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import AXES
from pcsimp_ros.cloud.rewriting import narrowed
from pcsimp_ros.codec.decoder import decode
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.streaming.protocol import Heartbeat, Key, Piece, Report, pack, unpack

MOST_POINTS = 20_000_000
"""No map is larger than this."""
REMEMBERED_SESSIONS = 16
BEATS_TO_RETURN = 4
"""An earlier session is taken up again after so many heartbeats while the present one is silent."""


class MapReceiver:
    """Shows each tile's newest whole update. An earlier session's tiles stay until replaced."""

    def __init__(self) -> None:
        self.version = 0
        """Rises whenever the map changes."""
        self._session: int | None = None
        self._earlier: deque[int | None] = deque(maxlen=REMEMBERED_SESSIONS)
        self._earlier_beats: Counter[int] = Counter()
        """Each earlier session's heartbeats since the present one was last heard."""
        self._updates: dict[Key, dict[int, Piece]] = {}
        """The pieces of each tile's newest update in this session, by their numbers."""
        self._tiles: dict[Key, PointCloud] = {}
        self._matrix: tuple[float, ...] = ()
        self._header = Header()

    def receive(self, data: bytes, header: Header) -> bytes | None:
        """Takes a message, and returns a report if the sender needs one."""
        message = unpack(data)
        if isinstance(message, Report):
            return None
        if message.session != self._session:
            # An earlier session's message is a straggler, or comes from a second node.
            self._earlier_beats[message.session] += isinstance(message, Heartbeat)
            is_back = self._earlier_beats[message.session] >= BEATS_TO_RETURN
            if message.session in self._earlier and not is_back:
                return None
            self._earlier.append(self._session)
            self._session, self._updates = message.session, {}
        self._earlier_beats.clear()
        self.version += header.frame_id != self._header.frame_id
        self._header = header
        if isinstance(message, Piece):
            self._add(message)
            return None
        return self._compare(message)

    def cloud(self) -> PointCloud:
        """Returns the map, lined up with the robot."""
        tiles = list(self._tiles.values())
        if not tiles:
            return PointCloud.from_xyz(np.zeros((0, 3), np.float32), header=self._header)
        xyz = np.concatenate([tile.xyz for tile in tiles])
        if self._matrix:
            xyz = Transform.from_matrices(np.reshape(self._matrix, (1, 3, 4))).apply(xyz)
        names = [n for n in tiles[0].names if n not in AXES and all(n in t.names for t in tiles)]
        columns = {name: np.concatenate([tile.records[name] for tile in tiles]) for name in names}
        return PointCloud.from_xyz(narrowed(xyz), columns, header=self._header)

    def _add(self, piece: Piece) -> None:
        update = self._updates.setdefault(piece.key, {})
        first = next((known.first for known in update.values()), 0)
        if piece.first < first or piece.number in update:
            return
        if piece.first > first:
            update.clear()
        update[piece.number] = piece
        if len(update) < piece.pieces:
            return
        self._tiles.pop(piece.key, None)
        self.version += 1
        if data := b"".join(update[number].data for number in sorted(update)):
            room = MOST_POINTS - sum(map(len, self._tiles.values()))
            self._tiles[piece.key] = decode(data, 1, most_points=room)

    def _compare(self, heartbeat: Heartbeat) -> bytes | None:
        self.version += heartbeat.matrix != self._matrix
        self._matrix = heartbeat.matrix
        held = [number for update in self._updates.values() for number in update]
        if sum(held) != heartbeat.digest:
            return pack(Report(heartbeat.session, heartbeat.beat, held))
        if heartbeat.is_covered:
            for key in self._tiles.keys() - self._updates.keys():
                del self._tiles[key]
                self.version += 1
        return None
