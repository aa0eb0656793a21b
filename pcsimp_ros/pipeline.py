"""The per-frame step that the node and the offline commands share."""

from dataclasses import dataclass

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.core.api import Result, simplify_with
from pcsimp_ros.io.frame import Frame
from pcsimp_ros.settings import Settings


@dataclass(frozen=True)
class Reduced:
    frame: Frame
    result: Result


def reduce_frame(frame: Frame, settings: Settings) -> Reduced:
    result = simplify_with(frame.xyz, settings, skip_origin=True)
    kept = frame.take(result.indices)
    if settings.cluster_fields and frame.fields:
        kept = kept.with_columns(cluster_columns(result))
    return Reduced(kept, result)


def cluster_columns(result: Result) -> dict[str, Floats]:
    return {
        "cluster": result.cluster.astype(np.uint32),
        "membership": result.membership,
        "feature": result.feature.astype(np.uint8),
    }
