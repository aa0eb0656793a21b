"""A front end and a mapper that are fed by hand."""

from pcsimp_ros.evaluation import simulator
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.front_end import FrontEnd, Output
from pcsimp_ros.io.bags.topics import encode
from pcsimp_ros.io.messages import read_message
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.poses.buffer import ODOMETRY, TF
from pcsimp_ros.poses.trajectory import PATH, read_path
from pcsimp_ros.settings import Settings
from support import drives
from support.messages import plain, transform


class Rig:
    def __init__(self, *, needs_poses=True, **settings):
        self.drops, self.told = drops, told = [], []
        settings = Settings(**settings)
        self.mapper = Mapper(settings, on_drop=drops.append, on_note=told.append, logs_poses=True)
        to_map = Output(self.mapper.add, lambda _, reason: drops.append(reason))
        self.front = FrontEnd(settings, to_map=to_map, on_note=told.append, needs_poses=needs_poses)
        self.poses = self.front.poses

    def add(self, cloud, now=0, topic=""):
        self.front.add(Frame(cloud, topic, now, self.mapper.settings))

    def frame(self, values, now=0, topic=""):
        self.add(read_message(plain(values), 10**6), now, topic)
        self.front.advance(now)

    def tf(self, *entry, static=False):
        self.poses.add_transforms(plain(transform(*entry)), static=static)

    def drive(self, route, seconds, **sensor):
        for at in seconds:
            self.poses.add_pose(plain(simulator.odometry(route, at)))
            self.add(simulator.spinning_frame(route, at, **sensor), at)
            self.front.advance(at)

    def play(self, *lists):
        """Takes lists of a recording's entries, in the order of their times."""
        for topic, kind, time, values in drives.in_order(*lists):
            if kind == ODOMETRY:
                self.poses.add_pose(plain(values))
            elif kind == TF:
                self.poses.add_transforms(plain(values), static=topic == "/tf_static")
            elif kind == PATH:
                self.mapper.follow(read_path(encode(PATH, values)))
            else:
                self.add(read_message(plain(values), 10**6), time / 1e9, topic)
            self.front.advance(time / 1e9)
        self.front.advance()
        return self

    def has_said(self, text):
        return any(text in note for note in self.told)

    @property
    def map(self):
        return self.mapper.state().snapshot(self.mapper.settings)

    @property
    def figures(self):
        return self.mapper.figures()
