"""The sender and the receiver, with a list in place of the link and a counter for the clock."""

import numpy as np
import pytest

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.settings import Settings
from pcsimp_ros.streaming import protocol
from pcsimp_ros.streaming.bitrate import MESSAGE_OVERHEAD, FrameSender
from pcsimp_ros.streaming.map_receiver import MapReceiver
from pcsimp_ros.streaming.map_sender import MapSender
from pcsimp_ros.streaming.map_tiles import MapTiles, cut
from support.maps import gaps, street

BITRATE = 500_000
HEADER = Header(1, "map")
MAP = street()[::3]


class Wire:
    def __init__(self, loss=0.0):
        self.sender, self.receiver = MapSender(0), MapReceiver()
        self.now, self.bits, self.loss = 0.0, 0, loss
        self.rng = np.random.default_rng(0)

    def show(self, xyz, position=(12, 0, 0), matrix=()):
        tiles = cut(PointCloud.from_xyz(xyz))
        self.sender.update(MapTiles(tiles, HEADER, 0, np.array(position), matrix), self.now)
        return self

    def run(self, seconds):
        for _ in range(round(seconds / 0.02)):
            self.now += 0.02
            while data := self.sender.next_message(Settings(), BITRATE, self.now):
                self.bits += 8 * (len(data) + MESSAGE_OVERHEAD)
                report = self.rng.random() >= self.loss and self.receiver.receive(data, HEADER)
                if report and self.rng.random() >= self.loss:
                    self.sender.hear(protocol.unpack(report))
        return self

    def holds(self, xyz):
        found = self.receiver.cloud().xyz
        return len(found) == len(xyz) and gaps(xyz, found).max(initial=0) < 0.01


@pytest.mark.parametrize("loss", [0, 0.02, 0.3])
def test_the_receiver_ends_equal_whatever_is_lost_and_the_bitrate_holds(loss):
    wire = Wire(loss).show(MAP).run(1)
    assert 0.8 * BITRATE < wire.bits < 1.08 * BITRATE
    assert wire.run(20).holds(MAP)


def test_all_comes_coarsely_before_anything_finely_and_near_before_far():
    wire = Wire().show(MAP, position=(0, 0, 0)).run(0.02)
    assert 0 < wire.receiver.cloud().xyz[:, 0].max() < 16.5
    found = wire.run(0.3).receiver.cloud().xyz
    assert len(found) < len(MAP) / 2
    assert gaps(MAP, found).max() < 0.4


def test_only_the_tiles_that_changed_are_sent_again():
    wire = Wire().show(MAP).run(5)
    whole, wire.bits = wire.bits, 0
    grown = np.vstack([MAP, MAP[:500] + np.array([200, 0, 0])])
    assert wire.show(grown, position=(200, 0, 0)).run(5).holds(grown)
    assert wire.bits < whole / 10


def test_a_receiver_that_joins_late_or_restarts_catches_up():
    wire = Wire(0.02).show(MAP).run(10)
    wire.receiver = MapReceiver()
    assert wire.run(10).holds(MAP)


@pytest.mark.parametrize("after", [MAP[:0], MAP[MAP[:, 0] > 20]], ids=["reset", "restart"])
def test_a_new_session_removes_what_it_does_not_have(after):
    wire = Wire(0.02).show(MAP).run(10)
    wire.sender = MapSender(1)
    assert wire.show(after).run(10).holds(after)


def test_a_loop_closure_is_followed_at_full_speed_even_when_parked():
    wire = Wire(0.02).show(MAP).run(5)
    moved = MAP + np.array([20, 1.5, 0])
    assert wire.show(moved).run(8).holds(moved)


def test_a_pose_correction_costs_no_tile():
    wire = Wire().show(MAP).run(5)
    wire.bits = 0
    wire.show(MAP, matrix=tuple(np.eye(3, 4).ravel() + np.eye(12)[3] * 2)).run(2)
    assert wire.holds(MAP + np.array([2, 0, 0]))
    assert wire.bits < 10_000


def test_passers_by_cost_a_parked_robot_a_trickle_and_the_end_is_exact():
    wire = Wire().show(MAP).run(5).show(MAP).show(MAP)
    wire.bits = 0
    for _ in range(12):
        people = wire.rng.uniform((0, -5, 0), (30, 5, 0), (4, 1, 3))
        bodies = people + wire.rng.uniform(0, (0.4, 0.4, 1.8), (4, 200, 3))
        xyz = np.vstack([MAP, bodies.reshape(-1, 3)])
        wire.show(xyz).run(5)
    assert wire.bits / 60 < 20_000
    assert wire.run(15).holds(xyz)


@pytest.mark.parametrize("bitrate", [20_000, 200_000])
def test_frames_get_fewer_points_to_fit_the_bitrate(bitrate):
    sender, frame = FrameSender(), PointCloud.from_xyz(MAP[::4].astype("f4"))
    sent = [sender.compress(frame, Settings(), bitrate, step / 10) for step in range(100)]
    bits = sum(8 * (len(data) + MESSAGE_OVERHEAD) for data, _ in filter(None, sent[20:]))
    assert 0.85 * bitrate < bits / 8 <= bitrate
    assert sender.compress(frame, Settings(), None, 10)[1] == len(frame)


def test_a_place_that_comes_into_view_does_not_wait_behind_the_backlog():
    rng = np.random.default_rng(0)
    ground = rng.uniform((0, 0, 0), (160, 16, 0.3), (400_000, 3))
    is_hidden = np.linalg.norm(ground[:, :2] - (88, 8), axis=1) < 2
    wire = Wire().show(ground[~is_hidden], position=(60, 8, 0)).run(1)
    wire.show(ground, position=(140, 8, 0)).run(1)
    assert gaps(ground[is_hidden], wire.receiver.cloud().xyz).max() < 0.4


def test_the_receiver_returns_to_its_node_once_a_second_one_has_gone():
    wire = Wire(0.02).show(MAP[:3000]).run(5)
    first, wire.sender = wire.sender, MapSender(0)
    assert wire.show(MAP[-3000:]).run(5).holds(MAP[-3000:])
    wire.sender = first
    assert wire.show(MAP).run(15).holds(MAP)


def test_two_nodes_at_once_do_not_make_the_map_flicker():
    wire, other = Wire().show(MAP[:3000]).run(5), Wire().show(MAP[-3000:])
    other.receiver = wire.receiver
    for second in range(15):
        other.run(1)
        wire.run(1)
        assert second < 3 or wire.holds(MAP[-3000:])
