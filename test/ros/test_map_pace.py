from pcsimp_ros.ros.map_pace import MapPace


def after(started, ended):
    pace = MapPace()
    pace.note(started, ended)
    return pace


def test_the_first_publication_is_due_at_once():
    assert MapPace().is_due(0, version=1, period=5, lag=0)


def test_a_quick_publication_keeps_the_period():
    assert not after(10, 11).is_due(14.9, version=1, period=5, lag=0)
    assert after(10, 11).is_due(15, version=1, period=5, lag=0)


def test_slow_publications_take_a_quarter_of_the_time():
    assert not after(10, 14).is_due(25.9, version=1, period=5, lag=0)
    assert after(10, 14).is_due(26, version=1, period=5, lag=0)


def test_a_map_that_is_behind_is_still_published_every_third_period():
    assert not after(10, 11).is_due(24.9, version=1, period=5, lag=1)
    assert after(10, 11).is_due(25, version=1, period=5, lag=1)


def test_the_last_map_comes_without_a_rest_once_the_frames_have_stopped():
    pace = after(10, 20)
    assert not pace.is_due(20, version=1, period=5, lag=0)
    assert not pace.is_due(25, version=2, period=5, lag=0)
    assert pace.is_due(30, version=2, period=5, lag=0)
