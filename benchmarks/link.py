"""The compressed map over 500 kbit/s with 2% loss: a drive at 10 m/s, then a stop among people."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from benchmarks.poor_link import poor_link
from benchmarks.rig import paced
from pcsimp_ros.evaluation import scene, simulator
from pcsimp_ros.io import files
from pcsimp_ros.io.messages import CLOUD, message_values, read_message
from pcsimp_ros.poses.buffer import ODOMETRY
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.launcher import node_process, wait_for
from pcsimp_ros.ros.messages import fill, message_class
from pcsimp_ros.ros.player import ros_node, spinning
from pcsimp_ros.settings import MOST_POINTS

BITRATE, LOSS = 500_000, 0.02
SPEED, RATE = 10, 10
DRIVING, SETTLING, PARKED, AFTERWARDS = 40, 35, 30, 45
"""Seconds. The last allows for three map periods, and then for sending the whole map again."""
NEAR, COVERED = 15, 0.5
"""The receiver has caught up when 95% of the points that near the robot have one this close."""


def route(seconds: float) -> np.ndarray:
    return simulator.driving(SPEED)(min(seconds, DRIVING))


def frame(seconds: float, *, with_people: bool = True) -> Any:
    x = route(seconds)[0]
    people = [scene.person(x - 15 + (1.3 * seconds + 8 * n) % 30, 2 * n - 3.3) for n in range(4)]
    traffic = people if with_people and seconds > DRIVING else []
    return simulator.spinning_frame(route, seconds, 32, 900, traffic=traffic)


def robot(folder: Path) -> None:
    parameters = {"mode": "map", "pose_topic": "odom", "max_bitrate": 0.95 * BITRATE}
    parameters["map_file"] = str(folder / "map.pcd")
    with node_process(parameters, {}, sys.stdout), ros_node("driver") as node:
        clouds = node.create_publisher(message_class(CLOUD), "points", qos.profile(10))
        poses = node.create_publisher(message_class(ODOMETRY), "odom", qos.profile(10))
        wait_for(lambda: node.count_subscribers("/pcsimp/map/compressed"), "the receiver", 60)
        wait_for(poses.get_subscription_count, "the node")
        (folder / "start").write_text(str(time.time()))
        for step in paced(RATE * (DRIVING + SETTLING + PARKED), RATE):
            poses.publish(fill(message_class(ODOMETRY)(), simulator.odometry(route, step / RATE)))
            clouds.publish(fill(message_class(CLOUD)(), message_values(frame(step / RATE))))
        time.sleep(AFTERWARDS)


def operator(folder: Path) -> None:
    def keep(message: Any) -> None:
        np.save(folder / f"{time.time():.3f}.npy", read_message(message, MOST_POINTS).xyz)

    with node_process({}, {}, sys.stdout, "receive"), ros_node("viewer") as node, spinning(node):
        profile = qos.profile(1, latched=True)
        node.create_subscription(message_class(CLOUD), "/pcsimp_receiver/map", keep, profile)
        sys.stdin.read()


def delays(folder: Path, start: float) -> list[float]:
    """For each second of the drive, how much later the receiver had what was near the robot."""
    waiting, found = {}, []
    for seconds in range(DRIVING):
        xyz = frame(seconds).xyz
        pose = simulator.Transform.from_poses(route(seconds)[None])
        waiting[seconds] = pose.apply(xyz[np.linalg.norm(xyz, axis=1) < NEAR][::20])
    for path in sorted(folder.glob("*.npy")):
        now, xyz = float(path.stem) - start, np.load(path)
        for seconds in [due for due in waiting if due < now]:
            near = xyz[np.abs(xyz[:, 0] - route(seconds)[0]) < NEAR + 1]
            if len(near) and np.mean(cKDTree(near).query(waiting[seconds])[0] < COVERED) > 0.95:
                found.append(now - seconds)
                del waiting[seconds]
    return found + [np.inf] * len(waiting)


def main() -> None:
    # Each namespace has no other interface, so discovery on its subnet reaches only the other.
    environment = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
    environment["FASTDDS_BUILTIN_TRANSPORTS"] = "UDPv4"
    with tempfile.TemporaryDirectory() as name, poor_link(BITRATE, LOSS) as link:
        folder = Path(name)

        def start(namespace: str, role: str) -> "subprocess.Popen[bytes]":
            command = ["ip", "netns", "exec", namespace, sys.executable, "-m", __name__, role, name]
            return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE)

        with start(link.names[1], "operator"), start(link.names[0], "robot"):
            wait_for((folder / "start").exists, "the drive", 70)
            rates = []
            for seconds in DRIVING, SETTLING, PARKED:
                before = link.sent
                time.sleep(seconds)
                rates.append(8 * (link.sent - before) / seconds / 1000)
        behind = delays(folder, float((folder / "start").read_text()))
        sent, received = files.read(folder / "map.pcd").xyz, np.load(max(folder.glob("*.npy")))
    print("kbit/s on the wire: driving {:.0f}, just after {:.0f}, parked {:.1f}".format(*rates))
    print(f"Behind near the robot: median {np.median(behind):.1f} s, at most {max(behind):.1f} s")
    print("Seconds behind, in the order of catching up:", np.round(behind).tolist())
    gap = cKDTree(received).query(sent)[0].max()
    print(f"At the end: {len(received):,} of {len(sent):,} points, at most {gap:.4f} m apart")


if __name__ == "__main__":
    {"robot": robot, "operator": operator}[sys.argv[1]](Path(sys.argv[2]))
