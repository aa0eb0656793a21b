"""Transitions, parameters and QoS overrides."""

from support.graph import stamps  # isort: skip
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import DescribeParameters

from pcsimp_ros.settings import RULES
from support.clouds import room
from support.messages import cloud


def test_transitions_undo_each_other_three_times_over(graph):
    graph.start(autostart=False, mode="both", map_frame="lidar")
    space, send, inbox, threads = graph.namespace, None, None, []
    published = [f"{space}/pcsimp/{name}" for name in ("points", "clusters", "map", "map_clusters")]
    for lap in range(3):
        assert graph.transition("configure")
        assert graph.transition("activate")
        send, inbox = send or graph.sender(), graph.listen() if inbox is None else inbox
        graph.until(lambda: graph.probe.count_subscribers(f"{space}/points") == 1)
        graph.wait_until_known()
        send(cloud(room(500), stamp=lap))
        graph.until(lambda lap=lap, inbox=inbox: len(inbox) > lap)
        assert graph.transition("deactivate")
        send(cloud(room(500), stamp=99))
        assert graph.transition("cleanup")
        graph.until(lambda: not any(map(graph.probe.count_publishers, published)))
        graph.until(lambda: not graph.probe.count_subscribers(f"{space}/points"))
        threads.append(graph.threads())
    assert stamps(inbox) == [0, 1, 2]
    assert threads[2] <= threads[0]
    assert len(list(graph.folder.glob("map*.pcd"))) == 3


def test_a_refused_transition_is_answered_and_the_node_carries_on(graph):
    graph.start()
    assert not graph.transition("configure")
    graph.until(lambda: "refused while active" in graph.log and "autostart to false" in graph.log)
    for id_, label, is_allowed in (77, "", False), (4, "fly", False), (0, "deactivate", True):
        request = ChangeState.Request()
        request.transition.id, request.transition.label = id_, label
        assert graph.call("change_state", ChangeState, request).success == is_allowed
    assert graph.transition("activate")


def test_a_bad_parameter_fails_configure_with_its_reason_until_it_is_mended(graph):
    graph.start(autostart=False, ratio=7)
    assert not graph.transition("configure")
    assert "ratio must be a number above 0 and at most 1, not 7" in graph.log
    assert graph.set(ratio=0.5).successful
    assert graph.transition("configure")


def test_with_autostart_a_bad_parameter_ends_the_process_with_its_reason(graph):
    graph.start(mode="mapp")
    assert graph.process.wait(20) == 1
    assert "mode must be frame or map or both" in graph.log
    assert "Traceback" not in graph.log


def test_changes_apply_from_the_next_frame_and_bad_ones_change_nothing(graph):
    graph.start()
    send, inbox = graph.sender(), graph.listen()

    def count():
        inbox.clear()
        send(cloud(room(2000)))
        graph.until(lambda: inbox)
        return inbox[0].width

    assert count() == 200
    assert graph.set(ratio=1).successful
    assert count() == 2000
    for name, value in (
        ("ratio", 0.0),
        ("ratio", 2.0),
        ("method", "best"),
        ("seed", "x"),
        ("mode", "map"),
    ):
        result = graph.set(points=5, **{name: value})
        assert not result.successful
        assert name in result.reason
    assert count() == 2000
    assert graph.set(points=7, method="paper").successful
    assert count() == 7
    assert graph.set(points=0).successful
    assert count() == 2000


def test_every_parameter_has_a_description_and_a_range(graph):
    graph.start()
    request = DescribeParameters.Request(names=list(RULES))
    descriptors = graph.call("describe_parameters", DescribeParameters, request).descriptors
    for rule, descriptor in zip(RULES.values(), descriptors, strict=True):
        assert descriptor.description == rule.help
        assert rule.allowed in descriptor.additional_constraints
        assert len(descriptor.integer_range) == (rule.kind is int)
        assert len(descriptor.floating_point_range) == (rule.kind is float)


def test_qos_is_overridden_the_standard_way(graph):
    topics = f"{graph.namespace}/points", f"{graph.namespace}/pcsimp/points"
    names = f"{topics[0]}.subscription", f"{topics[1]}.publisher"
    graph.start(**{f"qos_overrides.{name}.reliability": "best_effort" for name in names})
    graph.sender()
    found = graph.probe.get_subscriptions_info_by_topic(topics[0])
    found += graph.probe.get_publishers_info_by_topic(topics[1])
    assert [endpoint.qos_profile.reliability.name for endpoint in found] == ["BEST_EFFORT"] * 2
