"""`pcsimp demo`: a recording goes through the real node, in another process, over DDS."""

import argparse
import itertools
import statistics
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.bags import open_bag
from pcsimp_ros.cli.console import say, show, show_table
from pcsimp_ros.cli.map import pose_topics
from pcsimp_ros.errors import InputError, PcsimpError
from pcsimp_ros.evaluation import peers, pictures, simulator
from pcsimp_ros.evaluation.measures import MEASURES, Reference
from pcsimp_ros.io import files
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic, encode
from pcsimp_ros.io.bags.writer import write_bag
from pcsimp_ros.io.frame import CLOUD, LIDAR_TYPES, Frame, read_frame
from pcsimp_ros.ros.launcher import keep_local, node_process, wait_for
from pcsimp_ros.ros.markers import MARKERS
from pcsimp_ros.settings import MOST_POINTS

SIMULATED_SECONDS = 4


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, nargs="?", metavar="BAG", help="your own recording")
    parser.add_argument("--topic", metavar="T", help="of the bag (default: the one with most data)")
    text = "the simulated sensor: 64 spinning beams on a car (default), or a nodding SICK LMS100"
    parser.add_argument("--sensor", choices=("spinning", "lms100"), default="spinning", help=text)
    text = "how much of the bag to play (default: 20)"
    parser.add_argument("--seconds", type=shared.positive, default=20.0, metavar="S", help=text)
    text = "a new folder for the results (default: the next free number under pcsimp_demo/)"
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help=text)
    shared.add_settings(parser, (*shared.REDUCTION, "map"))


def run(options: argparse.Namespace) -> int:
    shared.settings_from(options)
    numbered = (Path("pcsimp_demo", str(n)) for n in itertools.count(1))
    output = options.output or next(path for path in numbered if not path.exists())
    shared.check_output(output, [], force=False)
    with staged(output, replace=False) as folder:
        folder.mkdir()
        with open_bag(
            options.input or _simulate(options.sensor, folder / "simulated_input")
        ) as bag:
            topic = bag.main_topic(options.topic)
            source = f"{topic.name} of {options.input}" if options.input else "a simulated LiDAR"
            show(f"Sending {source} through pcsimp_node")
            trip = _RoundTrip(bag, topic, options, folder)
        _report(trip, folder, "" if options.input else "Simulated LiDAR")
    show(f"Picture: {output / 'before_after.png'}")
    show(f"Bag of the node's output: {output / 'reduced'}")
    if (output / "map.pcd").exists():
        show(f"Map: {output / 'map.pcd'}, pictured in {output / 'map.png'}")
    return 0


def _simulate(sensor: str, path: Path) -> Path:
    steps = list(simulator.recording(sensor, SIMULATED_SECONDS))
    topics = {
        name: Topic.standard(name, kind) for name, kind in {s[0]: s[1] for s in steps}.items()
    }
    messages = (Message(topics[name], at, encode(kind, values)) for name, kind, at, values in steps)
    write_bag(path, list(topics.values()), messages)
    return path


class _RoundTrip:
    """Plays the topic at its own speed, and collects what the node publishes."""

    def __init__(self, bag: Bag, topic: Topic, options: argparse.Namespace, folder: Path) -> None:
        keep_local()
        from pcsimp_ros.ros import qos
        from pcsimp_ros.ros.messages import message_class
        from pcsimp_ros.ros.player import Player, ros_node, spinning

        self._topic = topic
        self.sent: list[tuple[float, int]] = []
        """When each readable frame was sent, and its record time."""
        self.sample: tuple[int, Frame] | None = None
        self.points_in = 0
        self.clouds: list[tuple[float, bytes]] = []
        self.markers: list[tuple[float, bytes]] = []
        given = shared.given_settings(options)
        poses = pose_topics(bag, given.get("pose_topic", ""))
        parameters = {"mode": "both", "lossless": True, "map_points": 100_000, **given}
        parameters["map_file"] = str(folder / "map.pcd")
        remaps = {"points" if topic.type == CLOUD else "scan": topic.name}
        others = [t for t in bag.topics if t.type not in LIDAR_TYPES]
        with (
            (folder / "node.log").open("w") as log,
            ros_node("pcsimp_demo") as node,
            node_process(parameters, remaps, log) as process,
        ):
            for kind, name, inbox in (
                (CLOUD, "points", self.clouds),
                (MARKERS, "clusters", self.markers),
            ):

                def collect(data: bytes, inbox: list[Any] = inbox) -> None:
                    inbox.append((time.monotonic(), data))

                profile = qos.profile(10, keep_all=True)
                node.create_subscription(
                    message_class(kind), f"/pcsimp/{name}", collect, profile, raw=True
                )
            player = Player(node, [topic, *others])
            with spinning(node):
                wait_for(lambda: player.has_listener() or process.poll() is not None, "the node")
                if process.poll() is not None:
                    raise PcsimpError(f"the node ended: {(folder / 'node.log').read_text()[-300:]}")
                for source, publisher in player.publishers.items():
                    if source in poses or source.name in ("/tf", "/tf_static"):
                        wait_for(publisher.get_subscription_count, f"the node on {source.name}")
                time.sleep(1)
                end = next(bag.messages([topic])).time + options.seconds * 1e9
                messages = itertools.takewhile(
                    lambda m: m.time <= end, bag.messages(player.publishers)
                )
                player.play(messages, 1.0, self._note)
                wait_for(lambda: len(self.clouds) >= len(self.sent), "the node's answers", 120)
                player.finish()
                time.sleep(0.5)

    def _note(self, message: Message) -> None:
        if message.topic is self._topic:
            with suppress(InputError):
                frame = read_frame(message.decode(), MOST_POINTS)
                if not self.sample or len(frame.rows) > 2 * len(self.sample[1].rows):
                    self.sample = len(self.sent), frame
                self.points_in += len(frame.rows)
                self.sent.append((time.monotonic(), message.time))


def _report(trip: _RoundTrip, folder: Path, heading: str) -> None:
    outputs = Topic.standard("/pcsimp/points", CLOUD), Topic.standard("/pcsimp/clusters", MARKERS)
    messages = [
        Message(topic, recorded, data)
        for topic, inbox in zip(outputs, (trip.clouds, trip.markers), strict=True)
        for (_, recorded), (_, data) in zip(trip.sent, inbox, strict=False)
    ]
    write_bag(folder / "reduced", outputs, sorted(messages, key=lambda message: message.time))
    frames = [read_frame(m.decode(), MOST_POINTS) for m in messages[: len(trip.sent)]]
    if not trip.sample or not len(frames[trip.sample[0]].rows):
        raise InputError("the topic starts with no valid points; choose another with --topic")
    delays = [(got - at) * 1e3 for (at, _), (got, _) in zip(trip.sent, trip.clouds, strict=False)]
    show(
        f"{len(frames):,} frames: {trip.points_in / len(frames):,.0f} points in and "
        f"{statistics.fmean(len(f.rows) for f in frames):,.0f} out, on average"
    )
    show(
        f"Latency from publish to receipt: median {statistics.median(delays):.1f} ms, worst "
        f"{max(delays):.1f} ms"
    )

    index, sample = trip.sample
    reference, kept = Reference(sample.xyz, skip_origin=True), frames[index].xyz
    points = reference.points
    voxels = points[peers.voxel_grid(points, peers.voxel_size(points, len(kept)))]
    rows = [[f"Error of frame {index} (mm)", "points", *MEASURES]]
    for name, cloud in ("pcsimp", kept), ("voxel grid", voxels):
        rows.append(
            [name, f"{len(cloud):,}", *(f"{e * 1e3:.1f}" for e in reference.errors(cloud).values())]
        )
    show_table(rows)

    clouds = {"Input frame": points, "pcsimp": kept, "Voxel grid": voxels}
    pictures.side_by_side(clouds, heading).savefig(folder / "before_after.png", dpi=110)
    if (folder / "map.pcd").exists():
        whole = {"Map from all frames": files.read(folder / "map.pcd").xyz}
        pictures.side_by_side(whole, heading).savefig(folder / "map.png", dpi=110)
    else:
        say("note: there is no map, since the frames had no poses; node.log says why")
