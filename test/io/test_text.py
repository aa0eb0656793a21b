import pytest

from pcsimp_ros.errors import InputError
from pcsimp_ros.io import files
from support import require

POINTS = [[1.5, -2.25, 1234.5], [4.0, 5.0, 0.625]]
ONE_ROW = ["1 2 3", "1,2,3\n", "x;y;z;note\n1;2;3;kerb\n", "# x y z\n\n1\t2\t3\n\n"]
SAME = {
    "bare": "1.5 -2.25 1234.5\n4 5 0.625\n",
    "header": "x,y,z\n1.5,-2.25,1234.5\n4,5,0.625",
    "windows": "\ufeffX,Y,Z\r\n1.5,-2.25,1234.5\r\n4,5,0.625\r\n",
    "old mac": "x,y,z\r1.5,-2.25,1234.5\r4,5,0.625\r",
    "tabs": "x\ty\tz\n1.5\t-2.25\t1234.5\n4\t5\t0.625\n",
    "spaces round commas": "x , y , z\n 1.5 , -2.25, 1234.5\n4 ,5 ,0.625\n",
    "decimal commas": "x;y;z\n1,5;-2,25;1234,5\n4;5;0,625\n",
    "decimal commas, no header": "1,5 -2,25 1234,5\n4 5 0,625\n",
    "grouped": 'x,y,z\n1.5,-2.25,"1,234.5"\n4,5,0.625\n',
    "grouped with points": "x;y;z\n1,5;-2,25;1.234,5\n4;5;0,625\n",
    "quoted": '"x","y","z"\n"1.5","-2.25","1234.5"\n"4","5","0.625"\n',
    "title rows": "Survey of 3 May 2024,,\n,,\nx,y,z\nm,m,m\n1.5,-2.25,1234.5\n,,\n4,5,0.625\n\n",
    "title, no header": "Scan of yard\n2\n1.5 -2.25 1234.5\n4 5 0.625\n",
    "comments": "# made 1 2 3\n1.5 -2.25 1234.5 # corner\n// more\n4 5 0.625\n",
    "comment after header": "x y z\n# 1 2 3\n1.5 -2.25 1234.5\n4 5 0.625\n",
    "prose about axes": "# x y z are in metres\n1.5 -2.25 1234.5\n4 5 0.625\n",
    "commented header": "//Z,X,Y\n1234.5,1.5,-2.25\n0.625,4,5\n",
    "commented header, other separator": "# z, x, y\n1234.5 1.5 -2.25\n0.625 4 5\n",
    "names with spaces": "//X Y Z Scalar field\n1.5 -2.25 1234.5 7\n4 5 0.625 8\n",
    "inch marks": 'x,y,z,note\n1.5,-2.25,1234.5,6" pipe\n4,5,0.625,"two\nlines"\n',
    "ouster": "# frame 7\n# TIME (ns), X1 (m), Y1 (m), Z1 (m)\n9,1.5,-2.25,1234.5\n9,4,5,.625",
    "veloview": "id,Points_m_XYZ:0,Points_m_XYZ:1,Points_m_XYZ:2\n7,1.5,-2.25,1234.5\n9,4,5,0.625",
    "cloudcompare": "//X Y Z Intensity\n2\n1.5 -2.25 1234.5 7\n4 5 0.625 8\n",
    "a remark as wide as a row": "# made by my script\n1.5 -2.25 1234.5 7\n4 5 0.625 8\n",
    "units": "X (m) Y (m) Z (m)\n1.5 -2.25 1234.5\n4 5 0.625\n",
    "survey": "Point,Northing,Easting,Elevation,Note\n#1,-2.25,1.5,1234.5,kerb\n#2,5,4,0.625\n",
    "index column": ",x,y,z\n0,1.5,-2.25,1234.5\n1,4,5,0.625\n",
    "trailing separator": "1.5;-2.25;1234.5;\n4;5;0.625;\n",
    "separator hint": "sep=;\nx;y;z\n1.5;\u22122.25;1.2345E3\n4;5;.625\n",
}
REFUSED = {
    "x;y;z\n1,234;5,678;9,012\n": "line 2 has '1,234', where the comma may mark",
    "x,y,z\n1,2,3\n4,five,6\n": "line 3 has 'five' for y",
    "x,y,z\n1,2,3\n#VALUE!,5,6\n": "line 3 has '#VALUE!' for x",
    "1 2 3\n4 5\n": "line 2 has 2 values",
    "1 2\n4 5 6\n7 8 9\n": "line 1 does not start with three numbers",
    "x,y,z\n1,5,2,5,3,5\n": "line 2 has 6 values",
    "x,y,z\n1,,\n2,3\n": "line 3 has 2 values",
    "id,a,b,c\n1,2,3,4\n": "does not say which columns",
    "# a, b, c, d\n1,2,3,4\n": "give --columns",
    "# stamp px py pz\n1 2 3 4\n": "give --columns",
    "range azimuth tilt\n1 2 3\n": "give --columns",
    "lat,lon,alt\n1,2,3\n": "give --columns",
    "1,.5,.2,.3\n2,.6,.2,.3\n3,.7,.2,.3\n": "counts the rows",
    "x,y,z,x\n1,2,3,4\n": "two columns are named x",
    "# id x y z\n1 10 20 30 0.5\n": "a comment names 4 columns, but line 2 has 5",
    "x,y,z\n": "no points",
    "hello\n": "neither a header",
}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.CSV").write_bytes(text.encode(encoding))
    return files.read(tmp_path / "a.CSV")


@pytest.mark.parametrize("form", SAME)
def test_text_as_people_save_it(tmp_path, form):
    assert read(tmp_path, SAME[form]).xyz.tolist() == POINTS


@pytest.mark.parametrize("text", REFUSED)
def test_ambiguous_or_broken_text_names_the_cause(tmp_path, text):
    with pytest.raises(InputError, match=REFUSED[text]):
        read(tmp_path, text)


def test_text_ply_with_stray_spaces_and_mixed_line_ends(tmp_path):
    require("plyfile")
    header = "ply \r\nformat ascii 1.0\nelement vertex 2\r\n"
    header += "".join(f"property float {axis} \n" for axis in "xyz") + "end_header\n"
    (tmp_path / "a.ply").write_bytes((header + SAME["bare"]).encode())
    assert files.read(tmp_path / "a.ply").xyz.tolist() == POINTS


@pytest.mark.parametrize("suffix", [".csv", ".xyz"])
def test_labels_and_long_stamps_survive_as_typed(tmp_path, suffix):
    text = "x,y,z,t,name\n1,2,3,1673400472138016709,\n1,2,4,,#4 Stra\u00dfe\n1,2,5,3,-5\n"
    table = read(tmp_path, text, "cp1252")
    files.write(tmp_path / f"b{suffix}", table)
    assert files.read(tmp_path / f"b{suffix}").records.tolist() == table.records.tolist()
    assert table.records["t"][0] == "1673400472138016709"
    assert b"Stra\xdfe" in (tmp_path / f"b{suffix}").read_bytes()


def test_a_pts_file_with_several_scans(tmp_path):
    (tmp_path / "a.pts").write_text("1\n1.5 -2.25 1234.5\n1\n4 5 0.625\n")
    assert files.read(tmp_path / "a.pts").xyz.tolist() == POINTS


def test_utf16_is_named(tmp_path):
    with pytest.raises(InputError, match="UTF-8"):
        read(tmp_path, SAME["tabs"], "utf-16")


def test_labels_stay_text_in_the_output(tmp_path):
    table = read(tmp_path, 'x,y,z,=note,code\n1,2,3,"=1+1",007\n4,5,6,"a, b",010\n')
    files.write(tmp_path / "b.csv", table)
    lines = (tmp_path / "b.csv").read_text().splitlines()
    assert lines == ["x,y,z,'=note,code", "1.0,2.0,3.0,'=1+1,007", '4.0,5.0,6.0,"a, b",010']


@pytest.mark.parametrize("text", ONE_ROW)
def test_a_single_row_is_read(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert files.read(tmp_path / "a.txt").xyz.tolist() == [[1, 2, 3]]
