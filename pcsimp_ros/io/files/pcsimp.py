"""Our own compressed format. The package `codec` does the work."""

from pathlib import Path

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import join
from pcsimp_ros.codec.decoder import decode
from pcsimp_ros.codec.encoder import encode
from pcsimp_ros.io.files.columns import scalar_columns
from pcsimp_ros.settings import DEFAULT_SETTINGS, Settings


def read(path: Path, region: Floats | None = None) -> PointCloud:
    """Returns the file's points, or those within a region."""
    return decode(path.read_bytes(), DEFAULT_SETTINGS.thread_count, region=region)


def write(path: Path, cloud: PointCloud, settings: Settings) -> list[str]:
    """Writes the points, or with map_bytes or max_error a description of their surfaces."""
    if any(values.ndim > 1 for values in cloud.columns().values()):
        cloud = PointCloud(join(scalar_columns(cloud)), cloud.header, file=cloud.file)
    encoded = encode(cloud, settings)
    path.write_bytes(encoded.data)
    return encoded.notes
