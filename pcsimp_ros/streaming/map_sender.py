"""Decides what to send of the map next: coarse before fine, near before far, and little at rest."""

import heapq
import math
import secrets
from collections import deque
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from pcsimp_ros.arrays import Ints
from pcsimp_ros.codec.encoder import encode, encode_cells
from pcsimp_ros.settings import Settings
from pcsimp_ros.streaming.bitrate import Allowance, for_link
from pcsimp_ros.streaming.map_tiles import TILE_SIDE, MapTile, MapTiles, difference
from pcsimp_ros.streaming.protocol import Heartbeat, Key, Piece, Report, pack

PIECE_BYTES = 1100
"""A message of this size fits in one packet, so a lost packet costs no more than itself."""
HEARTBEAT_PERIOD = 1.0
BURST = 0.05
FASTEST = 10e6
"""Bits a second, if max_bitrate is not set. A faster burst would overrun the receiver."""
TRICKLE = 10e3
"""Bits a second for slight changes, such as those that passers-by make."""
COARSE_CELL = 0.4
FEWEST_FOR_COARSE = 300
"""A tile with fewer points fits in one piece anyway."""
CLEAR_CHANGE, GREAT_CHANGE = 0.1, 0.5
MOVED = 1.0
"""Metres that the robot must have gone before clear changes are hurried again."""
MOST_OF_THE_MAP = 0.25
SILENT_PERIODS = 2
"""Once this many map periods pass with no new snapshot, the map is final."""


class Urgency(IntEnum):
    """The classes of work, in the order in which they are done."""

    COARSE = 0
    FINE = 1
    SLIGHT = 2


@dataclass
class _Track:
    """What has been sent of one tile."""

    wanted: MapTile | None = None
    is_steady: bool = False
    """Whether the last two snapshots agreed on it."""
    change: float = 1.0
    """How far what is wanted differs from the newest update."""
    outline: Ints | None = None
    """That of the newest update, or None if the receivers have no points here."""
    digest: int | None = None
    """That of the newest update, if it was fine."""
    epoch: int = -1
    pieces: list[Piece] = field(default_factory=list)
    beats: dict[int, int] = field(default_factory=dict)
    """For each of those pieces that has been sent, the number of the next heartbeat after it."""
    outbox: deque[Piece] = field(default_factory=deque)
    urgency: Urgency = Urgency.COARSE


class MapSender:
    """One session, which lasts while there is a subscriber and until the map is reset."""

    def __init__(self, generation: int) -> None:
        self.generation = generation
        self._session = secrets.randbits(32)
        self._tracks: dict[Key, _Track] = {}
        self._snapshot: MapTiles | None = None
        self._queue: list[tuple[Urgency, float, Key]] = []
        self._allowance = Allowance(BURST)
        self._trickle = Allowance(BURST)
        self._next_number = 1
        self._beat = 0
        self._next_beat = -math.inf
        self._updated = math.inf
        self._epoch = 0
        """Rises when the robot moves or the map is corrected. A tile is hurried once an epoch."""
        self._epoch_position = np.full(3, math.inf)
        self._is_final = False

    def update(self, snapshot: MapTiles, now: float) -> None:
        """Takes a new snapshot."""
        clearly_changed = 0
        for key in snapshot.tiles.keys() | self._tracks.keys():
            track, tile = self._tracks.setdefault(key, _Track()), snapshot.tiles.get(key)
            track.is_steady = bool(tile and track.wanted and tile.digest == track.wanted.digest)
            track.wanted = tile
            if tile and not track.is_steady:
                track.change = (
                    1 if track.outline is None else difference(tile.outline, track.outline)
                )
                clearly_changed += len(tile.cloud) * (track.change > CLEAR_CHANGE)
        points = sum(len(tile.cloud) for tile in snapshot.tiles.values())
        has_moved = np.linalg.norm(snapshot.position - self._epoch_position) > MOVED
        if has_moved or clearly_changed > MOST_OF_THE_MAP * points:
            self._epoch += 1
            self._epoch_position = snapshot.position
        self._snapshot, self._updated, self._is_final = snapshot, now, False
        self._plan()

    def hear(self, report: Report) -> None:
        """Queues the pieces that a receiver lacks, if they were sent before the heartbeat."""
        if report.session != self._session:
            return
        held = set(report.held)
        for track in self._tracks.values():
            lost = {n for n, beat in track.beats.items() if beat <= report.beat and n not in held}
            if lost := lost - {piece.number for piece in track.outbox}:
                if not track.outbox:
                    track.urgency = min(track.urgency, Urgency.FINE)
                track.outbox.extend(piece for piece in track.pieces if piece.number in lost)
        self._plan()

    def repeat_all(self) -> None:
        """Queues all that has been sent, for a new subscriber that may not report."""
        self.hear(Report(self._session, self._beat + 1, ()))

    def next_message(self, settings: Settings, bitrate: float | None, now: float) -> bytes | None:
        """Returns the message that is due, if there is one and the bitrate allows it."""
        if self._snapshot is None or self._allowance.left(bitrate or FASTEST, now) < 0:
            return None
        if not self._is_final and now - self._updated > SILENT_PERIODS * settings.map_period:
            self._is_final = True
            self._plan()
        if now >= self._next_beat:
            self._next_beat = now + HEARTBEAT_PERIOD
            data = pack(self._heartbeat(self._snapshot))
        elif self._queue and self._queue[0][0] < Urgency.SLIGHT:
            data = pack(self._next_piece(settings))
        elif self._queue and self._trickle.left(TRICKLE, now) >= 0:
            data = pack(self._next_piece(settings))
            self._trickle.spend(data)
        else:
            return None
        self._allowance.spend(data)
        return data

    def _heartbeat(self, snapshot: MapTiles) -> Heartbeat:
        self._beat += 1
        digest = sum(sum(track.beats) for track in self._tracks.values())
        is_covered = not self._queue or self._queue[0][0] > Urgency.COARSE
        return Heartbeat(self._session, self._beat, digest, is_covered, snapshot.matrix)

    def _need(self, track: _Track) -> Urgency | None:
        """Returns how urgently the tile needs a new update, if it needs one."""
        if track.wanted is None:
            return None if track.outline is None else Urgency.COARSE
        if track.wanted.digest == track.digest:
            return None
        if track.change > GREAT_CHANGE:
            return Urgency.COARSE
        is_due = track.epoch < self._epoch and (track.is_steady or track.change > CLEAR_CHANGE)
        return Urgency.FINE if track.digest is None or is_due or self._is_final else Urgency.SLIGHT

    def _plan(self) -> None:
        self._queue = []
        for key in self._tracks:
            self._enqueue(key)

    def _enqueue(self, key: Key) -> None:
        track = self._tracks[key]
        need = self._need(track)
        if track.outbox and need is not None and need < track.urgency:
            track.outbox.clear()  # What was being sent is out of date.
        if self._is_final:
            track.urgency = min(track.urgency, Urgency.FINE)
        urgency = track.urgency if track.outbox else need
        if urgency is Urgency.SLIGHT:
            # The tile that is under way goes first, and then the one that has waited longest.
            rank = 0.0 if track.outbox else track.pieces[0].first
            heapq.heappush(self._queue, (urgency, rank, key))
        elif urgency is not None:
            x, y, _ = self._epoch_position / TILE_SIDE - 0.5
            heapq.heappush(self._queue, (urgency, math.dist(key, (x, y)), key))

    def _next_piece(self, settings: Settings) -> Piece:
        urgency, _, key = heapq.heappop(self._queue)
        track = self._tracks[key]
        if not track.outbox:
            self._start_update(key, urgency, for_link(settings))
        piece = track.outbox.popleft()
        track.beats[piece.number] = self._beat + 1
        self._enqueue(key)
        return piece

    def _start_update(self, key: Key, urgency: Urgency, settings: Settings) -> None:
        track = self._tracks[key]
        tile = track.wanted
        track.outline = tile.outline if tile else None
        track.digest, track.change, track.urgency = None, 0, urgency
        if tile is None:
            data = b""
        elif urgency is Urgency.COARSE and len(tile.cloud) >= FEWEST_FOR_COARSE:
            data = encode_cells(tile.cloud, COARSE_CELL, settings)
        else:
            data = encode(tile.cloud, settings).data
            track.digest, track.epoch = tile.digest, self._epoch
        starts = range(0, max(len(data), 1), PIECE_BYTES)
        track.pieces = [
            Piece(
                self._session,
                key,
                self._next_number,
                place,
                len(starts),
                data[start : start + PIECE_BYTES],
            )
            for place, start in enumerate(starts)
        ]
        self._next_number += len(starts)
        track.beats = {}
        track.outbox.extend(track.pieces)
