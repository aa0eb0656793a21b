from collections.abc import Sequence
from typing import Any

from pcsimp_ros.arrays import Bools, Floats, Ints

build: Any
MOST_NEIGHBOURS: int

class Cloud:
    size: int
    valid: int
    origin: list[float]
    unit: float
    side: float
    is_level: bool
    parted: list[int]
    occupied: list[int]
    index: Ints
    shared_bits: Ints
    repeats: Ints
    def points(self) -> Floats: ...
    def ascending_rows(self, places: Ints, /) -> Ints: ...
    def take(self, places: Ints, /) -> Cloud: ...

class GainTree:
    def __init__(
        self,
        cloud: Cloud,
        roots: Ints,
        weights: Floats,
        probe_of: Ints,
        importance: Floats | None,
        *,
        run_bits: int,
        steps: int,
        width: float,
        breadth: float,
        thickness: float,
        tail: float,
        tail_start: float,
        gap: float,
        threads: int,
    ) -> None: ...
    def split(self, threshold: float, /) -> int: ...
    def prune(self, count: int, /) -> None: ...
    def central_points(self) -> Ints: ...
    def medoids(self, normals: Floats, *, plane: float, tail: float) -> Ints: ...
    def sizes(self) -> Ints: ...
    def spread(self, by_group: Ints, /) -> Ints: ...

def find_roots(
    cloud: Cloud, voxel: float, usual_gain: float, most_groups: float, members: float, /
) -> Ints: ...
def find_cover(
    cloud: Cloud, reach: float, most_centres: int, threads: int, /
) -> tuple[Ints, Ints, Floats]: ...
def find_groups(
    cloud: Cloud,
    weights: Floats | None,
    labels: Ints,
    quotas: Ints,
    *,
    batch: int,
    steps: int,
    threads: int,
) -> tuple[Ints, Floats]: ...

class CellSet:
    def __init__(self, side: float, coarseness: float, capacity: int, /) -> None: ...
    def visit(self, xyz: Floats, *, claim: bool) -> Ints: ...

def order(
    xyz: Floats, limit: float, skip_origin: bool, borrow: bool, threads: int, /
) -> tuple[Cloud, Floats]: ...
def find_valid(xyz: Floats, limit: float, skip_origin: bool, /) -> Bools: ...
def find_neighbours(
    cloud: Cloud, stride: int, k: int, reach: float, threads: int, window: int = 0
) -> Ints: ...
def fit_shapes(
    cloud: Cloud, stride: int, neighbours: Ints, planar: bool, threads: int, /
) -> tuple[Floats, Floats, Floats]: ...
def nearest_probes(cloud: Cloud, stride: int, /) -> Ints: ...
def score_curvature(
    neighbours: Ints, probe_of: Ints, curvature: Floats, high: float, threshold: float, /
) -> Bools: ...
def assign(
    cloud: Cloud, centres: Floats, scales: Floats, moving: Bools, labels: Ints, threads: int
) -> None: ...
def describe(
    cloud: Cloud,
    weights: Floats | None,
    labels: Ints,
    wanted: Bools,
    bandwidth: float,
    vectors: Floats,
    into: Any,
    threads: int,
    /,
) -> None: ...
def tally(numbers: Ints, hits: Floats | None, totals: Floats, known: int) -> Ints: ...
def copy_rows(source: Any, rows: Ints, out: Any) -> None: ...
def sum_planes(
    xyz: Floats,
    nearest: Ints,
    points: Floats,
    normals: Floats,
    trust: Floats,
    centre: Floats,
    scale: float,
    /,
) -> tuple[int, float, float, float, float, Floats, Floats]: ...
def trace_rays(rays: Floats, width: int, height: int, short_by: float, /) -> Ints: ...
def move_points(xyz: Floats, matrices: Floats, places: Floats | None, /) -> Floats: ...

class PointTree:
    def __init__(self, xyz: Floats, is_wanted: Bools | None = None) -> None: ...
    def rows(self) -> Ints: ...
    def counts(self) -> Ints: ...
    def offsets_from(self, others: PointTree, threads: int, /) -> Floats: ...
    def nearest(self, xyz: Floats, reach: float, /) -> tuple[Floats, Ints]: ...
    def minor_axes(self, threads: int, /) -> tuple[Floats, Floats]: ...

class RangeImage:
    def __init__(
        self, xyz: Floats, sensor_from_map: Floats, pixel: float, is_planar: bool, /
    ) -> None: ...

def vote(
    views: Sequence[tuple[RangeImage, Floats, int, int]],
    points: Any,
    corrections: Floats,
    spans: Ints,
    rules: Any,
    threads: int,
    /,
) -> tuple[int, int]: ...
def encode_points(
    points: Ints, bits: Sequence[int], columns: Ints, *, with_positions: bool
) -> bytes: ...
def decode_points(
    data: bytes, count: int, bits: Sequence[int], columns: int, version: int, /
) -> tuple[Ints, Ints]: ...
def decode_values(
    data: bytes, points: Ints, bits: Sequence[int], columns: int, /
) -> tuple[Ints, Ints]: ...
def chain_order(axes: Ints, /) -> Ints: ...
def encode_sequence(streams: Ints, /) -> bytes: ...
def decode_sequence(data: bytes, count: int, streams: int, version: int, /) -> Ints: ...

class LeafModel:
    def __init__(
        self,
        weights: Ints,
        rate: int,
        height_steps: Sequence[int],
        slope_steps: Sequence[int],
        inputs: Ints,
        outputs: Ints,
        /,
    ) -> None: ...

def encode_leaves(leaves: Ints, level: int, model: LeafModel, /) -> bytes: ...
def decode_leaves(data: bytes, level: int, model: LeafModel, /) -> Ints: ...
def leaf_examples(leaves: Ints, level: int, model: LeafModel, /) -> Ints: ...
def leaf_sizes(leaves: Ints, fills: Sequence[int], /) -> Ints: ...
def fill_leaves(leaves: Ints, fills: Sequence[int], /) -> Ints: ...

class SampleTree:
    def __init__(self, samples: Floats, level: int, /) -> None: ...
    def search(self, rules: Any, model: LeafModel, /) -> Ints: ...
