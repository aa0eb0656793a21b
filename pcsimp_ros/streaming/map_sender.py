"""Decides what to send of the map next: coarse before fine, near before far, and little at rest."""

import heapq
import math
import secrets
from collections import deque
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from pcsimp_ros.codec.encoder import encode, encode_cells
from pcsimp_ros.settings import Settings
from pcsimp_ros.streaming.bitrate import Allowance, for_link
from pcsimp_ros.streaming.map_tiles import TILE_SIDE, MapTile, MapTiles, Outline
from pcsimp_ros.streaming.protocol import Heartbeat, Key, Piece, Report, pack

PIECE_BYTES = 1100
"""A message of this size fits in one packet, so a lost packet costs no more than itself."""
HEARTBEAT_PERIOD = 1.0
BURST = 0.05
FASTEST = 10e6
"""Bits a second, if max_bitrate is not set. A faster burst would overrun the receiver."""
TRICKLE = 6e3
"""Bits a second for slight changes, such as those that passers-by make."""
COARSE_CELL = 0.4
FEWEST_FOR_COARSE = 300
"""A tile with fewer points fits in one piece anyway."""
CLEAR_CHANGE, GREAT_CHANGE = 0.1, 0.3
MOVED = 1.0
MOST_OF_THE_MAP = 0.25
"""The map is astir if the robot has gone so many metres, or this share has clearly changed."""
NEARBY, SMALL_GAIN = 70.0, 0.01
"""While the link is behind, a tile within so many metres is hurried if it gains this share."""
SNAPSHOTS_TO_SETTLE = 2
"""Changes are hurried while it is astir, and for this many snapshots after that."""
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
    need: Urgency | None = None
    """How urgently it needs a new update, if it needs one."""
    outline: Outline | None = None
    """That of the newest update, or None if the receivers have no points here."""
    digest: int | None = None
    """That of the newest update, if it was fine."""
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
        self._calm_snapshots = 0
        self._position = np.full(3, math.inf)
        self._is_final = False

    def update(self, snapshot: MapTiles, now: float) -> None:
        """Takes a new snapshot."""
        changes = {key: self._change(key, tile) for key, tile in snapshot.tiles.items()}
        sizes = [(len(snapshot.tiles[key].cloud), change) for key, change in changes.items()]
        changed = sum(size for size, change in sizes if change > CLEAR_CHANGE)
        has_moved = np.linalg.norm(snapshot.position - self._position) > MOVED
        self._calm_snapshots += 1
        if has_moved or changed > MOST_OF_THE_MAP * sum(size for size, _ in sizes):
            self._calm_snapshots, self._position = 0, snapshot.position
        is_behind = bool(self._queue) and self._queue[0][0] < Urgency.SLIGHT
        for key, track in self._tracks.items():
            tile = snapshot.tiles.get(key)
            track.need = self._need(track, tile, changes.get(key, 1))
            track.wanted = tile
            if is_behind and has_moved and self._has_news_nearby(key):
                track.need = Urgency.COARSE  # Its turn to go in full would come too late.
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

    def _change(self, key: Key, tile: MapTile) -> float:
        track = self._tracks.setdefault(key, _Track())
        if track.digest == tile.digest:
            return 0
        return tile.outline.difference(track.outline) if track.outline else 1

    def _need(self, track: _Track, tile: MapTile | None, change: float) -> Urgency | None:
        if tile is None or track.outline is None:
            return Urgency.COARSE if tile or track.outline else None
        if tile.digest == track.digest:
            return None
        is_coarse = track.digest is None
        if self._calm_snapshots > SNAPSHOTS_TO_SETTLE:
            is_due = is_coarse or track.need is Urgency.FINE or change > GREAT_CHANGE
            return Urgency.FINE if is_due else Urgency.SLIGHT
        if change > (CLEAR_CHANGE if is_coarse else GREAT_CHANGE):
            return Urgency.COARSE
        is_steady = track.wanted is not None and track.wanted.digest == tile.digest
        is_due = is_coarse or is_steady or change > CLEAR_CHANGE
        return Urgency.FINE if is_due else Urgency.SLIGHT

    def _has_news_nearby(self, key: Key) -> bool:
        """Returns whether the tile is near the robot, and has places that the receivers lack."""
        track = self._tracks[key]
        if track.wanted is None or track.outline is None or self._distance(key) > NEARBY:
            return False
        return track.wanted.outline.gain(track.outline) > SMALL_GAIN

    def _distance(self, key: Key) -> float:
        """Returns how far the tile's centre is from the robot."""
        return TILE_SIDE * math.dist(key, self._position[:2] / TILE_SIDE - 0.5)

    def _plan(self) -> None:
        self._queue = []
        for key in self._tracks:
            self._enqueue(key)

    def _enqueue(self, key: Key) -> None:
        track = self._tracks[key]
        need = Urgency.FINE if self._is_final and track.need is Urgency.SLIGHT else track.need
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
            heapq.heappush(self._queue, (urgency, self._distance(key), key))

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
        track.digest, track.need, track.urgency = None, None, urgency
        if tile is None:
            data = b""
        elif urgency is Urgency.COARSE and len(tile.cloud) >= FEWEST_FOR_COARSE:
            data = encode_cells(tile.cloud, COARSE_CELL, settings)
            track.need = Urgency.FINE
        else:
            data = encode(tile.cloud, settings).data
            track.digest = tile.digest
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
