from pcsimp_ros.ros.transit import Losses, Transit

ONE, OTHER = [b"a"], [b"b"]


def losses(heard, before=ONE, after=ONE):
    transit = Transit()
    transit.report(before)
    for sequence, delay in heard:
        transit.heard(sequence, delay)
    found = transit.report(after)
    assert transit.report(after) == Losses()
    return found


def test_gaps_and_the_longest_hold_up_are_reported_once():
    assert losses([(7, 0.25), (10, 0.5), (11, 2.5), (13, 0.25)]) == Losses(3, 2.0)


def test_an_offset_between_the_clocks_is_no_hold_up():
    assert losses([(1, 3600), (2, 3600)]) == Losses()


def test_a_publisher_too_brief_to_be_seen_makes_no_losses():
    assert losses([(500, 0), (1, 0), (501, 0)]) == Losses()


def test_nothing_is_concluded_across_publishers():
    heard = [(1, 0), (500, 60)]
    assert losses(heard, ONE, OTHER) == losses(heard, ONE + OTHER, ONE + OTHER) == Losses()
