import numpy as np
import pytest

from pcsimp_ros import pipeline
from pcsimp_ros.errors import InputError
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.io.messages import message_values, read_message
from pcsimp_ros.settings import Settings
from support.clouds import room
from support.messages import DRIVERS, cloud, driver_cloud, header, plain, records, scan

FOUR = np.arange(1.0, 13).reshape(4, 3)


def read(values):
    return read_message(plain(values), 10**6)


def reduce(values, **settings):
    return pipeline.reduce(read(values), Settings(**settings)).cloud


@pytest.mark.parametrize("driver", DRIVERS)
def test_every_driver_layout_keeps_its_bytes_header_and_fields(driver):
    given = driver_cloud(driver)
    out, step = message_values(reduce(given)), given["point_step"]
    real = [row for n, row in enumerate(records(given["data"], step)) if n % 4]
    kept = records(out["data"], step)
    assert len(set(kept)) == out["width"] == 150
    assert set(kept) <= set(real)
    assert (out["header"], out["fields"], out["point_step"]) == (header(), given["fields"], step)
    assert (out["height"], out["row_step"], out["is_dense"]) == (1, 150 * step, True)


def test_trailing_padding():
    assert np.array_equal(read(cloud(FOUR[:2], 32)).xyz, FOUR[:2])


def test_fields_out_of_offset_order():
    given = cloud(FOUR, 48, "intensity@32:f4 normal_x@16:f4")
    given["fields"].reverse()
    frame = read(given)
    assert np.array_equal(frame.xyz, FOUR)
    assert frame.column("intensity").tobytes() == given["data"].reshape(4, 48)[:, 32:36].tobytes()


@pytest.mark.parametrize(
    "layout",
    [
        [("z", ">f8"), ("y", ">f8"), ("x", ">f8")],
        [("x", "<f4"), ("i", "u1"), ("y", "<f8"), ("z", "<i2")],
    ],
    ids=["big-endian doubles", "mixed"],
)
def test_coordinates_of_any_type_order_and_endianness(layout):
    table = np.zeros(4, layout)
    table["x"], table["y"], table["z"] = FOUR.T
    codes = {"f8": 8, "f4": 7, "u1": 2, "i2": 3}
    fields = [
        {"name": name, "offset": offset, "datatype": codes[kind.str[1:]], "count": 1}
        for name, (kind, offset) in table.dtype.fields.items()
    ]
    changes = {"fields": fields, "data": table.view("u1"), "is_bigendian": ">" in layout[0][1]}
    assert np.array_equal(reduce(cloud(FOUR, table.itemsize) | changes).xyz, FOUR)


@pytest.mark.parametrize(("height", "row_step"), [(1, 0), (1, 9999), (2, 0), (2, 9999)])
def test_a_wrong_row_step_with_complete_data_is_accepted(height, row_step):
    assert np.array_equal(read(cloud(FOUR, height=height, row_step=row_step)).xyz, FOUR)


def test_spare_bytes_after_each_row():
    given = cloud(FOUR, height=2, row_step=32)
    given["data"] = np.pad(given["data"].reshape(2, 24), ((0, 0), (0, 8))).ravel()
    assert np.array_equal(read(given).xyz, FOUR)


def test_is_dense_is_not_trusted():
    assert np.array_equal(reduce(cloud([*FOUR[:3], [np.nan, 1, 1], [1, np.inf, 1]])).xyz, FOUR[:3])


def test_no_returns_at_the_origin_take_no_budget():
    kept = reduce(cloud(np.vstack([np.zeros((18000, 3)), room(2000)]))).xyz
    assert len(kept) == 200
    assert kept.any(axis=1).all()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (cloud(FOUR, data=np.zeros(47, "u1")), "47 bytes of data do not fit"),
        (cloud(FOUR, point_step=8), "past point_step 8"),
        (cloud(FOUR, fields=[]), "no numeric field x"),
        (cloud(FOUR, width=0), "48 bytes of data but is 0 by 1"),
        (cloud(FOUR, width=2**32 - 1, height=2**32 - 1), "over max_message_points"),
        (scan([1, 2], angle_increment=float("nan")), "angle_increment nan"),
        (scan([1, 2], range_max=0.0), "not below its range_max"),
        (scan([1, 2], intensities=np.ones(3, "f4")), "2 ranges but 3 intensities"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_message_names_its_fault(values, cause):
    with pytest.raises(InputError, match=cause):
        read(values)


def test_zero_and_out_of_range_beams_are_no_returns():
    frame = reduce(scan([0, np.nan, np.inf, -np.inf, 21, 1, 20]))
    assert frame.column("index").tolist() == [5]
    assert [f.name for f in frame.layout.fields] == ["x", "y", "z", "intensity", "index"]


@pytest.mark.parametrize("step", [0.00872665, -0.00872665])
def test_beams_lie_by_the_increment_whatever_angle_max_says(step):
    given = scan(
        np.full(541, 2), angle_max=0.1, angle_increment=step, intensities=np.arange(541, dtype="f4")
    )
    frame = reduce(given)
    angles = given["angle_min"] + step * frame.column("index")
    assert np.allclose(frame.xyz, np.stack([2 * np.cos(angles), 2 * np.sin(angles), 0 * angles], 1))
    assert np.array_equal(frame.column("intensity"), frame.column("index"))


@pytest.mark.parametrize("values", [scan([]), cloud([]), cloud([], fields=[], point_step=0)])
def test_an_empty_message_gives_an_empty_cloud(values):
    out = message_values(reduce(values, cluster_fields=True))
    assert (out["width"], len(out["data"]), out["header"]) == (0, 0, header())


def test_cluster_fields_follow_the_untouched_record():
    given = driver_cloud("rslidar_xyzif")
    usual, extended = reduce(given), pipeline.reduce(read(given), Settings(cluster_fields=True))
    frame, result = extended.cloud, extended.result
    assert np.array_equal(frame.record_bytes[:, :17], usual.record_bytes)
    assert np.array_equal(frame.column("cluster"), result.cluster)
    assert np.array_equal(frame.column("membership"), result.membership)
    assert np.array_equal(frame.column("pcsimp_feature"), result.feature)


def mangled(rng):
    numbers = [0, 1, 2, 3, 7, 12, 16, 100, 2**31, 2**32 - 1]
    if rng.random() < 0.3:
        odd = [0.0, -1.0, 0.01, 30.0, 3e38, float("inf"), float("nan")]
        names = "angle_min", "angle_increment", "time_increment", "range_min", "range_max"
        changes = {name: float(rng.choice(odd)) for name in names if rng.random() < 0.3}
        return scan(np.frombuffer(rng.bytes(4 * int(rng.integers(0, 50))), "f4"), **changes)
    values = cloud(room(12), 16, "intensity@12:f4", height=int(rng.choice([1, 3])))
    for name in "width", "height", "point_step", "row_step":
        if rng.random() < 0.15:
            values[name] = int(rng.choice(numbers))
    for field in values["fields"]:
        for name in "offset", "datatype", "count":
            if rng.random() < 0.06:
                field[name] = int(rng.choice(numbers))
    if rng.random() < 0.4:
        values["data"] = np.frombuffer(rng.bytes(int(rng.choice([0, 191, 192, 500]))), "u1")
    return values | {"is_bigendian": bool(rng.random() < 0.2)}


def test_mangled_messages_are_reduced_or_refused_and_nothing_else():
    rng, refused = np.random.default_rng(0), 0
    for _ in range(3000):
        try:
            frame = read(mangled(rng))
        except InputError:
            refused += 1
            continue
        kept = pipeline.reduce(frame, Settings(points=5, cluster_fields=True)).cloud
        assert len(kept) <= 5
        assert np.isfinite(kept.xyz).all()
        for_map = Frame(frame, "", 0, Settings())
        assert np.isfinite(for_map.valid_xyz).all()
        assert for_map.sweep is None or np.isfinite(for_map.sweep.places).all()
    assert 500 < refused < 2500


@pytest.mark.parametrize("count", [0, 4, 2000])
def test_a_wrong_count_is_mended_where_the_offsets_leave_no_doubt(count):
    given = cloud(room(2000), 20, "intensity@16:f4")
    expected = reduce(given)
    for field in given["fields"]:
        field["count"] = count
    frame = reduce(given)
    assert np.array_equal(frame.record_bytes, expected.record_bytes)
    assert max(field.length for field in frame.layout.fields) <= 1


def test_every_echo_of_a_multi_echo_scan_is_a_point():
    beams = [{"echoes": np.array(echoes, "f4")} for echoes in ([1, 3], [], [2])]
    frame = reduce(scan([], angle_min=0.0) | {"ranges": beams, "intensities": beams})
    assert frame.column("index").tolist() == [0, 0, 2]
    assert np.allclose(np.linalg.norm(frame.xyz, axis=1), frame.column("intensity"))
