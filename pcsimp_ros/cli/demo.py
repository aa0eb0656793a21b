"""`pcsimp demo`: a recording goes through the real node, in another process, over DDS."""

import argparse
import itertools
import statistics
from pathlib import Path

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.bags import open_bag
from pcsimp_ros.cli.console import say, show, show_table
from pcsimp_ros.cli.outputs import check_output
from pcsimp_ros.cli.round_trip import RoundTrip
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError
from pcsimp_ros.evaluation import peers, pictures, simulator
from pcsimp_ros.evaluation.measures import MEASURES, Reference
from pcsimp_ros.io import files
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.bags.writer import write_bag, write_values
from pcsimp_ros.io.messages import CLOUD
from pcsimp_ros.mapping.inputs.recording import Source, map_recording
from pcsimp_ros.ros.markers import MARKERS
from pcsimp_ros.setting_rules import Group
from pcsimp_ros.settings import Settings, names_in

SIMULATED_SECONDS = 4
MAP_POINTS = 100_000
NODE_PARAMETERS = {"mode": "both", "lossless": True, "map_points": MAP_POINTS}
STACKED = {"deskew": "off", "keep_moving": True, "refine_poses": "off", "trajectory_topic": ""}
THOUSAND = 1000
USAGE = "[BAG]"


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    text = "Play this recording instead of a simulated one."
    parser.add_argument("input", type=Path, nargs="?", metavar="BAG", help=text)
    shared.add_one_topic(parser)
    text = "Simulate 64 spinning beams on a car, which is the default, or a nodding SICK LMS100."
    parser.add_argument("--sensor", choices=("spinning", "lms100"), default="spinning", help=text)
    shared.add_start(parser)
    text = "Play this many seconds of the bag. The default is 20."
    flags = "--duration", "--seconds"
    parser.add_argument(*flags, type=shared.positive, default=20.0, metavar="S", help=text)
    text = "Put the results in this new folder. By default it is a numbered one in pcsimp_demo/."
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help=text)
    shared.add_settings(parser, shared.REDUCTION | names_in(Group.MAP))


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    shared.settings_from(options)  # This refuses a bad setting before the node starts.
    numbered = (Path("pcsimp_demo", str(number)) for number in itertools.count(1))
    output = options.output or next(path for path in numbered if not path.exists())
    check_output(output, [], force=False)
    heading = "" if options.input else "Simulated LiDAR"
    with staged(output, replace=False) as folder:
        folder.mkdir()
        source = options.input or folder / "simulated_input"
        if not options.input:
            entries = simulator.recording(options.sensor, SIMULATED_SECONDS, is_ideal=False)
            write_values(source, entries)
        trip = _play(options, source, folder)
        reduced = _record_answers(trip, folder / "reduced")
        _report_frames(trip, reduced, folder / "before_after.png", heading)
        _draw_map(options, source, folder / "map.pcd", heading)
    show(f"Picture: {output / 'before_after.png'}")
    show(f"Bag of the node's output: {output / 'reduced'}")
    if (output / "map.pcd").exists():
        show(f"Map: {output / 'map.pcd'}, pictured in {output / 'map.png'}")
    return 0


def _play(options: argparse.Namespace, source: Path, folder: Path) -> RoundTrip:
    parameters = NODE_PARAMETERS | shared.given_settings(options)
    parameters["map_file"] = str(folder / "map.pcd")
    with open_bag(source, shared.cut_from(options)) as bag:
        topic = bag.main_topic(options.topic)
        name = f"{topic.name} of {options.input}" if options.input else "a simulated LiDAR"
        show(f"Sending {name} through pcsimp_node")
        trip = RoundTrip(topic)
        trip.run(bag, parameters, folder / "node.log")
    return trip


def _record_answers(trip: RoundTrip, path: Path) -> list[PointCloud]:
    """Writes what the node published to a bag, and returns the clouds."""
    topics = Topic.standard("/pcsimp/points", CLOUD), Topic.standard("/pcsimp/clusters", MARKERS)
    clouds, markers = (
        [
            Message(topic, sent.recorded, answer.data)
            for sent, answer in zip(trip.sent, inbox, strict=False)
        ]
        for topic, inbox in zip(topics, (trip.clouds, trip.markers), strict=True)
    )
    write_bag(path, topics, sorted(clouds + markers, key=lambda message: message.time))
    return [message.read_cloud() for message in clouds]


def _report_frames(trip: RoundTrip, reduced: list[PointCloud], picture: Path, heading: str) -> None:
    if trip.sample is None or not len(reduced[trip.sample[0]]):
        raise InputError("the topic starts with no valid points; choose another with --topic")
    pairs = zip(trip.sent, trip.clouds, strict=False)
    delays = [(answer.time - sent.time) * THOUSAND for sent, answer in pairs]
    show(
        f"{len(reduced):,} frames: {trip.points_in / len(reduced):,.0f} points in and "
        f"{statistics.fmean(map(len, reduced)):,.0f} out, on average"
    )
    show(
        f"Latency from publish to receipt: median {statistics.median(delays):.1f} ms, "
        f"worst {max(delays):.1f} ms"
    )

    index, sample = trip.sample
    reference = Reference(sample.xyz, skip_origin=True)
    points, kept = reference.points, reduced[index].xyz
    voxels = points[peers.voxel_grid(points, peers.voxel_size(points, len(kept)))]
    rows = [[f"Error of frame {index} (mm)", "points", *MEASURES]]
    for name, xyz in ("pcsimp", kept), ("voxel grid", voxels):
        errors = [f"{error * THOUSAND:.1f}" for error in reference.errors(xyz).values()]
        rows.append([name, f"{len(xyz):,}", *errors])
    show_table(rows)
    clouds = {"Input frame": points, "pcsimp": kept, "Voxel grid": voxels}
    pictures.side_by_side(clouds, heading).savefig(picture, dpi=pictures.DPI)


def _draw_map(options: argparse.Namespace, source: Path, saved: Path, heading: str) -> None:
    """Draws the node's map beside the one that the same frames give if they are only stacked."""
    if not saved.exists():
        say("note: there is no map, since the frames had no poses; node.log says why")
        return
    settings = Settings(map_points=MAP_POINTS).changed(**shared.given_settings(options) | STACKED)
    with open_bag(source, shared.cut_from(options)) as bag:
        topic = bag.main_topic(options.topic).name
    _, stacked = map_recording(Source(source, [topic], shared.cut_from(options)), settings)
    clouds = {
        "Frames stacked by their poses": stacked.snapshot(settings).xyz,
        "The node's map": files.read(saved).xyz,
    }
    pictures.side_by_side(clouds, heading).savefig(saved.with_suffix(".png"), dpi=pictures.DPI)
