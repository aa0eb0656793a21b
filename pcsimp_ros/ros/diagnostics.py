"""The node's status on /diagnostics, with warnings that say what to do."""

import time
from collections.abc import Sequence
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from pcsimp_ros.io.other_types import remedy_for
from pcsimp_ros.ros.qos import Input

SILENCE = 3.0
"""Seconds without a message after which a publisher counts as silent."""


def input_problems(inputs: Sequence[Input], *, needs_each: bool) -> list[str]:
    """Returns what is wrong with the inputs. Without `needs_each`, one live input is enough."""
    if needs_each and len(inputs) > 1:
        return [problem for one in inputs for problem in input_problems([one], needs_each=True)]
    problems = [
        f"{source.topic} carries {msgtype}: "
        + (
            remedy_for(msgtype)
            or "remap points to a PointCloud2 topic and scan to a LaserScan topic"
        )
        for source in inputs
        for msgtype in sorted(source.other_types)
    ]
    offered = [source for source in inputs if source.publishers]
    if not offered:
        topics = " or ".join(source.topic for source in inputs)
        problems.append(
            f"no publisher on {topics}: start the driver, or remap to its topic, "
            "as in -r points:=/velodyne_points"
        )
    elif all(time.monotonic() - source.last_heard > SILENCE for source in offered):
        advice = "check that the sensor is sending, and any QoS overrides"
        if not offered[0].reliable:
            advice = (
                "it is best effort, which loses large clouds; make the driver reliable, "
                "or apply your middleware's config/*_large_clouds.xml"
            )
        problems.append(f"{offered[0].topic} has a publisher but no data: {advice}")
    return problems


def status(name: str, stamp: Any, problems: Sequence[str], figures: dict[str, str]) -> Any:
    """Returns the DiagnosticArray that reports these problems and figures."""
    entry = DiagnosticStatus(
        name=name,
        hardware_id="none",
        level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
        message=". ".join(problems) or "OK",
        values=[KeyValue(key=key, value=value) for key, value in figures.items()],
    )
    array = DiagnosticArray(status=[entry])
    array.header.stamp = stamp
    return array
