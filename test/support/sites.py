"""Small drives that are paged out as long ones are."""

from contextlib import closing, contextmanager

import numpy as np
from scipy.spatial import cKDTree

from pcsimp_ros.io import files
from pcsimp_ros.mapping.sites.saving import SiteFile
from support import robots
from support.rig import Rig

GAP = 0.2


def drive(times, pose_at=robots.sensor_pose, parent="map"):
    """The robot goes 4 m in each of these seconds. The recording has ten frames a second."""
    entries = []
    for number, t in enumerate(times):
        entries.append(robots.link(number / 10, parent, "lidar", pose_at(t)))
        entries.append(robots.cloud(number / 10, robots.view(float(t))))
    return entries


def stack(times):
    return np.vstack([robots.moved(robots.sensor_pose(t), robots.view(float(t))) for t in times])


def widest_gap(xyz, wanted):
    return cKDTree(xyz).query(wanted)[0].max()


@contextmanager
def running(path, **given):
    """Yields a rig and its site, as the node has them."""
    settings = {"map_gap": GAP, "keep_moving": True, "refine_poses": "off"} | given
    rig = Rig(map_file=str(path), **settings)
    with closing(SiteFile(path, rig.mapper.settings)) as site:
        site.resume(rig.mapper)
        rig.save = lambda: site.save(rig.mapper.state())
        yield rig


def make(path, times, **given):
    with running(path, **given) as rig:
        rig.play(drive(times)).save()
    return files.read(path).xyz


def tile_names(path):
    return {file.name for file in (path / "tiles").iterdir()}
