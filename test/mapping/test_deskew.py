from dataclasses import replace

import numpy as np
import pytest

from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import scene, simulator
from support import drives, messages, robots
from support.rig import Rig

SWEEP = 0.1
# Each takes the sweep's start and the points' delays, and gives the field and the stamp's delay.
CONVENTIONS = {
    "Ouster": lambda _, delays: ("t", (delays * 1e9).astype("u4"), 0),
    "Velodyne": lambda _, delays: ("time", (delays - SWEEP).astype("f4"), SWEEP),
    "Hesai": lambda start, delays: ("timestamp", start + delays, 0),
    "RoboSense": lambda start, delays: ("timestamp", start + delays, SWEEP),
    "Livox": lambda start, delays: ("timestamp", (start + delays) * 1e9, 0),
    "Autoware": lambda _, delays: ("time_stamp", (delays * 1e9).astype("u4"), 0),
    "offsets, stamped at the end": lambda _, delays: ("time", delays.astype("f4"), SWEEP),
}


def swerving(seconds):
    """At one steady speed, a late stamp only shifts the whole map, and nothing could show it."""
    return simulator.driving(1)(4 * seconds + 4 * seconds**2)


def mapped(convention, *, is_rolling=True, **settings):
    clouds = []
    for t in robots.ticks(0, 1.5):
        frame = drives.sweep(t, swerving, is_rolling=is_rolling)
        delays = drives.sweep(0, is_rolling=True).records["t"] / 1e9
        name, times, late = convention(robots.stamp(t) / 1e9, delays)
        header = frame.header._replace(stamp=robots.stamp(t + late))
        clouds.append(replace(PointCloud.from_xyz(frame.xyz, {name: times}), header=header))
    rig = Rig(refine_poses="off", keep_moving=True, **settings)
    return rig.play(drives.odometry(swerving, 1.7), drives.frames(clouds))


@pytest.mark.parametrize("name", CONVENTIONS)
def test_each_point_is_placed_at_its_own_time(name):
    rig = mapped(CONVENTIONS[name])
    assert (rig.mapper.placed, rig.drops) == (16, [])
    assert drives.off(rig.map.xyz) < 0.01


def test_a_deskewed_cloud_is_left_alone_unless_the_user_insists():
    ouster = CONVENTIONS["Ouster"]
    assert drives.off(mapped(ouster, is_rolling=False).map.xyz) < 0.005
    assert drives.off(mapped(ouster, is_rolling=False, deskew="on").map.xyz) > 0.05
    assert drives.off(mapped(ouster, deskew="off").map.xyz) > 0.05


@pytest.mark.parametrize("scale", [0, np.nan, 1e30])
def test_useless_times_are_ignored_with_one_note(scale):
    rig = mapped(lambda _, delays: ("time", delays * scale, 0), is_rolling=False)
    assert drives.off(rig.map.xyz) < 0.005
    assert sum("is not de-skewed" in note for note in rig.told) == 1


def wiggling(seconds):
    half_yaw = 0.3 * np.sin(3 * seconds)
    return np.array([12 + seconds, 0, 1.2, 0, 0, np.sin(half_yaw), np.cos(half_yaw)])


@pytest.mark.parametrize("first_delay", [0, -SWEEP], ids=["stamped at start", "stamped at end"])
@pytest.mark.parametrize("order", [1, -1], ids=["forwards", "backwards"])
def test_the_order_and_the_stamp_of_a_scan_are_found(first_delay, order):
    angles = np.radians(np.arange(360))
    delays = first_delay + np.linspace(0, SWEEP, 360)[::order]
    entries = []
    for t in robots.ticks(0.2, 3):
        ranges = []
        for sector, times in zip(np.split(angles, 36), np.split(t + delays, 36), strict=True):
            pose = wiggling(times.mean())
            headings = sector + 0.6 * np.sin(3 * times)
            rays = np.stack([np.cos(headings), np.sin(headings), 0 * headings], axis=1)
            ranges += scene.cast(pose[:3], rays[:, None], 20)[0][:, 0].tolist()
        values = messages.scan(ranges, robots.stamp(t), time_increment=SWEEP / 359)
        values |= {"angle_min": 0.0, "angle_max": angles[-1], "angle_increment": angles[1]}
        values |= {"header": messages.header(robots.stamp(t), simulator.FRAME), "range_max": 20.0}
        entries.append(("/scan", "", robots.stamp(t), values))
    rig = Rig(refine_poses="off", keep_moving=True).play(drives.odometry(wiggling, 3), entries)
    assert drives.off(rig.map.xyz) < 0.02
