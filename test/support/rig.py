"""A mapper that is fed by hand."""

from pcsimp_ros.evaluation import simulator
from pcsimp_ros.io.messages import read_message
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.poses.buffer import ODOMETRY, TF
from pcsimp_ros.poses.trajectory import PATH, read_path
from pcsimp_ros.settings import Settings
from support import drives
from support.messages import plain, transform


class Rig:
    def __init__(self, **settings):
        self.drops, self.told = [], []
        self.mapper = Mapper(
            Settings(**settings), on_drop=self.drops.append, on_note=self.told.append
        )

    def frame(self, values, now=0):
        self.mapper.add(read_message(plain(values), 10**6), now)
        self.mapper.advance(now)

    def tf(self, *entry, static=False):
        self.mapper.poses.add_transforms(plain(transform(*entry)), static=static)

    def drive(self, route, seconds, **sensor):
        for at in seconds:
            self.mapper.poses.add_pose(plain(simulator.odometry(route, at)))
            self.mapper.add(simulator.spinning_frame(route, at, **sensor), at)
            self.mapper.advance(at)

    def play(self, *lists):
        """Takes lists of a recording's entries, in the order of their times."""
        for topic, kind, time, values in drives.in_order(*lists):
            if kind == ODOMETRY:
                self.mapper.poses.add_pose(plain(values))
            elif kind == TF:
                self.mapper.poses.add_transforms(plain(values), static=topic == "/tf_static")
            elif kind == PATH:
                self.mapper.follow(read_path(plain(values)))
            else:
                self.mapper.add(read_message(plain(values), 10**6), time / 1e9)
            self.mapper.advance(time / 1e9)
        self.mapper.finish()
        return self

    @property
    def map(self):
        return self.mapper.state().snapshot(self.mapper.settings)

    @property
    def figures(self):
        return self.mapper.builder.figures()
