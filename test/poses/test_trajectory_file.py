import numpy as np
import pytest

from pcsimp_ros.errors import InputError
from pcsimp_ros.poses.trajectory_file import read_trajectory

POSE = [1, 2, 3, 0, 0, 0.6, 0.8]
STAMP = 1_700_000_000_500_000_000
FORMS = {
    "TUM": "# timestamp tx ty tz qx qy qz qw\n1700000000.5 1 2 3 0 0 0.6 0.8\n",
    "a comment": "# made on a fine day in the year 2020\n\n1700000000.5 1 2 3 0 0 0.6 0.8 # last",
    "w first": "timestamp,x,y,z,qw,qx,qy,qz\r\n1700000000.5,1,2,3,0.8,0,0,0.6\r\n",
    "quoted": '\ufeff"t","x","y","z","qx","qy","qz","qw"\n"1700000000.5",1,2,3,0,0,0.6,0.8',
    "microseconds": "1700000000500000 1 2 3 0 0 0.6 0.8",
    "decimal commas": "time;x;y;z;qx;qy;qz;qw\n1700000000,5;1;2;3;0;0;0,6;0,8\n;;;;;;;\n",
    "rostopic": "%time,field.header.stamp,field.header.frame_id,field.child_frame_id,"
    + ",".join(f"field.pose.position.{axis}" for axis in "xyz")
    + "".join(f",field.pose.orientation.{axis}" for axis in "xyzw")
    + "\n1700000000700000000,1700000000500000000,odom,,1,2,3,0,0,0.6,0.8",
    "EuRoC": "#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m],q_RS_w [],q_RS_x [],"
    "q_RS_y [],q_RS_z [],v_RS_R_x [m s^-1]\n1700000000500000000,1,2,3,0.8,0,0,0.6,9",
}


def read(tmp_path, text):
    (tmp_path / "poses.txt").write_text(text, encoding="utf-8")
    return read_trajectory(tmp_path / "poses.txt")


@pytest.mark.parametrize("form", FORMS)
def test_headers_and_units_are_read(tmp_path, form):
    trajectory = read(tmp_path, FORMS[form])
    assert abs(int(trajectory.stamps[0]) - STAMP) < 1000
    assert np.allclose(trajectory.poses, [POSE])


def test_a_stated_unit_is_used_for_small_times(tmp_path):
    assert read(tmp_path, "time_ms x y z qx qy qz qw\n250 1 2 3 0 0 0 1").stamps == [250 * 10**6]


def test_a_kitti_file_has_matrices_and_no_times(tmp_path):
    trajectory = read(tmp_path, "0.28 -0.96 0 1 0.96 0.28 0 2 0 0 1 3")
    assert trajectory.stamps is None
    assert np.allclose(trajectory.poses, [POSE])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "0 numbers"),
        ("1 2 3", "3 numbers"),
        ("1 2 3 4 0 0 0 1\n2 two 3 4 0 0 0 1", "not rows of numbers"),
        ("1 2 3 4 0 0 0 1\n2 2 3 4 0 0 0 0", "row 2 is no pose"),
        ("1 nan 3 4 0 0 0 1", "row 1 is no pose"),
        ("2 0 0 0 0 2 0 0 0 0 2 0", "row 1 is no pose"),
        ("time,x,y,z,roll,pitch,yaw,speed\n1,2,3,4,0,0,0,1", "does not name qx, qy, qz, qw"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)
