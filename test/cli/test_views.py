"""The picture and the 3D page of `pcsimp convert`. The page is opened in Chromium."""

from io import BytesIO

import numpy as np
import pytest

from pcsimp_ros import write
from pcsimp_ros.evaluation import simulator
from pcsimp_ros.io.bags.writer import write_values
from support import require
from support.browser import chromium, requests
from support.clouds import corner_scan, room

require("matplotlib", "plotly", "selenium", "plyfile")
from matplotlib.image import imread  # noqa: E402
from selenium.webdriver import ActionChains  # noqa: E402
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin  # noqa: E402
from selenium.webdriver.support.wait import WebDriverWait  # noqa: E402

XYZ = room(3000) * (3, 2, 1)
UTM = np.array([500_000, 4_000_000, 0])
PATIENCE = 120
KEY_SHARE = 0.15
"""The colour key lies in this share of the width, on the right."""


@pytest.fixture(scope="module")
def browser():
    with chromium() as session:
        yield session


@pytest.fixture
def convert(pcsimp, tmp_path):
    def call(xyz, output, *flags, name="map.ply"):
        write(tmp_path / name, xyz, frame="map", overwrite=True)
        return pcsimp("convert", tmp_path / name, "-o", tmp_path / output, *flags)

    return call


@pytest.fixture
def show(browser, convert, tmp_path):
    """Opens a cloud's page, and returns where its dots are once there are some."""

    def call(xyz, **options):
        assert convert(xyz, "map.html", "--force", **options)[0] == 0
        browser.get((tmp_path / "map.html").as_uri())
        WebDriverWait(browser, PATIENCE).until(lambda _: dots_in(browser).any())
        return dots_in(browser)

    yield call
    assert browser.get_log("browser") == []
    assert {url.split(":")[0] for url in requests(browser)} <= {"file", "data", "blob"}


def dots(png):
    """Returns which pixels have a strong colour, as no axis, text or background has."""
    pixels = imread(BytesIO(png))[..., :3]
    return np.ptp(pixels[:, : int((1 - KEY_SHARE) * pixels.shape[1])], axis=2) > 0.3


def dots_in(browser):
    return dots(browser.find_element("id", "view").screenshot_as_png)


def extent(mask):
    """Returns the height and the width of the dots, in pixels."""
    return np.ptp(np.argwhere(mask), axis=0)


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def text_in(browser):
    return browser.find_element("tag name", "p").text


def test_the_picture_is_a_plan_to_scale_of_the_region(convert, tmp_path):
    for flags, shape in ([], 8 / 12), (["--region", -1, -1, 6, 9], 8 / 6):
        assert convert(XYZ, "map.PNG", "--force", *flags)[0] == 0
        height, width = extent(dots((tmp_path / "map.PNG").read_bytes()))
        assert height / width == pytest.approx(shape, rel=0.03)


def test_the_page_draws_offline_and_can_be_turned_and_zoomed(browser, show):
    first = show(XYZ)
    assert first.sum() > len(XYZ)
    assert "3,000 points in map." in text_in(browser)
    view, wait = browser.find_element("id", "view"), WebDriverWait(browser, PATIENCE)
    ActionChains(browser).click_and_hold(view).move_by_offset(90, 0).move_by_offset(90, 0).perform()
    ActionChains(browser).release().perform()
    wait.until(lambda _: overlap(first, dots_in(browser)) < 0.5)
    width = extent(dots_in(browser))[1]
    for _ in range(3):
        ActionChains(browser).scroll_from_origin(ScrollOrigin.from_element(view), 0, 300).perform()
    wait.until(lambda _: extent(dots_in(browser))[1] < 0.9 * width)


def test_a_map_in_utm_looks_as_it_does_at_the_origin(browser, show):
    assert overlap(show(XYZ), show(XYZ + UTM)) > 0.95
    assert "measured from (500000, 4000000, 0)" in text_in(browser)


def test_a_stray_point_does_not_shrink_the_first_view(show):
    stray = np.vstack([XYZ, [900, -700, 300]])
    assert extent(show(stray)) == pytest.approx(extent(show(XYZ)), rel=0.05)


@pytest.mark.parametrize("xyz", [corner_scan(), XYZ[:1]], ids=["flat", "one point"])
def test_a_map_without_height_is_drawn(show, convert, tmp_path, xyz):
    assert show(xyz).sum() >= len(xyz)
    assert convert(xyz, "map.png")[0] == 0
    assert dots((tmp_path / "map.png").read_bytes()).sum() >= len(xyz)


def test_a_large_map_is_thinned_and_says_so(browser, show, monkeypatch):
    monkeypatch.setattr("pcsimp_ros.evaluation.view_3d.MOST_SHOWN", 1000)
    show(XYZ)
    assert "1,000 of 3,000 points" in text_in(browser)
    assert browser.execute_script("return view._fullData[0].x.length") == 1000


def test_a_name_is_shown_as_text(browser, show):
    show(XYZ, name="<b>Größe & co.ply")
    assert browser.find_element("tag name", "h1").text == "<b>Größe & co.ply"


@pytest.mark.parametrize("output", ["map.png", "map.html"])
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--region", 50, 50, 60, 60], "no points in that region"),
        (["--precision", 0.1], "--precision is not for"),
        (["--topic", "/points"], "--topic is for bags"),
    ],
)
def test_what_cannot_be_honoured_is_refused(convert, tmp_path, output, flags, cause):
    code, _, error = convert(XYZ, output, *flags)
    assert (code, cause in error, (tmp_path / output).exists()) == (2, True, False)


def test_a_picture_is_replaced_only_by_force(convert, tmp_path):
    (tmp_path / "map.png").write_text("mine")
    assert "--force" in convert(XYZ, "map.png")[2]
    assert (tmp_path / "map.png").read_text() == "mine"


def test_a_bag_must_be_mapped_first(pcsimp, tmp_path):
    write_values(tmp_path / "bag", simulator.recording("spinning", 0.1))
    code, _, error = pcsimp("convert", tmp_path / "bag", "-o", tmp_path / "map.html")
    assert (code, "pcsimp map" in error) == (2, True)
