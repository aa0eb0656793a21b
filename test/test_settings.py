import numpy as np
import pytest

from pcsimp_ros.errors import SettingError
from pcsimp_ros.settings import DEFAULTS, RULES, Settings


def test_every_default_obeys_its_own_rule():
    assert {name: rule.check(name, DEFAULTS[name]) for name, rule in RULES.items()} == DEFAULTS


def test_the_defaults_are_table_1_of_hu_et_al():
    s = Settings()
    assert (s.neighbours, s.z_threshold, s.high_curvature) == (15, 0.6, 0.3)
    assert (s.ring_ratio, s.ring_stop, s.feature_ratio) == (0.6, 80, 0.4)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ratio", 0),
        ("ratio", 10),
        ("ratio", float("nan")),
        ("ratio", "0.1"),
        ("ratio", None),
        ("points", 0),
        ("points", 2.5),
        ("points", True),
        ("points", 10**400),
        ("method", "voxel"),
        ("directions", 3),
        ("lossless", 1),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_value_is_refused_by_name(name, value):
    with pytest.raises(SettingError, match=f"^{name} must be"):
        Settings(**{name: value})


def test_numbers_of_any_type_take_the_settings_own():
    settings = Settings(ratio=1, points=np.int64(5), min_points=7.0)
    assert [type(v) for v in (settings.ratio, settings.points, settings.min_points)] == [
        float,
        int,
        int,
    ]


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(SettingError, match="did you mean feature_ratio"):
        Settings().changed(featureratio=0.2)
