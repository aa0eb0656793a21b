from pcsimp_ros.ros.map_pace import MapPace


def after(started, ended):
    pace = MapPace()
    pace.note(started, ended)
    return pace


def test_the_first_publication_is_due_at_once():
    assert MapPace().is_due(0, period=5, lag=0)


def test_a_quick_publication_keeps_the_period():
    assert not after(10, 11).is_due(14.9, period=5, lag=0)
    assert after(10, 11).is_due(15, period=5, lag=0)


def test_slow_publications_take_a_quarter_of_the_time():
    assert not after(10, 14).is_due(25.9, period=5, lag=0)
    assert after(10, 14).is_due(26, period=5, lag=0)


def test_a_map_that_is_behind_is_still_published_every_third_period():
    assert not after(10, 11).is_due(24.9, period=5, lag=1)
    assert after(10, 11).is_due(25, period=5, lag=1)
