"""When the map's topics that have no subscriber are renewed. Time is passed in."""

from pcsimp_ros.ros.unheard import UnheardTopics


def renewals(seconds_of_work, route_at):
    topics, times = UnheardTopics(), []
    for now in range(0, 60, 5):
        if topics.are_due(now, route_at(now), version=now):
            topics.were_renewed(now, now + seconds_of_work)
            times.append(now)
    return times


def test_a_small_map_is_renewed_each_period():
    assert renewals(0.2, lambda now: now) == list(range(0, 60, 5))


def test_brief_work_holds_up_not_even_the_shortest_period():
    topics = UnheardTopics()
    topics.were_renewed(0, 0.2)
    assert topics.are_due(0.3, "driving", 1)


def test_a_large_map_gets_a_tenth_of_the_time():
    assert renewals(2, lambda now: now) == [0, 20, 40]


def test_a_large_map_is_renewed_when_the_frames_have_ended():
    topics = UnheardTopics()
    assert topics.are_due(0, "parked", 1)
    topics.were_renewed(0, 4)
    assert not topics.are_due(5, "parked", 2)
    assert topics.are_due(10, "parked", 2)


def test_a_large_map_is_renewed_once_when_the_robot_has_stopped():
    assert renewals(4, lambda now: min(now, 10)) == [0, 15, 55]
