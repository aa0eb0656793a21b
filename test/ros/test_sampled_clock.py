import time

from support.graph import Graph  # isort: skip

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.ros.player import spinning
from pcsimp_ros.ros.workarounds.sampled_clock import PERIOD, SampledClockNode


class Counting(SampledClockNode):
    looks = 0

    @property
    def timers(self):
        """The executor reads this twice each time that it wakes."""
        self.looks += 1
        return super().timers


def tick_at(nanoseconds):
    return {"clock": Header(nanoseconds, "").values()["stamp"]}


def test_a_fast_clock_is_sampled_and_its_last_tick_is_not_missed(tmp_path):
    with Graph(tmp_path) as graph:
        arguments = ["--ros-args", "-p", "use_sim_time:=true", "-r", "/clock:=/sampled/clock"]
        node = Counting("sampler", context=graph.probe.context, cli_args=arguments)
        graph.callback(node.destroy_node)
        graph.enter_context(spinning(node))
        tick, seen = graph.sender("/sampled/clock", "rosgraph_msgs/Clock"), set()
        started, node.looks = time.monotonic(), 0
        for n in range(1, 501):
            tick(tick_at(n))
            time.sleep(0.001)
            seen.add(node.get_clock().now().nanoseconds)
        samples = (time.monotonic() - started) / PERIOD + 2
        assert len(seen) <= samples
        assert node.looks <= 20 * samples
        graph.until(lambda: node.get_clock().now().nanoseconds == 500)


def test_diagnostics_are_stamped_with_simulated_time(graph):
    graph.start(use_sim_time=True)
    tick = graph.sender("clock", "rosgraph_msgs/Clock")
    inbox = graph.listen("diagnostics", "diagnostic_msgs/DiagnosticArray")
    for seconds in 700, 20:
        tick(tick_at(seconds * 10**9))
        graph.until(lambda seconds=seconds: inbox and inbox[-1].header.stamp.sec == seconds)
    assert {status.header.stamp.sec for status in inbox} <= {0, 700, 20}
