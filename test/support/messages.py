"""Message values as drivers send them, and plain objects that carry them to the readers."""

from types import SimpleNamespace

import numpy as np

from support.clouds import room

CODES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}
STAMP = 1455912720_787587873
_AUTOWARE = "intensity@12:u1 return_type@13:u1 channel@14:u2"
DRIVERS = {
    # point_step, the fields after x, y and z, rows, and the value of a no-return
    "velodyne": (22, "intensity@12:f4 ring@16:u2 time@18:f4", 125, np.nan),
    "ouster": (
        48,
        "intensity@16:f4 t@20:u4 reflectivity@24:u2 ring@26:u2 ambient@28:u2 range@32:u4",
        16,
        0,
    ),
    "livox": (26, "intensity@12:f4 tag@16:u1 line@17:u1 timestamp@18:f8", 1, 0),
    "hesai": (26, "intensity@12:f4 ring@16:u2 timestamp@18:f8", 1, 0),
    "rslidar": (16, "intensity@12:f4", 125, np.nan),
    "rslidar_xyzif": (17, "intensity@12:f4 feature@16:u1", 16, np.nan),
    "rslidar_xyzirtf": (27, "intensity@12:f4 ring@16:u2 timestamp@18:f8 feature@26:u1", 16, np.nan),
    "sick": (16, "intensity@12:f4", 1, np.finfo("f4").max),
    "realsense": (20, "rgb@16:f4", 1, 0),
    "autoware_xyzirc": (16, _AUTOWARE, 1, np.nan),
    "autoware_xyzircaedt": (
        32,
        f"{_AUTOWARE} azimuth@16:f4 elevation@20:f4 distance@24:f4 time_stamp@28:u4",
        1,
        np.nan,
    ),
}


def header(stamp=STAMP, frame_id="lidar"):
    return {"stamp": {"sec": stamp // 10**9, "nanosec": stamp % 10**9}, "frame_id": frame_id}


def cloud(xyz, step=12, extra="", height=1, stamp=STAMP, frame_id="lidar", **changes):
    """Every byte but the coordinates is random, padding included."""
    xyz = np.asarray(xyz, "<f4").reshape(-1, 3)
    rows = np.random.default_rng(len(xyz)).integers(0, 256, (len(xyz), step), np.uint8)
    rows[:, :12] = np.ascontiguousarray(xyz).view(np.uint8)
    fields = [
        entry.replace("@", ":").split(":") for entry in f"x@0:f4 y@4:f4 z@8:f4 {extra}".split()
    ]
    return {
        "header": header(stamp, frame_id),
        "height": height,
        "width": len(xyz) // height,
        "fields": [
            {"name": n, "offset": int(o), "datatype": CODES[t], "count": 1} for n, o, t in fields
        ],
        "is_bigendian": False,
        "point_step": step,
        "row_step": len(xyz) // height * step,
        "data": rows.reshape(-1),
        "is_dense": True,
        **changes,
    }


def driver_cloud(name):
    """2,000 points, of which every fourth is a no-return."""
    step, extra, height, nothing = DRIVERS[name]
    xyz = room(2000)
    xyz[::4] = nothing
    return cloud(xyz, step, extra, height)


def scan(ranges, stamp=STAMP, frame_id="lidar", **changes):
    return {
        "header": header(stamp, frame_id),
        "angle_min": -2.35619449,
        "angle_max": 2.35619449,
        "angle_increment": 0.00872665,
        "time_increment": 0.0,
        "range_min": 0.0,
        "range_max": 20.0,
        "ranges": np.asarray(ranges, np.float32),
        "intensities": np.zeros(0, np.float32),
        **changes,
    }


def transform(parent, child, stamp, xyz=(0, 0, 0), yaw=0.0):
    rotation = {"x": 0.0, "y": 0.0, "z": float(np.sin(yaw / 2)), "w": float(np.cos(yaw / 2))}
    move = {"translation": dict(zip("xyz", map(float, xyz), strict=True)), "rotation": rotation}
    return {
        "transforms": [
            {"header": header(stamp, parent), "child_frame_id": child, "transform": move}
        ]
    }


def plain(values):
    if isinstance(values, dict):
        return SimpleNamespace(**{name: plain(value) for name, value in values.items()})
    return [plain(value) for value in values] if isinstance(values, list) else values


def records(data, step):
    return [row.tobytes() for row in np.frombuffer(data, np.uint8).reshape(-1, step)]
